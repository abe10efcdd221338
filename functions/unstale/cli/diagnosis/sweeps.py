"""The evidence that events arrive: a sweep that a source asked for, and that the functions recorded in time."""

import re
from collections import Counter
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta

from unstale.cli.diagnosis.delivery import problem_of, readiness_of
from unstale.cli.diagnosis.installation import (
    BROKER,
    EVENT_BUS,
    PING_SOURCE,
    SENSOR,
    SOURCES,
    TRIGGER,
    WATCHERS,
    Installation,
    option_of,
)
from unstale.contract.inputs import or_none, pause_on
from unstale.engine.ledger import Ledgers
from unstale.engine.sweep_record import SWEEPS, report_of
from unstale.formats.values import format_duration, parse_duration, parse_time
from unstale.formats.words import some
from unstale.model.findings import Finding, Verdict, failure, ok, warning
from unstale.model.objects import Json, KubeObject
from unstale.model.outcomes import State
from unstale.model.refs import namespace_ref

# For so long after it was made or edited, a part that is not ready may still be pulling its image.
STARTING = timedelta(minutes=5)
# A sweep that nobody has worked on for so long has outlasted every sender's retries.
ABANDONED = timedelta(minutes=5)
# For a schedule that is no plain interval. Since it is a guess, silence beyond it is only a warning.
ASSUMED_INTERVAL = timedelta(hours=1)
_EVERY_MINUTES = re.compile(r"\*(?:/([1-9][0-9]?))?(?: +\*){4}")
_LOGS = "read the log of the functions, and run `unstale check`"


def still_starting(installation: Installation) -> str:
    """What an installation that was just made or changed is waiting for, or nothing."""
    parts = [installation.functions, *installation.ours(*SOURCES, BROKER, TRIGGER, EVENT_BUS, SENSOR)]
    recent = [each for each in parts if each and _age(each.last_written) < STARTING]
    for part in recent:
        if problem_of(part) and part.at("spec", "replicas") != 0:
            return f"{part.ref} to become ready"
    is_due = recent and _schedules(installation) and not _is_paused(installation)
    return "the first sweep" if is_due and not _heard(installation, _record(installation)) else ""


def check_sweep(installation: Installation) -> Iterator[Finding]:
    yield from (readiness_of(installation, each) for each in installation.ours(PING_SOURCE))
    if not (schedules := _schedules(installation)):
        problem = "no sweep is scheduled, so a lost event is never made up for"
        yield failure(
            problem, installation.remedy("apply a whole folder of eventsources/; each schedules one")
        )
        return
    yield ok(f"scheduled by {some(f'{source.ref} ({when})' for source, when in schedules)}")
    record = _record(installation)
    if fault := _fault_in(record):
        yield fault
    if not fault or fault.verdict != Verdict.FAILURE:
        yield _evidence(installation, record)


def _fault_in(record: Json) -> Finding | None:
    last, running = record.get("last", {}), record.get("running")
    counts = Counter[State]()
    for (_, state), count in report_of(last).counts.items():
        counts[state] += count
    if last.get("blind"):
        return failure("the last sweep failed, since it could not list everything that opted in", _LOGS)
    if running and datetime.now(UTC).timestamp() - running["beat"] > ABANDONED.total_seconds():
        return failure("the last sweep began and was never finished", _LOGS)
    if failed := counts[State.FAILED]:
        grade = failure if failed == counts.total() else warning
        return grade(f"the last sweep failed for {failed} of its {counts.total()} targets", _LOGS)
    return None


def _evidence(installation: Installation, record: Json) -> Finding:
    heard = _heard(installation, record)
    interval = min(filter(None, (_interval(when) for _, when in _schedules(installation))), default=None)
    # One sweep may be lost, and the next takes its time.
    patience = 2 * (interval or ASSUMED_INTERVAL) + ABANDONED
    # The first release did not note who asked, so just after an upgrade its sweeps count as neither.
    upgraded = installation.functions.last_written if installation.functions else ""
    silence = _age(heard or max(_scheduled_since(installation), upgraded))
    # Every source reports a change to the home namespace, and the functions answer that with a sweep.
    ask = (
        f'ask for a sweep through the source with kubectl annotate namespace {installation.home} sweep="$(date)" '
        "--overwrite; if none follows, read the logs of the source and the functions"
    )
    if any(not each.at("spec", "jetstream", "persistence") for each in installation.ours(EVENT_BUS)):
        ask += (
            "; if all pods of the bus were replaced at once, Argo needs kubectl delete pods "
            f"-n {installation.home} -l 'controller in (eventsource-controller,sensor-controller)'"
        )
    if installation.ours(*WATCHERS):
        ask = "`unstale watch` asks for one when it starts, so read its log and that of the functions"
    if heard and silence <= patience:
        return ok(
            f"events arrive: a sweep that the source asked for succeeded {format_duration(silence)} ago"
        )
    if _is_paused(installation):
        message = "no sweep is recorded during a pause, so nothing shows that events arrive"
        return Finding(Verdict.UNKNOWN, message, "run doctor again after `unstale resume`")
    if not heard and not _is_since(record.get("succeeded"), installation):
        return failure(
            "no sweep has succeeded since the source was installed, so nothing is taken up yet", ask
        )
    if silence > patience:
        grade = failure if interval else warning
        return grade(f"no sweep that the source asked for has succeeded for {format_duration(silence)}", ask)
    return Finding(Verdict.UNKNOWN, "no sweep so far is known to have come through the source", ask)


def _record(installation: Installation) -> Json:
    return Ledgers(installation.cluster, installation.home).read(SWEEPS)


def _heard(installation: Installation, record: Json) -> str:
    """When a sweep last came from one of the present sources, or nothing."""
    return str(record["heard"]) if _is_since(record.get("heard"), installation) else ""


def _is_since(moment: str | None, installation: Installation) -> bool:
    return moment is not None and parse_time(moment) >= parse_time(_scheduled_since(installation))


def _scheduled_since(installation: Installation) -> str:
    return min(source.seniority[0] for source, _ in _schedules(installation))


def _age(moment: str) -> timedelta:
    return datetime.now(UTC) - parse_time(moment)


def _is_paused(installation: Installation) -> bool:
    home = installation.cluster.get(namespace_ref(installation.home), metadata_only=True)
    return bool(home and pause_on(home))


def _schedules(installation: Installation) -> list[tuple[KubeObject, str]]:
    found = []
    for source in installation.ours(*SOURCES):
        if source.ref.kind in WATCHERS:
            found.append((source, f"every {option_of(source, 'sweep-interval', '10m') or 'interval'}"))
        elif source.ref.kind == PING_SOURCE:
            found.append((source, source.at("spec", "schedule") or "* * * * *"))
        for timer in (source.at("spec", "calendar") or {}).values():
            found.append((source, timer.get("schedule") or f"every {timer.get('interval')}"))
    return found


def _interval(schedule: str) -> timedelta | None:
    if minutes := _EVERY_MINUTES.fullmatch(schedule.strip()):
        return timedelta(minutes=int(minutes[1] or 1))
    return or_none(lambda: parse_duration(schedule.removeprefix("every ")))
