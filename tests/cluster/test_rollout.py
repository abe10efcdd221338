"""`rollout`: which changes restart a workload."""

import json

import pytest

from tests.support import marks
from tests.support.workloads import consumer, env_key, observed, volume
from unstale.local.samples import config_map, env_from, secret
from unstale.local.waiting import wait_for
from unstale.model.kinds import (
    CONFIG_MAP,
    DEPLOYMENT,
    KNATIVE_SERVICE,
    REPLICA_SET,
    SECRET,
    STATEFUL_SET,
    WORKLOAD_KINDS,
)
from unstale.model.outcomes import State
from unstale.model.refs import Ref


@pytest.fixture
def settings(world, team):
    return world.admin.create(config_map(team, "settings", {"a": "1", "b": "1"}))


@pytest.mark.parametrize("kind", WORKLOAD_KINDS, ids=str)
def test_first_sight_is_a_baseline_and_one_change_is_one_restart(world, team, settings, kind):
    app = world.add(consumer(team, kind=kind))
    assert world.marker(app) is None
    assert world.put(settings, a="2")[app].state == State.CHANGED
    marker = world.marker(app)
    for replay in (lambda: world.event(settings), lambda: world.event(app), world.sweep):
        replay()
        assert not world.writes
    assert (world.marker(app), world.restarts(app)) == (marker, 1)
    assert marker


def test_going_back_to_earlier_content_is_a_new_restart(world, team, settings):
    app = world.add(consumer(team))
    markers = set()
    for value in "2121":
        world.put(settings, a=value)
        markers.add(world.marker(app))
    assert len(markers) == 4


def test_a_change_while_nothing_ran_gives_one_restart_with_no_event(world, team):
    source = world.admin.create(secret(team, "tls", {"k": "1"}))
    app = world.add(consumer(team, volumes=[volume(SECRET, "tls")]))
    world.admin.patch(source, {"stringData": {"k": "2"}})
    world.sweep()
    world.sweep()
    assert world.restarts(app) == 1


def test_metadata_and_the_same_content_are_no_change(world, team, settings):
    app = world.add(consumer(team))
    world.annotate(settings, {"note": "x"})
    world.admin.delete(settings)
    world.add(config_map(team, "settings", {"b": "1", "a": "1"}))
    assert world.marker(app) is None


def test_binary_data_counts(world, team, settings):
    app = world.add(consumer(team, volumes=[volume(CONFIG_MAP, "settings")]))
    world.edit(settings, {"binaryData": {"blob": "/w=="}})
    assert world.restarts(app) == 1


def test_only_the_readers_of_a_key_restart(world, team):
    source = world.admin.create(secret(team, "shared", {"a": "1", "b": "1"}))
    parts = {
        "own-key": {"env": [env_key(SECRET, "shared", "a")]},
        "other-key": {"env": [env_key(SECRET, "shared", "b")]},
        "other-item": {"volumes": [volume(SECRET, "shared", "b")]},
        "all-keys": {"env_from": [env_from(SECRET, "shared")]},
        "whole-volume": {"volumes": [volume(SECRET, "shared")]},
    }
    apps = [world.add(consumer(team, name, **each)) for name, each in parts.items()]
    world.put(source, a="2")
    assert [app.name for app in apps if world.marker(app)] == ["own-key", "all-keys", "whole-volume"]


def test_also_and_except(world, team, settings):
    extra = world.admin.create(secret(team, "extra", {"k": "1"}))
    app = world.add(consumer(team, annotations={marks.ALSO: " Secret/extra\n", marks.EXCEPT: "cm/settings,"}))
    world.put(settings, a="2")
    assert world.restarts(app) == 0
    world.put(extra, k="2")
    assert world.restarts(app) == 1


def test_a_new_input_in_the_template_is_a_baseline(world, team, settings):
    app = world.add(consumer(team))
    more = world.add(config_map(team, "more", {"k": "1"}))
    both = consumer(team, env_from=[env_from(CONFIG_MAP, "settings"), env_from(CONFIG_MAP, "more")])
    world.edit(app, {"spec": {"template": both["spec"]["template"]}})
    assert world.restarts(app) == 0
    world.put(more, k="2")
    assert world.restarts(app) == 1


@pytest.mark.parametrize("excepted", [{}, {marks.EXCEPT: "secret/needed"}], ids=["counted", "excepted"])
def test_nothing_restarts_while_a_required_input_is_missing(world, team, settings, excepted):
    needed = world.admin.create(secret(team, "needed", {"k": "1"}))
    parts = {"env": [env_key(SECRET, "needed", "k")], "env_from": [env_from(CONFIG_MAP, "settings")]}
    app = world.add(consumer(team, annotations=excepted, **parts))
    world.put(needed, k=None)
    assert world.put(settings, a="2")[app].state == State.WAITING
    assert "key k of secret" in world.warnings(app)["InputMissing"]
    assert world.restarts(app) == 0
    world.put(needed, k="1")
    assert world.restarts(app) == 1


def test_a_required_input_that_comes_after_the_workload_restarts_nothing(world, team):
    app = world.add(consumer(team))
    world.add(config_map(team, "settings", {"a": "1"}))
    assert world.marker(app) is None


