"""The content of an object, and what is remembered about it."""

import base64
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import pytest

from unstale.contract.inputs import certificates_in, only_certificates
from unstale.formats import pem
from unstale.local.certificates import make_ca
from unstale.model.kinds import CLUSTER_TRUST_BUNDLE, CONFIG_MAP, SECRET
from unstale.model.objects import Data, KubeObject
from unstale.model.refs import Ref


@pytest.mark.parametrize(
    ("kind", "body", "expected"),
    [
        (CONFIG_MAP, {}, {}),
        (CONFIG_MAP, {"data": {"a": "é", "b": "", "removed": None}}, {"a": "é".encode(), "b": b""}),
        (CONFIG_MAP, {"data": {"a": "/w=="}, "binaryData": {"b": "/w=="}}, {"a": b"/w==", "b": b"\xff"}),
        (SECRET, {"data": {"a": "/w==", "empty": None}}, {"a": b"\xff", "empty": b""}),
        (CLUSTER_TRUST_BUNDLE, {"spec": {"trustBundle": "pem"}}, {"trustBundle": b"pem"}),
        (CLUSTER_TRUST_BUNDLE, {"spec": {}}, {}),
    ],
)
def test_data_reads_as_bytes_by_key(kind, body, expected):
    data = Data(kind, body)
    assert (dict(data), len(data)) == (expected, len(expected))
    assert [key for key in (*expected, "removed") if key in data] == [*expected]


def test_a_decoded_value_is_not_kept():
    size = 100_000
    found = KubeObject(Ref(SECRET, "shop", "large"), {"data": {"a": base64.b64encode(bytes(size)).decode()}})
    tracemalloc.start()
    try:
        assert len(found.data["a"]) == size
        assert tracemalloc.get_traced_memory()[0] < size
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("asks_the_object", [False, True])
def test_the_threads_of_a_fan_out_parse_a_new_bundle_once(monkeypatch, asks_the_object):
    bundle = make_ca("New") + pem.render_bundle(pem.public_roots())
    found = KubeObject(Ref(CONFIG_MAP, "shop", "roots"), {"data": {"ca.crt": bundle.decode()}})
    parsed, parse, start = [], pem.certificate_from_der, threading.Barrier(8)
    monkeypatch.setattr(pem, "certificate_from_der", lambda der: parsed.append(der) or parse(der))

    def ask(_):
        start.wait()
        return only_certificates(found) if asks_the_object else certificates_in(found.ref, found, "ca.crt")

    with ThreadPoolExecutor(start.parties) as pool:
        answers = [*pool.map(ask, range(start.parties))]
    assert len(parsed) == len(pem.public_roots()) + 1
    assert all(each is answers[0] for each in answers)
