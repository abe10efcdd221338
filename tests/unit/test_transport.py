"""What Unstale relies on in its HTTP client, against a server that follows a script."""

import gzip
import os
import queue
import resource
import signal
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from socketserver import StreamRequestHandler, ThreadingTCPServer

import pytest

from unstale.cluster.transport import HttpClient, Response, TransportError
from unstale.local.children import reserved_port
from unstale.local.waiting import wait_for

HANG_UP = object()
HELLO = Response(200, b"hello")
SIZED = b"HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\nhello"
CHUNKED = b"HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n2\r\nhe\r\n3\r\nllo\r\n0\r\n\r\n"


class Script(StreamRequestHandler):
    def handle(self):
        self.server.connections.append(self.request)
        with suppress(OSError):
            while head := [*iter(lambda: self.rfile.readline().decode().strip(), "")]:
                sizes = [int(line.split()[1]) for line in head if line.startswith("Content-Length")]
                self.server.requests.append((head, self.rfile.read(sum(sizes))))
                for step in self.server.answer(head):
                    if step is HANG_UP:
                        return
                    self.wfile.write(step)


@pytest.fixture
def server():
    with ThreadingTCPServer(("127.0.0.1", 0), Script) as server:
        server.daemon_threads, server.connections, server.requests = True, [], []
        server.script = queue.SimpleQueue()
        server.answer = lambda head: [SIZED] if server.script.empty() else server.script.get()
        server.url = f"http://127.0.0.1:{server.server_address[1]}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def client(server):
    return HttpClient(server.url, size=4)


def fetch(client, path="/x", timeout=30, **options):
    return client.request("GET", path, {}, None, timeout, **options)


def test_a_connection_is_used_again_until_the_server_closes_it(server, client):
    assert fetch(client) == fetch(client) == HELLO
    [connection] = server.connections
    connection.shutdown(socket.SHUT_RDWR)
    assert fetch(client) == HELLO
    assert len(server.connections) == 2


def test_nothing_of_one_request_goes_with_the_next(server, client):
    sent = [("PATCH", b"a\0b" * 500_000), ("GET", None), ("POST", b""), ("DELETE", b"{}"), ("DELETE", None)]
    for number, (method, body) in enumerate(sent):
        client.request(method, "/x", {f"X-{number}": ""}, body, 30)
    assert [(head[0].split()[0], body) for head, body in server.requests] == [(m, b or b"") for m, b in sent]
    assert [[line for line in head if line.startswith(("X-", "Expect"))] for head, _ in server.requests] == [
        [f"X-{number}:"] for number in range(len(sent))
    ]


@pytest.mark.parametrize(
    ("trouble", "cause"),
    [
        ([], "timed out"),
        ([HANG_UP], "the connection closed"),
        ([SIZED[:-2], HANG_UP], "the connection closed"),
        ([CHUNKED[:-5], HANG_UP], "the connection closed"),
        ([b"SSH-2.0-OpenSSH\r\n"], "HTTP"),
    ],
)
def test_after_trouble_the_next_request_gets_a_connection_of_its_own(server, client, trouble, cause):
    """Otherwise it could take the late answer about another object for its own."""
    server.script.put(trouble)
    with pytest.raises(TransportError, match=cause) as raised:
        fetch(client, timeout=1)
    assert raised.value.reached
    assert fetch(client) == HELLO
    assert len(server.connections) == 2


def test_a_request_that_was_never_sent_says_so():
    with reserved_port() as port, pytest.raises(TransportError, match=r"^Connection refused$") as raised:
        fetch(HttpClient(f"http://127.0.0.1:{port}"))
    assert not raised.value.reached


def test_a_long_answer_can_be_cut(server, client):
    server.script.put([b"HTTP/1.1 202 OK\r\n\r\n" + b"x" * 100_000])
    answer = fetch(client, most_bytes=10)
    assert (answer.status, len(answer.body) <= 10) == (202, True)
    assert fetch(client) == HELLO


def test_retry_after_is_read_and_a_redirect_is_not_followed(server, client):
    server.script.put([b"HTTP/1.1 307 Moved\r\nLocation: /y\r\nRetry-After: 8\r\nContent-Length: 0\r\n\r\n"])
    assert [fetch(client), fetch(client)] == [Response(307, b"", 8), HELLO]


