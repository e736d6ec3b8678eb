"""User files: the kinds of entry, and following a file that changes while the server runs."""

import base64
import concurrent.futures
import ctypes
import hashlib
import os
import subprocess
import time

import pytest

from harness import wait_until
from harness.settings import WINDOWS
from harness.users import AUTH, QUICK_HASH, basic, htpasswd, sha_hash

SITE = f"{AUTH} root www; location / {{ }}"
PASSWORD = "s3cr\u00e9t:"
IS_ROOT = os.getuid() == 0
ANN, BOB = f"ann:{QUICK_HASH}\n", f"bob:{QUICK_HASH}\n"


@pytest.fixture(autouse=True)
def page(write):
    write("www/index.html", "private")


@pytest.fixture
def users(folder):
    return folder / "users"


def status(server, name, password="secret", **options):
    with server.client("http1", **options) as client:
        return client.get("/", basic(name, password)).status


def openssl(option, password=PASSWORD):
    command = ["openssl", "passwd", option, password]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()


def system_crypt(setting):
    crypt = ctypes.CDLL("libcrypt.so.1").crypt
    crypt.restype = ctypes.c_char_p
    return crypt(PASSWORD.encode(), setting.encode()).decode()


def salted_sha(salt):
    digest = hashlib.sha1(PASSWORD.encode() + salt).digest()
    return "{SSHA}" + base64.b64encode(digest + salt).decode()


def test_every_kind_of_entry_gets_the_same_answers_as_from_nginx(edge, write):
    options = ["-m", "-B", "-2", "-5", "-5 -r 6000", "-d", "-s"]
    hashes = [htpasswd("-n", *each.split(), "u", PASSWORD)[2:] for each in options]
    hashes += map(openssl, ["-1", "-apr1", "-5", "-6"])
    hashes += map(system_crypt, ["$y$j75$saltsalt$", "$7$9/..../....salt$", "_J9..salt", "$3$"])
    hashes += [system_crypt(f"$2{kind}$04$abcdefghijklmnopqrstuu") for kind in "abx"]
    hashes += [salted_sha(b"salt"), salted_sha(b"\0" * 16), salted_sha(b"")]
    write("users", "".join(f"u{n}:{each}{':note' * (n % 2)}\n" for n, each in enumerate(hashes)))

    for server in (edge(SITE), edge.nginx(SITE)):
        for number, each in enumerate(hashes):
            tries = [PASSWORD, PASSWORD[:-1], "", each]
            found = [status(server, f"u{number}", x, source=f"127.0.1.{number + 1}") for x in tries]
            assert (each, found) == (each, [200, 401, 401, 401])


def test_apr1_takes_passwords_of_any_length(edge, write):
    passwords = ["x" * length for length in (0, 1, 15, 16, 17, 32, 33, 64, 200)]
    write("users", "".join(htpasswd("-nm", len(each), each) + "\n" for each in passwords))
    server = edge(SITE)
    assert {status(server, len(each), each) for each in passwords} == {200}


def test_a_plain_password_is_taken_as_written(edge, write):
    write("users", "ann:{PLAIN}a b \r\nbob:{PLAIN}b:note\neve:{PLAIN}last")
    tries = [("ann", "a b "), ("bob", "b"), ("eve", "last")]
    tries += [("ann", "a b"), ("ann", "a b a b "), ("bob", "b:note"), ("bob", "")]
    for server in (edge(SITE), edge.nginx(SITE)):
        assert [status(server, *each) for each in tries] == [200] * 3 + [401] * 4
    assert "line 1: the blanks around" in edge.run("-t", config=SITE).stderr


def test_a_check_advises_bcrypt_once_for_each_weak_kind(edge, write):
    write("users", ANN)
    assert "bcrypt" not in edge.run("-t", config=SITE).stderr
    write("users", f"{ANN}a:{openssl('-apr1')}\nb:{openssl('-apr1')}\nc:{openssl('-6')}\n")
    done = edge.run("-t", config=SITE)
    assert done.returncode == 0 and done.stderr.count('prefer bcrypt, from "htpasswd -B"') == 2
    assert "line 2: apr1" in done.stderr and "line 4: SHA-crypt" in done.stderr


