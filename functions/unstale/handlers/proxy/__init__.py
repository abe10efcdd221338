"""`proxy`: node services, ConfigMaps and Secrets follow the cluster's Proxy."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from unstale.contract.dependencies import Dependencies, Names, scope_of
from unstale.contract.handler import Handler
from unstale.contract.inputs import (
    ACCEPT_PROXY_CREDENTIALS,
    API_SERVICE,
    CLUSTER_INFRASTRUCTURE,
    CLUSTER_PROXY,
    api_addresses,
    opted_in,
    or_none,
    refusing,
    require_consent_to_proxy_credentials,
)
from unstale.contract.keys import Keys
from unstale.contract.ownership import name_taken, own_mark
from unstale.contract.plans import (
    Delete,
    Disruption,
    Own,
    Permit,
    Plan,
    Put,
    Refusal,
    Symptom,
    Waiting,
    data_fields,
)
from unstale.contract.policy import Policy
from unstale.contract.view import CONTEXT, DECLARATION, METADATA, Reader, View
from unstale.formats.ignition import (
    DropIn,
    File,
    config_files,
    environment_drop_in,
    environment_file,
    ignition_config,
    machine_config,
)
from unstale.formats.proxy import (
    ProxyValues,
    effective_proxy,
    proxy_values,
    status_follows_spec,
    validate_spec,
    with_ipv6_loopback,
)
from unstale.formats.selectors import selector_from_object
from unstale.formats.values import decode_text
from unstale.handlers.proxy import keys, nodes
from unstale.handlers.proxy.keys import NAME, ROLE_LABEL
from unstale.model import marks
from unstale.model.findings import Finding
from unstale.model.kinds import (
    CONFIG_MAP,
    DATA_KINDS,
    INFRASTRUCTURE,
    MACHINE_CONFIG,
    MACHINE_CONFIG_POOL,
    NAMESPACE,
    NETWORK,
    NETWORK_OPERATOR,
    OWN_PROXY,
    PROXY,
)
from unstale.model.needs import API_ADDRESS, GET, PATCH, READ, WRITE, Need
from unstale.model.objects import KubeObject
from unstale.model.outcomes import Notice, Reason
from unstale.model.refs import Ref, namespace_ref

ENVIRONMENT_PATH = "/etc/unstale/proxy.env"
# Sorts after upstream's 10-*.conf, and a later environment file wins.
DROP_IN_NAME = "99-unstale-proxy.conf"
UNITS = ("crio", "kubelet", "machine-config-daemon-host", "pivot", "rpm-ostreed")
# The only version that OpenShift 4.3 and today's releases both read.
IGNITION_VERSION = "2.2.0"

_OWN_PROXY = Ref(OWN_PROXY, "", "cluster")
_NETWORK = Ref(NETWORK, "", "cluster")
_INSTALL_CONFIG = Ref(CONFIG_MAP, "kube-system", "cluster-config-v1")
_SPEC_INPUTS = (CLUSTER_INFRASTRUCTURE, _NETWORK, _INSTALL_CONFIG)
_INPUTS = (CLUSTER_PROXY, _OWN_PROXY, *_SPEC_INPUTS, API_SERVICE, namespace_ref("kube-system"))
_CONFIG_NAME = re.compile(r"99-(.+)-unstale-proxy")


class Proxy(Handler):
    name = NAME
    stage = 20
    needs = (
        *(Need(kind, PATCH) for kind in DATA_KINDS),
        *(Need(kind, GET) for kind in (PROXY, OWN_PROXY, INFRASTRUCTURE, NETWORK)),
        Need(MACHINE_CONFIG_POOL, READ),
        Need(MACHINE_CONFIG, READ),
        Need(MACHINE_CONFIG, WRITE, watched=False, component="node-proxy", pins_nodes=True),
        API_ADDRESS,
    )
    idle_without = (PROXY, OWN_PROXY)
    settings = (keys.PROXY_FROM,)
    keys = Keys(
        opt_in={keys.NODE_PROXY: (MACHINE_CONFIG_POOL,), keys.INJECT_PROXY: DATA_KINDS},
        annotations={ACCEPT_PROXY_CREDENTIALS: (NAMESPACE,)},
    )

    def dependencies(self, ref: Ref, found: KubeObject | None, policy: Policy) -> Dependencies:
        neighbours = self.keys.opted_in("") if ref in _INPUTS else ()
        if (scope := scope_of(ref, policy)) is not None:
            ours = Names(MACHINE_CONFIG, scope, f"{marks.MANAGED}={NAME}")
            return Dependencies((), (ours, *self.keys.opted_in(scope)), neighbours)
        has_opted_in = found is not None and self.keys.has_opt_in(found)
        if ref.kind == MACHINE_CONFIG_POOL:
            return Dependencies(_INPUTS if has_opted_in else (), (_config_of(ref) or ref,))
        if has_opted_in or (ref.kind == MACHINE_CONFIG and _pool_of(ref)):
            return Dependencies(_INPUTS if has_opted_in else (), (ref,), neighbours)
        return Dependencies(neighbours=neighbours)

    def derive(self, view: View, ref: Ref, target: KubeObject | None) -> Plan | None:
        if ref.kind == MACHINE_CONFIG:
            return _derive_machine_config(view, ref, target)
        if ref.kind in DATA_KINDS:
            return _derive_keys(view, target) if target and opted_in(target, keys.INJECT_PROXY) else None
        if opted_in(target, keys.NODE_PROXY) and not _config_of(ref):
            raise Refusal(ref, Reason.BAD_VALUE, "its name is too long to be part of a MachineConfig's name")
        return None

    def remarks(self, policy: Policy, found: KubeObject) -> Iterator[Notice]:
        if found.ref.kind == MACHINE_CONFIG:
            message = f"it is not one that Unstale writes for a pool with the label {keys.NODE_PROXY}=true"
            yield Notice(found.ref, Reason.NO_EFFECT, message)

    def reboots(self, view: Reader) -> Iterable[Finding]:
        return nodes.reboots(view)


def _derive_keys(view: View, target: KubeObject) -> Plan:
    ref = target.ref
    if view.policy.scope:
        raise Waiting(Reason.OUT_OF_SCOPE, "the Proxy is cluster-scoped, and so outside only-namespaces")
    values = _present_values(view, lambda held: _keys(held).items() <= target.data.items())
    if values.has_credentials:
        require_consent_to_proxy_credentials(view, ref)
    fields = data_fields(ref.kind, _keys(values))
    change = Put("ProxyUpdated", "the proxy keys follow the present Proxy", fields, Permit.PLATFORM)
    return Plan(change, warnings=_overruled(view))


def _overruled(view: View) -> list[Notice]:
    both = view.get(_OWN_PROXY, METADATA) and view.get(CLUSTER_PROXY, METADATA)
    message = f"it has no effect while OpenShift's {CLUSTER_PROXY} exists"
    return [Notice(_OWN_PROXY, Reason.NO_EFFECT, message)] if both else []


def _keys(values: ProxyValues) -> dict[str, bytes]:
    return {
        name: value.encode() for key, value in _environment(values).items() for name in (key, key.lower())
    }


def _derive_machine_config(view: View, ref: Ref, existing: KubeObject | None) -> Plan | None:
    pool_ref = _pool_of(ref)
    pool = view.get(pool_ref, CONTEXT) if pool_ref else None
    if pool:
        view.get(pool, DECLARATION)
    if pool is None or not opted_in(pool, keys.NODE_PROXY):
        message = "the pool no longer asks for it, so its nodes reboot"
        disruption = Disruption("delete", "remove this MachineConfig from whatever creates it again")
        return (
            Plan(Delete("ProxyRemoved", message, None if pool else pool_ref, disruption=disruption))
            if own_mark(existing, NAME)
            else None
        )
    if existing and not own_mark(existing, NAME):
        raise name_taken(ref)
    role = _role(pool)
    files = or_none(lambda: config_files(existing.at("spec", "config") or {})) if existing else None
    with refusing(pool.ref, "node configuration"):
        values = _present_values(
            view, lambda held: (files or {}).get(ENVIRONMENT_PATH) == environment_file(_environment(held))
        )
        environment = environment_file(_environment(values))
        drop_ins = [
            DropIn(f"{unit}.service", DROP_IN_NAME, environment_drop_in(ENVIRONMENT_PATH)) for unit in UNITS
        ]
        config = ignition_config(IGNITION_VERSION, [File(ENVIRONMENT_PATH, environment, 0o600)], drop_ins)
        spec = machine_config(ref.name, role, config)["spec"]
    remedy = "have whatever changes or deletes this MachineConfig leave it alone"
    message = "the node services follow the present Proxy, so the pool's nodes reboot"
    disruption = Disruption(f"{role} {environment.decode()}", remedy)
    fields = {"metadata": {"labels": {ROLE_LABEL: role}}, "spec": spec}
    change = Own("ProxyUpdated", message, fields, Permit.PLATFORM, disruption=disruption)
    plan = nodes.by_pools(view, existing) if view.look and existing else Plan()
    return replace(
        plan,
        change=change,
        symptom=Symptom("it differs from the present proxy settings"),
        warnings=_overruled(view),
    )


def _role(pool: KubeObject) -> str:
    """The role that this pool selects as its own. Another pool's would reboot nodes that did not opt in."""
    selector = pool.at("spec", "machineConfigSelector") or {}
    with refusing(pool.ref, "spec.machineConfigSelector"):
        matches = selector_from_object(selector).matches
    terms = [term for term in selector.get("matchExpressions") or () if term.get("key") == ROLE_LABEL]
    named = [
        (selector.get("matchLabels") or {}).get(ROLE_LABEL),
        *(v for t in terms for v in t.get("values") or ()),
    ]
    for role in [pool.ref.name, *sorted(set(filter(None, named)) - {"worker", "master"})]:
        if selector and matches({ROLE_LABEL: role, marks.MANAGED: NAME}):
            return role
    raise Refusal(
        pool.ref, Reason.NO_ROLE, f"spec.machineConfigSelector selects no {ROLE_LABEL} of the pool's own"
    )


