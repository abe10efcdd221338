"""One target's failure is that target's outcome: the others are served, and every voice names the real cause."""

import json
from contextlib import contextmanager

import pytest

from tests.status.reporting import ReportingWorld
from tests.support import marks
from tests.support.derivations import derivation_crd  # noqa: F401
from tests.support.workloads import owned_by, unmanaged
from unstale.cluster import api, connection
from unstale.cluster.client import Query
from unstale.handlers import REGISTRY
from unstale.handlers.rollout import storage
from unstale.local import samples
from unstale.local.children import reserved_port
from unstale.local.samples import config_map, env_from, secret
from unstale.local.waiting import wait_for
from unstale.model.errors import Unavailable
from unstale.model.kinds import ARGO_ROLLOUT, CONFIG_MAP, SECRET
from unstale.model.outcomes import State
from unstale.model.refs import Ref, namespace_ref
from unstale.status.problems import of_overview, read_overview

pytestmark = pytest.mark.usefixtures("report_crd", "derivation_crd")

RESTARTED_AT = ("spec", "template", "metadata", "annotations", "kubectl.kubernetes.io/restartedAt")


def named_by_metric(world):
    metrics = {each.name: each for each in of_overview(read_overview(world.admin.cluster, world.home))}
    labels = (each.labels for each in metrics["unstale_target_not_fresh"].samples)
    return {(each["namespace"], each["name"]): each["reason"] for each in labels}


def told(world, heard, topic):
    world.reporter.close()
    return [item for kind, data in heard() if kind == f"dev.unstale.{topic}" for item in data["items"]]


def heartbeat(world):
    return json.loads(world.data(Ref(CONFIG_MAP, world.home, "unstale-ledger-heartbeat"))["ledger"])[
        "entries"
    ]


def mirrored(world, *namespaces):
    annotations = {marks.TO: ",".join(namespaces)}
    source = world.add(
        secret(world.home, "db", {"k": "1"}, labels={marks.MIRROR: "true"}, annotations=annotations)
    )
    world.sweep()
    return source, [Ref(SECRET, name, "db") for name in namespaces]


def operated(world, namespace, count, inputs=5):
    owner = world.admin.get(world.admin.create(samples.service_account(namespace, "operator")))
    sources = [world.admin.create(config_map(namespace, f"settings-{n}", {"a": "1"})) for n in range(inputs)]
    reads = [env_from(CONFIG_MAP, each.name) for each in sources]
    apps = [
        world.admin.create(owned_by(owner, unmanaged(namespace, f"app-{n}", env_from=reads)))
        for n in range(count)
    ]
    return sources[0], apps


def until_done(world, work):
    for _ in range(10):
        work()
        if not world.report.retry:
            return
    pytest.fail(world.report.retry)


@pytest.mark.parametrize("count", [100, pytest.param(1000, marks=pytest.mark.slow)])
def test_an_operators_many_workloads_restart_once_each_and_their_ledgers_go_with_them(world, team, count):
    source, _ = operated(world, team, count)
    until_done(world, world.sweep)
    world.admin.patch(source, {"data": {"a": "2"}})
    until_done(world, lambda: world.event(source))
    found = world.admin.list(ARGO_ROLLOUT, team)
    assert [(bool(each.at(*RESTARTED_AT)), each.at("metadata", "generation")) for each in found] == [
        (True, 2)
    ] * count
    for each in found:
        world.admin.delete(each.ref)
    until_done(world, world.sweep)
    assert not [each for each in world.admin.list(CONFIG_MAP, world.home) if "records" in each.ref.name]


def test_a_full_ledger_refuses_only_the_workloads_that_find_no_room(world, team, ns, monkeypatch):
    monkeypatch.setattr(storage, "SHARDS", 1)
    monkeypatch.setattr(storage, "MAX_BYTES", 3000)
    (_, crowd), (_, [modest]) = operated(world, team, 8), operated(world, ns("other"), 1)
    outcomes = world.sweep()
    assert (world.report.retry, outcomes[modest].state) == ("", State.CHANGED)
    assert {outcomes[each].reason for each in crowd} == {"BaselineRecorded", "TooLarge"}
    assert "TooLarge" in named_by_metric(world).values()


