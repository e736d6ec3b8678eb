"""Access and error logs to syslog, and the error log as JSON."""

import json
import re
import socket

import pytest

from harness import wait_until
from harness.config import DEFAULT_USER
from harness.settings import TIMEOUT

MESSAGE = re.compile(r"<(\d+)>[A-Z][a-z]{2} [ 1-3]\d \d\d:\d\d:\d\d (?:(\S+) )?(\w+): (.*)")


def receiver(family, address):
    made = socket.socket(family, socket.SOCK_DGRAM)
    made.bind(address)
    made.settimeout(TIMEOUT)
    return made


@pytest.fixture
def syslog():
    with receiver(socket.AF_INET, ("127.0.0.1", 0)) as made:
        yield made


def hear(syslog):
    return MESSAGE.fullmatch(syslog.recv(8192).decode()).groups()


@pytest.mark.parametrize(
    "parameters", ["", ",facility=auth,severity=crit,tag=web_1", ",nohostname,facility=kern"]
)
def test_access_lines_are_those_of_nginx(edge, syslog, parameters):
    config = f"""log_format short '$uri $status'; server {{ @listen@ return 204;
        access_log syslog:server=127.0.0.1:{syslog.getsockname()[1]}{parameters} short; }}"""
    heard = []
    for server in edge(config), edge.nginx(config):
        server.client("http1").get("/a%0Ab")
        heard.append(hear(syslog))
    assert heard[0] == heard[1] and heard[0][3] == r"/a\x0Ab 204"


@pytest.mark.parametrize("user", ["", DEFAULT_USER])
def test_error_lines_have_their_severity(edge, syslog, free_port, user):
    server = edge(
        f"""{user} error_log syslog:server=127.0.0.1:{syslog.getsockname()[1]},facility=daemon;
        error_log stderr info;
        server {{ @listen@ location / {{ proxy_pass http://127.0.0.1:{free_port()}; }} }}"""
    )
    assert server.reload() and server.client("http1").get("/a").status == 502
    priority, _, _, message = hear(syslog)
    assert int(priority) == 3 * 8 + 3 and "request GET /a" in message
    assert message in server.stderr


def test_a_unix_receiver_may_come_late_and_restart(edge, folder):
    server = edge("access_log syslog:server=unix:@folder@/log main; return 204;")
    client = server.client("http1")
    client.get("/lost")
    server.wait_for_log("lines dropped: 1")
    for _ in range(2):
        with receiver(socket.AF_UNIX, str(folder / "log")) as syslog:
            for number in range(5):
                client.get(f"/{number}")
            assert all(f"GET /{number} " in hear(syslog)[3] for number in range(5))
        (folder / "log").unlink()


@pytest.mark.parametrize("directive", ["access_log", "error_log"])
@pytest.mark.parametrize(
    "destination, reason",
    [
        ("tag=a", "needs server="),
        ("server=127.0.0.1,facility=local8", 'facility "local8"'),
        ("server=127.0.0.1,tag=a-b", "letters, digits"),
        ("server=127.0.0.1:99999", "is like 192.0.2.1:514"),
        ("server=127.0.0.1,level=info", '"level=info"'),
    ],
)
def test_a_wrong_destination_is_named(edge, directive, destination, reason):
    done = edge.run("-t", config=f"{directive} syslog:{destination};")
    assert done.returncode == 1 and reason in done.stderr


def test_json_logs_share_the_requests_id(edge, client, folder, free_port):
    edge(
        f"""error_log errors.json info json; server {{ @listen@ access_log access.json json;
        location / {{ proxy_pass http://127.0.0.1:{free_port()}; }} }}"""
    )
    assert client.get('/"%ff\\').status == 502
    client.close()
    access = json.loads(wait_until((folder / "access.json").read_text))
    lines = [json.loads(line) for line in (folder / "errors.json").read_text().splitlines()]
    assert "listening on" in lines[0]["message"] and lines[0]["level"] == "info"
    (error,) = (line for line in lines if line["level"] == "error")
    assert re.fullmatch("[0-9a-f]{32}", access["request_id"])
    assert (error["request_id"], error["client"]) == (access["request_id"], "127.0.0.1")
    assert error["request"].startswith('GET /"')
    assert error["message"].endswith(f"id {access['request_id']})")
