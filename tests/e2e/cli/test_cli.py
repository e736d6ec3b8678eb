"""edge-cli as a process: its flags, commands, log, signals and failures to start."""

import re
import resource
import signal
import socket

import pytest

from harness import EDGE_CLI, echo
from harness.settings import WINDOWS

STAMP = r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ"
SITE = "server { listen 127.0.0.1:8080; }\n"


def only_error(done):
    """The one line of a failure, which an excerpt may follow."""
    assert done.returncode == 1
    line, *excerpt = done.stderr.splitlines()
    assert len(excerpt) == (0 if line.startswith("edge-cli: ") else 2), done.stderr
    return line


def run_command(edge, *args):
    return edge.program([EDGE_CLI, *args, "--listen", "@http_port@"]).client("http1")


@pytest.mark.parametrize("flag", ["-v", "--version"])
def test_version_is_printed(edge, flag):
    done = edge.run(flag)
    assert done.returncode == 0
    assert re.fullmatch(r"edge-cli \d+\.\d+\.\d+\n", done.stdout)


@pytest.mark.parametrize("flag", ["-h", "--help"])
def test_help_is_printed(edge, flag):
    done = edge.run(flag)
    assert (done.returncode, done.stderr) == (0, "")
    assert "edge-cli [OPTIONS] serve DIR" in done.stdout


@pytest.mark.parametrize(
    "args, message",
    [
        ("-x", "unknown option -x"),
        ("--config", "unknown option --config"),
        ("-tc", "-c needs a value"),
        ("-c a -c b", "-c is given twice"),
        ("site.conf", "a config file goes after -c"),
        ("serve", "serve needs a directory"),
        ("proxy", "proxy needs a URL"),
        ("serve a b", 'unexpected argument "b"'),
        ("serve a -c b", "serve takes no config file"),
        ("serve a --listen", "--listen needs an address"),
        ("--listen 80", "--listen goes with serve, proxy or php"),
    ],
)
def test_wrong_command_line_gets_one_line(edge, args, message):
    done = edge.run(*args.split())
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert message in done.stderr


def test_short_flags_combine_and_quiet_keeps_only_errors(edge, write):
    write("a.conf", "tcp_nopush on; slice 1m;" + SITE)
    done = edge.run("-tqca.conf")
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")


def test_config_defaults_to_edge_conf_under_the_prefix(edge, write):
    write("prefix/edge.conf", SITE)
    assert edge.run("-t", "-p", "prefix").stderr == "edge-cli: prefix/edge.conf is valid\n"


def test_dump_prints_each_file_once_and_no_secret(edge, write):
    main = "include b.conf;\nserver { listen 127.0.0.1:8080; include b.conf; }\n"
    write("a.conf", main)
    write("b.conf", "add_header A ${env:SECRET};")
    done = edge.run("-T", "-c", "a.conf", env={"SECRET": "hidden"})
    assert done.stdout == (
        f"# configuration file a.conf:\n{main}\n"
        "# configuration file b.conf:\nadd_header A ${env:SECRET};\n\n"
    )


def test_global_directives_come_before_the_file(edge):
    done = edge.run("-t", "-g", "worker_processes 1;", config="worker_processes 2;" + SITE)
    assert only_error(done).endswith("is a duplicate; the first is at <-g>:1")


@pytest.mark.parametrize("args, expected", [((), "beside"), (("-p", "other"), "prefixed")])
def test_relative_paths_start_at_the_config_or_the_prefix(edge, write, args, expected):
    write("www/index.html", "beside")
    write("other/www/index.html", "prefixed")
    assert edge("root www;", args=args).client("http1").get("/").text == expected


def test_serve_takes_its_directory_literally(edge, write):
    name = "a 'b' $uri ${a}; é" if WINDOWS else 'a "b" $uri ${env:HOME} \\n; é'
    write(f"{name}/index.html", "page")
    assert run_command(edge, "serve", name).get("/").text == "page"


def test_serve_hides_every_dot_name_but_well_known(edge, write):
    write("site/.notes", "private")
    write("site/.well-known/a", "public")
    client = run_command(edge, "serve", "site")
    assert (client.get("/.notes").status, client.get("/.well-known/a").status) == (404, 200)


