"""The answer for someone whose rights end at one namespace: their own look, completed from its report."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from functools import partial

from unstale.engine.ledger import Ledgers
from unstale.formats.values import format_time, parse_time
from unstale.model.errors import Denied
from unstale.model.kinds import FRESHNESS_REPORT, WORKLOAD_KINDS
from unstale.model.outcomes import Outcome, Reason, State
from unstale.model.refs import Ref
from unstale.status import reports
from unstale.status.documents import exit_code_of
from unstale.status.problems import key_of
from unstale.status.survey import Survey, tidy

# Three sweeps at the default interval.
VALID_FOR = timedelta(minutes=30)


@dataclass(frozen=True)
class Answer:
    outcomes: list[Outcome]
    # The report that stood in for what could not be read, and when a sweep last confirmed it.
    report: Ref | None = None
    confirmed: datetime | None = None

    @property
    def note(self) -> str:
        when = f"A sweep confirmed it at {format_time(self.confirmed)}." if self.confirmed else ""
        return f"Where your rights do not reach, this answer comes from the {self.report}. {when}".strip()


@dataclass(frozen=True)
class _Report:
    listed: dict[tuple[str, str], Outcome]
    confirmed: datetime | None
    omitted: int

    @property
    def doubt(self) -> str:
        """Why a target that it does not list is not known to be fresh."""
        if self.confirmed is None:
            return "no sweep is known to have confirmed the report"
        if datetime.now(UTC) - self.confirmed > VALID_FOR:
            return f"no sweep is known to have confirmed the report since {format_time(self.confirmed)}"
        return f"the report has no room for {self.omitted} more that are not fresh" if self.omitted else ""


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
        return False
    if not is_guess or not outcome.function or outcome.state in (State.IGNORED, State.FAILED):
        return True
    # Whatever the policy says, a workload whose inputs are not those on its record is behind.
    is_workload = outcome.target is not None and outcome.target.kind in WORKLOAD_KINDS
    return is_workload and bool(exit_code_of(outcome.state)) and not is_listed


def _is_in(outcome: Outcome, namespace: str) -> bool:
    return outcome.target is not None and outcome.target.namespace == namespace


def _as_reported(survey: Survey, report: _Report, outcome: Outcome) -> Outcome:
    """What a report does not list is fresh, since the user has seen nothing that speaks against it."""
    outcome = replace(outcome, forbidden=False, notices=(), differs=False, diff=())
    if report.doubt or (outcome.target and _is_newer(survey, outcome.target, report)):
        return outcome.becomes(Reason.UNREADABLE, "only a newer report could tell")
    return outcome.becomes(Reason.REPORTED, "according to the report")


def _is_newer(survey: Survey, ref: Ref, report: _Report) -> bool:
    """Whether it may have opted in since the last sweep, and shows no sign that Unstale has seen it."""
    try:
        found = survey.cluster.get(ref, metadata_only=True)
    except Denied:
        return False
    if found is None or report.confirmed is None:
        return True
    return not found.our_last_write and parse_time(found.last_written) >= report.confirmed


def _read_report(survey: Survey, namespace: str) -> _Report | None:
    """None if there is nothing to go by. A missing report proves nothing, since a quota can keep it out."""
    try:
        if not survey.cluster.serves(FRESHNESS_REPORT):
            return None
        found = survey.cluster.get(reports.report_ref(namespace))
    except Denied:
        return None
    if found is None:
        return None
    try:
        heartbeat = Ledgers(survey.cluster, survey.policy.home).read(reports.HEARTBEAT)
        swept = None if found.uid in heartbeat.get("outdated", ()) else heartbeat.get("swept")
    except Denied:
        swept = found.at("status", "lastSweep")
    confirmed = parse_time(swept) if swept else None
    listed = [each for each, _ in reports.listed_in(found)]
    omitted = (found.at("status", "notFresh") or 0) - len(listed)
    return _Report({key_of(each): each for each in listed}, confirmed, omitted)
