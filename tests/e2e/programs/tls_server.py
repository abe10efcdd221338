"""Shakes hands with the certificate that it found at its start."""

import signal
import socketserver
import ssl
import threading
from contextlib import suppress

context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
context.load_cert_chain("/mnt/secret-serving/tls.crt", "/mnt/secret-serving/tls.key")


class Handler(socketserver.BaseRequestHandler):
    def handle(self):
        with suppress(OSError), context.wrap_socket(self.request, server_side=True) as connection:
            connection.sendall(b"hello")


server = socketserver.ThreadingTCPServer(("", 8443), Handler)
# It serves on until kube-proxy has surely stopped sending connections here.
signal.signal(signal.SIGTERM, lambda *_: threading.Timer(10, server.shutdown).start())
server.serve_forever()
