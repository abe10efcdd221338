"""`proxy`: node services, ConfigMaps and Secrets follow the cluster's Proxy."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence

from msgspec.structs import replace

from unstale.contract import inputs, plans
from unstale.contract.dependencies import Dependencies, Names, scope_of
from unstale.contract.handler import Handler
from unstale.contract.inputs import CLUSTER_PROXY, is_true, opted_in, or_none, refusing
from unstale.contract.keys import Keys
from unstale.contract.ownership import name_taken, own_mark
from unstale.contract.plans import Delete, Disruption, Own, Permit, Plan, Put, Refusal, Waiting
from unstale.contract.policy import Policy, Setting
from unstale.contract.view import CONTEXT, DECLARATION, EVIDENCE, METADATA, Reader, View
from unstale.formats import ignition
from unstale.formats import proxy as proxies
from unstale.formats.documents import dig_list
from unstale.formats.ignition import ROLE_LABEL, config_files, environment_file
from unstale.formats.proxy import ProxyValues
from unstale.formats.selectors import selector_from_object
from unstale.formats.values import decode_text
from unstale.formats.words import sized
from unstale.model import kinds, marks
from unstale.model.errors import BadValue
from unstale.model.findings import Finding, ok, warning
from unstale.model.kinds import DATA_KINDS, MACHINE_CONFIG, MACHINE_CONFIG_POOL, OWN_PROXY, PROXY
from unstale.model.marks import PREFIX
from unstale.model.needs import API_ADDRESS, GET, PATCH, READ, WRITE, Need
from unstale.model.objects import KubeObject, dig
from unstale.model.outcomes import Notice, Reason
from unstale.model.refs import Ref, namespace_ref

NAME = "proxy"
NODE_PROXY = PREFIX + "node-proxy"
INJECT_PROXY = PREFIX + "inject-proxy"

ENVIRONMENT_PATH = "/etc/unstale/proxy.env"
# Sorts after upstream's 10-*.conf, and a later environment file wins.
DROP_IN_NAME = "99-unstale-proxy.conf"
# The dash lets the unit start without the file: a node that runs can be mended.
DROP_IN = f"[Service]\nEnvironmentFile=-{ENVIRONMENT_PATH}\n"
UNITS = ("crio", "kubelet", "machine-config-daemon-host", "pivot", "rpm-ostreed")
# The only version that OpenShift 4.3 and today's releases both read.
IGNITION_VERSION = "2.2.0"

_OWN_PROXY = Ref(OWN_PROXY, "", "cluster")
_NETWORK = Ref(kinds.NETWORK, "", "cluster")
_INSTALL_CONFIG = Ref(kinds.CONFIG_MAP, "kube-system", "cluster-config-v1")
_SPEC_INPUTS = (inputs.CLUSTER_INFRASTRUCTURE, _NETWORK, _INSTALL_CONFIG)
_INPUTS = (CLUSTER_PROXY, _OWN_PROXY, *_SPEC_INPUTS, inputs.API_SERVICE, namespace_ref("kube-system"))
_CONFIG_NAME = re.compile(r"99-(.+)-unstale-proxy")


def _section(text: str) -> str:
    if text.lower() not in ("status", "spec"):
        raise BadValue("must be status or spec")
    return text.lower()


PROXY_FROM = Setting("proxy-from", _section, "")


class Proxy(Handler):
    name = NAME
    stage = 20
    needs = (
        *(Need(kind, PATCH) for kind in DATA_KINDS),
        *(Need(kind, GET) for kind in (PROXY, OWN_PROXY, kinds.INFRASTRUCTURE, kinds.NETWORK)),
        Need(MACHINE_CONFIG_POOL, READ),
        Need(MACHINE_CONFIG, READ),
        Need(MACHINE_CONFIG, WRITE, watched=False, component="node-proxy", pins_nodes=True),
        API_ADDRESS,
    )
    idle_without = (PROXY, OWN_PROXY)
    settings = (PROXY_FROM,)
    keys = Keys(
        opt_in={NODE_PROXY: (MACHINE_CONFIG_POOL,), INJECT_PROXY: DATA_KINDS},
        annotations={inputs.ACCEPT_PROXY_CREDENTIALS: (kinds.NAMESPACE,)},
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
            return _derive_keys(view, target) if target and opted_in(target, INJECT_PROXY) else None
        if opted_in(target, NODE_PROXY) and not _config_of(ref):
            raise Refusal(ref, Reason.BAD_VALUE, "its name is too long to be part of a MachineConfig's name")
        return None

    def remarks(self, policy: Policy, found: KubeObject) -> Iterator[Notice]:
        if found.ref.kind == MACHINE_CONFIG:
            message = f"it is not one that Unstale writes for a pool with the label {NODE_PROXY}=true"
            yield Notice(found.ref, Reason.NO_EFFECT, message)

    def reboots(self, view: Reader) -> Iterator[Finding]:
        pools = view.list(MACHINE_CONFIG_POOL)
        ours = view.list(MACHINE_CONFIG, labels=f"{marks.MANAGED}={NAME}", role=METADATA)
        written = {each.ref.name: each.labels for each in ours}
        for pool in pools:
            if NAME not in view.policy.functions or not is_true(pool.labels.get(NODE_PROXY)):
                continue
            name = f"99-{pool.ref.name}-unstale-proxy"
            # One that is not written yet gets the pool's name as its role, if the pool selects that.
            labels = written.pop(name, {ROLE_LABEL: pool.ref.name, marks.MANAGED: NAME})
            if _selects(pool, labels):
                yield ok(f"a change to the MachineConfig {name} {_cost(pools, labels)}")
            else:
                message = f"{pool.ref} opted in, but selects no MachineConfig of ours yet"
                yield warning(message, f"unstale explain machineconfig/{name}")
        for name, labels in written.items():
            cost = _cost(pools, labels)
            yield warning(
                f"the MachineConfig {name} is no longer kept up to date, and pins its proxy settings",
                f"turn proxy on and opt the pool in, or kubectl delete machineconfig {name}, which {cost}",
            )


def _derive_keys(view: View, target: KubeObject) -> Plan:
    ref = target.ref
    if view.policy.scope:
        raise Waiting(Reason.OUT_OF_SCOPE, "the Proxy is cluster-scoped, and so outside only-namespaces")
    values = _present_values(view, lambda held: _keys(held).items() <= target.data.items())
    if values.has_credentials:
        inputs.require_consent_to_proxy_credentials(view, ref)
    fields = plans.data_fields(ref.kind, _keys(values))
    change = Put("ProxyUpdated", "the proxy keys follow the present Proxy", fields, Permit.PLATFORM)
    return Plan(change, warnings=_overruled(view))


def _overruled(view: View) -> list[Notice]:
    both = view.get(_OWN_PROXY, METADATA) and view.get(CLUSTER_PROXY, METADATA)
    message = f"it has no effect while OpenShift's {CLUSTER_PROXY} exists"
    return [Notice(_OWN_PROXY, Reason.NO_EFFECT, message)] if both else []


def _keys(values: ProxyValues) -> dict[str, bytes]:
    variables = _environment(values).items()
    return {name: value.encode() for key, value in variables for name in (key, key.lower())}


def _derive_machine_config(view: View, ref: Ref, existing: KubeObject | None) -> Plan | None:
    pool_ref = _pool_of(ref)
    if pool := view.get(pool_ref, CONTEXT) if pool_ref else None:
        view.get(pool, DECLARATION)
    if pool is None or not opted_in(pool, NODE_PROXY):
        if not own_mark(existing, NAME):
            return None
        message = "the pool no longer asks for it, so its nodes reboot"
        disruption = Disruption("delete", "remove this MachineConfig from whatever creates it again")
        return Plan(Delete("ProxyRemoved", message, None if pool else pool_ref, disruption=disruption))
    if existing and not own_mark(existing, NAME):
        raise name_taken(ref)
    role = _role(pool)
    files = or_none(lambda: config_files(existing.at("spec", "config") or {})) if existing else None
    with refusing(pool.ref, "node configuration"):
        values = _present_values(
            view, lambda held: (files or {}).get(ENVIRONMENT_PATH) == environment_file(_environment(held))
        )
        environment = environment_file(_environment(values))
        drop_ins = [ignition.DropIn(f"{unit}.service", DROP_IN_NAME, DROP_IN) for unit in UNITS]
        file = ignition.File(ENVIRONMENT_PATH, environment, 0o600)
        config = ignition.ignition_config(IGNITION_VERSION, [file], drop_ins)
        spec = ignition.machine_config(ref.name, role, config)["spec"]
    remedy = "have whatever changes or deletes this MachineConfig leave it alone"
    message = "the node services follow the present Proxy, so the pool's nodes reboot"
    disruption = Disruption(f"{role} {environment.decode()}", remedy)
    fields = {"metadata": {"labels": {ROLE_LABEL: role}}, "spec": spec}
    change = Own("ProxyUpdated", message, fields, Permit.PLATFORM, disruption=disruption)
    plan = _by_pools(view, existing) if view.look and existing else Plan()
    symptom = plans.Symptom("it differs from the present proxy settings")
    return replace(plan, change=change, symptom=symptom, warnings=_overruled(view))


def _role(pool: KubeObject) -> str:
    """The role that this pool selects as its own. Another pool's would reboot nodes that did not opt in."""
    written = pool.at("spec", "machineConfigSelector") or {}
    with refusing(pool.ref, "spec.machineConfigSelector"):
        selector = selector_from_object(written)
    named = {value for each in selector.requirements if each.key == ROLE_LABEL for value in each.values}
    for role in [pool.ref.name, *sorted(named - {"", "worker", "master"})]:
        if written and selector.matches({ROLE_LABEL: role, marks.MANAGED: NAME}):
            return role
    cause = f"spec.machineConfigSelector selects no {ROLE_LABEL} of the pool's own"
    raise Refusal(pool.ref, Reason.NO_ROLE, cause)


