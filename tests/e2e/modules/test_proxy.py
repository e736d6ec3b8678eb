"""The reverse proxy's basic job, on every HTTP version."""

import threading

import pytest

from harness import (
    CLOSE,
    READ_BODY,
    STALL,
    digest,
    echo,
    generate,
    generated,
    reply,
    script,
    wait_until,
)
from harness.settings import WINDOWS

PROXY = "location / { proxy_pass @backend@; }"
STREAMED = "proxy_request_buffering off;"
SIZE = 3_000_000


def test_target_fields_and_body_reach_the_upstream(edge, client, upstream):
    backend = upstream(reply(418, "tea", [("Set-Cookie", "a=1"), ("Set-Cookie", "b=2")]))
    edge(PROXY, backend=backend.url)
    response = client.post("/api/queues/%2F/q?c=%20", [("x-a", "1"), ("x-a", "2")], "body")
    assert (response.status, response.text) == (418, "tea")
    assert response.headers.get_all("set-cookie") == ["a=1", "b=2"]
    assert (backend.last.method, backend.last.target) == ("POST", "/api/queues/%2F/q?c=%20")
    assert backend.last.headers.get_all("x-a") == ["1", "2"]
    assert backend.last.raw.endswith(b"\r\n\r\nbody")


def test_forwarding_headers_are_set_and_cannot_be_forged(edge, client, upstream):
    backend = upstream()
    edge("underscores_in_headers on;" + PROXY, backend=backend.url)
    forged = dict.fromkeys(
        ["x-forwarded-proto", "x-forwarded-host", "x-real-ip", "x_real_ip"], "no"
    )
    client.get("/", forged | {"host": "a.test:81", "x-forwarded-for": "192.0.2.1", "a_b": "kept"})
    assert {name.lower(): value for name, value in backend.last.headers} == {
        "host": backend.address,
        "a_b": "kept",
        "x-forwarded-for": "192.0.2.1, 127.0.0.1",
        "x-forwarded-proto": client.scheme,
        "x-forwarded-host": "a.test:81",
        "x-real-ip": "127.0.0.1",
    }
    assert len(backend.last.headers.pairs) == 6


def test_header_that_is_set_replaces_each_spelling_of_it(edge, client, upstream):
    backend = upstream()
    settings = 'underscores_in_headers on; proxy_set_header X-User ann; proxy_set_header X-Role "";'
    edge(settings + PROXY, backend=backend.url)
    client.get("/", [(name, "forged") for name in ("x-user", "x_user", "x-user", "x_role")])
    assert backend.last.headers["x-user"] == "ann" and b"forged" not in backend.last.raw


def test_names_with_underscores_are_dropped_by_default(edge, client, upstream):
    backend = upstream()
    edge(PROXY, backend=backend.url)
    client.get("/", {"x_user": "admin"})
    assert "x_user" not in backend.last.headers


def test_upstream_connection_fields_stay_behind(edge, client, upstream):
    fields = {"Connection": "x-hop", "X-Hop": "1", "Keep-Alive": "timeout=5", "Server": "app"}
    edge(PROXY, backend=upstream(reply(200, "ok", fields)).url)
    headers = client.get("/").headers
    assert headers["server"].startswith("edge/")
    assert "x-hop" not in headers and "keep-alive" not in headers


@pytest.mark.parametrize("headers", [{}, {"content-length": SIZE}], ids=["unsized", "sized"])
def test_streamed_upload_arrives_whole(edge, client, upstream, headers):
    backend = upstream(script(READ_BODY, lambda request: request.respond(200, request.body)))
    edge(PROXY, backend=backend.url)
    assert digest(client.put("/", headers, generate(SIZE)).body) == digest(generate(SIZE))


def test_bodies_stream_both_ways_at_once(edge, client, upstream):
    edge(STREAMED + PROXY, backend=upstream(echo).url)
    stream = client.open("POST", "/", has_body=True)
    for word in (b"one", b"two"):
        stream.send(word)
        assert stream.read(3) == word
    stream.finish()
    assert stream.response().complete


def test_expected_body_is_asked_for_once_on_each_request(edge, client, upstream):
    backend = upstream()
    edge(PROXY, backend=backend.url)
    for body in (b"one", b"two", b"six"):
        stream = client.open("POST", "/", {"expect": "100-continue", "content-length": 3}, True)
        assert stream.interim()
        stream.send(body)
        stream.finish()
        response = stream.response()
        assert ([each.status for each in response.interim], response.text) == ([100], "ok")
        assert backend.last.body == body
    assert len(client.connections) == 1


@pytest.mark.parametrize("target, interim, status", [("/denied", [], 403), ("/", [100], 408)])
def test_expected_body_that_is_refused_or_withheld_gets_one_final_answer(
    edge, client, upstream, target, interim, status
):
    backend = upstream()
    edge("client_body_timeout 200ms; location /denied { deny all; }" + PROXY, backend=backend.url)
    fields = {"expect": "100-continue", "content-length": 3}
    response = client.open("POST", target, fields, has_body=True).response()
    assert ([each.status for each in response.interim], response.status) == (interim, status)
    assert response.complete and not any(request.complete for request in backend.requests)


