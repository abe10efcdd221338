"""The content of an object, and what is remembered about it."""

import base64
import tracemalloc

import pytest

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


def test_those_who_ask_an_object_at_the_same_time_share_one_answer():
    found, earlier = KubeObject(Ref(SECRET, "shop", "large"), {}), []

    def overtaken():
        earlier.append(found.once("question", object))
        return object()

    assert found.once("question", overtaken) is earlier[0]
