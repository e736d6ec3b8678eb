"""Static files: paths, conditions, ranges, try_files, the open-file cache and a stalled disk."""

import email
import os
import random
import re
import resource
from pathlib import Path
from urllib.parse import quote

import pytest

from harness import BUILD, reply, wait_until
from harness.settings import WINDOWS

DATE, EARLIER, LATER = (f"Sun, 06 Nov 1994 08:49:{second} GMT" for second in (37, 36, 38))
DIGITS = b"0123456789"
# Too large for the open-file cache ever to hold in memory.
LARGE = bytes(40_000)


def outcomes(client, targets):
    """For each target the body, or where it redirects to, or else the status."""
    responses = {target: client.get(target) for target in targets}
    return {
        target: each.text if each.status == 200 else each.headers.get("location", each.status)
        for target, each in responses.items()
    }


@pytest.fixture
def tree(write):
    """`tree("a/b")` makes files that hold their own names."""
    return lambda *names: [write(name, name) for name in names]


def open_files(server, suffix):
    return [path for path in server.descriptors().values() if path.endswith(suffix)]


def test_paths_lead_to_files_under_the_root_or_alias(edge, client, tree, folder):
    tree("secret", "img-private/a", "img/a", "html/a b é", "html/index.html", "html/dir/second")
    tree("html/bare/x", "html/other.example/x", "other/sub/a", "hosts/localhost/host")
    os.mkfifo(folder / "html/pipe")
    (folder / "html/device").symlink_to("/dev/null")
    edge(r"""absolute_redirect off; index index.html second;
        location /sub/ { root other; }
        location /host { root hosts/$host; }
        location /files { alias img/; }
        location /img { alias img; }
        location ~ ^/pick/(.*)$ { alias img/$1; }
        location /arg { alias img/$arg_name; }
        location /move { rewrite ^ /dir/$arg_name break; }""")
    expected = {
        "/a%20b%20%C3%A9": "html/a b é",
        "/": "html/index.html",
        "/dir/": "html/dir/second",
        "/dir?a=1": "/dir/?a=1",
        "//other.example": "/other.example/",
        "/bare/": 403,
        "/missing/": 404,
        "/index.html/": 404,
        "/" + "n" * 300: 404,
        "/sub/a": "other/sub/a",
        "/host": "hosts/localhost/host",
        "/files/a": "img/a",
        "/img/a": "img/a",
        "/pick/a": "img/a",
        "/arg?name=a": "img/a",
        "/move?name=second": "html/dir/second",
        "/pipe": 404,
        "/device": 404,
        "/files../secret": 404,
        "/files%2e%2e/secret": 404,
        "/img-private/a": 404,
        "/arg?name=../secret": 404,
        "/move?name=../index.html": 400,
        "/../secret": 400,
    }
    assert outcomes(client, expected) == expected
    refused = client.put("/index.html", body="x")
    assert (refused.status, refused.headers["allow"]) == (405, "GET, HEAD")


def test_a_path_longer_than_any_file_can_have_is_not_found(edge, client, tree):
    tree("html/a")
    edge("root html;")
    assert client.get("/b" * 2100).status == 404
    assert client.get("/a").text == "html/a"


def test_links_are_followed_unless_disabled(edge, client, tree, folder):
    tree("outside/a", "html/a")
    (folder / "html/link").symlink_to("../outside/a")
    (folder / "html/dir").symlink_to("../outside")
    edge("""location /no/ { alias html/; disable_symlinks on; }
        location /owner/ { alias html/; disable_symlinks if_not_owner; }
        location /from/ { alias html/dir/; disable_symlinks on from=$document_root; }""")
    expected = dict.fromkeys(["/link", "/dir/a", "/owner/link", "/from/a"], "outside/a")
    expected |= {"/no/link": 403, "/no/dir/a": 403, "/no/a": "html/a"}
    if WINDOWS:
        expected["/owner/link"] = 403
    assert outcomes(client, expected) == expected


def test_a_link_to_what_another_user_owns_can_be_refused(edge, client, tree, folder):
    """The link leads to "/", which is root's, and the path leads from there back to our file."""
    tree("html/a")
    (folder / "html/top").symlink_to("/")
    if os.geteuid() == os.stat("/").st_uid:
        os.lchown(folder / "html/top", os.geteuid() + 1, -1)
    edge("location /owner/ { alias html/; disable_symlinks if_not_owner; }")
    path = "/top" + quote(str(folder.resolve() / "html/a"))
    expected = {path: "html/a", "/owner" + path: 403, "/owner/a": "html/a"}
    assert outcomes(client, expected) == expected


