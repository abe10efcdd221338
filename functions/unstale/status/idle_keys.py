"""Labels and annotations that ask for something and get nothing. No function has their objects as targets."""

from unstale.model.reasons import Reason
from collections.abc import Collection, Iterator

from unstale.contract.view import CONTEXT, METADATA
from unstale.handlers.rollout.workloads import idle_options
from unstale.model.kinds import CRON_JOB, DATA_KINDS, WORKLOAD_KINDS
from unstale.model.outcomes import Notice, Outcome, State, unreadable
from unstale.model.refs import Ref
from unstale.status.survey import Survey
from unstale.status.verdicts import NO_TARGET

NOT_HONOURED = Reason.NOT_HONOURED


def misplaced(survey: Survey, namespace: str, judged: Collection[Ref | None]) -> Iterator[Outcome]:
    """Our own keys on workloads, as warnings. What may not be listed is passed over, since no target is missed."""
    for found in survey.new_view().scan((*WORKLOAD_KINDS, CRON_JOB), namespace, role=METADATA):
        if found.ref in judged:
            continue
        if problem := survey.registry.misplaced_keys(found):
            yield _warning("engine", Notice(found.ref, Reason.UNKNOWN_KEY, problem))
        elif problem := idle_options(found):
            yield _warning("rollout", Notice(found.ref, Reason.NO_EFFECT, problem))


def unhonoured(survey: Survey, namespace: str, *, as_rows: bool) -> Iterator[Outcome]:
    """What the peers in the policy's `compat` did and Unstale does not. Otherwise than as rows, they are warnings."""
    view = survey.new_view()
    for peer, function in survey.registry.peers.items():
        for kind in peer.kinds if peer.name in survey.policy.compat else ():
            for found in view.scan([kind], namespace, role=METADATA if kind in DATA_KINDS else CONTEXT):
                for key, loss in peer.unhonoured(found):
                    cause = f"{peer.name}'s annotation {key} is not honoured: {loss}"
                    if as_rows:
                        yield Outcome(function, found.ref, State.REFUSED, NOT_HONOURED, cause)
                    else:
                        yield _warning(function, Notice(found.ref, NOT_HONOURED, cause))
    yield from map(unreadable, view.unlisted if as_rows else ())


def _warning(function: str, notice: Notice) -> Outcome:
    return Outcome(function, notice.about, State.IGNORED, NO_TARGET, notices=(notice,))
