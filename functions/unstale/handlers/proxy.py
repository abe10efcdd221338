"""`proxy`: node services, ConfigMaps and Secrets follow the cluster's Proxy."""

import re
from collections.abc import Iterator

from unstale.contract.inputs import (
    API_SERVICE,
    CLUSTER_INFRASTRUCTURE,
    CLUSTER_PROXY,
    api_addresses,
    opted_in,
    or_none,
    refusing,
)
from unstale.contract.ownership import mark_metadata, name_taken, own_mark
from unstale.contract.plans import Delete, Disruption, Plan, Put, Refusal, Waiting, data_fields
from unstale.contract.view import Subject, View
from unstale.declarations.annotations import annotation
from unstale.formats.ignition import DropIn, File, ignition_config, machine_config
from unstale.formats.proxy import (
    ProxyValues,
    effective_proxy,
    proxy_values,
    status_follows_spec,
    validate_spec,
)
from unstale.formats.selectors import selector_from_object
from unstale.formats.systemd import environment_drop_in, environment_file
from unstale.formats.values import decode_text, parse_bool
from unstale.model import marks
from unstale.model.kinds import (
    CONFIG_MAP,
    DATA_KINDS,
    MACHINE_CONFIG,
    MACHINE_CONFIG_POOL,
    NETWORK,
    NETWORK_OPERATOR,
    OWN_PROXY,
    SECRET,
)
from unstale.model.objects import KubeObject
from unstale.model.refs import Ref, namespace_ref

NAME = "proxy"
ENVIRONMENT_PATH = "/etc/unstale/proxy.env"
# Sorts after upstream's 10-*.conf, and a later environment file wins.
DROP_IN_NAME = "99-unstale-proxy.conf"
UNITS = ("crio", "kubelet", "machine-config-daemon-host", "pivot", "rpm-ostreed")
# The only version that OpenShift 4.3 and today's releases both read.
IGNITION_VERSION = "2.2.0"
ROLE_LABEL = "machineconfiguration.openshift.io/role"

_OWN_PROXY = Ref(OWN_PROXY, "", "cluster")
_NETWORK = Ref(NETWORK, "", "cluster")
_INSTALL_CONFIG = Ref(CONFIG_MAP, "kube-system", "cluster-config-v1")
_SPEC_INPUTS = (CLUSTER_INFRASTRUCTURE, _NETWORK, _INSTALL_CONFIG)
_CONFIG_NAME = re.compile(r"99-(.+)-unstale-proxy")


class Proxy:
    name = NAME

    def affected(self, view: View, changed: Ref) -> Iterator[Subject]:
        if changed in (CLUSTER_PROXY, _OWN_PROXY, *_SPEC_INPUTS, API_SERVICE, namespace_ref("kube-system")):
            yield from self.subjects(view, "")
        elif changed.kind == MACHINE_CONFIG_POOL:
            yield _config_of(changed) or changed
        elif (changed.kind == MACHINE_CONFIG and _pool_of(changed)) or (
            changed.kind in DATA_KINDS and self.may_write(view, changed, view.metadata(changed))
        ):
            yield changed

    def subjects(self, view: View, namespace: str) -> Iterator[Subject]:
        yield from view.scan([MACHINE_CONFIG], namespace, f"{marks.MANAGED}={NAME}")
        for pool in view.scan([MACHINE_CONFIG_POOL], namespace, marks.NODE_PROXY, metadata_only=True):
            yield _config_of(pool.ref) or pool.ref
        yield from view.scan(DATA_KINDS, namespace, marks.INJECT_PROXY)

    def may_write(self, view: View, ref: Ref, found: KubeObject | None) -> bool:
        return found is not None and marks.INJECT_PROXY in found.labels

    def derive(self, view: View, subject: Ref) -> Plan | None:
        if subject.kind in DATA_KINDS:
            return _derive_keys(view, subject)
        if subject.kind == MACHINE_CONFIG:
            return _derive_machine_config(view, subject)
        if opted_in(view.metadata(subject), marks.NODE_PROXY):
            raise Refusal(subject, "BadValue", "its name is too long to be part of a MachineConfig's name")
        return None


def _derive_keys(view: View, ref: Ref) -> Plan | None:
    if not opted_in(view.get(ref), marks.INJECT_PROXY):
        return None
    if view.policy.scope:
        raise Waiting("OutOfScope", "the Proxy is cluster-scoped, and so outside only-namespaces")
    values = _present_values(view)
    if values.has_credentials:
        _check_may_hold_credentials(view, ref)
    upper = _environment(values)
    data = {name: value.encode() for key, value in upper.items() for name in (key, key.lower())}
    return Plan(Put("ProxyUpdated", "the proxy keys follow the present Proxy", data_fields(ref.kind, data)))