def test_an_index_name_from_a_variable_meets_its_own_guards(edge, client, tree):
    tree("html/admin/a", "html/open/a")
    edge("index $arg_page; location /admin/ { deny all; }")
    expected = dict.fromkeys(["/?page=admin/a", "/?page=./admin/a", "/?page=/admin/a"], 403)
    expected["/?page=./open/a"] = "html/open/a"
    assert outcomes(client, expected) == expected


def test_try_files_takes_the_first_that_exists(edge, client, tree, upstream):
    tree("html/a", "html/b.html", "html/dir/index.html", "html/index.html", "secret")
    edge(
        """absolute_redirect off;
        location / { try_files $uri $uri.html $uri/ /index.html =404; }
        location /status { try_files $uri =410; }
        location /again { try_files $uri /shown?from=$uri; }
        location /shown { internal; return 200 "$uri $args"; }
        location /named { try_files $uri @app; }
        location /arg { try_files /$arg_name =404; }
        location /loop { try_files $uri /loop; }
        location @app { proxy_pass @up@; }""",
        up=upstream(lambda request: request.respond(200, request.target)).url,
    )
    expected = {
        "/a": "html/a",
        "/b": "html/b.html",
        "/dir/": "html/dir/index.html",
        "/dir": "/dir/",
        "/nothing": "html/index.html",
        "/status": 410,
        "/again?old": "/shown from=/again",
        "/named/%41?q": "/named/%41?q",
        "/arg?name=a": "html/a",
        "/arg?name=../secret": 404,
        "/loop": 500,
    }
    assert outcomes(client, expected) == expected


def test_conditions_and_ranges(edge, client, write, folder):
    write("html/a.css", DIGITS)
    os.utime(folder / "html/a.css", (784111777, 784111777))
    edge("")
    head = client.head("/a.css").headers
    assert (head["last-modified"], head["content-length"]) == (DATE, "10")
    assert (head["content-type"], head["accept-ranges"]) == ("text/css", "bytes")
    etag, first = head["etag"], {"range": "bytes=0-0"}
    for headers, status in [
        ({"if-none-match": f'"x", W/{etag}'}, 304),
        ({"if-none-match": "*"}, 304),
        ({"if-none-match": '"x"', "if-modified-since": DATE}, 200),
        ({"if-modified-since": DATE}, 304),
        ({"if-modified-since": LATER}, 200),
        ({"if-modified-since": EARLIER}, 200),
        ({"if-modified-since": "soon"}, 200),
        ({"if-match": etag, "if-unmodified-since": EARLIER}, 200),
        ({"if-match": f"W/{etag}"}, 412),
        ({"if-unmodified-since": DATE}, 200),
        ({"if-unmodified-since": EARLIER}, 412),
        (first | {"if-range": etag}, 206),
        (first | {"if-range": DATE}, 206),
        (first | {"if-range": '"x"'}, 200),
        (first | {"if-range": LATER}, 200),
        ({"range": "bytes=5-2"}, 416),
        ({"range": "bytes=" + "9" * 30 + "-"}, 416),
        ({"range": "bytes=-9223372036854775807,-9223372036854775807"}, 200),
        ({"range": "bytes=" + "0-9," * 500}, 200),
        ({"range": "lines=1-2"}, 200),
    ]:
        response = client.get("/a.css", headers)
        assert response.status == status, headers
        assert status != 200 or response.body == DIGITS

    for asked, body in {"2-4": b"234", "7-": b"789", "-2": b"89", "8-99": b"89"}.items():
        part = client.get("/a.css", {"range": f"bytes={asked}"})
        assert part.body == body
        assert part.headers["content-range"] == f"bytes {body[0] - 48}-{body[-1] - 48}/10"
    assert client.get("/a.css", {"range": "bytes=10-"}).headers["content-range"] == "bytes */10"

    several = client.get("/a.css", {"range": "bytes=0-1, 8-"})
    wrapped = f"Content-Type: {several.headers['content-type']}\r\n\r\n{several.text}"
    parts = email.message_from_string(wrapped).get_payload()
    assert [(part["content-range"], part.get_payload()) for part in parts] == [
        ("bytes 0-1/10", "01"),
        ("bytes 8-9/10", "89"),
    ]


