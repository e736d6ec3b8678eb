"""When a certificate is asked for: waits after failures, and the time of renewal."""

import datetime
import re
import time

import pytest

from harness import wait_until
from harness.acme import refusal, stamp
from harness.acme_site import OBTAINED, SITE, reload, store
from harness.acme_site import fixture_mock, fixture_start  # noqa: F401

HOURLY = SITE.replace("50ms", "1h")
DAY = 86400


@pytest.fixture
def failed(start, mock):
    """A server that has failed once, and has an hour to wait. The CA would now say yes."""
    mock.overrides["place"] = lambda _: refusal(400, "rejectedIdentifier")
    server = start(config=HOURLY)
    server.wait_for_log("(?s)trying again in 3600 s.*to try again at once")
    mock.overrides.clear()
    mock.calls.clear()
    return server


def shift_failure(mock, seconds):
    path = mock.store / "a.test.retry"
    line = f"failed-at-ms {int((time.time() + seconds) * 1000)}"
    path.write_text(re.sub(r"failed-at-ms \d+", line, path.read_text()))


def test_the_wait_doubles_across_restarts_up_to_a_day(start, mock):
    mock.overrides["place"] = lambda _: refusal(400, "rejectedIdentifier")
    for hours in (1, 2, 4, 8, 16, 24, 24):
        server = start(config=HOURLY)
        server.wait_for_log(f"trying again in {hours * 3600} s")
        server.stop()
        shift_failure(mock, -hours * 3600)


@pytest.mark.parametrize("clock_set_back", [0, 365 * DAY])
def test_a_restart_keeps_the_wait(start, mock, failed, clock_set_back):
    failed.kill()
    shift_failure(mock, clock_set_back)
    server = start(config=HOURLY)
    server.wait_for_log(r"waiting (3600|35\d\d) s more.*a.test.*400, rejectedIdentifier")
    reload(server, config=HOURLY, acme=mock.directives, names="a.test", more="")
    server.stop()
    assert not mock.calls


def test_the_log_says_how_to_try_again_at_once(mock, failed):
    record = mock.store / "a.test.retry"
    assert f'remove "{record}" and reload' in failed.stderr
    record.unlink()
    reload(failed, config=HOURLY, acme=mock.directives, names="a.test", more="")
    failed.wait_for_log(OBTAINED)


@pytest.mark.parametrize("change", [{"names": "a.test b.test"}, {"more": "acme_email a@a.test;"}])
@pytest.mark.parametrize("by", ["reload", "restart"])
def test_a_changed_config_is_tried_at_once(start, mock, failed, change, by):
    values = {"config": HOURLY, "names": "a.test", "more": ""} | change
    if by == "reload":
        reload(failed, acme=mock.directives, **values)
    else:
        failed.stop()
    (failed if by == "reload" else start(**values)).wait_for_log(OBTAINED)
    assert not (mock.store / "a.test.retry").exists()


def test_a_damaged_record_holds_nothing_up(start, mock, failed):
    failed.stop()
    record = mock.store / "a.test.retry"
    record.write_bytes(record.read_bytes()[:50])
    start(config=HOURLY).wait_for_log(OBTAINED)


def test_a_failure_that_never_reached_the_ca_is_retried_on_a_reload(start, mock):
    mock.store.parent.write_text("in the way")
    server = start(config=HOURLY)
    server.wait_for_log("can't write to")
    mock.store.parent.unlink()
    reload(server, config=HOURLY, acme=mock.directives, names="a.test", more="")
    server.wait_for_log(OBTAINED)


@pytest.mark.parametrize(
    "days_left, window, setting, is_due",
    [
        (0.55, None, "", False),
        (0.45, None, "", True),
        (0.45, None, "acme_renew_before 10h;", False),
        (0.7, None, "acme_renew_before 18h;", True),
        (0.3, (3600, 7200), "", False),
        (0.3, (3600, 7200), "acme_renew_before 8h;", True),
        (0.3, (DAY, 2 * DAY), "", True),
        (80, (-7200, -3600), "acme_renew_before 1d;", True),
    ],
)
def test_when_a_certificate_is_due(start, mock, ca, days_left, window, setting, is_due):
    """It is a day old, so two thirds of its lifetime are over when half a day is left."""
    store(mock, "a.test", ca.issue("a.test", days=days_left))
    mock.window = window
    if window:
        suggestion = {"suggestedWindow": dict(zip(("start", "end"), map(stamp, window)))}
        mock.overrides["info"] = lambda _: (200, suggestion, {})
    start(more=f"acme_check_interval 20ms; {setting}")
    wait_until(lambda: mock.orders or len(mock.payloads("dir")) > 3)
    assert bool(mock.orders) == is_due


def test_renewal_comes_inside_the_window_though_the_ca_stops_answering(start, mock, ca):
    store(mock, "a.test", ca.issue("a.test", days=0.3))
    mock.window = (30 * DAY, 31 * DAY)
    window = {"start": stamp(3), "end": stamp(4)}
    suggestion = {"suggestedWindow": window, "explanationURL": "https://ca.test/why"}
    answers = iter([(503, b"", {}), (200, suggestion, {"Retry-After": "1"})])
    placed = []
    mock.overrides["info"] = lambda _: next(answers, (404, b"", {}))
    mock.overrides["place"] = lambda _: placed.append(time.time())
    server = start()
    server.wait_for_log(f"(?s)warn.*; see https://ca.test/why.*answered 404.*{OBTAINED}")

    assert placed[0] >= int(datetime.datetime.fromisoformat(window["start"]).timestamp())
    assert [bool(payload.get("replaces")) for payload in mock.payloads("place")] == [True]


def test_the_ca_is_asked_no_more_often_than_it_says(start, mock, ca):
    store(mock, "a.test", ca.issue("a.test", days=80))
    mock.window, times = (DAY, 2 * DAY), []
    mock.overrides["info"] = lambda _: times.append(time.monotonic())
    start(more="acme_check_interval 10ms;")
    wait_until(lambda: len(times) > 1)
    assert times[1] - times[0] >= 0.99


def test_the_ca_is_not_asked_about_an_expired_certificate(start, mock, ca):
    store(mock, "a.test", ca.issue("a.test", days=-1))
    mock.window = (DAY, 2 * DAY)
    start().wait_for_log(OBTAINED)
    steps = [step for step, _ in mock.calls]
    assert "info" not in steps[: steps.index("place")]


def test_a_busy_ca_does_not_cost_a_renewal_its_exemption(start, mock, ca):
    store(mock, "a.test", ca.issue("a.test", days=80))
    answers = iter([refusal(503, "serverInternal"), refusal(429, "rateLimited")])
    mock.window, mock.overrides["place"] = (-7200, -3600), lambda _: next(answers, None)
    start().wait_for_log(OBTAINED)
    assert all("replaces" in payload for payload in mock.payloads("place")[:3])
