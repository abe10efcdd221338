"""The way of an event: whether the sources, what lies between, and the functions are ready and lead to each other."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta

from unstale.cli.diagnosis.installation import (
    API_SERVER_SOURCE,
    BROKER,
    EVENT_BUS,
    EVENT_SOURCE,
    LISTERS,
    NAME,
    PING_SOURCE,
    SENSOR,
    SOURCES,
    TRIGGER,
    WATCHERS,
    Installation,
    component_of,
    has_flag,
    option_of,
)
from unstale.cluster.client import Query
from unstale.contract.inputs import pause_on
from unstale.engine.sweep_record import read_sweep_record
from unstale.formats.documents import dig_list
from unstale.formats.kind_names import KindName
from unstale.formats.urls import hide_credentials
from unstale.formats.values import format_duration, parse_time
from unstale.formats.words import some
from unstale.handlers import REGISTRY
from unstale.model.findings import Finding, failure, ok, warning
from unstale.model.kinds import DEPLOYMENT, KINDS, KNATIVE_SERVICE, SECRET, SERVICE, Kind
from unstale.model.marks import DEFAULT_HOME
from unstale.model.objects import Json, KubeObject, dig
from unstale.model.refs import is_dns_label, namespace_ref

SWEEP_OVERDUE = timedelta(hours=1)
FIRST_SWEEP_OVERDUE = timedelta(minutes=2)
_VISIBILITY = "networking.knative.dev/visibility"
_BROKER_ADDRESS = re.compile(r"\w+://[^/]+/([^/]+)/([^/]+)/*")
_SERVICE_ADDRESS = re.compile(
    r"\w+://(?:[^/]*@)?([\w-]+)(?:\.([\w-]+)(?:\.svc(?:\.[\w.-]*)?)?)?(?::\d*)?([/?].*)?"
)


def check_functions(installation: Installation) -> Iterator[Finding]:
    functions = installation.functions
    if functions is None:
        layout = "knative" if installation.cluster.serves(KNATIVE_SERVICE) else "standalone"
        yield failure(f"no Knative Service or Deployment is named {NAME}", f"kubectl apply -k {layout}")
        return
    yield from _check_runner(functions)
    if functions.ref.kind == DEPLOYMENT and not installation.named(SERVICE, NAME):
        yield failure(f"the Service {NAME} does not exist", "kubectl apply -k standalone")
    if functions.ref.kind == KNATIVE_SERVICE and functions.labels.get(_VISIBILITY) != "cluster-local":
        yield warning(
            "the Knative Service may be reachable from outside the cluster",
            f"kubectl label -n {installation.home} ksvc {NAME} {_VISIBILITY}=cluster-local --overwrite",
        )


def _check_runner(runner: KubeObject) -> Iterator[Finding]:
    yield _readiness_of(runner)
    home = runner.ref.namespace
    told = option_of(runner, "home-namespace", home if has_flag(runner, "own-namespace") else DEFAULT_HOME)
    if told and told != home:
        remedy = f"set UNSTALE_HOME_NAMESPACE to {home} in its manifest"
        yield failure(f"{runner.ref} takes {told} as its home namespace", remedy)


def check_delivery(installation: Installation) -> Iterator[Finding]:
    sinks = [each.at("spec", "sink", "ref", "kind") for each in installation.ours(*SOURCES)]
    argo, parts = installation.ours(EVENT_SOURCE), []
    if BROKER.name in sinks or installation.named(BROKER, NAME):
        parts += [(BROKER, NAME), (TRIGGER, f"{NAME}-changes"), (TRIGGER, f"{NAME}-sweeps")]
    parts += dict.fromkeys((EVENT_BUS, each.at("spec", "eventBusName") or "default") for each in argo)
    for kind, name in parts:
        remedy = f"kubectl apply -k {'eventsources/argo' if kind == EVENT_BUS else 'knative'}"
        found = installation.named(kind, name)
        yield _readiness_of(found) if found else failure(f"the {kind.name} {name} does not exist", remedy)
    sensors = installation.ours(SENSOR) if argo else []
    yield from map(_readiness_of, sensors)
    heard = [
        need.get("eventSourceName") for each in sensors for need in each.at("spec", "dependencies") or ()
    ]
    for source in argo:
        if source.ref.name not in heard:
            yield failure(
                f"no Sensor forwards the events of {source.ref}", "kubectl apply -k eventsources/argo"
            )


def _readiness_of(part: KubeObject) -> Finding:
    ref = part.ref
    if not (problem := _problem(part)):
        return ok(f"{ref} is ready")
    remedy = f"kubectl describe -n {ref.namespace} {ref.kind.resource} {ref.name}"
    if not part.at("status") and ref.kind != DEPLOYMENT:
        remedy = f"install or repair the controller of {ref.kind.resource}"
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


def kinds_sent_by(installation: Installation, source: KubeObject) -> list[Kind]:
    """Those that concern us, of the kinds that a source watches."""
    if source.ref.kind in WATCHERS:
        return installation.watched
    knative, argo = source.at("spec", "resources") or (), source.at("spec", "resource") or {}
    named = [(each.get("apiVersion", "").rpartition("/")[0], each.get("kind", "")) for each in knative]
    named += [(each.get("group", ""), each.get("resource", "")) for each in argo.values()]
    known = dict.fromkeys([*KINDS, *installation.chosen])
    return [kind for group, name in named for kind in known if KindName(group, name.lower()).names(kind)]


def check_sources(installation: Installation) -> Iterator[Finding]:
    if not (sources := installation.ours(*WATCHERS, *LISTERS)):
        standalone = installation.functions and installation.functions.ref.kind == DEPLOYMENT
        folder = "standalone" if standalone else "eventsources/watch"
        yield failure("no event source is installed", f"kubectl apply -k {folder}")
    for watcher in installation.ours(*WATCHERS):
        yield from _check_runner(watcher)
    for lister in installation.ours(*LISTERS):
        yield from _check_lister(installation, lister)
    sent = {kind for source in sources for kind in kinds_sent_by(installation, source)}
    folder = "eventsources/apiserversource" if installation.ours(API_SERVER_SOURCE) else "eventsources/argo"
    for kind in (each for each in installation.watched if sources and each not in sent):
        component = "secrets" if kind == SECRET and folder.endswith("argo") else component_of(kind)
        remedy = f"turn on {folder}/components/{component}" if component else f"kubectl apply -k {folder}"
        yield warning(
            f"no source watches {kind.resource}, so their changes wait for a sweep",
            remedy if kind in REGISTRY.watched_kinds() else f"add that kind to a source in {folder}",
        )
    for source in installation.ours(*SOURCES, SENSOR):
        yield from _check_sinks(installation, source)


def _check_lister(installation: Installation, source: KubeObject) -> Iterator[Finding]:
    sent = kinds_sent_by(installation, source)
    if absent := [kind for kind in sent if not installation.cluster.serves(kind)]:
        yield failure(
            f"{source.ref} watches {some(kind.resource for kind in absent)}, which the cluster lacks",
            f"turn off the source's component {component_of(absent[0])}, and delete {source.ref}",
        )
    else:
        yield _readiness_of(source)
    if SECRET in sent and source.ref.kind != API_SERVER_SOURCE:
        yield warning(
            f"{source.ref} writes whole Secrets to Argo's EventBus",
            "protect the bus as you protect etcd, or use `unstale watch`",
        )
    elif SECRET in sent and source.at("spec", "mode") == "Resource":
        yield failure(f"{source.ref} sends whole Secrets through the Broker", "set its mode to Reference")


def _check_sinks(installation: Installation, source: KubeObject) -> Iterator[Finding]:
    home, by_url = installation.home, source.ref.kind in (DEPLOYMENT, SENSOR)
    urls = [dig(each, "template", "http", "url") for each in dig_list(source.body, "spec", "triggers")]
    urls.append(option_of(source, "sink", "nowhere" if source.ref.kind == DEPLOYMENT else "", "K_SINK"))
    # An empty value comes from another object, and `$(NAME)` from another variable. Neither can be judged.
    sinks = [{"uri": url} for url in urls if url and "$(" not in url]
    if not any(urls) and source.ref.kind.group == PING_SOURCE.group:
        sinks = [source.at("spec", "sink") or {"uri": "nowhere"}]
    for sink in sinks:
        kind, namespace, name = _place_of(sink, home)
        if not _leads_here(installation, kind, namespace, name):
            shown = (
                f"the {kind} {name} in {namespace}"
                if "ref" in sink
                else hide_credentials(sink.get("uri", ""))
            )
            right = f"http://{NAME}.{home}.svc/" if by_url else f"the Broker {NAME} in {home}"
            problem = f"{source.ref} sends to {shown}, which is not this installation"
            yield failure(problem, f"set its sink to {right}")
            return


def _leads_here(installation: Installation, kind: str, namespace: str, name: str) -> bool:
    # The Triggers of our own Broker have their own check.
    if (namespace, name) == (installation.home, NAME):
        return kind in (SERVICE.name, BROKER.name)
    return (kind == BROKER.name and is_dns_label(namespace) and installation.cluster.serves(TRIGGER)) and any(
        each.at("spec", "broker") == name
        and _place_of(each.at("spec", "subscriber") or {}, namespace)
        == (SERVICE.name, installation.home, NAME)
        for each in installation.cluster.list(Query(TRIGGER, namespace))
    )


def _place_of(sink: Json, own_namespace: str) -> tuple[str, str, str]:
    """Its kind, namespace and name. A sink that names no namespace means that of its sender."""
    if ref := sink.get("ref"):
        return ref.get("kind"), ref.get("namespace") or own_namespace, ref.get("name")
    if broker := _BROKER_ADDRESS.fullmatch(sink.get("uri", "")):
        return BROKER.name, broker[1], broker[2]
    service = _SERVICE_ADDRESS.fullmatch(sink.get("uri", "").lower())
    return (SERVICE.name, service[2] or own_namespace, service[1]) if service else ("", "", "")


def check_sweep(installation: Installation) -> Iterator[Finding]:
    yield from map(_readiness_of, installation.ours(PING_SOURCE))
    sources = installation.ours(*SOURCES)
    if not (schedules := [f"{each.ref} ({when})" for each in sources for when in _schedules_of(each)]):
        problem = "no sweep is scheduled, so a lost event is never made up for"
        yield failure(problem, "apply a whole folder of eventsources/; each schedules one")
        return
    yield ok(f"scheduled by {some(schedules)}")
    remedy = "if this lasts, read the logs of the source and the functions, and run `unstale check`"
    record = read_sweep_record(installation.cluster, installation.home)
    if record.succeeded:
        age = datetime.now(UTC) - record.succeeded
        message = f"the last sweep succeeded {format_duration(age)} ago"
        yield warning(message, remedy) if age > SWEEP_OVERDUE else ok(message)
    elif not record.started and (ready_for := _ready_for(installation)) >= FIRST_SWEEP_OVERDUE:
        yield failure(
            f"it has been ready for {format_duration(ready_for)} and has never swept, so what opted in before "
            "it was installed is not looked after",
            "run `unstale replay --all`; if no scheduled sweep follows, read the log of the source",
        )
    else:
        yield warning("no sweep has succeeded yet", remedy)


def _schedules_of(source: KubeObject) -> list[str]:
    if source.ref.kind in WATCHERS:
        return [f"every {option_of(source, 'sweep-interval', '10m') or 'interval'}"]
    timers = (
        {"": source.at("spec")} if source.ref.kind == PING_SOURCE else source.at("spec", "calendar") or {}
    )
    return [each.get("schedule") or each.get("interval") or "every minute" for each in timers.values()]


def _ready_for(installation: Installation) -> timedelta:
    """Since the functions and all sources became ready. Zero if one is not, or a pause keeps sweeps off the record."""
    home = installation.cluster.get(namespace_ref(installation.home), metadata_only=True)
    parts = [installation.functions, *installation.ours(*WATCHERS, PING_SOURCE, EVENT_SOURCE)]
    if (home and pause_on(home)) or any(part is None or _problem(part) for part in parts):
        return timedelta()
    conditions = (each for part in parts if part for each in part.at("status", "conditions") or ())
    since = [parse_time(each["lastTransitionTime"]) for each in conditions if each.get("lastTransitionTime")]
    return datetime.now(UTC) - max(since) if since else timedelta()