def test_a_record_in_the_single_ledger_of_an_earlier_release_still_counts(world, team):
    source, [app] = operated(world, team, 1)
    world.sweep()
    [shard] = [each for each in world.admin.list(CONFIG_MAP, world.home) if "records" in each.ref.name]
    single = world.admin.create(
        config_map(world.home, "unstale-ledger-records", shard.at("data"), labels=shard.labels)
    )
    world.admin.delete(shard.ref)
    world.admin.patch(
        app, {"metadata": {"labels": {marks.INPUTS_ID: None}, "annotations": {marks.INPUTS: None}}}
    )
    world.admin.patch(source, {"data": {"a": "2"}})
    world.sweep()
    assert (world.restarts(app), world.admin.get(single)) == (1, None)


@pytest.mark.parametrize(
    ("parts", "reason"),
    [
        ({"annotations": {marks.ALSO: ",".join(f"cm/c{n}" for n in range(10_000))}}, "BadValue"),
        ({"env_from": [env_from(CONFIG_MAP, f"c{n}", optional=True) for n in range(5000)]}, "TooLarge"),
    ],
    ids=["also", "template"],
)
def test_a_workload_that_names_thousands_of_inputs_is_refused_without_reading_them(
    world, team, parts, reason
):
    app = world.add(unmanaged(team, **parts))
    assert not [each for each in world.requests if "/configmaps/c" in each.path]
    assert named_by_metric(world) == {(team, app.name): reason}


def test_inputs_that_would_fill_the_memory_are_refused(world, team):
    sources = [world.admin.create(config_map(team, f"c{n}", {"a": "x" * 1_000_000})) for n in range(18)]
    app = world.add(unmanaged(team, env_from=[env_from(CONFIG_MAP, each.name) for each in sources]))
    assert "larger than 16 MiB" in world.warnings(app)["TooLarge"]


def test_a_page_of_large_objects_is_asked_for_again_in_smaller_ones(admin, team, monkeypatch):
    apps = [admin.create(unmanaged(team, f"app-{n}", annotations={"a": "x" * 200_000})) for n in range(6)]
    for module in (api, connection):
        monkeypatch.setattr(module, "MAX_ANSWER_BYTES", 500_000)
    pages = list(admin.cluster.pages(Query(ARGO_ROLLOUT, team)))
    assert [each.ref for page in pages for each in page.items] == apps
    assert max(len(page.items) for page in pages) <= 2


@pytest.mark.parametrize("name", ["system:deployers", "a b?c#d"])
def test_an_input_may_have_any_name_that_its_kind_allows(world, team, name):
    world.policy(input_kinds="rolebindings.rbac.authorization.k8s.io")
    kind = world.admin.kind("rbac.authorization.k8s.io/v1", "RoleBinding")
    role = {"apiGroup": kind.group, "kind": "ClusterRole", "name": "view"}
    binding = world.admin.create(samples.build(kind, team, name, labels={"a": "b"}, roleRef=role))
    wanted = {"apiVersion": kind.api_version, "kind": kind.name}
    inputs = {"one": wanted | {"name": name}, "all": wanted | {"selector": {"matchLabels": {"a": "b"}}}}
    template = {"names": "{{ one.metadata.name }} {{ all | length }}"}
    world.admin.create(samples.derivation(team, "out", inputs, {"kind": "ConfigMap"}, template))
    world.event(binding)
    assert world.data(Ref(CONFIG_MAP, team, "out")) == {"names": f"{name} 1"}
    world.sweep()
    assert (world.report.retry, world.status(team)["result"]) == ("", "fresh")


@contextmanager
def webhook_down(admin, namespace, resources):
    rule = {
        "apiGroups": ["*"],
        "apiVersions": ["*"],
        "operations": ["CREATE", "UPDATE"],
        "resources": resources,
    }
    with reserved_port() as port:
        hook = {
            "name": "guard.example.com",
            "clientConfig": {"url": f"https://127.0.0.1:{port}"},
            "rules": [rule],
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace}},
            "sideEffects": "None",
            "admissionReviewVersions": ["v1"],
        }
        kind = {"apiVersion": "admissionregistration.k8s.io/v1", "kind": "ValidatingWebhookConfiguration"}
        webhook = admin.create(kind | {"metadata": {"name": namespace}, "webhooks": [hook]})

        def fails():
            path = f"/api/v1/namespaces/{namespace}/secrets"
            try:
                admin.cluster.api.request("POST", path, {"dryRun": "All"}, secret(namespace, "trial"))
            except Unavailable:
                return True
            return False

        try:
            wait_for(fails, "the webhook to be called")
            yield
        finally:
            admin.delete(webhook)
        wait_for(lambda: not fails(), "the webhook to be gone")


