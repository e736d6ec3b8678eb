"""Client certificates: who passes the handshake, what variables say, and whose site it is."""

import datetime
import hashlib
import socket
import ssl
import subprocess
import urllib.parse

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID

from harness import VERSIONS, Aborted, pki

pytestmark = pytest.mark.versions(*(version for version in VERSIONS if version != "http1"))
PEM = serialization.Encoding.PEM
DAY = datetime.timedelta(days=1)
DEMAND = "ssl_verify_client on; return 200 $ssl_client_s_dn;"


class Party:
    """A CA or a client. `cert` is a file of its certificate and the intermediates above it."""

    def __init__(self, folder, name, issuer=None, is_ca=False, days=9, usage=None):
        self.folder, self.private = folder, ec.generate_private_key(ec.SECP256R1())
        self.name = x509.Name.from_rfc4514_string(name)
        signer, now = issuer or self, datetime.datetime.now(datetime.UTC)
        public, self.serial = self.private.public_key(), x509.random_serial_number()
        builder = x509.CertificateBuilder(
            signer.name, self.name, public, self.serial, now - 9 * DAY, now + days * DAY
        )
        for extension in filter(
            None,
            [
                x509.BasicConstraints(is_ca, None),
                x509.SubjectKeyIdentifier.from_public_key(public),
                signer.identifier(),
                is_ca and x509.KeyUsage(True, False, False, False, False, True, True, False, False),
                usage and x509.ExtendedKeyUsage([usage]),
            ],
        ):
            builder = builder.add_extension(extension, False)
        self.own = builder.sign(signer.private, hashes.SHA256())
        self.pem = self.own.public_bytes(PEM)
        self.chain = self.pem + issuer.chain if issuer else b""
        self.cert, self.key = folder / f"{self.serial}.pem", folder / f"{self.serial}.key"
        self.cert.write_bytes(self.chain or self.pem)
        plain = serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        self.key.write_bytes(self.private.private_bytes(PEM, *plain))

    def identifier(self):
        return x509.AuthorityKeyIdentifier.from_issuer_public_key(self.private.public_key())

    def issue(self, name, **options):
        return Party(self.folder, name, self, **options)

    def without_chain(self):
        self.cert.write_bytes(self.pem)
        return self

    def revoke(self, *parties, days=9):
        now = datetime.datetime.now(datetime.UTC)
        revoked = [x509.RevokedCertificateBuilder(p.serial, now - DAY).build() for p in parties]
        builder = x509.CertificateRevocationListBuilder(
            self.name, now - 9 * DAY, now + days * DAY, [], revoked
        ).add_extension(self.identifier(), False)
        return builder.sign(self.private, hashes.SHA256()).public_bytes(PEM)


@pytest.fixture
def root(folder):
    return Party(folder, "CN=Root,O=Example", is_ca=True)


def outcome(server, version, certificate=None, host="localhost", headers=()):
    """The status and the body, or None if the handshake fails."""
    try:
        response = server.client(version, certificate=certificate, host=host).get("/", headers)
    except (Aborted, OSError):
        return None
    return response.text if response.status == 200 else response.status


@pytest.mark.parametrize("mode, status", [("on", 403), ("optional", 200)])
def test_a_plain_listener_is_no_way_around_a_required_certificate(edge, write, root, mode, status):
    write("html/file", "secret")
    client = edge(
        f"""ssl_client_certificate {root.cert}; ssl_verify_client {mode};
        server {{
            @listen@
            location /reply {{ return 200 secret; }}
            location /moved {{ return 301 https://$host/; }}
            location /health {{ require_client_cert off; return 200; }}
        }}
        server {{ listen 127.0.0.1:@http_port@; server_name open.test; return 200; }}"""
    ).client("http1")
    assert client.get("/file").status == client.get("/reply").status == status
    assert (client.get("/moved").status, client.get("/health").status) == (301, 200)
    assert client.get("/", {"host": "open.test"}).status == 200


def test_a_certificate_is_required_though_only_a_later_site_says_ssl(edge, ca, root):
    own = ca.issue("a.test").directives
    client = edge(
        f"""server {{
            listen 127.0.0.1:@http_port@; listen 127.0.0.1:@https_port@; {own}
            ssl_client_certificate {root.cert}; ssl_verify_client on;
            location / {{ return 200 secret; }}
        }}
        server {{ listen 127.0.0.1:@https_port@ ssl; server_name b.test; {own} }}"""
    ).client("http1")
    assert client.get("/").status == 403


