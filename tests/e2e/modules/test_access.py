"""IP rules, Basic auth and auth requests, and the ways round them that must not exist."""

import pytest

from harness import CLOSE, STALL, reply, script
from harness.users import AUTH, QUICK_HASH, basic, sha_hash

INSIDE, OUTSIDE = "127.0.0.2", "127.0.0.3"

# The directives, and the status for the wrong client.
GUARDS = {
    "ip": (f"allow {INSIDE}; deny all;", 403),
    "basic": (AUTH, 401),
    "ask": ("auth_request /check;", 403),
    "cert": ("require_client_cert on;", 403),
    "rate": ("limit_req zone=outsiders;", 429),
    "conn": ("limit_conn held 1;", 503),
}
GUARDED_SITE = """
location /N/ { G }
location = /N/reply { G return 200 secret; }
location = /N/moved { G rewrite ^ /secret redirect; }
location /N/app/ { G proxy_pass @backend@; }
location = /open/N/index.html { G }
location /N-rewrite { rewrite ^ /N/file last; }
location /N-try { try_files /absent /N/file; }
location /N-named { try_files /absent @N; }
location @N { G return 200 secret; }
"""
WAYS_IN = """/N/file //N/file /./N/file /open/../N/file /open/%2e%2e/N/file /N%2ffile /N//file
/open/..%2fN/file /%N/file /N/file?/../../open /N/ /N/folder /N/reply /N/moved /N/app /N/app/x
/open/N/ /N-rewrite /N-try /N-named""".split()


def test_no_guard_has_a_way_round(edge, version, upstream, write, ca):
    write("users", f"ann:{QUICK_HASH}\n")
    for name in GUARDS:
        for path in (f"{name}/file", f"{name}/index.html", f"{name}/folder/x"):
            write(f"www/{path}", "secret")
        write(f"www/open/{name}/index.html", "secret")
    locations = "".join(
        GUARDED_SITE.replace("N", name).replace("G", guard) for name, (guard, _) in GUARDS.items()
    )
    stalled = upstream(script(b"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nx", STALL))
    server = edge(
        """worker_processes 4;
        limit_req_zone $http_x_outsider zone=outsiders:1m rate=1r/m;
        limit_conn_zone $http_x_outsider zone=held:1m;
        server { @listen@ root www; ssl_client_certificate @ca@; ssl_verify_client optional;
            location = /check { internal; allow 192.0.2.1; deny all; proxy_pass @service@; }
            location = /hold { limit_req zone=outsiders; limit_conn held 1; proxy_pass @stalled@; }
        """
        + locations
        + "}",
        backend=upstream(reply(200, "secret")).url,
        service=upstream(lambda r: reply(403 if "x-outsider" in r.headers else 204)(r)).url,
        stalled=stalled.url,
    )
    outsider = {"x-outsider": "1"}
    assert server.client(version).open("GET", "/hold", outsider).head().status == 200
    right = server.client(version, source=INSIDE, certificate=ca.issue("ann"))

    for name, (_, refusal) in GUARDS.items():
        wrong = server.client(version, source=OUTSIDE)
        for way in WAYS_IN:
            target = way.replace("%N", f"%{ord(name[0]):x}{name[1:]}").replace("N", name)
            refused = wrong.get(target, outsider)
            assert (target, refused.status) == (target, refusal)
            assert "secret" not in refused.text and "location" not in refused.headers
            admitted = right.get(target, basic("ann"))
            if (name, version) == ("cert", "http1"):
                assert admitted.status == 403
            else:
                assert admitted.text == "secret" or admitted.status in (301, 302), target