def test_an_optional_input_that_appears_or_disappears_is_a_change(world, team):
    app = world.add(consumer(team, env_from=[env_from(CONFIG_MAP, "maybe", optional=True)]))
    maybe = world.add(config_map(team, "maybe", {"k": "1"}))
    world.remove(maybe)
    assert world.restarts(app) == 2


@pytest.mark.parametrize(
    ("kind", "spec", "says"),
    [
        (STATEFUL_SET, {"updateStrategy": {"type": "OnDelete"}}, "manual restart"),
        (DEPLOYMENT, {"paused": True}, "paused"),
    ],
)
def test_it_says_so_where_the_template_will_not_replace_pods(world, team, settings, kind, spec, says):
    app = world.admin.create(consumer(team, kind=kind, spec=spec if kind == STATEFUL_SET else {}))
    wait_for(lambda: world.admin.get(app).at("status", "replicas"), "a pod")
    world.edit(app, {"spec": spec})
    world.put(settings, a="2")
    assert world.marker(app)
    assert not [each for each in world.requests if "pods" in each.path]
    assert says in world.warnings(app)["PodsNotReplaced"]
    observed(world.admin, app)
    outcome = world.check()[app]
    assert (outcome.state, outcome.reason) == (State.WAITING, "PodsNotReplaced")


def test_a_deployment_that_knative_generates_is_left_to_its_service(world, team, settings):
    service = world.add(consumer(team, "web", kind=KNATIVE_SERVICE))
    generated = consumer(team, "web-00001")
    owner = {"apiVersion": "serving.knative.dev/v1", "kind": "Revision", "name": "web-00001", "uid": "1"}
    generated["metadata"] |= {"ownerReferences": [owner]}
    deployment = world.add(generated)
    world.put(settings, a="2")
    assert world.marker(service)
    assert marks.INPUTS not in world.admin.get(deployment).annotations


def test_opting_out_leaves_the_template_and_opting_in_again_is_a_first_sight(world, team, settings):
    app = world.add(consumer(team))
    world.put(settings, a="2")
    marker = world.marker(app)
    world.label(app, {marks.ROLLOUT: "false"})
    world.put(settings, a="3")
    world.label(app, {marks.ROLLOUT: "TRUE"})
    assert (world.marker(app), world.restarts(app)) == (marker, 1)


def test_a_copy_of_a_workloads_manifest_starts_with_its_own_baseline(world, team, settings):
    original = world.admin.get(world.add(consumer(team)))
    world.admin.patch(settings, {"data": {"a": "2"}})
    clone = world.add(consumer(team, "clone", labels=original.labels, annotations=original.annotations))
    assert world.marker(clone) is None


def test_losing_the_digest_key_gives_a_new_baseline_and_a_warning(world, team):
    source = world.admin.create(secret(team, "tls", {"k": "1"}))
    app = world.add(consumer(team, env_from=[env_from(SECRET, "tls")]))
    world.admin.delete(Ref(SECRET, world.home, "unstale-digest-key"))
    world.sweep()
    assert world.restarts(app) == 0
    assert "DigestKeyLost" in world.warnings(app)
    world.put(source, k="2")
    assert world.restarts(app) == 1


@pytest.mark.parametrize("damage", ["", "{", "[]", '{"v":1,"inputs":{"a":1}}', '{"v":1,"since":"soon"}'])
def test_a_damaged_record_is_written_afresh_without_a_restart(world, team, settings, damage):
    app = world.add(consumer(team))
    world.annotate(app, {marks.INPUTS: damage})
    assert json.loads(world.admin.get(app).annotations[marks.INPUTS])["inputs"]
    assert world.restarts(app) == 0
    assert "damaged" in world.warnings(app)["BadValue"]


def test_a_replaced_immutable_input_gets_a_warning(world, team):
    source = world.admin.create(secret(team, "tls", {"k": "1"}, immutable=True))
    app = world.add(consumer(team, volumes=[volume(SECRET, "tls")]))
    world.remove(source)
    world.add(secret(team, "tls", {"k": "2"}, immutable=True))
    assert world.restarts(app) == 1
    assert "kubelet" in world.warnings(app)["ImmutableInput"]


def test_a_removed_marker_is_put_back_once_and_then_reported(world, team, settings):
    app = world.add(consumer(team))
    world.put(settings, a="2")
    marker = world.marker(app)
    strip = {"spec": {"template": {"metadata": {"annotations": None}}}}
    world.edit(app, strip)
    assert world.marker(app) == marker
    assert world.edit(app, strip)[app].state == State.REFUSED
    world.sweep()
    assert world.marker(app) is None
    assert "ignoreDifferences" in world.warnings(app)["Fight"]
    world.put(settings, a="3")
    assert world.marker(app)


def test_a_restart_makes_exactly_one_new_replica_set(world, team, settings):
    app = world.add(consumer(team))
    observed(world.admin, app)
    world.put(settings, a="2")
    world.event(app)
    observed(world.admin, app)
    assert len(world.admin.list(REPLICA_SET, team)) == 2
