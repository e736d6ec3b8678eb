"""Variables by address and by hash, for HTTP and for relays, compared with nginx's."""

import pytest

NETWORKS = """default none; 10.0.0.0/8 wide; 10.1.0.0/16 "$narrow"; 10.1.2.3 one; 10.2.0.0/16 gone;
    delete 10.2.0.0/16; 10.3.0.0/16 first; 10.3.0.0/16 second; 10.4.0.9/16 loose; 10.5.0.0/16 "";
    2001:db8::/32 six; 2001:db8:1::/48 narrow-six; 255.255.255.255 invalid; include more.conf;"""
RANGES = """ranges; default none; 10.0.0.5-10.3.0.9 wide; 10.1.0.0-10.1.2.3 inner;
    10.4.0.0-10.4.0.1 gone; delete 10.4.0.0-10.4.0.1; 10.5.0.1-10.5.0.1 one;"""
ADDRESSES = """10.0.0.4 10.0.0.5 10.1.0.0 10.1.2.3 10.1.2.4 10.2.0.1 10.3.0.9 10.3.0.10 10.4.0.1
    10.5.0.1 9.255.255.255 11.0.0.0 192.0.2.1 2001:db8::1 2001:db8:1::1 2001:db9:: ::ffff:10.1.2.3
    nonsense 10.1.2.3:80""".split()
SHARES = "0.5% a; 12.34% $b; 33.3% c; .86% d; 25% '';"


def on_both(edge, config, ask):
    ours, theirs = (ask(start(config)) for start in (edge, edge.nginx))
    assert ours == theirs
    return ours


def site(top, text):
    return f'{top} server {{ listen 127.0.0.1:@http_port@; return 200 "{text}"; }}'


@pytest.mark.parametrize("entries", [NETWORKS, RANGES, "0.0.0.0/0 all;"], ids=range(3))
def test_geo_finds_what_nginx_does(edge, write, entries):
    write("more.conf", "192.0.2.0/24 included;")

    def ask(server):
        client = server.client("http1")
        return {address: client.get(f"/?a={address}").text for address in ["", *ADDRESSES]}

    found = on_both(edge, site(f"geo $arg_a $place {{ {entries} }}", "$place"), ask)
    assert found["10.1.2.3"] in ("one", "inner", "all")


@pytest.mark.parametrize("recursive", ["", "proxy_recursive;"], ids=["last", "recursive"])
def test_geo_looks_behind_its_proxies_as_nginx_does(edge, recursive):
    geo = f"""geo $place {{ proxy 127.0.0.1; proxy 10.9.0.0/16; {recursive}
        127.0.0.0/8 local; 10.9.0.0/16 proxy; 192.0.2.0/24 client; }}"""
    hops = ["192.0.2.1", "192.0.2.1, 10.9.0.1", "10.9.0.2,10.9.0.1", "junk", "junk, 10.9.0.1"]

    def ask(server):
        clients = [server.client("http1", source=source) for source in ("127.0.0.1", "127.0.0.2")]
        return [
            client.get("/", headers={"X-Forwarded-For": hop}).text
            for client in clients
            for hop in hops
        ]

    found = on_both(edge, site(geo, "$place"), ask)
    assert found[1] == ("client" if recursive else "proxy") and set(found[5:]) == {"local"}


@pytest.mark.parametrize("rest", ["* rest;", "28% full;", ""], ids=["star", "full", "short"])
def test_split_has_nginxs_buckets(edge, rest):
    def ask(server):
        client, keys = server.raw(), [f"{'é' * (n % 3)}{n}{'x' * (n % 7)}" for n in range(400)]
        requests = [f"GET /?k={key} HTTP/1.1\r\nHost: x\r\n\r\n".encode() for key in keys]
        return [client.send(request).response().text for request in requests]

    config = site(f'split_clients "${{arg_k}}salt" $group {{ {SHARES} {rest} }}', "$group")
    assert set(on_both(edge, config, ask)) >= {"$b", "c", ""}


def test_relays_have_both(edge):
    config = """stream { geo $place { default far; 127.0.1.0/24 near; }
        split_clients $remote_addr $group { 50% a; * b; }
        map $place$group $both { neara first; default $place-$group; }
        server { listen 127.0.0.1:@http_port@; return $both; } }"""
    sources = [f"127.0.{net}.{last}" for net in (1, 2) for last in range(1, 15)]
    ours, theirs = (
        [server.raw(source=source).read_to_close() for source in sources]
        for server in (edge(config), edge.nginx_stream(config))
    )
    assert ours == theirs and set(ours) == {b"first", b"near-b", b"far-a", b"far-b"}


def test_large_geo_finds_its_entries(edge):
    entries = "".join(f"10.{n // 256}.{n % 256}.0/25 v{n};" for n in range(20000, 0, -1))
    client = edge(site(f"geo $arg_a $place {{ {entries} }}", "$place")).client("http1")
    assert [client.get(f"/?a=10.50.7.{last}").text for last in (127, 128)] == ["v12807", ""]


@pytest.mark.parametrize(
    "text, message",
    [
        ("geo $a { 10.0.0.0/33 x; }", "is not an address"),
        ("geo $a { all x; }", "is not an address"),
        ("geo $a { ranges; 10.0.0.9-10.0.0.1 x; }", "is not an address"),
        ("geo $a { ranges; 10.0.0.1-10.0.0.5 x; 10.0.0.3-10.0.0.9 y; }", "overlaps"),
        ("geo $a { 10.0.0.1; }", "a network and a value"),
        ("geo $a $a { }", "needs its own value"),
        ("stream { geo $a { proxy 10.0.0.1; } }", "no proxies"),
        ("split_clients a $a { 60% x; 41% y; }", "more than 100%"),
        ("split_clients a $a { * x; 1% y; }", "more than 100%"),
        ("split_clients a $a { 0.125% x; }", "is not a share"),
        ("split_clients a $a { 10 x; }", "is not a share"),
    ],
    ids=range(11),
)
def test_mistake_is_refused(edge, text, message):
    done = edge.run("-t", config=f"{text} server {{ listen 80; }}")
    assert done.returncode != 0 and message in done.stderr
