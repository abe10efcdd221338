"""`rollout`: alone, at the end of a chain, and under a cap."""

import json
from dataclasses import replace

from tests.faults.clusters import copies, parts
from tests.faults.clusters.parts import CA_KEY, CAS, HOME, VALUES, cas_in, holder, text_in
from tests.support import marks
from tests.support.promise import AS_IT_IS, Broken, Link, Setting
from tests.support.workloads import volume
from unstale.contract.versions import snapshot_ref
from unstale.engine.digest_key import key_ref, keyed_digest
from unstale.formats.pem import parse_certificates, render_bundle
from unstale.local import samples
from unstale.model.digests import digest
from unstale.model.kinds import CONFIG_MAP, DEPLOYMENT, SECRET, STATEFUL_SET
from unstale.model.refs import Ref

CONFIG, PASSWORD = Ref(CONFIG_MAP, "shop", "config"), Ref(SECRET, "shop", "password")
WEB, API, JOBS = (Ref(DEPLOYMENT, "shop", name) for name in ("web", "api", "jobs"))
BUNDLE_COPY = Ref(CONFIG_MAP, "shop", "bundle-copy")
OPERATOR = {"apiVersion": "example.test/v1", "kind": "App", "name": "web", "uid": "1", "controller": True}
# What each digest in a workload's record stands for.
_VALUES = {
    **{digest("value", value): value for value in VALUES},
    **{digest(CA_KEY, render_bundle(parse_certificates(pem.encode()))): name for name, pem in CAS.items()},
    **{keyed_digest(b"k" * 32, "shop", PASSWORD.name, "value", value): value for value in VALUES},
}


def workload(ref, *inputs, annotations=None):
    volumes = [volume(each.kind, each.name) for each in inputs]
    labels = {marks.ROLLOUT: "true"}
    return samples.workload(
        ref.kind, ref.namespace, ref.name, volumes=volumes, labels=labels, annotations=annotations
    )


def marker(found):
    annotations = found.at("spec", "template", "metadata", "annotations") or {}
    return annotations.get(marks.RESTARTED_FOR) or annotations.get("kubectl.kubernetes.io/restartedAt")


def _recorded(found):
    return _values_in(found.annotations.get(marks.INPUTS, "{}"))


def _values_in(record):
    inputs = json.loads(record).get("inputs", {})
    return "".join(_VALUES.get(inputs[name], "?") for name in sorted(inputs)) or None


def workload_link(ref, content):
    def wanted(store):
        found = store.get(ref)
        return (content(store) or AS_IT_IS) if found and marks.ROLLOUT in found.labels else None

    return Link(ref, wanted, _recorded, marker, baseline=True)


def _config(store):
    return text_in(store.get(CONFIG))


CONFIG_EDITS = {value: parts.put(CONFIG, {"value": value}) for value in VALUES}


def rollout(source=CONFIG, annotations=None, ref=WEB, owners=None):
    manifest = workload(ref, source, annotations=annotations)
    manifest["metadata"] |= {"ownerReferences": owners} if owners else {}
    edits = {
        **{value: parts.put(source, {"value": value}) for value in VALUES},
        **parts.opting(ref, marks.ROLLOUT),
        "delete": parts.delete(source),
        "create": parts.create(holder(source, {"value": "C"})),
        "touch": parts.touch(ref),
        "remove": parts.delete(ref),
        "restore": parts.create(manifest),
        "status": lambda admin: admin.set_status(ref, {"replicas": 1}),
    }
    objects = [*parts.namespaces("shop"), parts.DIGEST_KEY, holder(source, {"value": "A"}), manifest]
    link = workload_link(ref, lambda store: text_in(store.get(source)))
    return Setting(objects, [link], edits, unannounced=("status",), timers=bool(annotations))


