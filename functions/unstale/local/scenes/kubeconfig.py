"""Incident 2: Cluster API's kubeconfig and its token are not repaired."""

from unstale.cluster.api import Api
from unstale.cluster.connection import Connection
from unstale.handlers.kubeconfig import KUBECONFIG as LABEL
from unstale.handlers.kubeconfig import SERVER
from unstale.handlers.kubeconfig.tokens import TOKEN_SECRET
from unstale.local import samples
from unstale.local.scenes import user_data
from unstale.local.scenes.openshift import CAPI_NAMESPACE, CLUSTER_NAME, describe_cluster
from unstale.local.stage import Incident, Scene, Stage
from unstale.model.errors import Unavailable
from unstale.model.kinds import SECRET, SERVICE_ACCOUNT
from unstale.model.objects import dig
from unstale.model.refs import Ref

ACCOUNT = Ref(SERVICE_ACCOUNT, CAPI_NAMESPACE, "cluster-capi-operator")
TOKEN = Ref(SECRET, CAPI_NAMESPACE, "cluster-capi-operator-secret")
KUBECONFIG = Ref(SECRET, CAPI_NAMESPACE, f"{CLUSTER_NAME}-kubeconfig")


def prepare(stage: Stage) -> None:
    describe_cluster(stage.admin)
    stage.admin.ensure_namespace(CAPI_NAMESPACE)
    stage.given(f"{ACCOUNT} is labelled {LABEL}")
    _create_account(stage)
    stage.expect(f"{TOKEN.name} and {KUBECONFIG.name} exist, and work", lambda: _in_order(stage))


def token_changes(stage: Stage) -> None:
    old = stage.data(TOKEN)["token"]
    stage.edit("delete the ServiceAccount and create it again, which replaces its token")
    stage.admin.delete(ACCOUNT)
    _create_account(stage)
    stage.expect(
        "the kubeconfig holds the new token, and the API server accepts it", lambda: _in_order(stage)
    )
    stage.check("the old token is gone from it", old not in stage.data(KUBECONFIG)["value"])


def deleted_or_edited(stage: Stage) -> None:
    for secret, key in ((KUBECONFIG, "value"), (TOKEN, "token")):
        stage.edit(f"delete {secret.name}")
        stage.admin.delete(secret)
        stage.expect("it is back, and the kubeconfig authenticates", lambda: _in_order(stage))
        stage.edit(f"overwrite its key {key}")
        stage.admin.patch(secret, {"data": samples.encoded({key: "damaged"})})
        stage.expect("it is repaired, and the kubeconfig authenticates", lambda: _in_order(stage))


def key_added(stage: Stage) -> None:
    before = stage.data(TOKEN)
    stage.edit(f"add the key stray to {TOKEN.name} with a merge patch")
    stage.admin.patch(TOKEN, {"data": samples.encoded({"stray": "value"})})
    stage.expect("it is removed, and the other keys are as they were", lambda: stage.data(TOKEN) == before)


def _create_account(stage: Stage) -> None:
    # The default server, the address inside the cluster, cannot be reached from here.
    annotations = {TOKEN_SECRET: TOKEN.name, SERVER: stage.plane.url}
    labels = {LABEL: "true"}
    stage.admin.apply(
        samples.service_account(CAPI_NAMESPACE, ACCOUNT.name, labels=labels, annotations=annotations)
    )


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


INCIDENT = Incident(
    2,
    "a kubeconfig and its token are not repaired",
    prepare,
    (
        Scene("2a", "The token changes", token_changes),
        Scene("2b", "Either Secret is deleted or edited", deleted_or_edited),
        Scene("2c", "A key is added to the token Secret", key_added),
        Scene("2d", "The copy of worker-user-data follows its source", user_data.copy_follows),
    ),
)
