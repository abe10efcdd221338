"""The event source against a real API server."""

import threading
from datetime import UTC, datetime, timedelta

import pytest

from tests.support import marks
from tests.support.sink import RecordingSink
from tests.support.watching import hurry, phases, running_source, wait_until_idle
from unstale.formats.values import format_time
from unstale.handlers import REGISTRY
from unstale.local import samples
from unstale.local.accounts import apply_rights
from unstale.local.admin import Admin
from unstale.local.waiting import wait_for
from unstale.model import kinds
from unstale.model.hints import NO_HINTS
from unstale.model.kinds import CONFIG_MAP, DEPLOYMENT, SECRET, SERVICE_ACCOUNT
from unstale.source.watcher import Phase

RBAC = "rbac.authorization.k8s.io"


@pytest.fixture
def sink(monkeypatch):
    hurry(monkeypatch)
    with RecordingSink() as sink:
        yield sink


@pytest.fixture
def source(plane, home, sink):
    with running_source(plane.kubeconfig, home, sink) as running:
        yield running


def events_from(sink, ref, action):
    before = len(sink.about(ref))
    action()
    return wait_for(lambda: sink.about(ref)[before:], f"an event about {ref}")


def due_in(seconds):
    return {marks.DUE: format_time(datetime.now(UTC) + timedelta(seconds=seconds))}


def grant(admin, home, name, verbs, resource):
    head = {"apiVersion": f"{RBAC}/v1", "metadata": {"name": name, "namespace": home}}
    rule = {"apiGroups": [""], "resources": [resource], "verbs": verbs.split()}
    binding = {
        "roleRef": {"apiGroup": RBAC, "kind": "Role", "name": name},
        "subjects": [{"kind": "ServiceAccount", "name": "watch", "namespace": home}],
    }
    apply_rights(
        admin, [{**head, "kind": "Role", "rules": [rule]}, {**head, "kind": "RoleBinding", **binding}]
    )


def test_one_sweep_follows_the_opening_of_every_watch(plane, home, source, sink):
    served = [kind for kind in REGISTRY.watched_kinds() if plane.cluster.serves(kind)]
    assert phases(source) == {(kind, ""): Phase.WATCHING for kind in served}
    assert (len(sink.sweeps()), source.is_ready) == (1, True)


def test_each_change_sends_a_reference_and_nothing_else(admin, home, source, sink):
    body = samples.secret(home, "login", {"password": "Hunter2"}, annotations={"note": "Hunter2"})
    ref = admin.ref(body)
    for action in (admin.create, lambda _: admin.patch(ref, {"data": None}), lambda _: admin.delete(ref)):
        events_from(sink, ref, lambda action=action: action(body))
    sent = [each.data for each in sink.deliveries if each.event.ref == ref]
    assert sent == [{"apiVersion": "v1", "kind": "Secret", "namespace": home, "name": "login"}] * 3
    assert "Hunter2" not in repr(sink.deliveries)


def test_an_event_is_repeated_until_acknowledged_while_others_pass(admin, home, source, sink):
    sink.answer = lambda event: 503 if event.ref and event.ref.name == "stuck" else 204
    stuck = admin.create(samples.config_map(home, "stuck"))
    wait_for(lambda: len(sink.about(stuck)) >= 3, "two retries")
    other = admin.create(samples.config_map(home, "other"))
    wait_for(lambda: sink.about(other), "the other event")
    sink.answer = lambda event: 204
    wait_until_idle(source)
    assert len({event.id for event in sink.about(stuck)}) == 1


def test_a_hundred_edits_during_a_fan_out_cause_one_more(admin, home, source, sink):
    finished = threading.Event()
    sink.answer = lambda event: 204 if event.ref and event.ref.name != "busy" else finished.wait(60) and 204
    busy = admin.create(samples.config_map(home, "busy"))
    wait_for(lambda: sink.about(busy), "the first event")
    for number in range(100):
        admin.patch(busy, {"data": {"edit": str(number)}})
    # It comes through the same watch, so all the edits have been seen before it.
    last = admin.create(samples.config_map(home, "last"))
    wait_for(lambda: sink.about(last), "the event after the edits")
    finished.set()
    wait_until_idle(source)
    assert len(sink.about(busy)) == 2


def test_a_full_queue_falls_back_to_a_sweep(plane, admin, home, sink):
    release = threading.Event()
    sink.answer = lambda event: 204 if event.is_sweep or release.wait(60) else 503
    with running_source(plane.kubeconfig, home, sink, queue_size=5) as source:
        for number in range(20):
            admin.create(samples.config_map(home, f"flood-{number}"))
        wait_for(lambda: len(sink.sweeps()) > 1, "a sweep for the overflow")
        assert source.queue.backlog()[0] <= 6
        release.set()


def test_a_status_counts_except_on_a_workload_with_nothing_due(plane, admin, home, sink):
    def workload(name, **options):
        return admin.create(samples.workload(DEPLOYMENT, home, name, spec={"paused": True}, **options))

    quiet, waiting = workload("quiet"), workload("waiting", annotations=due_in(3600))
    proxy = admin.create(samples.build(kinds.PROXY, "", "cluster"))
    with running_source(plane.kubeconfig, home, sink) as source:
        admin.set_status(quiet, {"collisionCount": 7})
        # Both come through one watch, in order.
        events_from(sink, waiting, lambda: admin.set_status(waiting, {"collisionCount": 7}))
        events_from(sink, proxy, lambda: admin.set_status(proxy, {"noProxy": "a"}))
        wait_until_idle(source)
        assert sink.about(quiet) == []
        events_from(sink, quiet, lambda: admin.patch(quiet, {"metadata": {"labels": {"a": "b"}}}))
        events_from(sink, quiet, lambda: admin.patch(quiet, {"metadata": {"labels": None}}))
        events_from(sink, quiet, lambda: admin.delete(quiet))


