"""The answer for someone whose rights end at one namespace: their own look, completed from its report."""

from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import partial

from msgspec import Struct
from msgspec.structs import replace

from unstale.contract.dating import last_data_write
from unstale.contract.inputs import pause_on
from unstale.engine.ledger import Ledgers
from unstale.formats.values import format_time, parse_time
from unstale.model.errors import Denied
from unstale.model.kinds import DATA_KINDS, FRESHNESS_REPORT, is_workload
from unstale.model.objects import KubeObject
from unstale.model.outcomes import Outcome, Reason, State
from unstale.model.refs import Ref, namespace_ref
from unstale.status import reports
from unstale.status.documents import exit_code_of
from unstale.status.problems import key_of
from unstale.status.survey import Survey, tidy

# Three sweeps at the default interval.
VALID_FOR = timedelta(minutes=30)


class Answer(Struct, frozen=True):
    outcomes: list[Outcome]
    # The report that stood in for what could not be read, and when a sweep last confirmed it.
    report: Ref | None = None
    confirmed: datetime | None = None

    @property
    def note(self) -> str:
        when = f"A sweep confirmed it at {format_time(self.confirmed)}." if self.confirmed else ""
        return f"Where your rights do not reach, this answer comes from the {self.report}. {when}".strip()


class _Report(Struct, frozen=True):
    listed: dict[tuple[str, str], Outcome]
    # When a sweep last confirmed it, if one has, and the latest moment that it knows of.
    confirmed: datetime | None
    seen: str
    # Why a target that it does not list is not known to be fresh.
    doubt: str


def answer_in(
    survey: Survey, namespace: str, look: Callable[[Survey], list[Outcome]], about: Ref | None = None
) -> Answer:
    """With `about`, only the report's entries on that object and what reads it are added."""
    outcomes = look(survey)
    if not (namespace and any(each.forbidden for each in outcomes)):
        return Answer(outcomes)
    if (report := _read_report(survey, namespace)) is None:
        return Answer(outcomes)
    if is_guess := survey.begin() is not None:
        survey = survey.assuming_defaults()
        outcomes = look(survey)
    own = {each for each in outcomes if _stands(each, is_guess, key_of(each) in report.listed)}
    unjudged = {key_of(each): each for each in outcomes if each.target and each not in own}
    judged = set(map(key_of, own))
    reported = [
        each
        for key, each in report.listed.items()
        if key not in judged
        and (not about or key in unjudged or each.target in (about, None) or about in each.inputs)
    ]
    unlisted = [
        each for key, each in unjudged.items() if key not in report.listed and _is_in(each, namespace)
    ]
    gaps = [Outcome("", None, State.FAILED, Reason.REPORT_OUTDATED, report.doubt)] if report.doubt else []
    outcomes = [*own, *reported, *survey.pool.each(partial(_as_reported, survey, report), unlisted), *gaps]
    return Answer(tidy(outcomes), reports.report_ref(namespace), report.confirmed)


def _stands(outcome: Outcome, is_guess: bool, is_listed: bool) -> bool:
    """Whether the user's own finding counts, rather than the report's."""
    if outcome.forbidden:
        # No report knows of what has not opted in.
        return not outcome.function and bool(outcome.target or outcome.culprit)
    if not is_guess or not outcome.function or outcome.state in (State.IGNORED, State.FAILED):
        return True
    # Whatever the policy says, a workload whose inputs are not those on its record is behind.
    return (
        bool(outcome.target and is_workload(outcome.target.kind))
        and bool(exit_code_of(outcome.state))
        and not is_listed
    )


def _is_in(outcome: Outcome, namespace: str) -> bool:
    return outcome.target is not None and outcome.target.namespace == namespace


def _as_reported(survey: Survey, report: _Report, outcome: Outcome) -> Outcome:
    """What a report does not list is fresh, unless something has been written that it cannot have seen."""
    is_known, outcome = (
        outcome.is_current,
        replace(outcome, forbidden=False, notices=(), differs=False, diff=()),
    )
    assert outcome.target is not None
    own = [
        ref
        for ref in dict.fromkeys([outcome.target, *outcome.inputs])
        if ref.namespace == outcome.target.namespace
    ]
    target, *inputs = (_metadata(survey, ref) for ref in own)
    for found in filter(None, [target, *inputs]) if target and target.our_last_write and not is_known else ():
        if target and (time := _unseen_edit(found, target, report)):
            message = f"{found.ref} was written at {time}, and nothing shows that Unstale has seen that"
            return outcome.becomes(Reason.UNSEEN_EDIT, message, found.ref)
    is_new = target and not target.our_last_write and target.last_written >= report.seen
    if report.doubt or is_new or survey.absent([outcome.target]):
        return outcome.becomes(Reason.UNREADABLE, "only a newer report could tell")
    return outcome.becomes(Reason.REPORTED, "according to the report")


def _metadata(survey: Survey, ref: Ref) -> KubeObject | None:
    with suppress(Denied):
        return survey.cluster.get(ref, metadata_only=True)
    return None


def _unseen_edit(found: KubeObject, target: KubeObject, report: _Report) -> str:
    """The time of a write to the target or its input that came after the report, and after our last to the target."""
    if found is target and found.ref.kind not in DATA_KINDS:
        return ""
    time = last_data_write(found).time if found.ref.kind in DATA_KINDS else found.last_written
    # Within one second, only a workload tells whether it has followed an edit: its rollout ends with a later write.
    is_tied = time == target.our_last_write and is_workload(target.ref.kind)
    is_edit = time > found.seniority[0]
    is_later = time > target.our_last_write or (is_tied and is_edit)
    return time if is_later and (time > report.seen or (time == report.seen and is_edit)) else ""


def _read_report(survey: Survey, namespace: str) -> _Report | None:
    """None if there is nothing to go by. A missing report proves nothing, since a quota can keep it out."""
    found = None
    with suppress(Denied):
        found = (
            survey.cluster.get(reports.report_ref(namespace))
            if survey.cluster.serves(FRESHNESS_REPORT)
            else None
        )
    if found is None:
        return None
    try:
        heartbeat = Ledgers(survey.cluster, survey.policy.home).read(reports.HEARTBEAT)
        swept = None if found.uid in heartbeat.get("outdated", ()) else heartbeat.get("swept")
    except Denied:
        swept = found.at("status", "lastSweep")
    listed, home = (
        [each for each, _ in reports.listed_in(found)],
        _metadata(survey, namespace_ref(survey.policy.home)),
    )
    if home and pause_on(home):
        # What it lists may have been mended since.
        listed, doubt = [], "Unstale is paused, so the report is not kept up to date"
    elif not swept or datetime.now(UTC) - parse_time(swept) > VALID_FOR:
        doubt = "no sweep is known to have confirmed the report" + (f" since {swept}" if swept else "")
    else:
        omitted = (found.at("status", "notFresh") or 0) - len(listed)
        doubt = f"the report has no room for {omitted} more that are not fresh" if omitted else ""
    was_swept = swept and (found.at("status", "lastSweep") or found.seniority[0] < swept)
    confirmed = parse_time(swept) if swept and was_swept else None
    return _Report(
        {key_of(each): each for each in listed}, confirmed, max(swept or "", found.last_written), doubt
    )
