"""What access logs say: their formats, their variables, and each way that a request can end."""

import datetime
import json
import re
import threading
import time

import pytest

from harness import CLOSE, READ_BODY, STALL, Aborted, generated, reply, script, wait_until

PROTOCOLS = {"http1": "HTTP/1.1", "https": "HTTP/1.1", "h2": "HTTP/2.0", "h3": "HTTP/3.0"}
OUTCOME = "$status $body_bytes_sent $request_completion"
LARGE = 64 << 20


@pytest.fixture
def logged(edge):
    """Starts a server that logs to access.log in the given format."""

    def start(line, inside, outside="", escape="default", **values):
        return edge(
            f"""log_format test escape={escape} '{line}'; access_log access.log test; {outside}
            server {{ @listen@ {inside} }}""",
            **values,
        )

    return start


@pytest.fixture
def acknowledge(request):
    """An HTTP/3 stream closes when it is acknowledged, which `client` does only while it runs."""
    client = request.getfixturevalue("client") if "client" in request.fixturenames else None

    def run_client():
        for connection in client.connections if client and client.version == "h3" else ():
            if not connection.closed:
                connection.pump(0.01, None)

    return run_client


@pytest.fixture
def lines(folder, acknowledge):
    """Waits for a log to have this many lines, and returns all that it has."""

    def read(count=1, name="access.log"):
        path = folder / name
        wait_until(lambda: acknowledge() or path.read_text().count("\n") >= count, f"{count} lines")
        return path.read_text().splitlines()

    return read


def test_default_is_the_combined_format_on_stderr(edge, client, version):
    server = edge("# No access_log directive.\nreturn 200 hello;")
    client.get("/a?b", {"Referer": "http://a.test/", "User-Agent": "probe"})
    client.close()
    line = server.wait_for_log(r"(?m)^127.0.0.1 - - \[(.*?)\] (.*)\n")
    assert line[2] == f'"GET /a?b {PROTOCOLS[version]}" 200 5 "http://a.test/" "probe"'
    stamp = datetime.datetime.strptime(line[1], "%d/%b/%Y:%H:%M:%S %z")
    assert abs(stamp.timestamp() - time.time()) < 60


def test_chunk_framing_and_connections_are_counted_as_in_nginx(edge, upstream, lines):
    chunked = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n5\r\nhello\r\n0\r\n\r\n"
    config = """log_format test "$connection $body_bytes_sent"; server { @listen@
        access_log @folder@/@name@ test; location / { proxy_pass @url@; } }"""
    url = upstream(script(chunked, CLOSE)).url
    for name, start in ("ours", edge), ("theirs", edge.nginx):
        server = start(config, name=name, url=url)
        for count in 1, 2:
            server.client("http1").get("/")
            logged = [[int(word) for word in line.split()] for line in lines(count, name)]
        assert logged[0][0] == 1 and 1 < logged[1][0] <= 3, "nginx counts its upstream's too"
        assert logged[0][1] == logged[1][1] == len("5\r\nhello\r\n0\r\n\r\n")


def test_combined_lines_match_nginx(edge, lines):
    config = "access_log @folder@/@name@; return 200 hello;"
    head = b'GET /a"b?c=\\ HTTP/1.1\r\nHost: x\r\nUser-Agent: "\xc3\xa9\xff\\\r\n\r\n'
    for server in edge(config, name="ours"), edge.nginx(config, name="theirs"):
        server.raw().send(head).response()
    ours, theirs = (re.sub(r"\[.*?\]", "", lines(name=name)[0]) for name in ("ours", "theirs"))
    assert ours == theirs


def test_main_and_json_presets(edge, client, version, upstream, lines):
    backend = upstream(reply(201, "made"))
    edge(
        "access_log access.log main; access_log json.log json; location / { proxy_pass @url@; }",
        url=backend.url,
    )
    client.get("/a", {"User-Agent": 'a"\\b'})
    assert re.fullmatch(
        rf'127.0.0.1 "GET /a {PROTOCOLS[version]}" 201 4 \d+\.\d{{3}} '
        f"host=localhost upstream={backend.address}",
        lines()[0],
    )
    record = json.loads(lines(name="json.log")[0])
    assert abs(datetime.datetime.fromisoformat(record.pop("time")).timestamp() - time.time()) < 60
    assert 0 <= record.pop("request_time") < 60
    assert re.fullmatch("[0-9a-f]{32}", record.pop("request_id"))
    assert record == {
        "remote_addr": "127.0.0.1",
        "remote_user": "",
        "host": "localhost",
        "method": "GET",
        "uri": "/a",
        "protocol": PROTOCOLS[version],
        "status": 201,
        "body_bytes_sent": 4,
        "request_completion": "OK",
        "referer": "",
        "user_agent": 'a"\\b',
        "upstream_addr": backend.address,
    }


