"""Two ACME CAs on loopback: Pebble, and a mock that can misbehave."""

import base64
import contextlib
import dataclasses
import datetime
import http.client
import http.server
import json
import os
import socket
import ssl
import subprocess
import threading

from cryptography import x509

from .certificates import PEM
from .ports import is_listening
from .process import wait_until
from .settings import TIMEOUT, peer


def served_certificate(endpoint, name="a.test"):
    """The leaf that a new handshake shows, unverified."""
    context = endpoint.tls_context("http/1.1", verify=False)
    with socket.create_connection((endpoint.address, endpoint.https_port), TIMEOUT) as plain:
        with context.wrap_socket(plain, server_hostname=name) as secure:
            return x509.load_der_x509_certificate(secure.getpeercert(binary_form=True))


def names_of(leaf):
    names = leaf.extensions.get_extension_for_class(x509.SubjectAlternativeName)
    return sorted(names.value.get_values_for_type(x509.DNSName))


class _Authority:
    """`directives` point a server at it, and `store` is then its folder in the storage."""

    def __init__(self, folder, port, ca):
        self.port, self.url = port, f"https://127.0.0.1:{port}"
        self.store = folder / "acme" / f"127.0.0.1_{port}"
        self.directives = (
            f"acme_directory {self.url}/dir; acme_ca_file {ca.path}; acme_storage {folder}/acme;"
        )

    def stored(self, name="a.test"):
        return x509.load_pem_x509_certificates((self.store / f"{name}.pem").read_bytes())[0]


class Pebble(_Authority):
    """Every name resolves to 127.0.0.1, and is validated on `http_port`.

    With `name_server`, names are looked up there instead.
    """

    def __init__(
        self, folder, free_port, ca, http_port, bad_nonces=25, name_server=None, **settings
    ):
        super().__init__(folder, free_port(), ca)
        self._log, self._processes = folder / "pebble.log", []
        dns, management, control = free_port(), free_port(), free_port()
        own = ca.issue("127.0.0.1")
        config = {
            "listenAddress": f"127.0.0.1:{self.port}",
            "managementListenAddress": f"127.0.0.1:{management}",
            "certificate": str(own.cert),
            "privateKey": str(own.key),
            "httpPort": http_port,
            "tlsPort": free_port(),
            "retryAfter": {"authz": 0, "order": 0},
        }
        (folder / "pebble.json").write_text(json.dumps({"pebble": config | settings}))
        unused = [f"-{option}=" for option in ("doh", "http01", "https01", "tlsalpn01")]
        addresses = [f"-dns01=127.0.0.1:{dns}", f"-management=127.0.0.1:{control}"]
        self._start("pebble-challtestsrv", *unused, *addresses, "-defaultIPv6=")
        self._start(
            "pebble",
            "-strict",
            f"-config={folder}/pebble.json",
            f"-dnsserver={name_server or f'127.0.0.1:{dns}'}",
            PEBBLE_VA_NOSLEEP="1",
            PEBBLE_AUTHZREUSE="0",
            PEBBLE_WFE_NONCEREJECT=str(bad_nonces),
        )
        self._listeners = [("udp", dns), ("tcp", self.port), ("tcp", management)]
        self._management, self._trusted, self.root = management, ca.path, folder / "root.pem"

    def _start(self, program, *args, **env):
        with self._log.open("ab") as log:
            options = {"env": os.environ | env, "stdout": log, "stderr": log}
            self._processes.append(subprocess.Popen([peer(program), *args], **options))

    def wait_until_ready(self):
        wait_until(lambda: all(is_listening(*each) for each in self._listeners), "Pebble", 45)
        context = ssl.create_default_context(cafile=self._trusted)
        connection = http.client.HTTPSConnection("127.0.0.1", self._management, context=context)
        with contextlib.closing(connection):
            connection.request("GET", "/roots/0")
            self.root.write_bytes(connection.getresponse().read())

    @property
    def log(self):
        return self._log.read_text()

    def trusted_by(self, endpoint):
        """The endpoint for clients that trust only what Pebble issues."""
        return dataclasses.replace(endpoint, ca_path=self.root)

    def close(self):
        for process in self._processes:
            process.kill()
            process.wait()
        print(self.log[-5000:])


def _decode(text):
    return base64.urlsafe_b64decode(text + "==")


def refusal(status, kind, **headers):
    return status, {"type": f"urn:ietf:params:acme:error:{kind}", "detail": "as told"}, headers


