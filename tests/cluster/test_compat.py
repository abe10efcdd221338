"""The annotations of Reloader, Wave and Reflector, with the policy `compat`."""

import pytest

from tests.support import marks
from tests.support.workloads import consumer, env_key
from unstale.local.samples import build, config_map, env_from, secret
from unstale.model.kinds import CONFIG_MAP, SECRET, Kind
from unstale.model.outcomes import State
from unstale.model.refs import Ref, namespace_ref

R, WAVE, REFLECTOR = "reloader.stakater.com", "wave.pusher.com/", "reflector.v1.k8s.emberstack.com/"
AUTO = {f"{R}/auto": "true"}
WAVED = {WAVE + "update-on-config-change": "true"}


@pytest.fixture(autouse=True)
def compat(world):
    return world.policy(compat="Reloader, wave, reflector", mirror_namespaces="")


@pytest.fixture
def settings(world, team):
    return world.admin.create(config_map(team, "settings", {"a": "1", "b": "1"}))


@pytest.fixture
def app(world, team):
    return lambda annotations, **parts: world.add(consumer(team, labels={}, annotations=annotations, **parts))


@pytest.mark.parametrize("annotations", [AUTO, WAVED], ids=["reloader", "wave"])
def test_nothing_happens_without_the_policy_and_turning_it_on_restarts_nothing(
    world, compat, settings, app, annotations
):
    world.admin.delete(compat)
    ref = app(annotations)
    world.put(settings, a="2")
    assert marks.INPUTS not in world.admin.get(ref).annotations
    world.event(world.policy(compat="reloader wave"))
    assert world.marker(ref) is None
    world.put(settings, a="3")
    world.sweep()
    assert world.restarts(ref) == 1


def test_our_veto_beats_a_peers_annotation(world, team, settings):
    ref = world.add(consumer(team, labels={marks.ROLLOUT: "false"}, annotations=AUTO))
    world.put(settings, a="2")
    assert world.marker(ref) is None


def test_reloader_names_objects_that_the_pod_need_not_use(world, team, settings, app):
    ref = app({f"secret.{R}/reload": "tls-.*, ("})
    tls = world.add(secret(team, "tls-web", {"k": "1"}))
    world.put(settings, a="2")
    world.remove(tls)
    assert world.restarts(ref) == 0
    world.add(secret(team, "tls-web", {"k": "2"}))
    assert world.restarts(ref) == 1
    assert "'(' is skipped" in world.warnings(ref)["BadValue"]


def test_reloaders_search_needs_match_and_ignore_beats_it(world, settings, app):
    ref = app({f"{R}/search": "true"})
    world.put(settings, a="2")
    world.annotate(settings, {f"{R}/match": "true"})
    assert world.restarts(ref) == 0
    world.put(settings, a="3")
    world.annotate(settings, {f"{R}/ignore": "true"})
    world.put(settings, a="4")
    assert world.restarts(ref) == 1


def test_reloaders_pause_period_settles_and_nothing_is_paused(world, settings, app):
    ref = app(AUTO | {f"deployment.{R}/pause-period": "1m30s"})
    world.put(settings, a="2")
    assert world.put(settings, b="2")[ref].reason == "Settling"
    assert not world.admin.get(ref).at("spec", "paused")
    world.advance(seconds=92)
    world.sweep()
    assert world.restarts(ref) == 1


def test_a_pause_by_reloader_is_no_fault_until_it_should_have_ended(world, settings, app):
    ref = app(AUTO | {f"deployment.{R}/pause-period": "5m"})
    since = {f"deployment.{R}/paused-at": world.now().isoformat()}
    world.admin.patch(ref, {"metadata": {"annotations": since}, "spec": {"paused": True}})
    world.event(ref)
    assert not world.warnings(ref)
    world.advance(minutes=7)
    world.sweep()
    assert "Reloader left it paused" in world.warnings(ref)["BadValue"]


def test_a_cron_job_starts_no_job(world, team, settings):
    pod = consumer(team)["spec"]["template"]
    pod["spec"]["restartPolicy"] = "Never"
    spec = {"schedule": "* * * * *", "suspend": True, "jobTemplate": {"spec": {"template": pod}}}
    world.admin.create(
        build(Kind("batch", "CronJob", "v1", "cronjobs"), team, "nightly", annotations=AUTO, spec=spec)
    )
    world.put(settings, a="2")
    assert not world.writes
    assert not world.admin.list(Kind("batch", "Job", "v1", "jobs"), team)


def test_waves_extras_count_only_in_the_workloads_own_namespace(world, team, ns, settings, app):
    near, far = (
        world.admin.create(secret(namespace, "extra", {"k": "1"})) for namespace in (team, ns("far"))
    )
    ref = app(
        WAVED | {WAVE + "extra-secrets": f"extra, {far.path}"}, env=[env_key(CONFIG_MAP, "settings", "a")]
    )
    assert not [each for each in world.requests if far.namespace in each.path]
    assert marks.MIRROR in world.warnings(ref)["BadValue"]
    world.put(settings, b="2")
    world.put(near, k="2")
    assert world.restarts(ref) == 1


