"""The status page: who may see it, and what Chromium draws."""

import json

import pytest

from harness import browser, reply, wait_until
from harness.users import AUTH, basic, sha_hash

STRANGER = {"x-client": "192.0.2.1"}
CHARTS = "[...document.querySelectorAll('polyline')].map(line => line.getAttribute('points'))"
BEHIND_A_BALANCER = "set_real_ip_from 127.0.0.1; real_ip_header X-Client;"


def test_the_page_is_whole_and_read_only(edge, client):
    edge("location = /status { status_page; }")
    page = client.get("/status")
    assert page.headers["content-type"] == "text/html; charset=utf-8"
    assert "<script>" in page.text and "://" not in page.text
    assert page.headers["cache-control"] == "no-store"
    assert json.loads(client.get("/status?json").text)["connections"] == 1
    assert client.post("/status").status == 405


@pytest.mark.versions("http1")
@pytest.mark.parametrize(
    "guard, headers, status",
    [
        ("", STRANGER, 403),
        ("", {"x-forwarded-for": "192.0.2.1"}, 403),
        ("", {"host": "rebound.test"}, 403),
        ("", {"host": "[::1]:80"}, 200),
        ("deny 192.0.2.9;", STRANGER, 403),
        ("limit_req zone=all burst=9;", STRANGER, 403),
        ("auth_basic off;", STRANGER, 403),
        ("allow 192.0.2.0/24; deny all;", STRANGER, 200),
        (AUTH, STRANGER, 401),
        (AUTH, STRANGER | basic("ann"), 200),
    ],
)
def test_only_loopback_sees_it_unless_a_guard_vouches(edge, client, write, guard, headers, status):
    write("users", f"ann:{sha_hash('secret')}\n")
    edge(
        f"""limit_req_zone $remote_addr zone=all:1m rate=99r/s;
        server {{ @listen@ {BEHIND_A_BALANCER} location /status {{ {guard} status_page; }} }}"""
    )
    assert {client.get(each, headers).status for each in ("/status", "/status?json")} == {status}


@pytest.mark.versions("http1")
@pytest.mark.parametrize(
    "of_site, of_location, status",
    [
        ("deny 192.0.2.9; allow all;", "", 403),
        ("allow 0.0.0.0/0;", "", 403),
        ("deny 192.0.2.9; allow all;", AUTH, 200),
        ("allow 192.0.2.0/24; deny all;", "", 200),
        ("", "allow all;", 200),
    ],
)
def test_a_sites_block_list_does_not_open_it(edge, client, write, of_site, of_location, status):
    write("users", f"ann:{sha_hash('secret')}\n")
    edge(
        f"""server {{ @listen@ {BEHIND_A_BALANCER} {of_site}
            location /status {{ {of_location} status_page; }} }}"""
    )
    assert client.get("/status", STRANGER | basic("ann")).status == status


@pytest.mark.timeout(120)
def test_chromium_draws_the_charts_and_tables(edge, folder, ca, upstream, endpoint):
    backend = upstream(reply(200, "ok", {"Cache-Control": "max-age=99"}))
    server = edge(
        f"""proxy_cache_path cache keys_zone=<b>pages:1m; server {{ @listen@
            location = /status {{ status_page; }} location /broken {{ return 500; }}
            location / {{ proxy_pass {backend.url}; proxy_cache <b>pages; }} }}"""
    )
    client = server.client("http1")
    with browser.driving(folder, ca.issue("localhost").cert) as tab:
        tab.visit(f"http://127.0.0.1:{endpoint.http_port}/status")

        def every_chart_has_risen():
            assert (client.get("/").status, client.get("/broken").status) == (200, 500)
            lines = tab.evaluate(CHARTS)
            return len(lines) == 4 and all(",0 " in f"{line} " for line in lines)

        wait_until(every_chart_has_risen, timeout=30)
        assert backend.address in tab.evaluate("document.getElementById('servers').innerText")
        assert "<b>pages" in tab.evaluate("document.getElementById('caches').innerText")
        server.stop()
        wait_until(lambda: "doesn't answer" in tab.evaluate("document.body.innerText"))
