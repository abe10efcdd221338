"""The engine keeps the rules of ownership, namespaces and Secrets, whatever a handler asks for."""

import pytest

from tests.support import marks
from unstale.contract.dependencies import Dependencies
from unstale.contract.handler import Handler
from unstale.contract.keys import Keys
from unstale.contract.plans import Delete, Own, Patch, Permit, Plan, Put, data_fields
from unstale.contract.registry import Registry
from unstale.contract.view import CONTEXT, METADATA
from unstale.engine.engine import Engine
from unstale.local.certificates import make_ca
from unstale.local.samples import build, config_map, secret
from unstale.model.kinds import CONFIG_MAP, DATA_KINDS, PROXY, SECRET
from unstale.model.needs import OWN, Need
from unstale.model.outcomes import State
from unstale.model.refs import Ref

LABEL, NOTE = "unstale.dev/rogue", "unstale.dev/rogue-note"
OPTED_IN = {LABEL: "true"}
CA = make_ca("Root").decode()
MAKE = {CONFIG_MAP: config_map, SECRET: secret}


def attempt(world, ref, ask):
    """Runs a function that returns whatever change `ask` gives for the view."""

    class Rogue(Handler):
        name = "rogue"
        needs = tuple(Need(kind, OWN) for kind in DATA_KINDS)
        keys = Keys(opt_in={LABEL: DATA_KINDS}, records=(NOTE,))

        def dependencies(self, ref, found, policy):
            return Dependencies(writes=(ref,))

        def derive(self, view, ref, target):
            return Plan(ask(view))

    outcomes = []
    hear = {"on_outcome": lambda each, _: outcomes.append(each)}
    Engine(world.admin.cluster, world.home, registry=Registry([Rogue()]), **hear).reconcile(ref)
    [outcome] = outcomes
    return outcome


@pytest.mark.parametrize(
    ("source_kind", "elsewhere", "target_kind", "value", "permits", "written"),
    [
        (CONFIG_MAP, False, CONFIG_MAP, "x", Permit.NONE, True),
        (SECRET, False, SECRET, "x", Permit.NONE, True),
        (CONFIG_MAP, True, CONFIG_MAP, "x", Permit.NONE, False),
        (CONFIG_MAP, True, CONFIG_MAP, "x", Permit.PLATFORM, False),
        (SECRET, True, SECRET, "x", Permit.ADOPTION, False),
        (SECRET, True, SECRET, "x", Permit.CONSENT, True),
        (SECRET, False, CONFIG_MAP, "x", Permit.NONE, False),
        (SECRET, True, CONFIG_MAP, "x", Permit.CONSENT, False),
        (SECRET, False, CONFIG_MAP, "x", Permit.KEYED_DIGEST, False),
        (SECRET, False, CONFIG_MAP, "x", Permit.CERTIFICATES_ONLY, False),
        (SECRET, False, CONFIG_MAP, f"password: x\n{CA}", Permit.CERTIFICATES_ONLY, False),
        (SECRET, False, CONFIG_MAP, CA, Permit.NONE, False),
        (SECRET, False, CONFIG_MAP, CA, Permit.CERTIFICATES_ONLY, True),
        (SECRET, True, CONFIG_MAP, CA, Permit.CERTIFICATES_ONLY, False),
    ],
    ids=lambda value: str(value)[:24],
)
def test_content_moves_only_with_its_permit(
    world, ns, team, source_kind, elsewhere, target_kind, value, permits, written
):
    source = world.admin.create(MAKE[source_kind](ns() if elsewhere else team, "source", {"k": value}))
    target = world.admin.create(MAKE[target_kind](team, "target", labels=OPTED_IN))

    def copy(view):
        return Put("Copied", "", data_fields(target_kind, view.get(source, CONTEXT).data), permits)

    assert attempt(world, target, copy).reason == ("Copied" if written else "NotPermitted")
    assert world.data(target) == ({"k": value} if written else {})


def test_a_list_counts_as_a_read_and_metadata_brings_no_content(world, team):
    source = world.admin.create(secret(team, "source", {"k": "x"}))
    target = world.admin.create(config_map(team, "target", labels=OPTED_IN))
    by_list = attempt(
        world, target, lambda view: Put("Copied", "", {"data": view.list(SECRET, team)[0].at("data")})
    )
    assert by_list.reason == "NotPermitted"

    def peek(view):
        view.get(source)
        assert view.get(source, METADATA).at("data") is None
        return Put("Noted", "", {"metadata": {"annotations": {NOTE: "digest"}}}, Permit.KEYED_DIGEST)

    assert attempt(world, target, peek).state == State.CHANGED


@pytest.mark.parametrize(
    ("labels", "change", "reason"),
    [
        ({}, Put("Done", "", {"data": {"k": "ours"}}), "NotPermitted"),
        ({}, Patch("Done", "", {"metadata": {"annotations": {NOTE: "1"}}}), "NotPermitted"),
        ({LABEL: "false"}, Put("Done", "", {"data": {"k": "ours"}}, Permit.CONSENT), "NotPermitted"),
        (OPTED_IN, Own("Done", "", {"data": {"k": "ours"}}), "NameTaken"),
        (OPTED_IN, Delete("Done", ""), "NameTaken"),
        ({marks.MANAGED: "rogue"}, Delete("Done", ""), "NameTaken"),
        ({}, Put("Done", "", {"data": {"k": "ours"}}, Permit.ADOPTION), "Done"),
    ],
)
def test_an_object_is_not_taken_over(world, team, labels, change, reason):
    target = world.admin.create(config_map(team, "target", {"k": "theirs"}, labels=labels))
    assert attempt(world, target, lambda view: change).reason == reason
    assert world.data(target) == {"k": "ours" if reason == "Done" else "theirs"}


def test_what_is_no_longer_written_is_taken_off(world, team):
    ref = Ref(CONFIG_MAP, team, "ours")
    fields = {"metadata": {"annotations": {NOTE: "1"}}, "data": {"a": "1"}}
    chosen = {"labels": {"old": "1", "kept": "1"}, "annotations": {"said": "1"}}
    attempt(world, ref, lambda view: Own("Made", "", fields, chosen=chosen))
    world.admin.patch(ref, {"metadata": {"labels": {"theirs": "1"}}})
    attempt(world, ref, lambda view: Own("Made", "", {"data": {"b": "1"}}, chosen={"labels": {"kept": "1"}}))
    found = world.admin.get(ref)
    assert set(found.labels) == {marks.MANAGED, "kept", "theirs"}
    assert (set(found.annotations), set(found.data)) == ({marks.OWNER}, {"b"})


def test_a_key_that_no_function_writes_any_more_is_reported(world, team):
    world.admin.create(build(PROXY, "", "cluster", spec={"httpProxy": "http://proxy.example.test"}))
    world.add(config_map(world.home, "ca", {"ca": CA}, labels={marks.BUNDLE_SOURCE_PREFIX + "corp": "true"}))
    labels = {marks.INJECT_BUNDLE: "corp", marks.INJECT_PROXY: "true"}
    target = world.add(config_map(team, "both", {"theirs": "1"}, labels=labels))
    assert world.check()[target].state == State.FRESH
    world.annotate(target, {marks.BUNDLE_KEY: "new.crt"})
    assert "wrote ca-bundle.crt and no longer" in world.warnings(target)["LeftoverKeys"]
    assert (world.check()[target].state, world.data(target)["ca-bundle.crt"]) == (State.ORPHANED, CA)
    world.put(target, **{"ca-bundle.crt": None})
    assert world.check()[target].state == State.FRESH