def test_files_of_any_size_arrive_whole_with_no_other_thread(edge, client, write):
    noise = random.Random(0).randbytes(3_000_001)
    sizes = [0, 1, 32768, 32769, 65537, len(noise)]
    for size in sizes:
        write(f"html/{size}", noise[:size])
    server = edge("")
    for size in sizes:
        assert client.get(f"/{size}").body == noise[:size]
    assert client.get(f"/{sizes[-1]}", {"range": "bytes=7-2000000"}).body == noise[7:2000001]
    idle = edge("return 204;")
    assert idle.client(client.version).get("/").status == 204
    threads = [len(os.listdir(f"/proc/{each.pid}/task")) for each in (server, idle)]
    assert threads[0] == threads[1] or WINDOWS, "only Windows reads every file on a thread"


@pytest.mark.parametrize("config, sent", [("", 3_000_000), ("sendfile off;", 0)])
def test_a_large_plain_body_goes_out_by_sendfile(edge, write, folder, config, sent):
    write("html/large", bytes(3_000_000))
    trace = folder / "trace"
    # LeakSanitizer can't work in a process that is being traced.
    strace = ["strace", "-Df", "-e", "trace=sendfile", "-o", trace]
    server = edge(config, prefix=strace, env={"ASAN_OPTIONS": "detect_leaks=0"})
    assert len(server.client("http1").get("/large").body) == 3_000_000
    server.stop()
    assert sum(map(int, re.findall(r"sendfile.* = (\d+)", trace.read_text()))) == sent


def test_a_file_that_shrinks_while_it_is_sent_is_cut_short(edge, client, write, folder):
    """It is read first, so that plain HTTP/1.1 finds it in memory and uses sendfile."""
    write("html/large", b"")
    os.truncate(folder / "html/large", 64 << 20)
    (folder / "html/large").read_bytes()
    edge("")
    stream = client.open("GET", "/large")
    assert stream.head().status == 200
    os.truncate(folder / "html/large", 1000)
    response = stream.response()
    assert response.aborted and len(response.body) < 64 << 20


def test_changes_on_disk_show_once_an_entry_has_expired(edge, client, tree, write, folder):
    tree("html/replaced", "html/deleted", "html/grown", "html/shrunk", "html/edited")
    edge("""open_file_cache_valid 1h; open_file_cache_errors on;
        location /brief/ { alias html/; open_file_cache_valid 50ms; }
        location /off/ { alias html/; open_file_cache off; }
        location /errors/ { alias html/; open_file_cache_errors off; }""")
    before = {f"/{name}": f"html/{name}" for name in ("replaced", "deleted", "grown")}
    before["/created"] = 404
    assert client.get("/edited").status == 200
    assert outcomes(client, before) == before
    etag = client.get("/grown").headers["etag"]
    client.get("/shrunk")

    write("html/new", "new")
    (folder / "html/new").rename(folder / "html/replaced")
    (folder / "html/deleted").unlink()
    write("html/grown", "html/grown more")
    write("html/shrunk", "html")
    write("html/edited", "HTML/EDITED")
    write("html/created", "here")
    assert outcomes(client, before) == before
    assert client.get("/grown").headers["etag"] == etag
    assert client.get("/edited").text == "HTML/EDITED"
    shrunk = client.get("/shrunk", allow_abort=True)
    assert shrunk.aborted or shrunk.status == 500
    assert client.get("/errors/created").text == "here"

    def shows_changes(start):
        seen = outcomes(client, [start + target for target in before])
        return list(seen.values()) == ["new", 404, "html/grown more", "here"]

    assert shows_changes("/off")
    wait_until(lambda: shows_changes("/brief"))


def test_the_cache_is_bounded_and_closes_idle_files(edge, write):
    for number in range(10):
        write(f"html/{number}.txt", "small")
    bounded = edge("open_file_cache max=3;")
    brief = edge("open_file_cache max=10 inactive=50ms;")
    for server in (bounded, brief):
        client = server.client("http1")
        assert {client.get(f"/{number}.txt").status for number in range(10)} == {200}
    assert sorted(Path(path).stem for path in open_files(bounded, ".txt")) == ["7", "8", "9"]
    wait_until(lambda: not open_files(brief, ".txt"), "idle files to be closed")


def test_small_files_are_held_in_bounded_memory_once_descriptors_run_out(edge, write, folder):
    """There is room for 25 descriptors, and for 8 KiB for each of 100 entries: 25 of these."""
    contents = [bytes([number]) * 32768 for number in range(51)]
    for number, content in enumerate(contents):
        write(f"html/{number}.txt", content)
    config = "open_file_cache max=100; open_file_cache_valid 1h;"
    server = edge(config, prefix=["prlimit", "--nofile=100:100"])
    client = server.client("http1")
    assert [client.get(f"/{number}.txt").body for number in range(51)] == contents
    held_open = sorted(int(Path(path).stem) for path in open_files(server, ".txt"))
    assert held_open == [*range(1, 25), 50]
    (folder / "html/25.txt").unlink()
    assert client.get("/25.txt").body == contents[25]


