"""The way of an event: whether the sources, what lies between, and the functions are ready and lead to each other."""

import re
from collections.abc import Iterator
from dataclasses import replace

from unstale.cli.diagnosis.installation import (
    API_SERVER_SOURCE,
    BROKER,
    EVENT_BUS,
    EVENT_SOURCE,
    LISTERS,
    PING_SOURCE,
    RIGHTS,
    SENSOR,
    SOURCES,
    TRIGGER,
    WATCHERS,
    Installation,
    has_flag,
    option_of,
    value_for,
)
from unstale.cluster.client import Query
from unstale.contract.rights import SECRETS
from unstale.formats.documents import dig_list
from unstale.formats.kind_names import KindName
from unstale.formats.urls import hide_credentials
from unstale.formats.words import some
from unstale.model.findings import Finding, failure, ok, warning
from unstale.model.kinds import DEPLOYMENT, KINDS, KNATIVE_SERVICE, SECRET, SERVICE, Kind
from unstale.model.marks import DEFAULT_HOME
from unstale.model.objects import Json, KubeObject, dig
from unstale.model.refs import is_dns_label

_VISIBILITY = "networking.knative.dev/visibility"
_BROKER_ADDRESS = re.compile(r"\w+://[^/]+/([^/]+)/([^/]+)/*")
_SERVICE_ADDRESS = re.compile(
    r"\w+://(?:[^/]*@)?([\w-]+)(?:\.([\w-]+)(?:\.svc(?:\.[\w.-]*)?)?)?(?::\d*)?([/?].*)?"
)


def check_functions(installation: Installation) -> Iterator[Finding]:
    functions = installation.functions
    if functions is None:
        layout = "knative" if installation.cluster.serves(KNATIVE_SERVICE) else "standalone"
        yield failure(
            "no Knative Service or Deployment runs the functions",
            installation.remedy(f"install the chart, or kubectl apply -k {layout}"),
        )
        return
    yield from _check_runner(installation, functions)
    if functions.ref.kind == DEPLOYMENT and not installation.named(SERVICE, installation.name):
        yield failure(
            f"the Service {installation.name} does not exist",
            installation.remedy("kubectl apply -k standalone"),
        )
    if functions.ref.kind == KNATIVE_SERVICE and functions.labels.get(_VISIBILITY) != "cluster-local":
        yield warning(
            "the Knative Service may be reachable from outside the cluster",
            f"kubectl label -n {installation.home} ksvc {installation.name} {_VISIBILITY}=cluster-local --overwrite",
        )


def _check_runner(installation: Installation, runner: KubeObject) -> Iterator[Finding]:
    yield readiness_of(installation, runner)
    home = runner.ref.namespace
    told = option_of(runner, "home-namespace", home if has_flag(runner, "own-namespace") else DEFAULT_HOME)
    if told and told != home:
        remedy = f"set UNSTALE_HOME_NAMESPACE to {home} in its manifest"
        yield failure(f"{runner.ref} takes {told} as its home namespace", remedy)


def check_delivery(installation: Installation) -> Iterator[Finding]:
    sinks = [each.at("spec", "sink", "ref", "kind") for each in installation.ours(*SOURCES)]
    argo, parts = installation.ours(EVENT_SOURCE), []
    if BROKER.name in sinks or installation.named(BROKER, installation.name):
        parts += [
            (BROKER, installation.name),
            (TRIGGER, f"{installation.name}-changes"),
            (TRIGGER, f"{installation.name}-sweeps"),
        ]
    parts += dict.fromkeys((EVENT_BUS, each.at("spec", "eventBusName") or "default") for each in argo)
    for kind, name in parts:
        remedy = installation.remedy(
            f"kubectl apply -k {'eventsources/argo' if kind == EVENT_BUS else 'knative'}"
        )
        found = installation.named(kind, name)
        yield (
            readiness_of(installation, found)
            if found
            else failure(f"the {kind.name} {name} does not exist", remedy)
        )
        if found and found.at("spec", "jetstream") and not found.at("spec", "jetstream", "maxPayload"):
            yield warning(
                f"{found.ref} takes 1 MB, so an update of an object above about 390 kB waits for a sweep",
                installation.remedy("set its spec.jetstream.maxPayload to 8MB"),
            )
    sensors = installation.ours(SENSOR) if argo else []
    yield from (readiness_of(installation, each) for each in sensors)
    heard = [
        need.get("eventSourceName") for each in sensors for need in each.at("spec", "dependencies") or ()
    ]
    for source in argo:
        if source.ref.name not in heard:
            yield failure(
                f"no Sensor forwards the events of {source.ref}",
                installation.remedy("kubectl apply -k eventsources/argo"),
            )


