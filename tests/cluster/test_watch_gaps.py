"""The event source while the cluster changes under it."""

import pytest

from tests.support import etcd, marks
from tests.support.sink import RecordingSink
from tests.support.watching import hurry, phases, running_source, wait_until_idle
from unstale.cluster.connection import Connection
from unstale.local import samples
from unstale.local.admin import Admin
from unstale.local.crds import crd
from unstale.local.waiting import wait_for
from unstale.model.errors import Unavailable
from unstale.model.kinds import CONFIG_MAP, PROXY
from unstale.source import watcher
from unstale.source.watcher import Phase


@pytest.fixture
def sink(monkeypatch):
    hurry(monkeypatch)
    with RecordingSink() as sink:
        yield sink


@pytest.fixture
def admin(own_plane):
    return Admin(own_plane.cluster)


def test_a_kind_that_is_installed_later_is_watched_and_swept_twice(own_plane, admin, sink):
    with running_source(own_plane.kubeconfig, "default", sink) as source:
        assert (PROXY, "") not in phases(source)
        admin.install_crds([crd(PROXY)])
        wait_for(lambda: len(sink.sweeps()) == 3, "two more sweeps")
        proxy = admin.create(samples.build(PROXY, "", "cluster"))
        wait_for(lambda: sink.about(proxy), "the event")
        admin.delete(admin.ref(crd(PROXY)))
        wait_for(lambda: (PROXY, "") not in phases(source), "the watch to be given up")


def test_a_watch_resumes_if_it_can_and_sweeps_if_it_cannot(own_plane, admin, sink, monkeypatch):
    monkeypatch.setattr(watcher, "WATCH_SECONDS", (1, 1))
    cut, stream = set(), Connection.stream

    def stream_unless_cut(connection, url, *rest):
        if any(part in url for part in cut):
            raise Unavailable("the network is cut")
        return stream(connection, url, *rest)

    monkeypatch.setattr(Connection, "stream", stream_unless_cut)

    def create_while_cut_off(name):
        cut.add("watch=true")
        wait_for(lambda: phases(source)[CONFIG_MAP, ""] is Phase.FAILING, "the watch to break")
        return admin.create(
            samples.config_map("default", name, annotations={marks.DUE: "2999-01-01T00:00:00Z"})
        )

    with running_source(own_plane.kubeconfig, "default", sink) as source:
        resumed = create_while_cut_off("resumed")
        cut.clear()
        wait_for(lambda: sink.about(resumed), "the event from the break")
        assert (len(sink.sweeps()), source.gaps) == (1, 0)

        missed = create_while_cut_off("missed")
        etcd.compact(own_plane)
        assert (source.is_ready, source.is_alive) == (False, True)
        timers_at_sweep = []
        sink.answer = lambda event: (event.is_sweep and timers_at_sweep.append(source.timers.count)) or 204
        cut.clear()
        wait_for(lambda: 2 in timers_at_sweep, "a sweep after the new list, which finds the missed due time")
        wait_until_idle(source)
        assert (sink.about(missed), source.gaps > 0) == ([], True)
        admin.delete(missed)
        wait_for(lambda: sink.about(missed), "an event through the new watch")


def test_after_etcd_is_restored_it_sweeps_and_hears_changes_again(own_plane, admin, sink):
    etcd.back_up(own_plane)
    with running_source(own_plane.kubeconfig, "default", sink) as source:
        lost = admin.create(samples.config_map("default", "lost"))
        # More versions than the restored cluster uses up while it starts.
        for number in range(200):
            admin.patch(lost, {"data": {"edit": str(number)}})
        wait_until_idle(source)
        etcd.restore(own_plane)
        wait_for(lambda: len({each.id for each in sink.sweeps()}) > 1, "a sweep after the restore")
        wait_for(lambda: phases(source)[CONFIG_MAP, ""] is Phase.WATCHING, "the new watch")
        later = admin.create(samples.config_map("default", "later"))
        wait_for(lambda: sink.about(later), "an event with a version that had been used before")
        assert admin.get(lost) is None
