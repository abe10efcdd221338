"""Takes notifications as CloudEvents, and prints a line for each of their items."""

import json
import signal
import sys
import time
from http.server import BaseHTTPRequestHandler, HTTPServer


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        topic = self.headers["ce-type"].removeprefix("dev.unstale.")
        for item in json.loads(self.rfile.read(int(self.headers["Content-Length"])))["items"]:
            print(json.dumps({"time": time.time(), "topic": topic, **item}))
        self.send_response(204)
        self.end_headers()

    def log_message(self, *_):
        pass


signal.signal(signal.SIGTERM, lambda *_: sys.exit())
HTTPServer(("", 8080), Handler).serve_forever()
