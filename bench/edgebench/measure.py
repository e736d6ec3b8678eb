"""Rounds in rotating order, and the paired ratios that come of them."""

import itertools
import math
import statistics
import subprocess
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from . import gate, load, servers
from .load import Sample
from .machine import SOURCE, BenchError, Machine
from .rivals import RIVALS
from .rows import Row, Scaling
from .servers import Server

FEWEST_ROUNDS = 6


@dataclass(frozen=True)
class Schedule:
    rounds: int
    seconds: float


def outliers(rounds: int) -> int:
    """How many values to drop at each end, so that the rest span the median with 95% confidence.

    Each value falls below the true median with a chance of one half, whatever their distribution.
    """
    chances = (math.comb(rounds, below) / 2**rounds for below in range(rounds + 1))
    return len([tail for tail in itertools.accumulate(chances) if tail <= 0.025]) - 1


@dataclass(frozen=True)
class Ratio:
    median: float
    # How far the median's 95% confidence interval reaches, on its longer side.
    margin: float

    @classmethod
    def paired(cls, above: Sequence[float], below: Sequence[float]) -> "Ratio":
        ratios = sorted(top / bottom for top, bottom in zip(above, below, strict=True))
        if len(ratios) < FEWEST_ROUNDS:
            raise BenchError(f"a confidence interval needs {FEWEST_ROUNDS} rounds")
        median, dropped = statistics.median(ratios), outliers(len(ratios))
        return cls(median, max(median - ratios[dropped], ratios[-1 - dropped] - median))

    def __str__(self) -> str:
        return f"{self.median:.2f} ± {self.margin:.2f}"


@dataclass(frozen=True)
class Result:
    """Samples and body sizes by server. The first server is the one being judged."""

    row: Row
    samples: dict[str, list[Sample]]
    sizes: dict[str, int]

    @property
    def others(self) -> list[str]:
        return list(self.samples)[1:]

    @property
    def references(self) -> list[str]:
        """The servers that the row's target is set against."""
        return [name for name in self.others if name not in RIVALS] or self.others

    def cost_ratio(self, among: list[str]) -> tuple[str, Ratio]:
        """The cheapest of those servers, and its CPU per request divided by the first's."""
        costs = {name: [sample.cost for sample in each] for name, each in self.samples.items()}
        ours = next(iter(costs.values()))
        ratios = ((name, Ratio.paired(costs[name], ours)) for name in among)
        return min(ratios, key=lambda pair: pair[1].median)

    def rate_ratio(self) -> Ratio:
        """The first server's requests per second divided by the fastest other's."""
        ours, *others = ([sample.rate for sample in each] for each in self.samples.values())
        return min((Ratio.paired(ours, theirs) for theirs in others), key=lambda r: r.median)

    def is_behind(self) -> bool:
        _, ratio = self.cost_ratio(self.others)
        return ratio.median + ratio.margin < 1


def rotate(
    machine: Machine,
    entrants: list[tuple[Server, Row]],
    schedule: Schedule,
    run: Callable[[Machine, Server, Row, float], Sample] = load.run,
) -> list[list[Sample]]:
    """The samples of each entrant. A first round, which fills caches and pools, is dropped."""
    samples: list[list[Sample]] = [[] for _ in entrants]
    for turn in range(schedule.rounds + 1):
        for step in range(len(entrants)):
            index = (turn + step) % len(entrants)
            samples[index].append(run(machine, *entrants[index], schedule.seconds))
    return [each[1:] for each in samples]


def compare(machine: Machine, names: list[str], row: Row, schedule: Schedule) -> Result:
    with servers.start_all(machine, names, row) as running:
        sizes = {server.name: gate.check(machine, server, row) for server in running}
        samples = rotate(machine, [(server, row) for server in running], schedule)
    return Result(row, dict(zip(names, samples)), sizes)


def growth(machine: Machine, name: str, scaling: Scaling, schedule: Schedule) -> Ratio:
    """CPU per request of the large load, divided by that of the small."""
    with servers.start_all(machine, [name], scaling.small) as (server,):
        entrants = [(server, scaling.large), (server, scaling.small)]
        for entrant in entrants:
            gate.check(machine, *entrant)
        large, small = rotate(machine, entrants, schedule)
    return Ratio.paired([sample.cost for sample in large], [sample.cost for sample in small])


def train(machine: Machine, row: Row, seconds: float) -> None:
    """Gives edge-cli a row's load. An instrumented build writes its counts when it exits."""
    with servers.start_all(machine, ["edge"], row) as (server,):
        gate.check(machine, server, row)
        load.run(machine, server, row, seconds)


def profile(machine: Machine, name: str, row: Row, seconds: float) -> None:
    """Prints where a server spends its time on a row, and keeps the recording."""
    path = SOURCE / f"bench/results/{row.name}-{name}.perf"
    path.parent.mkdir(exist_ok=True)
    with servers.start_all(machine, [name], row) as (server,):
        gate.check(machine, server, row)
        record = ["perf", "record", "--quiet", "-g", "-o", str(path), "-p", str(server.pid)]
        with subprocess.Popen([*record, "--", "sleep", str(seconds)]):
            sample = load.run(machine, server, row, seconds)
    report = [
        "perf",
        "report",
        "--stdio",
        "--quiet",
        "--no-children",
        "-g",
        "none",
        "-i",
        str(path),
    ]
    for keys in ("dso", "dso,symbol"):
        text = subprocess.check_output(
            [*report, "--percent-limit=0.4", f"--sort={keys}"], text=True
        )
        print("\n".join(line.rstrip() for line in text.splitlines() if line), end="\n\n")
    print(f"{sample.rate:,.0f} requests/s, {sample.cost:.1f} µs each. More: perf report -i {path}")
