"""After our write to a chart's object, the real Helm 4 can still apply that chart, or we have warned."""

import json
import subprocess
from datetime import UTC, datetime, timedelta

import pytest

from tests.support import marks
from tests.support.chart import HelmError, helm
from tests.support.programs import HELM
from tests.support.workloads import consumer, observed, owned_by, unmanaged
from unstale.local.admin import Admin
from unstale.local.certificates import make_ca
from unstale.local.programs import find_programs
from unstale.local.samples import build, config_map, secret, service_account
from unstale.local.waiting import wait_for
from unstale.model import kinds
from unstale.model.outcomes import State
from unstale.model.refs import Ref, namespace_ref

CHANGE_CAUSE = "kubernetes.io/change-cause"
RESTARTED_AT = "kubectl.kubernetes.io/restartedAt"
LONG_AGO = "2020-01-01T00:00:00Z"


@pytest.fixture
def chart(plane, team, tmp_path):
    """Writes a chart of these objects, and returns the arguments that deploy it."""

    def chart(*objects):
        (tmp_path / "templates").mkdir(exist_ok=True)
        (tmp_path / "Chart.yaml").write_text("apiVersion: v2\nname: app\nversion: 1.0.0\n")
        (tmp_path / "templates/all.yaml").write_text("\n---\n".join(map(json.dumps, objects)))
        return ["upgrade", "--install", "app", tmp_path, "-n", team, "--kubeconfig", plane.kubeconfig]

    return chart


def bundle(world, team, make=config_map, **fields):
    source = config_map(
        world.home, "ca", {"ca": make_ca("Root")}, labels={marks.BUNDLE_SOURCE_PREFIX + "b": "true"}
    )
    world.add(source)
    return make(team, "target", labels={marks.INJECT_BUNDLE: "b"}) | fields


def secret_bundle(world, team, **fields):
    return bundle(world, team, secret, **fields)


def proxy(world, team, **fields):
    world.add(build(kinds.PROXY, "", "cluster", spec={"httpProxy": "http://proxy.example.test:3128"}))
    return config_map(team, "target", labels={marks.INJECT_PROXY: "true"}) | fields


def account(world, team, **fields):
    said = {marks.TO: team, "unstale.dev/pull-secret-for": "target"}
    options = {
        "type": "kubernetes.io/dockerconfigjson",
        "labels": {marks.MIRROR: "true"},
        "annotations": said,
    }
    world.add(secret(world.home, "registry", {".dockerconfigjson": "{}"}, **options))
    return service_account(team, "target") | fields


def node_pool(world, team, **fields):
    world.add(config_map(team, "ca", {"ca-bundle.crt": make_ca("Root")}))
    spec, labels = {"additionalTrustBundle": {"name": "ca"}}, {marks.HOSTED_TRUST: "true"}
    world.add(build(kinds.HOSTED_CLUSTER, team, "guest", labels=labels, spec=spec))
    return build(kinds.NODE_POOL, team, "target", spec={"clusterName": "guest", **fields})


def deployment(world, team, on_pods=None, **parts):
    manifest = consumer(team, **parts)
    manifest["spec"]["template"]["metadata"]["annotations"] = on_pods
    return manifest


def operated(world, team, **parts):
    return owned_by(world.admin.get(namespace_ref(team)), deployment(world, team, **parts))


def in_place(world, team, **spec):
    world.policy(compat="reloader")
    return unmanaged(team, annotations={"reloader.stakater.com/rollout-strategy": "restart"}, spec=spec)


def cron_job(world, team):
    pod = consumer(team)["spec"]["template"]
    pod["spec"]["restartPolicy"] = "Never"
    spec = {"schedule": "0 0 1 1 *", "jobTemplate": {"spec": {"template": pod}}}
    return build(kinds.CRON_JOB, team, "target", labels={"unstale.dev/run-on-change": "true"}, spec=spec)


