"""A named bundle in one target, in the formats and with the options that the target asks for."""

from dataclasses import replace
from datetime import datetime

from unstale.contract.inputs import refusing
from unstale.contract.plans import Permit, Plan, Put, Refusal, data_fields, due_annotation
from unstale.contract.view import View
from unstale.formats.pem import Certificate, public_roots
from unstale.formats.values import format_time
from unstale.formats.words import some
from unstale.handlers.trust import keys, trust_manager
from unstale.handlers.trust.options import Options, options_of
from unstale.handlers.trust.overlap import retired_certificates
from unstale.handlers.trust.sources import Supply, add_excluded, gather, label_for
from unstale.model.errors import BadValue
from unstale.model.kinds import CLUSTER_TRUST_BUNDLE
from unstale.model.objects import KubeObject
from unstale.model.outcomes import Notice, Reason


def derive(view: View, target: KubeObject) -> Plan:
    bundle = target.labels[keys.INJECT_BUNDLE]
    with refusing(target.ref):
        if not bundle:
            raise BadValue(f"label {keys.INJECT_BUNDLE}: names no bundle")
        options = options_of(target)
    supply = gather(view, bundle)
    add_excluded(view, supply, target)
    view.wait_for_upstream(supply.refs)
    if options.unread:
        message = f"{some(options.unread)} counts only if {keys.FORMATS} lists its format"
        supply.warnings.append(Notice(target.ref, Reason.NO_EFFECT, message))
    retired, edits = retired_certificates(view, bundle, supply, options.overlap)
    certificates, due = _choose(view.now, target, supply, retired, options)
    problems = supply.problems
    if not certificates and not problems:
        cause = (
            "all its certificates are left out as expired, distrusted or no CAs for servers"
            if supply.refs
            else "no source in an allowed namespace has its label"
        )
        problems = [Refusal(target.ref, Reason.EMPTY_BUNDLE, f"the bundle {bundle} is empty: {cause}").notice]
    warnings = [*supply.warnings, *problems, *(replace(each, about=target.ref) for each in problems)]
    keep_last_good = bool(problems) and (
        not certificates or any(target.data.get(each.key) for each in options.outputs)
    )
    data = (
        _without(target, options, supply.distrusted)
        if keep_last_good
        else _content(target, options, certificates)
    )
    changes = any(target.data.get(key) != value for key, value in data.items())
    metadata = {
        "labels": dict.fromkeys([*map(label_for, supply.refs), *supply.excluded], "true"),
        "annotations": due_annotation(due),
    }
    message = (
        f"holds the present bundle {bundle}" if changes else f"follows the sources of the bundle {bundle}"
    )
    fields = {"metadata": metadata, **data_fields(target.ref.kind, data)}
    # The policy names the namespaces whose CAs everyone may have.
    permits = Permit.CONSENT | Permit.CERTIFICATES_ONLY
    change = Put("BundleUpdated" if changes else "BundleTracked", message, fields, permits)
    soonest = min(
        (each.not_after for each in certificates if each.fingerprint in supply.trusted), default=None
    )
    plan = Plan(change, expiry=(bundle, soonest) if soonest else None, warnings=warnings, edits=edits)
    if problems:
        return replace(
            plan,
            reason=Reason.read(problems[0].reason),
            message=problems[0].message,
            culprit=problems[0].about,
        )
    if frozen := trust_manager.frozen_keys(target, {each.key for each in options.outputs}):
        message = (
            f"nothing keeps {some(frozen)} up any more; name it in {keys.BUNDLE_KEY}, {keys.JKS_KEY} or "
            f"{keys.PKCS12_KEY} and list its format in {keys.FORMATS}, or remove it"
        )
        return replace(plan, reason=Reason.LEFTOVER_KEYS, message=message)
    if not supply.refs and options.public_roots:
        message = f"no source has the label of the bundle {bundle}, so it holds the public roots"
        return replace(plan, reason=Reason.NO_SOURCES, message=message)
    return plan


def _choose(
    now: datetime,
    target: KubeObject,
    supply: Supply,
    retired: list[tuple[Certificate, datetime]],
    options: Options,
) -> tuple[tuple[Certificate, ...], datetime | None]:
    """The certificates that the target should hold now, and when time alone next changes that."""
    bundle = target.labels[keys.INJECT_BUNDLE]
    offered = [
        *(each for each, _ in supply.trusted.values()),
        *(each for each, _ in retired),
        *(public_roots() if options.public_roots else ()),
    ]
    chosen = {each.fingerprint: each for each in offered if each.fingerprint not in supply.distrusted}
    changes_at = [end for _, end in retired]
    # The API server refuses a ClusterTrustBundle unless each certificate says that it is a CA, which takes version 3.
    strict = target.ref.kind == CLUSTER_TRUST_BUNDLE
    if options.drop_non_ca or strict:
        for key in [key for key, each in chosen.items() if not each.is_ca or (strict and each.version < 3)]:
            subject = chosen.pop(key).subject
            if key in supply.trusted:
                supply.warnings.append(
                    Notice(
                        supply.trusted[key][1],
                        Reason.NOT_A_CA,
                        f"{subject} is no CA and is left out of {bundle}",
                    )
                )
    if options.drop_expired:
        for each, source in supply.trusted.values():
            if each.not_after <= now:
                message = (
                    f"{each.subject} expired at {format_time(each.not_after)} and is left out of {bundle}"
                )
                supply.warnings.append(Notice(source, Reason.CERTIFICATE_EXPIRED, message))
        chosen = {key: each for key, each in chosen.items() if each.not_after > now}
        changes_at += [each.not_after for each in chosen.values()]
    return tuple(chosen[key] for key in sorted(chosen)), min(changes_at, default=None)


def _content(target: KubeObject, options: Options, certificates: tuple[Certificate, ...]) -> dict[str, bytes]:
    """A key that already holds exactly these certificates keeps its bytes, whoever wrote them."""
    data = {}
    for output in options.outputs:
        ours, held = output.render(certificates), target.data.get(output.key, b"")
        keeps = held != ours and output.content(held) == frozenset(certificates) and output.is_usable(held)
        data[output.key] = held if keeps and certificates else ours
    return data


def _without(target: KubeObject, options: Options, distrusted: set[str]) -> dict[str, bytes]:
    """While a source is damaged the last good bundle stays, but distrust cannot wait for the repair."""
    held = (each.content(target.data.get(each.key, b"")) for each in options.outputs if distrusted)
    last_good: frozenset[Certificate] = next(filter(None, held), frozenset())
    kept = tuple(each for each in last_good if each.fingerprint not in distrusted)
    return _content(target, options, kept) if len(kept) < len(last_good) else {}
