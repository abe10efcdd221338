"""The bundle that OpenShift's label asks for: the network operator's own, or a fallback until that exists."""

from dataclasses import replace

from unstale.contract.dependencies import Given, Names, Place
from unstale.contract.inputs import BUNDLE_KEY, CLUSTER_PROXY, certificates_in, refusing
from unstale.contract.plans import Permit, Plan, Put, Refusal, Waiting, data_fields
from unstale.contract.policy import Policy
from unstale.contract.view import Reader, View
from unstale.formats.pem import Certificate, public_roots, render_bundle
from unstale.formats.words import counted
from unstale.handlers.trust import keys
from unstale.model.errors import BadValue, Denied
from unstale.model.kinds import CONFIG_MAP, NAMESPACE
from unstale.model.objects import KubeObject, dig
from unstale.model.outcomes import Notice, Outcome, Reason, State
from unstale.model.refs import Ref

MANAGED_BUNDLE = Ref(CONFIG_MAP, "openshift-config-managed", "trusted-ca-bundle")
USER_CA_NAMESPACE = "openshift-config"
# The name under which its expiry is reported. No label value has a colon, so it is no named bundle's.
BUNDLE_NAME = "openshift:trusted-ca"
FALLBACK_MARK = "v1"
# To know which CA the Proxy names, the event source would have to read the Proxy's passwords too.
INPUTS = (MANAGED_BUNDLE, CLUSTER_PROXY, Names(CONFIG_MAP, USER_CA_NAMESPACE))


def readers_of(ref: Ref, policy: Policy) -> tuple[Place, ...]:
    targets = (Names(CONFIG_MAP, labels=keys.INJECT_TRUSTED_CA),)
    if (ref.kind, ref.namespace) == (CONFIG_MAP, USER_CA_NAMESPACE) and _reads_proxy(policy):
        return (Given(CLUSTER_PROXY, lambda proxy: targets if _trusted_ca_name(proxy) == ref.name else ()),)
    is_their_namespace = ref.kind == NAMESPACE and ref.name in (MANAGED_BUNDLE.namespace, USER_CA_NAMESPACE)
    return targets if is_their_namespace or ref in (MANAGED_BUNDLE, CLUSTER_PROXY) else ()


def derive(view: View, target: KubeObject) -> Plan:
    empty = not target.data.get(BUNDLE_KEY, b"").strip()
    try:
        in_scope = view.policy.covers(MANAGED_BUNDLE.namespace)
        if in_scope and (managed := view.get(MANAGED_BUNDLE)):
            return _copy_of(managed)
        if not empty and not _holds_fallback(target):
            why = "does not exist" if in_scope else "is outside only-namespaces"
            raise Waiting(
                Reason.MANAGED_BUNDLE_ABSENT,
                f"it keeps its bundle while {MANAGED_BUNDLE} {why}",
                MANAGED_BUNDLE,
            )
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
        warnings = (
            [Notice(problem.about, Reason.PUBLIC_ROOTS_ONLY, str(problem))]
            if isinstance(problem, Refusal)
            else []
        )
        return Plan(_fallback(()), Reason.PUBLIC_ROOTS_ONLY, message, warnings=warnings)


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
    return Put(
        "BundleUpdated",
        message,
        {"metadata": {"annotations": {keys.FALLBACK: FALLBACK_MARK}}, **content},
        Permit.PLATFORM,
    )


def _holds_fallback(target: KubeObject) -> bool:
    """The real injector leaves our mark in place when it takes the key over."""
    injected = any(
        "network-operator" in entry.get("manager", "")
        and dig(entry, "fieldsV1", "f:data", f"f:{BUNDLE_KEY}") is not None
        for entry in target.writes
    )
    return keys.FALLBACK in target.annotations and not injected


def _proxy_certificates(view: View) -> tuple[Certificate, ...]:
    proxy = view.get(CLUSTER_PROXY) if _reads_proxy(view.policy) and view.serves(CLUSTER_PROXY.kind) else None
    if not (name := _trusted_ca_name(proxy)):
        return ()
    with refusing(CLUSTER_PROXY, "spec.trustedCA.name"):
        ref = Ref(CONFIG_MAP, USER_CA_NAMESPACE, name)
    return certificates_in(ref, view.get(ref))


def operator_step(view: Reader, ref: Ref) -> list[Outcome]:
    """On OpenShift the network operator stands between the Proxy's CA and the bundle that we inject."""
    concerned = ref in (CLUSTER_PROXY, MANAGED_BUNDLE) or (ref.kind, ref.namespace) == (
        CONFIG_MAP,
        USER_CA_NAMESPACE,
    )
    name = _trusted_ca_name(view.get(CLUSTER_PROXY)) if concerned and _reads_proxy(view.policy) else ""
    if not name or not (managed := view.get(MANAGED_BUNDLE)):
        return []
    step = Outcome("network-operator", MANAGED_BUNDLE, State.FRESH, sources=(CLUSTER_PROXY,))
    try:
        user = Ref(CONFIG_MAP, USER_CA_NAMESPACE, name)
        step = replace(step, sources=(CLUSTER_PROXY, user))
        if lacking := set(certificates_in(user, view.get(user))) - set(
            certificates_in(MANAGED_BUNDLE, managed)
        ):
            message = f"it lacks {counted(len(lacking), 'certificate')} of {user}"
            step = step.becomes(Reason.OPERATOR_BEHIND, message, user)
    except (BadValue, Refusal) as error:
        step = step.becomes(Reason.BAD_CERTIFICATE, str(error), step.sources[-1])
    return [step] if ref in (MANAGED_BUNDLE, *step.sources) else []


def _reads_proxy(policy: Policy) -> bool:
    """The Proxy is cluster-scoped, and its CAs are in a namespace that `only-namespaces` may leave out."""
    return not policy.scope and policy.covers(USER_CA_NAMESPACE)


def _trusted_ca_name(proxy: KubeObject | None) -> str:
    return str((proxy and proxy.at("spec", "trustedCA", "name")) or "")