# What the chart has, and the field that the Warning names.
CASES = [
    (bundle, {"data": None}, None),
    (bundle, {"data": {}}, None),
    (bundle, {"data": {"other": ""}}, None),
    (bundle, {"data": {"ca-bundle.crt": ""}}, "data.ca-bundle.crt"),
    (bundle, {"data": {"ca-bundle.crt": "placeholder"}}, "data.ca-bundle.crt"),
    (secret_bundle, {"stringData": {"other": ""}}, None),
    (secret_bundle, {"stringData": {"ca-bundle.crt": ""}}, "data.ca-bundle.crt"),
    (proxy, {"data": {"HTTP_PROXY": "http://old.example.test"}}, "data.HTTP_PROXY"),
    (account, {}, None),
    (account, {"imagePullSecrets": [{"name": "own"}]}, "imagePullSecrets"),
    (account, {"imagePullSecrets": []}, "imagePullSecrets"),
    (node_pool, {}, None),
    (node_pool, {"config": [{"name": "own"}]}, "spec.config"),
    (deployment, {}, None),
    (deployment, {"on_pods": {"checksum": "1"}, "annotations": {CHANGE_CAUSE: ""}}, None),
    (deployment, {"annotations": {CHANGE_CAUSE: "release 1"}}, None),
    (operated, {}, None),
    (operated, {"on_pods": {RESTARTED_AT: LONG_AGO}}, RESTARTED_AT),
    (in_place, {}, None),
    (in_place, {"restartAt": LONG_AGO}, "spec.restartAt"),
    (cron_job, {}, None),
]


@pytest.mark.parametrize(("make", "fields", "shared"), CASES, ids=[f"{a.__name__} {b}" for a, b, _ in CASES])
def test_an_unchanged_upgrade_works_or_was_warned_of(world, team, chart, make, fields, shared):
    settings = world.admin.create(config_map(team, "settings", {"a": "1"}))
    manifest = make(world, team, **fields)
    helm(*(upgrade := chart(manifest)))
    world.event(ref := world.admin.ref(manifest))
    world.put(settings, a="2")

    def ours():
        return [each["fieldsV1"] for each in world.admin.get(ref).writes if each["manager"] == "unstale"]

    written = ours()
    assert written
    assert world.restarts(ref) == (ref.kind in kinds.WORKLOAD_KINDS)
    try:
        helm(*upgrade)
        is_unharmed = ours() == written and world.check()[ref].state != State.STALE
    except HelmError as error:
        if "conflict" not in str(error):
            raise
        is_unharmed = False
    warning = world.warnings(ref).get("SharedKey")
    assert (is_unharmed, warning is None) == (shared is None, shared is None)
    assert shared is None or f"{shared}, which Unstale changes" in warning


def test_a_chart_that_lists_the_pull_secret_as_told_upgrades_again(world, team, chart):
    manifest = account(world, team, imagePullSecrets=[{"name": "own"}])
    helm(*chart(manifest))
    world.event(ref := world.admin.ref(manifest))
    assert "its imagePullSecrets have registry" in world.warnings(ref)["SharedKey"]
    helm(*chart(manifest | {"imagePullSecrets": [{"name": "own"}, {"name": "registry"}]}))
    assert world.event(ref)[ref].state == State.FRESH


def test_audit_mode_warns_while_the_chart_can_still_be_applied(world, team, chart):
    world.policy(mode="audit")
    manifest = bundle(world, team, data={"ca-bundle.crt": "placeholder"})
    helm(*chart(manifest))
    world.event(ref := world.admin.ref(manifest))
    assert "SharedKey" in world.warnings(ref)
    helm(*chart(manifest))


def after_helms_write_to(world, ref):
    """The API server's times are whole seconds."""
    written = datetime.fromisoformat(world.admin.get(ref).last_written)
    wait_for(lambda: datetime.now(UTC) >= written + timedelta(seconds=1), "the next second")


