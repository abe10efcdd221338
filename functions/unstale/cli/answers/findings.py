"""What `check` found in each cluster, and the words that sum it up."""

import shlex
from collections import Counter
from collections.abc import Iterator, Sequence

from msgspec import Struct, field

from unstale.cli.options import Access
from unstale.formats.words import counted, some
from unstale.model.outcomes import Outcome, Reason, State
from unstale.status.certificates import Holdings
from unstale.status.documents import exit_code
from unstale.status.questions import Question
from unstale.status.survey import Survey
from unstale.status.tenants import Answer

NO_VERDICT = "Nothing has opted in"
NOTHING_OPTED_IN = NO_VERDICT + "{where}. `unstale check --discover` lists workloads that are probably stale."
VERDICTS = {0: "Nothing is stale", 1: "Stale or broken", 2: "Could not tell", 3: "Not fresh yet"}


class Look(Struct, frozen=True):
    """One cluster's answer."""

    access: Access
    question: Question
    answer: Answer
    # None if the cluster could not be reached.
    survey: Survey | None
    # Empty unless several clusters are looked at.
    context: str = ""
    holdings: Holdings = field(default_factory=Holdings)

    @property
    def outcomes(self) -> list[Outcome]:
        return self.answer.outcomes

    @property
    def prefix(self) -> str:
        return self.context and f"{self.context}: "

    def remedies(self, outcome: Outcome) -> list[str]:
        return [shlex.join(["kubectl", *self.access.flags(), *arguments]) for arguments in outcome.remedies]


def all_outcomes(looks: Sequence[Look]) -> list[Outcome]:
    return [outcome for look in looks for outcome in look.outcomes]


def worst_first(looks: Sequence[Look]) -> list[tuple[Look, Outcome]]:
    rows = ((look, each) for look in looks for each in look.outcomes)
    return sorted(rows, key=lambda row: row[1].state.rank)


def words_for(state: State) -> str:
    return "could not tell" if state == State.FAILED else state.replace("-", " ")


def is_row(outcome: Outcome) -> bool:
    """The others only carry a warning."""
    return outcome.state != State.IGNORED or not outcome.function


def warning_lines(outcomes: Sequence[Outcome], already_said: Sequence[str] = ()) -> list[str]:
    notices = dict.fromkeys(notice for outcome in outcomes for notice in outcome.notices)
    causes = {*already_said, *(outcome.message for outcome in outcomes)}
    pairs = dict.fromkeys((each.about, each.message.removeprefix(f"{each.about}: ")) for each in notices)
    return [f"warning: {about}: {message}" for about, message in pairs if message not in causes]


def tally(outcomes: Sequence[Outcome]) -> str:
    counts = Counter(outcome.state for outcome in outcomes if outcome.target and is_row(outcome))
    parts = [f"{counts[state]} {words_for(state)}" for state in State if counts[state]]
    if parts and any(
        outcome.target is None and outcome.reason != Reason.NOTHING_FOLLOWS for outcome in outcomes
    ):
        parts.append("and perhaps more that could not be seen")
    return ", ".join(parts)


def verdict(looks: Sequence[Look]) -> str:
    outcomes = all_outcomes(looks)
    has_judged = tally(outcomes) or exit_code(outcomes) or any(look.answer.report for look in looks)
    return VERDICTS[exit_code(outcomes)] if has_judged else NO_VERDICT


def summary(looks: Sequence[Look]) -> str:
    question, counts = looks[0].question, tally(all_outcomes(looks))
    where = _where(question) + (f" in {len(looks)} clusters" if len(looks) > 1 else "")
    if (words := verdict(looks)) != NO_VERDICT:
        return f"{words}{where}" + (f": {counts}." if counts else ".")
    if question.discover:
        return f"{NO_VERDICT}{where}, and no pod is older than what it reads at start."
    return NOTHING_OPTED_IN.format(where=where)


def _where(question: Question) -> str:
    labels = f" with the labels {question.selector}" if question.selector else ""
    if question.root:
        return f" {'from' if question.source else 'around'} {question.root}{labels}"
    return labels + (f" in the namespace {question.namespace}" if question.namespace else "")


def notes(looks: Sequence[Look]) -> list[str]:
    """What the verdict leaves unsaid. In a fleet, each cluster's own verdict comes first."""
    each_says = [list(_notes(look)) for look in looks]
    shared = [note for note in each_says[0] if all(note in said for said in each_says)]
    own = [
        look.prefix + note
        for look, said in zip(looks, each_says, strict=True)
        for note in (summary([look]), *said)
        if len(looks) > 1 and note not in shared
    ]
    return own + shared


def _notes(look: Look) -> Iterator[str]:
    survey, question, outcomes = look.survey, look.question, look.outcomes
    if survey and survey.is_preview:
        yield f"This is a preview, as if the policy had compat: {', '.join(survey.compat or ()) or 'none'}."
    if survey and survey.policy.only_namespaces:
        yield f"The policy keeps Unstale to the namespaces {survey.policy.scope_text}."
    if look.answer.report:
        yield look.answer.note
    elif question.namespace and any(each.target is None and each.forbidden for each in outcomes):
        yield "No FreshnessReport stood in for what you may not read. A namespace without targets has none."
    if question.namespace and not question.root:
        yield "Other namespaces and cluster-scoped targets, such as MachineConfigs, were not looked at."
    elif not question.root and any(each.target is None and each.forbidden for each in outcomes):
        yield "With rights in one namespace only, -n NAME may tell more."
    if unproven := sum(
        each.reason == Reason.NOT_OPTED_IN and each.state == State.IGNORED for each in outcomes
    ):
        yield (
            f"Unproven: {counted(unproven, 'consumer')} that nothing restarts may still use the old value. "
            "--strict holds until every consumer has started after the write."
        )
    elif question.discover and survey and not (survey.strict or question.root or exit_code(outcomes)):
        yield "Unproven: that what has not opted in reads its mounted files again. --strict dates those too."
    elif survey and survey.strict and not exit_code(outcomes):
        yield "Unproven: that what has not opted in has dropped a key that was removed. The API cannot date that."
    for each in outcomes:
        if each.reason == Reason.RELOAD_DECLARED and survey and survey.strict:
            yield f"Note: {each.target}: {each.message}."
    for cause in dict.fromkeys(
        each.message for each in outcomes if each.reason == Reason.POOL_WITHOUT_STATUS
    ):
        yield f"Note: {cause}."
    if look.holdings.unread:
        yield f"The certificates in {some(look.holdings.unread)} could not be read."
