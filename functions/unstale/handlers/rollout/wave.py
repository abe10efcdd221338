"""Wave's annotations, and what Wave leaves behind on a workload."""

from msgspec.structs import replace

from unstale.formats.pod_templates import Absence, Use, template_uses
from unstale.handlers.rollout.request import RolloutRequest
from unstale.model import marks
from unstale.model.errors import BadValue
from unstale.model.kinds import DAEMON_SET, DATA_KINDS, DEPLOYMENT, STATEFUL_SET
from unstale.model.objects import KubeObject
from unstale.model.refs import Ref

PREFIX = "wave.pusher.com/"
OPT_IN = PREFIX + "update-on-config-change"
KINDS = (DEPLOYMENT, STATEFUL_SET, DAEMON_SET)
FINALIZER = PREFIX + "finalizer"
# Wave's webhook keeps pods from being scheduled while an input is missing, and notes the real scheduler.
INVALID_SCHEDULER = PREFIX + "invalid"
REAL_SCHEDULER = PREFIX + "scheduling-disabled"


def request(workload: KubeObject, other: RolloutRequest | None = None) -> RolloutRequest | None:
    """`other` is what another peer's annotations ask for on the same workload; the two add up."""
    if workload.annotations.get(OPT_IN) != "true" or workload.ref.kind not in KINDS:
        return other
    uses, skipped = list(template_uses(workload)), []
    for kind in DATA_KINDS:
        key = f"{PREFIX}extra-{kind.plural}"
        for item in filter(None, map(str.strip, workload.annotations.get(key, "").split(","))):
            namespace, _, name = item.rpartition("/")
            try:
                ref = Ref(kind, namespace or workload.ref.namespace, name)
            except BadValue as error:
                skipped.append((key, f"an item is skipped: {error}"))
                continue
            if ref.namespace == workload.ref.namespace:
                uses.append(Use(ref, None, Absence.CHANGES))
            else:
                why = (
                    f"{ref} is in another namespace, which has not consented to being read; "
                    f"have its owner mirror it here ({marks.PREFIX}mirror, {marks.PREFIX}to) and name the copy"
                )
                skipped.append((key, why))
    other = other or RolloutRequest(())
    own, also_counts = {use.input for use in uses}, other.counts
    return replace(
        other,
        uses=(*other.uses, *uses),
        counts=lambda found: found.ref in own or also_counts(found),
        skipped=(*other.skipped, *skipped),
    )
