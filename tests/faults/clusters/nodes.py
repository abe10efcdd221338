"""`proxy` and `hosted-trust`, whose writes reboot nodes."""

import re
from functools import cache

import orjson
import yaml

from tests.faults.clusters import parts
from tests.faults.clusters.parts import CA_KEY, CAS, VALUES, cas_in, holder, text_in
from tests.support import marks
from tests.support.promise import AS_IT_IS, Link, Setting
from unstale.formats.ignition import config_files
from unstale.local import samples
from unstale.local.scenes import openshift
from unstale.local.scenes.hosted_trust import ANCHOR
from unstale.model import kinds
from unstale.model.refs import Ref

PROXY = Ref(kinds.PROXY, "", "cluster")
POOL = Ref(kinds.MACHINE_CONFIG_POOL, "", "worker")
MACHINE_CONFIG = Ref(kinds.MACHINE_CONFIG, "", "99-worker-unstale-proxy")
VARIABLES = Ref(kinds.CONFIG_MAP, "shop", "proxy")
GUEST = Ref(kinds.HOSTED_CLUSTER, "clusters", "guest")
NODE_POOL = Ref(kinds.NODE_POOL, "clusters", "workers")
NODE_CONFIG, CA1, CA2 = (
    Ref(kinds.CONFIG_MAP, "clusters", name) for name in ("guest-unstale-trust", "ca1", "ca2")
)


def _proxy(value):
    return samples.build(
        kinds.PROXY, "", "cluster", spec={"httpProxy": f"http://{value.lower()}.example.test"}
    )


def _proxy_named_in(text):
    return text and re.search(r"http://(\w)\.example", text)[1].upper()


def _present_proxy(store):
    found = store.get(PROXY)
    return _proxy_named_in(found.at("spec", "httpProxy")) if found else AS_IT_IS


def _proxy_setting(objects, link, edits):
    address = samples.build(kinds.SERVICE, "default", "kubernetes", spec={"clusterIP": "10.0.0.1"})
    edits = {
        **{value: parts.patch(PROXY, {"spec": _proxy(value)["spec"]}) for value in VALUES},
        "delete": parts.delete(PROXY),
        "create": parts.create(_proxy("C")),
        **edits,
    }
    served = (kinds.PROXY, kinds.MACHINE_CONFIG_POOL, kinds.MACHINE_CONFIG)
    return Setting(
        [*parts.namespaces("default", "shop"), address, _proxy("A"), *objects], [link], edits, served
    )


def node_proxy():
    def held(found):
        return _proxy_named_in(b"".join(config_files(found.at("spec", "config")).values()).decode())

    link = Link(
        MACHINE_CONFIG,
        lambda store: _present_proxy(store) if marks.NODE_PROXY in store.get(POOL).labels else None,
        held,
        lambda found: orjson.dumps(found.at("spec")),
    )
    edits = {
        **parts.opting(POOL, marks.NODE_PROXY),
        "touch": parts.touch(POOL),
        "remove": parts.delete(MACHINE_CONFIG),
    }
    return _proxy_setting([openshift.machine_config_pool("worker")], link, edits)


def proxy_variables():
    link = Link(
        VARIABLES,
        lambda store: (
            _present_proxy(store) if marks.INJECT_PROXY in store.get(VARIABLES).labels else AS_IT_IS
        ),
        lambda found: _proxy_named_in(text_in(found, "HTTP_PROXY")),
    )
    edits = {
        **parts.opting(VARIABLES, marks.INJECT_PROXY),
        "damage": parts.put(VARIABLES, {"HTTP_PROXY": "http://z.example.test"}),
    }
    return _proxy_setting([holder(VARIABLES, labels={marks.INJECT_PROXY: "true"})], link, edits)


@cache
def _anchored(manifest):
    return parts.ca_names(config_files(yaml.safe_load(manifest)["spec"]["config"])[ANCHOR])


def hosted_trust():
    def opted_in(store):
        return marks.HOSTED_TRUST in store.get(GUEST).labels

    def listed(found):
        return bool(found.at("spec", "config"))

    def wanted(store):
        if not opted_in(store):
            return None
        name = store.get(GUEST).at("spec", "additionalTrustBundle", "name")
        return cas_in(store.get(Ref(kinds.CONFIG_MAP, "clusters", name))) or AS_IT_IS

    def use(ref):
        return parts.patch(GUEST, {"spec": {"additionalTrustBundle": {"name": ref.name}}})

    objects = [
        *parts.namespaces("clusters"),
        parts.DIGEST_KEY,
        holder(CA1, {CA_KEY: CAS["A"]}),
        holder(CA2, {CA_KEY: CAS["X"]}),
        openshift.hosted_cluster("clusters", GUEST.name, CA1.name),
        openshift.node_pool("clusters", NODE_POOL.name, GUEST.name, "Replace"),
    ]
    links = [
        Link(
            NODE_CONFIG,
            wanted,
            lambda found: _anchored(found.data["config"]),
            lambda found: found.data["config"],
        ),
        Link(NODE_POOL, opted_in, listed, lambda found: found.at("spec", "config")),
    ]
    edits = {
        **{value: parts.put(CA1, {CA_KEY: CAS[value]}) for value in VALUES},
        **parts.opting(GUEST, marks.HOSTED_TRUST),
        "ca1": use(CA1),
        "ca2": use(CA2),
        "scale": lambda admin: admin.patch(
            NODE_POOL, {"spec": {"replicas": int(admin.get(NODE_POOL).version)}}
        ),
        **{f"ca2={value}": parts.put(CA2, {CA_KEY: CAS[value]}) for value in "AB"},
        "remove": parts.delete(NODE_CONFIG),
    }
    return Setting(objects, links, edits, (kinds.HOSTED_CLUSTER, kinds.NODE_POOL))


SETTINGS = {"node-proxy": node_proxy(), "proxy-variables": proxy_variables(), "hosted-trust": hosted_trust()}