def _check_may_hold_credentials(view: View, ref: Ref) -> None:
    if ref.kind != SECRET:
        raise Refusal(
            ref, "ProxyCredentials", "the proxy's URL holds credentials, which go only into a Secret"
        )
    namespace = view.metadata(namespace_ref(ref.namespace))
    with refusing(namespace_ref(ref.namespace)):
        if namespace and annotation(namespace, marks.ACCEPT_PROXY_CREDENTIALS, parse_bool, False):
            return
    cause = (
        f'the proxy\'s URL holds credentials; annotate the Namespace {marks.ACCEPT_PROXY_CREDENTIALS}: "true"'
    )
    raise Refusal(ref, "ProxyCredentials", cause)


def _derive_machine_config(view: View, ref: Ref) -> Plan | None:
    existing, pool_ref = view.get(ref), _pool_of(ref)
    pool = view.get(pool_ref) if pool_ref else None
    if pool:
        view.declared_by(pool)
    if pool is None or not opted_in(pool, marks.NODE_PROXY):
        message = "the pool no longer asks for it, so its nodes reboot"
        disruption = Disruption("delete", "remove this MachineConfig from whatever creates it again")
        return Plan(Delete("ProxyRemoved", message, disruption)) if own_mark(existing, NAME) else None
    if existing and not own_mark(existing, NAME):
        raise name_taken(ref)
    role, values = _role(pool), _present_values(view)
    with refusing(pool.ref, "node configuration"):
        environment = environment_file(_environment(values))
        drop_ins = [
            DropIn(f"{unit}.service", DROP_IN_NAME, environment_drop_in(ENVIRONMENT_PATH)) for unit in UNITS
        ]
        config = ignition_config(IGNITION_VERSION, [File(ENVIRONMENT_PATH, environment, 0o600)], drop_ins)
        spec = machine_config(ref.name, role, config)["spec"]
    metadata = mark_metadata(NAME, ref, pool.ref)
    metadata["labels"][ROLE_LABEL] = role
    remedy = "have whatever changes or deletes this MachineConfig leave it alone"
    message = "the node services follow the present Proxy, so the pool's nodes reboot"
    disruption = Disruption(f"{role} {environment.decode()}", remedy)
    fields = {"metadata": metadata, "spec": spec}
    return Plan(Put("ProxyUpdated", message, fields, whole=("spec",), create={}, disruption=disruption))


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
    raise Refusal(pool.ref, "NoRole", f"spec.machineConfigSelector selects no {ROLE_LABEL} of the pool's own")


def _environment(values: ProxyValues) -> dict[str, str]:
    """An empty value is assigned too, or an old one would show through."""
    return {"HTTP_PROXY": values.http, "HTTPS_PROXY": values.https, "NO_PROXY": values.no_proxy}


def _present_values(view: View) -> ProxyValues:
    served = [ref for ref in (CLUSTER_PROXY, _OWN_PROXY) if view.serves(ref.kind)]
    proxy = next(filter(None, map(view.get, served)), None)
    if proxy is None:
        missing = (served or [_OWN_PROXY])[0]
        view.source(missing)
        raise Refusal(missing, "SourceMissing", "it does not exist, which is not the same as having no proxy")
    view.derives_from(proxy)
    computed = proxy.ref == CLUSTER_PROXY and view.serves(NETWORK_OPERATOR)
    with refusing(proxy.ref, "spec", "BadProxy"):
        spec = proxy_values(proxy.at("spec") or {})
        validate_spec(spec)
    if (view.policy.proxy_from or ("status" if computed else "spec")) == "spec":
        return _from_spec(view, proxy.ref, spec)
    with refusing(proxy.ref, "status", "BadProxy"):
        status = proxy_values(proxy.at("status") or {})
    if not status_follows_spec(status, spec):
        raise Waiting("StatusBehind", f"the status of {proxy.ref} has not been computed from its spec yet")
    return status


def _from_spec(view: View, proxy: Ref, spec: ProxyValues) -> ProxyValues:
    readable = [
        ref
        for ref in _SPEC_INPUTS
        if view.serves(ref.kind) and (not ref.namespace or view.policy.covers(ref.namespace))
    ]
    found = view.sources(readable)
    infrastructure, network, install = (found.get(ref) for ref in _SPEC_INPUTS)
    with refusing(_INSTALL_CONFIG, "key install-config"):
        raw = install.data.get("install-config") if install else None
        install_config = decode_text(raw) if raw else None
    with refusing(proxy, "NO_PROXY cannot be built", "BadProxy"):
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