def operated():
    """Its record is in a ledger, and can take back a restart that is on its way. So its pods are what is judged."""

    def last_noted(store):
        [ledger] = (store.get(ref) for ref in store.objects if "-records-" in ref.name)
        entry = json.loads(ledger.data["ledger"])["entries"][str(WEB)]
        return _values_in(entry.get("next", entry["record"]))

    def start_pods(store, admin):
        if rolling(found := store.get(WEB)):
            # A known limit: they start during an edit that Unstale has not seen, and it is taken back in time.
            excused = _recorded(found) if _recorded(found) == last_noted(store) else None
            admin.set_status(
                WEB, {"rolledOut": marker(found), "podsHave": _config(store), "excused": excused}
            )

    def pods_are_fresh(store):
        status = store.get(WEB).at("status") or {}
        if _config(store) not in (status.get("podsHave", "A"), status.get("excused")):
            raise Broken(f"stale: the pods of {WEB} do not have {_config(store)}")

    setting = rollout(owners=[OPERATOR])
    links = [replace(link, trigger=None) for link in setting.links]
    edits = CONFIG_EDITS | {"touch": parts.touch(WEB)}
    return replace(setting, links=links, edits=edits, controllers=[start_pods], in_the_end=pods_are_fresh)


def upgrade():
    """A deploy tool edits the input and the template. The image's tag is the value that its pods started with."""

    def as_helm(ref, patch):
        def edit(admin):
            path = f"/{'apis' if ref.kind.group else 'api'}/{ref.kind.api_version}/namespaces/shop"
            path += f"/{ref.kind.plural}/{ref.name}"
            admin.cluster.api.request("PATCH", path, {"fieldManager": "helm"}, patch(admin))

        return edit

    def new_image(admin):
        image = f"app-{admin.get(WEB).version}:{text_in(admin.get(CONFIG))}"
        return {"spec": {"template": {"spec": {"containers": [container | {"image": image}]}}}}

    def pods_have_what_is_recorded(before, after):
        old, new = before.get(WEB), after.get(WEB)
        started_with = new.at("spec", "template", "spec", "containers")[0]["image"].rpartition(":")[2]
        if _recorded(old) != _recorded(new) != started_with and marker(old) == marker(new):
            raise Broken(f"missed restart: {WEB} has {started_with}, and records {_recorded(new)}")

    [container] = workload(WEB, CONFIG)["spec"]["template"]["spec"]["containers"]
    edits = {
        value: as_helm(CONFIG, lambda admin, value=value: {"data": {"value": value}}) for value in VALUES
    }
    edits |= {"image": as_helm(WEB, new_image), "by-hand": CONFIG_EDITS["C"], "touch": parts.touch(WEB)}
    setting = rollout()
    links = [replace(link, trigger=None) for link in setting.links]
    return replace(
        setting, links=links, edits=edits, always=pods_have_what_is_recorded, timers=True, dated=True
    )


def first_secret():
    """No digest key exists yet, and two workloads need one at once."""

    def same_key(store):
        if key := store.get(key_ref(HOME)):
            wanted = keyed_digest(key.data["key"], "shop", PASSWORD.name, "value", "A")
        for found in filter(None, map(store.get, (WEB, API))):
            if marker(found) or not key or wanted not in found.annotations.get(marks.INPUTS, ""):
                raise Broken(f"stale: {found.ref} was restarted, or has no digest under the stored key")

    edits = {ref.name: parts.create(workload(ref, PASSWORD)) for ref in (WEB, API)}
    return Setting(
        [*parts.namespaces("shop"), holder(PASSWORD, {"value": "A"})], [], edits, in_the_end=same_key
    )


def chain():
    """A CA feeds a bundle, the bundle is mirrored, and a workload mounts both. It may only see them agree."""
    mirrored = {marks.TO: "shop", marks.AS: BUNDLE_COPY.name}
    objects = [
        *parts.namespaces("shop"),
        copies.ca_source("A"),
        copies.bundle_target(copies.BUNDLE, {marks.MIRROR: "true"}, mirrored),
    ]
    web = workload(WEB, copies.BUNDLE, BUNDLE_COPY)
    links = [
        copies.bundle_link(copies.BUNDLE),
        Link(BUNDLE_COPY, copies.supplied, cas_in),
        workload_link(WEB, lambda store: copies.supplied(store) * 2),
    ]
    edits = {
        **copies.CA_EDITS,
        "touch": parts.touch(WEB),
        "damage": parts.put(BUNDLE_COPY, {CA_KEY: CAS["Y"]}),
        "remove": parts.delete(BUNDLE_COPY),
    }
    return Setting(objects, links, edits, relayed=(copies.BUNDLE, BUNDLE_COPY), later=[web])


