"""The labels, annotations and settings of `rollout`."""

from unstale.contract.policy import Setting
from unstale.model.errors import BadValue
from unstale.model.marks import PREFIX

ROLLOUT = PREFIX + "rollout"

ALSO = PREFIX + "also"
EXCEPT = PREFIX + "except"
SETTLE = PREFIX + "settle"
WINDOW = PREFIX + "window"
TUNING = (ALSO, EXCEPT, SETTLE, WINDOW)

INPUTS = PREFIX + "inputs"
INPUTS_ID = PREFIX + "inputs-id"
# On the pod template.
RESTARTED_FOR = PREFIX + "restarted-for"

# The reason that `check` gives while a workload's inputs have not been recorded.
NO_BASELINE = "NoBaseline"


def _cap(text: str) -> int:
    if not (text.isascii() and text.isdecimal() and len(text) < 5 and 1 <= int(text) <= 1000):
        raise BadValue("must be a whole number from 1 to 1000; remove the key for no cap")
    return int(text)


MAX_ROLLOUTS: Setting[int | None] = Setting("max-rollouts", _cap, None)
