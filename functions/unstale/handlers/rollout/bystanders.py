"""For `check`: the workloads and pods that read an input which nothing restarts them for."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import partial

from msgspec.structs import replace

from unstale.contract.inputs import is_true, or_none
from unstale.contract.view import EVIDENCE, METADATA, Look, Reader
from unstale.formats.pod_templates import Use, template_uses
from unstale.handlers.rollout import keys
from unstale.handlers.rollout.freshness import restart_command
from unstale.handlers.rollout.kinds import KnativeService, Workload, adapt, owner_of
from unstale.handlers.rollout.listed import owners_above
from unstale.handlers.rollout.pods import Pod, doubt, pods_in
from unstale.model.errors import ClusterError, Denied
from unstale.model.kinds import POD
from unstale.model.objects import KubeObject
from unstale.model.outcomes import Outcome, Reason, State, unreadable
from unstale.model.refs import Ref

_PRIMARY = "-primary"


def bystanders(view: Reader, look: Look, namespace: str, judged: Mapping[Ref, Outcome]) -> Iterator[Outcome]:
    workloads = {each.ref: each for each in _workloads(view, namespace)}
    pods: dict[Ref, list[Pod]] = defaultdict(list)
    for pod in pods_in(view, namespace):
        # One that belongs to no workload stands for itself.
        owner = workloads.get(_owner(view, pod, judged) or pod.found.ref) or adapt(pod.found.without_content)
        pods[workloads.setdefault(owner.ref, owner).ref].append(pod)
    for ref, workload in workloads.items():
        holder = workloads.get(workload.template_from or ref, workload)
        own = next(
            (each for each in map(judged.get, (ref, holder.ref)) if each and each.state != State.IGNORED),
            None,
        )
        if look.reader not in (None, ref) or (own and not (look.strict and own.is_current)):
            continue
        if not (own or pods[ref]) and _listed_owner(view, workload.found):
            continue
        uses = {*(or_none(partial(template_uses, holder.found)) or ())}
        uses |= {each.use for pod in pods[ref] for each in pod.readings}
        originals = {use.input: original for use in uses if (original := _flaggers_original(view, use.input))}
        asked = [
            use
            for use in uses
            if look.inputs is None or use.input in look.inputs or originals.get(use.input) in look.inputs
        ]
        if behind := _unpromoted(
            view, {use.input: originals[use.input] for use in asked if use.input in originals}
        ):
            message = f"it reads Flagger's copy of {behind}, which is only written on promotion"
            yield Outcome("", ref, State.WAITING, Reason.NOT_PROMOTED, message, (behind,), culprit=behind)
        elif left_out := {use for use in asked if not (own and use.input in own.sources)}:
            has_opted_in = own is not None or keys.INPUTS_ID in holder.found.labels
            for outcome in _judged(view, look, workload, pods[ref], left_out, has_opted_in):
                yield replace(
                    outcome, sources=(*outcome.sources, *filter(None, map(originals.get, outcome.sources)))
                )


def _owner(view: Reader, pod: Pod, judged: Mapping[Ref, Outcome]) -> Ref | None:
    """The highest that can be restarted, unless the nearest has opted in for itself."""
    nearest = owner_of(pod.found)
    has_opted_in = nearest is not None and nearest in judged and judged[nearest].state != State.IGNORED
    return (None if has_opted_in or not pod.is_lasting else _listed_owner(view, pod.found)) or nearest


def _listed_owner(view: Reader, found: KubeObject) -> Ref | None:
    listed = view.policy.listed_workloads
    above = [ref for ref in (owners_above(view, found) if listed else ()) if ref.kind in listed]
    return above[-1] if above else None


def _flaggers_original(view: Reader, ref: Ref) -> Ref | None:
    """Flagger's serving pods read copies, named after what they are copies of."""
    found = view.get(ref, METADATA) if ref.name.endswith(_PRIMARY) else None
    owners = (found.at("metadata", "ownerReferences") or ()) if found else ()
    is_copy = any(
        each["kind"] == "Canary" and each["apiVersion"].startswith("flagger.app/") for each in owners
    )
    return or_none(lambda: replace(ref, name=ref.name.removesuffix(_PRIMARY))) if is_copy else None


def _unpromoted(view: Reader, originals: Mapping[Ref, Ref]) -> Ref | None:
    for refs in sorted(originals.items()):
        copy, original = (view.get(each, EVIDENCE) for each in refs)
        if copy and original and copy.at("data") != original.at("data"):
            return original.ref
    return None


def _workloads(view: Reader, namespace: str) -> Iterator[Workload]:
    for kind in view.policy.workload_kinds:
        try:
            listed = map(adapt, view.list(kind, namespace, role=EVIDENCE))
            # Knative makes a Deployment for each Revision of its Service.
            yield from (
                each
                for each in listed
                if isinstance(each, KnativeService) or not KnativeService.name_on(each.found)
            )
        except Denied:
            # Kubernetes' own roles do not cover other projects' kinds. The pods of those then stand for themselves.
            if not kind.optional:
                raise


def _judged(
    view: Reader, look: Look, workload: Workload, pods: list[Pod], left_out: set[Use], follows_others: bool
) -> Iterator[Outcome]:
    why, opt_in = _why_not_restarted(workload, follows_others)
    at_start = any(use.only_at_start for use in left_out)
    how = "it reads this only at start" if at_start else "its mounted files follow, but nothing restarts"
    inputs = tuple(sorted({use.input for use in left_out}))
    outcome = Outcome(
        "", workload.ref, State.IGNORED, Reason.NOT_OPTED_IN, f"{why}; {how}", inputs, remedies=opt_in
    )
    dated = {use for use in left_out if look.strict or (look.guess and use.only_at_start)}
    try:
        doubted = doubt(
            view, ((pod, each) for pod in pods for each in pod.readings if each.use in dated), look.strict
        )
    except ClusterError as error:
        yield replace(outcome.becomes(Reason.UNREADABLE, str(error)), forbidden=unreadable(error).forbidden)
        return
    if doubted:
        plan, inputs = doubted
        said = (
            (plan.reason, plan.message)
            if plan.reason == Reason.UNDATED
            else (Reason.NOT_OPTED_IN, f"{plan.message}; {why}")
        )
        yield replace(
            outcome.becomes(*said, plan.culprit),
            sources=inputs,
            remedies=(*opt_in, *restart_command(workload)),
        )
    elif look.strict and look.inputs:
        yield replace(
            outcome, state=State.FRESH, message=f"{why}; no pod is older than the last write", remedies=()
        )
    elif look.inputs or look.reader:
        yield outcome


def _why_not_restarted(workload: Workload, follows_others: bool) -> tuple[str, tuple[tuple[str, ...], ...]]:
    """Why nothing restarts it, and the command that opts it in."""
    ref, label = workload.ref, workload.found.labels.get(keys.ROLLOUT)
    if ref.kind == POD:
        hint = (
            "; an operator's own kind can, once the policy's workload-kinds lists it" * workload.has_operator
        )
        return f"it belongs to no workload that can opt in{hint}", ()
    if follows_others or is_true(label):
        hint = f" (see its {keys.EXCEPT})" if keys.EXCEPT in workload.found.annotations else ""
        return f"it has opted in, but does not follow this input{hint}", ()
    if label is None:
        return "it has not opted in", (("label", *ref.address, f"{keys.ROLLOUT}=true"),)
    return f"its label {keys.ROLLOUT} is not true", ()