def _environment(values: ProxyValues) -> dict[str, str]:
    """An empty value is assigned too, or an old one would show through."""
    return {"HTTP_PROXY": values.http, "HTTPS_PROXY": values.https, "NO_PROXY": values.no_proxy}


def _present_values(view: View, target_holds: Callable[[ProxyValues], bool]) -> ProxyValues:
    served = [ref for ref in (CLUSTER_PROXY, _OWN_PROXY) if view.serves(ref.kind)]
    proxy = next(filter(None, (view.get(ref, CONTEXT) for ref in served)), None)
    if proxy is None:
        missing = (served or [_OWN_PROXY])[0]
        view.get(missing)
        cause = "it does not exist, which is not the same as having no proxy"
        raise Refusal(missing, Reason.SOURCE_MISSING, cause)
    view.get(proxy)
    computed = proxy.ref == CLUSTER_PROXY and view.serves(kinds.NETWORK_OPERATOR)
    with refusing(proxy.ref, "spec", Reason.BAD_PROXY):
        spec = proxies.proxy_values(proxy.at("spec") or {})
        proxies.validate_spec(spec)
    if (view.policy[PROXY_FROM] or ("status" if computed else "spec")) == "spec":
        values = _from_spec(view, proxy.ref, spec)
        # OpenShift's values stay the operator's own. A target that lacks only `::1` gets it with its next change,
        # since adding it restarts pods or reboots nodes.
        stays = proxy.ref == CLUSTER_PROXY or target_holds(values)
        return values if stays else proxies.with_ipv6_loopback(values)
    with refusing(proxy.ref, "status", Reason.BAD_PROXY):
        status = proxies.proxy_values(proxy.at("status") or {})
    if not proxies.status_follows_spec(status, spec):
        message = f"the status of {proxy.ref} has not been computed from its spec yet"
        raise Waiting(Reason.STATUS_BEHIND, message, proxy.ref)
    return status