def test_waves_finalizer_and_owner_references_are_removed(world, team, settings):
    manifest = consumer(team, labels={}, annotations=WAVED)
    manifest["metadata"]["finalizers"] = [WAVE + "finalizer"]
    ref = world.admin.create(manifest)
    owner = {"apiVersion": "apps/v1", "kind": "Deployment", "name": ref.name, "uid": world.admin.get(ref).uid}
    world.admin.patch(settings, {"metadata": {"ownerReferences": [owner]}})
    world.event(ref)
    assert [each.path.split("/")[-2] for each in world.writes[:2]] == ["configmaps", "deployments"]
    assert not world.admin.get(settings).at("metadata", "ownerReferences")
    assert not world.admin.get(ref).at("metadata", "finalizers")
    assert world.marker(ref) is None


def test_a_workload_that_wave_made_unschedulable_is_freed_when_its_input_arrives(world, team, app):
    annotations = WAVED | {WAVE + "scheduling-disabled": "custom"}
    ref = app(annotations, env_from=[env_from(CONFIG_MAP, "late")], pod={"schedulerName": WAVE + "invalid"})
    assert world.admin.get(ref).at("spec", "template", "spec", "schedulerName") == WAVE + "invalid"
    world.add(config_map(team, "late", {"k": "1"}))
    assert world.admin.get(ref).at("spec", "template", "spec", "schedulerName") == "custom"


def reflected(namespace, **settings):
    said = {"reflection-allowed": "True"} | {
        f"reflection-{key.replace('_', '-')}": value for key, value in settings.items()
    }
    return secret(
        namespace, "pull", {"k": "1"}, annotations={REFLECTOR + key: value for key, value in said.items()}
    )


def test_reflectors_copies_are_adopted_without_a_data_change_and_go_with_their_source(world, team):
    theirs = {REFLECTOR + "reflects": f"{world.home}/pull", REFLECTOR + "auto-reflects": "True"}
    copy = world.admin.create(secret(team, "pull", {"k": "1"}, annotations=theirs))
    app, uid = world.add(consumer(team, env_from=[env_from(SECRET, "pull")])), world.admin.get(copy).uid
    source = world.admin.create(reflected(world.home, auto_enabled="true", auto_namespaces=team))
    assert world.check()[copy].state == State.FRESH
    world.sweep()
    assert (world.admin.get(copy).uid, world.admin.get(copy).labels[marks.MANAGED], world.marker(app)) == (
        uid,
        "mirror",
        None,
    )
    world.remove(copy)
    assert world.data(copy) == {"k": "1"}
    assert f"while {app} requires it" in world.remove(source)[copy].message
    world.admin.delete(app)
    world.sweep()
    assert world.data(copy) is None


def test_hand_made_mirrors_beside_automatic_ones_are_kept_in_step_and_never_deleted(world, team, ns):
    other, barred = ns("team"), ns("barred")
    reflects = {REFLECTOR + "reflects": f" {world.home} / pull "}
    made = [
        world.add(secret(where, name, annotations=reflects))
        for where, name in [(other, "pull"), (other, "renamed"), (barred, "pull")]
    ]
    source = world.add(
        reflected(world.home, allowed_namespaces="team-.*", auto_enabled="true", auto_namespaces=team)
    )
    world.put(source, k=None, new="2")
    world.sweep()
    assert [world.data(each) for each in (Ref(SECRET, team, "pull"), *made)] == [{"new": "2"}] * 3 + [{}]
    world.remove(source)
    assert world.data(made[0]) == {"new": "2"}


def test_a_pattern_that_is_no_regex_matches_nothing_and_prunes_nothing(world, team):
    source = world.add(reflected(world.home, auto_enabled="true", auto_namespaces=team))
    world.annotate(source, {REFLECTOR + "reflection-auto-namespaces": "*-prod"})
    world.sweep()
    assert world.data(Ref(SECRET, team, "pull")) == {"k": "1"}
    assert "reflection-auto-namespaces" in world.warnings(source)["BadValue"]


def test_reflection_between_tenants_needs_consent_and_says_how_to_give_it(world, team, ns):
    tenant = ns("tenant")
    source = world.add(reflected(tenant, auto_enabled="true", auto_namespaces=team))
    assert not world.writes
    assert marks.ACCEPT_FROM in world.warnings(source)["NoConsent"]
    world.annotate(namespace_ref(team), {marks.ACCEPT_FROM: tenant})
    assert world.data(Ref(SECRET, team, "pull")) == {"k": "1"}


def test_turning_compat_off_deletes_no_copy(world, team, compat):
    world.add(reflected(world.home, auto_enabled="true", auto_namespaces=team))
    copy = Ref(SECRET, team, "pull")
    assert world.put(compat, compat=None)[copy].state == State.ORPHANED


def test_under_reloader_an_optional_key_that_appears_is_a_change(world, settings, app):
    ref = app(AUTO, env=[env_key(CONFIG_MAP, "settings", "late", optional=True)])
    world.put(settings, late="1")
    assert world.restarts(ref) == 1


def test_our_annotations_tune_a_peers_workload_and_our_label_overrules_the_peer_aloud(world, settings, app):
    ref = app({f"configmap.{R}/reload": "other", marks.ALSO: "configmap/settings"})
    world.put(settings, a="2")
    assert world.restarts(ref) == 1
    world.label(ref, {marks.ROLLOUT: "true"})
    assert "have no effect" in world.warnings(ref)["BadValue"]
