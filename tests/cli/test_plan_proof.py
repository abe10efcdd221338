"""Over seeded edits of one estate, `unstale plan` says just what the engine then does on the real API server."""

import json
import random
from collections import Counter
from copy import deepcopy
from datetime import UTC, datetime, timedelta

import pytest
import yaml

from tests.cli.terminal import ca
from tests.support import marks
from tests.support.derivations import derivation_crd  # noqa: F401
from tests.support.workloads import consumer, env_key, finish, volume
from unstale.local import samples
from unstale.model.kinds import ARGO_ROLLOUT, CONFIG_MAP, DATA_KINDS, DERIVATION, NAMESPACE, SECRET
from unstale.model.outcomes import State
from unstale.model.refs import Ref

pytestmark = pytest.mark.usefixtures("derivation_crd")
TEMPLATES = (
    "{{ login.user }}:{{ login.password }}",
    "{{ login.password }}",
    "{{ login.user }}",
    "{{ login.user",
)
PASSING = ("RolloutInProgress", "Baking")
# What each workload reads, as (kind, name, key). All of it is required.
READS = {
    "all": [(SECRET, "login", None), (CONFIG_MAP, "settings", None)],
    "user": [(SECRET, "login", "user")],
    "url": [(SECRET, "url", "url"), (SECRET, "login", "password")],
    "tls": [(CONFIG_MAP, "trust", None), (CONFIG_MAP, "settings", "a")],
    "legacy": [(SECRET, "login", "password"), (CONFIG_MAP, "settings", "b")],
}


def reader(team, name):
    keyed = [env_key(*use) for use in READS[name] if use[2]]
    whole = [volume(*use[:2]) for use in READS[name] if not use[2]]
    labels = {} if name == "legacy" else None
    return consumer(team, name, kind=ARGO_ROLLOUT, env=keyed, volumes=whole, labels=labels)


