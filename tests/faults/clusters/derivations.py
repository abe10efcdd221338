"""`derivation`: alone, with its status, and between a source and a workload."""

from tests.faults.clusters import parts
from tests.faults.clusters.parts import VALUES, holder, text_in
from tests.faults.clusters.workloads import CONFIG, CONFIG_EDITS, WEB, workload, workload_link
from tests.support.derivations import conditions, named
from tests.support.promise import AS_IT_IS, Broken, Link, Setting
from unstale.local import samples
from unstale.model.kinds import CONFIG_MAP, DERIVATION
from unstale.model.refs import Ref

APP, DERIVED = Ref(DERIVATION, "shop", "app"), Ref(CONFIG_MAP, "shop", "derived")
TEMPLATE = "{{ config.value }}"
DECLARED = samples.derivation(
    "shop", APP.name, {"config": named(CONFIG)}, named(DERIVED), {"value": TEMPLATE}
)


def derivation():
    def wanted(store):
        if (found := store.get(APP)) is None:
            return None
        template, value = found.at("spec", "data", "value"), text_in(store.get(CONFIG))
        return AS_IT_IS if value is None else template.replace(TEMPLATE, value)

    def status_is_true(store):
        if (found := store.get(APP)) and conditions(found)[0] != bool(store.get(CONFIG)):
            raise Broken(f"stale: {APP} has the status {conditions(found)}")

    edits = {
        **CONFIG_EDITS,
        "rewrite": parts.patch(APP, {"spec": {"data": {"value": f"{TEMPLATE}!"}}}),
        "delete": parts.delete(CONFIG),
        "create": parts.create(holder(CONFIG, {"value": VALUES[-1]})),
        "out": parts.delete(APP),
        "in": parts.create(DECLARED),
        "damage": parts.put(DERIVED, {"value": "damaged"}),
        "remove": parts.delete(DERIVED),
    }
    objects = [*parts.namespaces("shop"), holder(CONFIG, {"value": "A"}), DECLARED]
    return Setting(
        objects, [Link(DERIVED, wanted, text_in)], edits, kinds=(DERIVATION,), in_the_end=status_is_true
    )


def derived_chain():
    """A workload mounts a ConfigMap and what is derived from it. It may only see them agree."""

    def value(store):
        return text_in(store.get(CONFIG))

    return Setting(
        [*parts.namespaces("shop"), holder(CONFIG, {"value": "A"}), DECLARED],
        [Link(DERIVED, value, text_in), workload_link(WEB, lambda store: value(store) * 2)],
        {**CONFIG_EDITS, "touch": parts.touch(WEB), "damage": parts.put(DERIVED, {"value": "damaged"})},
        kinds=(DERIVATION,),
        later=[workload(WEB, CONFIG, DERIVED)],
        relayed=(APP, DERIVED),
    )


SETTINGS = {"derivation": derivation(), "derived-chain": derived_chain()}
