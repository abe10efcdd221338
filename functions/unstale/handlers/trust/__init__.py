"""`trust`: CA bundles, by OpenShift's label or by name."""

from collections.abc import Iterable, Iterator, Mapping

from msgspec.structs import replace

from unstale.contract.dependencies import Dependencies, Given, Names, Place, of_kinds, scope_of
from unstale.contract.handler import Handler
from unstale.contract.inputs import BUNDLE_KEY, CLUSTER_PROXY, certificates_in, is_true, opted_in, refusing
from unstale.contract.keys import Keys
from unstale.contract.plans import NO_TARGET, Permit, Plan, Put, Refusal, Waiting, data_fields
from unstale.contract.policy import Policy
from unstale.contract.view import Reader, Scanner, View
from unstale.formats.pem import Certificate, public_roots, render_bundle
from unstale.formats.words import counted
from unstale.handlers.trust import keys, named, sources, trust_manager
from unstale.handlers.trust.keys import BUNDLE_KINDS
from unstale.model import marks
from unstale.model.errors import BadValue, Denied
from unstale.model.kinds import CLUSTER_TRUST_BUNDLE, CONFIG_MAP, DATA_KINDS, NAMESPACE, PROXY, SECRET
from unstale.model.needs import GET, PATCH, Need
from unstale.model.objects import KubeObject, dig
from unstale.model.outcomes import Notice, Outcome, Reason, State
from unstale.model.refs import Ref

_KEYS = Keys(
    opt_in={keys.INJECT_TRUSTED_CA: (CONFIG_MAP,), keys.INJECT_BUNDLE: BUNDLE_KINDS},
    labels={keys.BUNDLE_SOURCE_PREFIX: BUNDLE_KINDS},
    annotations=dict.fromkeys((*keys.LAYOUT, keys.SOURCE_KEY), DATA_KINDS)
    | dict.fromkeys((*keys.CHOICE, keys.DISTRUST), BUNDLE_KINDS),
    options={
        keys.INJECT_BUNDLE: (*keys.LAYOUT, *keys.CHOICE),
        keys.BUNDLE_SOURCE_PREFIX: (keys.SOURCE_KEY, keys.DISTRUST),
    },
    records=(keys.FALLBACK, keys.SOURCE_LABEL_PREFIX, marks.DUE),
)

MANAGED_BUNDLE = Ref(CONFIG_MAP, "openshift-config-managed", "trusted-ca-bundle")
USER_CA_NAMESPACE = "openshift-config"
# The name under which its expiry is reported. No label value has a colon, so it is no named bundle's.
BUNDLE_NAME = "openshift:trusted-ca"
FALLBACK_MARK = "v1"
# To know which CA the Proxy names, the event source would have to read the Proxy's passwords too.
_OPENSHIFT_INPUTS = (MANAGED_BUNDLE, CLUSTER_PROXY, Names(CONFIG_MAP, USER_CA_NAMESPACE))


