"""Measures edge-cli beside its peers. Exits with 1 if a row is behind or can't be run."""

import argparse
import fnmatch
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

from . import budgets, content, fairness, footprint, instructions, measure, overheads, report
from . import network, webtransport
from .budgets import BUDGETS, Budget
from .bursts import BURSTS
from .caching import CACHE_BUDGETS
from .fairness import CONTESTS, Contest
from .fleet import FLEET_ROWS
from .footprint import FOOTPRINTS, Footprint
from .hosts import GAME_BUDGETS, HOSTED, LIBRARIES, Hosted, describe_peers
from .machine import SOURCE, BenchError, Machine, describe, prepare
from .network import TRANSFERS, Transfer
from .overheads import OVERHEADS, Overhead
from .rivals import RIVALS
from .rows import ROWS, SCALINGS, Row, Scaling
from .servers import can_serve
from .sharing import SHARING
from .soak import SOAK
from .webtransport import SESSIONS, Sessions

Measurable = Row | Scaling | Overhead | Footprint | Sessions | Budget | Contest | Hosted | Transfer

SERVERS = ["edge", "nginx", "haproxy", *RIVALS]
# Enough for a cache of every file of the site.
DESCRIPTORS = 65536


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="bench/run", description=__doc__)
    add = parser.add_argument
    add("patterns", nargs="*", default=["*"], metavar="ROW", help="names or globs (default: all)")
    add("--list", action="store_true", help="print the names of the rows")
    add("--rounds", type=int, default=15, help="measured rounds of each row (default: 15)")
    add("--seconds", type=float, default=0.15, help="of each server in a round (default: 0.15)")
    add("--build", type=Path, help="a finished build to measure (default: make build/)")
    add("--openssl", action="store_true", help="make and measure build-openssl/ instead")
    add("--against", type=Path, metavar="BUILD", help="pair with this build, not with the peers")
    add("--servers", default=",".join(SERVERS), help="the first is judged (default: %(default)s)")
    add("--profile", choices=SERVERS, help="run perf on this server, for one row")
    add("--instructions", action="store_true", help="count edge-cli's instructions instead")
    add("--train", action="store_true", help="only load edge-cli, for scripts/build-pgo")
    arguments = parser.parse_args()

    known: list[Measurable] = [*ROWS, *SCALINGS, *OVERHEADS, *CONTESTS]
    known += [*FOOTPRINTS, *SESSIONS, *BUDGETS, *CACHE_BUDGETS, SHARING]
    known += BURSTS
    known += [*HOSTED, *GAME_BUDGETS, *FLEET_ROWS, *TRANSFERS]
    # It takes a quarter of an hour, so no glob stands for it.
    known += [SOAK] if SOAK.name in arguments.patterns else []
    chosen = {
        each: fnmatch.filter([row.name for row in known], each) for each in arguments.patterns
    }
    if unmatched := [pattern for pattern, names in chosen.items() if not names]:
        parser.error(f"no row matches {unmatched[0]}; see --list")
    arguments.rows = [row for row in known if any(row.name in names for names in chosen.values())]
    arguments.servers = arguments.servers.split(",")
    if len(set(arguments.servers)) < 2 or not set(arguments.servers) <= set(SERVERS):
        parser.error(f"--servers takes two or more of {','.join(SERVERS)}")
    if arguments.rounds < measure.FEWEST_ROUNDS or arguments.seconds < 0.05:
        parser.error(f"it takes {measure.FEWEST_ROUNDS} rounds or more, of 0.05 seconds or more")
    if arguments.instructions:
        arguments.servers = ["edge"]
        comparisons = (row for row in arguments.rows if isinstance(row, Row))
        arguments.rows = list(filter(instructions.can_count, comparisons))
        if not arguments.rows:
            parser.error("--instructions needs a row that asks for one URL on kept connections")
    if arguments.train:
        arguments.servers = ["edge"]
        if not all(isinstance(row, Row) for row in arguments.rows):
            parser.error("--train takes only rows that compare throughput")
    if arguments.against:
        arguments.servers = ["edge", "other"]
    if arguments.profile:
        arguments.servers = [arguments.profile]
        if len(arguments.rows) != 1 or not isinstance(arguments.rows[0], Row):
            parser.error("--profile takes exactly one row, of those that compare throughput")
    return arguments


def able_servers(names: list[str], row: Row) -> list[str]:
    able = [name for name in names if can_serve(name, row)]
    if len(able) < 2:
        raise BenchError("only one of the servers can do this row")
    return able