def test_a_compressed_answer_is_unpacked(server):
    packed = gzip.compress(b"hello")
    server.script.put([b"HTTP/1.1 200 OK\r\nContent-Encoding: gzip\r\n\r\n" + packed, HANG_UP])
    assert fetch(HttpClient(server.url, compress=True)) == HELLO
    assert "Accept-Encoding: gzip" in server.requests[0][0]


def test_proxy_variables_are_not_read(server, monkeypatch):
    with reserved_port() as port:
        for name in ("http_proxy", "ALL_PROXY"):
            monkeypatch.setenv(name, f"http://127.0.0.1:{port}")
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name)
        assert fetch(HttpClient(server.url)) == HELLO


def test_a_stream_gives_each_piece_as_it_comes_and_says_when_it_breaks(server, client):
    server.script.put([CHUNKED.partition(b"3\r")[0]])
    with client.stream("/x", {}, 30) as (head, pieces):
        assert (head.status, next(filter(None, pieces))) == (200, b"he")
        server.connections[0].shutdown(socket.SHUT_RDWR)
        with pytest.raises(TransportError, match="the connection closed"):
            next(pieces)


def test_a_stream_that_is_refused_gives_the_whole_refusal(server, client):
    server.script.put([b"HTTP/1.1 429 No\r\nRetry-After: 3\r\nContent-Length: 2\r\n\r\n", b"no"])
    with client.stream("/x", {}, 30) as (head, pieces):
        assert (head, [*pieces]) == (Response(429, b"no", 3), [])


@pytest.mark.parametrize("start", [b"", CHUNKED.partition(b"2\r")[0]])
def test_a_silent_stream_times_out(server, client, start):
    server.script.put([start])
    with pytest.raises(TransportError, match="timed out"), client.stream("/x", {}, 1) as (_, pieces):
        b"".join(pieces)


def test_a_stream_works_in_a_process_with_very_many_open_files(server, client):
    """A watch for each kind in each of many namespaces goes past what select() can wait for."""
    if resource.getrlimit(resource.RLIMIT_NOFILE)[0] < 2000:
        pytest.skip("this process may not open enough files")
    files = [os.open(os.devnull, os.O_RDONLY) for _ in range(1100)]
    try:
        server.answer = lambda head: (bytes([each]) for each in CHUNKED)
        with client.stream("/x", {}, 30) as (_, pieces):
            assert b"".join(pieces) == b"hello"
    finally:
        for each in files:
            os.close(each)


def test_each_of_many_threads_gets_the_answer_to_its_own_request(server, client):
    server.answer = lambda head: [b"HTTP/1.1 200 OK\r\nContent-Length: 4\r\n\r\n" + head[0][4:8].encode()]
    paths = [f"/{number:03}" for number in range(300)]
    with ThreadPoolExecutor(4) as pool:
        assert [answer.body.decode() for answer in pool.map(lambda path: fetch(client, path), paths)] == paths
    assert len(server.connections) <= 4


@pytest.mark.parametrize(
    ("path", "value"), [("/a b", ""), ("/a\r\nB: c", ""), ("/a\n", ""), ("/a", "b\r\nC: d")]
)
def test_nothing_is_sent_that_would_break_out_of_its_line(server, client, path, value):
    with pytest.raises(ValueError, match="break out"):
        client.request("GET", path, {"A": value}, None, 30)
    assert not server.connections


def test_ctrl_c_ends_a_request_that_waits(server):
    server.script.put([])
    code = (
        "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "from unstale.cluster.transport import HttpClient\n"
        f"try: HttpClient({server.url!r}).request('GET', '/', {{}}, None, 600)\n"
        "except KeyboardInterrupt: print('interrupted')"
    )
    with subprocess.Popen([sys.executable, "-c", code], stdout=-1, stderr=-1, text=True) as child:
        try:
            wait_for(lambda: server.requests, "the request")
            child.send_signal(signal.SIGINT)
            assert child.communicate(timeout=60) == ("interrupted\n", "")
        finally:
            child.kill()
