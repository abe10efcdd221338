"""Incident 2, last scene: the workers' user data is mirrored for Cluster API."""

from unstale.handlers.mirror.keys import KEYS, MIRROR, TO
from unstale.local import samples
from unstale.local.admin import Admin
from unstale.local.scenes.openshift import CAPI_NAMESPACE
from unstale.local.stage import Stage
from unstale.model import marks
from unstale.model.kinds import SECRET
from unstale.model.refs import Ref

SOURCE = Ref(SECRET, "openshift-machine-api", "worker-user-data")
COPY = Ref(SECRET, CAPI_NAMESPACE, SOURCE.name)


def copy_follows(stage: Stage) -> None:
    _our_own_copy(stage)
    _upstreams_copy(stage)


def _our_own_copy(stage: Stage) -> None:
    stage.admin.ensure_namespace(SOURCE.namespace)
    stage.admin.apply(samples.namespace(CAPI_NAMESPACE, annotations={marks.ACCEPT_FROM: SOURCE.namespace}))
    stage.edit(f"label {SOURCE} {MIRROR}; {CAPI_NAMESPACE} accepts copies from there")
    _put_source(stage, "first")
    stage.expect("the copy exists, with userData as value", lambda: stage.data(COPY) == {"value": b"first"})
    stage.edit("change the source")
    _put_source(stage, "second")

    def follows() -> bool:
        return stage.data(COPY) == {"value": b"second"}

    stage.expect("the copy follows", follows)
    stage.edit("overwrite the copy, and add a key")
    stage.admin.patch(COPY, {"data": samples.encoded({"value": "damaged", "stray": "value"})})
    stage.expect("it is repaired", follows)
    stage.edit("delete the copy")
    stage.admin.delete(COPY)
    stage.expect("it is back", follows)


def _upstreams_copy(stage: Stage) -> None:
    stage.admin.patch(SOURCE, {"metadata": {"labels": {MIRROR: None}}})
    stage.sweep()
    stage.admin.delete(COPY)
    stage.stand_in("start over, with a copy that the Cluster API operator made first; it has a key format")
    theirs = {"value": b"second", "format": b"ignition"}
    Admin(stage.plane.cluster, "cluster-capi-operator").create(
        samples.secret(COPY.namespace, COPY.name, theirs)
    )
    with stage.unwritten("the copy is not ours, so it is left alone", [COPY]):
        stage.edit("label the source and change it")
        _put_source(stage, "third")
    stage.edit(f"annotate the copy {marks.ACCEPT_FROM}={SOURCE.path}")
    stage.admin.patch(COPY, {"metadata": {"annotations": {marks.ACCEPT_FROM: SOURCE.path}}})
    stage.expect("value follows, and format stays", lambda: stage.data(COPY) == theirs | {"value": b"third"})


def _put_source(stage: Stage, user_data: str) -> None:
    stage.admin.apply(
        samples.secret(
            SOURCE.namespace,
            SOURCE.name,
            {"userData": user_data, "disableTemplating": "true"},
            labels={MIRROR: "true"},
            annotations={TO: CAPI_NAMESPACE, KEYS: "userData=value"},
        )
    )
