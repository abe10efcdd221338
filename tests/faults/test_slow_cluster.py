"""When every request is slow, each attempt still finishes some targets. The clock is the count of requests."""

from dataclasses import replace
from types import SimpleNamespace

from tests.support.memory_api import MemoryApi
from tests.support.workloads import consumer
from unstale.cluster.client import Cluster
from unstale.engine import batch, engine, reads, run
from unstale.local import samples
from unstale.local.admin import Admin
from unstale.model.outcomes import State

WORKLOADS, OWN_INPUTS = 250, 10
# 300 ms for each, with sixteen at a time.
SECONDS_PER_REQUEST = 0.3 / 16


def test_every_attempt_makes_progress_until_all_have_restarted(monkeypatch):
    api, now, last_restart = MemoryApi(), [0.0], [0.0]
    admin = Admin(Cluster(api))
    home, team = admin.ensure_namespace("home"), admin.ensure_namespace("team")
    shared = admin.create(samples.config_map(team, "shared", {"a": "1"}))
    for number in range(WORKLOADS):
        # Secrets, since one list would bring all the ConfigMaps.
        own = [
            admin.create(samples.secret(team, f"s{number}-{each}", {"a": "1"})) for each in range(OWN_INPUTS)
        ]
        inputs = [samples.env_from(ref.kind, ref.name) for ref in (shared, *own)]
        admin.create(consumer(team, f"app-{number}", env_from=inputs))

    def slowly(*arguments, **options):
        now[0] += SECONDS_PER_REQUEST
        last_restart[0] = (
            now[0] if arguments[0] == "PATCH" and "/deployments/" in arguments[1] else last_restart[0]
        )
        return api.request(*arguments, **options)

    replica = engine.Engine(Cluster(SimpleNamespace(request=slowly)), home, concurrency=0)
    replica.reconcile(shared, seconds=3600)
    api.store = replace(api.store, drift=1)
    admin.patch(shared, {"data": {"a": "2"}})
    api.store, now[0] = replace(api.store, drift=2), 0
    for module in (batch, engine, reads, run):
        monkeypatch.setattr(module, "time", SimpleNamespace(monotonic=lambda: now[0]))
    reports = [replica.reconcile(shared)]
    while reports[-1].retry:
        assert reports[-1].count(State.CHANGED)
        reports.append(replica.reconcile(shared))
    assert (len(reports) > 1, sum(each.count(State.CHANGED) for each in reports)) == (True, WORKLOADS)
    assert last_restart[0] < 120
