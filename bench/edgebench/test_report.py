"""Samples lead to the right verdict."""

from . import report
from .load import Sample
from .measure import Ratio, Result, outliers
from .rows import FIXED, Row


def result(name: str, **costs: list[float]) -> Result:
    samples = {server: [Sample(1e6 / c, 1, 1) for c in each * 3] for server, each in costs.items()}
    return Result(Row(name, "http1", FIXED), samples, {})


def test_drift_between_rounds_cancels_out() -> None:
    assert Ratio.paired([20, 28, 40] * 2, [10, 14, 20] * 2) == Ratio(2, 0)


def test_interval_has_the_ranks_of_the_sign_test() -> None:
    assert [outliers(rounds) + 1 for rounds in (6, 9, 15, 20, 100)] == [1, 2, 4, 6, 40]


def test_wild_rounds_do_not_widen_the_interval() -> None:
    assert Ratio.paired([1, 1, 1, 8, *[10] * 7, 11, 90, 90, 90], [1] * 15) == Ratio(10, 2)


def test_target_is_against_nginx_but_the_verdict_is_against_every_peer() -> None:
    found = result("a", edge=[10, 10], nginx=[20, 20], h2o=[8, 8])
    assert found.cost_ratio(found.references) == ("nginx", Ratio(2, 0))
    assert report.verdict(found) == "BEHIND"


def test_row_is_judged_against_the_cheaper_peer() -> None:
    found = result("a", edge=[10, 10, 10], nginx=[20, 20, 20], haproxy=[8, 8, 8])
    assert (found.cost_ratio(found.others)[0], report.verdict(found)) == ("haproxy", "BEHIND")


def test_loss_within_the_margin_is_level() -> None:
    assert report.verdict(result("a", edge=[10, 10, 10], nginx=[8, 9.5, 11])) == "level"


def test_worst_row_is_printed_first() -> None:
    won, lost = result("won", edge=[1, 1], nginx=[2, 2]), result("lost", edge=[2, 2], nginx=[1, 1])
    text = report.comparisons([won, lost], ["edge", "nginx"])
    assert text.index("lost") < text.index("won")


def test_quadratic_growth_is_not_linear() -> None:
    assert report.is_linear(Ratio(9, 1)) and not report.is_linear(Ratio(90, 10))
