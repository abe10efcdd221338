"""Each incident, disturbed at each of its writes in turn, ends as it does undisturbed. `-s` shows the counts."""

from collections import Counter
from dataclasses import replace
from itertools import pairwise, product

import orjson
import pytest

from tests.faults.clusters import SETTINGS, nodes, workloads
from tests.support.exploring import repeatable  # noqa: F401
from tests.support.schedules import CRASH, RESENT, UNANSWERED, Schedules
from tests.support.stepping import SWEEP
from unstale.local.scenes import openshift
from unstale.model.kinds import CONFIG_MAP, DEPLOYMENT, MACHINE_CONFIG, NODE_POOL

pytestmark = pytest.mark.usefixtures("repeatable")


def with_a_consumer(setting):
    """A workload loads the proxy variables."""
    return replace(
        setting, later=[workloads.workload(workloads.WEB, nodes.VARIABLES)], relayed=(nodes.VARIABLES,)
    )


def with_a_second_pool(setting):
    return replace(setting, objects=[*setting.objects, SECOND_POOLS[setting]])


SECOND_POOLS = {
    SETTINGS["node-proxy"]: openshift.machine_config_pool("master"),
    SETTINGS["hosted-trust"]: openshift.node_pool("clusters", "more", nodes.GUEST.name, "InPlace"),
}

# The setting, its edits, and the restarts, reboots and rolls that they take in all.
INCIDENTS = {
    "1: the bundle is edited, switched, and given up": (
        with_a_second_pool(SETTINGS["hosted-trust"]),
        "B ca2 C ca1 out in",
        9,
    ),
    "2a: the token changes": (SETTINGS["kubeconfig"], "delete create", 0),
    "2b: either Secret is deleted or edited": (SETTINGS["kubeconfig"], "remove damage revoke garble", 0),
    "2c: a key is added to the token Secret": (SETTINGS["kubeconfig"], "stray", 0),
    "2d: a copy follows its source": (SETTINGS["mirror"], "B damage remove freeze C withdraw consent", 0),
    "3a: the Proxy changes": (with_a_second_pool(SETTINGS["node-proxy"]), "B out in remove", 6),
    "3b: a workload loads the proxy variables": (with_a_consumer(SETTINGS["proxy-variables"]), "B", 1),
    "3c: only a sweep notices": (replace(SETTINGS["node-proxy"], unannounced=("B",)), "B sweep", 1),
    "4: the environment changes": (SETTINGS["rollout"], "B A", 2),
    "4 under a cap": (SETTINGS["long-queue"], "B", 3),
    "4 at the end of a chain": (SETTINGS["chain"], "B", 1),
    "5: the ConfigMap is filled before the injector": (SETTINGS["injected"], "remove restore publish B", 0),
}


def play(schedules, edits, fault=None, at=None):
    """Each edit waits until all is quiet. Returns the Store after each write, and the number of ours."""
    state, path, writes = schedules.start(edits), [], 0
    stores = [state.store]
    while moves := schedules.moves(state):
        move = moves[0]
        if move[0] == "call" and move[1].call.method != "GET":
            move = ("call", move[1], fault if writes == at else None)
            writes += 1
        path.append(move)
        state = schedules.make(state, move, path)
        stores.append(state.store)
    schedules.finish(state, path)
    return stores, writes


def disruptions(stores):
    """For each object, how often the part changed on which pods restart or nodes roll."""

    def triggers(store):
        found = map(store.get, store.objects)
        return {each.ref: _TRIGGERS[each.ref.kind](each) for each in found if each.ref.kind in _TRIGGERS}

    seen = [triggers(store) for store in dict.fromkeys(stores)]
    return Counter(ref for old, new in pairwise(seen) for ref in old | new if old.get(ref) != new.get(ref))


_TRIGGERS = {
    DEPLOYMENT: lambda found: found.at("spec", "template"),
    MACHINE_CONFIG: lambda found: found.at("spec"),
    NODE_POOL: lambda found: found.at("spec", "config"),
    CONFIG_MAP: lambda found: found.data.get("config"),
}


def outcome(store):
    """Every object, less its version. Of the engine's own ledgers, only that nobody is left in the queue counts."""
    bodies = {ref: orjson.loads(text) for ref, text in store.objects.items()}
    for body in bodies.values():
        del body["metadata"]["resourceVersion"]
    bookkeeping = (
        "unstale-ledger-fights",
        "unstale-ledger-reboots",
        "unstale-ledger-sweep",
        "unstale-digest-key",
    )
    return {ref: body for ref, body in bodies.items() if not ref.name.startswith(bookkeeping)}


@pytest.mark.parametrize("echoes", [True, False], ids=["with echoes", "without"])
@pytest.mark.parametrize("incident", INCIDENTS)
def test_each_write_can_be_the_last_or_lose_its_answer(incident, echoes):
    setting, edits, expected = INCIDENTS[incident]
    script = [SWEEP if edit == "sweep" else edit for edit in edits.split()]
    schedules = Schedules(setting, replicas=1, echoes=echoes)
    undisturbed, writes = play(schedules, script)
    assert writes
    assert disruptions(undisturbed).total() == expected
    for at, fault in product(range(writes), (CRASH, RESENT, UNANSWERED)):
        stores, _ = play(schedules, script, fault, at)
        assert outcome(stores[-1]) == outcome(undisturbed[-1]), f"{fault} at write {at}"
        assert disruptions(stores) == disruptions(undisturbed), f"{fault} at write {at}"
    print(f"\nincident {incident}: {writes} writes, {3 * writes} disturbed runs")
