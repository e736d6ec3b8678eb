"""userid, the browser module and the two workarounds for Internet Explorer, beside nginx."""

import base64
import re

import pytest

MSIE = "Mozilla/4.0 (compatible; MSIE 6.0; Windows NT 5.1)"
CHROME = "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 Chrome/120.0.0.0 Safari/537.36"
AGENTS = [
    "",
    MSIE,
    CHROME,
    "Mozilla/4.0 (compatible; MSIE 5.01; Windows NT 5.0)",
    "Mozilla/4.0 (compatible; MSIE 5.0; Windows 2000) Opera 9.5 [en]",
    "Mozilla/5.0 (X11; Linux x86_64; rv:128.0) Gecko/20100101 Firefox/128.0",
    "Mozilla/5.0 (X11; U; Linux i686; en-US; rv:0.9.4) Gecko/20011019",
    "Mozilla/5.0 (Macintosh; U; PPC Mac OS X; en) AppleWebKit/312.1 Safari/312",
    "Mozilla/5.0 (compatible; Konqueror/3.1; Linux)",
    "Mozilla/4.79 [en] (X11; U; Linux)",
    "Opera/8.50 (Windows NT 5.1; U; en)",
    "Lynx/2.9.0 libwww-FM/2.14",
    "curl/8.0",
]
KNOWN = base64.b64encode(bytes(range(16))).decode()


@pytest.mark.parametrize("unlisted", ["", "modern_browser unlisted;"])
def test_browsers_are_sorted_as_in_nginx(edge, client, unlisted):
    site = f"""modern_browser msie 5.5; modern_browser gecko 1.0.0; modern_browser opera 9.0;
        modern_browser safari 413; modern_browser konqueror 3.0; {unlisted}
        ancient_browser Links Lynx netscape4; modern_browser_value new;
        return 200 $modern_browser,$ancient_browser,$msie;"""
    edge(site)
    theirs = edge.nginx(site).client("http1")
    for agent in AGENTS:
        request = "/", {"user-agent": agent}
        assert client.get(*request).text == theirs.get(*request).text, agent


def test_old_browsers_get_the_pages_that_nginx_gives_them(edge, client):
    site = "msie_refresh on; msie_padding on; location /away { return 302 http://a.test/b; }"
    edge(site)
    for each in client, edge.nginx(site).client("http1"):
        agents = [{"user-agent": agent} for agent in (MSIE, CHROME, "curl")]
        assert [each.get("/away", agent).status for agent in agents] == [200, 302, 302]
        assert 'content="0; URL=http://a.test/b"' in each.get("/away", agents[0]).text
        assert [len(each.get("/", agent).body) > 512 for agent in agents] == [True, True, False]


@pytest.mark.parametrize(
    "settings",
    [
        "userid on;",
        "userid v1; userid_service 258; userid_expires 1d; userid_p3p 'CP=\"a\"';",
        "userid on; userid_mark m; userid_expires max; userid_domain a.test; userid_path /b;"
        "userid_flags secure httponly samesite=lax;",
        "userid log;",
    ],
)
def test_ids_are_given_and_read_as_in_nginx(edge, version, settings):
    site = f"{settings} set $uid_reset $arg_reset; return 200 $uid_got,$uid_set;"

    def answers(client):
        for target, cookie in [
            ("/", ""),
            ("/", f"a=b; uid={KNOWN}"),
            ("/", f"uid={KNOWN[:22]}m="),
            ("/", "uid=short"),
            ("/?reset=1", f"uid={KNOWN}"),
        ]:
            response = client.get(target, {"cookie": cookie})
            sent = response.headers.get("set-cookie", "")
            if sent:
                raw = base64.b64decode(sent[4:26] + "==")
                words = b"".join(raw[i : i + 4][::-1] for i in range(0, 16, 4))
                assert response.text.endswith("uid=" + words.hex().upper())
            # All but the first word of a new ID is the time, or is random.
            text = re.sub(r"(,uid=(?!03020100)\w{8})\w+", r"\1", response.text)
            attributes = re.sub(r"\d\d:\d\d:\d\d", "", sent[26:])
            yield text, sent[:9], attributes, response.headers.get("p3p")

    theirs = list(answers(edge.nginx(site).client("http1")))
    assert list(answers(edge(site).client(version))) == theirs
