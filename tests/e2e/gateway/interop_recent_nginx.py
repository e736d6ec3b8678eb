"""Sticky sessions and SRV records, compared with an nginx that is recent enough to have them."""

import collections
import contextlib
import hashlib
import os
import re

import pytest

from harness import reply, wait_until
from harness.config import NGINX_FRAME, fill
from harness.dns import NameServer


@pytest.fixture
def on_both(edge, write, free_port):
    """`on_both(group, ask)` gives what `ask` finds behind that upstream block, if both agree."""

    def compare(group, ask):
        text = f"""upstream app {{ {group} }}
            server {{ listen 127.0.0.1:@port@; location / {{ proxy_pass http://app; }} }}"""
        ours, theirs = free_port(), free_port()
        server = edge(text, port=ours)
        frame = NGINX_FRAME.format(name="recent", config=fill(text, {"port": theirs}))
        user = "user root;" if os.geteuid() == 0 else ""
        write("recent.conf", user + frame.replace("http2 on;", ""))
        edge.program(["nginx", "-p", "@folder@", "-e", "stderr", "-c", "recent.conf"], [theirs])

        def get_from(port):
            head = "GET {} HTTP/1.1\r\nHost: x\r\nCookie: {}\r\n\r\n"
            connection = server.raw(port=port)
            return lambda target="/", cookie="a=1": connection.send(
                head.format(target, cookie)
            ).response()

        found = ask(get_from(ours))
        assert found == ask(get_from(theirs))
        return found

    return compare


def test_cookies_name_the_same_servers(on_both, upstream):
    a, b, c = (upstream(reply(200, name)).address for name in "abc")
    routes = [hashlib.md5(a.encode()).hexdigest(), "second", "leaving"]

    def ask(get):
        responses = [get(cookie=f"srv={route}") for route in routes]
        cookies = [re.sub(r"expires=[^;]+", "", each.headers["Set-Cookie"]) for each in responses]
        return [each.text for each in responses], {get().text for _ in range(6)}, cookies

    group = f"""server {a}; server {b} route=second; server {c} route=leaving drain;
        sticky cookie srv expires=1h domain=.a.test httponly secure samesite=lax path=/p;"""
    assert on_both(group, ask)[:2] == (["a", "b", "c"], {"a", "b"})


def test_first_route_with_a_value_decides(on_both, upstream):
    a, b = (upstream(reply(200, name)).address for name in "ab")

    def ask(get):
        return [{get(f"/?{args}").text for _ in range(4)} for args in ("y=b", "x=a&y=b", "x=z&y=b")]

    group = f"server {a} route=a; server {b} route=b; sticky route $arg_x $arg_y;"
    assert on_both(group, ask) == [{"b"}, {"a"}, {"a", "b"}]


def test_learnt_sessions_stay(on_both, upstream):
    def logs_in(name):
        return upstream(lambda r: r.respond(200, name, {"Set-Cookie": f"sid={r.target[1:]}"}))

    def ask(get):
        homes = {sid: get(f"/{sid}").text for sid in ("one", "two")}
        stays = [{get(cookie=f"sid={sid}").text for _ in range(4)} == {homes[sid]} for sid in homes]
        return stays, len({get(cookie="sid=unknown").text for _ in range(4)})

    group = f"""server {logs_in("a").address}; server {logs_in("b").address};
        sticky learn create=$upstream_cookie_sid lookup=$cookie_sid zone=sessions:1m;"""
    assert on_both(group, ask) == ([True, True], 2)


def test_srv_records_give_the_same_shares(on_both, upstream, free_port):
    a, b, c = (int(upstream(reply(200, name)).address.split(":")[1]) for name in "abc")

    def ask(get):
        wait_until(lambda: {get().text for _ in range(4)} == {"a", "b"})
        return collections.Counter(get().text for _ in range(16))

    with contextlib.closing(NameServer(free_port())) as names:
        names.ttl, names.records["host.test"] = 600, ["127.0.0.1"]
        records = [(20, 9, c, "host.test"), (10, 3, a, "host.test"), (10, 1, b, "host.test")]
        names.services["_http._tcp.app.test"] = records
        group = f"zone app 1m; resolver {names.address}; server app.test service=http resolve;"
        assert on_both(group, ask) == {"a": 12, "b": 4}