def _from_spec(view: View, proxy: Ref, spec: ProxyValues) -> ProxyValues:
    found = view.get_all(ref for ref in _SPEC_INPUTS if view.serves(ref.kind))
    infrastructure, network, install = (found.get(ref) for ref in _SPEC_INPUTS)
    with refusing(_INSTALL_CONFIG, "key install-config"):
        raw = install.data.get("install-config") if install else None
        install_config = decode_text(raw) if raw else None
    with refusing(proxy, "NO_PROXY cannot be built", Reason.BAD_PROXY):
        return proxies.effective_proxy(
            spec,
            install_config=install_config,
            infrastructure=infrastructure.body if infrastructure else None,
            network=network.body if network else None,
            api_addresses=inputs.api_addresses(view),
        )


def _config_of(pool: Ref) -> Ref | None:
    return or_none(lambda: Ref(MACHINE_CONFIG, "", f"99-{pool.name}-unstale-proxy"))


def _pool_of(config: Ref) -> Ref | None:
    match = _CONFIG_NAME.fullmatch(config.name)
    return or_none(lambda: Ref(MACHINE_CONFIG_POOL, "", match[1])) if match else None


def _by_pools(view: Reader, config: KubeObject) -> Plan:
    """What the pools' own status says about their nodes."""
    pools = [pool for pool in view.list(MACHINE_CONFIG_POOL, role=EVIDENCE) if _selects(pool, config.labels)]
    behind = [
        f"{pool.ref} {why}"
        for pool in pools
        if pool.at("status", "configuration", "name") or pool.at("status", "machineCount")
        if (why := _why_behind(view, pool, config))
    ]
    if behind:
        return Plan(None, Reason.NODES_BEHIND, "; ".join(behind))
    return next((plans.without_status(pool.ref) for pool in pools if not pool.at("status")), Plan())


