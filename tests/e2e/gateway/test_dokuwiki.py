"""A real PHP application, used in Chromium from its installer on."""

import shutil
import subprocess

import pytest

from harness import SOURCE
from harness.applications import php_fpm
from harness.browser import driving
from harness.settings import WINDOWS

CLOSED = "root @folder@/wiki; location ~ ^/(conf|data|bin|inc)/ { deny all; }"
ONE_LINE = "php_fastcgi @php@ front_controller=/doku.php;"
NGINX_WAY = r"""
index doku.php;
location / { try_files $uri $uri/ /doku.php$is_args$args; }
location ~ \.php$ { include snippets/fastcgi-php.conf; fastcgi_pass @php@; }
"""
PASSWORD = "correct horse"
INSTALLATION = {
    "d[title]": "Notes",
    "d[superuser]": "ann",
    "d[fullname]": "Ann",
    "d[email]": "ann@example.test",
    "d[password]": PASSWORD,
    "d[confirm]": PASSWORD,
    "d[policy]": "2",  # Only those who have logged in may read.
}


@pytest.mark.timeout(300)
@pytest.mark.usefixtures("debian_files")
@pytest.mark.parametrize("config", [ONE_LINE, NGINX_WAY], ids=["php_fastcgi", "nginx way"])
def test_install_log_in_and_save_a_page(edge, folder, free_port, config):
    source = subprocess.check_output([SOURCE / "scripts/peers", "wiki"], text=True).strip()
    shutil.copytree(source, folder / "wiki")
    # It would otherwise ask its makers' site for news, and send them statistics.
    with (folder / "wiki/conf/dokuwiki.php").open("a") as defaults:
        defaults.write("\n$conf['updatecheck'] = 0; $conf['dnslookups'] = 0;\n")
    shutil.rmtree(folder / "wiki/lib/plugins/popularity")
    socket = f"127.0.0.1:{free_port()}" if WINDOWS else f"{folder}/php.sock"
    server = edge(CLOSED + config, php=socket if WINDOWS else f"unix:{socket}")
    site = f"https://127.0.0.1:{server.endpoint.https_port}"

    with php_fpm(folder, socket, "ctype", "xml"), driving(folder, server.values["cert"]) as tab:
        assert "DokuWiki Installer" in tab.visit(f"{site}/install.php")
        assert "successfully" in tab.submit("button[name=submit]", INSTALLATION)

        assert "Permission Denied" in tab.visit(f"{site}/doku.php?id=plan")
        assert "Logged in as" in tab.submit("#dw__login button", {"u": "ann", "p": PASSWORD})

        tab.visit(f"{site}/doku.php?id=plan&do=edit")
        assert "Grüße & 100%" in tab.submit("#edbtn__save", {"wikitext": "**Grüße** & 100%"})
        assert tab.evaluate("getComputedStyle(document.body).margin") == "0px"

    assert (folder / "wiki/data/pages/plan.txt").read_text() == "**Grüße** & 100%"
    assert server.client("h2").get("/conf/users.auth.php").status == 403
