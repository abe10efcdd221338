"""The bundle that OpenShift's label asks for: the network operator's own, or a fallback until that exists."""

from unstale.contract.inputs import BUNDLE_KEY, CLUSTER_PROXY, certificates_in, refusing
from unstale.contract.plans import Plan, Put, Refusal, Waiting, data_fields
from unstale.contract.view import View
from unstale.formats.pem import Certificate, public_roots, render_bundle
from unstale.model import marks
from unstale.model.errors import Denied
from unstale.model.kinds import CONFIG_MAP
from unstale.model.objects import KubeObject, dig
from unstale.model.outcomes import State
from unstale.model.refs import Ref, namespace_ref

MANAGED_BUNDLE = Ref(CONFIG_MAP, "openshift-config-managed", "trusted-ca-bundle")
USER_CA_NAMESPACE = "openshift-config"
# The name under which its expiry is reported. No label value has a colon, so it is no named bundle's.
BUNDLE_NAME = "openshift:trusted-ca"
FALLBACK_MARK = "v1"
_NAMESPACES = (namespace_ref(MANAGED_BUNDLE.namespace), namespace_ref(USER_CA_NAMESPACE))


def is_input(view: View, changed: Ref) -> bool:
    if changed.kind == CONFIG_MAP and changed.namespace == USER_CA_NAMESPACE:
        return not view.policy.scope and changed.name == _trusted_ca_name(view.get(CLUSTER_PROXY))
    return changed in (MANAGED_BUNDLE, CLUSTER_PROXY, *_NAMESPACES)


def derive(view: View, target: KubeObject) -> Plan:
    empty = not target.data.get(BUNDLE_KEY, b"").strip()
    try:
        in_scope = view.policy.covers(MANAGED_BUNDLE.namespace)
        if in_scope and (managed := view.source(MANAGED_BUNDLE)):
            return _copy_of(managed)
        if not empty and not _holds_fallback(target):
            why = "does not exist" if in_scope else "is outside only-namespaces"
            raise Waiting("ManagedBundleAbsent", f"it keeps its bundle while {MANAGED_BUNDLE} {why}")
        own = _proxy_certificates(view)
        return Plan(
            _fallback(own), expiry=(BUNDLE_NAME, min(each.not_after for each in own)) if own else None
        )
    except (Refusal, Denied) as problem:
        if not empty:
            raise
        # A pod that mounts the key cannot start without it.
        message = f"filled with the public roots alone, because: {problem}"
        for about in (target.ref, *([problem.about] if isinstance(problem, Refusal) else [])):
            view.warn(about, "PublicRootsOnly", message if about == target.ref else str(problem))
        return Plan(_fallback(()), State.REFUSED, "PublicRootsOnly", message)


def _copy_of(managed: KubeObject) -> Plan:
    # The network operator accepts these beside the certificates.
    certificates = certificates_in(MANAGED_BUNDLE, managed, other_blocks=True)
    # Byte for byte, since the network operator rewrites any value that differs from its own.
    content = data_fields(CONFIG_MAP, {BUNDLE_KEY: managed.data[BUNDLE_KEY]})
    fields = {"metadata": {"annotations": {marks.FALLBACK: None}}, **content}
    change = Put("BundleUpdated", f"{BUNDLE_KEY} follows {MANAGED_BUNDLE}", fields)
    return Plan(change, expiry=(BUNDLE_NAME, min(each.not_after for each in certificates)))


def _fallback(own: tuple[Certificate, ...]) -> Put:
    content = data_fields(CONFIG_MAP, {BUNDLE_KEY: render_bundle((*own, *public_roots()))})
    held = "the Proxy's trustedCA and the public roots" if own else "the public roots"
    message = f"{BUNDLE_KEY} holds {held} until {MANAGED_BUNDLE} can be used"
    return Put(
        "BundleUpdated", message, {"metadata": {"annotations": {marks.FALLBACK: FALLBACK_MARK}}, **content}
    )


def _holds_fallback(target: KubeObject) -> bool:
    """The real injector leaves our mark in place when it takes the key over."""
    injected = any(
        "network-operator" in entry.get("manager", "")
        and dig(entry, "fieldsV1", "f:data", f"f:{BUNDLE_KEY}") is not None
        for entry in target.writes
    )
    return marks.FALLBACK in target.annotations and not injected


def _proxy_certificates(view: View) -> tuple[Certificate, ...]:
    proxy = view.source(CLUSTER_PROXY) if not view.policy.scope and view.serves(CLUSTER_PROXY.kind) else None
    if not (name := _trusted_ca_name(proxy)):
        return ()
    with refusing(CLUSTER_PROXY, "spec.trustedCA.name"):
        ref = Ref(CONFIG_MAP, USER_CA_NAMESPACE, name)
    return certificates_in(ref, view.source(ref))


def _trusted_ca_name(proxy: KubeObject | None) -> str:
    return str((proxy and proxy.at("spec", "trustedCA", "name")) or "")
