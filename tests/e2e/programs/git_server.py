"""Serves a Git repository at any path. A POST to PATH/commit with a map of files makes them its only commit."""

import gzip
import hashlib
import json
import signal
import sys
import zlib
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

TYPES = {"commit": 1, "tree": 2, "blob": 3}
CAPABILITIES = "multi_ack_detailed shallow symref=HEAD:refs/heads/main"
# All repositories share their objects, and a client gets them all.
objects, heads = {}, {}


def store(kind, content):
    name = hashlib.sha1(f"{kind} {len(content)}\0".encode() + content).digest()
    header, size = [TYPES[kind] << 4 | len(content) & 15], len(content) >> 4
    while size:
        header[-1] |= 128
        header.append(size & 127)
        size >>= 7
    objects[name] = bytes(header) + zlib.compress(content)
    return name


def tree(files):
    entries = []
    for name in sorted({"".join(path.partition("/")[:2]) for path in files}):
        if name.endswith("/"):
            inside = {path.removeprefix(name): text for path, text in files.items() if path.startswith(name)}
            entries.append(f"40000 {name[:-1]}\0".encode() + tree(inside))
        else:
            entries.append(f"100644 {name}\0".encode() + store("blob", files[name].encode()))
    return store("tree", b"".join(entries))


def line(text):
    return f"{len(text) + 4:04x}{text}".encode()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        if not (head := heads.get(self.path.partition("/info/refs")[0])):
            return self.send_error(404)
        refs = line(f"{head} HEAD\0{CAPABILITIES}\n") + line(f"{head} refs/heads/main\n")
        return self.answer(line("# service=git-upload-pack\n") + b"0000" + refs + b"0000", "advertisement")

    def do_POST(self):
        body, (repository, _, verb) = self.body(), self.path.rpartition("/")
        if verb == "commit":
            who = "Test <test@example.com> 1700000000 +0000"
            text = f"tree {tree(json.loads(body)).hex()}\nauthor {who}\ncommitter {who}\n\n{len(objects)}\n"
            heads[repository] = store("commit", text.encode()).hex()
            return self.answer(heads[repository].encode())
        stored = [*objects.values()]
        pack = b"PACK\0\0\0\2" + len(stored).to_bytes(4) + b"".join(stored)
        # No commit has a parent, so the list of those whose history is cut short is empty.
        start = b"0000" * (b"deepen" in body) + line("NAK\n")
        return self.answer(start + (pack + hashlib.sha1(pack).digest()) * (b"done" in body))

    def body(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        while self.headers["Transfer-Encoding"] and (size := int(self.rfile.readline(), 16)):
            body += self.rfile.read(size + 2)[:-2]
        return gzip.decompress(body) if self.headers["Content-Encoding"] == "gzip" else body

    def answer(self, body, kind="result"):
        self.send_response(200)
        self.send_header("Content-Type", f"application/x-git-upload-pack-{kind}")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


signal.signal(signal.SIGTERM, lambda *_: sys.exit())
ThreadingHTTPServer(("", 8080), Handler).serve_forever()
