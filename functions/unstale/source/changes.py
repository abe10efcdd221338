"""What an object's metadata tells about a change to it."""

import os
from array import array

from unstale.model.kinds import DERIVATION, WORKLOAD_KINDS
from unstale.model.marks import FIELD_MANAGER
from unstale.model.objects import KubeObject

SLOTS = 1 << 15
# The Deployment controller writes this annotation together with the status.
_REVISION = "deployment.kubernetes.io/revision"


def is_echo(changed: KubeObject) -> bool:
    """Whether the newest write looks like ours. A guess: times are in seconds, and a removal leaves no trace."""
    entries = changed.at("metadata", "managedFields") or []
    writes = [(entry.get("time") or "", entry.get("manager") == FIELD_MANAGER) for entry in entries]
    return bool(writes) and max(writes)[1]


class StatusFilter:
    """Recognises updates of a workload or a Derivation that changed only its status.

    It keeps a digest of each workload's last metadata in a table of fixed size. Workloads that share a slot
    push each other out, which costs a needless event and never loses one.
    """

    def __init__(self, slots: int = SLOTS) -> None:
        self._digests = array("q", [0]) * slots

    @staticmethod
    def new_salt() -> bytes:
        """A watcher takes a new one after each gap, so that no digest from before the gap can match."""
        return os.urandom(16)

    def observe(self, changed: KubeObject, salt: bytes) -> bool:
        """Remembers this version. False if only the status differs from the version before."""
        if changed.ref.kind not in (*WORKLOAD_KINDS, DERIVATION):
            return True
        generation = changed.at("metadata", "generation")
        annotations = frozenset(pair for pair in changed.annotations.items() if pair[0] != _REVISION)
        digest = hash(
            (
                salt,
                changed.uid,
                generation,
                changed.terminating,
                frozenset(changed.labels.items()),
                annotations,
            )
        )
        slot = hash(changed.uid) % len(self._digests)
        last, self._digests[slot] = self._digests[slot], digest
        return last != digest or generation is None
