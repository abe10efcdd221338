"""Reloader's annotations."""

from collections.abc import Callable, Collection, Mapping
from datetime import datetime, timedelta

from msgspec.structs import replace

from unstale.contract.inputs import annotation, or_none
from unstale.formats.patterns import compile_pattern
from unstale.formats.pod_templates import Absence, pod_template, provider_classes, template_uses
from unstale.formats.values import parse_go_duration, parse_time
from unstale.handlers.rollout.request import RolloutRequest
from unstale.model.errors import BadValue
from unstale.model.kinds import ARGO_ROLLOUT, DATA_KINDS, DEPLOYMENT, PROVIDER_CLASS, Kind
from unstale.model.objects import KubeObject, dig

DOMAIN = "reloader.stakater.com"
AUTO, SEARCH, MATCH, IGNORE = (f"{DOMAIN}/{name}" for name in ("auto", "search", "match", "ignore"))
PAUSE_PERIOD = f"deployment.{DOMAIN}/pause-period"
PAUSED_AT = f"deployment.{DOMAIN}/paused-at"
STRATEGY = f"{DOMAIN}/rollout-strategy"
MAX_PATTERNS = 100
GO_TRUE = ("1", "t", "T", "true", "True", "TRUE")
TYPES = (*DATA_KINDS, PROVIDER_CLASS)
# For each kind, the annotations that name its objects, that follow all of them, and that leave some out.
NAMING = {kind: f"{kind}.{DOMAIN}/reload" for kind in TYPES}
AUTOMATIC = {kind: f"{kind}.{AUTO}" for kind in TYPES}
EXCLUDING = {kind: f"{kind.plural}.exclude.{DOMAIN}/reload" for kind in TYPES}
_Test = Callable[[str], bool]


def request(workload: KubeObject, *, auto_all: bool = False) -> RolloutRequest | None:
    """`auto_all` does what the flag `--auto-reload-all` does."""
    own, on_pods = workload.annotations, template_annotations(workload)
    if not (auto_all or any(DOMAIN in key for key in (*own, *on_pods))):
        return None
    # For each kind, the pod template is read only if the workload itself says nothing.
    rules = {
        kind: own if own.keys() & (NAMING[kind], AUTOMATIC[kind], AUTO, SEARCH) else on_pods for kind in TYPES
    }
    automatic = {kind for kind, said in rules.items() if _is_automatic(kind, said, auto_all)}
    searching = {kind for kind, said in rules.items() if said.get(SEARCH) == "true"}
    named = [(kind, item) for kind, said in rules.items() for item in _items(said.get(NAMING[kind], ""))]
    if not (automatic or searching or named):
        return None
    patterns, skipped = _compile(named)
    excluded = {(kind, name) for kind, key in EXCLUDING.items() for name in _items(own.get(key, ""))}
    patterns = [(kind, _unless(kind, test, excluded)) for kind, test in patterns]
    # Reloader does not take the creation or deletion of an object for a change.
    uses = tuple(
        replace(use, absence=Absence.WAITS, optional_key=use.optional_key or use.absence == Absence.CHANGES)
        for use in template_uses(workload)
        if use.input.kind in automatic | searching and (use.input.kind, use.input.name) not in excluded
    )
    classes = tuple(
        name
        for name in provider_classes(workload)
        if (PROVIDER_CLASS in automatic and (PROVIDER_CLASS, name) not in excluded)
        or any(kind == PROVIDER_CLASS and matches(name) for kind, matches in patterns)
    )
    of_data = tuple(each for each in patterns if each[0] in DATA_KINDS)
    found = RolloutRequest(uses, patterns=of_data, classes=classes, skipped=tuple(skipped))

    def counts(source: KubeObject) -> bool:
        wanted = (
            source.ref.kind in automatic or found.names(source.ref) or source.annotations.get(MATCH) == "true"
        )
        return wanted and source.annotations.get(IGNORE) != "true"

    return _with_pause(workload, replace(found, counts=counts))


def _is_automatic(kind: Kind, said: Mapping[str, str], auto_all: bool) -> bool:
    values = {said.get(AUTO, ""), said.get(AUTOMATIC[kind], "")}
    return not values.isdisjoint(GO_TRUE) or (auto_all and values == {""})


def in_place(workload: KubeObject) -> bool:
    has_own_pods = workload.ref.kind == ARGO_ROLLOUT and not workload.at("spec", "workloadRef")
    return has_own_pods and workload.annotations.get(STRATEGY) == "restart"


def template_annotations(workload: KubeObject) -> dict[str, str]:
    found = dig(pod_template(workload), "metadata", "annotations")
    return (
        {key: value for key, value in found.items() if isinstance(value, str)}
        if isinstance(found, dict)
        else {}
    )


def covered_by_flag(workload: KubeObject, arguments: Collection[str]) -> bool:
    """Reloader's flag covers each workload that does not say otherwise."""
    decided = AUTO in workload.annotations or AUTO in template_annotations(workload)
    return not decided and bool({"--auto-reload-all", "--auto-reload-all=true"} & set(arguments))


def _items(text: str) -> list[str]:
    return [item.strip() for item in text.split(",") if item.strip()]


def _compile(named: list[tuple[Kind, str]]) -> tuple[list[tuple[Kind, _Test]], list[tuple[str, str]]]:
    patterns: list[tuple[Kind, _Test]] = []
    skipped = []
    for count, (kind, item) in enumerate(named):
        key = NAMING[kind]
        if count == MAX_PATTERNS:
            skipped.append((key, f"only the first {MAX_PATTERNS} names to reload count"))
            break
        try:
            # Without a group, as Reloader has it: `a|b` is "starts with a, or ends with b".
            patterns.append((kind, compile_pattern(f"^{item}$").search))
        except BadValue as error:
            skipped.append((key, f"{item[:70]!r} is skipped: {error}"))
    return patterns, skipped


def _unless(kind: Kind, test: _Test, excluded: set[tuple[Kind, str]]) -> _Test:
    return lambda name: (kind, name) not in excluded and test(name)


def left_paused(workload: KubeObject, now: datetime) -> str | None:
    """Advice, if Reloader paused it and is not there to resume it."""
    since = or_none(lambda: annotation(workload, PAUSED_AT, parse_time, None))
    period = or_none(lambda: annotation(workload, PAUSE_PERIOD, parse_go_duration, None)) or timedelta()
    if not (since and workload.at("spec", "paused")) or now - since < period + timedelta(minutes=1):
        return None
    return f"Reloader left it paused; run `kubectl rollout resume` and remove the annotation {PAUSED_AT}"


def _with_pause(workload: KubeObject, found: RolloutRequest) -> RolloutRequest:
    if workload.ref.kind != DEPLOYMENT:
        return found
    try:
        return replace(found, settle=annotation(workload, PAUSE_PERIOD, parse_go_duration, None))
    except BadValue as error:
        return replace(found, problem=str(error))