@pytest.mark.parametrize(
    "entry, message",
    [
        ("hunter2", "an entry is a name, a colon and a hash"),
        ("bob:secret", "this is no kind of hash"),
        ("bob:", "this is no kind of hash"),
        (f"bob:{QUICK_HASH[:-1]}", "the bcrypt hash is damaged"),
        (f"bob:{QUICK_HASH.replace('$04$', '$31$')}", "bcrypt's cost must be from 4 to 17"),
        (f"bob:$6$rounds=999999999$salt${'a' * 86}", "SHA-crypt may have 10,000,000 rounds"),
        ("bob:$apr1$abcdefgh$", "the hash is damaged"),
        ("bob:{SHA}c2hvcnQ=", "the {SHA} hash is damaged"),
        ("bob:{PLAIN}secret\0", "the hash is too long, or has a control character"),
        (f"bob:!{QUICK_HASH}\n{BOB}", None),
        ("bob:*", None),
    ],
    ids=range(11),
)
def test_a_bad_or_locked_line_shuts_out_only_its_user(edge, write, entry, message):
    write("users", f"{ANN}{entry}\neve:{QUICK_HASH}\n")
    server = edge(SITE)
    assert f"line 2: {message}" in server.stderr if message else "line 2" not in server.stderr
    assert "hunter2" not in server.stderr and "secret" not in server.stderr
    assert [status(server, name) for name in ("ann", "eve")] == [200, 200]
    assert {status(server, "bob", each) for each in ("secret", "", "*", "*0")} == {401}


def test_a_file_in_utf16_is_named_as_such(edge, write):
    write("users", ANN.encode("utf-16"))
    assert "save it as UTF-8" in edge.run("-t", config=SITE).stderr


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_a_user_file_may_have_any_line_ends(edge, write, end):
    lines = ["# staff", f"ann:{QUICK_HASH}", "", f"bob:{QUICK_HASH}"]
    write("users", end.join(lines).encode())
    client = edge(f"{AUTH} location / {{ return 200; }}").client("http1")
    assert [client.get("/", basic(name)).status for name in ("ann", "bob")] == [200, 200]
    write("users", end.join([*lines, "broken"]).encode())
    assert "line 5:" in edge.run("-t", config=AUTH).stderr


def test_an_empty_user_file_is_warned_about_and_lets_nobody_in(edge, write):
    write("users", "")
    server = edge(f"{AUTH} location / {{ return 200; }}")
    assert "has no users" in server.stderr
    assert server.client("http1").get("/", basic("ann")).status == 401


def overwrite_within_the_second(path, text):
    before = path.stat()
    with path.open("r+") as file:
        file.write(text)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def rename_over(path, text):
    path.with_name("new").write_text(text)
    path.with_name("new").rename(path)


def swap_link(path, text):
    path.with_name("target").write_text(text)
    path.with_name("link").symlink_to("target")
    path.with_name("link").rename(path)


def test_changes_count_within_a_second_however_they_are_made(edge, write, folder):
    """Ann's password changes, Bob goes and Eve comes, in a file of the same size."""
    ways = [overwrite_within_the_second, rename_over, swap_link, lambda to, new: to.write_text(new)]
    other_hash = htpasswd("-nm" if WINDOWS else "-nBC4", "u", "other")[2:]
    config = "worker_processes 2; server { @listen@ "
    for number in range(len(ways)):
        write(f"{number}/users", ANN + BOB)
        guard = AUTH.replace("users", f"{number}/users")
        config += f"location /{number}/ {{ {guard} return 200; }}"
    server = edge(config + "}")

    def answers(number):
        tries = [("ann", "secret"), ("bob", "secret"), ("ann", "other"), ("eve", "secret")]
        client = server.client("http1", source=f"127.0.1.{number + 1}")
        return [client.get(f"/{number}/", basic(*each)).status for each in tries]

    assert [answers(number) for number in range(len(ways))] == [[200, 200, 401, 401]] * len(ways)
    for number, change in enumerate(ways):
        change(folder / f"{number}/users", f"ann:{other_hash}\neve:{QUICK_HASH}")
    time.sleep(1)  # The promise is about time.
    assert [answers(number) for number in range(len(ways))] == [[401, 401, 200, 200]] * len(ways)


