"""What Knative's webhooks and dispatcher demand beyond the CRDs, and the numbers that must agree."""

import re

import pytest

from tests.install.layouts import knative_service, of_kind, pod_templates, read, settings, with_everything
from tests.support.install import OPTIONAL, build
from unstale.cli.diagnosis.installation import RIGHTS
from unstale.cli.servers import serve, watch
from unstale.formats.events import RECONCILE, REPORT, SWEEP
from unstale.formats.selectors import selector_from_object
from unstale.handlers import REGISTRY
from unstale.local.accounts import FUNCTIONS_ACCOUNT, WATCH_ACCOUNT
from unstale.model.kinds import kind_of
from unstale.model.marks import DEFAULT_HOME
from unstale.server.events import OBJECT_TYPES, SWEEP_TYPES
from unstale.server.process import OVERRUN_SECONDS
from unstale.source.sink import ANSWER_SECONDS

POD_FIELDS_WITHOUT_A_FLAG = {
    "serviceAccountName",
    "enableServiceLinks",
    "containerConcurrency",
    "timeoutSeconds",
    "containers",
    "volumes",
}
CHANNEL_LIMIT_SECONDS = 15 * 60


def triggers():
    return of_kind(build("knative"), "Trigger")


def seconds(duration):
    return int(re.fullmatch(r"PT(\d+)S", duration)[1])


def matches(expression, attributes):
    ((dialect, operand),) = expression.items()
    if dialect in ("all", "any"):
        return {"all": all, "any": any}[dialect](matches(each, attributes) for each in operand)
    if dialect == "not":
        return not matches(operand, attributes)
    test = {"exact": str.__eq__, "prefix": str.startswith, "suffix": str.endswith}[dialect]
    assert all(re.fullmatch("[a-z0-9]+", name) and value for name, value in operand.items())
    return all(test(attributes.get(name, ""), value) for name, value in operand.items())


def deliveries(**attributes):
    return sum(matches({"all": trigger["spec"]["filters"]}, attributes) for trigger in triggers())


def test_the_service_needs_no_feature_flag():
    pod = knative_service()["spec"]["template"]["spec"]
    (container,) = pod["containers"]
    assert pod.keys() <= POD_FIELDS_WITHOUT_A_FLAG
    assert "lifecycle" not in container
    assert all(each.keys() == {"name", "value"} for each in container["env"])
    assert not {"PORT", "K_SERVICE", "K_CONFIGURATION", "K_REVISION"} & {e["name"] for e in container["env"]}
    assert container["ports"] == [{"containerPort": 8080}]
    assert {name for volume in pod["volumes"] for name in volume} == {"name", "emptyDir"}
    assert [volume["name"] for volume in pod["volumes"]] == [m["name"] for m in container["volumeMounts"]]
    assert container["readinessProbe"] == {"httpGet": {"path": "/readyz"}}
    assert 30 < pod["timeoutSeconds"] <= 600


def test_the_service_is_cluster_local_and_scales_to_zero_and_out():
    service = knative_service()
    assert service["metadata"]["labels"]["networking.knative.dev/visibility"] == "cluster-local"
    scaling = service["spec"]["template"]["metadata"]["annotations"]
    assert scaling["autoscaling.knative.dev/min-scale"] == "0"
    assert int(scaling["autoscaling.knative.dev/max-scale"]) > 1


def test_concurrency_and_timeouts_agree():
    templates = pod_templates()
    pod, env = templates["knative"]["spec"], settings(templates["knative"])
    assert env == settings(templates["functions"])
    assert pod["containerConcurrency"] == int(env["UNSTALE_THREADS"]) * int(env["UNSTALE_WORKERS"])
    longest = int(env["UNSTALE_REQUEST_SECONDS"]) + OVERRUN_SECONDS
    assert longest < pod["timeoutSeconds"] == templates["functions"]["spec"]["terminationGracePeriodSeconds"]
    sensors = of_kind(with_everything("eventsources/argo"), "Sensor")
    waits = [seconds(trigger["spec"]["delivery"]["timeout"]) for trigger in triggers()]
    waits += [
        each["template"]["http"]["timeout"] for sensor in sensors for each in sensor["spec"]["triggers"]
    ]
    assert pod["timeoutSeconds"] < min(waits) <= max(waits) < ANSWER_SECONDS


def test_retries_wait_and_fit_the_channels_limit():
    for delivery in (trigger["spec"]["delivery"] for trigger in triggers()):
        assert delivery.keys() == {"retry", "backoffPolicy", "backoffDelay", "timeout"}
        growth = {"linear": lambda n: n, "exponential": lambda n: 2**n}[delivery["backoffPolicy"]]
        waits = sum(seconds(delivery["backoffDelay"]) * growth(n) for n in range(delivery["retry"]))
        assert waits >= 30
        assert waits + (delivery["retry"] + 1) * seconds(delivery["timeout"]) < CHANNEL_LIMIT_SECONDS