def test_the_cache_keeps_to_a_quarter_of_the_descriptors(edge, write):
    for number in range(100):
        write(f"html/{number}.txt", LARGE)
    server = edge("", prefix=["prlimit", "--nofile=200:200"])
    client = server.client("http1")
    assert {client.get(f"/{number}.txt").status for number in range(100)} == {200}
    assert len(open_files(server, ".txt")) == 50
    server.wait_for_log(r"\b50\b")


@pytest.fixture
def stalled(edge, folder):
    """`stalled(config)` starts a server whose cold files block until `server.release()`."""
    gate = folder / "gate"
    gate.touch()

    def start(config, **values):
        sanitizer = os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0"
        env = {"LD_PRELOAD": str(BUILD / "tests/e2e/stalled_disk.so"), "STALL_GATE": str(gate)}
        server = edge(config, env=env | {"ASAN_OPTIONS": sanitizer}, **values)
        server.release = gate.unlink
        return server

    yield start
    gate.unlink(missing_ok=True)


def test_a_stalled_disk_delays_only_those_who_read_from_it(stalled, client, write, upstream):
    content = random.Random(0).randbytes(200_000)
    for name in ("cold-open", "cold-read", "warm"):
        write(f"html/{name}", content)
    server = stalled("location /up { proxy_pass @up@; }", up=upstream(reply()).url)
    waiting = [client.open("GET", target) for target in ("/cold-open", "/cold-read")]
    abandoned = [client.open("GET", target) for target in ("/cold-open", "/cold-read")]
    assert client.get("/up").text == "ok"
    wait_until(lambda: server.stderr.count("the disk is asked") == 4, "all threads to be stuck")
    for stream in abandoned:
        stream.cancel()

    assert client.get("/warm").body == content
    assert client.get("/up").text == "ok"
    server.release()
    assert [stream.response().body == content for stream in waiting] == [True, True]


def test_past_1024_waiting_lookups_requests_get_503(stalled, tree):
    tree("html/cold-open", "html/warm")
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    server = stalled("file_io_threads 1; server { @listen@ http2_max_concurrent_streams 2000; }")
    client = server.client("h2")
    assert client.get("/warm").status == 200
    waiting = [client.open("GET", "/cold-open")]
    client.get("/warm")
    server.wait_for_log("the disk is asked to open")
    waiting += [client.open("GET", "/cold-open") for _ in range(1024)]

    assert client.get("/cold-open").status == 503
    assert client.get("/warm").status == 200
    server.release()
    assert {stream.response().status for stream in waiting} == {200}


SECRETS = [".git/config", "a/.env", ".ENV.local", ".htpasswd", "a/.ssh/id", ".Svn/a/b"]
SECRETS += [".self-signed/a"]
OTHER_DOTFILES = [".gitignore", ".environment", "a/.cache/b", ".well-known/.a"]
NEVER_HIDDEN = [".well-known/security.txt", "repo.git/HEAD", "a.env"]


@pytest.mark.versions("http1")
@pytest.mark.parametrize(
    "setting, hidden",
    [("", SECRETS), ("hide_dotfiles all;", SECRETS + OTHER_DOTFILES), ("hide_dotfiles off;", [])],
    ids=["default", "all", "off"],
)
def test_dotfiles_are_hidden_as_the_setting_says(edge, client, write, setting, hidden):
    names = SECRETS + OTHER_DOTFILES + NEVER_HIDDEN
    for name in names:
        write(f"html/{name}", "text")
    edge(f"{setting} location / {{ }}")
    expected = {f"/{name}": 404 if name in hidden else "text" for name in names}
    assert outcomes(client, expected) == expected


@pytest.mark.versions("http1")
def test_no_route_leads_to_a_secret(edge, client, write):
    write("html/.env", "secret")
    write("html/.git/HEAD", "secret")
    server = edge(
        """autoindex on;
        location /prefix { alias html/; }
        location ~ ^/regex(.*) { alias html/$1; }
        location ~ ^/user(?<user>[^/]*)(?<file>/.*) { root html/$user; try_files $file =403; }
        location /try { try_files /$arg_name =403; }
        location /rewrite { rewrite ^ /$arg_name break; }"""
    )
    targets = ["/%2eenv", "/a/../.env", "/.git", "/.git/", "/prefix.env", "/prefix/.env"]
    targets += ["/regex.env", "/try?name=.env", "/rewrite?name=.git/HEAD", "/user.git/HEAD"]
    assert outcomes(client, targets) == dict.fromkeys(targets, 404)
    server.wait_for_log(r'\[error\] the name ".git" is hidden by hide_dotfiles .*GET /.git/,')