class Estate:
    """A mirrored login, a URL derived from each copy, a bundle, settings, and readers of them all."""

    def __init__(self, world, teams, seed):
        self.world, self.admin, self.teams, self.random = world, world.admin, teams, random.Random(seed)
        home, self.roots = world.home, [ca(f"Root {number}") for number in range(3)]
        self.login, self.policy = Ref(SECRET, home, "login"), Ref(CONFIG_MAP, home, marks.POLICY_NAME)
        self.root = Ref(CONFIG_MAP, home, "root")
        offer = {"labels": {marks.MIRROR: "true"}, "annotations": {marks.TO: ",".join(teams)}}
        offer["annotations"] |= {} if seed % 2 else {marks.FIRST: "first-*"}
        supplies = {marks.BUNDLE_SOURCE_PREFIX + "corp": "true"}
        objects = [
            samples.config_map(home, marks.POLICY_NAME, {"loop-limit": "none"}),
            samples.secret(home, "login", {"user": "u", "password": "p", "note": "n"}, **offer),
            samples.config_map(home, "root", {"ca.crt": self.roots[0]}, labels=supplies),
        ]
        for team in teams:
            inputs, target = {"login": {"kind": "Secret", "name": "login"}}, {"kind": "Secret"}
            objects += [
                samples.namespace(team),
                samples.config_map(team, "settings", {"a": "1", "b": "1", "c": "1"}),
                samples.config_map(team, "trust", labels={marks.INJECT_BUNDLE: "corp"}),
                samples.derivation(team, "url", inputs, target, {"url": TEMPLATES[0]}),
                *(reader(team, name) for name in READS),
            ]
        self.first = {self.admin.apply(each): each for each in objects}
        self.manifests = deepcopy(self.first)
        self.settle({})

    def next_edit(self, step):
        """Some manifests, of which None stands for a deletion."""
        choose, edit = self.random.choice, {}
        team = choose(self.teams)
        app, settings = Ref(ARGO_ROLLOUT, team, choose([*READS])), Ref(CONFIG_MAP, team, "settings")

        def of(ref):
            return edit.setdefault(ref, deepcopy(self.manifests.get(ref, self.first[ref])))

        def toggle(holder, key, value):
            holder.pop(key) if key in holder else holder.update({key: value})

        def metadata(ref, field):
            return of(ref)["metadata"].setdefault(field, {})

        def rotate():
            of(self.login)["data"].update(samples.encoded({choose(["user", "password", "note"]): f"v{step}"}))

        def configure():
            of(settings)["data"][choose("abc")] = str(step)

        def release():
            configure()
            of(app)["spec"]["template"]["spec"]["containers"][0]["image"] = f"app:{step}"

        def restore():
            """Without opt-ins, since it is a race whether one is seen before the changes beside it."""
            for ref, each in self.first.items():
                present = self.manifests.get(ref)
                labels = (present or each)["metadata"].get("labels")
                if each != present and (labels or {}) == (each["metadata"].get("labels") or {}):
                    edit[ref] = deepcopy(each)

        opens = datetime.now(UTC) + timedelta(hours=12)
        window = f"{opens:%H}:00-{opens:%H}:30 UTC"
        some_teams = ",".join(self.random.sample(self.teams, 2))
        edits = [
            *[rotate] * 5,
            *[configure, release, restore] * 2,
            lambda: toggle(of(self.login)["data"], choose(["user", "password"]), "eA=="),
            lambda: toggle(of(settings)["data"], choose("ab"), "back"),
            lambda: of(self.root)["data"].update({"ca.crt": choose([*self.roots, "junk"])}),
            lambda: of(Ref(DERIVATION, team, "url"))["spec"]["data"].update(url=choose(TEMPLATES)),
            lambda: toggle(metadata(app, "labels"), marks.ROLLOUT, "true"),
            lambda: toggle(metadata(app, "annotations"), marks.WINDOW, window),
            lambda: toggle(metadata(Ref(NAMESPACE, "", team), "annotations"), marks.PAUSED, "true"),
            lambda: metadata(self.login, "annotations").update({marks.TO: some_teams}),
            lambda: toggle(of(self.policy)["data"], *choose([("max-rollouts", "1"), ("window", window)])),
            lambda: edit.update(
                {ref: None for ref in [choose([settings, self.root])] if ref in self.manifests}
            ),
            *[lambda: toggle(metadata(self.login, "annotations"), marks.FIRST, "first-*")] * 2,
        ]
        choose(edits)()
        return edit or self.next_edit(step)

    def objects(self):
        kinds = (*DATA_KINDS, DERIVATION, ARGO_ROLLOUT)
        listed = [
            each
            for space in (self.world.home, *self.teams)
            for kind in kinds
            for each in self.admin.list(kind, space)
        ]
        listed += [self.admin.get(Ref(NAMESPACE, "", team)) for team in self.teams]
        return {each.ref: each for each in listed if "unstale-" not in each.ref.name}

    def apply(self, edit):
        """Returns the objects as they are before the engine has heard of it."""
        before = self.objects()
        for ref, manifest in edit.items():
            self.admin.apply(manifest) if manifest else self.admin.delete(ref)
        self.manifests = {ref: each for ref, each in (self.manifests | edit).items() if each}
        edited = self.objects()
        self.settle(before)
        return edited

    def promote(self, terminal):
        """Stands in for a first stage that passes, since no pod runs here."""
        before = self.objects()
        assert terminal.run("promote", *self.login.address).exit_code == 0
        self.settle(before)

    def settle(self, known):
        """Plays the event source and the workloads' controller, until nothing changes any more."""
        while True:
            now = self.objects()
            versions = [{ref: each.version for ref, each in side.items()} for side in (known, now)]
            if not (changed := {ref for ref, _ in versions[0].items() ^ versions[1].items()}):
                return
            for ref in sorted(changed):
                self.world.event(ref, follow=True)
            for ref in (each for each in now if each.kind == ARGO_ROLLOUT):
                finish(self.admin, ref)
            known = now


def name(fields):
    return f"{fields['kind'].lower()} {fields.get('namespace', '')}/{fields['name']}"


def planned(effects):
    """As facts that can be observed. A queue empties, since each rollout is finished at once."""
    facts = set()
    for each in (each for each in effects if "unstale-good" not in each["target"]["name"]):
        reason = "Paused" if " is paused" in each["cause"] else each["reason"]
        action, target = "restart" if reason == "Queued" else each["action"], name(each["target"])
        if action in ("create", "update", "delete"):
            facts |= {(how, target, key) for how, keys in each["keys"].items() for key in keys}
        elif action in ("refuse", "wait", "orphan"):
            facts.add(("held", target, reason))
        elif action not in ("edit", "record"):
            facts.add((action, target))
    return facts


def key_changes(before, after, ref):
    old, new = (dict(side[ref].data) if ref in side else {} for side in (before, after))
    differing = {key for key, _ in old.items() ^ new.items()}
    return {
        key: "added" if key not in old else "removed" if key not in new else "changed" for key in differing
    }