class Trust(Handler):
    name = "trust"
    stage = 10
    needs = (
        Need(CONFIG_MAP, PATCH),
        Need(SECRET, PATCH),
        Need(PROXY, GET),
        Need(CLUSTER_TRUST_BUNDLE, PATCH, component="cluster-trust-bundles"),
    )
    settings = (keys.BUNDLE_NAMESPACES,)
    keys = _KEYS
    peers = (trust_manager.PEER,)

    def dependencies(self, ref: Ref, found: KubeObject | None, policy: Policy) -> Dependencies:
        if (scope := scope_of(ref, policy)) is not None:
            supplies = scope and keys.may_supply(policy, scope)
            supplied = of_kinds(BUNDLE_KINDS, labels=keys.INJECT_BUNDLE) if supplies else ()
            return Dependencies((), _KEYS.opted_in(scope), (*_readers_of(ref, policy), *supplied))
        neighbours = _readers_of(ref, policy)
        if ref.kind in BUNDLE_KINDS and keys.may_supply(policy, ref.namespace):
            neighbours += _fed_by(ref, sources.bundles_fed_by(found) if found else [])
        if not (found and _KEYS.has_opt_in(found)):
            return Dependencies(neighbours=neighbours)
        reads = _OPENSHIFT_INPUTS if keys.INJECT_TRUSTED_CA in found.labels else ()
        bundle = found.labels.get(keys.INJECT_BUNDLE)
        suppliers = sources.of_bundle(bundle, policy) if bundle else ()
        return Dependencies((*reads, *suppliers), (ref,), neighbours)

    def derive(self, view: View, ref: Ref, target: KubeObject | None) -> Plan | None:
        if target is None:
            return None
        if ref.kind == CONFIG_MAP and opted_in(target, keys.INJECT_TRUSTED_CA):
            plan = _injected(view, target)
        else:
            plan = named.derive(view, target) if keys.INJECT_BUNDLE in target.labels else NO_TARGET
        problem = sources.why_no_supplier(view.policy, target)
        return plan.adding(Notice(ref, Reason.NOT_A_SUPPLIER, problem)) if problem else plan

    def unused_ledgers(self, view: Reader) -> Iterable[KubeObject]:
        return sources.unused_ledgers(view)

    def beside(self, view: Scanner, ref: Ref, judged: Mapping[Ref, Outcome]) -> Iterable[Outcome]:
        """On OpenShift the network operator stands between the Proxy's CA and the bundle that we inject."""
        is_user_ca = (ref.kind, ref.namespace) == (CONFIG_MAP, USER_CA_NAMESPACE)
        concerned = is_user_ca or ref in (CLUSTER_PROXY, MANAGED_BUNDLE)
        name = _trusted_ca_name(view.get(CLUSTER_PROXY)) if concerned and _reads_proxy(view.policy) else ""
        if not name or not (managed := view.get(MANAGED_BUNDLE)):
            return []
        step = Outcome("network-operator", MANAGED_BUNDLE, State.FRESH, sources=(CLUSTER_PROXY,))
        try:
            user = Ref(CONFIG_MAP, USER_CA_NAMESPACE, name)
            step = replace(step, sources=(CLUSTER_PROXY, user))
            wanted = set(certificates_in(user, view.get(user)))
            if lacking := wanted - set(certificates_in(MANAGED_BUNDLE, managed)):
                message = f"it lacks {counted(len(lacking), 'certificate')} of {user}"
                step = step.becomes(Reason.OPERATOR_BEHIND, message, user)
        except (BadValue, Refusal) as error:
            step = step.becomes(Reason.BAD_CERTIFICATE, str(error), step.sources[-1])
        return [step] if ref in (MANAGED_BUNDLE, *step.sources) else []

    def remarks(self, policy: Policy, found: KubeObject) -> Iterator[Notice]:
        if problem := sources.why_no_supplier(policy, found):
            yield Notice(found.ref, Reason.NOT_A_SUPPLIER, problem)
        for name in () if problem else sources.bundles_fed_by(found):
            label = keys.BUNDLE_SOURCE_PREFIX + name
            unused = f"nothing has the label {keys.INJECT_BUNDLE}={name}"
            message = unused if is_true(found.labels[label]) else f"its label {label} is not true"
            yield Notice(found.ref, Reason.NO_EFFECT, message)


def _injected(view: View, target: KubeObject) -> Plan:
    """OpenShift's label leaves no room for a named bundle."""
    plan = _openshift_bundle(view, target)
    if keys.INJECT_BUNDLE not in target.labels:
        return plan
    message = f"{keys.INJECT_BUNDLE} has no effect beside {keys.INJECT_TRUSTED_CA}; use two ConfigMaps"
    if plan.reason == Reason.NONE:
        return replace(plan, reason=Reason.TWO_BUNDLES, message=message)
    return plan.adding(Notice(target.ref, Reason.TWO_BUNDLES, message))


def _fed_by(source: Ref, bundles: list[str]) -> tuple[Names, ...]:
    """The targets of the bundles that the object feeds now, then those of any that it fed before."""
    if not bundles:
        return of_kinds(BUNDLE_KINDS, labels=sources.label_for(source))
    listed = ",".join(bundles)
    former = f"{sources.label_for(source)},{keys.INJECT_BUNDLE} notin ({listed})"
    selectors = (f"{keys.INJECT_BUNDLE} in ({listed})", former)
    return tuple(each for labels in selectors for each in of_kinds(BUNDLE_KINDS, labels=labels))


def _readers_of(ref: Ref, policy: Policy) -> tuple[Place, ...]:
    targets = (Names(CONFIG_MAP, labels=keys.INJECT_TRUSTED_CA),)
    if (ref.kind, ref.namespace) == (CONFIG_MAP, USER_CA_NAMESPACE) and _reads_proxy(policy):
        return (Given(CLUSTER_PROXY, lambda proxy: targets if _trusted_ca_name(proxy) == ref.name else ()),)
    is_their_namespace = ref.kind == NAMESPACE and ref.name in (MANAGED_BUNDLE.namespace, USER_CA_NAMESPACE)
    return targets if is_their_namespace or ref in (MANAGED_BUNDLE, CLUSTER_PROXY) else ()