def test_a_missing_or_unreadable_file_lets_nobody_in_until_it_is_back(edge, write, users):
    write("users", ANN)
    server = edge(SITE)
    assert status(server, "ann") == 200
    users.unlink()
    wait_until(lambda: status(server, "ann") == 403)
    assert "so no password will do: No such file" in server.stderr
    os.mkfifo(users)
    wait_until(lambda: status(server, "ann") == 500)
    rename_over(users, ANN)
    wait_until(lambda: status(server, "ann") == 200)


def test_a_file_cut_at_any_byte_opens_no_door(edge, write, folder):
    whole = f"ann:{sha_hash('old')}\nbob:{{PLAIN}}secret\n"
    cuts = range(len(whole) - 12, len(whole))
    config = "server { @listen@ "
    for cut in cuts:
        write(f"{cut}", "eve:{PLAIN}here\n")
        config += f"location = /{cut} {{ auth_basic a; auth_basic_user_file {cut}; return 200; }}"
    server = edge(config + "}")
    client = server.client("http1")
    for cut in cuts:
        write(f"{cut}", whole[:cut])

    for cut in cuts:
        wait_until(lambda: client.get(f"/{cut}", basic("ann", "old")).status == 200)
        tries = ["secret"[:length] for length in range(7)] + ["{PLAI", "{PLAIN"]
        assert {client.get(f"/{cut}", basic("bob", each)).status for each in tries} == {401}
    assert "may be cut short; end its line with a line break" in server.stderr


def test_an_unended_plain_line_goes_on_working_while_it_is_unchanged(edge, write):
    write("users", "bob:{PLAIN}secret")
    server = edge(SITE)
    write("users", ANN + "bob:{PLAIN}secret")
    wait_until(lambda: status(server, "ann") == 200)
    assert status(server, "bob") == 200


def test_users_who_stay_are_never_refused_while_the_file_is_rewritten(edge, write, users):
    write("users", BOB + ANN)
    server = edge("worker_processes 2; server { @listen@ " + SITE + "}")

    def edit():
        for number in range(25):
            htpasswd("-s", users, f"user{number % 3}", number)
            whole = users.read_text()
            with users.open("w") as file:
                time.sleep(0.04)  # The file is empty for most of the test.
                file.write(whole)
        htpasswd("-D", users, "bob", "")

    with concurrent.futures.ThreadPoolExecutor() as pool:
        editing = pool.submit(edit)
        while not editing.done():
            assert status(server, "ann") == 200
        editing.result()
    wait_until(lambda: status(server, "bob") == 401)
    assert status(server, "ann") == status(server, "user0", 24) == 200


def test_a_file_that_only_root_may_read_serves_until_it_changes(edge, write, users):
    """Without root, the same comes of a file that loses its permissions."""
    write("users", ANN + BOB)
    users.chmod(0o600)
    server = edge("user nobody; server { @listen@ " + SITE + "}")
    assert ("after a change no password will do" in server.stderr) == IS_ROOT
    assert status(server, "bob") == 200
    users.write_text(ANN)
    users.chmod(0)
    wait_until(lambda: status(server, "bob") == 500)
    assert "let the server's user read it" in server.stderr

    users.chmod(0o600 if IS_ROOT else 0o644)
    server.reload()
    assert (status(server, "ann"), status(server, "bob")) == (200, 401)


def test_a_file_in_a_folder_that_only_root_may_enter_is_warned_about(edge, write, folder):
    write("private/users", ANN)
    (folder / "private").chmod(0o700)
    server = edge("user nobody; server { @listen@ " + SITE.replace("users", "private/users") + "}")
    assert ("or enter its folder, so no password will do" in server.stderr) == IS_ROOT
    assert status(server, "ann") == (500 if IS_ROOT else 200)


def test_an_idle_server_does_not_look_at_the_file(edge, write, users):
    write("users", ANN)
    server = edge(SITE)
    assert status(server, "ann") == 200
    users.write_text(ANN + BOB)
    time.sleep(0.6)  # A busy server would have looked twice by now.
    assert "again" not in server.stderr
    assert status(server, "bob") == 200 and "again; users: 2" in server.stderr