def test_trailers_of_a_request_change_nothing_upstream(edge, client, upstream):
    backend = upstream()
    edge(PROXY, backend=backend.url)
    forged = {"authorization": "forged", "cookie": "forged", "x-real-ip": "forged"}
    assert client.post("/", body=["ab"], trailers=forged).status == 200
    assert backend.last.body == b"ab" and b"forged" not in backend.last.raw


def test_body_that_ends_with_the_connection_is_relayed(edge, client, upstream):
    edge(PROXY, backend=upstream(script("HTTP/1.0 200 OK\r\n\r\n", generate(SIZE), CLOSE)).url)
    assert digest(client.get("/").body) == digest(generate(SIZE))


def test_head_keeps_the_length_and_has_no_body(edge, client, upstream):
    edge(PROXY, backend=upstream(reply(200, "hello")).url)
    response = client.head("/")
    assert (response.headers["content-length"], response.body) == ("5", b"")
    assert client.get("/").text == "hello"


def test_unread_download_does_not_block_another_request(edge, client, upstream):
    slow, quick = upstream(generated(SIZE, chunked=True)), upstream(echo)
    edge(PROXY + "location /quick { proxy_pass @quick@; }", backend=slow.url, quick=quick.url)
    download = client.open("GET", "/")
    assert download.head().status == 200
    assert client.post("/quick", body="x").text == "x"
    assert digest(download) == digest(generate(SIZE))
    assert download.response().complete


def test_upstream_connection_is_reused(edge, client, upstream):
    backend = upstream()
    edge(PROXY, backend=backend.url)
    for _ in range(3):
        client.get("/")
        client.post("/", body="x")
    assert (backend.connections, len(backend.requests)) == (1, 6)


def test_post_after_the_upstream_closed_an_idle_connection_succeeds(edge, client, upstream):
    backend = upstream()
    edge(PROXY, backend=backend.url)
    client.get("/")
    backend.drop_connections()
    assert client.post("/", body="once").status == 200
    assert [request.method for request in backend.requests] == ["GET", "POST"]


@pytest.mark.parametrize("method, status, deliveries", [("GET", 200, 2), ("POST", 502, 1)])
def test_only_an_idempotent_request_is_sent_again(
    edge, client, upstream, method, status, deliveries
):
    def close_on_reuse(request):
        if request.connection == 0 and request.target == "/second":
            request.close()
        request.respond(200, "ok")

    backend = upstream(close_on_reuse)
    edge(PROXY, backend=backend.url)
    client.get("/first")
    assert client.request(method, "/second").status == status
    assert [request.target for request in backend.requests].count("/second") == deliveries


def test_refused_connection_is_a_bad_gateway(edge, client, free_port):
    port = free_port()
    server = edge(PROXY, backend=f"http://127.0.0.1:{port}")
    assert client.get("/").status == 502
    server.wait_for_log(f"upstream 127.0.0.1:{port}: can't connect: Connection refused")


def test_silent_upstream_is_a_gateway_timeout(edge, client, upstream):
    edge("proxy_read_timeout 200ms;" + PROXY, backend=upstream(STALL).url)
    assert client.get("/").status == 504


def test_response_cut_short_upstream_is_aborted(edge, client, upstream):
    seen = threading.Event()
    head = "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"
    edge(PROXY, backend=upstream(script(head + "2\r\nab\r\n", seen, CLOSE)).url)
    stream = client.open("GET", "/")
    assert stream.read(2) == b"ab"
    seen.set()
    assert stream.response().aborted


def test_cancelled_request_closes_the_upstream_connection(edge, client, upstream):
    backend = upstream(STALL)
    edge(PROXY, backend=backend.url)
    stream = client.open("GET", "/")
    request = backend.last
    assert not request.closed
    stream.cancel()
    wait_until(lambda: request.closed)


@pytest.mark.parametrize("headers", [{}, {"content-length": SIZE}], ids=["unsized", "sized"])
def test_body_over_the_limit_is_refused(edge, client, upstream, headers):
    backend = upstream()
    edge("client_max_body_size 1m;" + PROXY, backend=backend.url)
    assert client.put("/", headers, generate(SIZE)).status == 413
    assert not any(request.complete for request in backend.requests)


def test_early_refusal_of_a_large_upload_is_relayed(edge, client, upstream):
    refusal = "HTTP/1.1 413 Too Large\r\nContent-Length: 2\r\nConnection: close\r\n\r\nno"
    edge(PROXY, backend=upstream(script(refusal, CLOSE)).url)
    response = client.put("/", {"content-length": 30_000_000}, generate(30_000_000))
    assert (response.status, response.text) == (413, "no")


def test_servers_of_an_upstream_take_turns_and_a_dead_one_is_passed_over(
    edge, client, upstream, free_port, folder
):
    place = {} if WINDOWS else {"path": folder / "b.sock"}
    first, second = upstream(reply(200, "a")), upstream(reply(200, "b"), **place)
    edge(
        """upstream app { server @first@; server @second@; server 127.0.0.1:@dead@; }
        server { @listen@ location / { proxy_pass http://app; } }""",
        first=first.address,
        second=second.address,
        dead=free_port(),
    )
    assert {client.post("/", body="x").text for _ in range(6)} == {"a", "b"}
