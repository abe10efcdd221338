"""Starts together the reads that an event is sure to need, so that they cost one wait."""

from contextlib import suppress

from unstale.cluster.client import PAGE_BYTES
from unstale.engine.view import Context
from unstale.model.errors import ClusterError
from unstale.model.hints import Hints
from unstale.model.kinds import DATA_KINDS
from unstale.model.refs import Ref, namespace_ref


def read_ahead(context: Context, changed: Ref, hints: Hints) -> None:
    """Without hints, most events concern nothing, so only metadata is read. Hints name what is in use."""
    held: list[int] = []
    in_use = hints.refs | (hints.changed or {changed}) if hints.refs else frozenset()
    namespace = [namespace_ref(changed.namespace)] if in_use and changed.namespace else []

    def read(ref: Ref) -> None:
        content = ref == context.policy_ref or (ref in in_use and sum(held) < PAGE_BYTES)
        # A failure is kept, and met again by whoever needs the object.
        with suppress(ClusterError):
            if content or ref in (changed, *namespace):
                held.extend(each.size for each in context.reads.read(ref, content=content).objects)

    # An input that is read after its reader needs no confirming. For a batch, that is worth a second wait.
    inputs = {ref for ref in hints.changed & in_use if ref.kind in DATA_KINDS}
    first = dict.fromkeys([context.policy_ref, changed, *namespace, *sorted(in_use - inputs)])
    context.reads.pool.each(read, first)
    context.reads.each_within_memory(read, sorted(inputs))