def readiness_of(installation: Installation, part: KubeObject) -> Finding:
    ref = part.ref
    if not (problem := problem_of(part)):
        return ok(f"{ref} is ready")
    remedy = f"kubectl describe -n {ref.namespace} {ref.kind.resource} {ref.name}"
    if not part.at("status") and ref.kind != DEPLOYMENT:
        remedy = f"install or repair the controller of {ref.kind.resource}"
    elif ref.kind == DEPLOYMENT and part.at("spec", "replicas") == 0:
        remedy = f"kubectl scale -n {ref.namespace} deployment {ref.name} --replicas=1"
    elif ref.kind == KNATIVE_SERVICE and part.condition("Ready").get("reason") == "NotOwned":
        # Not `delete -k standalone`, which would take the accounts and rights that both layouts share.
        standalone = (
            f"service/{installation.name} deployment/{installation.name} deployment/{installation.name}-watch"
        )
        remedy = (
            "a plain Service has its name, as in the standalone layout: "
            f"kubectl delete -n {ref.namespace} --ignore-not-found {standalone}"
        )
    elif ref.kind in WATCHERS and "watch" in ref.name:
        logs = f"kubectl logs -n {ref.namespace} -l app.kubernetes.io/component=watch"
        remedy = f"it is not ready while it cannot watch or cannot reach its sink; see {logs}, and {remedy}"
    elif ref.kind in (DEPLOYMENT, KNATIVE_SERVICE):
        image = installation.remedy("check the image in knative/components/image", "image.repository=IMAGE")
        remedy = f"see {remedy}; if the image is wrong: {image}"
    return failure(f"{ref} is not ready: {problem}", remedy)


def problem_of(part: KubeObject) -> str:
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
    """Those that concern us, of the kinds that a source watches, in the versions that it names."""
    if source.ref.kind in WATCHERS:
        return installation.watched
    knative, argo = source.at("spec", "resources") or (), source.at("spec", "resource") or {}
    named = [(*each.get("apiVersion", "").rpartition("/")[::2], each.get("kind", "")) for each in knative]
    named += [
        (each.get("group", ""), each.get("version", ""), each.get("resource", "")) for each in argo.values()
    ]
    return [
        replace(kind, version=version, older_versions=())
        for group, version, name in named
        for kind in dict.fromkeys([*KINDS, *installation.chosen])
        if KindName(group, name.lower()).names(kind)
    ]


def check_sources(installation: Installation) -> Iterator[Finding]:
    if not (sources := installation.ours(*WATCHERS, *LISTERS)):
        standalone = installation.functions and installation.functions.ref.kind == DEPLOYMENT
        folder = "standalone" if standalone else "eventsources/watch"
        yield failure("no event source is installed", installation.remedy(f"kubectl apply -k {folder}"))
    for watcher in installation.ours(*WATCHERS):
        yield from _check_runner(installation, watcher)
    for lister in installation.ours(*LISTERS):
        yield from _check_lister(installation, lister)
    sent = {kind for source in sources for kind in kinds_sent_by(installation, source)}
    folder = "eventsources/apiserversource" if installation.ours(API_SERVER_SOURCE) else "eventsources/argo"
    for kind in (each for each in installation.watched if sources and each not in sent):
        component = SECRETS if kind == SECRET and folder.endswith("argo") else RIGHTS.component_of(kind)
        remedy = f"turn on {folder}/components/{component}" if component else f"kubectl apply -k {folder}"
        yield warning(
            f"no source watches {kind.resource}, so their changes wait for a sweep",
            installation.remedy(remedy, component and value_for(component))
            if kind in RIGHTS.watched
            else installation.remedy(f"add that kind to a source in {folder}", "eventSource=watch"),
        )
    for source in installation.ours(*SOURCES, SENSOR):
        yield from _check_sinks(installation, source)


def _check_lister(installation: Installation, source: KubeObject) -> Iterator[Finding]:
    sent = kinds_sent_by(installation, source)
    absent = [kind for kind in sent if not installation.cluster.serves(kind)]
    if absent and (served := installation.cluster.find_kind(absent[0].group, absent[0].name)):
        yield failure(
            f"{source.ref} watches {served.resource} as {absent[0].version}, but the cluster serves {served.version}",
            installation.remedy(
                f"use the source's component {RIGHTS.component_of(served)}/{served.version} instead"
            ),
        )
    elif absent:
        component = RIGHTS.component_of(absent[0])
        yield failure(
            f"{source.ref} watches {some(kind.resource for kind in absent)}, which the cluster lacks",
            installation.remedy(
                f"turn off the source's component {component}, and delete {source.ref}",
                value_for(component, False),
            ),
        )
    else:
        yield readiness_of(installation, source)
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
    # An empty value comes from another object, and `$(installation.name)` from another variable. Neither can be judged.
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
            right = (
                f"http://{installation.name}.{home}.svc/"
                if by_url
                else f"the Broker {installation.name} in {home}"
            )
            problem = f"{source.ref} sends to {shown}, which is not this installation"
            yield failure(problem, installation.remedy(f"set its sink to {right}"))
            return


def _leads_here(installation: Installation, kind: str, namespace: str, name: str) -> bool:
    # The Triggers of our own Broker have their own check.
    if (namespace, name) == (installation.home, installation.name):
        return kind in (SERVICE.name, BROKER.name)
    return (kind == BROKER.name and is_dns_label(namespace) and installation.cluster.serves(TRIGGER)) and any(
        each.at("spec", "broker") == name
        and _place_of(each.at("spec", "subscriber") or {}, namespace)
        == (SERVICE.name, installation.home, installation.name)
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
