"""What the owner of a source has to hear: each reason why a copy that it asks for is not kept up."""

from unstale.model.reasons import Reason
from dataclasses import replace

from unstale.contract.inputs import refusing
from unstale.contract.plans import Plan, Refusal
from unstale.contract.view import METADATA, Reader, View
from unstale.formats.words import some
from unstale.handlers.mirror import keys, offers, pull_secrets
from unstale.handlers.mirror.compat import mirror_offer
from unstale.handlers.mirror.declarations import Offer
from unstale.model import marks
from unstale.model.objects import KubeObject
from unstale.model.outcomes import Outcome, State

NO_CONSENT = Reason.NO_CONSENT


def reviewed(view: View, source: KubeObject, plan: Plan | None) -> Plan | None:
    """`plan` is for a source that is a copy too. What is wrong with its own offer does not stop that write."""
    try:
        _review(view, source)
    except Refusal as refusal:
        if plan is None:
            raise
        view.warn(refusal.about, refusal.reason, str(refusal))
        if plan.state in (State.FRESH, State.IGNORED):
            return replace(plan, state=State.REFUSED, reason=refusal.reason, message=str(refusal))
    return plan


def with_refusing_namespaces(view: Reader, outcome: Outcome) -> Outcome:
    """Names them all, for someone who has just listed the namespaces with their own rights."""
    source = view.get(outcome.target, METADATA) if outcome.target and outcome.reason == NO_CONSENT else None
    offer = offers.offer_of(view, source) if source else None
    if offer is None or not (names := [each.ref.name for each in _refusing(view, offer)]):
        return outcome
    return replace(outcome, message=f"{offer.source.ref}: {_no_consent(offer, ', '.join(names))}")


def _review(view: View, source: KubeObject) -> None:
    with refusing(source.ref):
        offer = mirror_offer(source, view.policy)
    if offer is None:
        return
    offers.check_mirrorable(source)
    if offer.withheld:
        view.warn(source.ref, Reason.NEVER_COPIED, f"{some(offer.withheld)} is never copied")
    _check_consent(view, offer)
    _check_unclaimed(view, offer)
    if outside := [name for name in offer.spelled_out if not view.policy.covers(name)]:
        raise Refusal(source.ref, Reason.OUT_OF_SCOPE, f"the policy's only-namespaces leaves out {some(outside)}")
    if offer.accounts and not pull_secrets.is_pull_secret(offer, source):
        cause = f"{keys.PULL_SECRET_FOR} needs copies of the type kubernetes.io/dockerconfigjson"
        raise Refusal(source.ref, Reason.WRONG_TYPE, cause)


def _refusing(view: Reader, offer: Offer) -> list[KubeObject]:
    if keys.may_mirror_anywhere(view.policy, offer.source.ref.namespace):
        return []
    return [
        each for each in offers.selected(view, offer) if not offers.permitted(view, offer.source.ref, each)
    ]


def _check_consent(view: View, offer: Offer) -> None:
    if not (namespaces := _refusing(view, offer)):
        return
    for namespace in namespaces:
        if offers.consents(namespace, offer.source.ref) is None:
            view.warn(namespace.ref, Reason.BAD_VALUE, f"annotation {marks.ACCEPT_FROM}: must list namespaces")
    # Whoever reads the source's Events may not be allowed to learn any name that is not on the source already.
    known = [each.ref.name for each in namespaces if each.ref.name in offer.spelled_out]
    parts = [some(known)] if known else []
    if len(known) < len(namespaces):
        parts.append("some namespaces that it selects (unstale explain names them)")
    raise Refusal(offer.source.ref, NO_CONSENT, _no_consent(offer, " or from ".join(parts)))


def _no_consent(offer: Offer, who: str) -> str:
    return f"it has no consent from {who}; {offers.how_to_consent(offer.source.ref)}"


def _check_unclaimed(view: View, offer: Offer) -> None:
    source = offer.source
    rivals = offers.original_offers(view, source.ref.kind, offer.name)
    older = [each for each in rivals if each.source.seniority < source.seniority]
    for namespace in offers.selected(view, offer) if older else ():
        here = [each for each in older if each.source.ref.path != f"{namespace.ref.name}/{offer.name}"]
        if offers.permitted(view, source.ref, namespace) and offers.pushing(view, here, namespace):
            cause = (
                f"an older source already has its copy where this one wants it; choose a name with {keys.AS}"
            )
            raise Refusal(source.ref, Reason.NAME_TAKEN, cause)
