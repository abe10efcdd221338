"""What the owner of a source has to hear: each reason why a copy that it asks for is not kept up."""

from dataclasses import replace

from unstale.contract.inputs import refusing
from unstale.contract.plans import NO_TARGET, Plan, Refusal
from unstale.contract.view import View
from unstale.formats.words import some
from unstale.handlers.mirror import keys, offers, pull_secrets
from unstale.handlers.mirror.declarations import Offer
from unstale.handlers.mirror.offers import mirror_offer
from unstale.model import marks
from unstale.model.objects import KubeObject
from unstale.model.outcomes import Notice, Reason, State


def reviewed(view: View, source: KubeObject, plan: Plan | None) -> Plan:
    """`plan` is for a source that is a copy too. What is wrong with its own offer does not stop that write."""
    try:
        return (plan or NO_TARGET).adding(*_review(view, source))
    except Refusal as refusal:
        if plan is None:
            raise
        if plan.reason.state in (State.FRESH, State.IGNORED):
            plan = replace(
                plan,
                reason=refusal.reason,
                message=str(refusal),
                private_message=refusal.plan.private_message,
            )
        return plan.adding(refusal.notice, *refusal.plan.warnings)


def _review(view: View, source: KubeObject) -> list[Notice]:
    with refusing(source.ref):
        offer = mirror_offer(source, view.policy)
    if offer is None:
        return []
    offers.check_mirrorable(source)
    _check_consent(view, offer)
    _check_unclaimed(view, offer)
    if outside := [name for name in offer.spelled_out if not view.policy.covers(name)]:
        raise Refusal(
            source.ref, Reason.OUT_OF_SCOPE, f"the policy's only-namespaces leaves out {some(outside)}"
        )
    if offer.accounts and not pull_secrets.is_pull_secret(offer, source):
        cause = f"{keys.PULL_SECRET_FOR} needs copies of the type kubernetes.io/dockerconfigjson"
        raise Refusal(source.ref, Reason.WRONG_TYPE, cause)
    return (
        [Notice(source.ref, Reason.NEVER_COPIED, f"{some(offer.withheld)} is never copied")]
        if offer.withheld
        else []
    )


def _check_consent(view: View, offer: Offer) -> None:
    ref = offer.source.ref
    selected = () if keys.may_mirror_anywhere(view.policy, ref.namespace) else offers.selected(view, offer)
    if not (namespaces := [each for each in selected if not offers.permitted(view.policy, ref, each)]):
        return
    bad = f"annotation {marks.ACCEPT_FROM}: must list namespaces"
    warnings = [
        Notice(each.ref, Reason.BAD_VALUE, bad) for each in namespaces if offers.consents(each, ref) is None
    ]
    # Whoever reads the source's Events may not be allowed to learn any name that is not on the source already.
    known = [each.ref.name for each in namespaces if each.ref.name in offer.spelled_out]
    parts = [some(known)] if known else []
    if len(known) < len(namespaces):
        parts.append("some namespaces that it selects (unstale explain names them)")
    named = f"{ref}: {_no_consent(offer, ', '.join(each.ref.name for each in namespaces))}"
    raise Refusal(
        ref,
        Reason.NO_CONSENT,
        _no_consent(offer, " or from ".join(parts)),
        warnings=warnings,
        private_message=named,
    )


def _no_consent(offer: Offer, who: str) -> str:
    return f"it has no consent from {who}; {offers.how_to_consent(offer.source.ref)}"


def _check_unclaimed(view: View, offer: Offer) -> None:
    source = offer.source
    rivals = offers.original_offers(view, source.ref.kind, offer.name)
    older = [each for each in rivals if each.source.seniority < source.seniority]
    for namespace in offers.selected(view, offer) if older else ():
        here = [each for each in older if each.source.ref.path != f"{namespace.ref.name}/{offer.name}"]
        if offers.permitted(view.policy, source.ref, namespace) and offers.pushing(view, here, namespace):
            cause = (
                f"an older source already has its copy where this one wants it; choose a name with {keys.AS}"
            )
            raise Refusal(source.ref, Reason.NAME_TAKEN, cause)
