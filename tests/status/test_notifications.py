"""What receivers hear. The report's CRD is not installed here, since notifications do not need it."""

import logging
import threading
from datetime import UTC, datetime, timedelta

from tests.cli.terminal import next_second
from tests.status.reporting import told
from tests.support import marks
from tests.support.workloads import consumer
from unstale.local import samples
from unstale.local.admin import Admin
from unstale.local.certificates import make_ca
from unstale.local.waiting import wait_for


def test_a_target_that_breaks_and_recovers_is_told_once_each(terminal, admin, world, team, receiver):
    heard = receiver()
    # As kubectl stores an unquoted `on:`.
    elsewhere, picky = receiver("other", namespaces=f"*, !{team}"), receiver("picky", true="Recovered")
    broken = world.add(samples.config_map(team, "trust", labels={marks.INJECT_BUNDLE: "corp"}))
    assert told(world, heard) == {"broken": ["trust"]}
    world.event(broken)
    world.sweep()
    assert told(world, heard) == {}

    end = (datetime.now(UTC) + timedelta(days=7)).replace(microsecond=0)
    labels = {marks.BUNDLE_SOURCE_PREFIX + "corp": "true"}
    world.add(samples.config_map(world.home, "ca", {"ca.crt": make_ca("soon", end).decode()}, labels=labels))
    assert told(world, heard) == {"recovered": ["trust"], "expiring": [None]}
    world.sweep()
    assert (told(world, heard), told(world, picky)) == ({}, {"recovered": ["trust"]})
    assert "broken" not in told(world, elsewhere)


def test_a_fan_out_is_one_message_that_names_the_edit_behind_it(
    terminal, admin, world, team, receiver, caplog
):
    source, copy = terminal.mirrored(team, "shared", {"k": "1"})
    for number in range(14):
        admin.create(consumer(team, f"app-{number}", reads="shared", spec={"replicas": 0}))
    world.sweep()
    heard = receiver(format="Slack", cluster="east")
    Admin(admin.cluster, "terraform").patch(source, {"data": {"k": "2"}})
    with caplog.at_level(logging.INFO, "unstale"):
        world.event(source, follow=True)
    world.reporter.close()

    [(_, message)] = heard()
    headline, first, *_, more, command = message["text"].splitlines()
    edited = next(each["time"] for each in admin.get(source).writes if each["manager"] == "terraform")
    origin = f"it began with an edit of {source} by terraform at {edited}, through {copy}"
    assert (headline, more) == ("Unstale in east: 14 restarted", "and 4 more")
    assert first.endswith(origin)
    assert command.startswith(f"Next: unstale explain -n {team} deployment/app-")
    assert sum(origin in each.message for each in caplog.records) == 14
    assert origin in terminal.run("explain", "deploy/app-0", "-n", team).stdout


def test_the_restarts_in_many_namespaces_are_traced_with_the_lists_of_one(admin, world, ns, caplog):
    def lists_to_trace(count):
        spaces, name = [ns() for _ in range(count)], f"for-{count}"
        offer = {"labels": {marks.MIRROR: "true"}, "annotations": {marks.TO: ",".join(spaces)}}
        source = admin.create(samples.config_map(world.home, name, {"k": "1"}, **offer))
        for each in spaces:
            admin.create(consumer(each, "app", reads=name, spec={"replicas": 0}))
        world.sweep()
        next_second()
        Admin(admin.cluster, "terraform").patch(source, {"data": {"k": "2"}})
        with caplog.at_level(logging.INFO, "unstale"):
            world.event(source, follow=True)
        assert sum(f"an edit of {source} by terraform" in each.message for each in caplog.records) == count
        return sum(each.query.get("labelSelector") == marks.MIRROR for each in world.reporting)

    assert lists_to_trace(1) == lists_to_trace(5)


def test_audit_mode_tells_what_it_would_have_done(terminal, admin, world, team, receiver):
    settings = admin.create(samples.config_map(team, "settings", {"a": "1"}))
    world.policy(mode="audit")
    world.add(consumer(team, spec={"replicas": 0}))
    heard = receiver()
    world.put(settings, a="2")
    world.sweep()
    world.reporter.close()
    [(kind, data)] = heard()
    assert (kind, data["items"][0]["reason"]) == ("dev.unstale.audited", "Restarted")


def test_a_slow_receiver_holds_up_nothing_and_no_url_is_logged(terminal, world, team, receiver, caplog):
    release = threading.Event()
    receiver("a-slow", lambda request: (release.wait(60), (400, b"s3cret-path"))[1])
    moved = receiver("b-moved", lambda request: (307, b"", {"Location": "/again"}))
    receiver("c-invalid", format="irc")
    answers = iter([(429, b""), (200, b"")])
    receiver("d-busy", lambda request: next(answers))
    world.add(samples.config_map(team, "trust", labels={marks.INJECT_BUNDLE: "none"}))
    expected = {("b-moved", "failed"), ("c-invalid", "invalid"), ("d-busy", "sent")}
    wait_for(lambda: set(world.results) >= expected, "the other receivers")
    release.set()
    world.reporter.close()
    assert (set(world.results) - expected, len(moved())) == ({("a-slow", "failed")}, 1)
    logged = str([(each.message, each.fields) for each in caplog.records if each.name == "unstale"])
    assert "redirects are not followed" in logged
    assert "s3cret" not in logged


def test_doctor_sends_a_test_message_only_when_asked(terminal, receiver):
    assert "has the label unstale.dev/notify=true" in terminal.run("doctor", "--notify").stdout
    heard = receiver(on="broken")
    receiver("typo", namespace="shop")
    assert "key namespace is not one of" in terminal.run("doctor").stdout
    assert heard() == []
    shown = terminal.run("doctor", "--notify").stdout
    assert ("chat took a test message" in shown, "s3cret" in shown) == (True, False)
    assert [kind for kind, _ in heard()] == ["dev.unstale.test"]
