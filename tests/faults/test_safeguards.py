"""Takes each safeguard of a write out of the engine in turn. The exploration has to notice, or it proves nothing."""

import pytest
from msgspec.structs import replace

from tests.faults.clusters import SETTINGS, nodes
from tests.support.exploring import repeatable  # noqa: F401
from tests.support.promise import Broken
from tests.support.schedules import Play, Schedules
from unstale.cluster.client import Cluster, object_path
from unstale.engine.batch import Batch
from unstale.engine.decisions import Decision
from unstale.engine.run import Run
from unstale.model.errors import Conflict

pytestmark = pytest.mark.usefixtures("repeatable")


def version_on_a_patch(monkeypatch):
    monkeypatch.setattr(
        Cluster, "patch", lambda self, seen, patch, **_: self.patch_unguarded(seen.ref, patch)
    )


def uid_and_version_on_a_delete(monkeypatch):
    def delete(self, seen):
        self.api.request("DELETE", object_path(seen.ref), expect=(404,))

    monkeypatch.setattr(Cluster, "delete", delete)


def starting_again_after_a_conflict(monkeypatch):
    def give_up(self, *arguments, send=Batch._send):
        try:
            return send(self, *arguments)
        except Conflict:
            return None

    monkeypatch.setattr(Batch, "_send", give_up)


def confirming_the_inputs_after_the_target(monkeypatch):
    monkeypatch.setattr(Batch, "_unconfirmed", lambda *_: [])


def checking_the_inputs_after_a_write(monkeypatch):
    monkeypatch.setattr(Batch, "_check_again", lambda *_: None)


def acknowledging_only_what_is_done(monkeypatch):
    def note(self, outcome, note=Run.note):
        note(self, replace(outcome, retry=False))

    monkeypatch.setattr(Run, "note", note)


def confirming_consent_before_a_create(monkeypatch):
    confirming_the_inputs_after_the_target(monkeypatch)
    monkeypatch.setattr(Decision, "namespaces", [])


def checking_again_after_a_create(monkeypatch):
    def check_again(self, turn, check_again=Batch._check_again):
        check_again(self, [job for job in turn if all(write.base.object for write, _ in job.made)])

    monkeypatch.setattr(Batch, "_check_again", check_again)


def every_schedule(setting, edits, faults=0):
    return lambda: Schedules(SETTINGS[setting]).explore(edits.split(), faults)


def a_delete_is_overtaken():
    """Written out, because all schedules of its three edits take minutes."""
    play = Play(SETTINGS["node-proxy"]).edit("out").hold("DELETE", nodes.MACHINE_CONFIG, nodes.POOL)
    play.edit("in", "B").settle().release().finish()


CASES = {
    version_on_a_patch: (every_schedule("proxy-variables", "B C"), "went back"),
    uid_and_version_on_a_delete: (a_delete_is_overtaken, "went back"),
    starting_again_after_a_conflict: (every_schedule("rollout", "B status"), "stale"),
    confirming_the_inputs_after_the_target: (every_schedule("kubeconfig", "B C"), "went back"),
    checking_the_inputs_after_a_write: (every_schedule("rollout", "B A"), "stale"),
    acknowledging_only_what_is_done: (every_schedule("rollout", "B", faults=1), "stale"),
    confirming_consent_before_a_create: (every_schedule("mirror", "remove withdraw B"), "never wanted"),
    checking_again_after_a_create: (every_schedule("mirror", "remove out"), "stale"),
}


@pytest.mark.parametrize("remove", CASES)
def test_the_promise_breaks_without(monkeypatch, remove):
    check, harm = CASES[remove]
    check()
    remove(monkeypatch)
    with pytest.raises(Broken, match=f"^{harm}"):
        check()
