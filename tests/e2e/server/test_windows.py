"""What only a build for Windows has to show: one spelling for each file, and edge-cli.exe."""

import pytest

from harness import reply, wait_until

pytestmark = pytest.mark.windows

SPELLINGS = [
    "/PRIVATE/key.txt",
    "/private./key.txt",
    "/private%20/key.txt",
    "/private%5Ckey.txt",
    "/private::$INDEX_ALLOCATION/key.txt",
    "/app.PHP",
    "/app.php.",
    "/app.php%20",
    "/app.php::$DATA",
    "/app.ph%3F",
    "/nul",
    "/open/con.txt",
    "/Z:/etc/hostname",
]


@pytest.mark.versions("http1")
def test_a_guarded_file_has_no_other_spelling(edge, client, write):
    for name in ("www/private/key.txt", "www/app.php", "www/open/é.txt"):
        write(name, "content")
    edge(r"root www; location /private/ { deny all; } location ~ \.php$ { deny all; }")

    assert client.get("/open/%C3%A9.txt").text == "content"
    assert [client.get(path).status for path in ("/private/key.txt", "/app.php")] == [403, 403]
    assert {path: client.get(path).status for path in SPELLINGS} == dict.fromkeys(SPELLINGS, 404)


@pytest.mark.versions("http1")
def test_a_config_may_have_drives_backslashes_and_any_case(edge, client, write, folder):
    write("wörld/a.txt", "a")
    write("more/one.conf", "location /one { return 200 one; }")
    whole = f"z:{folder}".replace("/", "\\\\")
    edge(rf"root {whole}\\WÖRLD; include {whole}\\more\\*.conf;")

    assert [client.get(path).text for path in ("/a.txt", "/one")] == ["a", "one"]
    assert client.get("/A.txt").status == 404


@pytest.mark.versions("http1")
def test_a_backslash_leads_no_stored_file_out_of_its_folder(edge, client, upstream, folder):
    backend = upstream(reply(200, "stored"))
    edge("location / { proxy_pass @url@; proxy_store kept/in/$http_name; }", url=backend.url)

    client.get("/", {"name": r"..\out.txt"})
    client.get("/", {"name": "good.txt"})

    wait_until((folder / "kept/in/good.txt").exists)
    assert [path.name for path in folder.rglob("*.txt")] == ["good.txt"]


def test_four_workers_share_one_socket(edge, version):
    server = edge("worker_processes 4; server { @listen@ return 200 ok; }")

    clients = [server.client(version) for _ in range(12)]

    assert [client.get("/").text for client in clients * 2] == ["ok"] * 24


@pytest.mark.parametrize("action", ["quit", "stop"])
def test_the_command_reloads_and_then_stops_the_server(edge, folder, action):
    server = edge("pid edge.pid; server { @listen@ return 200 old; }")
    client = server.client("http1")

    def command(name):
        return edge.run("-c", server.config_path, "-s", name)

    server.write_config("pid edge.pid; server { @listen@ return 200 new; nonsense on; }")
    refused = command("reload")
    assert (refused.returncode, client.get("/").text) == (1, "old")
    assert "nonsense" in refused.stderr
    server.write_config("pid edge.pid; server { @listen@ return 200 new; }")
    assert (command("reload").returncode, client.get("/").text) == (0, "new")
    assert "a running server has it" in edge.run("-c", server.config_path).stderr

    assert command(action).returncode == 0
    wait_until(lambda: not server.running and not (folder / "edge.pid").exists())
    assert "none is running" in command(action).stderr