def test_rules_are_inherited_or_replaced_and_the_first_match_decides(edge, write):
    write("www/a", "a")
    server = edge(
        """root www; deny 127.0.1.7; allow 127.0.1.0/24; allow 2001:db8::/32; deny all;
        set_real_ip_from 127.0.0.1;
        location /inherited { return 200; }
        location /own { deny 127.0.1.0/24; allow 127.0.1.8; deny ::ffff:10.0.0.0/104; return 200; }
        """
    )
    client = server.client("http1")
    for address, site, own in [
        ("127.0.1.7", 403, 403),
        ("127.0.1.8", 200, 403),
        ("::ffff:127.0.1.8", 200, 403),
        ("127.0.2.1", 403, 200),
        ("10.1.2.3", 403, 403),
        ("2001:db8:1::1", 200, 200),
        ("2001:db9::1", 403, 200),
    ]:
        paths = ("/a", "/inherited", "/own")
        statuses = [client.get(path, {"x-real-ip": address}).status for path in paths]
        assert (address, statuses) == (address, [site, site, own])


def test_a_hundred_thousand_networks_load_and_match(edge):
    rules = "".join(f"deny {10 + (n >> 16)}.{n >> 8 & 255}.{n & 255}.0/25;" for n in range(100000))
    client = edge(f"set_real_ip_from 127.0.0.1; location / {{ {rules} return 200; }}").client(
        "http1"
    )
    addresses = ("11.134.159.127", "11.134.159.128", "11.134.160.0")
    assert [client.get("/", {"x-real-ip": a}).status for a in addresses] == [403, 200, 200]


def test_guards_run_in_order_and_a_site_s_return_comes_before_them(edge, write, ca):
    write("users", f"ann:{QUICK_HASH}\n")
    server = edge(
        f"""server {{ @listen@ ssl_client_certificate @ca@; ssl_verify_client optional; {AUTH}
            location / {{ limit_req rate=1r/m burst=1 nodelay; deny {OUTSIDE}; return 200; }}
            location /cert {{ deny {OUTSIDE}; require_client_cert on; return 200; }} }}
        server {{ @listen@ server_name a.test; deny all; return 200 early; }}"""
    )
    outside = server.client("https", source=OUTSIDE)
    assert [outside.get("/").status for _ in range(3)] == [403, 403, 429]
    assert server.client("https").get("/cert").status == 403
    assert server.client("https", certificate=ca.issue("ann")).get("/cert").status == 401
    misdirected = [server.client("https", host="a.test", source=s) for s in (OUTSIDE, INSIDE)]
    assert [each.get("/cert", {"host": "localhost"}).status for each in misdirected] == [403, 421]
    assert misdirected[0].get("/").text == "early"


def test_satisfy_any_takes_one_approval(edge, write):
    write("users", f"ann:{QUICK_HASH}\n")
    server = edge(
        f"""satisfy any; allow {INSIDE}; deny all; {AUTH} location = /no {{ return 403; }}
        location / {{ auth_request /no; return 200; }}
        location /unlisted {{ deny 192.0.2.1; return 200; }}
        location /cert {{ require_client_cert on; return 200; }}"""
    )
    inside, outside = (server.client("http1", source=s) for s in (INSIDE, OUTSIDE))
    assert inside.get("/").status == 200
    assert "www-authenticate" not in outside.get("/", basic("ann")).headers
    assert outside.get("/", basic("ann")).status == 200
    assert outside.get("/").headers["www-authenticate"] == 'Basic realm="Staff"'
    assert outside.get("/unlisted").status == 401
    assert inside.get("/cert", basic("ann")).status == 403