def _openshift_bundle(view: View, target: KubeObject) -> Plan:
    """What OpenShift's label asks for: the network operator's own bundle, or a fallback until that exists."""
    empty = not target.data.get(BUNDLE_KEY, b"").strip()
    try:
        in_scope = view.policy.covers(MANAGED_BUNDLE.namespace)
        if in_scope and (managed := view.get(MANAGED_BUNDLE)):
            return _copy_of(managed)
        if not empty and not _holds_fallback(target):
            why = "does not exist" if in_scope else "is outside only-namespaces"
            message = f"it keeps its bundle while {MANAGED_BUNDLE} {why}"
            raise Waiting(Reason.MANAGED_BUNDLE_ABSENT, message, MANAGED_BUNDLE)
        own = _proxy_certificates(view)
        expiry = (BUNDLE_NAME, min(each.not_after for each in own)) if own else None
        if not in_scope and view.serves(CLUSTER_PROXY.kind):
            message = f"it holds a fallback, since {MANAGED_BUNDLE} is outside only-namespaces"
            return Plan(_fallback(own), Reason.OUT_OF_SCOPE, message, expiry=expiry)
        return Plan(_fallback(own), expiry=expiry)
    except (Refusal, Denied) as problem:
        if not empty:
            raise
        # A pod that mounts the key cannot start without it.
        message = f"filled with the public roots alone, because: {problem}"
        plan = Plan(_fallback(()), Reason.PUBLIC_ROOTS_ONLY, message)
        if isinstance(problem, Refusal):
            return plan.adding(Notice(problem.about, Reason.PUBLIC_ROOTS_ONLY, str(problem)))
        return plan


def _copy_of(managed: KubeObject) -> Plan:
    # The network operator accepts these beside the certificates.
    certificates = certificates_in(MANAGED_BUNDLE, managed, other_blocks=True)
    # Byte for byte, since the network operator rewrites any value that differs from its own.
    fields = data_fields(CONFIG_MAP, {BUNDLE_KEY: managed.data[BUNDLE_KEY]})
    change = Put("BundleUpdated", f"{BUNDLE_KEY} follows {MANAGED_BUNDLE}", fields, Permit.PLATFORM)
    return Plan(change, expiry=(BUNDLE_NAME, min(each.not_after for each in certificates)))


def _fallback(own: tuple[Certificate, ...]) -> Put:
    content = data_fields(CONFIG_MAP, {BUNDLE_KEY: render_bundle((*own, *public_roots()))})
    held = "the Proxy's trustedCA and the public roots" if own else "the public roots"
    message = f"{BUNDLE_KEY} holds {held} until {MANAGED_BUNDLE} can be used"
    fields = {"metadata": {"annotations": {keys.FALLBACK: FALLBACK_MARK}}, **content}
    return Put("BundleUpdated", message, fields, Permit.PLATFORM)


def _holds_fallback(target: KubeObject) -> bool:
    """The real injector leaves our mark in place when it takes the key over."""
    theirs = (entry for entry in target.writes if "network-operator" in entry.get("manager", ""))
    injected = any(dig(entry, "fieldsV1", "f:data", f"f:{BUNDLE_KEY}") is not None for entry in theirs)
    return keys.FALLBACK in target.annotations and not injected


def _proxy_certificates(view: View) -> tuple[Certificate, ...]:
    proxy = view.get(CLUSTER_PROXY) if _reads_proxy(view.policy) and view.serves(CLUSTER_PROXY.kind) else None
    if not (name := _trusted_ca_name(proxy)):
        return ()
    with refusing(CLUSTER_PROXY, "spec.trustedCA.name"):
        ref = Ref(CONFIG_MAP, USER_CA_NAMESPACE, name)
    return certificates_in(ref, view.get(ref))


def _reads_proxy(policy: Policy) -> bool:
    """The Proxy is cluster-scoped, and its CAs are in a namespace that `only-namespaces` may leave out."""
    return not policy.scope and policy.covers(USER_CA_NAMESPACE)


def _trusted_ca_name(proxy: KubeObject | None) -> str:
    return str((proxy and proxy.at("spec", "trustedCA", "name")) or "")


HANDLER = Trust()
