"""`unstale promote` and `unstale undo` against the real API server."""

import click
import pytest

from tests.cli.terminal import PASSWORD
from tests.support import marks
from tests.support.workloads import consumer, env_key
from unstale.contract import versions
from unstale.contract.plans import data_fields
from unstale.local import samples
from unstale.local.admin import Admin
from unstale.model.kinds import SECRET

GOOD = {"user": "shop", "password": PASSWORD}
KEPT = {"unstale.dev/keep-good": "true"}


def keep(world, build, namespace, data, **fields):
    """A source whose present content is its last good one."""
    return world.add(build(namespace, "db", data, labels=KEPT, **fields))


def spoil(admin, ref, manager="kubectl-edit"):
    Admin(admin.cluster, manager).patch(ref, {"data": samples.encoded({"password": "bad", "extra": "1"})})


@pytest.fixture
def source(world, team):
    source = keep(world, samples.secret, team, GOOD)
    spoil(world.admin, source)
    return source


def undo(terminal, ref, *options, **more):
    return terminal.run("undo", *ref.address, *options, **more)


def refusal(terminal, ref, *options):
    """The error, after which the object is as it was."""
    before, result = terminal.admin.get(ref).version, undo(terminal, ref, "--yes", *options)
    assert (result.exit_code, terminal.admin.get(ref).version) == (2, before)
    return result.stderr


def test_a_promotion_holds_for_the_present_content_only(terminal, admin, world, team):
    ref = admin.create(samples.secret(team, "db", GOOD))
    assert terminal.run("promote", *ref.address).output == f"Promoted the present content of {ref}.\n"
    assert versions.is_promoted(admin.get(ref))
    assert not admin.get(ref).our_last_write
    assert "promoted already" in terminal.run("promote", *ref.address).output
    spoil(admin, ref)
    assert not versions.is_promoted(admin.get(ref))
    assert "only a ConfigMap or Secret" in terminal.run("promote", "deploy/web").stderr
    assert "does not exist" in terminal.run("promote", "cm/absent", "-n", team).stderr


def test_undo_shows_the_keys_and_the_plan_asks_and_writes_once(terminal, admin, world, team, source):
    world.add(consumer(team, "web", env=[env_key(SECRET, "db", "password")]))
    declined = undo(terminal, source, input="n\n")
    assert declined.output.splitlines()[:2] == [
        f"{source}  edited: keys ~password -extra; + annotation unstale.dev/promoted",
        f"└── deployment {team}/web  restarted: for a change of secret/db:password",
    ]
    assert (declined.exit_code, world.data(source)["password"]) == (1, "bad")

    agreed = undo(terminal, source, input="y\n")
    assert (agreed.exit_code, world.data(source)) == (0, GOOD)
    assert PASSWORD not in agreed.output
    assert versions.is_promoted(admin.get(source))
    assert "nothing to undo" in refusal(terminal, source)


def test_text_and_binary_keys_of_a_config_map_go_back(terminal, admin, world, team):
    ref = keep(world, samples.config_map, team, {"text": "a", "raw": b"\xff"})
    admin.patch(ref, data_fields(ref.kind, {"text": b"\xfe", "raw": b"b", "new": b"c"}))
    assert undo(terminal, ref, "--yes").exit_code == 0
    assert dict(admin.get(ref).data) == {"text": b"a", "raw": b"\xff"}


def test_an_edit_made_while_it_asks_is_not_overwritten(terminal, admin, world, source, monkeypatch):
    newer = {"data": samples.encoded({"password": "newer"})}
    monkeypatch.setattr(click, "confirm", lambda *_, **__: admin.patch(source, newer))
    result = undo(terminal, source)
    assert (result.exit_code, world.data(source)["password"]) == (2, "newer")
    assert "has changed meanwhile" in result.stderr


def test_it_writes_with_the_users_rights_and_needs_no_digest_key(terminal, world, source, limited):
    assert "cannot patch" in refusal(terminal, source, *limited("get"))
    result = undo(terminal, source, "--yes", *limited("get", "patch"))
    assert (result.exit_code, world.data(source)) == (0, GOOD)
    assert "it was not checked" in result.output


@pytest.mark.parametrize(
    ("manager", "advice"),
    [
        ("helm", "`helm rollback -n"),
        *((each, "in Git") for each in ("argocd-controller", "kustomize-controller", "fleetagent")),
    ],
)
def test_a_deploy_tools_data_goes_back_only_by_force(terminal, admin, world, team, manager, advice):
    ref = keep(world, samples.secret, team, GOOD, annotations={"meta.helm.sh/release-name": "shop"})
    spoil(admin, ref, manager)
    assert advice in refusal(terminal, ref)
    assert advice in undo(terminal, ref, "--yes", "--force").output
    assert world.data(ref) == GOOD


@pytest.mark.parametrize(
    ("patch", "error"),
    [
        ({"data": samples.encoded({"password": "planted"})}, "someone has edited it"),
        ({"metadata": {"annotations": {"unstale.dev/trial": '{"v":1}'}}}, "is empty"),
        ({"metadata": {"annotations": {marks.OWNER: None}}}, "is not a snapshot that Unstale made"),
    ],
)
def test_a_snapshot_that_proves_nothing_is_refused(terminal, admin, source, patch, error):
    admin.patch(versions.snapshot_ref(source), patch)
    assert error in refusal(terminal, source)


def test_what_cannot_go_back(terminal, admin, team, source):
    admin.patch(source, {"immutable": True})
    assert "is immutable" in refusal(terminal, source)
    assert "label it unstale.dev/keep-good=true" in refusal(
        terminal, admin.create(samples.secret(team, "plain"))
    )
    original, copy = terminal.mirrored(team, "settings", {"a": "1"})
    assert f"from {original}; undo the change there" in refusal(terminal, copy)
    _, bundle, _ = terminal.bundle_chain(team)
    assert "/root-ca; undo the change there" in refusal(terminal, bundle)
