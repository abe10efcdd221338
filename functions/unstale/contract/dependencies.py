"""What one object has a function read and write. `unstale watch` indexes this, and the engine searches by it."""

from collections.abc import Callable, Hashable, Iterable, Iterator

from msgspec import Struct

from unstale.contract.policy import Policy
from unstale.model.kinds import NAMESPACE, Kind
from unstale.model.objects import KubeObject
from unstale.model.refs import Ref


class Names(Struct, frozen=True):
    """The objects of one kind that exist and match. What is left empty matches any."""

    kind: Kind
    namespace: str = ""
    labels: str = ""
    name: str = ""
    test: Callable[[Ref], bool] | None = None

    def __contains__(self, ref: Ref) -> bool:
        """Labels aside, since those that it had before a change are not known."""
        # Users may spell a kind in any case.
        same_kind = (self.kind.group, self.kind.name.lower()) == (ref.kind.group, ref.kind.name.lower())
        matches = same_kind and self.namespace in ("", ref.namespace) and self.name in ("", ref.name)
        return matches and (self.test is None or self.test(ref))


class Given(Struct, frozen=True):
    """Objects that follow from others, such as one copy for each Namespace that consents.

    The engine reads the others, and asks `then` about each that exists. For one that it names and that is absent,
    it takes `otherwise`. The event source reads nothing, and goes by `within`, which must cover all answers.
    """

    others: Ref | Names
    then: Callable[[KubeObject], Iterable["Place"]]
    otherwise: tuple[Ref, ...] = ()
    within: tuple[Names, ...] = ()


# An object that was just read stands for itself, which saves reading it again.
Place = Ref | KubeObject | Names | Given


class Dependencies(Struct, frozen=True):
    # When the object changes, or one that it reads, those that it writes are reconciled.
    reads: tuple[Ref | Names, ...] = ()
    writes: tuple[Place, ...] = ()
    # Where to look for the objects that read or write this one, when an event has no hints. Each is asked in turn.
    neighbours: tuple[Place, ...] = ()
    # It takes part only while this Namespace opts in for it.
    only_with: Ref | None = None
    # What matters of its own status. An update of the status that leaves this as it is causes no event.
    status: Callable[[], Hashable] = lambda: None


def flattened(places: Iterable[Place]) -> Iterator[Ref | Names]:
    """All that they may stand for, as far as can be said without reading."""
    for each in places:
        yield from (
            each.within if isinstance(each, Given) else [each.ref if isinstance(each, KubeObject) else each]
        )


def covers(places: Iterable[Place], ref: Ref) -> bool:
    return any(ref in each if isinstance(each, Names) else each == ref for each in flattened(places))


def of_kinds(kinds: Iterable[Kind], namespace: str = "", labels: str = "") -> tuple[Names, ...]:
    return tuple(Names(kind, namespace, labels) for kind in kinds)


def scope_of(ref: Ref, policy: Policy) -> str | None:
    """A Namespace concerns all that is in it, and the policy, for which this is empty, all that is anywhere."""
    return ref.name if ref.kind == NAMESPACE else "" if ref == policy.ref else None
