"""Whether the functions, and the way to them, are ready."""

from collections.abc import Iterator

from unstale.cli.diagnosis.installation import (
    BROKER,
    EVENT_BUS,
    NAME,
    PING_SOURCE,
    SENSOR,
    TRIGGER,
    Installation,
    has_flag,
    setting_of,
)
from unstale.model.findings import Finding, failure, ok, warning
from unstale.model.kinds import DEPLOYMENT, KNATIVE_SERVICE, SERVICE
from unstale.model.marks import DEFAULT_HOME
from unstale.model.objects import KubeObject

_TRIGGERS = (f"{NAME}-changes", f"{NAME}-sweeps")
_VISIBILITY = "networking.knative.dev/visibility"


def check_functions(installation: Installation) -> Iterator[Finding]:
    functions = installation.functions
    if functions is None:
        layout = "knative" if installation.cluster.serves(KNATIVE_SERVICE) else "standalone"
        yield failure(f"no Knative Service or Deployment is named {NAME}", f"kubectl apply -k {layout}")
        return
    yield readiness_of(functions)
    yield from check_home_setting(functions)
    if functions.ref.kind == DEPLOYMENT and not installation.named(SERVICE, NAME):
        yield failure(f"the Service {NAME} does not exist", "kubectl apply -k standalone")
    if functions.ref.kind == KNATIVE_SERVICE and functions.labels.get(_VISIBILITY) != "cluster-local":
        yield warning(
            "the Knative Service may be reachable from outside the cluster",
            f"kubectl label -n {installation.home} ksvc {NAME} {_VISIBILITY}=cluster-local --overwrite",
        )


def check_home_setting(runner: KubeObject) -> Iterator[Finding]:
    usual = runner.ref.namespace if has_flag(runner, "own-namespace") else DEFAULT_HOME
    told = setting_of(runner, "UNSTALE_HOME_NAMESPACE", usual)
    if told and told != runner.ref.namespace:
        yield failure(
            f"{runner.ref} takes {told} as its home namespace",
            f"set UNSTALE_HOME_NAMESPACE to {runner.ref.namespace} in its manifest",
        )


def check_delivery(installation: Installation) -> Iterator[Finding]:
    senders = [*installation.watchers, *installation.api_server_sources, *installation.ours(PING_SOURCE)]
    if any(each.at("spec", "sink", "ref", "kind") == BROKER.name for each in senders) or (
        installation.named(BROKER, NAME)
    ):
        for kind, name in ((BROKER, NAME), *((TRIGGER, name) for name in _TRIGGERS)):
            found = installation.named(kind, name)
            absent = failure(f"the {kind.name} {name} does not exist", "kubectl apply -k knative")
            yield readiness_of(found) if found else absent
    if installation.argo_sources:
        yield from _check_argo(installation)


def _check_argo(installation: Installation) -> Iterator[Finding]:
    remedy = "kubectl apply -k eventsources/argo"
    sources, sensors = installation.argo_sources, installation.ours(SENSOR)
    for name in dict.fromkeys(each.at("spec", "eventBusName") or "default" for each in sources):
        bus = installation.named(EVENT_BUS, name)
        yield readiness_of(bus) if bus else failure(f"the EventBus {name} does not exist", remedy)
    yield from map(readiness_of, sensors)
    heard = {
        need.get("eventSourceName") for each in sensors for need in each.at("spec", "dependencies") or ()
    }
    for source in sources:
        if source.ref.name not in heard:
            yield failure(f"no Sensor forwards the events of {source.ref}", remedy)


def readiness_of(part: KubeObject) -> Finding:
    ref = part.ref
    if not (problem := _problem(part)):
        return ok(f"{ref} is ready")
    resource = f"{ref.kind.plural}.{ref.kind.group}"
    remedy = f"kubectl describe -n {ref.namespace} {resource} {ref.name}"
    if not part.at("status") and ref.kind != DEPLOYMENT:
        remedy = f"install or repair the controller of {resource}"
    elif ref.kind == DEPLOYMENT and part.at("spec", "replicas") == 0:
        remedy = f"kubectl scale -n {ref.namespace} deployment {ref.name} --replicas=1"
    elif ref.kind == KNATIVE_SERVICE and part.condition("Ready").get("reason") == "NotOwned":
        # Not `delete -k standalone`, which would take the accounts and rights that both layouts share.
        standalone = f"service/{NAME} deployment/{NAME} deployment/{NAME}-watch"
        remedy = (
            "a plain Service has its name, as in the standalone layout: "
            f"kubectl delete -n {ref.namespace} --ignore-not-found {standalone}"
        )
    elif ref.kind in (DEPLOYMENT, KNATIVE_SERVICE):
        remedy = f"check the image in knative/components/image, and see {remedy}"
    return failure(f"{ref} is not ready: {problem}", remedy)


def _problem(part: KubeObject) -> str:
    conditions = part.at("status", "conditions") or []
    if part.ref.kind == DEPLOYMENT:
        if not part.at("status", "availableReplicas"):
            return "no pod is available"
    elif not conditions:
        return "no controller has reported on it"
    seen = part.at("status", "observedGeneration")
    if seen and seen < part.at("metadata", "generation"):
        return "its controller has not seen the last edit"
    # Knative sums its conditions up in Ready. Argo's and a Deployment's must each hold.
    deciding = [each for each in conditions if each.get("type") == "Ready"] or conditions
    for each in deciding:
        if each.get("status") != ("False" if each.get("type") == "ReplicaFailure" else "True"):
            cause = ": ".join(filter(None, (each.get("reason"), each.get("message"))))
            return " ".join(cause.split())[:300] or f"{each.get('type')} is {each.get('status')}"
    return ""