def stamp(seconds_from_now):
    moment = datetime.datetime.now(datetime.UTC) + datetime.timedelta(seconds=seconds_from_now)
    return moment.isoformat()


class MockCa(_Authority):
    """It checks no signature, and issues from the tests' authority.

    A step is the first segment of a path. `overrides[step](payload)` may return a reply of
    (status, body, headers) in place of the usual one. `calls` has each (step, payload).
    An entry of `orders` has its `status`, and may have its `authorization`'s, more `members`, and
    more members for its `challenge`.
    """

    def __init__(self, folder, port, ca):
        super().__init__(folder, port, ca)
        self.calls, self.overrides, self.orders, self.accounts = [], {}, [], {}
        self.days, self.window, self.issued, self.meta = 90, None, [], {}
        self._ca, own = ca, ca.issue("127.0.0.1", "ca.test")
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(own.cert, own.key)
        self._server = http.server.ThreadingHTTPServer(("127.0.0.1", port), _Handler)
        self._server.socket = context.wrap_socket(self._server.socket, server_side=True)
        self._server.answer = self._answer
        self._server.handle_error = lambda *_: None
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()

    def payloads(self, step):
        return [payload for name, payload in self.calls if name == step]

    def _answer(self, path, body):
        step, _, argument = path[1:].partition("/")
        jws = json.loads(body or "{}")
        payload = json.loads(_decode(jws.get("payload", "")) or "{}")
        self.calls.append((step, payload))
        if step == "register":
            argument = json.loads(_decode(jws["protected"]))["jwk"]["x"]
        override = self.overrides.get(step, lambda _: None)(payload)
        return override or getattr(self, f"_{step}")(argument, payload)

    def _dir(self, *_):
        steps = {"newNonce": "nonce", "newAccount": "register", "newOrder": "place"}
        steps |= {"renewalInfo": "info"} if self.window else {}
        urls = {name: f"{self.url}/{step}" for name, step in steps.items()}
        return 200, urls | {"meta": self.meta}, {}

    def _nonce(self, *_):
        return 200, b"", {}

    def _register(self, key, payload):
        if key not in self.accounts and payload.get("onlyReturnExisting"):
            return refusal(400, "accountDoesNotExist")
        account = self.accounts.setdefault(key, {"contact": payload.get("contact")})
        return 200, account, {"Location": f"{self.url}/account/{key}"}

    def _account(self, key, payload):
        self.accounts[key] |= payload
        return 200, self.accounts[key], {}

    def _place(self, _, payload):
        self.orders.append({"status": "pending"})
        number = len(self.orders) - 1
        return 201, self._order(number)[1], {"Location": f"{self.url}/order/{number}"}

    def _order(self, number, _=None):
        links = {step: f"{self.url}/{step}/{number}" for step in ("finalize", "certificate")}
        links["authorizations"] = [f"{self.url}/authorization/{number}"]
        order = self.orders[int(number)]
        return 200, {"status": order["status"]} | links | order.get("members", {}), {}

    def _authorization(self, number, _):
        url = f"{self.url}/challenge/{number}"
        challenge = {"type": "http-01", "url": url, "token": "token", "status": "pending"}
        order = self.orders[int(number)]
        challenges = [{"type": "dns-01"}, challenge | order.get("challenge", {})]
        about = {"identifier": {"type": "dns", "value": "a.test"}, "challenges": challenges}
        return 200, about | {"status": order.get("authorization", "pending")}, {}

    def _challenge(self, number, _):
        self.orders[int(number)]["status"] = "ready"
        return 200, {}, {}

    def _finalize(self, number, payload):
        request = x509.load_der_x509_csr(_decode(payload["csr"]))
        self.issued.append(self._ca.answer(request, self.days))
        self.orders[int(number)] = {"status": "valid", "leaf": self.issued[-1]}
        return self._order(number)

    def _certificate(self, number, _):
        return 200, self.orders[int(number)]["leaf"].public_bytes(PEM), {}

    def _info(self, renewal_id, _):
        self.calls.append(("renewal_id", renewal_id))
        start, end = map(stamp, self.window)
        return 200, {"suggestedWindow": {"start": start, "end": end}}, {"Retry-After": "1"}

    def close(self):
        self._server.shutdown()
        self._server.server_close()


class _Handler(http.server.BaseHTTPRequestHandler):
    def respond(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        status, content, headers = self.server.answer(self.path, body)
        content = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        usual = {"Replay-Nonce": "n", "Content-Length": len(content)}
        for name, value in (usual | headers).items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_HEAD = do_POST = respond

    def log_message(self, *_):
        pass