@pytest.mark.parametrize(
    "escape, expected",
    [
        ("default", r"/\x0A\x22\xC3\xA9|-"),
        ("json", r"/\u000A\"é|"),
        ("none", r'/\x0A"é|'),
    ],
)
def test_a_value_cannot_break_its_line(logged, client, lines, escape, expected):
    logged("$uri|$http_absent", "return 204;", escape=escape)
    client.get("/%0A%22%C3%A9")
    assert lines() == [expected]


def test_a_scope_replaces_the_logs_that_it_would_inherit(logged, client, lines):
    server = logged(
        "$uri",
        """location / { return 204; }
        location /off { access_log off; access_log access.log test; return 204; }
        location /own { access_log one.log test; access_log two.log main; return 204; }
        location /on { rewrite ^ /own/on; }""",
        "log_format main '$status' ':' $uri;",
    )
    for path in "/off", "/own", "/on", "/other":
        client.get(path)
    server.stop()
    assert lines() == ["/other"]
    assert sorted(lines(name="one.log")) == ["/own", "/own/on"]
    assert sorted(lines(name="two.log")) == ["204:/own", "204:/own/on"]


def test_an_auth_request_has_no_line_of_its_own(logged, client, lines):
    server = logged("$uri", "location /a { auth_request /no; } location /no { return 403; }")
    client.get("/a")
    server.stop()
    assert lines() == ["/a"]


def test_log_variables_work_in_any_template(edge, client, version, upstream):
    backend = upstream(reply(201))
    edge(
        """location / { proxy_pass @url@; add_header A "$request|$protocol|$body_bytes_sent";
            add_header B "$upstream_addr $upstream_status"; add_header C $msec;
            add_header D "$request_time $upstream_response_time"; }""",
        url=backend.url,
    )
    headers = client.get("/a").headers
    assert headers["a"] == f"GET /a {PROTOCOLS[version]}|{PROTOCOLS[version]}|0"
    assert headers["b"] == f"{backend.address} 201"
    assert abs(float(headers["c"]) - time.time()) < 60
    assert re.fullmatch(r"\d+\.\d{3} \d+\.\d{3}", headers["d"])


def test_each_attempt_is_listed_with_its_times(logged, client, upstream, free_port, lines):
    dead, silent, good = f"127.0.0.1:{free_port()}", upstream(script(STALL)), upstream(reply(202))
    logged(
        "$upstream_addr|$upstream_status|$upstream_connect_time|$upstream_header_time|"
        "$upstream_response_time|$request_time",
        """proxy_read_timeout 300ms; location /dead { proxy_pass http://dead; }
        location /silent { proxy_pass http://silent; }""",
        f"""upstream dead {{ server {dead}; server {good.address} backup; }}
        upstream silent {{ server {silent.address}; }}""",
    )
    client.get("/dead")
    assert re.match(
        rf"{dead}, {good.address}\|502, 202\|-, [\d.]+\|-, [\d.]+\|[\d.]+, [\d.]+\|", lines()[0]
    )
    client.get("/silent")
    address, status, _, header_time, response_time, request_time = lines(2)[1].split("|")
    assert (address, status, header_time) == (silent.address, "504", "-")
    assert 0.3 <= float(response_time) <= float(request_time)


