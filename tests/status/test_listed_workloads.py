"""The kinds that `workload-kinds` lists. The tests play their operators, and the pods are the only evidence."""

import json

import pytest

from tests.cli.terminal import next_second
from tests.status.reporting import told
from tests.support import marks
from tests.support.pods import CRASHING, Kubelet, app
from unstale.local.crds import crd
from unstale.local.samples import config_map, env_from
from unstale.model.kinds import CONFIG_MAP, POD, Kind
from unstale.model.refs import Ref, namespace_ref

pytestmark = pytest.mark.usefixtures("report_crd", "operators")
DATABASE = Kind("db.example.com", "Cluster", "v1", "clusters")
CONNECT = Kind("kafka.example.com", "Connect", "v1", "connects")
POD_SET = Kind("core.example.com", "PodSet", "v1", "podsets")
# It shares its name with one of Kubernetes' own.
TEMPLATED = Kind("apps.example.com", "StatefulSet", "v1", "statefulsets")
STRICT = Kind("strict.example.com", "Strict", "v1", "stricts")
PATHS = {
    DATABASE: "metadata.annotations",
    CONNECT: "spec.template.pod.metadata.annotations",
    TEMPLATED: "spec.template.metadata.annotations",
    STRICT: "spec.podAnotations",
}
LISTED = f"{TEMPLATED.resource}, " + ", ".join(
    f"{k.resource}={PATHS[k]}" for k in (DATABASE, CONNECT, STRICT)
)
STAMP = "kubectl.kubernetes.io/restartedAt"
POD_SPEC = {
    "containers": [{"name": "main", "image": "app", "envFrom": [{"configMapRef": {"name": "settings"}}]}]
}
EACH_KIND = pytest.mark.parametrize("kind", [DATABASE, CONNECT, TEMPLATED], ids=str)


@pytest.fixture(scope="module")
def operators(admin):
    strict = crd(STRICT)
    spec = {"type": "object", "properties": {"replicas": {"type": "integer"}}}
    strict["spec"]["versions"][0]["schema"] = {
        "openAPIV3Schema": {"type": "object", "properties": {"spec": spec}}
    }
    admin.install_crds([strict, *map(crd, (DATABASE, CONNECT, POD_SET, TEMPLATED))])


@pytest.fixture
def settings(world, admin, team):
    world.policy(workload_kinds=LISTED)
    return admin.create(config_map(team, "settings", {"a": "1"}))


def owned_by(found):
    kind = found.ref.kind
    named = {"apiVersion": kind.api_version, "kind": kind.name, "name": found.ref.name, "uid": found.uid}
    return {"ownerReferences": [named | {"controller": True}]}


class Operator:
    """One object with one pod, which a Connect owns through a PodSet."""

    def __init__(self, world, namespace, kind, name="db", labels=None, **annotations):
        self.world, self.admin, self.kubelet, self.made = world, world.admin, Kubelet(world), 0
        metadata = {
            "labels": {marks.ROLLOUT: "true"} if labels is None else labels,
            "annotations": {f"unstale.dev/{key}": value for key, value in annotations.items()},
        }
        spec = {"replicas": 1} | ({"template": {"spec": POD_SPEC}} if kind == TEMPLATED else {})
        self.ref = self.owner = self._create(Ref(kind, namespace, name), metadata, spec)
        if kind == CONNECT:
            self.owner = self._create(Ref(POD_SET, namespace, name), owned_by(self.admin.get(self.ref)), {})
        self.pod = None
        self.replace_pod()

    def _create(self, ref, metadata, spec):
        metadata = metadata | {"namespace": ref.namespace, "name": ref.name}
        body = {"apiVersion": ref.kind.api_version, "kind": ref.kind.name, "metadata": metadata, "spec": spec}
        return self.admin.create(body)

    def replace_pod(self, spec=POD_SPEC, **failure):
        if self.pod:
            self.admin.delete(self.pod)
        self.made += 1
        ref = Ref(POD, self.ref.namespace, f"{self.ref.kind.plural}-{self.ref.name}-{self.made}")
        self.pod = self._create(ref, owned_by(self.admin.get(self.owner)), spec)
        running = {"state": {"running": {"startedAt": self.kubelet.time(0)}}}
        self.kubelet.set(self.admin.get(self.pod), not failure, **(failure or running))

    @property
    def stamp(self):
        return self.admin.get(self.ref).at(*PATHS[self.ref.kind].split("."), STAMP)

    @property
    def verdict(self):
        outcome = self.world.check()[self.ref]
        return outcome.state.verdict, outcome.reason


