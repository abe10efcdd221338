"""When each pod read what, and so whether it may hold older values than its inputs have."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import datetime, timedelta

from msgspec import Struct
from msgspec.structs import replace

from unstale.contract.dating import DataWrite, data_writers, last_data_write
from unstale.contract.plans import Plan
from unstale.contract.view import EVIDENCE, Reader
from unstale.formats.pod_templates import Absence, Use, template_uses
from unstale.formats.words import counted, some
from unstale.handlers.rollout import helm
from unstale.handlers.rollout.edits import is_helms
from unstale.handlers.rollout.kinds import Workload, number, owner_of, time_in
from unstale.model.kinds import POD
from unstale.model.objects import Json, KubeObject, dig
from unstale.model.outcomes import Reason
from unstale.model.refs import Ref

# A kubelet refreshes a volume about once a minute, so a container that starts after a write can find the old file.
VOLUME_LAG = timedelta(minutes=2)
_RUNNING_OR_ABOUT_TO = "status.phase!=Succeeded,status.phase!=Failed"
# Kubernetes gives every pod this volume, with the cluster's own CA.
API_ACCESS = "kube-api-access-"

# A container that has crashed is believed once it has run this long, and half as long again as it did before.
RECOVERY, LONGEST_RECOVERY = timedelta(seconds=30), timedelta(minutes=2)
# The kubelet's other messages may quote a variable or the log.
_SAFE_MESSAGE = re.compile(r"""couldn't find key [\w.-]+ in \w+ [\w./-]+|\w+ "[\w.-]+" not found""")

# Given a use and the last write to it: the write that pods must not be older than, or None if they need not be dated.
Bar = Callable[[Use, DataWrite], DataWrite | None]


class Reading(Struct, frozen=True):
    """One container's use of an input. All times here are RFC 3339 in UTC, so they sort as text."""

    use: Use
    # A container that starts again reads its environment and subPath mounts anew.
    started: str
    mounted: bool


class Pod(Struct, frozen=True):
    found: KubeObject

    @property
    def created(self) -> str:
        return self.found.seniority[0]

    @property
    def running(self) -> dict[str, str]:
        """When each of its running containers started."""
        return _starts(self.found, "containerStatuses", "running")

    @property
    def started(self) -> str:
        return min(self.running.values(), default=self.created)

    @property
    def last_started(self) -> str:
        return max(self.running.values(), default=self.created)

    @property
    def containers(self) -> list[Json]:
        """The status of each."""
        return [
            each
            for name in ("initContainerStatuses", "containerStatuses")
            for each in self.found.at("status", name) or ()
        ]

    @property
    def is_ready(self) -> bool:
        return self.found.condition("Ready").get("status") == "True" and not self.found.terminating

    @property
    def is_lasting(self) -> bool:
        """Whether it runs until it is replaced, as a Job's does not."""
        return self.found.at("spec", "restartPolicy") in (None, "Always")

    @property
    def has_crashed(self) -> bool:
        return any(map(_crashes, self.containers))

    def failure(self, now: datetime) -> str | None:
        """Evidence that it cannot run, in the kubelet's words. Being slow is none."""
        failures = (
            f"container {each['name']} {why}" for each in self.containers if (why := _failure(each, now))
        )
        return None if self.found.terminating else next(failures, None)

    def is_excused(self, since: str) -> bool:
        """Whether it is unavailable for an ordinary reason: it is leaving, has just come, or has crashed only once."""
        if self.is_ready:
            return self.last_started > since
        return self.found.terminating or self.created > since or self.has_crashed

    @property
    def readings(self) -> tuple[Reading, ...]:
        """By its own spec, which may be of an older template than its workload's, or have more from a webhook."""
        return self.found.once("readings", lambda: tuple(dict.fromkeys(self._all_readings())))

    def _all_readings(self) -> Iterator[Reading]:
        starts = self.running
        for state in ("running", "terminated"):
            starts |= _starts(self.found, "initContainerStatuses", state)
        # These hold nothing now, and will read their environment when they start.
        waiting = {each["name"] for each in self.containers if dig(each, "state", "waiting") is not None}
        for name in ("initContainers", "containers"):
            for container in self.found.at("spec", name) or ():
                if container["name"] not in waiting:
                    yield from _readings(self.found, container, starts.get(container["name"], self.started))


def _crashes(container: Json) -> int:
    ended = dig(container, "state", "terminated")
    is_down = (
        bool(dig(ended, "exitCode")) or dig(container, "state", "waiting", "reason") == "CrashLoopBackOff"
    )
    # An init container that has succeeded is done with its earlier attempts.
    return (
        0
        if ended and not is_down and container.get("ready")
        else number(container.get("restartCount")) + is_down
    )


def _failure(container: Json, now: datetime) -> str | None:
    waiting = dig(container, "state", "waiting") or {}
    if waiting.get("reason") in ("CreateContainerConfigError", "CreateContainerError"):
        message = str(waiting.get("message"))
        said = f": {message}" if _SAFE_MESSAGE.fullmatch(message) else ""
        # A busy kubelet says so too, and tries again.
        return None if "failed to sync" in message else f"cannot be configured ({waiting['reason']}{said})"
    last = dig(container, "state", "terminated") or dig(container, "lastState", "terminated") or {}
    if started := time_in(dig(container, "state", "running", "startedAt")):
        began, ended = (time_in(last.get(name)) or started for name in ("startedAt", "finishedAt"))
        if now - started >= min(max(RECOVERY, (ended - began) * 1.5), LONGEST_RECOVERY):
            return None
    if last.get("reason") == "OOMKilled" and _crashes(container):
        return "was killed for memory (OOMKilled)"
    if _crashes(container) < 2 and waiting.get("reason") != "CrashLoopBackOff":
        return None
    return f"keeps crashing (CrashLoopBackOff, exit code {last.get('exitCode', 'unknown')})"


