"""A named bundle in one target, in the formats and with the options that the target asks for."""

from datetime import datetime, timedelta

from msgspec import Struct
from msgspec.structs import replace

from unstale.contract.inputs import BUNDLE_KEY, annotation, or_none, refusing
from unstale.contract.plans import Permit, Plan, Put, Refusal, data_fields, due_annotation
from unstale.contract.view import View
from unstale.formats import keystores
from unstale.formats.pem import Certificate, is_plain, parse_certificates, public_roots, render_bundle
from unstale.formats.values import format_time, parse_bool, parse_duration, parse_list
from unstale.formats.words import some
from unstale.handlers.trust import keys, sources
from unstale.handlers.trust.sources import Supply
from unstale.handlers.trust.trust_manager import frozen_keys
from unstale.model.errors import BadValue
from unstale.model.kinds import CLUSTER_TRUST_BUNDLE
from unstale.model.objects import TRUST_BUNDLE_KEY, KubeObject
from unstale.model.outcomes import Notice, Reason
from unstale.model.refs import check_key

# For each format: its default key, and the annotations for its key and its password.
_FORMATS = {
    "pem": (BUNDLE_KEY, keys.BUNDLE_KEY, ""),
    "pkcs12": ("truststore.p12", keys.PKCS12_KEY, keys.PKCS12_PASSWORD),
    "jks": ("truststore.jks", keys.JKS_KEY, keys.JKS_PASSWORD),
}


class Output(Struct, frozen=True):
    """One key of the target."""

    format: str
    key: str
    password: str | None = None

    def render(self, certificates: tuple[Certificate, ...]) -> bytes:
        if self.format == "pem":
            return render_bundle(certificates)
        write = keystores.jks_store if self.format == "jks" else keystores.pkcs12_store
        return write(certificates, self.password)

    def content(self, raw: bytes) -> frozenset[Certificate]:
        """The certificates in a value of this format, whatever its layout or password. Empty if it is damaged."""
        if self.format != "pem":
            return keystores.store_content(raw) or frozenset()
        return frozenset(or_none(lambda: parse_certificates(raw)) or ())

    def is_usable(self, raw: bytes) -> bool:
        """Whether a program that expects this format and password can read it."""
        if self.format == "pem":
            return is_plain(raw)
        has_format = keystores.is_jks(raw) == (self.format == "jks")
        return has_format and keystores.read_store(raw, self.password) is not None


class Options:
    """What a target asks for in its annotations. Raises BadValue."""

    def __init__(self, target: KubeObject) -> None:
        if target.ref.kind == CLUSTER_TRUST_BUNDLE:
            self.outputs, formats = [Output("pem", TRUST_BUNDLE_KEY)], list(_FORMATS)
        else:
            formats = annotation(target, keys.FORMATS, _parse_formats, ["pem"])
            self.outputs = [_output(target, name) for name in formats]
        if len({each.key for each in self.outputs}) < len(self.outputs):
            remedy = f"change {keys.BUNDLE_KEY}, {keys.JKS_KEY} or {keys.PKCS12_KEY}"
            raise BadValue(f"two formats have one key; {remedy}")
        self.overlap = annotation(target, keys.OVERLAP, parse_duration, timedelta())
        if self.overlap > sources.MAX_OVERLAP:
            raise BadValue(f"annotation {keys.OVERLAP}: at most {sources.MAX_OVERLAP.days}d")
        self.public_roots = annotation(target, keys.PUBLIC_ROOTS, parse_bool, False)
        self.drop_expired = annotation(target, keys.DROP_EXPIRED, parse_bool, False)
        self.drop_non_ca = annotation(target, keys.DROP_NON_CA, parse_bool, False)
        # The annotations that it has for a format that it does not ask for.
        others = (key for name, (_, *settings) in _FORMATS.items() if name not in formats for key in settings)
        self.unread = [key for key in others if key in target.annotations]


def _output(target: KubeObject, name: str) -> Output:
    default, key_setting, password_setting = _FORMATS[name]
    key = annotation(target, key_setting, check_key, default)
    return Output(name, key, annotation(target, password_setting, keystores.check_password, None))


def _parse_formats(text: str) -> list[str]:
    formats = parse_list(text.lower())
    if not formats or not set(formats) <= set(_FORMATS):
        raise BadValue(f"must list some of {', '.join(_FORMATS)}")
    return formats


