"""Loopback stand-ins for what surrounds an API server: other clusters, proxies, issuers and webhooks."""

import base64
import json
import select
import socket
import ssl
import threading
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler
from ipaddress import ip_address
from socketserver import StreamRequestHandler, ThreadingTCPServer

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat


class Certificate:
    """Without keyUsage or key identifiers, as MicroK8s and older EKS make them."""

    def __init__(self, name, issuer=None, *, ca=False):
        self.private, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
        self.name, issuer = x509.Name.from_rfc4514_string(f"CN={name}"), issuer or self
        hosts = [x509.IPAddress(ip_address("127.0.0.1")), x509.DNSName("localhost")]
        self.pem = (
            x509.CertificateBuilder(issuer.name, self.name, self.private.public_key(), 1 + id(self))
            .not_valid_before(now - timedelta(days=1))
            .not_valid_after(now + timedelta(days=1))
            .add_extension(x509.BasicConstraints(ca=ca, path_length=None), critical=True)
            .add_extension(x509.SubjectAlternativeName(hosts), critical=False)
            .sign(issuer.private, hashes.SHA256())
        ).public_bytes(Encoding.PEM)
        self.key = self.private.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())

    def server_context(self, folder, clients=None):
        (file := folder / f"{id(self)}.pem").write_bytes(self.pem + self.key)
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(file)
        if clients:
            context.load_verify_locations(cadata=clients.pem.decode())
            context.verify_mode = ssl.CERT_OPTIONAL
        return context


def b64(data):
    return base64.b64encode(data).decode()


@contextmanager
def _serving(handler, tls):
    class Server(ThreadingTCPServer):
        daemon_threads = True

        def finish_request(self, request, address):
            # Many clients here are meant to refuse the certificate, or to hang up.
            with suppress(OSError), tls.wrap_socket(request, server_side=True) if tls else request as peer:
                handler(peer, address, self)

    with Server(("127.0.0.1", 0), handler) as server:
        server.seen, server.port = [], server.server_address[1]
        server.url = f"{'https' if tls else 'http'}://127.0.0.1:{server.port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


@dataclass(frozen=True)
class Request:
    method: str
    path: str
    headers: object
    body: bytes
    # The common name of the client's certificate.
    client: str


def web_server(answer, tls=None):
    """`answer(request)` gives a status, a body (bytes, or a value for JSON) and perhaps headers."""

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def do_GET(self):
            certificate = tls and self.connection.getpeercert()
            client = certificate["subject"][0][0][1] if certificate else ""
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            self.server.seen.append(request := Request(self.command, self.path, self.headers, body, client))
            status, body, *headers = answer(request)
            data = body if isinstance(body, bytes) else json.dumps(body).encode()
            self.send_response(status)
            usual = {"Content-Type": "application/json", "Content-Length": len(data)}
            for name, value in (usual | dict(*headers)).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(data)

        do_POST = do_PATCH = do_DELETE = do_GET

        def log_message(self, *arguments):
            pass

    return _serving(Handler, tls)


def whoami(request):
    """Answers a SelfSubjectReview, with the credentials that came as the user's name."""
    name = request.headers.get("Authorization") or request.client or "anonymous"
    review = {"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"}
    return 201, review | {"status": {"userInfo": {"username": name}}}


def proxy_to(port, tls=None):
    """An HTTP and SOCKS5 proxy. Whatever it is asked for, it connects to this port on loopback.

    `seen` holds the protocol, the address asked for and the login of each tunnel.
    """

    class Handler(StreamRequestHandler):
        def handle(self):
            self.socks() if self.rfile.peek(1)[:1] == b"\x05" else self.connect()
            near = self.connection
            with socket.create_connection(("127.0.0.1", port)) as far:
                while data := (ready := select.select([near, far], [], [])[0][0]).recv(65536):
                    (far if ready is near else near).sendall(data)

        def connect(self):
            first, *lines = iter(lambda: self.rfile.readline().decode().strip(), "")
            logins = [base64.b64decode(each.split()[-1]) for each in lines if "Authorization" in each]
            self.server.seen.append(("http", first.split()[1], b"".join(logins).decode()))
            self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")

        def socks(self):
            read, login = self.rfile.read, ""
            if 2 in read(read(2)[1]):
                self.wfile.write(b"\x05\x02")
                login = f"{read(read(2)[1]).decode()}:{read(read(1)[0]).decode()}"
                self.wfile.write(b"\x01\x00")
            else:
                self.wfile.write(b"\x05\x00")
            host = read(read(1)[0]).decode() if read(4)[3] == 3 else ip_address(read(4))
            self.server.seen.append(("socks5", f"{host}:{int.from_bytes(read(2))}", login))
            self.wfile.write(b"\x05\x00\x00\x01" + bytes(6))

    return _serving(Handler, tls)


def kubeconfig(cluster, user, name="c", namespace=None):
    context = {"cluster": name, "user": name} | ({"namespace": namespace} if namespace else {})
    return {
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": name, "cluster": cluster}],
        "users": [{"name": name, "user": user}],
        "contexts": [{"name": name, "context": context}],
        "current-context": name,
    }
