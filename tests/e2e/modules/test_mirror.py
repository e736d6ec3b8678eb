"""mirror, beside nginx."""

import pytest

from harness import READ_BODY, STALL, digest, generate, reply, script, wait_until

SITE = """location / { mirror /copy; proxy_pass @real@; }
    location /two { mirror /copy; mirror /plain; mirror_request_body off; proxy_pass @real@; }
    location /off { mirror off; proxy_pass @real@; }
    location /denied { mirror /copy; deny all; }
    location = /copy { internal; proxy_pass @shadow@$request_uri; }
    location = /plain { internal; proxy_pass @shadow@; }
    client_max_body_size 0;"""


def whole_requests(backend, count):
    wait_until(lambda: sum(each.complete for each in backend.requests) == count, "the copies")
    return sorted(
        (each.method, each.target, each.headers.get("x-mark"), bytes(each.body))
        for each in backend.requests
    )


def test_copies_are_those_that_nginx_sends(edge, version, upstream):
    def copies(start, version):
        real, shadow = upstream(reply(200, "real")), upstream(reply(500, "shadow"))
        client = start(SITE, real=real.url, shadow=shadow.url).client(version)
        assert client.get("/denied").status == 403
        for method, target, body in [
            ("GET", "/off", None),
            ("GET", "/a?b=%20", None),
            ("POST", "/small", b"body"),
            ("PUT", "/chunked", iter([b"one", b"two"])),
            ("DELETE", "/two?c", None),
        ]:
            assert client.request(method, target, {"x-mark": "1"}, body).text == "real"
        return whole_requests(shadow, 5)

    assert copies(edge, version) == copies(edge.nginx, "http1")


def test_a_large_body_reaches_both(edge, client, upstream):
    real, shadow = upstream(), upstream()
    edge(SITE, real=real.url, shadow=shadow.url)
    assert client.post("/", body=generate(3 << 20)).status == 200
    assert digest(whole_requests(shadow, 1)[0][3]) == digest(bytes(real.last.body))


def test_a_copy_may_leave_the_body_out(edge, client, upstream):
    real, shadow = upstream(), upstream()
    edge(SITE, real=real.url, shadow=shadow.url)
    client.post("/two", body=b"body")
    assert [copy[3] for copy in whole_requests(shadow, 2)] == [b"", b""]
    assert real.last.body == b"body"


def test_a_silent_mirror_delays_no_request_on_the_connection(edge, client, upstream):
    shadow = upstream(script(READ_BODY, STALL))
    edge(SITE, real=upstream().url, shadow=shadow.url)
    assert [client.post("/", body=b"body").status for _ in range(3)] == [200] * 3
    assert len(whole_requests(shadow, 3)) == 3


@pytest.mark.versions("http1", "h2")
def test_a_mirror_that_takes_no_body_is_dropped(edge, client, upstream):
    site = SITE.replace("= /copy {", "= /copy { proxy_request_buffering off;")
    server = edge(site, real=upstream().url, shadow=upstream(script(STALL)).url)
    assert client.post("/", body=generate(24 << 20)).status == 200
    server.wait_for_log("copy is dropped.*too slowly")


def test_an_abandoned_upload_is_not_mirrored(edge, client, upstream):
    shadow = upstream()
    edge(SITE, real=upstream().url, shadow=shadow.url)
    stream = client.open("POST", "/abandoned", has_body=True)
    stream.send(b"half")
    stream.cancel()
    client.get("/next")
    assert [copy[1] for copy in whole_requests(shadow, 1)] == ["/next"]


def test_copies_leave_sockets_for_real_requests(edge, upstream):
    shadow = upstream(script(STALL))
    site = f"worker_rlimit_nofile 200; server {{ @listen@ {SITE} }}"
    server = edge(site, real=upstream().url, shadow=shadow.url)
    client = server.client("http1")
    assert {client.get("/").status for _ in range(200)} == {200}
    server.wait_for_log("copy is dropped.*too many")
    server.client("http1", source="127.0.0.2").get("/other")
    wait_until(lambda: "/other" in [each.target for each in shadow.requests], "the other's copy")


def test_explain_names_the_mirror(edge):
    site = "server { listen 127.0.0.1:80; mirror /copy; }"
    assert "the mirror /copy" in edge.run("explain", "http://127.0.0.1/", config=site).stdout


UNREAD = """location = /copy { internal; client_max_body_size 0; proxy_pass @shadow@$request_uri; }
    mirror /copy; client_max_body_size 1m;
    location /pixel { empty_gif; }
    location /head { proxy_pass_request_body off; proxy_set_header Content-Length "";
        proxy_pass @real@; }
    location /fixed { proxy_set_body other; proxy_pass @real@; }
    location /named { try_files /none @named; }
    location @named { mirror /copy; empty_gif; }
    location /paged { error_page 405 = /page; empty_gif; }
    location = /page { mirror off; return 201; }
    location /small { client_max_body_size 4; proxy_pass @real@; }"""


def test_a_body_that_the_handler_ignores_is_mirrored_as_in_nginx(edge, version, upstream):
    paths = ["/pixel", "/head", "/fixed", "/named", "/paged"]

    def copies(start, version):
        shadow = upstream()
        client = start(UNREAD, real=upstream().url, shadow=shadow.url).client(version)
        statuses = [client.post(path, body=generate(300_000)).status for path in paths]
        return statuses, [(each[1], digest(each[3])) for each in whole_requests(shadow, len(paths))]

    assert copies(edge, version) == copies(edge.nginx, "http1")


def test_a_body_over_the_limit_is_not_mirrored(edge, upstream):
    shadow = upstream()
    server = edge(UNREAD, real=upstream().url, shadow=shadow.url)
    stream = server.client("h2").open("POST", "/small", has_body=True)
    stream.connection.h2.send_data(stream.id, b"too long", end_stream=True)
    stream.connection._flush()
    assert stream.response().status == 413
    server.client("http1").post("/small/next", body=b"fits")
    wait_until(lambda: "/small/next" in [each.target for each in shadow.requests], "the next copy")
    assert [each.target for each in shadow.requests] == ["/small/next"]
