"""Incident 2: Cluster API's kubeconfig and its token are not repaired."""

from unstale.cluster.api import Api
from unstale.cluster.connection import Connection
from unstale.handlers.kubeconfig import KUBECONFIG as LABEL
from unstale.handlers.kubeconfig import SERVER, TOKEN_SECRET
from unstale.handlers.mirror.keys import KEYS, MIRROR, TO
from unstale.local import samples
from unstale.local.scenes.openshift import CAPI_NAMESPACE, CLUSTER_NAME, describe_cluster
from unstale.local.stage import Incident, Stage
from unstale.model import marks
from unstale.model.errors import Unavailable
from unstale.model.kinds import SECRET, SERVICE_ACCOUNT
from unstale.model.objects import dig
from unstale.model.refs import Ref, namespace_ref

ACCOUNT = Ref(SERVICE_ACCOUNT, CAPI_NAMESPACE, "cluster-capi-operator")
TOKEN = Ref(SECRET, CAPI_NAMESPACE, "cluster-capi-operator-secret")
KUBECONFIG = Ref(SECRET, CAPI_NAMESPACE, f"{CLUSTER_NAME}-kubeconfig")
SOURCE = Ref(SECRET, "openshift-machine-api", "worker-user-data")
COPY = Ref(SECRET, CAPI_NAMESPACE, SOURCE.name)


def prepare(stage: Stage) -> None:
    describe_cluster(stage.admin)
    stage.given(f"{ACCOUNT} is labelled {LABEL}")
    _create_account(stage)
    stage.expect(f"{TOKEN.name} and {KUBECONFIG.name} exist, and work", lambda: _in_order(stage))


INCIDENT = Incident(2, "a kubeconfig and its token are not repaired", prepare)


@INCIDENT.scene("2a", "The token changes")
def token_changes(stage: Stage) -> None:
    old = stage.data(TOKEN)["token"]
    stage.edit("delete the ServiceAccount and create it again, which replaces its token")
    stage.admin.delete(ACCOUNT)
    _create_account(stage)
    claim = "the kubeconfig holds the new token, and the API server accepts it"
    stage.expect(claim, lambda: _in_order(stage))
    stage.check("the old token is gone from it", old not in stage.data(KUBECONFIG)["value"])


@INCIDENT.scene("2b", "Either Secret is deleted or edited")
def deleted_or_edited(stage: Stage) -> None:
    for secret, key in ((KUBECONFIG, "value"), (TOKEN, "token")):
        stage.edit(f"delete {secret.name}")
        stage.admin.delete(secret)
        stage.expect("it is back, and the kubeconfig authenticates", lambda: _in_order(stage))
        stage.edit(f"overwrite its key {key}")
        stage.admin.patch(secret, {"data": samples.encoded({key: "damaged"})})
        stage.expect("it is repaired, and the kubeconfig authenticates", lambda: _in_order(stage))


@INCIDENT.scene("2c", "A key is added to the token Secret")
def key_added(stage: Stage) -> None:
    before = stage.data(TOKEN)
    stage.edit(f"add the key stray to {TOKEN.name} with a merge patch")
    stage.admin.patch(TOKEN, {"data": samples.encoded({"stray": "value"})})
    stage.expect("it is removed, and the other keys are as they were", lambda: stage.data(TOKEN) == before)


@INCIDENT.scene("2d", "The copy of worker-user-data follows its source")
def copy_follows(stage: Stage) -> None:
    stage.put(namespace_ref(CAPI_NAMESPACE), annotations={marks.ACCEPT_FROM: SOURCE.namespace})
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
    _upstreams_copy(stage)


def _upstreams_copy(stage: Stage) -> None:
    stage.admin.patch(SOURCE, {"metadata": {"labels": {MIRROR: None}}})
    stage.sweep()
    stage.admin.delete(COPY)
    announcement = "start over, with a copy that the Cluster API operator made first; it has a key format"
    operator = stage.stand_in(announcement, "cluster-capi-operator")
    theirs = {"value": b"second", "format": b"ignition"}
    operator.create(samples.secret(COPY.namespace, COPY.name, theirs))
    with stage.unwritten("the copy is not ours, so it is left alone", [COPY]):
        stage.edit("label the source and change it")
        _put_source(stage, "third")
    stage.edit(f"annotate the copy {marks.ACCEPT_FROM}={SOURCE.path}")
    stage.admin.patch(COPY, {"metadata": {"annotations": {marks.ACCEPT_FROM: SOURCE.path}}})
    stage.expect("value follows, and format stays", lambda: stage.data(COPY) == theirs | {"value": b"third"})


def _put_source(stage: Stage, user_data: str) -> None:
    data = {"userData": user_data, "disableTemplating": "true"}
    stage.put(SOURCE, data, labels={MIRROR: "true"}, annotations={TO: CAPI_NAMESPACE, KEYS: "userData=value"})


def _create_account(stage: Stage) -> None:
    # The default server, the address inside the cluster, cannot be reached from here.
    annotations = {TOKEN_SECRET: TOKEN.name, SERVER: stage.plane.url}
    stage.put(ACCOUNT, labels={LABEL: "true"}, annotations=annotations)


def _in_order(stage: Stage) -> bool:
    """Whether the kubeconfig holds the token Secret's token, and logs in as the present account."""
    token, kubeconfig = stage.data(TOKEN).get("token"), stage.data(KUBECONFIG).get("value")
    if not token or not kubeconfig or token not in kubeconfig:
        return False
    path = stage.plane.folder / "generated.kubeconfig"
    path.write_bytes(kubeconfig)
    try:
        api = Api(Connection(str(path)), attempts=1)
        review = api.request("POST", "/apis/authentication.k8s.io/v1/selfsubjectreviews", body={})
    except Unavailable:
        return False
    return bool(dig(review.body, "status", "userInfo", "uid") == stage.read(ACCOUNT).uid)
