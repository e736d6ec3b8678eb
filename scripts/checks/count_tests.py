"""Usage: count_tests.py COMMAND...

Runs `meson test -C BUILD` or pytest, then prints a line for each failure and "N passed, N failed"
from its JUnit report. Each cmocka case counts, and a skipped test counts as failed.
"""

import re
import subprocess
import sys
import tempfile
from pathlib import Path
from xml.etree import ElementTree


def describe(case: ElementTree.Element) -> str:
    reason = " ".join(" ".join(part.get("message", "") for part in case).split())
    return f"{case.get('classname')} {case.get('name')}: {reason[:600]}"


def count(report: Path) -> tuple[int, list[str]]:
    passed = 0
    failures = []
    for case in ElementTree.parse(report).iter("testcase"):
        good = len(re.findall(r"^\[ +OK \]", "".join(case.itertext()), re.MULTILINE))
        bad = any(part.tag in ("error", "failure", "skipped") for part in case)
        bad = bad or "[  SKIPPED ]" in "".join(case.itertext())
        passed += good or not bad
        if bad:
            failures.append(describe(case))
    return passed, failures


def main(command: list[str]) -> int:
    with tempfile.TemporaryDirectory() as folder:
        if command[0] == "meson":
            report = Path(command[command.index("-C") + 1]) / "meson-logs/testlog.junit.xml"
            report.unlink(missing_ok=True)
        else:
            report = Path(folder) / "report.xml"
            command.append(f"--junit-xml={report}")
        status = subprocess.run(command, check=False).returncode
        passed, failures = count(report) if report.exists() else (0, ["no report was written"])
    for failure in failures:
        print(f"Failed: {failure}")
    print(f"{passed} passed, {len(failures)} failed")
    return status or int(bool(failures))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
