"""Incident 6: a bad edit reaches every namespace."""

from unstale.contract.versions import snapshot_ref
from unstale.handlers.mirror.keys import MIRROR, TO
from unstale.handlers.rollout.keys import BAKE, INPUTS, ROLLOUT
from unstale.local import samples
from unstale.local.kubelet import CRASHES_ON
from unstale.local.scenes.rollout import replica_sets
from unstale.local.stage import Incident, Stage
from unstale.model.kinds import DEPLOYMENT, EVENT, POD, SECRET
from unstale.model.marks import DEFAULT_HOME, FIRST
from unstale.model.refs import Ref

SOURCE = Ref(SECRET, DEFAULT_HOME, "payment-gateway")
STAGING, *OTHERS = SHOPS = [
    Ref(DEPLOYMENT, f"store-{name}", "checkout") for name in ("staging", "north", "east", "south", "west")
]
KEY, FATAL = "API_VERSION", "unsupported"


def prepare(stage: Stage) -> None:
    stage.given(f"{SOURCE} is mirrored to five namespaces, with {FIRST}={STAGING.namespace}")
    stage.given("in each, the Deployment checkout reads the copy, and has a bake of 3s")
    stage.step(
        "stand-in", f"a kubelet calls their pods ready, or crashing if they start on the value {FATAL}"
    )
    stage.start_kubelet()
    _write(stage, "v1")
    for shop in SHOPS:
        reads = [samples.env_from(SECRET, SOURCE.name)]
        spec = samples.workload(DEPLOYMENT, shop.namespace, shop.name, env_from=reads)["spec"]
        spec["template"]["metadata"]["labels"][CRASHES_ON] = FATAL
        stage.put(shop, labels={ROLLOUT: "true"}, annotations={BAKE: "3s"}, spec=spec)
    stage.expect(
        "all five are up, and the content is kept as good",
        lambda: all(_is_up(stage, shop) for shop in SHOPS) and _value(stage, snapshot_ref(SOURCE)) == "v1",
    )


INCIDENT = Incident(6, "a bad edit reaches every namespace", prepare)


@INCIDENT.scene("6a", "A bad edit breaks the first stage alone, and is undone")
def bad_edit(stage: Stage) -> None:
    good, before = _value(stage, SOURCE), _rollouts(stage)
    with stage.unwritten("the other four copies kept their bytes", map(_copy, OTHERS)):
        stage.edit(f"set {KEY} to {FATAL}")
        _write(stage, FATAL)
        stage.expect(
            "the new pod in staging crashes, and a Warning says so",
            lambda: _warning(stage, STAGING, "PodsFailing"),
        )
        stage.expect("the source has a Warning too", lambda: _warning(stage, SOURCE, "StageFailed"))
        stage.say(f"{'':13}{_warning(stage, SOURCE, 'StageFailed')}", "dim")
        stage.edit(f"evict the pod in {OTHERS[0].namespace}")
        [evicted] = stage.admin.list(POD, OTHERS[0].namespace)
        stage.admin.delete(evicted.ref)
        stage.expect(
            "its successor starts on the old value, and is ready",
            lambda: any(
                pod.uid != evicted.uid and pod.condition("Ready").get("status") == "True"
                for pod in stage.admin.list(POD, OTHERS[0].namespace)
            ),
        )
    stage.command("undo", *SOURCE.address, "--yes")
    stage.expect(
        "staging is up again, on the good value",
        lambda: _value(stage, _copy(STAGING)) == good and _is_up(stage, STAGING),
    )
    stage.command("check", "--from", f"secret/{SOURCE.name}", "-n", SOURCE.namespace, "--wait", "30s")
    stage.check("only staging ever restarted", _rollouts(stage) == [before[0] + 2, *before[1:]])


@INCIDENT.scene("6b", "A good edit passes the first stage, and then reaches all")
def good_edit(stage: Stage) -> None:
    before = _rollouts(stage)
    stage.edit(f"set {KEY} to v2")
    _write(stage, "v2")
    stage.expect("staging gets it", lambda: _value(stage, _copy(STAGING)) == "v2")
    stage.check("the others are held", all(_value(stage, _copy(shop)) != "v2" for shop in OTHERS))
    stage.expect(
        "they follow once staging has stayed up",
        lambda: all(_value(stage, _copy(shop)) == "v2" for shop in OTHERS),
    )
    stage.expect("v2 is now the last good content", lambda: _value(stage, snapshot_ref(SOURCE)) == "v2")
    stage.sweep()
    stage.check("each restarted exactly once", _rollouts(stage) == [count + 1 for count in before])


def _write(stage: Stage, value: str) -> None:
    offer = {TO: "store-*", FIRST: STAGING.namespace}
    stage.put(SOURCE, {KEY: value}, labels={MIRROR: "true"}, annotations=offer)


def _copy(shop: Ref) -> Ref:
    return Ref(SECRET, shop.namespace, SOURCE.name)


def _value(stage: Stage, ref: Ref) -> str:
    return stage.data(ref).get(KEY, b"").decode()


def _rollouts(stage: Stage) -> list[int]:
    return [replica_sets(stage, shop) for shop in SHOPS]


def _is_up(stage: Stage, shop: Ref) -> bool:
    """Whether it has its baseline, and one pod, which is new and available."""
    found = stage.read(shop)
    counts = {found.at("status", name) for name in ("replicas", "updatedReplicas", "availableReplicas")}
    return INPUTS in found.annotations and counts == {1}


def _warning(stage: Stage, about: Ref, reason: str) -> str:
    for event in stage.admin.list(EVENT, about.namespace):
        if (event.at("involvedObject", "name"), event.at("reason")) == (about.name, reason):
            return str(event.at("message"))
    return ""