def edit(world, settings, value):
    next_second()
    return world.put(settings, a=value)


@EACH_KIND
def test_an_edit_restarts_it_once_and_only_new_pods_make_it_fresh(world, admin, team, settings, kind):
    db = Operator(world, team, kind)
    world.sweep()
    assert (db.stamp, db.verdict, world.warnings(db.ref)) == (None, ("fresh", ""), {})

    edit(world, settings, "2")
    stamp = db.stamp
    assert stamp
    assert db.verdict == ("waiting", "RolloutInProgress")
    # An operator that copies labels to its pods must find none of ours.
    assert dict(admin.get(db.ref).labels) == {marks.ROLLOUT: "true"}
    assert marks.DUE in admin.get(db.ref).annotations

    next_second()
    db.replace_pod()
    world.event(db.ref)
    assert db.verdict == ("fresh", "")
    world.advance(minutes=6)
    world.sweep()
    assert (db.stamp, marks.DUE in admin.get(db.ref).annotations) == (stamp, False)
    world.sweep()
    assert not [each for each in world.writes if kind.plural in each.path]


@EACH_KIND
def test_an_annotation_that_is_changed_in_place_is_no_restart(world, admin, team, settings, kind):
    db = Operator(world, team, kind)
    world.sweep()
    edit(world, settings, "2")
    admin.patch(db.pod, {"metadata": {"annotations": {STAMP: db.stamp}}})
    world.event(db.ref)
    assert db.verdict == ("waiting", "RolloutInProgress")
    world.advance(minutes=11)
    world.event(db.ref)
    assert db.verdict == ("refused", "RolloutStuck")
    assert "in place" in world.warnings(db.ref)["RolloutStuck"]


@EACH_KIND
def test_a_failure_is_told_and_holds_a_neighbour(world, terminal, receiver, team, settings, kind):
    world.policy(workload_kinds=LISTED, max_rollouts="1")
    both = [Operator(world, team, kind, name) for name in ("a", "b")]
    world.sweep()
    heard = receiver(on="broken")
    edit(world, settings, "bad")
    ((first,), (second,)) = ([each for each in both if bool(each.stamp) == went] for went in (True, False))
    next_second()
    first.replace_pod(**CRASHING)
    world.event(first.ref)
    assert "exit code 3" in world.warnings(first.ref)["PodsFailing"]
    assert (second.stamp, second.verdict[1]) == (None, "HeldBack")
    assert first.ref.name in told(world, heard)["broken"]
    listed = {each["target"]["name"]: each["target"]["kind"] for each in world.status(team)["targets"]}
    assert listed[first.ref.name] == kind.name
    assert terminal.check(f"{kind.resource}/{first.ref.name}", "-n", team)[0] == 1


def test_the_cap_lets_the_next_go_when_the_pods_are_up(world, team, settings):
    world.policy(workload_kinds=LISTED, max_rollouts="1")
    both = [Operator(world, team, kind) for kind in (DATABASE, TEMPLATED)]
    world.sweep()
    edit(world, settings, "2")
    (first,) = (each for each in both if each.stamp)
    next_second()
    first.replace_pod()
    world.event(first.ref)
    assert all(each.stamp for each in both)


def test_settle_after_and_audit_mode_hold_it(world, team, settings):
    calm, ahead = Operator(world, team, DATABASE, settle="5m"), Operator(world, team, TEMPLATED)
    behind = Operator(world, team, CONNECT, after=f"{TEMPLATED.resource}/db")
    audited = Operator(world, team, DATABASE, "audited", mode="audit")
    world.sweep()
    edit(world, settings, "2")
    assert [bool(each.stamp) for each in (calm, ahead, behind, audited)] == [False, True, False, False]
    next_second()
    ahead.replace_pod()
    world.advance(minutes=6)
    world.sweep()
    world.event(behind.ref)
    assert [bool(each.stamp) for each in (calm, behind, audited)] == [True, True, False]