def rolling(found):
    return bool(found) and marker(found) != found.at("status", "rolledOut")


def _controller(ref):
    def finish_rollout(store, admin):
        if rolling(found := store.get(ref)):
            pods = dict.fromkeys(("replicas", "updatedReplicas", "availableReplicas"), 1)
            seen = {"observedGeneration": found.at("metadata", "generation"), "rolledOut": marker(found)}
            admin.set_status(ref, pods | seen)

    finish_rollout.__name__ += f" of {ref.name}"
    return finish_rollout


def queue(cap, *refs):
    def within_the_cap(before, after):
        if sum(rolling(after.get(ref)) for ref in refs) > cap:
            raise Broken(f"over the cap: more than {cap} rollouts are in progress")

    objects = [
        *parts.namespaces("shop"),
        samples.config_map(HOME, marks.POLICY_NAME, {"max-rollouts": str(cap)}),
        holder(CONFIG, {"value": "A"}),
        *(workload(ref, CONFIG) for ref in refs),
    ]
    edits = {**CONFIG_EDITS, "remove": parts.delete(WEB), "restore": parts.create(workload(WEB, CONFIG))}
    links = [workload_link(ref, _config) for ref in refs]
    controllers = [_controller(ref) for ref in refs]
    return Setting(objects, links, edits, controllers=controllers, always=within_the_cap)


def full_queue():
    """No rollout ever finishes, which leaves few enough schedules to try all, with replicas racing for the place."""

    def place_is_used(store):
        if _config(store) != "A" and not any(rolling(store.get(ref)) for ref in (WEB, API)):
            raise Broken("stale: the place is free, and nothing restarts")

    setting = queue(1, WEB, API)
    links = [replace(link, binding=lambda store: False) for link in setting.links]
    edits = {"B": CONFIG_EDITS["B"], **{ref.name: parts.touch(ref) for ref in (WEB, API)}}
    return replace(setting, links=links, edits=edits, controllers=[], in_the_end=place_is_used)


def staged():
    """The copy in `shop` may only get a value that the workload in `staging` has run."""
    source, canary = Ref(CONFIG_MAP, HOME, CONFIG.name), Ref(DEPLOYMENT, "staging", "web")
    first = Ref(CONFIG_MAP, "staging", CONFIG.name)

    def run_pods(store, admin):
        found = store.get(canary)
        if found and (generation := found.at("metadata", "generation")) != found.at(
            "status", "observedGeneration"
        ):
            pods = dict.fromkeys(("replicas", "updatedReplicas", "availableReplicas"), 1)
            ran = sorted({*(found.at("status", "ran") or "A"), _recorded(found) or "A"})
            admin.set_status(canary, pods | {"observedGeneration": generation, "ran": "".join(ran)})

    def only_what_has_run(before, after):
        if (value := _config(after)) and value not in (after.get(canary).at("status", "ran") or "A"):
            raise Broken(f"not staged: {CONFIG} has {value}, which {canary} has never run")

    def value(store):
        return text_in(store.get(source))

    offer = {
        "labels": {marks.MIRROR: "true"},
        "annotations": {marks.TO: "staging, shop", marks.FIRST: "staging"},
    }
    edits = {each: parts.put(source, {"value": each}) for each in VALUES}
    return Setting(
        [*parts.namespaces("staging", "shop"), holder(source, {"value": "A"}, **offer)],
        [Link(first, value, text_in), Link(CONFIG, value, text_in), workload_link(canary, value)],
        edits | {"touch": parts.touch(canary)},
        later=[workload(canary, first)],
        relayed=(first, snapshot_ref(source)),
        controllers=[run_pods],
        always=lambda before, after: after.get(canary) and only_what_has_run(before, after),
        timers=True,
        dated=True,
    )


SETTINGS = {
    "rollout": rollout(),
    "secret-rollout": rollout(PASSWORD),
    "settle": rollout(annotations={marks.SETTLE: "1m"}),
    "stateful": rollout(ref=Ref(STATEFUL_SET, "shop", "db")),
    "operator": operated(),
    "upgrade": upgrade(),
    "staged": staged(),
    "first-secret": first_secret(),
    "chain": chain(),
    "queue": queue(1, WEB, API),
    "full-queue": full_queue(),
    "long-queue": queue(2, WEB, API, JOBS),
}
