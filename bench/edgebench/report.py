"""The results as Markdown tables, worst first."""

from statistics import median

from .measure import Ratio, Result
from .rows import GROWTH

# A server that is busy less than this was waiting for the load generator or the upstream.
SATURATED = 0.9


def table(lines: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*lines)]
    ruled = [lines[0], ["-" * width for width in widths], *lines[1:]]
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in ruled)


def figures(result: Result, name: str) -> str:
    if name not in result.samples:
        return "-"
    samples = result.samples[name]
    cost, rate = median(s.cost for s in samples), median(s.rate for s in samples)
    waited = "*" if median(s.utilisation for s in samples) < SATURATED else ""
    size = f", {result.sizes[name]:,} B" if result.row.coding else ""
    return f"{cost:,.1f} µs, {rate:,.0f}/s{waited}{size}"


def verdict(result: Result) -> str:
    _, ratio = result.cost_ratio(result.others)
    if result.is_behind():
        return "BEHIND"
    return "ahead" if ratio.median - ratio.margin > 1 else "level"


def comparisons(results: list[Result], names: list[str]) -> str:
    lines = [["Row", "Verdict", "CPU ratio", "Target", "With every peer", "Rate ratio", *names]]
    for result in sorted(results, key=lambda result: result.cost_ratio(result.others)[1].median):
        reference, ratio = result.cost_ratio(result.references)
        cheapest, lowest = result.cost_ratio(result.others)
        line = [result.row.name, verdict(result), f"{ratio} {reference}"]
        line += [f"{result.row.target:.2f}", f"{lowest} {cheapest}", str(result.rate_ratio())]
        lines.append([*line, *(figures(result, name) for name in names)])
    legend = f"Ratios above 1 favour {names[0]}. * The server's core was not the limit."
    return f"{table(lines)}\n\n{legend}"


def is_linear(ratio: Ratio) -> bool:
    return ratio.median - ratio.margin <= GROWTH


def scalings(results: dict[str, Ratio]) -> str:
    lines = [["Row", "Verdict", f"Cost of {GROWTH} times the input"]]
    for name, ratio in sorted(results.items(), key=lambda item: -item[1].median):
        lines.append([name, "linear" if is_linear(ratio) else "NOT LINEAR", str(ratio)])
    return table(lines)