def test_the_echo_of_our_write_goes_after_the_event_that_is_in_flight(
    plane, admin, home, source, sink, monkeypatch
):
    monkeypatch.setattr("unstale.source.work_queue.ECHO_SECONDS", 600)
    release = threading.Event()
    sink.answer = lambda event: release.wait(60) and 204 if event.ref and event.ref.name == "cause" else 204
    cause = admin.create(samples.config_map(home, "cause"))
    echo = Admin(plane.cluster, marks.FIELD_MANAGER).create(samples.config_map(home, "echo", {"a": "1"}))
    later = admin.create(samples.config_map(home, "later"))
    wait_for(lambda: sink.about(cause) and sink.about(later), "both ordinary events")
    assert sink.about(echo) == []
    release.set()
    wait_for(lambda: sink.about(echo), "the echo")


def test_due_times_are_found_at_start_and_followed_afterwards(plane, admin, home, sink):
    far = admin.create(samples.config_map(home, "far", annotations=due_in(3600)))
    ignored = [
        admin.create(samples.config_map(home, name, annotations=annotations))
        for name, annotations in {"past": due_in(-3600), "odd": {marks.DUE: "soon"}}.items()
    ]
    near = admin.create(samples.secret(home, "near", annotations=due_in(1)))
    with running_source(plane.kubeconfig, home, sink) as source:
        assert source.timers.count == 2
        wait_for(lambda: sink.about(near), "the timer")
        assert format_time(datetime.now(UTC)) > admin.get(near).annotations[marks.DUE]
        assert [sink.about(ref) for ref in (far, *ignored)] == [[], [], []]
        admin.delete(near)
        admin.patch(far, {"metadata": {"annotations": None}})
        wait_for(lambda: source.timers.count == 0, "both timers to go")
        admin.patch(far, {"metadata": {"annotations": due_in(3600)}})
        wait_for(lambda: source.timers.count == 1, "a new timer")


def test_sweeps_recur(plane, home, sink):
    with running_source(plane.kubeconfig, home, sink, sweep_seconds=0.05):
        assert wait_for(lambda: len({event.id for event in sink.sweeps()}) >= 3, "three sweeps")


def test_the_policy_decides_what_is_watched(admin, ns, home, source, sink, caplog):
    inside, outside = ns(), ns()
    policy = admin.create(
        samples.config_map(home, "unstale", {"functions": "trust", "only-namespaces": inside})
    )
    wanted = {(kind, each): Phase.WATCHING for kind in (CONFIG_MAP, SECRET) for each in (home, inside)}
    wait_for(lambda: phases(source) == wanted and len(sink.sweeps()) > 1, "the new watches and their sweep")
    admin.patch(policy, {"data": {"functions": "trsut"}})
    wait_for(lambda: "cannot read the policy" in caplog.text, "the warning")
    unseen, seen = (admin.create(samples.secret(each, "login")) for each in (outside, inside))
    wait_for(lambda: sink.about(seen), "the event from inside")
    assert (phases(source), sink.about(unseen)) == (wanted, [])
    admin.delete(policy)
    wait_for(lambda: phases(source).get((SECRET, "")) is Phase.WATCHING, "the watch of all namespaces")


def test_while_a_kind_that_can_take_part_is_forbidden_every_change_is_sent(plane, admin, home, sink):
    admin.create(samples.service_account(home, "watch"))
    admin.create(samples.config_map(home, "unstale", {"functions": "proxy", "only-namespaces": home}))
    grant(admin, home, "first", "get list watch", "configmaps")
    kubeconfig = plane.kubeconfig_for(home, "watch")
    with running_source(kubeconfig, home, sink, recorder=plane.cluster, all_changes=False) as source:
        in_doubt = admin.create(samples.config_map(home, "in-doubt"))
        assert wait_for(lambda: sink.about(in_doubt), "the event")[0].hints == NO_HINTS
        grant(admin, home, "second", "get list watch", "secrets")
        wait_for(lambda: set(phases(source).values()) == {Phase.WATCHING}, "the other watch")
        unused = admin.create(samples.config_map(home, "unused"))
        used = admin.create(samples.config_map(home, "used", labels={marks.INJECT_PROXY: "true"}))
        assert wait_for(lambda: sink.about(used), "the later event")[0].hints.refs == {used}
        assert sink.about(unused) == []


def test_with_roles_alone_a_forbidden_kind_stops_no_other_and_is_caught_up(plane, admin, home, sink):
    admin.create(samples.service_account(home, "watch"))
    admin.create(samples.config_map(home, "unstale", {"functions": "mirror", "only-namespaces": home}))
    grant(admin, home, "first", "get list watch", "configmaps")
    grant(admin, home, "accounts", "list watch", "serviceaccounts")
    grant(admin, home, "second", "list", "secrets")
    with running_source(plane.kubeconfig_for(home, "watch"), home, sink, recorder=plane.cluster) as source:
        assert phases(source) == {
            (CONFIG_MAP, home): Phase.WATCHING,
            (SERVICE_ACCOUNT, home): Phase.WATCHING,
            (SECRET, home): Phase.FORBIDDEN,
        }
        secret, settings = (
            admin.create(samples.secret(home, "a")),
            admin.create(samples.config_map(home, "a")),
        )
        wait_for(lambda: sink.about(settings), "the event of the other kind")
        assert len(sink.sweeps()) == 1
        grant(admin, home, "third", "watch", "secrets")
        wait_for(lambda: sink.about(secret) and len(sink.sweeps()) == 2, "the late event and a sweep")
