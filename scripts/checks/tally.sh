# Counts checks. Sourced by the scripts that end with the line "N passed, N failed".
# shellcheck shell=bash

passed=0
failed=0
failures=()

# check NAME COMMAND...: one check, which passes if the command succeeds.
check() {
    local name=$1
    shift
    echo "== $name"
    if "$@"; then
        passed=$((passed + 1))
    else
        failed=$((failed + 1))
        failures+=("$name")
    fi
}

# require NAME COMMAND...: a step that the checks need. Only its failure counts, and ends the run.
require() {
    local before=$passed
    check "$@"
    ((passed > before)) || finish
    passed=$before
}

# suite NAME COMMAND...: adds the counts on the command's last line. A command that fails without
# counting a failure, or counts nothing, is one failure. The first failures that it names are
# repeated at the end, where the reader of a long log looks.
suite() {
    local name=$1 log status good=0 bad=0 named
    shift
    echo "== $name"
    log=$(mktemp)
    "$@" | tee "$log"
    status=${PIPESTATUS[0]}
    if [[ $(tail -n 1 "$log") =~ ^([0-9]+)\ passed,\ ([0-9]+)\ failed$ ]]; then
        good=${BASH_REMATCH[1]} bad=${BASH_REMATCH[2]}
    fi
    mapfile -t named < <(sed -n 's/^Failed: //p' "$log" | awk '!seen[$0]++' | head -n 10)
    rm "$log"
    if ((bad == 0 && (status != 0 || good == 0))); then
        bad=1
    fi
    passed=$((passed + good))
    failed=$((failed + bad))
    ((bad == 0)) || failures+=("$name" "${named[@]}")
}

finish() {
    echo
    ((failed == 0)) || printf 'Failed: %s\n' "${failures[@]}"
    echo "$passed passed, $failed failed"
    exit $((failed > 0))
}