@pytest.mark.parametrize("path", ["/file", "/sized", "/chunked"])
def test_a_whole_body_is_counted_exactly(logged, client, raw, upstream, write, lines, path):
    size = 3_000_001
    write("html/file", bytes(size))
    logged(
        OUTCOME,
        "location /sized { proxy_pass @sized@; } location /chunked { proxy_pass @chunked@; }",
        sized=upstream(generated(size)).url,
        chunked=upstream(generated(size, chunked=True)).url,
    )
    if path == "/chunked" and client.version in ("http1", "https"):
        head = "GET /chunked HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n"
        sent = raw(tls=client.version == "https").send(head).read_to_close()
        framed = len(sent.partition(b"\r\n\r\n")[2])
        assert framed > size and lines() == [f"200 {framed} OK"]
    else:
        assert len(client.get(path).body) == size
        assert lines() == [f"200 {size} OK"]


def test_head_counts_no_body(logged, client, lines):
    logged(OUTCOME, "return 200 hello;")
    client.head("/")
    assert lines() == ["200 0 OK"]


@pytest.mark.parametrize("leave", ["cancel", "close"])
def test_a_client_that_leaves_has_only_what_was_sent(logged, client, write, folder, lines, leave):
    write("html/file", "")
    with open(folder / "html/file", "wb") as file:
        file.truncate(LARGE)
    logged(f"{OUTCOME} $ssl_protocol", "")
    stream = client.open("GET", "/file")
    stream.read(1000)
    stream.cancel() if leave == "cancel" else client.close()
    status, sent, completion, _ = lines()[0].split()
    assert (status, completion) == ("200", "-") and 1000 <= int(sent) < LARGE // 2