def measure_rows(
    machine: Machine,
    names: list[str],
    rows: list[Measurable],
    schedule: measure.Schedule,
) -> bool:
    """Prints the tables, and says whether every row is good."""
    results, growths, ratios, sizes, relays, errors = [], {}, {}, {}, {}, []
    spent, standings, hosted, timings = {}, {}, [], {}
    # Varnish is a peer only on the rows of the cache.
    has_cache = any(isinstance(row, Row) and can_serve("varnish", row) for row in rows)
    peers = [*names, "varnish"] if has_cache and "nginx" in names else names
    # The rows about fairness and memory write nginx's and HAProxy's configs themselves.
    names = [name for name in names if name not in RIVALS]
    for row in rows:
        print(f"measuring {row.name}", file=sys.stderr)
        try:
            if isinstance(row, Scaling):
                growths[row.name] = measure.growth(machine, names[0], row, schedule)
            elif isinstance(row, Overhead):
                ratios[row] = row.run(machine, names[0], schedule)
            elif isinstance(row, Sessions):
                relays[row] = row.run(machine, names[0], schedule)
            elif isinstance(row, Budget):
                spent[row] = row.run(machine, names[0])
            elif isinstance(row, Hosted):
                hosted.append(row.run(machine, schedule))
            elif isinstance(row, Contest):
                standings[row] = row.run(machine, names, schedule)
            elif isinstance(row, Transfer):
                timings[row] = row.run(machine, peers)
            elif isinstance(row, Footprint):
                able = [name for name in names if can_serve(name, row.row)]
                sizes[row] = {name: footprint.measure(machine, name, row) for name in able}
            else:
                results.append(measure.compare(machine, able_servers(peers, row), row, schedule))
        except (BenchError, OSError) as error:
            errors.append(f"{row.name} was not measured: {error}")
    sections = [*errors, "\n".join(describe(machine, peers))]
    sections += [report.comparisons(results, peers)] if results else []
    sections += [describe_peers(), report.comparisons(hosted, LIBRARIES)] if hosted else []
    sections += [report.scalings(growths)] if growths else []
    sections += [overheads.table(ratios)] if ratios else []
    sections += [fairness.table(standings, names)] if standings else []
    sections += [footprint.table(sizes, names)] if sizes else []
    sections += [webtransport.table(relays)] if relays else []
    sections += [budgets.table(spent)] if spent else []
    sections += [network.table(timings, peers)] if timings else []
    print("\n\n".join(sections))
    behind = any(result.is_behind() for result in [*results, *hosted])
    behind = behind or any(ratio.median > row.most for row, ratio in ratios.items())
    behind = behind or not all(row.is_met(each) for row, each in sizes.items())
    behind = behind or not all(standing.is_good for standing in standings.values())
    behind = behind or not all(figures.is_good for figures in relays.values())
    behind = behind or not all(each.is_good for row in spent.values() for each in row)
    behind = behind or any(map(network.is_behind, timings.values()))
    return not errors and not behind and all(map(report.is_linear, growths.values()))


def main() -> int:
    arguments = parse_arguments()
    if arguments.list:
        print("\n".join(row.name for row in arguments.rows))
        return 0
    flags, usual = (["--openssl"], "build-openssl") if arguments.openssl else ([], "build")
    if "edge" in arguments.servers and not arguments.build:
        subprocess.run([SOURCE / "scripts/build", *flags], stdout=sys.stderr, check=True)
    builds = {"edge": arguments.build or SOURCE / usual}
    builds |= {"other": arguments.against} if arguments.against else {}
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most, DESCRIPTORS), most))

    with tempfile.TemporaryDirectory(prefix="edge-bench-") as folder:
        machine = prepare(Path(folder), builds, arguments.servers)
        for program in (machine.programs[name] for name in arguments.servers):
            if not program.is_file():
                raise BenchError(f"there is no {program}")
        content.write_site(machine.folder)
        if arguments.instructions:
            print(instructions.table(machine, arguments.servers, arguments.rows))
            return 0
        seconds = arguments.rounds * arguments.seconds
        if arguments.train:
            for row in arguments.rows:
                measure.train(machine, row, seconds)
            return 0
        if arguments.profile:
            measure.profile(machine, arguments.profile, arguments.rows[0], seconds)
            return 0
        schedule = measure.Schedule(arguments.rounds, arguments.seconds)
        return 0 if measure_rows(machine, arguments.servers, arguments.rows, schedule) else 1


try:
    sys.exit(main())
except (BenchError, subprocess.CalledProcessError) as failure:
    sys.exit(f"bench/run: {failure}")