@pytest.mark.parametrize(("image", "restarts"), [("app:2", 0), ("app:1", 1)])
def test_an_upgrade_with_a_long_hook_is_one_rollout(world, team, chart, image, restarts):
    def release(value, image, *more):
        hook = {"helm.sh/hook": "pre-install,pre-upgrade", "helm.sh/hook-weight": "-1"}
        manifest = consumer(team)
        manifest["spec"]["template"]["spec"]["containers"][0]["image"] = image
        return chart(config_map(team, "settings", {"a": value}, annotations=hook), manifest, *more)

    app, settings = Ref(kinds.DEPLOYMENT, team, "app"), Ref(kinds.CONFIG_MAP, team, "settings")
    helm(*release("1", "app:1"))
    world.event(app)
    after_helms_write_to(world, app)
    spec = {"containers": [{"name": "migrate", "image": image}], "restartPolicy": "Never"}
    migration = build(kinds.POD, team, "migrate", annotations={"helm.sh/hook": "pre-upgrade"}, spec=spec)
    wait_for(lambda: world.admin.get(Ref(kinds.SERVICE_ACCOUNT, team, "default")), "the pod's account")
    command = [find_programs(HELM) / "helm", *release("2", image, migration), "--timeout", "60s"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as upgrade:
        pod = wait_for(lambda: world.admin.get(world.admin.ref(migration)), "the hook").ref
        try:
            for seconds in (0, 25, 240):
                world.advance(seconds=seconds)
                assert world.event(settings)[app].reason == "Settling"
        finally:
            world.admin.set_status(pod, {"phase": "Succeeded"})
    assert upgrade.returncode == 0
    world.advance(seconds=10)
    for _ in range(2):
        world.event(app)
        observed(world.admin, app)
    revision = world.admin.get(app).annotations["deployment.kubernetes.io/revision"]
    assert (world.restarts(app), revision) == (restarts, "2")


@pytest.mark.parametrize("end", ["killed", "rolled back", "got to the workload"])
def test_a_release_that_stays_pending_does_not_hold_a_restart_for_ever(world, team, end):
    def revision(number, status):
        labels = {"owner": "helm", "name": "app", "version": str(number), "status": status}
        world.admin.create(secret(team, f"sh.helm.release.v1.app.v{number}", labels=labels))

    tool, annotations = Admin(world.admin.cluster, "helm"), {"meta.helm.sh/release-name": "app"}
    settings = world.admin.create(config_map(team, "settings", {"a": "1"}))
    world.event(app := tool.apply(unmanaged(team, annotations=annotations)))
    after_helms_write_to(world, app)
    revision(9, "pending-upgrade")
    assert world.put(settings, a="2")[app].until <= world.now() + timedelta(seconds=10)
    if end == "killed":
        world.advance(minutes=15)
    elif end == "rolled back":
        revision(10, "deployed")
    else:
        tool.apply(unmanaged(team, annotations=annotations | {"chart": "2"}))
    world.event(app)
    assert world.restarts(app) == 1


def test_a_job_for_a_change_waits_for_the_hooks_too(world, team):
    manifest = cron_job(world, team)
    manifest["metadata"]["annotations"] = {"meta.helm.sh/release-name": "app"}
    settings = world.admin.create(config_map(team, "settings", {"a": "1"}))
    world.event(ref := Admin(world.admin.cluster, "helm").apply(manifest))
    after_helms_write_to(world, ref)
    labels = {"owner": "helm", "name": "app", "version": "2", "status": "pending-upgrade"}
    revision = world.admin.create(secret(team, "sh.helm.release.v1.app.v2", labels=labels))
    assert (world.put(settings, a="2")[ref].reason, world.admin.list(kinds.JOB, team)) == ("Settling", [])
    world.label(revision, {"status": "deployed"})
    world.event(ref)
    assert len(world.admin.list(kinds.JOB, team)) == 1