def test_proxy_passes_requests_on(edge, upstream):
    backend = upstream(echo)
    assert run_command(edge, "proxy", backend.url).get("/a?b").status == 200
    assert backend.last.target == "/a?b"


@pytest.mark.parametrize(
    "args, address", [((), "127.0.0.1:8080"), (("--listen=9000",), "127.0.0.1:9000")]
)
def test_commands_stay_on_loopback_unless_told(edge, args, address):
    assert re.findall(r'listen "(.*)"', edge.run("-T", "serve", ".", *args).stdout) == [address]


@pytest.mark.parametrize(
    "args, message",
    [
        ("-c absent.conf", 'can\'t read "absent.conf": No such file'),
        ("-t -c .", "Is a directory"),
        ("-t serve absent", 'can\'t serve "absent": No such file'),
        ("-t proxy localhost:3000", "is not a URL such as http://"),
        ("-t serve . --listen 99999", "must be from 1 to 65535"),
        ("-t serve . -e absent/log", 'can\'t write the log "absent/log"'),
    ],
)
def test_missing_things_get_one_line(edge, args, message):
    line = only_error(edge.run(*args.split()))
    assert line.startswith("edge-cli: ") and message in line


def test_bad_config_stops_the_start(edge):
    line = only_error(edge.run(config="\nreturn 200 $nothing;"))
    assert re.search(r"edge.conf:3:12: unknown variable \$nothing", line)


def test_wrong_key_stops_the_start(edge, ca):
    config = "server { @listeners@ ssl_certificate @cert@;\nssl_certificate_key @other@; }"
    line = only_error(edge.run(config=config, other=ca.issue("b.test").key))
    assert re.search(r"edge.conf:2:21: .*key", line)


def test_busy_port_stops_the_start(edge, free_port):
    """With so few descriptors, a start that succeeded would have more to say."""
    port = free_port()
    config = f"worker_rlimit_nofile 500; server {{ listen 127.0.0.1:{port}; }}"
    with socket.create_server(("127.0.0.1", port)):
        line = only_error(edge.run(config=config))
    assert f"127.0.0.1:{port}" in line and "in use" in line


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGQUIT])
def test_signal_stops_the_server_cleanly(edge, number):
    server = edge("return 204;")
    server.signal(number)
    assert server.process.wait(15) == 0


def test_log_lines_have_a_time_and_a_level(edge):
    server = edge("ssl_early_data on;")
    server.wait_for_log(
        rf"(?m)^{STAMP} \[info\] listening on http://127.0.0.1:{server.endpoint.http_port}"
    )
    server.wait_for_log(rf"(?m)^{STAMP} \[warn\] .*conf:2:1: .*early data is never accepted")


def test_log_flag_appends_to_a_file(edge, write, folder):
    write("edge.log", "earlier\n")
    server = edge("return 204;", args=["-e", "edge.log"])
    server.stop()
    assert re.match(rf"earlier\n{STAMP} \[info\] listening on", (folder / "edge.log").read_text())
    assert server.stderr == ""


@pytest.mark.parametrize("level, logged", [("info", True), ("warn", False), ("", False)])
def test_error_log_wins_over_the_flag_and_sets_the_level(edge, folder, level, logged):
    edge(f"error_log own.log {level}; server {{ @listen@ }}", args=["-e", "flag.log"]).stop()
    assert ("listening on" in (folder / "own.log").read_text()) == logged
    assert not (folder / "flag.log").exists()


def test_check_makes_no_log_file(edge, folder):
    assert edge.run("-t", config="error_log new.log;" + SITE).returncode == 0
    assert not (folder / "new.log").exists()


def test_descriptor_limit_is_raised_to_the_hard_one(edge):
    server = edge("return 204;", prefix=["prlimit", "--nofile=100:900"])
    assert resource.prlimit(server.pid, resource.RLIMIT_NOFILE) == (900, 900)


def test_descriptor_limit_can_be_chosen(edge):
    server = edge("worker_rlimit_nofile 500; server { @listen@ }")
    assert resource.prlimit(server.pid, resource.RLIMIT_NOFILE)[0] == 500