def test_basic_auth_names_its_user_and_passes_the_header_on(edge, client, upstream, write):
    entries = [f"ann:{QUICK_HASH}:Ann", f"bob:{sha_hash('p:w')}", f"ann:{sha_hash('x')}"]
    write("users", "\r\n".join(["\ufeff# staff", "", *entries]))
    backend = upstream()
    server = edge(
        """auth_basic 'The "$host" site'; auth_basic_user_file users;
        proxy_set_header X-User $remote_user;
        location / { proxy_pass @backend@; }
        location /open { auth_basic off; proxy_pass @backend@; }
        location /bare { proxy_set_header Authorization ""; proxy_pass @backend@; }""",
        backend=backend.url,
    )
    assert "line 4: {SHA} is unsalted" in server.stderr
    for user, password in (("ann", "secret"), ("bob", "p:w")):
        assert client.get("/", basic(user, password) | {"x-user": "root"}).status == 200
        assert backend.last.headers["x-user"] == user
        assert backend.last.headers["authorization"] == basic(user, password)["authorization"]
    client.get("/open", basic("root") | {"x-user": "root"})
    assert "x-user" not in backend.last.headers
    client.get("/bare", basic("ann"))
    assert "authorization" not in backend.last.headers

    wrong = [basic("ann", "x"), basic("ann", "secret\0"), basic("Ann"), basic("bob"), basic("")]
    wrong += [basic("nobody"), basic("nobody", "p:w"), basic("ann", "x" * 2000), {}]
    wrong += [{"authorization": value} for value in ("Basic", "Basic !", "Basic YW5u", "Bearer x")]
    for headers in [*wrong, [*basic("ann").items(), *basic("root").items()]]:
        response = client.get("/", headers)
        assert response.status == 401, headers
        assert response.headers["www-authenticate"] == r'Basic realm="The \"localhost\" site"'


@pytest.mark.parametrize("satisfy", ["", f"satisfy any; allow {INSIDE}; deny all;"])
def test_an_inherited_password_never_covers_a_redirect(edge, client, write, upstream, satisfy):
    write("users", f"ann:{QUICK_HASH}\n")
    write("www/folder/a", "a")
    edge(
        f"""{AUTH} {satisfy} server {{ @listen@ root www;
        location /return {{ return 301 https://$host$request_uri; }}
        location /url {{ return https://$host/; }}
        location /temporary {{ return 307 /a; limit_except GET {{ allow all; }} }}
        location /rewrite {{ rewrite ^/rewrite/old /a permanent; return 200 secret; }}
        location /app/ {{ proxy_pass @backend@; }}
        location /broken {{ rewrite ^ /folder/a break; return 301 /a; }}
        location /unchanged {{ return 304; }}
        location /own {{ auth_basic Own; return 302 /secret;
            location /own/nested {{ return 308 /a; }} }}
        location /own-if {{ {AUTH} if ($arg_a) {{ set $b 1; }} return 302 /secret; }}
        location /denied {{ deny all; return 302 /secret; }} }}""",
        backend=upstream(reply(302, headers={"Location": "/secret"})).url,
    )
    expected = {"/return": 301, "/url": 302, "/temporary": 307, "/rewrite/old": 301, "/app": 301}
    expected |= {"/own/nested": 308, "/denied": 403}
    covered = "/rewrite/new /app/ /broken /unchanged /own /own-if?a=1 /folder".split()
    expected |= dict.fromkeys(covered, 401)
    assert {target: client.get(target).status for target in expected} == expected
    assert client.post("/temporary").status == 307
    assert "www-authenticate" not in client.get("/return").headers


def test_auth_request_asks_without_a_body_and_sets_variables(edge, client, upstream):
    service, backend = upstream(reply(200, "yes", {"X-User": "ann"})), upstream()
    edge(
        """location / { auth_request /auth?from=edge; auth_request_set $user $upstream_http_x_user;
            proxy_set_header X-User $user; proxy_set_header X-Id $request_id;
            proxy_pass @backend@; }
        location = /auth { internal; proxy_pass @service@; proxy_set_header X-Id $request_id;
            proxy_pass_request_body off; proxy_set_header Content-Length "";
            proxy_set_header X-Original "$request_method $request_uri"; }""",
        service=service.url,
        backend=backend.url,
    )
    headers = {"cookie": "id=1", "x-user": "root", "if-none-match": "*"}
    assert client.post("/a%20b?c", headers, "body").status == 200
    asked = service.last
    assert (asked.method, asked.target, asked.body) == ("GET", "/auth?from=edge", b"")
    assert (asked.headers["x-original"], asked.headers["cookie"]) == ("POST /a%20b?c", "id=1")
    assert "content-length" not in asked.headers and "if-none-match" not in asked.headers
    assert (backend.last.headers["x-user"], backend.last.body) == ("ann", b"body")
    assert asked.headers["x-id"] == backend.last.headers["x-id"]
    assert client.get("/auth").status == 404