def _environment(values: ProxyValues) -> dict[str, str]:
    """An empty value is assigned too, or an old one would show through."""
    return {"HTTP_PROXY": values.http, "HTTPS_PROXY": values.https, "NO_PROXY": values.no_proxy}


def _present_values(view: View, target_holds: Callable[[ProxyValues], bool]) -> ProxyValues:
    served = [ref for ref in (CLUSTER_PROXY, _OWN_PROXY) if view.serves(ref.kind)]
    proxy = next(filter(None, (view.get(ref, CONTEXT) for ref in served)), None)
    if proxy is None:
        missing = (served or [_OWN_PROXY])[0]
        view.get(missing)
        raise Refusal(
            missing, Reason.SOURCE_MISSING, "it does not exist, which is not the same as having no proxy"
        )
    view.get(proxy)
    computed = proxy.ref == CLUSTER_PROXY and view.serves(NETWORK_OPERATOR)
    with refusing(proxy.ref, "spec", Reason.BAD_PROXY):
        spec = proxy_values(proxy.at("spec") or {})
        validate_spec(spec)
    if (view.policy[keys.PROXY_FROM] or ("status" if computed else "spec")) == "spec":
        values = _from_spec(view, proxy.ref, spec)
        # OpenShift's values stay the operator's own. A target that lacks only `::1` gets it with its next change,
        # since adding it restarts pods or reboots nodes.
        return values if proxy.ref == CLUSTER_PROXY or target_holds(values) else with_ipv6_loopback(values)
    with refusing(proxy.ref, "status", Reason.BAD_PROXY):
        status = proxy_values(proxy.at("status") or {})
    if not status_follows_spec(status, spec):
        raise Waiting(
            Reason.STATUS_BEHIND,
            f"the status of {proxy.ref} has not been computed from its spec yet",
            proxy.ref,
        )
    return status


def _from_spec(view: View, proxy: Ref, spec: ProxyValues) -> ProxyValues:
    found = view.get_all(ref for ref in _SPEC_INPUTS if view.serves(ref.kind))
    infrastructure, network, install = (found.get(ref) for ref in _SPEC_INPUTS)
    with refusing(_INSTALL_CONFIG, "key install-config"):
        raw = install.data.get("install-config") if install else None
        install_config = decode_text(raw) if raw else None
    with refusing(proxy, "NO_PROXY cannot be built", Reason.BAD_PROXY):
        return effective_proxy(
            spec,
            install_config=install_config,
            infrastructure=infrastructure.body if infrastructure else None,
            network=network.body if network else None,
            api_addresses=api_addresses(view),
        )


def _config_of(pool: Ref) -> Ref | None:
    return or_none(lambda: Ref(MACHINE_CONFIG, "", f"99-{pool.name}-unstale-proxy"))


def _pool_of(config: Ref) -> Ref | None:
    match = _CONFIG_NAME.fullmatch(config.name)
    return or_none(lambda: Ref(MACHINE_CONFIG_POOL, "", match[1])) if match else None


HANDLER = Proxy()