@pytest.fixture
def impatient(admin, home, monkeypatch):
    """A world whose failed requests are not repeated."""
    monkeypatch.setattr(api, "RETRY_SECONDS", 0)
    return ReportingWorld(admin, home)


def test_a_write_behind_a_dead_webhook_is_told_with_its_cause_and_stops_nothing(
    impatient, team, ns, receiver
):
    world, heard, other = impatient, receiver(), ns("other")
    source, (stuck, served) = mirrored(world, team, other)
    before = heartbeat(world)["swept"]
    with webhook_down(world.admin, team, ["secrets"]):
        world.put(source, k="2")
        world.advance(minutes=10)
        retries = [bool(world.sweep() and world.report.retry) for _ in range(3)]
        [entry] = world.status(team)["targets"]
        assert (retries, world.data(served)) == ([True, False, False], {"k": "2"})
        assert (entry["state"], entry["reason"]) == ("stale", "WriteFailed")
        assert "500" in entry["cause"]
        assert 'webhook "guard.example.com"' in entry["cause"]
        assert named_by_metric(world) == {(team, "db"): "WriteFailed"}
        assert (heartbeat(world)["swept"] > before, "outdated" in heartbeat(world)) == (True, False)
        assert [each["cause"] for each in told(world, heard, "broken")] == [entry["cause"]]
        # A look that no write came before must not forget the cause.
        world.event(namespace_ref(team))
        assert world.status(team)["targets"] == [entry]
    world.sweep()
    assert (world.data(stuck), world.status(team)["result"]) == ({"k": "2"}, "fresh")


def test_a_report_that_cannot_be_written_discredits_only_itself(impatient, team, ns):
    world, other = impatient, ns("other")
    source, _ = mirrored(world, team, other)
    before = heartbeat(world)["swept"]
    with webhook_down(world.admin, team, ["*"]):
        world.put(source, k="2")
        world.advance(minutes=10)
        world.sweep()
    [report] = world.admin.list(world.admin.kind("unstale.dev/v1", "FreshnessReport"), team)
    assert (heartbeat(world)["swept"] > before, heartbeat(world)["outdated"]) == (True, [report.uid])
    assert named_by_metric(world) == {(team, "db"): "WriteFailed"}
    world.sweep()
    assert "outdated" not in heartbeat(world)


def test_a_bug_that_one_target_meets_is_its_outcome_and_is_not_retried(
    world, team, ns, receiver, monkeypatch
):
    heard, other = receiver(), ns("other")
    source, (broken, served) = mirrored(world, team, other)
    derive = REGISTRY["mirror"].derive

    def faulty(view, ref, target):
        if ref == broken:
            raise ImportError("a value that must not show", name="re2")
        return derive(view, ref, target)

    monkeypatch.setattr(REGISTRY["mirror"], "derive", faulty)
    world.expects_bugs = True
    for work in (lambda: world.put(source, k="2"), world.sweep):
        work()
        assert (world.report.retry, world.data(served)) == ("", {"k": "2"})
    [entry] = world.status(team)["targets"]
    assert (entry["reason"], world.status(other)["result"]) == ("InternalError", "fresh")
    assert entry["cause"].startswith("internal error (ImportError of re2)")
    assert named_by_metric(world) == {(team, "db"): "InternalError"}
    assert [each["cause"] for each in told(world, heard, "broken")] == [entry["cause"]]


def test_each_deletion_is_told(world, team, receiver):
    heard = receiver()
    app = world.add(samples.derivation(team, "out", {}, {"kind": "Secret"}, {"k": "1"}))
    world.remove(app)
    assert [(each["target"]["name"], each["cause"]) for each in told(world, heard, "deleted")] == [
        ("out", f"{app} is gone")
    ]
