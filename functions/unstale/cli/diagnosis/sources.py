"""Whether changes are reported and sweeps take place."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta

from unstale.cli.diagnosis.installation import (
    API_SERVER_SOURCE,
    PING_SOURCE,
    Installation,
    component_of,
    resource_name,
    setting_of,
)
from unstale.cli.diagnosis.readiness import check_home_setting, readiness_of
from unstale.contract.inputs import pause_on
from unstale.engine.sweep_record import read_sweep_record
from unstale.formats.kind_names import KindName
from unstale.formats.values import format_duration, parse_time
from unstale.formats.words import some
from unstale.handlers import REGISTRY
from unstale.model.findings import Finding, failure, ok, warning
from unstale.model.kinds import DEPLOYMENT, KINDS, SECRET, Kind
from unstale.model.objects import KubeObject
from unstale.model.refs import namespace_ref

SWEEP_OVERDUE = timedelta(hours=1)
FIRST_SWEEP_OVERDUE = timedelta(minutes=2)


def kinds_sent_by(installation: Installation, source: KubeObject) -> list[Kind]:
    """Those that concern us, of the kinds that an ApiServerSource or an Argo EventSource watches."""
    if source.ref.kind == API_SERVER_SOURCE:
        entries = source.at("spec", "resources") or ()
        named = [(each.get("apiVersion", "").rpartition("/")[0], each.get("kind", "")) for each in entries]
    else:
        entries = (source.at("spec", "resource") or {}).values()
        named = [(each.get("group", ""), each.get("resource", "")) for each in entries]
    known = dict.fromkeys([*KINDS, *installation.chosen])
    return [kind for group, name in named for kind in known if KindName(group, name.lower()).names(kind)]


def check_sources(installation: Installation) -> Iterator[Finding]:
    listing = [*installation.api_server_sources, *installation.argo_sources]
    if not listing and not installation.watchers:
        standalone = installation.functions and installation.functions.ref.kind == DEPLOYMENT
        folder = "standalone" if standalone else "eventsources/watch"
        yield failure("no event source is installed", f"kubectl apply -k {folder}")
        return
    for watcher in installation.watchers:
        yield readiness_of(watcher)
        yield from check_home_setting(watcher)
    for source in listing:
        yield from _check_listing_source(installation, source)
    if not installation.watchers:
        yield from _check_coverage(installation, listing)


def _check_listing_source(installation: Installation, source: KubeObject) -> Iterator[Finding]:
    sent = kinds_sent_by(installation, source)
    if absent := [kind for kind in sent if not installation.cluster.serves(kind)]:
        yield failure(
            f"{source.ref} watches {some(map(resource_name, absent))}, which the cluster lacks",
            f"turn off the source's component {component_of(absent[0])}, and delete {source.ref}",
        )
    else:
        yield readiness_of(source)
    if SECRET in sent and source.ref.kind != API_SERVER_SOURCE:
        yield warning(
            f"{source.ref} writes whole Secrets to Argo's EventBus",
            "protect the bus as you protect etcd, or use `unstale watch`",
        )
    elif SECRET in sent and source.at("spec", "mode") == "Resource":
        yield failure(f"{source.ref} sends whole Secrets through the Broker", "set its mode to Reference")


def _check_coverage(installation: Installation, sources: list[KubeObject]) -> Iterator[Finding]:
    sent = {kind for source in sources for kind in kinds_sent_by(installation, source)}
    folder = "eventsources/apiserversource" if installation.api_server_sources else "eventsources/argo"
    for kind in installation.watched:
        if kind not in sent:
            component = (
                "secrets" if kind == SECRET and not installation.api_server_sources else component_of(kind)
            )
            remedy = f"turn on {folder}/components/{component}" if component else f"kubectl apply -k {folder}"
            yield warning(
                f"no source watches {resource_name(kind)}, so their changes wait for a sweep",
                remedy if kind in REGISTRY.watched_kinds() else f"add that kind to a source in {folder}",
            )


def check_sweep(installation: Installation) -> Iterator[Finding]:
    pings = installation.ours(PING_SOURCE)
    yield from map(readiness_of, pings)
    schedules = [
        *(
            f"{each.ref} (every {setting_of(each, 'UNSTALE_SWEEP_INTERVAL', '10m') or 'interval'})"
            for each in installation.watchers
        ),
        *(f"{each.ref} ({each.at('spec', 'schedule') or 'every minute'})" for each in pings),
        *(
            f"{each.ref} ({entry.get('schedule') or entry.get('interval')})"
            for each in installation.argo_sources
            for entry in (each.at("spec", "calendar") or {}).values()
        ),
    ]
    if not schedules:
        yield failure(
            "no sweep is scheduled, so a lost event is never made up for",
            "apply a whole folder of eventsources/; each schedules one",
        )
        return
    yield ok(f"scheduled by {some(schedules)}")
    remedy = "if this lasts, read the logs of the source and the functions, and run `unstale check`"
    record = read_sweep_record(installation.cluster, installation.home)
    if (succeeded := record.succeeded) is None:
        ready_for = None if record.started else _ready_for(installation)
        if ready_for and ready_for >= FIRST_SWEEP_OVERDUE:
            yield failure(
                f"it has been ready for {format_duration(ready_for)} and has never swept, so what opted in before "
                "it was installed is not looked after",
                "run `unstale replay --all`; if no scheduled sweep follows, read the log of the source",
            )
        else:
            yield warning("no sweep has succeeded yet", remedy)
        return
    age = datetime.now(UTC) - succeeded
    message = f"the last sweep succeeded {format_duration(age)} ago"
    yield warning(message, remedy) if age > SWEEP_OVERDUE else ok(message)


def _ready_for(installation: Installation) -> timedelta | None:
    """Since the functions and all sources became ready. None if one is not, or a pause keeps sweeps off the record."""
    home = installation.cluster.get(namespace_ref(installation.home), metadata_only=True)
    if installation.functions is None or (home and pause_on(home)):
        return None
    sources = [*installation.watchers, *installation.ours(PING_SOURCE), *installation.argo_sources]
    conditions = [
        part.condition("Ready") or part.condition("Available") or part.condition("Deployed")
        for part in (installation.functions, *sources)
    ]
    if not all(each.get("status") == "True" and each.get("lastTransitionTime") for each in conditions):
        return None
    return datetime.now(UTC) - max(parse_time(each["lastTransitionTime"]) for each in conditions)
