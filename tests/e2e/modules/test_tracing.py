"""W3C Trace Context: a trace is continued or begun, with a span of the server's."""

import re

import pytest

from harness import reply

TRACE, PARENT = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"
SITE = """trace_context on;
    add_header X-Trace "$trace_id $span_id [$parent_span_id] $trace_sampled";
    location / { proxy_pass @backend@; }"""


@pytest.mark.parametrize("version_and_flags", [("00", "00"), ("00", "01"), ("cc", "f1-more")])
def test_a_trace_is_continued(edge, client, upstream, version_and_flags):
    version, flags = version_and_flags
    backend = upstream(reply(200))
    edge(SITE, backend=backend.url)
    given = {"TraceParent": f"{version}-{TRACE}-{PARENT}-{flags}", "tracestate": "a=1"}
    trace, span, parent, sampled = client.get("/", given).headers["x-trace"].split()
    assert (trace, parent, sampled) == (TRACE, f"[{PARENT}]", flags[1])
    assert re.fullmatch("[0-9a-f]{16}", span) and span != PARENT
    assert backend.last.headers["traceparent"] == f"00-{TRACE}-{span}-0{sampled}"
    assert backend.last.headers["tracestate"] == "a=1"


def test_a_missing_or_invalid_header_begins_a_trace(edge, upstream):
    backend = upstream(reply(200))
    client, good = edge(SITE, backend=backend.url).client("http1"), f"00-{TRACE}-{PARENT}-01"
    cases = [[], [good, good], [good.upper()], [good + "-x"], ["ff" + good[2:]], [good[:-1]]]
    cases += [[good.replace(each, "0" * len(each))] for each in (TRACE, PARENT)]
    traces = {TRACE}
    for values in cases:
        headers = [("tracestate", "a=1"), *(("traceparent", value) for value in values)]
        trace, span, parent, sampled = client.get("/", headers).headers["x-trace"].split()
        assert (parent, sampled) == ("[]", "1") and "tracestate" not in backend.last.headers
        assert backend.last.headers["traceparent"] == f"00-{trace}-{span}-01"
        traces.add(trace)
    assert len(traces) == len(cases) + 1


def test_an_auth_request_is_in_the_same_span(edge, upstream):
    backend = upstream(reply(200))
    edge(f"auth_request /auth; {SITE}", backend=backend.url).client("http1").get("/")
    first, second = (request.headers["traceparent"] for request in backend.requests)
    assert first == second


def test_by_default_the_header_passes_and_a_configs_own_variable_stands(edge, upstream):
    backend = upstream(reply(200))
    site = "set $trace_id mine; add_header X-Trace $trace_id; location / { proxy_pass @backend@; }"
    response = edge(site, backend=backend.url).client("http1").get("/", {"traceparent": "any"})
    assert (response.headers["x-trace"], backend.last.headers["traceparent"]) == ("mine", "any")
