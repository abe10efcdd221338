"""`mirror` and `trust`."""

from datetime import timedelta

from tests.faults.clusters import parts
from tests.faults.clusters.parts import CA_KEY, CAS, HOME, VALUES, cas_in, holder, text_in
from tests.support import marks
from tests.support.memory_api import START
from tests.support.promise import AS_IT_IS, Broken, Link, Setting
from unstale.local import samples
from unstale.model.kinds import CONFIG_MAP, PROXY, SECRET
from unstale.model.refs import Ref, namespace_ref

SOURCE, COPY = Ref(SECRET, "shop", "login"), Ref(SECRET, "team", "login")
CA, SECOND_CA = Ref(CONFIG_MAP, HOME, "ca"), Ref(SECRET, HOME, "second-ca")
BUNDLE, OVERLAPPING = Ref(CONFIG_MAP, "shop", "bundle"), Ref(CONFIG_MAP, "team", "bundle")
FEEDS = marks.BUNDLE_SOURCE_PREFIX + "corp"
MANAGED = Ref(CONFIG_MAP, "openshift-config-managed", "trusted-ca-bundle")
USER_CA = Ref(CONFIG_MAP, "openshift-config", "user-ca")


def mirror():
    def source(value):
        annotations = {marks.TO: "team", marks.PRUNE: "true"}
        return holder(SOURCE, {"value": value}, labels={marks.MIRROR: "true"}, annotations=annotations)

    def wanted(store):
        found, consents = store.get(SOURCE), marks.ACCEPT_FROM in store.get(team).annotations
        return text_in(found) if found and consents and marks.MIRROR in found.labels else None

    team = namespace_ref("team")
    accepting = samples.namespace("team", annotations={marks.ACCEPT_FROM: "shop"})
    edits = {
        **{value: parts.put(SOURCE, {"value": value}) for value in VALUES},
        **parts.opting(SOURCE, marks.MIRROR),
        "delete": parts.delete(SOURCE),
        "create": parts.create(source("C")),
        "withdraw": parts.annotate(team, marks.ACCEPT_FROM, None),
        "consent": parts.annotate(team, marks.ACCEPT_FROM, "shop"),
        "damage": parts.put(COPY, {"value": "damaged"}),
        "remove": parts.delete(COPY),
        "freeze": parts.patch(COPY, {"immutable": True}),
    }
    return Setting(
        [*parts.namespaces("shop"), parts.DIGEST_KEY, accepting, source("A")],
        [Link(COPY, wanted, text_in)],
        edits,
    )


def ca_source(value):
    return holder(CA, {"ca.crt": CAS[value]}, labels={FEEDS: "true"})


def bundle_target(ref, labels=None, annotations=None):
    return holder(ref, labels={marks.INJECT_BUNDLE: "corp", **(labels or {})}, annotations=annotations)


def supplied(store):
    sources = filter(None, map(store.get, (CA, SECOND_CA)))
    return "".join(cas_in(each, "ca.crt") for each in sources if FEEDS in each.labels)


def bundle_link(ref):
    def wanted(store):
        target = store.get(ref)
        return (target and marks.INJECT_BUNDLE in target.labels and supplied(store)) or AS_IT_IS

    return Link(ref, wanted, cas_in)


CA_EDITS = {value: parts.put(CA, {"ca.crt": CAS[value]}) for value in VALUES}


def bundle():
    second = holder(SECOND_CA, {"ca.crt": CAS["X"]}, labels={FEEDS: "true"})
    edits = {
        **CA_EDITS,
        **parts.opting(BUNDLE, marks.INJECT_BUNDLE, "corp"),
        "delete": parts.delete(CA),
        "create": parts.create(ca_source("C")),
        "leave": parts.label(CA, FEEDS, None),
        "join": parts.label(CA, FEEDS, "true"),
        "damage": parts.put(BUNDLE, {CA_KEY: CAS["Y"]}),
        "remove": parts.delete(BUNDLE),
        "restore": parts.create(bundle_target(BUNDLE)),
    }
    objects = [*parts.namespaces("shop"), ca_source("A"), second, bundle_target(BUNDLE)]
    return Setting(objects, [bundle_link(BUNDLE)], edits)


def overlap():
    def keeps_for_an_hour(before, after):
        old, new = (set(cas_in(each.get(OVERLAPPING))) for each in (before, after))
        if old - new and after.now < START + timedelta(hours=1):
            raise Broken(f"went back: {old - new} dropped within the overlap")

    def holds_only_the_present(store):
        if (held := cas_in(store.get(OVERLAPPING))) != supplied(store):
            raise Broken(f"stale: {OVERLAPPING} has {held}, not {supplied(store)}")

    target = bundle_target(OVERLAPPING, annotations={marks.OVERLAP: "1h"})
    return Setting(
        [*parts.namespaces("team"), ca_source("A"), target],
        [],
        {**CA_EDITS, "touch": parts.touch(OVERLAPPING)},
        always=keeps_for_an_hour,
        in_the_end=holds_only_the_present,
        timers=True,
    )


def injected():
    def wanted(store):
        target = store.get(BUNDLE)
        if not target or marks.INJECT_TRUSTED_CA not in target.labels:
            return AS_IT_IS
        return cas_in(store.get(MANAGED)) or "+" + cas_in(store.get(USER_CA))

    target = holder(BUNDLE, labels={marks.INJECT_TRUSTED_CA: "true"})
    objects = [
        *parts.namespaces("shop", MANAGED.namespace, USER_CA.namespace),
        samples.build(PROXY, "", "cluster", spec={"trustedCA": {"name": USER_CA.name}}),
        holder(USER_CA, {CA_KEY: CAS["X"]}),
        target,
    ]
    edits = {
        **{value: parts.put(MANAGED, {CA_KEY: CAS[value]}) for value in VALUES},
        **parts.opting(BUNDLE, marks.INJECT_TRUSTED_CA),
        "publish": parts.create(holder(MANAGED, {CA_KEY: CAS["A"]})),
        "Y": parts.put(USER_CA, {CA_KEY: CAS["Y"]}),
        "remove": parts.delete(BUNDLE),
        "restore": parts.create(target),
    }
    return Setting(objects, [Link(BUNDLE, wanted, cas_in)], edits, kinds=(PROXY,))


SETTINGS = {"mirror": mirror(), "bundle": bundle(), "overlap": overlap(), "injected": injected()}
