"""What `check` can be asked, and how each question is answered from a survey."""

from dataclasses import dataclass, replace

from unstale.cluster.client import Query
from unstale.formats.selectors import Selector
from unstale.model.errors import ClusterError
from unstale.model.outcomes import Outcome, Reason, State, unreadable
from unstale.model.refs import Ref
from unstale.status import ignoring
from unstale.status.chains import around
from unstale.status.survey import Survey, tidy
from unstale.status.tenants import Answer, answer_in


@dataclass(frozen=True)
class Question:
    """About one namespace or the whole cluster, unless it names a `source` or a `subject`."""

    namespace: str = ""
    # All that is derived from it.
    source: Ref | None = None
    # That, and all that it is derived from.
    subject: Ref | None = None
    selector: Selector | None = None
    discover: bool = False

    @property
    def root(self) -> Ref | None:
        return self.source or self.subject


def answer(survey: Survey, question: Question) -> Answer:
    root = question.root

    def look(survey: Survey) -> list[Outcome]:
        if root:
            return around(survey, root, guess=question.discover, upstream=root == question.subject)
        return survey.everything(question.namespace, discover=question.discover)

    # A report knows neither the rest of a chain nor what has not opted in, and it rests on the real policy.
    may_use_report = not (question.source or question.discover or survey.is_preview)
    namespace = root.namespace if root else question.namespace
    found = answer_in(survey, namespace if may_use_report else "", look, root)
    outcomes = found.outcomes
    if root is None:
        judged = {each.target for each in outcomes}
        idle = [
            *ignoring.misplaced(survey, namespace, judged),
            *ignoring.unhonoured(survey, namespace, as_rows=survey.is_preview),
        ]
        outcomes = tidy([*outcomes, *idle])
    if question.selector:
        outcomes = _selected(survey, outcomes, question.selector, "" if root else namespace)
    # A gate must not open because a label was forgotten or a name mistyped.
    if (root or question.selector) and all(each.state == State.IGNORED for each in outcomes):
        outcomes = [
            Outcome("", None, State.FAILED, Reason.NOTHING_FOLLOWS, _why_nothing(survey, question)),
            *outcomes,
        ]
    return replace(found, outcomes=outcomes)


def _why_nothing(survey: Survey, question: Question) -> str:
    if question.root is None or question.selector:
        return f"no target has the labels {question.selector}"
    return f"nothing follows {question.root}: {'; '.join(ignoring.why_ignored(survey, question.root))}"


def _selected(survey: Survey, outcomes: list[Outcome], selector: Selector, namespace: str) -> list[Outcome]:
    """A target that is yet to be made has no labels, so those of its declaration count too."""
    refs = {ref for each in outcomes for ref in (each.target, each.declared_by) if ref}
    matching: set[Ref | None] = {None, survey.policy_ref}
    failures = []
    for kind in {ref.kind for ref in refs}:
        for name in [namespace] if namespace or not kind.namespaced else survey.policy.scope or [""]:
            try:
                listed = survey.cluster.list(Query(kind, name, str(selector), metadata_only=True))
                matching |= {each.ref for each in listed}
            except ClusterError as error:
                failures.append(unreadable(error, f"the labels of {kind.plural} were not seen"))
    chosen = (
        each
        for each in outcomes
        if each.target in matching or (each.declared_by and each.declared_by in matching)
    )
    return tidy([*chosen, *failures])
