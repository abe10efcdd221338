"""The answer for someone whose rights end at one namespace: their own look, completed from its report."""

import contextlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta

from unstale.engine.ledger import Ledgers
from unstale.formats.values import format_time, parse_time
from unstale.model.errors import Denied
from unstale.model.kinds import FRESHNESS_REPORT
from unstale.model.objects import KubeObject
from unstale.model.outcomes import Outcome, State
from unstale.model.refs import Ref
from unstale.status import reports
from unstale.status.consumers import is_workload
from unstale.status.documents import exit_code_of
from unstale.status.problems import key_of
from unstale.status.survey import Survey, tidy

# Three sweeps at the default interval.
VALID_FOR = timedelta(minutes=30)
REPORTED = "Reported"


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


def answer_in(
    survey: Survey, namespace: str, look: Callable[[Survey], list[Outcome]], about: Ref | None = None
) -> Answer:
    """With `about`, only the report's entries on that object and what reads it are added."""
    outcomes = look(survey)
    if not (namespace and any(each.forbidden for each in outcomes)):
        return Answer(outcomes)
    if (report := _read_report(survey, namespace)) is None:
        return Answer(outcomes)
    is_guess = survey.begin() is not None
    if is_guess:
        survey = survey.assuming_defaults()
        outcomes = look(survey)
    listed = {key_of(each): each for each, _ in reports.listed_in(report)}
    confirmed = _last_sweep(survey, report)
    doubt = _doubt(report, confirmed, len(listed))
    own = [each for each in outcomes if _stands(each, is_guess, key_of(each) in listed)]
    left = {key_of(each): each for each in outcomes if each.target and each not in own}
    reported = [
        each
        for key, each in listed.items()
        if key not in map(key_of, own)
        and (not about or key in left or each.target in (about, None) or about in each.inputs)
    ]
    unlisted = [
        _as_reported(each, doubt)
        for key, each in left.items()
        if key not in listed and not _is_foreign(each, namespace)
    ]
    # A report leaves out a rollout that is going well, but the pods show it.
    sources = {key_of(each): each.sources for each in unlisted}
    witnessed = survey.with_pods([replace(each, sources=()) for each in unlisted])
    unlisted = [replace(each, sources=sources.get(key_of(each), ())) for each in witnessed]
    gaps = [Outcome("", None, State.FAILED, "ReportOutdated", doubt)] if doubt else []
    return Answer(tidy([*own, *reported, *unlisted, *gaps]), report.ref, confirmed)


def _stands(outcome: Outcome, is_guess: bool, is_listed: bool) -> bool:
    """Whether the user's own finding counts, rather than the report's."""
    if outcome.forbidden:
        return False
    if not is_guess or not outcome.function or outcome.state in (State.IGNORED, State.FAILED):
        return True
    # Whatever the policy says, a workload whose inputs are not those on its record is behind.
    return is_workload(outcome) and bool(exit_code_of(outcome.state)) and outcome.differs and not is_listed


def _is_foreign(outcome: Outcome, namespace: str) -> bool:
    return outcome.target is None or outcome.target.namespace != namespace


def _as_reported(outcome: Outcome, doubt: str) -> Outcome:
    outcome = replace(outcome, forbidden=False, notices=(), differs=False, diff=())
    if doubt:
        return outcome.becomes(State.FAILED, "Unreadable", "only the report could tell")
    return outcome.becomes(State.FRESH, REPORTED, "according to the report")


def _doubt(report: KubeObject, confirmed: datetime | None, listed: int) -> str:
    """Why a target that the report does not list is not known to be fresh."""
    if confirmed is None:
        return "no sweep is known to have confirmed the report"
    if datetime.now(UTC) - confirmed > VALID_FOR:
        return f"no sweep is known to have confirmed the report since {format_time(confirmed)}"
    if more := (report.at("status", "notFresh") or 0) - listed:
        return (
            f"the report has no room for {more} more that are not fresh"
            if listed == reports.MAX_LISTED
            else ""
        )
    return ""


def _read_report(survey: Survey, namespace: str) -> KubeObject | None:
    with contextlib.suppress(Denied):
        if survey.cluster.serves(FRESHNESS_REPORT):
            return survey.cluster.get(reports.report_ref(namespace))
    return None


def _last_sweep(survey: Survey, report: KubeObject) -> datetime | None:
    try:
        swept = Ledgers(survey.cluster, survey.policy.home).read(reports.HEARTBEAT).get("swept")
    except Denied:
        swept = report.at("status", "lastSweep")
    return parse_time(swept) if swept else None
