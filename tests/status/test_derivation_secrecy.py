"""A template can make a Secret's value the name of a key. No voice repeats it."""

import json
import logging

import pytest
import yaml

from tests.cli.terminal import PASSWORD, run
from tests.cluster.test_admission import mutating
from tests.status.reporting import ReportingWorld
from tests.support import marks
from tests.support.derivations import derivation_crd, named  # noqa: F401
from unstale.local.samples import derivation, secret
from unstale.model.kinds import SECRET
from unstale.model.refs import Ref
from unstale.status.survey import Survey

pytestmark = pytest.mark.usefixtures("report_crd", "derivation_crd")


def by_token(namespace, **target):
    inputs = {"login": {"kind": "Secret", "name": "login"}}
    spec = {"dataFrom": "{{ {login.token: 'ann'} }}"}
    return derivation(
        namespace, "users", inputs, {"kind": "Secret", **target}, {"n": "{{ login.n }}"}, **spec
    )


@pytest.fixture
def world(admin, home):
    return ReportingWorld(admin, home)


@pytest.fixture
def said(world, admin, team, receiver, caplog):
    """All that has been said outside Secrets."""
    heard = receiver()
    caplog.set_level(logging.INFO, "unstale")

    def everything(*refs):
        world.sweep()
        looks = [(each.message, each.diff) for each in Survey(world.engine, with_diff=True).everything()]
        events = [admin.events(ref) for ref in refs]
        logged = [vars(each) for each in caplog.records]
        return json.dumps([world.status(team), looks, events, heard(), logged], default=str)

    return everything


def test_neither_the_target_nor_its_copy_names_the_key(world, admin, team, said):
    login = world.add(secret(team, "login", {"token": f"{PASSWORD}-1", "n": "1"}))
    app = world.add(
        by_token(team, labels={marks.MIRROR: "true"}, annotations={marks.TO: team, marks.AS: "copy"})
    )
    users, copy = Ref(SECRET, team, "users"), Ref(SECRET, team, "copy")
    world.event(users)
    world.annotate(users, {marks.PAUSED: "true"})
    world.put(login, token=f"{PASSWORD}-2", n="2")
    text = said(app, users, copy)
    assert ("keys (hidden), n differ" in text, PASSWORD in text) == (True, False)

    world.annotate(copy, {marks.PAUSED: "true"})
    world.annotate(users, {marks.PAUSED: None})
    text = said(app, users, copy)
    assert ("keys (hidden) differ" in text, PASSWORD in text) == (True, False)

    for step in (lambda: world.remove(app), lambda: world.remove(login)):
        step()
        assert PASSWORD not in said(app, users, copy)


def test_nor_does_the_warning_about_a_webhook_that_removes_it(world, admin, team, said, tmp_path):
    world.add(secret(team, "login", {"token": PASSWORD, "n": "1"}))
    with mutating(admin, team, tmp_path, lambda data: {key: data[key] for key in data if key != PASSWORD}):
        app = world.add(by_token(team))
        text = said(app, Ref(SECRET, team, "users")) + json.dumps(admin.get(app).body)
    assert ("removes the key (hidden)" in text, PASSWORD in text) == (True, False)


def test_nor_does_render_unless_asked():
    files = yaml.safe_dump_all([by_token(""), secret("", "login", {"token": PASSWORD, "n": "1"})])
    hidden, shown = (
        run("render", "--offline", "-f", "-", *more, input=files).stdout for more in ([], ["--show-secrets"])
    )
    assert (list(yaml.safe_load(hidden)["data"]), PASSWORD in shown) == (["n", "(hidden 1)"], True)
