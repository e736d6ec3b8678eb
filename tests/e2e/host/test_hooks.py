"""Hooks of a C host: tests/e2e/host/hooks.c."""

import pytest

from harness import CLOSE, host, reply, script
from harness.host import CLOSED, TIMEOUT

SITE = {"host": "a.test"}
DETOURS = {"host": "detours.test"}
at_once_and_later = pytest.mark.parametrize(
    "asked", [SITE, SITE | {"x-later": 1}], ids=["at_once", "later"]
)


@pytest.fixture
def backend(upstream):
    def answer(request):
        request.read_body()
        status = 418 if request.target == "/tea" else 200
        request.respond(status, "first", {"X-Secret": "key", "X-Seen": "upstream"})

    return upstream(answer)


@pytest.fixture
def server(edge, backend):
    return host.start(edge, backend.url)


@at_once_and_later
def test_a_response_hook_sees_a_malformed_first_chunk_once_as_a_502(edge, client, upstream, asked):
    head = "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"
    host.start(edge, upstream(script(head + "nonsense\r\n", CLOSE)).url)
    response = client.get("/a", asked)
    assert response.status == 502
    assert [seen.split()[0] for seen in response.headers.get_all("x-seen")] == ["502"]


@at_once_and_later
def test_hooks_change_the_request_and_the_response(server, client, backend, asked):
    response = client.post("/a", asked | {"x-user": "root", "cookie": "a=b", "x-tenant": 7}, "body")
    assert (backend.last.headers["x-user"], backend.last.body) == ("alice", b"body")
    assert "cookie" not in backend.last.headers and "x-secret" not in response.headers
    assert response.headers.get_all("x-seen") == ["upstream", "200 key"]
    host.wait_for_log(server, client, rf"finished /a 200 5 \[7\] \[{backend.address}\]")
    assert client.get("/tea", asked).text == "coffee"


@pytest.mark.versions("http1")
def test_client_cannot_have_a_hooks_header_dropped(server, client, backend):
    client.get("/", SITE | {"connection": "keep-alive, X-User, x-own", "x-own": 1})
    assert backend.last.headers["x-user"] == "alice" and "x-own" not in backend.last.headers


@pytest.mark.versions("http1", "h2")
@at_once_and_later
def test_refused_and_failed_hooks_let_nothing_through(server, client, backend, asked):
    for target in ("/", "/limited"):
        denied = client.get(target, asked | {"x-order": "deny"})
        assert (denied.status, denied.headers["x-why"]) == (401, "rude")
    for order in ("forget", "misname", "smuggle"):
        assert client.get("/", asked | {"x-order": order}).status == 500
    assert client.get("/", asked | {"x-upstream": "no address"}).status == 500
    assert client.get("/", asked | {"x-order": "abort"}, allow_abort=True).aborted
    assert client.get("/slow", asked).status == 504
    server.wait_for_log(f"waiting after alice(?s:.*)hook ended {TIMEOUT}, then {CLOSED}")
    assert not backend.requests


@pytest.mark.versions("http1")
@at_once_and_later
def test_hook_chooses_the_upstream_server(server, client, backend, upstream, free_port, asked):
    other = upstream(reply(200, "second"))
    for chosen, text in [(other, "second"), (backend, "first"), (other, "second")]:
        assert client.get("/", asked | {"x-upstream": chosen.address}).text == text
    assert other.connections == 1
    assert client.get("/", asked | {"x-upstream": f"127.0.0.1:{free_port()}"}).status == 502
    assert len(backend.requests) == 1


@pytest.mark.versions("http1")
@at_once_and_later
def test_hooks_variable_reaches_guards_and_templates(server, client, asked):
    answers = [client.get("/limited", asked | {"x-tenant": name}) for name in "aba"]
    assert [answer.status for answer in answers] == [200, 200, 429]
    assert answers[1].text == "for b"


@pytest.mark.versions("http1")
def test_failed_hook_is_not_led_round_by_an_error_page_or_a_condition(server, client, backend):
    assert client.post("/slow", DETOURS, "body").status == 504
    for target in ("/", "/?branch=1"):
        assert client.get(target, DETOURS | {"x-order": "forget"}).status == 500
        denied = client.get(target, DETOURS | {"x-order": "deny"})
        assert (denied.status, denied.text, denied.headers["x-why"]) == (401, "log in", "rude")
    assert not backend.requests
    assert client.get("/?branch=1", DETOURS).headers["x-branch"] == "yes"


@pytest.mark.versions("http1")
def test_chosen_server_is_not_that_of_the_next_proxy(server, client, upstream, free_port):
    redirecting = upstream(reply(200, "second", {"X-Accel-Redirect": "@spare"}))
    for chosen in (f"127.0.0.1:{free_port()}", redirecting.address):
        assert client.get("/", DETOURS | {"x-upstream": chosen}).text == "first"
    assert len(redirecting.requests) == 1


@pytest.mark.versions("http1")
def test_response_hook_cannot_turn_a_failed_auth_request_into_a_yes(server, client):
    assert client.get("/", {"host": "circular.test"}).text == "sorry"
    server.wait_for_log("the auth request got a 500")