def test_an_input_that_is_first_seen_when_it_changes_is_not_missed(world, admin, team, settings):
    db = Operator(world, team, DATABASE)
    world.sweep()
    extra = admin.create(config_map(team, "extra", {"a": "1"}))
    db.replace_pod(
        {"containers": [{"name": "main", "image": "app", "envFrom": [env_from(CONFIG_MAP, "extra")]}]}
    )
    edit(world, extra, "2")
    assert db.stamp


def test_what_its_pods_do_not_read_restarts_nothing(world, admin, team, settings):
    db = Operator(world, team, DATABASE)
    other = admin.create(config_map(team, "other", {"a": "1"}))
    world.sweep()
    edit(world, other, "2")
    db.replace_pod()
    world.sweep()
    assert (db.stamp, db.verdict) == (None, ("fresh", ""))


def test_a_namespace_opts_in_the_operators_object_and_not_also_its_deployment(world, admin, team, settings):
    admin.patch(namespace_ref(team), {"metadata": {"labels": {marks.ROLLOUT: "true"}}})
    db = Operator(world, team, DATABASE, labels={})
    admin.delete(db.pod)
    deployment = app(team)
    deployment["metadata"] |= owned_by(admin.get(db.ref))
    db.kubelet.run(child := admin.create(deployment))
    world.sweep()
    next_second()
    edit(world, settings, "2")
    assert db.stamp
    assert not admin.get(child).at("spec", "template", "metadata", "annotations")


def test_check_names_the_object_to_opt_in_and_plan_shows_its_restart(
    world, terminal, team, settings, tmp_path
):
    db = Operator(world, team, CONNECT, labels={})
    edit(world, settings, "2")
    (stale,) = (each for each in world.around(settings) if each.reason == "NotOptedIn")
    assert stale.target == db.ref
    assert stale.remedies[0] == ("label", "-n", team, "connect.kafka.example.com/db", f"{marks.ROLLOUT}=true")

    world.label(db.ref, {marks.ROLLOUT: "true"})
    (file := tmp_path / "edit.json").write_text(json.dumps(config_map(team, "settings", {"a": "3"})))
    result = terminal.run("plan", "-f", str(file))
    assert result.exit_code == 0
    assert [
        line
        for line in result.stdout.splitlines()
        if "connect.kafka.example.com" in line and "restart" in line
    ]
    assert db.stamp is None


def test_a_path_that_the_schema_lacks_is_an_error_that_names_it(world, team, settings):
    db = Operator(world, team, STRICT)
    world.sweep()
    outcome = edit(world, settings, "2")[db.ref]
    assert outcome.message.endswith('unknown field "spec.podAnotations"')
    assert db.verdict[0] != "fresh"


def test_a_kind_without_a_template_needs_a_path(world, team, settings):
    world.policy(workload_kinds=DATABASE.resource)
    db = Operator(world, team, DATABASE)
    world.sweep()
    assert "KIND=PATH" in world.warnings(db.ref)["NoTemplate"]


def test_a_kind_that_leaves_the_policy_gives_its_slot_back(world, admin, team, settings):
    world.policy(workload_kinds=LISTED, max_rollouts="1")
    db = Operator(world, team, DATABASE)
    world.sweep()
    edit(world, settings, "2")
    db.kubelet.run(web := admin.create(app(team)))
    world.policy(max_rollouts="1")
    world.sweep()
    edit(world, settings, "3")
    assert world.restarts(web) == 1


def test_opting_out_removes_the_record(world, admin, team, settings):
    db = Operator(world, team, DATABASE)
    world.sweep()
    assert marks.INPUTS in admin.get(db.ref).annotations
    world.label(db.ref, {marks.ROLLOUT: None})
    assert not admin.get(db.ref).annotations
