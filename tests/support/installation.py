"""The real source and the real engine together, in this process."""

from contextlib import contextmanager
from uuid import uuid4

import pytest

from tests.support import marks
from tests.support.sink import RecordingSink
from tests.support.watching import hurry, running_source, wait_until_idle
from tests.support.world import data_patch
from unstale.local import samples
from unstale.local.samples import config_map, env_from, secret, service_account
from unstale.local.waiting import wait_for
from unstale.model.kinds import CONFIG_MAP, DEPLOYMENT
from unstale.source.index import Index

ON = {marks.ROLLOUT: "true"}


class Installation:
    """The real source, posting to the engine of a World."""

    def __init__(self, world, sink):
        self.world, self.admin, self.sink = world, world.admin, sink
        # The latest version of each object that the source has been through.
        self.seen = {}

    def answer(self, event):
        engine = self.world.engine
        report = engine.sweep(event.id) if event.is_sweep else engine.reconcile(event.ref, hints=event.hints)
        return 503 if report.retry else 204

    def settle(self):
        """Until the source has seen every write, and none of its events has led to another."""
        delivered = None
        while delivered != len(self.sink.deliveries):
            delivered = len(self.sink.deliveries)
            wait_until_idle(self.source)
            # Each watch is in order, so all that was written before these has been seen once they have.
            for mark in (
                config_map,
                secret,
                service_account,
                lambda *names: reader(*names, "none", labels={}),
            ):
                ref, stamp = self.admin.apply(mark(self.world.home, "mark")), uuid4().hex
                self.admin.patch(ref, {"metadata": {"labels": {"stamp": stamp}}})
                wait_for(lambda ref=ref, stamp=stamp: self.seen.get(ref) == stamp, f"the source to see {ref}")
            wait_until_idle(self.source)

    def cost_of(self, action):
        """The events that it causes, and the functions' requests."""
        self.settle()
        self.world.api.requests, before = [], len(self.sink.deliveries)
        action()
        self.settle()
        return [each.event for each in self.sink.deliveries[before:]], self.world.requests

    def bytes_for(self, action):
        """Those that the functions read."""
        self.settle()
        self.world.api.sizes = []
        action()
        self.settle()
        return sum(self.world.api.sizes)


@pytest.fixture
def install(plane, world, monkeypatch):
    hurry(monkeypatch)

    @contextmanager
    def running():
        with RecordingSink() as sink:
            installation, observe = Installation(world, sink), Index.observe

            def observe_and_note(index, found, **options):
                installation.seen[found.ref] = found.labels.get("stamp")
                return observe(index, found, **options)

            monkeypatch.setattr(Index, "observe", observe_and_note)
            sink.answer = installation.answer
            with running_source(
                plane.kubeconfig, world.home, sink, all_changes=False, recorder=False
            ) as source:
                installation.source = source
                yield installation

    return running


def reader(namespace, name, reads, kind=CONFIG_MAP, labels=ON, **options):
    return samples.workload(
        DEPLOYMENT,
        namespace,
        name,
        env_from=[env_from(kind, reads)],
        labels=labels,
        **options,
    )


def edit(admin, *refs):
    return lambda: [admin.patch(ref, data_patch(ref, {"k": uuid4().hex})) for ref in refs]
