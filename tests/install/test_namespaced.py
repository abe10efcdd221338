"""The real `serve` and `watch`, with Roles alone."""

import pytest

from tests.install.layouts import read
from tests.support import marks
from tests.support.install import RBAC_KINDS, build, moved
from unstale.cluster.client import Query
from unstale.engine.sweep_record import read_sweep_record
from unstale.local import processes, samples
from unstale.local.accounts import apply_rights, install_accounts
from unstale.local.certificates import make_ca
from unstale.local.control_plane import connect
from unstale.local.waiting import wait_for
from unstale.model.errors import Denied
from unstale.model.kinds import DEPLOYMENT, MACHINE_CONFIG, NAMESPACE, SECRET
from unstale.model.refs import Ref


@pytest.fixture
def team(ns):
    return ns("team")


@pytest.fixture
def accounts(plane, admin, home, team):
    """Installed as the docs say: the component, the roles in the team's namespace, and the team in the policy."""
    objects = moved(build("standalone", "knative/components/namespaced"), home)
    (policy,) = [each for each in objects if each["kind"] == "ConfigMap"]
    policy["data"]["only-namespaces"] += f", {team}"
    admin.apply(policy)
    roles = moved(read("knative/components/namespaced/roles.yaml"), home)
    apply_rights(admin, [{**each, "metadata": {**each["metadata"], "namespace": team}} for each in roles])
    return install_accounts(plane, [each for each in objects if each["kind"] in RBAC_KINDS], home)


def test_the_accounts_see_nothing_beyond_the_listed_namespaces(accounts, team):
    assert connect(accounts.functions).get(Ref(NAMESPACE, "", team))
    for kubeconfig in (accounts.functions, accounts.watch):
        cluster = connect(kubeconfig)
        assert list(cluster.list(Query(SECRET, team))) == []
        for query in (Query(SECRET), Query(SECRET, "default"), Query(NAMESPACE), Query(MACHINE_CONFIG)):
            with pytest.raises(Denied):
                list(cluster.list(query))
        with pytest.raises(Denied):
            cluster.get(Ref(NAMESPACE, "", "default"))


def test_the_functions_work_inside_and_leave_the_rest_alone(plane, admin, accounts, home, team, ns):
    outside = ns("outside")
    ca = make_ca("Corporate CA")
    mirrored = {"labels": {marks.MIRROR: "true"}, "annotations": {marks.TO: f"{team}, {outside}"}}
    source = admin.create(samples.secret(home, "login", {"password": "one"}, **mirrored))
    admin.create(
        samples.config_map(
            home, "ca", {"ca.crt": ca.decode()}, labels={marks.BUNDLE_SOURCE_PREFIX + "corp": "true"}
        )
    )
    inside, beyond = (
        admin.create(samples.config_map(each, "trust", labels={marks.INJECT_BUNDLE: "corp"}))
        for each in (team, outside)
    )
    admin.create(
        samples.service_account(
            team,
            "robot",
            labels={marks.KUBECONFIG: "true"},
        )
    )
    uses = [samples.env_from(SECRET, "login")]
    app = admin.create(
        samples.workload(DEPLOYMENT, team, "app", env_from=uses, labels={marks.ROLLOUT: "true"})
    )
    copy = Ref(SECRET, team, "login")

    with (
        processes.serve(accounts.functions, home) as server,
        processes.watch(accounts.watch, home, server.url) as watcher,
    ):
        wait_for(lambda: read_sweep_record(plane.cluster, home).succeeded, "the first sweep")
        wait_for(lambda: marks.INPUTS in admin.get(app).annotations, "the workload's baseline")
        assert admin.get(copy).data == {"password": b"one"}
        assert ca.strip() in admin.get(inside).data["ca-bundle.crt"]
        wait_for(lambda: admin.get(Ref(SECRET, team, "cluster-kubeconfig")), "the kubeconfig")

        admin.patch(source, {"stringData": {"password": "two"}})
        wait_for(
            lambda: admin.get(app).at("spec", "template", "metadata", "annotations", marks.RESTARTED_FOR),
            "a restart",
        )
        assert admin.get(copy).data == {"password": b"two"}
        assert "403" not in [word for each in (server, watcher) for word in each.log.read_text().split()]
    assert admin.get(Ref(SECRET, outside, "login")) is None
    assert admin.get(beyond).data == {}