def test_a_body_can_be_kept_from_the_upstream(edge, client, upstream):
    backend = upstream()
    edge("location / { proxy_pass_request_body off; proxy_pass @backend@; }", backend=backend.url)
    for body in ("whole", [b"in ", b"pieces"]):
        assert client.post("/", body=body).status == 200
        assert (backend.last.headers["content-length"], backend.last.body) == ("0", b"")


def test_any_failure_of_the_auth_service_denies(edge, client, upstream, free_port):
    answers = {
        "challenge": (reply(401, "", {"WWW-Authenticate": "Bearer"}), 401),
        "forbid": (reply(403), 403),
        "redirect": (reply(302, "", {"Location": "/"}), 500),
        "missing": (reply(404), 500),
        "close": (script(CLOSE), 500),
        "garbage": (script(b"200 OK\r\n\r\n"), 500),
        "stall": (script(STALL), 500),
        "down": (None, 500),
    }
    config = "location = /loop { rewrite ^ /loop last; } location /to-loop { auth_request /loop; }"
    for name, (handler, _) in answers.items():
        url = upstream(handler).url if handler else f"http://127.0.0.1:{free_port()}"
        timeout = "proxy_read_timeout 100ms;" if name == "stall" else ""
        config += f"""location /to-{name} {{ auth_request /{name}; return 200 secret; }}
            location = /{name} {{ proxy_pass {url}; {timeout} }}"""
    edge(config)
    client.open("GET", "/to-stall").cancel()
    assert {name: client.get(f"/to-{name}").status for name in answers} == {
        name: status for name, (_, status) in answers.items()
    }
    assert client.get("/to-challenge").headers["www-authenticate"] == "Bearer"
    assert client.get("/to-loop").status == 500


@pytest.mark.parametrize(
    "config, message",
    [
        (AUTH, "can't read"),
        ("auth_basic x;", "needs a user file"),
        ("allow 10.0.0.0/33;", "is not an address"),
        ("set_real_ip_from example.test/8;", "is not an address"),
        ("auth_request /$arg_a;", "with no variables"),
        ("auth_request_set $uri x;", "built-in variable"),
        ("limit_req zone=absent;", 'no zone "absent"'),
        ("limit_req burst=5;", "either a zone, or a rate"),
        ("limit_req rate=5r/h;", "a rate such as"),
        (
            "limit_conn_zone $uri zone=a:1m; server { @listen@ limit_req zone=a; }",
            "for rate limits",
        ),
        ("limit_req_zone $uri zone=a rate=1r/s; server { @listen@ }", "zone=NAME:SIZE"),
        ("server { listen 127.0.0.1:@http_port@ proxy_protocol; }", "needs trusted proxies"),
        ("ssl_verify_client on;", "needs a file of the CAs"),
        ("ssl_verify_client on; ssl_client_certificate @ca@; ssl_crl @ca@;", "BEGIN X509 CRL"),
        (
            "server { @listen@ } server { @listeners@ server_name a.test;"
            " ssl_verify_client on; ssl_client_certificate @ca@; }",
            "a certificate of its own",
        ),
    ],
)
def test_a_guard_that_could_not_work_is_refused(edge, config, message):
    done = edge.run("-t", config=config)
    assert done.returncode != 0 and message in done.stderr


def test_a_denial_is_logged_unless_it_is_overruled(edge, write):
    write("users", "ann:{PLAIN}pw\n")
    server = edge(
        """deny all; location / { return 204; }
        location /any { satisfy any; auth_basic a; auth_basic_user_file users; return 204; }"""
    )
    client = server.client("http1")
    assert client.get("/any", {"authorization": "Basic YW5uOnB3"}).status == 204
    assert client.get("/denied").status == 403
    server.wait_for_log(r"\[error\] a deny rule refuses the client .*GET /denied,")
    assert "GET /any" not in server.stderr
