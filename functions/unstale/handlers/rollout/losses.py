"""For `check --compat`: the annotations of Reloader and Wave that have no effect here, and what is lost with each."""

from collections.abc import Iterator

from unstale.contract.annotations import is_true
from unstale.contract.inputs import or_none
from unstale.formats.pod_templates import provider_classes
from unstale.handlers.rollout import keys, reloader, wave
from unstale.handlers.rollout.reloader import DOMAIN, TYPES
from unstale.model.kinds import CRON_JOB, DATA_KINDS, JOB, PROVIDER_CLASS
from unstale.model.objects import KubeObject

Loss = tuple[str, str]

_AUTO = {reloader.AUTO, *(f"{kind}.{reloader.AUTO}" for kind in TYPES)}
_NAMING = {f"{kind}.{DOMAIN}/reload" for kind in TYPES}
_TUNING = {
    reloader.SEARCH,
    reloader.PAUSE_PERIOD,
    *(f"{kind.plural}.exclude.{DOMAIN}/reload" for kind in TYPES),
}
# Reloader's own notes, and what only has an effect on an input.
_INERT = {f"{DOMAIN}/last-reloaded-from", reloader.PAUSED_AT, reloader.MATCH, reloader.IGNORE}
_EXTRAS = {f"{wave.PREFIX}extra-{kind.plural}" for kind in DATA_KINDS}
_OF_WAVE = {wave.OPT_IN, wave.REAL_SCHEDULER, f"{wave.PREFIX}config-hash", *_EXTRAS}
_UNKNOWN = "Unstale does not know it, so whatever it did stops"
_BY_REFERENCE = "with a workloadRef the Deployment's template is edited, so a change takes every step"
_NO_RERUN = f"a Job is never run again; use a suspended CronJob with {keys.RUN_ON_CHANGE}"
_OVERRULED = (
    f"the label {keys.ROLLOUT} replaces it; say the same in {keys.ALSO}, {keys.EXCEPT} or {keys.SETTLE}"
)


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
        return None if key in _AUTO else _OVERRULED
    request = or_none(lambda: reloader.request(found))
    if request and key == reloader.SEARCH and set(provider_classes(found)) - set(request.classes):
        return f"match is not read on a SecretProviderClass; name that in {PROVIDER_CLASS}.{DOMAIN}/reload"
    if request and key == f"{PROVIDER_CLASS}.{DOMAIN}/reload" and value.strip() and not request.classes:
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
                yield key, _OVERRULED
            else:
                yield from (each for each in request.skipped if each[0] == key)
