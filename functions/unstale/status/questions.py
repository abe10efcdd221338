"""What `check` can be asked, and how each question is answered from a survey."""

import dataclasses
from collections.abc import Iterator

from msgspec import Struct
from msgspec.structs import replace

from unstale.cluster.client import Query
from unstale.contract.dependencies import flattened
from unstale.formats.selectors import Selector
from unstale.model.errors import BadValue, ClusterError, Denied
from unstale.model.kinds import DATA_KINDS
from unstale.model.outcomes import Outcome, Reason, State, unreadable
from unstale.model.refs import Ref
from unstale.status import ignoring
from unstale.status.chains import around
from unstale.status.survey import Survey, tidy
from unstale.status.tenants import Answer, answer_in


class Question(Struct, frozen=True):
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

    # A report rests on the real policy.
    may_use_report = not survey.is_preview
    namespace = root.namespace if root else question.namespace
    found = answer_in(survey, namespace if may_use_report else "", look, root)
    outcomes = found.outcomes
    if question.source and found.report:
        outcomes = tidy([*outcomes, *_leaving(survey, question.source, outcomes)])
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


def _leaving(survey: Survey, source: Ref, outcomes: list[Outcome]) -> Iterator[Outcome]:
    """For someone whose rights end at the source's namespace: where its chain may go on beyond that."""
    policy = dataclasses.replace(survey.policy, compat=survey.registry.compat)
    for ref in {
        source,
        *(each.target for each in outcomes if each.target and each.target.kind in DATA_KINDS),
    }:
        try:
            found = survey.cluster.get(ref, metadata_only=True)
        except Denied as error:
            yield unreadable(error, f"it is not known what follows {ref}")
            continue
        for handler in survey.registry if found else ():
            writes = flattened(handler.dependencies(ref, found, policy).writes)
            is_offered = any(each.kind in DATA_KINDS and each.namespace != ref.namespace for each in writes)
            if is_offered or any(
                handler.keys.is_label(key)
                for key in (found.labels if found else ())
                if key not in handler.keys.opt_in
            ):
                yield unreadable(BadValue(f"{ref} may feed other namespaces, which you may not read"))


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