@pytest.mark.parametrize(
    ("place", "command", "account"),
    [
        ("knative", serve, FUNCTIONS_ACCOUNT),
        ("functions", serve, FUNCTIONS_ACCOUNT),
        ("source", watch, WATCH_ACCOUNT),
        ("watch", watch, WATCH_ACCOUNT),
    ],
)
def test_each_pod_runs_its_command_with_settings_that_it_reads(place, command, account):
    template = pod_templates()[place]
    assert template["spec"]["containers"][0]["args"] == [command.name]
    assert template["spec"]["serviceAccountName"] == account
    assert settings(template).keys() <= {parameter.envvar for parameter in command.params}
    (policy,) = of_kind(build("knative" if place in ("knative", "source") else "standalone"), "NetworkPolicy")
    assert selector_from_object(policy["spec"]["podSelector"]).matches(template["metadata"]["labels"])


def test_the_standalone_source_reaches_the_functions_and_only_them():
    (service,) = of_kind(build("standalone"), "Service")
    templates = pod_templates()
    selector = selector_from_object({"matchLabels": service["spec"]["selector"]})
    assert [n for n in ("functions", "watch") if selector.matches(templates[n]["metadata"]["labels"])] == [
        "functions"
    ]
    assert service["spec"]["ports"] == [{"name": "http", "port": 80, "targetPort": "http"}]
    assert settings(templates["watch"])["K_SINK"] == f"http://{service['metadata']['name']}/"


def test_each_event_of_a_source_is_delivered_once_and_no_report_can_loop():
    routed = {kind: deliveries(type=kind) for kind in (*OBJECT_TYPES, *SWEEP_TYPES, REPORT)}
    assert routed == {kind: int(kind not in (RECONCILE, SWEEP, REPORT)) for kind in routed}


@pytest.mark.parametrize(
    ("kind", "namespace", "name", "delivered"),
    [
        ("Deployment", DEFAULT_HOME, "unstale-00007-deployment", 0),
        ("Deployment", "team", "unstale-00007-deployment", 1),
        ("Deployment", DEFAULT_HOME, "web-deployment", 1),
        ("ConfigMap", DEFAULT_HOME, "unstale", 1),
    ],
)
def test_scaling_to_zero_does_not_wake_the_service(kind, namespace, name, delivered):
    change = "dev.knative.apiserver.ref.update"
    assert deliveries(type=change, kind=kind, namespace=namespace, name=name) == delivered


def test_whatever_is_named_as_a_destination_exists():
    present = [(each["apiVersion"], each["kind"], each["metadata"]["name"]) for each in build("knative")]
    senders = [*build("eventsources/watch"), *with_everything("eventsources/apiserversource")]
    refs = [each["spec"]["sink"]["ref"] for each in senders] + [
        t["spec"]["subscriber"]["ref"] for t in triggers()
    ]
    refs += [
        {"apiVersion": t["apiVersion"], "kind": "Broker", "name": t["spec"]["broker"]} for t in triggers()
    ]
    assert {(ref["apiVersion"], ref["kind"], ref["name"]) for ref in refs} <= set(present)


def test_the_api_server_sources_report_exactly_the_watched_kinds():
    objects = with_everything("eventsources/apiserversource")
    sent = []
    for spec in (source["spec"] for source in of_kind(objects, "ApiServerSource")):
        kinds = [kind_of(each["apiVersion"], each["kind"]) for each in spec["resources"]]
        assert spec["resources"] == [{"apiVersion": kind.api_version, "kind": kind.name} for kind in kinds]
        assert (spec["mode"], spec["serviceAccountName"]) == ("Reference", WATCH_ACCOUNT)
        assert "filters" not in spec
        # One absent group stops a source, and without a selector it sees only its own namespace.
        assert len({kind.group if kind.optional else "" for kind in kinds}) == 1
        assert spec.get("namespaceSelector") == ({} if any(kind.namespaced for kind in kinds) else None)
        sent += kinds
    assert sorted(sent) == sorted(REGISTRY.watched_kinds())
    (ping,) = of_kind(objects, "PingSource")
    assert len(ping["spec"]["schedule"].split()) == 5


@pytest.mark.parametrize("component", OPTIONAL)
def test_components_of_one_name_cover_the_same_kinds(component):
    expected = {(kind.group, kind.plural) for kind, name in RIGHTS.watched.items() if name == component}
    for path in (
        f"knative/components/{component}/{'derivations' if component == 'crds' else 'rbac'}.yaml",
        f"eventsources/argo/components/{component}/rbac.yaml",
    ):
        roles = of_kind(read(path), "ClusterRole")
        watching = (
            role for role in roles if role["metadata"]["name"].startswith(("unstale-watch-", "unstale-argo-"))
        )
        rules = [rule for role in watching for rule in role["rules"] if "watch" in rule["verbs"]]
        watched = {(rule["apiGroups"][0], name) for rule in rules for name in rule["resources"]}
        # Unstale's own accounts read CronJobs without the component.
        assert watched == expected or path == "knative/components/run-on-change/rbac.yaml"
    sources = read(f"eventsources/apiserversource/components/{component}/sources.yaml")
    kinds = [kind_of(e["apiVersion"], e["kind"]) for source in sources for e in source["spec"]["resources"]]
    assert {(kind.group, kind.plural) for kind in kinds} == expected
