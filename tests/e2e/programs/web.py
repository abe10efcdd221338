"""Answers a GET with its COLOR. Prints the path of a POST, and acknowledges it.

The COLOR broken kills it at once, and fatal after 15 s.
"""

import os
import signal
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(os.environ.get("COLOR", "").encode())

    def do_POST(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        sys.stdout.write(f"{self.path}\n")
        self.send_response(202)
        self.end_headers()

    def log_message(self, *_):
        pass


if os.environ.get("COLOR") == "broken":
    sys.exit("a line in the log")
if os.environ.get("COLOR") == "fatal":
    signal.signal(signal.SIGALRM, lambda *_: sys.exit(3))
    signal.alarm(15)
signal.signal(signal.SIGTERM, lambda *_: sys.exit())
ThreadingHTTPServer(("", 8080), Handler).serve_forever()
