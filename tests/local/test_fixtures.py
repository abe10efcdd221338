"""The shared control plane behaves like a cluster, and tidying leaves nothing of a test."""

import pytest

from tests.support.tidy import tidied
from unstale.cluster.client import Cluster, Query
from unstale.local import samples
from unstale.local.control_plane import connect
from unstale.local.crds import crd
from unstale.local.waiting import wait_for
from unstale.model import kinds
from unstale.model.errors import Denied, Unavailable
from unstale.model.refs import Ref, namespace_ref


def test_no_test_has_a_default_cluster():
    with pytest.raises(Unavailable, match="no cluster is configured"):
        Cluster.connect()


def test_controllers_make_replica_sets_and_tokens(admin, ns):
    team = ns()
    deployment = admin.create(samples.workload(kinds.DEPLOYMENT, team, "web"))
    account = {"kubernetes.io/service-account.name": admin.create(samples.service_account(team, "bot")).name}
    token = samples.secret(team, "token", type="kubernetes.io/service-account-token", annotations=account)
    token = admin.create(token)
    assert set(wait_for(lambda: admin.get(token).data, "a token")) == {"token", "ca.crt", "namespace"}
    assert wait_for(lambda: admin.events(deployment), "an Event")[0]["reason"] == "ScalingReplicaSet"
    assert [entry["manager"] for entry in admin.get(deployment).writes] == ["kubectl"]


def test_an_account_has_only_the_rights_it_was_given(plane, admin, ns):
    account = admin.create(samples.service_account(ns(), "bot"))
    with pytest.raises(Denied, match=f"system:serviceaccount:{account.namespace}:bot"):
        list(connect(plane.kubeconfig_for(account.namespace, "bot")).list(Query(kinds.SECRET)))


@pytest.mark.parametrize("kind", [kinds.PROXY, kinds.NETWORK])
def test_status_is_set_with_or_without_a_subresource(admin, kind):
    ref = admin.create(samples.build(kind, "", "cluster", spec={}))
    admin.set_status(ref, {"seen": True})
    assert admin.get(ref).at("status") == {"seen": True}


def test_tidying_removes_everything_new_at_once(plane, admin, ns):
    older = admin.create(samples.config_map(ns(), "older"))
    with tidied(plane.cluster):
        team, fixed = ns(), admin.ensure_namespace("openshift-config")
        admin.patch(namespace_ref(fixed), {"metadata": {"annotations": {"unstale.dev/paused": "yes"}}})
        admin.install_crds([crd(kinds.NETWORK_OPERATOR)])
        made = [
            namespace_ref(team),
            admin.create(samples.config_map(fixed, "bundle", {"text": "a", "binary": b"\xff"})),
            admin.create(samples.secret(team, "held", {"key": "value"})),
            admin.create(samples.build(kinds.MACHINE_CONFIG, "", "99-worker")),
            *(admin.create(samples.workload(kind, team, "web")) for kind in kinds.WORKLOAD_KINDS),
        ]
        admin.patch(Ref(kinds.SECRET, team, "held"), {"metadata": {"finalizers": ["example.com/hold"]}})
    assert [ref for ref in made if admin.get(ref)] == []
    assert admin.get(namespace_ref(fixed)).annotations == {}
    assert not plane.cluster.serves(kinds.NETWORK_OPERATOR)
    assert admin.get(older)
