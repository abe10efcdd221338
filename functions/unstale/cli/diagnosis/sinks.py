"""Whether the event sources send to this installation."""

from collections.abc import Iterator
from urllib.parse import urlsplit

from unstale.cli.diagnosis.installation import (
    BROKER,
    NAME,
    PING_SOURCE,
    SENSOR,
    TRIGGER,
    Installation,
    setting_of,
)
from unstale.cluster.client import Query
from unstale.formats.documents import dig_list
from unstale.formats.urls import hide_credentials
from unstale.model.findings import Finding, failure
from unstale.model.kinds import DEPLOYMENT, SERVICE
from unstale.model.objects import Json, KubeObject, dig
from unstale.model.refs import is_dns_label


def check_sinks(installation: Installation) -> Iterator[Finding]:
    others = (*installation.api_server_sources, *installation.ours(PING_SOURCE), *installation.ours(SENSOR))
    for source in (*installation.watchers, *others):
        if wrong := [sink for sink in _sinks_of(source) if not _leads_here(installation, sink)]:
            home, by_url = installation.home, source.ref.kind in (DEPLOYMENT, SENSOR)
            right = f"http://{NAME}.{home}.svc/" if by_url else f"the Broker {NAME} in {home}"
            yield failure(
                f"{source.ref} sends to {_shown(wrong[0])}, which is not this installation",
                f"set its sink to {right}",
            )


def _sinks_of(source: KubeObject) -> list[Json]:
    """In the form of Knative's destinations: each has a `ref` or a `uri`."""
    if source.ref.kind == SENSOR:
        urls = (dig(each, "template", "http", "url") for each in dig_list(source.body, "spec", "triggers"))
        return [{"uri": url} for url in urls if url]
    containers = dig_list(source.body, "spec", "template", "spec", "containers")
    arguments = [
        part for each in containers[:1] for word in each.get("args", ()) for part in word.split("=", 1)
    ]
    if "--sink" in arguments[:-1]:
        url = arguments[arguments.index("--sink") + 1]
    elif source.ref.kind == DEPLOYMENT:
        url = setting_of(source, "K_SINK", "nowhere")
    else:
        return [source.at("spec", "sink") or {}]
    # An empty value comes from another object, and `$(NAME)` from another variable. Neither can be judged.
    return [{"uri": url}] if url and "$(" not in url else []


def _leads_here(installation: Installation, sink: Json) -> bool:
    if _is_the_service(installation, sink, installation.home):
        return True
    if ref := sink.get("ref"):
        is_broker = ref.get("kind") == BROKER.name
        broker = [ref.get("namespace") or installation.home, ref.get("name")] if is_broker else []
    else:
        # A Broker's address ends in its namespace and name.
        broker = str(sink.get("uri", "")).rstrip("/").split("/")[3:]
    if broker == [installation.home, NAME]:
        # Its Triggers have a check of their own.
        return True
    if len(broker) != 2 or not is_dns_label(broker[0]) or not installation.cluster.serves(TRIGGER):
        return False
    return any(
        each.at("spec", "broker") == broker[1]
        and _is_the_service(installation, each.at("spec", "subscriber") or {}, broker[0])
        for each in installation.cluster.list(Query(TRIGGER, broker[0]))
    )


def _is_the_service(installation: Installation, sink: Json, own_namespace: str) -> bool:
    """Both layouts call it `unstale`. A sink that names no namespace means that of its sender."""
    if ref := sink.get("ref"):
        place = ref.get("kind"), ref.get("namespace") or own_namespace, ref.get("name")
        return place == (SERVICE.name, installation.home, NAME)
    try:
        labels = (urlsplit(sink.get("uri", "")).hostname or "").split(".")
    except ValueError:
        return False
    return [*labels, own_namespace][:2] == [NAME, installation.home] and labels[2:3] in ([], ["svc"])


def _shown(sink: Json) -> str:
    if ref := sink.get("ref"):
        place = f" in {ref['namespace']}" if ref.get("namespace") else ""
        return f"the {ref.get('kind')} {ref.get('name')}{place}"
    return hide_credentials(str(sink.get("uri") or "nowhere"))
