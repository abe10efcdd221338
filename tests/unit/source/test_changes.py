"""Which changes are news, and which look like our own."""

import pytest

from unstale.model.kinds import DEPLOYMENT, PROXY
from unstale.model.objects import KubeObject
from unstale.model.refs import Ref
from unstale.source.watcher import StatusFilter, is_echo

ERA = StatusFilter.new_salt()
WEB = Ref(DEPLOYMENT, "shop", "web")


def seen(ref=WEB, **metadata):
    usual = {"uid": "1", "generation": 1, "labels": {"a": "b"}, "annotations": {"c": "d"}}
    return KubeObject(ref, {"metadata": usual | metadata})


@pytest.mark.parametrize(
    ("change", "observe"),
    [
        ({"resourceVersion": "9"}, False),
        ({"annotations": {"c": "d", "deployment.kubernetes.io/revision": "2"}}, False),
        ({"generation": 2}, True),
        ({"uid": "2"}, True),
        ({"labels": None}, True),
        ({"annotations": None}, True),
        ({"deletionTimestamp": "2030-01-01T00:00:00Z"}, True),
    ],
)
def test_only_a_status_is_no_news(change, observe):
    table = StatusFilter()
    assert table.observe(seen(), ERA)
    assert table.observe(seen(**change), ERA) is observe


@pytest.mark.parametrize("same", [seen(Ref(PROXY, "", "cluster")), seen(generation=None)])
def test_where_a_status_is_always_news(same):
    table = StatusFilter()
    assert [table.observe(same, ERA) for _ in range(2)] == [True, True]


def test_nothing_is_compared_across_a_gap():
    table = StatusFilter()
    table.observe(seen(), ERA)
    assert table.observe(seen(), table.new_salt())


def test_sharing_a_slot_only_adds_events():
    table = StatusFilter(slots=1)
    assert [table.observe(seen(uid=uid), ERA) for uid in "1211"] == [True, True, True, False]


@pytest.mark.parametrize(
    ("writes", "echo"),
    [
        ({}, False),
        ({"kubectl": "01", "unstale": "02"}, True),
        ({"unstale": "01", "kubectl": "02"}, False),
        ({"unstale": "01", "zealot": "01"}, True),
        ({"unstale": None, "kubectl": "01"}, False),
    ],
)
def test_an_echo_has_our_write_as_its_newest(writes, echo):
    entries = [{"manager": manager, "time": second} for manager, second in writes.items()]
    assert is_echo(seen(managedFields=entries)) is echo
