"""Whether a workload has opted in: by our label, by the annotations of Reloader or Wave, or through its namespace.

For `check --compat` it also names the peers' annotations that have no effect here, and what is lost with each.
"""

from collections.abc import Collection, Iterator

from msgspec.structs import replace

from unstale.contract.handler import Peer
from unstale.contract.inputs import is_true, or_none
from unstale.contract.policy import Policy
from unstale.contract.view import Scanner
from unstale.formats.pod_templates import bundle_uses, provider_classes
from unstale.formats.values import parse_bool
from unstale.handlers.rollout import keys, reloader, wave
from unstale.handlers.rollout.reloader import DOMAIN
from unstale.handlers.rollout.request import RolloutRequest, for_everything, tuned
from unstale.model.errors import BadValue
from unstale.model.kinds import (
    ARGO_ROLLOUT,
    CRON_JOB,
    DAEMON_SET,
    DATA_KINDS,
    DEPLOYMENT,
    JOB,
    KNATIVE_SERVICE,
    NAMESPACE,
    PROVIDER_CLASS,
    STATEFUL_SET,
    WORKLOAD_KINDS,
)
from unstale.model.marks import INSTALLATION
from unstale.model.objects import KubeObject
from unstale.model.refs import Ref

_NAME = "app.kubernetes.io/name"
_OVERRULED = (
    f"beside the label {keys.ROLLOUT}, Reloader's and Wave's annotations have no effect; "
    f"move what they say to {keys.ALSO}, {keys.EXCEPT} and {keys.SETTLE}, and remove them"
)
Loss = tuple[str, str]

_AUTO = {reloader.AUTO, *reloader.AUTOMATIC.values()}
_NAMING = {*reloader.NAMING.values()}
_TUNING = {reloader.SEARCH, reloader.PAUSE_PERIOD, *reloader.EXCLUDING.values()}
# Reloader's own notes, and what only has an effect on an input.
_INERT = {f"{DOMAIN}/last-reloaded-from", reloader.PAUSED_AT, reloader.MATCH, reloader.IGNORE}
_EXTRAS = {f"{wave.PREFIX}extra-{kind.plural}" for kind in DATA_KINDS}
_OF_WAVE = {wave.OPT_IN, wave.REAL_SCHEDULER, f"{wave.PREFIX}config-hash", *_EXTRAS}
_UNKNOWN = "Unstale does not know it, so whatever it did stops"
_BY_REFERENCE = "with a workloadRef the Deployment's template is edited, so a change takes every step"
_NO_RERUN = f"a Job is never run again; use a suspended CronJob with {keys.RUN_ON_CHANGE}"
_REPLACED = (
    f"the label {keys.ROLLOUT} replaces it; say the same in {keys.ALSO}, {keys.EXCEPT} or {keys.SETTLE}"
)


def rollout_request(
    workload: KubeObject, policy: Policy, namespace: KubeObject | None = None
) -> RolloutRequest | None:
    """None if it has not opted in, by itself or through its namespace."""
    said = namespace and (namespace.labels.get(keys.ROLLOUT), *map(namespace.annotations.get, keys.TIMING))
    return workload.once(("rollout request", policy, said), lambda: _request(workload, policy, namespace))


def _request(workload: KubeObject, policy: Policy, namespace: KubeObject | None) -> RolloutRequest | None:
    label = label_on(workload)
    if label is False:
        return None
    covered = label is None and covers(policy, namespace) and not _is_unstale(workload, policy)
    request = reloader.request(workload, auto_all=covered) if "reloader" in policy.compat else None
    if "wave" in policy.compat:
        request = wave.request(workload, request)
    if label or (covered and not request and "reloader" not in policy.compat):
        request = replace(for_everything(workload), warnings=(_OVERRULED,) if request else ())
    elif covered and request:
        request = replace(request, bundles=bundle_uses(workload))
    if request and "reloader" in policy.compat and reloader.in_place(workload):
        request = replace(request, in_place=True)
    return tuned(workload, request, policy, namespace) if request else None


def widest_request(workload: KubeObject, policy: Policy) -> RolloutRequest | None:
    """For one that has not opted in: it reads no more than this if its Namespace opts in for it."""
    if label_on(workload) is False or _is_unstale(workload, policy):
        return None
    return tuned(workload, for_everything(workload), policy, None)


def label_on(found: KubeObject) -> bool | None:
    try:
        return parse_bool(found.labels[keys.ROLLOUT]) if keys.ROLLOUT in found.labels else None
    except BadValue as error:
        where = " (on the Namespace)" if found.ref.kind == NAMESPACE else ""
        raise BadValue(f"label {keys.ROLLOUT}: {error}{where}") from None