def derive(view: View, target: KubeObject) -> Plan:
    bundle = target.labels[keys.INJECT_BUNDLE]
    with refusing(target.ref):
        if not bundle:
            raise BadValue(f"label {keys.INJECT_BUNDLE}: names no bundle")
        options = Options(target)
    supply = sources.gather(view, bundle)
    sources.add_excluded(view, supply, target)
    view.wait_for_upstream(supply.refs)
    if options.unread:
        message = f"{some(options.unread)} counts only if {keys.FORMATS} lists its format"
        supply.warnings.append(Notice(target.ref, Reason.NO_EFFECT, message))
    edits = sources.add_retired(view, bundle, supply, options.overlap)
    certificates, due = _choose(view.now, target, supply, options)
    problems = supply.problems
    if not certificates and not problems:
        left_out = "all its certificates are left out as expired, distrusted or no CAs for servers"
        cause = left_out if supply.refs else "no source in an allowed namespace has its label"
        problems = [Refusal(target.ref, Reason.EMPTY_BUNDLE, f"the bundle {bundle} is empty: {cause}").notice]
    warnings = [*supply.warnings, *problems, *(replace(each, about=target.ref) for each in problems)]
    if problems and (not certificates or any(target.data.get(each.key) for each in options.outputs)):
        data = _without(target, options, supply.distrusted)
    else:
        data = _content(target, options, certificates)
    changes = any(target.data.get(key) != value for key, value in data.items())
    labels = dict.fromkeys([*map(sources.label_for, supply.refs), *supply.excluded], "true")
    metadata = {"labels": labels, "annotations": due_annotation(due)}
    message = (
        f"holds the present bundle {bundle}" if changes else f"follows the sources of the bundle {bundle}"
    )
    fields = {"metadata": metadata, **data_fields(target.ref.kind, data)}
    # The policy names the namespaces whose CAs everyone may have.
    permits = Permit.CONSENT | Permit.CERTIFICATES_ONLY
    change = Put("BundleUpdated" if changes else "BundleTracked", message, fields, permits)
    supplied = (each for each in certificates if each.fingerprint in supply.trusted)
    soonest = min((each.not_after for each in supplied), default=None)
    plan = Plan(change, expiry=(bundle, soonest) if soonest else None, warnings=warnings, edits=edits)
    plan = replace(plan, distrusted=frozenset(supply.distrusted))
    if problems:
        first = problems[0]
        return replace(plan, reason=Reason.read(first.reason), message=first.message, culprit=first.about)
    if frozen := frozen_keys(target, {each.key for each in options.outputs}):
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
    now: datetime, target: KubeObject, supply: Supply, options: Options
) -> tuple[tuple[Certificate, ...], datetime | None]:
    """The certificates that the target should hold now, and when time alone next changes that."""
    bundle = target.labels[keys.INJECT_BUNDLE]
    offered = [each for each, _ in (*supply.trusted.values(), *supply.retired)]
    offered += public_roots() if options.public_roots else ()
    chosen = {each.fingerprint: each for each in offered if each.fingerprint not in supply.distrusted}
    changes_at = [end for _, end in supply.retired]
    # The API server refuses a ClusterTrustBundle unless each certificate says that it is a CA, which takes version 3.
    strict = target.ref.kind == CLUSTER_TRUST_BUNDLE
    unfit: list[tuple[Certificate, Reason, str]] = []
    if options.drop_non_ca or strict:
        no_cas = (each for each in chosen.values() if not each.is_ca or (strict and each.version < 3))
        unfit += ((each, Reason.NOT_A_CA, "is no CA") for each in no_cas)
    if options.drop_expired:
        for each in filter(lambda each: each.not_after <= now, dict.fromkeys(offered)):
            unfit.append((each, Reason.CERTIFICATE_EXPIRED, f"expired at {format_time(each.not_after)}"))
    for each, reason, cause in unfit:
        chosen.pop(each.fingerprint, None)
        if supplied := supply.trusted.get(each.fingerprint):
            message = f"{each.subject} {cause} and is left out of {bundle}"
            supply.warnings.append(Notice(supplied[1], reason, message))
    changes_at += [each.not_after for each in chosen.values() if options.drop_expired]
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
