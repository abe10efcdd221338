"""What a function tells `unstale watch`, so that changes which cannot matter to it wake nothing."""

from collections.abc import Callable
from dataclasses import dataclass

from unstale.model.kinds import Kind
from unstale.model.objects import KubeObject
from unstale.model.refs import Ref


@dataclass(frozen=True, slots=True)
class Names:
    """Several objects of one kind. An empty namespace or name stands for any.

    It cannot test labels: the source does not remember them, and so would miss an object that stops matching.
    """

    kind: Kind
    namespace: str = ""
    name: str = ""
    # A further test of the name.
    test: Callable[[str], bool] | None = None


@dataclass(frozen=True, slots=True)
class Interest:
    """Says that an object takes part in a function, and which other objects matter because of it.

    Its own changes are sent, the one that ends its part too. `Handler.affected` must find, for this object,
    every subject that depends on its inputs or is one of its targets. That makes up for a change to one of
    them that the source dropped before it knew of this interest.
    """

    # A change to one of these is sent with this object as a hint, and `affected` is asked about this object.
    inputs: tuple[Ref | Names, ...] = ()
    # A change to one of these is sent, and `affected` is asked about what changed.
    targets: tuple[Ref | Names, ...] = ()
    # It takes part only while this other object does, such as a Namespace that opts in for all its workloads.
    only_with: Ref | None = None


@dataclass(frozen=True)
class EventFilter:
    """The default narrows nothing: the function gets every change to the kinds that it needs."""

    # Of these kinds, only objects that take part, or that an interest or `fixed` names, are sent.
    # If there are any, the same holds for the kinds that the policy chooses.
    kinds: tuple[Kind, ...] = ()
    # Asked about every watched object. One that carries any of the function's keys takes part in any case.
    interest: Callable[[KubeObject], Interest | None] = lambda found: None
    # The kinds of which `interest` needs more than the metadata. ConfigMaps and Secrets never come whole.
    with_spec: tuple[Kind, ...] = ()
    # Whether an object's status asks for an event about it, to go on with what a sweep had to leave.
    is_unfinished: Callable[[KubeObject], bool] = lambda found: False
    # Objects that matter whatever the cluster holds.
    fixed: tuple[Ref | Names, ...] = ()