@pytest.mark.parametrize("mode", ["on", "optional"])
def test_only_a_valid_certificate_passes_the_handshake(edge, version, folder, root, mode):
    server = edge(
        f"ssl_client_certificate {root.cert}; ssl_verify_client {mode};"
        "return 200 $ssl_client_verify;"
    )
    leaf = root.issue("CN=ann", usage=ExtendedKeyUsageOID.CLIENT_AUTH)
    joined = root.issue("OU=a+OU=b")
    for good in (leaf, joined, root.issue("CN=Branch", is_ca=True).issue("CN=bob")):
        assert outcome(server, version, good) == "SUCCESS"
    assert outcome(server, version) == ("NONE" if mode == "optional" else None)
    bad = {
        "expired": root.issue("CN=ann", days=-1),
        "foreign": Party(folder, "CN=Root,O=Example", is_ca=True).issue("CN=ann"),
        "self-signed": Party(folder, "CN=ann"),
        "for servers": root.issue("CN=ann", usage=ExtendedKeyUsageOID.SERVER_AUTH),
        "from a leaf": leaf.issue("CN=admin"),
    }
    assert {name: outcome(server, version, each) for name, each in bad.items()} == dict.fromkeys(
        bad
    )


def test_variables_describe_the_certificate(edge, version, root):
    name = r"CN=ann\,CN=root\0D\C3\A9,OU=a,OU=b,2.5.4.65=x,O=\ Example"
    ann = root.issue(name.replace(r"\0D\C3\A9", "\r\u00e9"))
    parts = ("s_dn", "i_dn", "serial", "fingerprint", "escaped_cert")
    server = edge(
        f"""ssl_client_certificate {root.cert}; ssl_verify_client optional;
        return 200 "{'|'.join(f'$ssl_client_{part}' for part in parts)}";"""
    )
    subject, issuer, serial, fingerprint, escaped = outcome(server, version, ann).split("|")
    assert subject == r"CN=ann\,CN=root\0D\C3\A9,OU=a,OU=b,2.5.4.65=#0C0178,O=\ Example"
    assert (issuer, serial.lstrip("0")) == ("CN=Root,O=Example", f"{ann.serial:X}")
    assert fingerprint == hashlib.sha1(ann.own.public_bytes(serialization.Encoding.DER)).hexdigest()
    assert urllib.parse.unquote_to_bytes(escaped) == ann.pem
    assert outcome(server, version) == "||||"


def test_revoked_certificates_and_their_issue_are_refused(edge, version, root, write):
    branches = [root.issue(f"CN=Branch {n}", is_ca=True) for n in range(3)]
    good, lost, unlisted = branches
    ann, bob, eve = root.issue("CN=ann"), root.issue("CN=bob"), good.issue("CN=eve")
    write("cas", root.pem + b"".join(branch.pem for branch in branches))
    write("crl", root.revoke(bob, lost) + good.revoke(eve) + lost.revoke())
    server = edge(
        "ssl_client_certificate cas; ssl_crl crl; ssl_verify_client optional; return 200 in;"
    )
    for party in (ann, good.issue("CN=cy"), good.issue("CN=cy").without_chain(), None):
        assert outcome(server, version, party) == "in"
    bad = {"revoked": bob, "revoked by a branch": eve}
    for name, branch in {"lost": lost, "unlisted": unlisted}.items():
        bad[name] = branch.issue("CN=x")
        bad[f"{name}, alone"] = branch.issue("CN=x").without_chain()
    assert {name: outcome(server, version, each) for name, each in bad.items()} == dict.fromkeys(
        bad
    )


def test_an_intermediate_from_the_client_does_not_escape_revocation(edge, version, root, write):
    lost = root.issue("CN=Lost", is_ca=True)
    write("crl", root.revoke(lost))
    server = edge(
        f"ssl_client_certificate {root.cert}; ssl_crl crl; ssl_verify_client on; return 200 in;"
    )
    assert outcome(server, version, root.issue("CN=ann")) == "in"
    assert outcome(server, version, lost.issue("CN=eve")) is None


def test_a_stale_revocation_list_gets_a_warning_and_admits_nobody(edge, version, root, write):
    write("crl", root.revoke(days=-1))
    server = edge(f"ssl_client_certificate {root.cert}; ssl_crl crl; ssl_verify_client on;")
    assert "out of date" in server.stderr and outcome(server, version, root.issue("CN=ann")) is None