def happened(before, edited, after):
    """By the objects alone."""
    facts = set()
    for ref in {*edited, *after}:
        if ref.kind in DATA_KINDS:
            facts |= {(how, str(ref), key) for key, how in key_changes(edited, after, ref).items()}
        if ref.kind != ARGO_ROLLOUT:
            continue
        old, mid, new = (side[ref].at("spec", "template") for side in (before, edited, after))
        facts |= {("restart", str(ref))} if old != new else set()
        facts |= {("second rollout", str(ref))} if old != mid != new else set()
        for kind, source, key in READS[ref.name]:
            source = Ref(kind, ref.namespace, source)
            had, has = (source in side and key in (None, *side[source].data) for side in (before, after))
            keys = key_changes(before, after, source)
            if had and not has:
                facts.add(("lose", str(ref)))
            elif old == new and marks.ROLLOUT not in after[ref].labels and (key in keys if key else keys):
                facts.add(("no-restart", str(ref)))
    return facts - {("no-restart", fact[1]) for fact in facts if fact[0] == "lose"}


def held(world):
    """By hand, as in `settle`, so that nothing waits ten seconds for the rest of an upgrade."""
    outcomes = world.sweep(by_hand=True)
    states = (State.REFUSED, State.ORPHANED, State.WAITING, State.PAUSED)
    return {
        ("held", str(ref), "Paused" if each.state == State.PAUSED else each.reason)
        for ref, each in outcomes.items()
        if each.state in states and "unstale-" not in ref.name
    }


def mismatches(terminal, estate, edit, seen):
    """Plans the edit and makes it. Yields what only the plan has, and what only happened, where those differ."""
    files, world = yaml.safe_dump_all(filter(None, edit.values())), estate.world
    deletions = [f"--delete={ref.kind}/{ref.path}" for ref, each in edit.items() if not each]
    result = terminal.run("plan", "-o", "json", *deletions, *["-f", "-"] * bool(files), input=files)
    effects = json.loads(result.stdout)["effects"]
    early = planned(each for each in effects if not each["afterStageOf"])
    before, held_before = estate.objects(), held(world)

    edited = estate.apply(edit)
    held_at_first, at_first = held(world), happened(before, edited, estate.objects())
    if any(each[2] == "Staged" for each in held_at_first):
        seen["staged"] += any(each["afterStageOf"] for each in effects)
        estate.promote(terminal)
    held_now, facts = held(world), happened(before, edited, estate.objects())
    implied = {("held", fact[1], "InputMissing") for fact in facts if fact[0] == "lose"}
    # The edit of a pod template is its rollout, and a pause holds only the record of it.
    implied |= {("held", fact[1], "Paused") for fact in facts if fact[0] == "restart"}
    facts |= {each for each in held_now - held_before - implied if each[2] not in PASSING}
    seen.update(str(fact[2]) if fact[0] == "held" else fact[0] for fact in facts)

    # A promotion ends these refusals.
    of_stage = {each for each in early if each[2:] in (("StageUnproven",), ("StageFailed",))}
    of_stage &= held_at_first - held_now
    # What was held before is named again only if the edit adds to it, and then it must still be held.
    whole = planned(effects) - of_stage - (held_before & held_now)
    # Whether the pods start before Unstale has written their input is a race.
    may_follow = {
        ("second rollout", name(each["target"])) for each in effects if "may follow" in each["cause"]
    }
    early = {each for each in early if each[0] != "held"}
    for plan, truth in ((early, at_first - may_follow), (whole, facts - may_follow)):
        if plan != truth:
            yield f"{[*map(str, edit)]}: only planned {plan - truth}, only happened {truth - plan}"
            differing = {fact[1] for fact in plan ^ truth}
            yield from (
                f"{name(each['target'])}, {each['action']}: {each['cause']}"
                for each in effects
                if name(each["target"]) in differing
            )


@pytest.mark.parametrize(
    ("seed", "edits"), [(0, 25), *(pytest.param(seed, 70, marks=pytest.mark.slow) for seed in (1, 2, 3))]
)
def test_the_plan_equals_what_then_happens(terminal, world, ns, seed, edits):
    estate, seen = Estate(world, [ns("first"), ns("second"), ns("third")], seed), Counter()
    wrong = [
        f"edit {step} of {each}"
        for step in range(edits)
        for each in mismatches(terminal, estate, estate.next_edit(step), seen)
    ]
    print(dict(seen))
    assert not wrong, "\n".join(wrong)
    assert (+seen).keys() >= {"changed", "restart", "no-restart", "lose", "staged"}
