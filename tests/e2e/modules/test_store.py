"""proxy_store and its kin, beside nginx."""

import pytest

from harness import CLOSE, Aborted, generate, reply, script, wait_until

DATE, SECONDS = "Sun, 06 Nov 1994 08:49:37 GMT", 784111777


def files_in(top):
    return sorted(str(path.relative_to(top)) for path in top.rglob("*") if path.is_file())


def test_responses_are_saved_as_in_nginx(edge, version, folder, upstream):
    body = b"".join(generate(300_000))
    good, bad = upstream(reply(200, body, {"Last-Modified": DATE})), upstream(reply(404))
    site = """root @top@; proxy_store on; proxy_store_access group:r all:r;
        location / { try_files $uri @fetch; } location @fetch { proxy_pass @good@; }
        location /named { proxy_pass @good@; proxy_store @top@/by/$arg_name; }
        location /off { proxy_pass @good@; proxy_store off; fastcgi_store on; }
        location /bad { proxy_pass @bad@; }"""
    for start, each, top in (edge, version, folder / "ours"), (edge.nginx, "http1", folder / "its"):
        client = start(site, top=top, good=good.url, bad=bad.url).client(each)
        client.head("/head")
        for target in "/off", "/bad", "/named?name=c", "/a/b":
            client.get(target)
        wait_until(lambda: files_in(top) == ["a/b", "by/c"], "the files")
        status = (top / "a/b").stat()
        assert (status.st_mode & 0o777, status.st_mtime) == (0o644, SECONDS)
        asked = len(good.requests)
        assert client.get("/a/b").body == body and len(good.requests) == asked


def test_a_cut_or_compressed_or_straying_response_leaves_no_file(edge, client, folder, upstream):
    cut = upstream(script(b"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nhalf", CLOSE))
    coded = upstream(reply(200, "a", {"Content-Encoding": "gzip"}))
    site = """proxy_store @folder@/top/saved/$arg_name; location / { proxy_pass @good@; }
        location /cut { proxy_pass @cut@; } location /coded { proxy_pass @coded@; }"""
    server = edge(site, good=upstream().url, cut=cut.url, coded=coded.url)
    with pytest.raises(Aborted):
        client.get("/cut?name=cut")
    for target in "/coded?name=coded", "/?name=../outside", "/?name=good":
        assert client.get(target).status == 200
    server.wait_for_log("is not saved")
    wait_until(lambda: files_in(folder / "top") == ["saved/good"], "only the good file")
