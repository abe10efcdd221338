"""A named bundle in one target, in the formats and with the options that the target asks for."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timedelta

from unstale.contract.annotations import annotation
from unstale.contract.inputs import BUNDLE_KEY, or_none, refusing
from unstale.contract.plans import Permit, Plan, Put, Refusal, data_fields, due_annotation
from unstale.contract.view import View
from unstale.formats.keystores import is_jks, jks_store, pkcs12_store, read_store
from unstale.formats.pem import Certificate, is_plain, parse_certificates, public_roots, render_bundle
from unstale.formats.values import format_time, parse_bool, parse_duration, parse_list
from unstale.handlers.trust import keys
from unstale.handlers.trust.overlap import MAX_OVERLAP, retired_certificates
from unstale.handlers.trust.sources import Supply, gather, label_for
from unstale.model.errors import BadValue
from unstale.model.objects import KubeObject
from unstale.model.outcomes import State
from unstale.model.refs import check_key

STORE_KEYS = {"pkcs12": "truststore.p12", "jks": "truststore.jks"}
_RENDERERS: dict[str, Callable[[tuple[Certificate, ...]], bytes]] = {
    "pem": render_bundle,
    "pkcs12": pkcs12_store,
    "jks": jks_store,
}


@dataclass(frozen=True)
class Options:
    # The key of each format.
    keys: dict[str, str]
    public_roots: bool
    drop_expired: bool
    overlap: timedelta


def derive(view: View, target: KubeObject) -> Plan:
    bundle = target.labels[keys.INJECT_BUNDLE]
    with refusing(target.ref):
        if not bundle:
            raise BadValue(f"label {keys.INJECT_BUNDLE}: names no bundle")
        options = _options(target)
    supply = gather(view, bundle)
    view.wait_for_upstream(supply.refs)
    certificates, due = _choose(view, bundle, supply, options)
    problems = supply.problems
    if not certificates and not problems and not supply.distrusted:
        cause = (
            "all its certificates have expired"
            if supply.refs
            else "no source in an allowed namespace has its label"
        )
        problems = [Refusal(target.ref, "EmptyBundle", f"the bundle {bundle} is empty: {cause}").notice]
    for problem in problems:
        for about in dict.fromkeys([problem.about, target.ref]):
            view.warn(about, problem.reason, problem.message)

    keep_last_good = bool(problems) and (
        not certificates or any(target.data.get(key) for key in options.keys.values())
    )
    data = (
        _without(target, options, supply.distrusted)
        if keep_last_good
        else _content(target, options, certificates)
    )
    changes = any(target.data.get(key) != value for key, value in data.items())
    metadata = {
        "labels": dict.fromkeys(map(label_for, supply.refs), "true"),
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
    expiry = (bundle, soonest) if soonest else None
    if problems:
        return Plan(
            change,
            State.REFUSED,
            problems[0].reason,
            problems[0].message,
            expiry=expiry,
            culprit=problems[0].about,
        )
    return Plan(change, expiry=expiry)


def _options(target: KubeObject) -> Options:
    names = {"pem": annotation(target, keys.BUNDLE_KEY, check_key, BUNDLE_KEY), **STORE_KEYS}
    chosen = {form: names[form] for form in annotation(target, keys.FORMATS, _parse_formats, ["pem"])}
    if len(set(chosen.values())) < len(chosen):
        raise BadValue(f"annotation {keys.BUNDLE_KEY}: that key is taken by a trust store")
    overlap = annotation(target, keys.OVERLAP, parse_duration, timedelta())
    if overlap > MAX_OVERLAP:
        raise BadValue(f"annotation {keys.OVERLAP}: at most {MAX_OVERLAP.days}d")
    flags = (annotation(target, key, parse_bool, False) for key in (keys.PUBLIC_ROOTS, keys.DROP_EXPIRED))
    return Options(chosen, next(flags), next(flags), overlap)


def _parse_formats(text: str) -> list[str]:
    formats = parse_list(text.lower())
    if not formats or not set(formats) <= set(_RENDERERS):
        raise BadValue(f"must list some of {', '.join(_RENDERERS)}")
    return formats


def _choose(
    view: View, bundle: str, supply: Supply, options: Options
) -> tuple[tuple[Certificate, ...], datetime | None]:
    """The certificates that the target should hold now, and when time alone next changes that."""
    retired = retired_certificates(view, bundle, supply, options.overlap)
    offered = [
        *(each for each, _ in supply.trusted.values()),
        *(each for each, _ in retired),
        *(public_roots() if options.public_roots else ()),
    ]
    chosen = {each.fingerprint: each for each in offered if each.fingerprint not in supply.distrusted}
    changes_at = [end for _, end in retired]
    if options.drop_expired:
        for each, source in supply.trusted.values():
            if each.not_after <= view.now:
                message = (
                    f"{each.subject} expired at {format_time(each.not_after)} and is left out of {bundle}"
                )
                view.warn(source, "CertificateExpired", message)
        chosen = {key: each for key, each in chosen.items() if each.not_after > view.now}
        changes_at += [each.not_after for each in chosen.values()]
    return tuple(chosen[key] for key in sorted(chosen)), min(changes_at, default=None)


def _content(target: KubeObject, options: Options, certificates: tuple[Certificate, ...]) -> dict[str, bytes]:
    """A key that already holds exactly these certificates keeps its bytes, whoever wrote them."""
    data = {}
    for form, key in options.keys.items():
        ours, held = _RENDERERS[form](certificates), target.data.get(key, b"")
        usable = (
            held != ours
            and _held(form, held) == frozenset(certificates)
            and (form != "pem" or is_plain(held))
        )
        data[key] = held if usable else ours
    return data


def _held(form: str, raw: bytes) -> frozenset[Certificate] | None:
    if form != "pem":
        return read_store(raw) if is_jks(raw) == (form == "jks") else None
    certificates = or_none(lambda: parse_certificates(raw))
    return frozenset(certificates) if certificates else None


def _without(target: KubeObject, options: Options, distrusted: set[str]) -> dict[str, bytes]:
    """While a source is damaged the last good bundle stays, but distrust cannot wait for the repair."""
    held = (_held(form, target.data.get(key, b"")) for form, key in options.keys.items() if distrusted)
    last_good: frozenset[Certificate] = next(filter(None, held), frozenset())
    kept = tuple(each for each in last_good if each.fingerprint not in distrusted)
    return _content(target, options, kept) if len(kept) < len(last_good) else {}
