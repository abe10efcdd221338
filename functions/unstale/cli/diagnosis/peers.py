"""Whether Reloader, Wave, Reflector or trust-manager is set to write what we write."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from unstale.cli.diagnosis.findings import Finding, failure, ok, some, warning
from unstale.cli.diagnosis.installation import Installation
from unstale.cluster.client import Query
from unstale.contract.inputs import BUNDLE_KEY
from unstale.declarations.peers import reflector, reloader, wave
from unstale.model import marks
from unstale.model.errors import Denied
from unstale.model.kinds import DATA_KINDS, DEPLOYMENT, KNATIVE_SERVICE, SECRET, WORKLOAD_KINDS, Kind
from unstale.model.objects import KubeObject
from unstale.model.refs import Ref

BUNDLE = Kind("trust.cert-manager.io", "Bundle", "v1alpha1", "bundles", namespaced=False)

# The last part of an image's name, which a mirror registry keeps.
_IMAGES = {
    "reloader": "reloader",
    "wave": "wave",
    "kubernetes-reflector": "reflector",
    "trust-manager": "trust-manager",
}
_BUNDLE_LABEL = "trust.cert-manager.io/bundle"
_INJECTED = (marks.INJECT_TRUSTED_CA, marks.INJECT_BUNDLE, marks.INJECT_PROXY)
_FUNCTION_OF = {"reloader": "rollout", "wave": "rollout", "reflector": "mirror"}


@dataclass
class _Running:
    deployments: list[Ref] = field(default_factory=list)
    arguments: list[str] = field(default_factory=list)


def check_peers(installation: Installation) -> Iterator[Finding]:
    try:
        running = _running_peers(installation)
    except Denied:
        yield warning(
            "you may not list Deployments everywhere, so other controllers were not looked for",
            "ask whether Reloader, Wave, Reflector or trust-manager runs in this cluster",
        )
        return
    for peer, found in running.items():
        who = f"{peer} ({some(found.deployments)})"
        if peer in installation.policy.compat and _FUNCTION_OF[peer] in installation.policy.functions:
            yield failure(
                f"{who} runs while the policy's compat follows its annotations too, so both act",
                f"scale it to zero, or remove {peer} from compat",
            )
        elif shared := list(_shared_with(installation, peer, found)):
            yield failure(
                f"{who} is set to write what Unstale writes: {some(shared)}",
                f"take each of these away from either {peer} or Unstale",
            )
        else:
            yield ok(f"{who} runs, and shares no object with Unstale")
    if not running:
        yield ok("no Reloader, Wave, Reflector or trust-manager is running")


def _running_peers(installation: Installation) -> dict[str, _Running]:
    running: dict[str, _Running] = {}
    for deployment in installation.cluster.list(Query(DEPLOYMENT)):
        for container in deployment.at("spec", "template", "spec", "containers"):
            image = re.split("[:@]", container["image"].rpartition("/")[2])[0]
            if image in _IMAGES and deployment.at("spec", "replicas"):
                found = running.setdefault(_IMAGES[image], _Running())
                found.deployments.append(deployment.ref)
                found.arguments += container.get("args") or ()
    return running


def _shared_with(installation: Installation, peer: str, found: _Running) -> Iterator[Ref]:
    if peer in ("reloader", "wave"):
        reloads_all = bool({"--auto-reload-all", "--auto-reload-all=true"} & set(found.arguments))
        for workload in _our_workloads(installation):
            if wave.request(workload, None) if peer == "wave" else _reloaded(workload, reloads_all):
                yield workload.ref
        return
    for kind in DATA_KINDS:
        if peer == "reflector":
            yield from (
                each.ref for each in installation.in_scope(kind, metadata_only=True) if _reflected(each)
            )
        else:
            targets = installation.in_scope(kind, _BUNDLE_LABEL, metadata_only=True)
            yield from (each.ref for each in targets if _bundled(installation, each))


def _our_workloads(installation: Installation) -> Iterator[KubeObject]:
    # Neither peer restarts a Knative Service.
    for kind in WORKLOAD_KINDS if "rollout" in installation.policy.functions else ():
        found = installation.in_scope(kind, marks.ROLLOUT) if kind != KNATIVE_SERVICE else ()
        yield from (each for each in found if _is_true(each.labels[marks.ROLLOUT]))


def _reloaded(workload: KubeObject, reloads_all: bool) -> bool:
    """Reloader's flag covers each workload that does not say otherwise."""
    in_template = workload.at("spec", "template", "metadata", "annotations") or {}
    decided = reloader.AUTO in workload.annotations or reloader.AUTO in in_template
    return reloader.request(workload) is not None or (reloads_all and not decided)


def _reflected(data: KubeObject) -> bool:
    if reflector.REFLECTS in data.annotations:
        return _kept_whole(data) or any(label in data.labels for label in _INJECTED)
    copies_itself = reflector.is_source(data) and _is_true(
        data.annotations.get(f"{reflector.AUTO}-enabled", "")
    )
    same_name = data.annotations.get(marks.AS, data.ref.name).strip() == data.ref.name
    return copies_itself and same_name and _is_true(data.labels.get(marks.MIRROR, ""))


def _bundled(installation: Installation, data: KubeObject) -> bool:
    """trust-manager owns single keys, so it can share an object with an injection under another key."""
    if _kept_whole(data):
        return True
    if marks.INJECT_BUNDLE not in data.labels and marks.INJECT_TRUSTED_CA not in data.labels:
        return False
    bundle = installation.cluster.get(Ref(BUNDLE, "", data.ref.name))
    if bundle is None:
        return False
    theirs = bundle.at("spec", "target", "secret" if data.ref.kind == SECRET else "configMap", "key")
    return bool(theirs == data.annotations.get(marks.BUNDLE_KEY, BUNDLE_KEY).strip())


def _kept_whole(data: KubeObject) -> bool:
    return marks.MANAGED in data.labels or marks.ACCEPT_FROM in data.annotations


def _is_true(text: str) -> bool:
    return text.strip().lower() == "true"
