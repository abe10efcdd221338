"""The labels, annotations and settings of `rollout`."""

from datetime import timedelta

from unstale.contract.policy import LISTED_WORKLOADS, Setting
from unstale.formats.patterns import Globs, parse_globs
from unstale.formats.values import parse_duration
from unstale.formats.windows import Windows, parse_windows
from unstale.model.errors import BadValue
from unstale.model.marks import PREFIX

ROLLOUT = PREFIX + "rollout"
RUN_ON_CHANGE = PREFIX + "run-on-change"

ALSO = PREFIX + "also"
EXCEPT = PREFIX + "except"
RELOADS = PREFIX + "reloads"
AFTER = PREFIX + "after"
SETTLE = PREFIX + "settle"
WINDOW = PREFIX + "window"
BAKE = PREFIX + "bake"
# A Namespace and the policy can set these too.
TIMING = (SETTLE, WINDOW, BAKE)

INPUTS = PREFIX + "inputs"
INPUTS_ID = PREFIX + "inputs-id"
# While a restart waits for another workload's rollout or is held back, so that whatever ends that finds it.
WAITING = PREFIX + "waiting"
# On the pod template.
RESTARTED_FOR = PREFIX + "restarted-for"
RESTARTED_AT = "kubectl.kubernetes.io/restartedAt"
CHANGE_CAUSE = "kubernetes.io/change-cause"
# Argo puts this on a Rollout that has a `workloadRef`.
WORKLOAD_GENERATION = "rollout.argoproj.io/workload-generation"


def _cap(text: str) -> int:
    if not (text.isascii() and text.isdecimal() and len(text) < 5 and 1 <= int(text) <= 1000):
        raise BadValue("must be a whole number from 1 to 1000; remove the key for no cap")
    return int(text)


def _loop_limit(text: str) -> int | None:
    try:
        return None if text.lower() == "none" else _cap(text)
    except BadValue:
        raise BadValue("must be a whole number from 1 to 1000, or none") from None


def _namespaces(text: str) -> Globs:
    return Globs() if text.lower() == "none" else parse_globs(text)


MAX_ROLLOUTS: Setting[int | None] = Setting("max-rollouts", _cap, None)
NAMESPACES = Setting("rollout-namespaces", _namespaces, Globs())
DEFAULT_SETTLE: Setting[timedelta | None] = Setting("settle", parse_duration, None)
DEFAULT_WINDOW: Setting[Windows | None] = Setting("window", parse_windows, None)
DEFAULT_BAKE = Setting("bake", parse_duration, timedelta())
LOOP_LIMIT: Setting[int | None] = Setting("loop-limit", _loop_limit, 10)
SETTINGS = (
    LISTED_WORKLOADS,
    MAX_ROLLOUTS,
    LOOP_LIMIT,
    NAMESPACES,
    DEFAULT_SETTLE,
    DEFAULT_WINDOW,
    DEFAULT_BAKE,
)