def _cost(pools: Sequence[KubeObject], labels: Mapping[str, str]) -> str:
    selecting = (pool for pool in pools if _selects(pool, labels))
    reached = [sized(pool.ref.name, pool.at("status", "machineCount")) for pool in selecting]
    return f"reboots the pools {', '.join(reached)}" if reached else "reboots no pool"


def _selects(pool: KubeObject, labels: Mapping[str, str]) -> bool:
    """The machine config operator takes an empty selector to match nothing."""
    selector = or_none(lambda: selector_from_object(pool.at("spec", "machineConfigSelector") or {}))
    return bool(selector and selector.requirements and selector.matches(labels))


def _why_behind(view: Reader, pool: KubeObject, config: KubeObject) -> str | None:
    total, updated = (pool.at("status", name) or 0 for name in ("machineCount", "updatedMachineCount"))
    if pool.at("status", "machineCount") == 0 or (updated >= total and _runs(view, pool, config)):
        return None
    if pool.condition("Degraded").get("status") == "True":
        return f"is degraded, with {updated} of {total} nodes updated"
    if pool.at("spec", "paused"):
        return "is paused, so its nodes keep what they have"
    return f"has updated {updated} of {total} nodes" if updated < total else "does not run these files yet"


def _runs(view: Reader, pool: KubeObject, config: KubeObject) -> bool:
    """Just after a write the pool still says that it is updated, so its rendered config is what counts."""
    name = str(pool.at("status", "configuration", "name") or "")
    ref = or_none(lambda: Ref(MACHINE_CONFIG, "", name))
    if rendered := view.get(ref, EVIDENCE) if ref else None:
        ours, running = (config_files(each.at("spec", "config") or {}) for each in (config, rendered))
        return ours.items() <= running.items()
    sources = [dig(each, "name") for each in dig_list(pool.body, "status", "configuration", "source")]
    return config.ref.name in sources and pool.at("spec", "configuration", "name") in (None, name)


HANDLER = Proxy()