def pods_in(view: Reader, namespace: str, owner: Workload | None = None) -> Sequence[Pod]:
    """Those that run or are about to. In a look, one list serves all the workloads of a namespace."""
    labels, where = ("" if view.look else owner.pod_labels, (owner_of, owner.ref)) if owner else ("", None)
    return [*map(Pod, view.list(POD, namespace, labels, EVIDENCE, fields=_RUNNING_OR_ABOUT_TO, where=where))]


def last_write(view: Reader, ref: Ref) -> DataWrite | None:
    """None if the object is absent."""
    found = view.get(ref, EVIDENCE)
    return last_data_write(found) if found else None


def doubt(
    view: Reader, readings: Iterable[tuple[Pod, Reading]], strict: bool, bar: Bar = lambda use, write: write
) -> tuple[Plan, tuple[Ref, ...]] | None:
    """Why some pods are not known to have the present values, and of which inputs.

    With `strict`, a pod must be shown to be younger. Otherwise it is enough that it does not seem older.
    """
    older: list[tuple[Pod, Ref, str]] = []
    undated: list[tuple[Pod, Ref, str]] = []
    for pod, reading in readings:
        ref = reading.use.input
        if (found := view.get(ref, EVIDENCE)) is None:
            if strict and pod.running and reading.use.absence == Absence.BLOCKS:
                older.append((pod, ref, ""))
        elif write := _missed(
            view, pod, reading, found, bar(reading.use, last_data_write(found, reading.use.key)), strict
        ):
            is_older = write.manager and _read_at(pod, reading, strict) < write.time
            (older if is_older else undated).append((pod, ref, write.time))
    if not (cases := older or undated):
        return None
    inputs = tuple(sorted({ref for _, ref, _ in cases}))
    pods, names = (
        counted(len({pod for pod, _, _ in cases}), "pod"),
        some(f"{ref.kind}/{ref.name}" for ref in inputs),
    )
    if not older:
        cause = f"managed fields do not show whether {pods} started after the last write to {names}"
        return Plan(None, Reason.UNDATED, cause, inputs[0]), inputs
    time = max(time for _, _, time in older)
    event = f"the last write to {names} at {time}" if time else f"{names} was deleted"
    return Plan(None, Reason.FIRST_BASELINE, f"{pods} started before {event}", inputs[0]), inputs


def _missed(
    view: Reader, pod: Pod, reading: Reading, found: KubeObject, write: DataWrite | None, strict: bool
) -> DataWrite | None:
    """The write that this pod may have missed. The dearer kinds of evidence come last."""

    def has(write: DataWrite) -> bool:
        # Times are whole seconds. But a pod cannot start before an input that it requires has been made.
        as_made = write.time == found.seniority[0] and len(found.writes) <= 1
        if as_made and reading.use.absence == Absence.BLOCKS:
            return reading.started >= write.time or not pod.running
        read_at = _read_at(pod, reading, strict)
        return bool(write.time) and (read_at > write.time if strict else read_at >= write.time)

    if write is None or has(write):
        return None
    # A chart may put the checksum of an input on its pods.
    sums = {value for value in pod.found.annotations.values() if len(value) == helm.CHECKSUM_LENGTH}
    if sums and sums & found.once("checksums", lambda: helm.checksums(found)):
        return None
    since = found.once(("helm", reading.use.key), lambda: _by_release_history(view, found, reading.use.key))
    if not (since and has(replace(write, time=min(write.time, since)))):
        return write
    # Helm stores a revision before it applies it, and knows nothing of edits by hand. So its history is no proof.
    return DataWrite(write.time) if strict else None


def _read_at(pod: Pod, reading: Reading, strict: bool) -> str:
    if not (strict and reading.mounted):
        return reading.started
    refreshed = f"{datetime.fromisoformat(reading.started) - VOLUME_LAG:%Y-%m-%dT%H:%M:%SZ}"
    return min(reading.started, max(pod.created, refreshed))


def _by_release_history(view: Reader, found: KubeObject, key: str | None) -> str | None:
    writers = data_writers(found, key)
    others = [each.get("time") or "" for each in writers if not is_helms(each)]
    since = helm.unchanged_since(view, found, key) if len(others) < len(writers) else None
    return since and max([since, *others])


def _starts(pod: KubeObject, field: str, state: str) -> dict[str, str]:
    statuses = pod.at("status", field) or ()
    return {each["name"]: time for each in statuses if (time := dig(each, "state", state, "startedAt"))}


def _readings(pod: KubeObject, container: Json, started: str) -> Iterator[Reading]:
    mounts = [each for each in container.get("volumeMounts") or () if not each["name"].startswith(API_ACCESS)]
    names = {each["name"] for each in mounts}
    volumes = [each for each in pod.at("spec", "volumes") or () if each["name"] in names]
    for mounted, spec in (
        (False, {"containers": [container]}),
        (True, {"containers": [{"volumeMounts": mounts}], "volumes": volumes}),
    ):
        uses = template_uses(KubeObject(pod.ref, {"spec": spec}))
        yield from (Reading(use, started, mounted) for use in uses)
