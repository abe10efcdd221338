"""Other writers. Each tells the judge what it did, so that this is not held against Unstale."""

from contextlib import contextmanager

from tests.faults.soak.editing import patch, revision_of
from unstale.cluster.client import object_path
from unstale.local import samples
from unstale.model.kinds import DATA_KINDS, NODE_POOL

RIVAL, FIGHT = "rival writer", "rival who fights until we back off"
_STRAY = {"data": samples.encoded({"stray": "value"})}
# Someone else wrote first, or a policy refuses.
_FOILED = (404, 409, 422)


@contextmanager
def rival(rig):
    """Rewinds, extends or deletes a target. Only once for the same inputs: a node roll is repeated only once."""
    targets = [each for each in rig.estate.targets if each not in (rig.estate.contested, *rig.estate.orphans)]
    targets = [each for each in targets if each.ref.kind != NODE_POOL]

    def meddle():
        target = rig.random.choice(targets)
        version = rig.history.versions[target.ref][-1]
        held = frozenset(target.wanted())
        if rig.random.random() > 0.25 or rig.judge.holds(target) != held or (target, held) in rig.undone:
            return
        whole = [delete, _add_key] if target.ref.kind in DATA_KINDS else [delete]
        if rig.random.choice([_rewind, *(whole if target.created else ())])(rig, target, version):
            rig.undone.add((target, held))
            rig.fired.add(RIVAL)

    yield meddle


@contextmanager
def fighter(rig):
    """Undoes every repair of one copy, until Unstale warns that it backs off. A new value ends the fight."""
    target, began = rig.estate.contested, rig.history.catch_up()
    over = False

    def undo():
        nonlocal over
        if not over and rig.history.warnings["Fight", target.ref.name] > began:
            over = True
            rig.fired.add(FIGHT)
            rig.estate.contested_source.change()
        elif not over and rig.judge.holds(target) == target.wanted():
            _add_key(rig, target, rig.history.versions[target.ref][-1])

    yield undo


def delete(rig, target, version):
    if version.content is None:
        return False
    guard = {"preconditions": {"uid": version.uid, "resourceVersion": str(version.revision)}}
    answer = rig.plane.cluster.api.request("DELETE", object_path(target.ref), body=guard, expect=_FOILED)
    if answer.code < 300:
        rig.judge.foreign.add(version.uid)
    return answer.code < 300


def _rewind(rig, target, version):
    """Back to its first content, as a GitOps tool with an old manifest would."""
    firsts = {source.edits[0][1] for source in target.sources}
    filled = (each.content for each in rig.history.versions[target.ref][:] if each.content)
    first = next(content for content in filled if target.read(content) == firsts)
    return _overwrite(rig, target, version, {"data" if target.ref.kind in DATA_KINDS else "spec": first})


def _add_key(rig, target, version):
    return _overwrite(rig, target, version, _STRAY)


def _overwrite(rig, target, version, fields):
    guarded = {**fields, "metadata": {"resourceVersion": str(version.revision)}}
    answer = patch(rig.admin, target.ref, guarded, {"fieldManager": "rival"}, _FOILED)
    changed = answer.code < 300 and revision_of(answer) != version.revision
    if changed:
        rig.judge.foreign.add(revision_of(answer))
    return changed