def covers(policy: Policy, namespace: KubeObject | None) -> bool:
    """Whether the workloads of this Namespace take part unless they say otherwise."""
    if namespace is None:
        return False
    label = label_on(namespace)
    return policy[keys.NAMESPACES].matches(namespace.ref.name) if label is None else label


def _is_unstale(workload: KubeObject, policy: Policy) -> bool:
    on_pods = workload.at("spec", "template", "metadata", "labels", _NAME)
    is_labelled = INSTALLATION in workload.labels or "unstale" in (workload.labels.get(_NAME), on_pods)
    return workload.ref.namespace == policy.home and is_labelled


def workload_selector(policy: Policy, namespace: KubeObject | None = None) -> str:
    """Finds all that may have opted in. The API server cannot select on a peer's annotations."""
    if {"reloader", "wave"} & set(policy.compat):
        return ""
    return keys.ROLLOUT if or_none(lambda: covers(policy, namespace)) is False else ""


def _peer(name: str) -> Peer:
    def is_asked_by(found: KubeObject) -> bool:
        ask = reloader.request if name == "reloader" else wave.request
        return found.ref.kind in WORKLOAD_KINDS and or_none(lambda: ask(found)) is not None

    def overlap(view: Scanner, arguments: Collection[str], opt_in_labels: Collection[str]) -> Iterator[Ref]:
        # Neither peer restarts a Knative Service.
        kinds = [
            kind for kind in WORKLOAD_KINDS if kind != KNATIVE_SERVICE and "rollout" in view.policy.functions
        ]
        for found in view.scan(kinds, labels=keys.ROLLOUT):
            by_flag = name == "reloader" and reloader.covered_by_flag(found, arguments)
            if is_true(found.labels[keys.ROLLOUT]) and (by_flag or is_asked_by(found)):
                yield found.ref

    if name == "wave":
        return Peer(name, name, overlap, is_asked_by, of_wave, wave.KINDS)
    kinds = (DEPLOYMENT, STATEFUL_SET, DAEMON_SET, ARGO_ROLLOUT, CRON_JOB, JOB)
    return Peer(name, name, overlap, is_asked_by, of_reloader, kinds)


def of_reloader(found: KubeObject) -> Iterator[Loss]:
    said = {**reloader.template_annotations(found), **found.annotations}
    for key in sorted(said):
        if key.partition("/")[0].endswith(DOMAIN) and (loss := _reloaders(found, key, said[key])):
            yield key, loss


def _reloaders(found: KubeObject, key: str, value: str) -> str | None:
    if key == reloader.STRATEGY:
        by_reference = value == "restart" and found.at("spec", "workloadRef")
        return _BY_REFERENCE if by_reference else None
    if key not in {*_AUTO, *_NAMING, *_TUNING}:
        return None if key in _INERT else _UNKNOWN
    if found.ref.kind in (CRON_JOB, JOB):
        return _of_jobs(found, key, value)
    if is_true(found.labels.get(keys.ROLLOUT)):
        return None if key in _AUTO else _REPLACED
    request = or_none(lambda: reloader.request(found))
    if request and key == reloader.SEARCH and set(provider_classes(found)) - set(request.classes):
        return f"match is not read on a SecretProviderClass; name that in {reloader.NAMING[PROVIDER_CLASS]}"
    if request and key == reloader.NAMING[PROVIDER_CLASS] and value.strip() and not request.classes:
        return "only a SecretProviderClass that its pods mount is followed"
    return next((why for each, why in request.skipped if each == key), None) if request else None


def _of_jobs(found: KubeObject, key: str, value: str) -> str | None:
    asks = value.strip() if key in _NAMING else key in {*_AUTO, reloader.SEARCH} and value in reloader.GO_TRUE
    if found.ref.kind == JOB:
        # One that a CronJob started has that one's annotations.
        alone = not found.at("metadata", "ownerReferences")
        return _NO_RERUN if asks and alone else None
    if not is_true(found.labels.get(keys.RUN_ON_CHANGE)):
        return f"it starts no Job; for that, label the CronJob {keys.RUN_ON_CHANGE}=true" if asks else None
    return None if key in _AUTO else f"say the same in {keys.ALSO} or {keys.EXCEPT}"


def of_wave(found: KubeObject) -> Iterator[Loss]:
    for key, value in sorted(found.annotations.items()):
        if key.startswith(wave.PREFIX) and key not in _OF_WAVE:
            yield key, _UNKNOWN
        elif key in _EXTRAS and value.strip() and (request := or_none(lambda: wave.request(found))):
            if is_true(found.labels.get(keys.ROLLOUT)):
                yield key, _REPLACED
            else:
                yield from (each for each in request.skipped if each[0] == key)


PEERS = (_peer("reloader"), _peer("wave"))