def test_http1_counts_exactly_what_the_kernel_took(logged, raw, write, lines):
    write("html/file", bytes(LARGE // 4))
    logged(OUTCOME, "send_timeout 200ms;")
    connection = raw().send(b"GET /file HTTP/1.1\r\nHost: x\r\n\r\n")
    (line,) = lines()
    connection.read_until(b"\r\n\r\n")
    assert line == f"200 {len(connection.read_to_close())} -"


def test_a_client_that_leaves_before_any_answer_is_499(logged, raw, client, upstream, lines):
    backend = upstream(script(READ_BODY, STALL))
    logged(f"{OUTCOME} $upstream_status", "location / { proxy_pass @url@; }", url=backend.url)
    if client.version in ("h2", "h3"):
        leave = client.open("GET", "/").cancel
    else:
        leave = raw(tls=client.version == "https").send(b"GET / HTTP/1.0\r\n\r\n").reset
    wait_until(lambda: backend.requests)
    leave()
    assert lines() == ["499 0 - -"]


def test_hanging_up_is_444(logged, client, lines):
    logged(OUTCOME, "return 444;")
    with pytest.raises(Aborted):
        client.get("/")
    assert lines() == ["444 0 -"]


def test_an_upstream_that_breaks_off_leaves_it_incomplete(logged, client, upstream, lines):
    go = threading.Event()
    backend = upstream(script(b"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nhalf", go, CLOSE))
    logged(OUTCOME, "location / { proxy_pass @url@; }", url=backend.url)
    stream = client.open("GET", "/")
    stream.read(4)
    go.set()
    assert stream.response().aborted and lines() == ["200 4 -"]


def test_a_request_cut_by_a_stop_is_logged(logged, client, upstream, lines):
    backend = upstream(script(READ_BODY, STALL))
    server = logged(
        OUTCOME, "location / { proxy_pass @url@; }", "worker_shutdown_timeout 1ms;", url=backend.url
    )
    client.open("GET", "/")
    wait_until(lambda: backend.requests)
    server.stop()
    assert lines() == ["499 0 -"]


def test_a_refused_head_is_logged(logged, client, lines):
    logged("$status $http_a $cookie_b $uri $host", "max_headers 5;")
    assert client.get("/", {f"x-{number}": "1" for number in range(9)}).status == 431
    assert lines()[0].startswith("431 ")


@pytest.mark.parametrize(
    "sent, expected",
    [
        (b"\x16\x03\x01 no\r\n\r\n", "400|-|-"),
        (b"GET /a HTTP/1.1\r\n\r\n", "400|GET /a HTTP/1.1|HTTP/1.1"),
        (b"GET /a HTTP/1.1\r\nHo", "408|/a|-"),
    ],
)
def test_a_bad_http1_head_is_logged_as_far_as_it_is_known(logged, raw, lines, sent, expected):
    logged("$status|$request|$protocol", "client_header_timeout 300ms;")
    raw().send(sent).response()
    assert lines() == [expected]


def test_half_a_head_is_400_and_an_unused_connection_is_nothing(logged, raw, lines):
    server = logged(OUTCOME, "")
    raw().close()
    raw().send(b"GET / HT").close()
    lines()
    server.stop()
    assert lines() == ["400 0 -"]


@pytest.mark.versions("h2", "h3")
def test_a_malformed_stream_is_400(logged, client, lines):
    logged(OUTCOME, "return 204;")
    assert client.open("GET", "/", {"content-length": "many"}).response().aborted
    assert lines() == ["400 0 -"]


@pytest.mark.parametrize("bytes_sent", ["$body_bytes_sent", "$mapped"])
def test_an_http1_tunnel_is_logged_when_it_ends(logged, raw, upstream, lines, bytes_sent):
    fields = b"Connection: upgrade\r\nUpgrade: websocket\r\n\r\n"
    backend = upstream(script(b"HTTP/1.1 101 Switching\r\n" + fields + b"hello", STALL))
    server = logged(
        f"$uri $status {bytes_sent} $request_completion $upstream_status $http_upgrade"
        " $upstream_response_length|$request_time $upstream_response_time",
        "location / { proxy_pass @url@; proxy_read_timeout 10s; } location /other { return 204; }",
        "map $uri $mapped { default $body_bytes_sent; } access_log never.log test if=$arg_log;",
        url=backend.url,
    )
    tunnel = raw().send(b"GET / HTTP/1.1\r\nHost: x\r\n" + fields)
    tunnel.read_until(b"hello")
    raw().send("GET /other HTTP/1.0\r\n\r\n").response()
    assert [line.split()[0] for line in lines()] == ["/other"] and server.reload()
    tunnel.close()
    facts, times = lines(2)[1].split("|")
    assert facts == "/ 101 5 OK 101 websocket 5" and lines(0, "never.log") == []
    assert all(float(seconds) > 0 for seconds in times.split())


@pytest.mark.parametrize(
    "directives, message",
    [
        ("access_log a.log mine;", 'unknown log format "mine"'),
        ("access_log missing/a.log;", "can't write the access log"),
        ("access_log /;", "Is a directory"),
        ("access_log $hots.log;", "unknown variable"),
        ("access_log syslog:tag=web;", "syslog needs server="),
        ("access_log a.log main if=$nothing;", "unknown variable $nothing"),
        ("access_log a.log main gzip;", "is not supported"),
        ("access_log a.log main quickly;", "buffer= or flush="),
        ("access_log off main;", 'nothing after "off"'),
        ("log_format combined $uri;", "is fixed"),
        ("log_format a $uri; log_format a $host;", "defined twice"),
        ("log_format a $nothing;", "unknown variable $nothing"),
        ("log_format a escape=xml $uri;", '"xml"'),
        ("log_format a escape=json;", "needs a line"),
    ],
)
@pytest.mark.parametrize("flags", [["-t"], []])
def test_a_faulty_directive_is_refused_at_its_place(edge, directives, message, flags):
    done = edge.run(*flags, config=f"{directives}\nserver {{ @listen@ }}")
    assert done.returncode == 1 and re.search(rf"conf:1:\d+: .*{re.escape(message)}", done.stderr)


def test_a_check_makes_no_file(edge, folder):
    done = edge.run("-t", config="access_log a.log main buffer=32k flush=1s;")
    assert done.returncode == 0 and "has no effect" in done.stderr
    assert not (folder / "a.log").exists()


@pytest.mark.parametrize(
    "zone, offset", [("UTC", "+0000"), ("AAA-5:30", "+0530"), ("BBB3:30", "-0330")]
)
def test_times_are_local(edge, zone, offset):
    server = edge('return 200 "$time_local|$time_iso8601|$msec";', env={"TZ": zone})
    local, iso, seconds = server.client("http1").get("/").text.split("|")
    assert local.endswith(offset) and iso.endswith(f"{offset[:3]}:{offset[3:]}")
    for text, form in (local, "%d/%b/%Y:%H:%M:%S %z"), (iso, "%Y-%m-%dT%H:%M:%S%z"):
        moment = datetime.datetime.strptime(text, form)
        assert abs(moment.timestamp() - float(seconds)) < 60