def test_a_list_for_one_distribution_point_is_used(edge, version, folder, write):
    root = pki.root("Root")
    ann, bob = (root.issue(name, pki.distribution_point("http://a.test/1")) for name in "ab")
    for_cas = root.revoke([], pki.issuing_point(None, 2))
    write("crl", for_cas + root.revoke([bob], pki.issuing_point("http://a.test/1", 1)))
    server = edge(f"ssl_client_certificate {root.save(folder).cert}; ssl_crl crl; {DEMAND}")
    assert [outcome(server, version, each.save(folder)) for each in (ann, bob)] == ["CN=a", None]


def test_the_check_warns_of_lists_that_leave_out_the_trusted_ca(edge, write):
    def warnings(trusted, lists):
        write("cas", trusted)
        write("crl", lists)
        done = edge.run("-t", config=f"ssl_client_certificate cas; ssl_crl crl; {DEMAND}")
        assert done.returncode == 0
        return done.stderr

    root = pki.root("Root")
    branch, for_leaves = root.branch("Branch"), root.revoke([], pki.issuing_point(None, 1))
    assert "none of its revocation lists covers it" in warnings(root.pem, for_leaves)
    assert "trust its root" in warnings(branch.marked([pki.ANY_USE]), branch.revoke())
    assert "admit nobody" not in warnings(root.pem + branch.pem, for_leaves + root.revoke())


def test_a_pinned_certificate_admits_itself_and_signs_for_nobody(edge, version, folder):
    pinned = pki.Party("ann", None, pki.basic_constraints(False))
    server = edge(f"ssl_client_certificate {pinned.save(folder).cert}; {DEMAND}")
    assert outcome(server, version, pinned.save(folder)) == "CN=ann"
    for chain in ((), (pinned,)):
        assert outcome(server, version, pinned.issue("admin").save(folder, *chain)) is None


def test_one_client_s_intermediate_does_not_help_another(edge, version, folder):
    root = pki.root("Root")
    branch = root.branch("Branch")
    server = edge(f"ssl_client_certificate {root.save(folder).cert}; {DEMAND}")
    alone, whole = branch.issue("bob").save(folder), branch.issue("ann").save(folder, branch)
    outcomes = [outcome(server, version, each) for each in (alone, whole, alone)]
    assert outcomes == [None, "CN=ann", None]


def test_the_depth_counts_intermediates_in_any_order(edge, version, folder):
    root = pki.root("Root")
    upper = root.branch("Upper")
    lower = upper.branch("Lower")
    clients = [
        root.issue("a").save(folder),
        upper.issue("a").save(folder, root, upper),
        lower.issue("a").save(folder, upper, root, lower),
    ]
    config = f"ssl_client_certificate {root.save(folder).cert}; {DEMAND}"
    server = edge(config)
    for setting, admitted in (("", 3), ("ssl_verify_depth 1;", 2), ("ssl_verify_depth 0;", 1)):
        assert server.reload(config + setting)
        outcomes = [outcome(server, version, each) for each in clients]
        assert outcomes == ["CN=a"] * admitted + [None] * (3 - admitted)


def test_an_intermediate_is_an_anchor_only_when_marked(edge, version, folder, write):
    root = pki.root("Root")
    branch, sibling = root.branch("Branch"), root.branch("Sibling")
    ann, eve = branch.issue("ann").save(folder), sibling.issue("eve").save(folder, sibling, root)
    write("cas", branch.pem)
    server = edge(f"ssl_client_certificate cas; {DEMAND}")
    assert "add its root" in server.stderr and outcome(server, version, ann) is None
    mark = ["openssl", "x509", "-addtrust", "anyExtendedKeyUsage", "-trustout"]
    write("cas", subprocess.check_output(mark, input=branch.pem))
    assert server.reload()
    assert [outcome(server, version, each) for each in (ann, eve)] == ["CN=ann", None]


def test_trusted_certificates_alone_verify_clients(edge, version, root):
    server = edge(f"ssl_trusted_certificate {root.cert}; {DEMAND}")
    assert outcome(server, version, root.issue("CN=ann")) == "CN=ann"
    assert outcome(server, version) is None


