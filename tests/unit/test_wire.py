"""Whatever stands before an API server may frame its answers in any lawful way, or break off anywhere."""

import queue
import random
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from socketserver import StreamRequestHandler, ThreadingTCPServer

import pytest
import urllib3

from unstale.cluster.wire import FAILURES, Response, Wire

HANG_UP = None
SIZED = b"HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\nhello"
CHUNKED = b"HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n2\r\nhe\r\n3;x=y\r\nllo\r\n0\r\nA: b\r\n\r\n"
INTERIM = b"HTTP/1.1 103 Early Hints\r\nRetry-After: 9\r\n\r\n" + SIZED
CLOSING = b"HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: 5\r\n\r\nhello"
UNSIZED = b"HTTP/1.0 200 OK\r\n\r\nhello"


class Script(StreamRequestHandler):
    def handle(self):
        self.server.connections.append(self.request)
        with suppress(OSError):
            while head := b"".join(iter(lambda: self.rfile.readline().strip(b"\r").lstrip(b"\n"), b"")):
                self.server.heads.append(head.decode().splitlines())
                for step in self.server.answer(head):
                    if step is HANG_UP:
                        return
                    self.wfile.write(step)


@pytest.fixture
def server():
    with ThreadingTCPServer(("127.0.0.1", 0), Script) as server:
        server.daemon_threads, server.connections, server.heads = True, [], []
        server.script = queue.SimpleQueue()
        server.answer = lambda head: server.script.get()
        server.url = f"http://127.0.0.1:{server.server_address[1]}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def wire(server):
    return Wire(urllib3.PoolManager(), server.url, 4)


def fetch(wire, url="/x", body=None, timeout=30):
    with wire.exchange("GET", url, {}, body, timeout) as response:
        return response.status, response.read()


class Pieces:
    def __init__(self, data, seed):
        self._data, self._chance = data, random.Random(seed)

    def recv(self, most):
        size = self._chance.choice([1, 2, 7, most])
        piece, self._data = self._data[:size], self._data[size:]
        return piece


@pytest.mark.parametrize(
    ("answer", "reusable"),
    [(SIZED, True), (CHUNKED, True), (INTERIM, True), (CLOSING, False), (UNSIZED, False)],
)
def test_an_answer_reads_the_same_wherever_it_is_cut(answer, reusable):
    for seed in range(200):
        response = Response(Pieces(answer, seed))
        response.await_head()
        body = response.read() if seed % 2 else b"".join(response.pieces())
        assert (response.status, body, response.header("Retry-After")) == (200, b"hello", "")
        assert response.reusable == reusable


@pytest.mark.parametrize("answer", [SIZED, CHUNKED, INTERIM, CLOSING])
def test_no_part_of_an_answer_passes_for_the_whole(answer):
    for length in range(len(answer)):
        response = Response(Pieces(answer[:length], length))
        with pytest.raises(ConnectionError, match="the connection closed"):
            response.read()
        assert not response.reusable


def test_a_connection_is_used_again_until_the_server_closes_it(server, wire):
    for answer in (SIZED, CHUNKED, SIZED):
        server.script.put([answer])
    assert fetch(wire) == fetch(wire) == (200, b"hello")
    [connection] = server.connections
    connection.shutdown(socket.SHUT_RDWR)
    assert fetch(wire) == (200, b"hello")
    assert len(server.connections) == 2


@pytest.mark.parametrize(
    "trouble",
    [[], [SIZED[:-2]], [SIZED[:-2], HANG_UP], [SIZED + SIZED], [b"SSH-2.0-OpenSSH\r\n"]],
    ids=["silence", "stalls", "breaks off", "two answers", "not HTTP"],
)
def test_after_trouble_the_next_request_gets_a_connection_of_its_own(server, wire, trouble):
    """Otherwise it could take the late answer about another object for its own."""
    server.script.put(trouble)
    with pytest.raises(FAILURES):
        fetch(wire, timeout=0.2)
    server.answer = lambda head: [SIZED]
    assert fetch(wire) == (200, b"hello")
    assert len(server.connections) == 2


def test_a_stream_gives_each_piece_as_it_comes_and_is_closed_when_left(server, wire):
    server.script.put([CHUNKED.partition(b"3;")[0]])
    with wire.exchange("GET", "/x", {}, None, 30) as response:
        assert next(response.pieces()) == b"he"
    server.script.put([SIZED])
    assert fetch(wire) == (200, b"hello")
    assert len(server.connections) == 2


def test_a_refusal_is_read_although_the_server_did_not_take_the_whole_request(server, wire):
    server.script.put([b"HTTP/1.1 413 Too Large\r\nContent-Length: 0\r\n\r\n", HANG_UP])
    assert fetch(wire, body=b"x" * 30_000_000) == (413, b"")


def test_each_of_many_threads_gets_the_answer_to_its_own_request(server, wire):
    server.answer = lambda head: [b"HTTP/1.1 200 OK\r\nContent-Length: 4\r\n\r\n", head.split()[1]]
    urls = [f"/{number:03}" for number in range(300)]
    with ThreadPoolExecutor(4) as pool:
        assert [body.decode() for _, body in pool.map(lambda url: fetch(wire, url), urls)] == urls
    assert len(server.connections) <= 4


def test_the_path_of_the_servers_address_comes_first_and_a_plain_proxy_gets_the_whole_url(server):
    server.answer = lambda head: [SIZED]
    fetch(Wire(urllib3.PoolManager(), f"{server.url}/k8s/clusters/c-1", 1))
    fetch(Wire(urllib3.ProxyManager(server.url), "http://[::1]:8001", 1))
    assert [head[:2] for head in server.heads] == [
        ["GET /k8s/clusters/c-1/x HTTP/1.1", f"Host: {server.url.removeprefix('http://')}"],
        ["GET http://[::1]:8001/x HTTP/1.1", "Host: [::1]:8001"],
    ]


@pytest.mark.parametrize(
    ("url", "value"), [("/a b", ""), ("/a\r\nB: c", ""), ("/a\n", ""), ("/a", "b\r\nC: d")]
)
def test_nothing_is_sent_that_would_break_out_of_its_line(server, wire, url, value):
    with pytest.raises(ValueError, match="break out"), wire.exchange("GET", url, {"A": value}, None, 30):
        pass
    assert not server.connections