@pytest.mark.versions("http1")
def test_the_keys_and_passwords_that_a_config_loads_are_not_served(edge, client, ca, write):
    leaf = ca.issue("a.test")
    certificate = Path(leaf.cert).read_text()
    write("html/site.pem", certificate)
    write("html/a", "text")
    key = write("html/site.key", Path(leaf.key).read_text())
    os.link(key, key.with_name("b"))
    users = write("html/users", "ann:{PLAIN}secret\n")
    server = edge(
        """server { @listeners@ ssl_certificate html/site.pem; ssl_certificate_key html/site.key;
            location / { }
            location /alias/ { alias html/./; }
            location /private { auth_basic private; auth_basic_user_file html/users; } }"""
    )
    users.write_text("bob:{PLAIN}secret\n")
    os.utime(users, (1, 1))

    expected = {"/a": "text", "/site.pem": certificate}
    expected |= dict.fromkeys(["/site.key", "/b", "/alias/site.key", "/users"], 404)
    assert outcomes(client, expected) == expected
    server.wait_for_log(r'site.key" holds this server.s keys or passwords')


@pytest.mark.versions("http1")
def test_a_root_may_itself_be_in_a_hidden_folder(edge, client, write):
    write(".git/site/a", "text")
    write("ann/.www/a", "text")
    edge(
        """hide_dotfiles all; root .git/site;
        location ~ ^/b/(.*) { alias .git/site/$1; }
        location ~ ^/~(.*)/(.*) { alias @folder@/$1/.www/$2; }"""
    )
    targets = ["/a", "/b/a", "/~ann/a"]
    assert outcomes(client, targets) == dict.fromkeys(targets, "text")


@pytest.mark.versions("http1")
def test_a_user_file_that_an_editor_has_replaced_is_still_not_served(edge, client, write):
    users = write("html/a/users", "ann:{PLAIN}secret\n")
    write("html/b/users", "a page")
    edge(
        """server { @listen@ location / { }
            location /alias/ { alias html/b/../a/; }
            location /private { auth_basic private; auth_basic_user_file html/./a/users; } }"""
    )
    write("html/a/new", "bob:{PLAIN}secret\n").replace(users)

    expected = {"/a/users": 404, "/alias/users": 404, "/b/users": "a page"}
    assert outcomes(client, expected) == expected


@pytest.mark.versions("http1")
def test_a_user_file_that_was_empty_at_the_start_is_not_served(edge, client, write):
    users = write("html/users", "")
    edge("location / { } location /a { auth_basic private; auth_basic_user_file html/users; }")
    users.write_text("ann:{PLAIN}secret\n")

    assert client.get("/users").status == 404


@pytest.mark.versions("http1")
def test_a_user_file_behind_changed_links_is_not_served(edge, client, folder, write):
    for name in ("real", "new", "v1/list", "v2/list"):
        write(f"html/{name}", "ann:{PLAIN}secret\n")
    (folder / "linked").symlink_to("html/real")
    current = folder / "html/current"
    current.symlink_to("v1")
    edge(
        """location / { }
        location /a { auth_basic private; auth_basic_user_file linked; }
        location /b { auth_basic private; auth_basic_user_file html/current/list; }"""
    )
    (folder / "html/new").replace(folder / "html/real")
    current.unlink()
    current.symlink_to("v2")

    expected = dict.fromkeys(["/real", "/current/list", "/v2/list"], 404)
    assert outcomes(client, expected) == expected


@pytest.mark.versions("http1")
def test_the_keys_in_another_servers_acme_storage_are_not_served(edge, client, write):
    keys = ["account.key", "a.test.pem", "a.test.order", "unfinished"]
    for name in ["format", "lock", *keys]:
        write(f"html/storage/{name}", "1")
    for name in ["lock", *keys]:
        write(f"html/public/{name}", "1")
    edge("location / { } location = /one { alias html/public/a.test.pem; }")

    expected = {f"/storage/{name}": 404 for name in keys}
    expected |= {f"/public/{name}": "1" for name in keys} | {"/one": "1"}
    assert outcomes(client, expected) == expected
