"""Each way in which a kubeconfig can reach and trust the real API server."""

import base64
import json
import select
import socket
import ssl
import threading
from contextlib import contextmanager, suppress
from socketserver import BaseRequestHandler, ThreadingTCPServer

import pytest
from urllib3.exceptions import InsecureRequestWarning

from unstale.cluster.api import Api
from unstale.cluster.client import Cluster, Query
from unstale.cluster.connection import Connection
from unstale.local.certificates import make_ca
from unstale.local.samples import config_map
from unstale.model.errors import Unavailable
from unstale.model.kinds import CONFIG_MAP
from unstale.model.refs import Ref, namespace_ref

DEFAULT = namespace_ref("default")
AUTHORITY = "certificate-authority-data"


@pytest.fixture
def connect(plane, tmp_path, monkeypatch):
    """The admin's kubeconfig, with other settings for its cluster or user. None removes one."""
    for name in ("no_proxy", "NO_PROXY", "http_proxy", "HTTP_PROXY", "https_proxy", "HTTPS_PROXY"):
        monkeypatch.delenv(name, raising=False)

    def with_settings(settings, user=None):
        config = json.loads(plane.kubeconfig.read_text())
        entry = config["clusters"][0]
        entry["cluster"] = {key: value for key, value in (entry["cluster"] | settings).items() if value}
        config["users"][0]["user"] |= user or {}
        (path := tmp_path / "config").write_text(json.dumps(config))
        return Cluster(Api(Connection(str(path)), attempts=1))

    return with_settings


@contextmanager
def relay(plane, admit):
    """Passes bytes to and from the API server. `admit` takes each new connection and returns the two ends."""

    class Handler(BaseRequestHandler):
        def handle(self):
            upstream = socket.create_connection(("127.0.0.1", int(plane.url.rpartition(":")[2])))
            with upstream, suppress(OSError):
                near, far = admit(self.request, upstream)
                with near, far:
                    while data := (ready := select.select([near, far], [], [])[0][0]).recv(65536):
                        (far if ready is near else near).sendall(data)

    with ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"127.0.0.1:{server.server_address[1]}"
        finally:
            server.shutdown()


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({AUTHORITY: base64.b64encode(make_ca("other")).decode()}, "self.signed certificate"),
        ({AUTHORITY: None}, "self.signed certificate"),
        ({"tls-server-name": "other.example"}, "mismatch"),
    ],
)
def test_a_server_that_is_not_the_one_named_is_refused(connect, settings, cause):
    with pytest.raises(Unavailable, match=f"certificate verify failed.*{cause}"):
        connect(settings).get(DEFAULT)


def test_the_server_may_be_checked_under_another_of_its_names(connect):
    assert connect({"tls-server-name": "kubernetes.default.svc"}).get(DEFAULT)


def test_skipping_the_check_works_and_warns(connect):
    with pytest.warns(InsecureRequestWarning):
        assert connect({AUTHORITY: None, "insecure-skip-tls-verify": True}).get(DEFAULT)


def test_a_slash_after_the_address_changes_nothing(connect, plane):
    assert connect({"server": f"{plane.url}/"}).get(DEFAULT)


@pytest.mark.parametrize("token", ["hunter2\r\nImpersonate-User: x", "hunter2\nmore", "hunter2\u200b"])
def test_a_damaged_token_is_named_but_neither_sent_nor_quoted(connect, token):
    with pytest.raises(Unavailable, match="the token holds") as raised:
        connect({}, {"token": token}).get(DEFAULT)
    assert "hunter2" not in str(raised.value)


def test_reads_writes_and_watches_share_one_tunnel_through_a_proxy(connect, plane, team):
    asked = []

    def tunnel(near, far):
        asked.append(near.recv(65536).decode())
        near.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
        return near, far

    with relay(plane, tunnel) as address:
        cluster, query = connect({"proxy-url": f"http://{address}"}), Query(CONFIG_MAP, team, "through")
        version = next(cluster.pages(query)).version
        made = config_map(team, "x", {"k": "v" * 500_000}, labels={"through": "proxy"})
        ref = cluster.create(Ref(CONFIG_MAP, team, "x"), made).ref
        assert cluster.get(ref).data == {"k": b"v" * 500_000}
        assert next(cluster.watch(query, version, 30)).object.ref == ref
    [request] = asked
    assert request.startswith(f"CONNECT {plane.url.removeprefix('https://')} ")
    assert "Bearer" not in request


def test_a_proxy_that_refuses_is_not_gone_around(connect, plane):
    def refuse(near, far):
        near.recv(65536)
        near.sendall(b"HTTP/1.1 403 Forbidden\r\n\r\n")
        raise OSError

    with relay(plane, refuse) as address, pytest.raises(Unavailable, match="403 Forbidden"):
        connect({"proxy-url": f"http://{address}"}).get(DEFAULT)


def test_a_client_certificate_is_presented(connect, plane):
    certificate, key = plane.folder / "ca.crt", plane.folder / "server.key"
    demanding = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=certificate)
    demanding.load_cert_chain(certificate, key)
    demanding.verify_mode = ssl.CERT_REQUIRED
    # Under TLS 1.3 a socket also becomes readable for session tickets, on which the relay would hang.
    onward = ssl.create_default_context(cafile=certificate)
    onward.maximum_version = ssl.TLSVersion.TLSv1_2

    def terminate(near, far):
        return demanding.wrap_socket(near, server_side=True), onward.wrap_socket(
            far, server_hostname="localhost"
        )

    with relay(plane, terminate) as address:
        server = {"server": f"https://{address}"}
        assert connect(server, {"client-certificate": str(certificate), "client-key": str(key)}).get(DEFAULT)
        with pytest.raises(Unavailable, match="cannot reach"):
            connect(server).get(DEFAULT)