@pytest.mark.parametrize("has_ca", [True, False])
def test_optional_no_ca_admits_strangers_and_says_so(edge, version, folder, root, has_ca):
    server = edge(
        f"ssl_client_certificate {root.cert};" * has_ca
        + 'ssl_verify_client optional_no_ca; return 200 "$ssl_client_s_dn $ssl_client_verify";'
    )
    known = outcome(server, version, root.issue("CN=ann"))
    assert known.startswith("CN=ann SUCCESS" if has_ca else "CN=ann FAILED:")
    stranger = outcome(server, version, Party(folder, "CN=bob"))
    assert stranger.startswith("CN=bob FAILED:") and "self-signed" in stranger
    assert outcome(server, version) == " NONE"
    assert outcome(server, version, Party(folder, "CN=bob", days=-1)) is None


def test_a_request_for_another_site_than_the_handshake_s_is_misdirected(
    edge, version, folder, root
):
    other = Party(folder, "CN=Other", is_ca=True)
    server = edge(
        f"""server {{ @listen@ return 200 "open $ssl_client_verify"; }}
        server {{ @listen@ server_name a.test; ssl_client_certificate {root.cert};
            ssl_verify_client on; return 200 a; }}
        server {{ @listen@ server_name b.test; ssl_client_certificate {other.cert};
            ssl_verify_client optional; location / {{ return 200 b; }} }}"""
    )
    ann, bob = root.issue("CN=ann"), other.issue("CN=bob")
    for certificate, name, host, expected in [
        (ann, "a.test", "A.test", "a"),
        (bob, "b.test", "b.test", "b"),
        (bob, "a.test", "a.test", None),
        (bob, "b.test", "a.test", 421),
        (ann, "a.test", "b.test", 421),
        (ann, "localhost", "a.test", 421),
        (ann, "127.0.0.1", "a.test", 421),
        (ann, "a.test", "localhost", "open NONE"),
    ]:
        assert outcome(server, version, certificate, name, {"host": host}) == expected, (name, host)


def visit(endpoint, context, name, session=None):
    """The body, and the session to resume."""
    plain = socket.create_connection((endpoint.address, endpoint.https_port), 15)
    with context.wrap_socket(plain, server_hostname=name, session=session) as tls:
        tls.sendall(f"GET / HTTP/1.1\r\nHost: {name}\r\n\r\n".encode())
        return tls.recv(4096).split(b"\r\n\r\n")[1], tls.session


@pytest.mark.parametrize("protocol", ["TLSv1_2", "TLSv1_3"])
def test_no_ticket_stands_in_for_a_certificate(edge, endpoint, root, protocol):
    edge(
        f"""ssl_protocols TLSv1.2 TLSv1.3; server {{ @listen@ return 200 $ssl_session_reused; }}
        server {{ @listen@ server_name a.test; ssl_client_certificate {root.cert};
            ssl_verify_client optional; return 200 $ssl_session_reused$ssl_client_verify; }}"""
    )
    context = endpoint.tls_context("http/1.1", root.issue("CN=ann"))
    context.maximum_version = ssl.TLSVersion[protocol]

    _, ticket = visit(endpoint, context, "localhost")
    assert visit(endpoint, context, "localhost", ticket)[0] == b"r"
    answer, session = visit(endpoint, context, "a.test", ticket)
    assert answer == visit(endpoint, context, "a.test", session)[0] == b".SUCCESS"


@pytest.mark.parametrize("protocol", ["TLSv1_2", "TLSv1_3"])
def test_no_ticket_outlasts_a_new_demand_for_certificates(edge, endpoint, root, protocol):
    site = "ssl_protocols TLSv1.2 TLSv1.3; return 200 $ssl_session_reused$ssl_client_verify;"
    server = edge(site)
    context = endpoint.tls_context("http/1.1", root.issue("CN=ann"))
    context.maximum_version = ssl.TLSVersion[protocol]
    _, ticket = visit(endpoint, context, "localhost")
    assert server.reload() and visit(endpoint, context, "localhost", ticket)[0] == b"rNONE"
    assert server.reload(f"ssl_client_certificate {root.cert}; ssl_verify_client on; {site}")
    assert visit(endpoint, context, "localhost", ticket)[0] == b".SUCCESS"


def test_a_stranger_s_certificate_does_not_meet_the_guard(edge, version, folder, root):
    server = edge(
        f"""ssl_client_certificate {root.cert}; ssl_verify_client optional_no_ca;
        location / {{ require_client_cert on; return 200 in; }}"""
    )
    assert outcome(server, version, root.issue("CN=ann")) == "in"
    assert outcome(server, version, Party(folder, "CN=ann")) == 403
