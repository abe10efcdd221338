"""A function, as the rest of Unstale knows it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from types import MappingProxyType
from typing import Any

from unstale.contract.event_filter import EventFilter
from unstale.contract.plans import Plan
from unstale.contract.policy import Policy, Setting
from unstale.contract.view import METADATA, Finder, Reader, View
from unstale.formats.kind_names import KindName
from unstale.model.findings import Finding
from unstale.model.kinds import DATA_KINDS, Kind
from unstale.model.needs import Need
from unstale.model.objects import Json, KubeObject
from unstale.model.outcomes import Outcome
from unstale.model.refs import Ref

# A subject is one object that a function may write or must report on. Giving the object saves reading it again.
Subject = Ref | KubeObject
# Labels or annotations, each with the kinds on which it has an effect.
Keys = Mapping[str, tuple[Kind, ...]]
_NO_KEYS: Keys = MappingProxyType({})


@dataclass(frozen=True)
class Peer:
    """Another controller that does this function's job."""

    name: str
    # The last part of its image's name, which a mirror registry keeps.
    image: str
    # Given its arguments and all our opt-in labels: the objects that both it and Unstale are set to write.
    overlap: Callable[[Finder, Collection[str], Collection[str]], Iterable[Ref]]
    # Whether an object is annotated for it. Given only if the policy's `compat` can follow those annotations.
    is_asked_by: Callable[[KubeObject], bool] | None = None
    # For `check --compat`: each of its annotations on an object that we do not follow, and what is lost with it.
    # Objects of these kinds are asked about; of a ConfigMap or Secret, only the metadata is given.
    unhonoured: Callable[[KubeObject], Iterable[tuple[str, str]]] = lambda found: ()
    kinds: tuple[Kind, ...] = ()


class Handler(ABC):
    """Says what a function is, and what should exist. It never writes, and keeps nothing between calls.

    A simple function gives `name`, `needs`, `opt_in` and `derive`.
    """

    name: str
    # Sweeps go from low to high, so that sources come before what is derived from them.
    stage: int = 50
    needs: tuple[Need, ...]
    # It has nothing to work from on a cluster that serves none of these.
    idle_without: tuple[Kind, ...] = ()
    # The labels that opt in, further labels that users set, and the annotations that tune.
    opt_in: Keys
    labels: Keys = _NO_KEYS
    annotations: Keys = _NO_KEYS
    # For a label: the annotations that are only read beside it.
    options: Mapping[str, tuple[str, ...]] = MappingProxyType({})
    # The labels and annotations in which it keeps its records. Anywhere here, a key that ends in `/` is a prefix.
    records: tuple[str, ...] = ()
    # Annotations that users may keep too. Writing one is bookkeeping, and the engine never removes it.
    shared_annotations: tuple[str, ...] = ()
    # The record in which the engine lists the data keys of a `Put`, so as to remove those that the next leaves out.
    key_list: str = ""
    settings: tuple[Setting[Any], ...] = ()
    peers: tuple[Peer, ...] = ()

    @abstractmethod
    def derive(self, view: View, ref: Ref, target: KubeObject | None) -> Plan | None:
        """What should exist at `ref`, where `target` is now. It may be called any number of times.

        - A Plan: its change is written if it differs from the target and is permitted.
        - None: this is no target of the function, and nothing is written or reported.
        - Refusal: the last output stays, and a Warning is raised. The event is not retried.
        - Waiting: the last output stays, quietly, until the next event or sweep.
        - Any other exception fails this target alone, and the event is sent again unless a read was denied.
        """

    def subjects(self, view: Finder, namespace: str) -> Iterator[Subject]:
        """All that opted in or carries our mark, in one namespace or, if that is empty, anywhere.

        A scan whose objects are yielded must serve nothing else, since a long sweep takes it up in the middle.
        """
        for label, kinds in self.opt_in.items():
            yield from view.scan(kinds, namespace, label)

    def affected(self, view: Finder, changed: Ref) -> Iterator[Subject]:
        """The subjects that may depend on an object that was added, changed or deleted. Too many do no harm.

        For a Namespace the engine adds the subjects inside it. By default, a subject reads its own namespace and
        cluster-scoped objects.
        """
        if any(need.kind == changed.kind for need in self.needs):
            yield from self.subjects(view, changed.namespace)

    def event_filter(self, policy: Policy) -> EventFilter:
        """For `unstale watch`: which changes can matter. By default, all of the kinds that it needs."""
        return EventFilter()

    def hinted(self, view: Finder, ref: Ref) -> Iterator[Subject]:
        """As `affected`, for an object in a hint. It may skip a search for those that name it in their `Interest`."""
        return self.affected(view, ref)

    def may_write(self, policy: Policy, ref: Ref, found: KubeObject | None) -> bool:
        """False if a ConfigMap or Secret already shows that this function leaves its content alone."""
        return (
            found is not None and ref.kind in DATA_KINDS and not self.opt_in.keys().isdisjoint(found.labels)
        )

    def writes_to(self, view: Reader, ref: Ref) -> bool:
        return ref.kind in DATA_KINDS and self.may_write(view.policy, ref, view.get(ref, METADATA))

    def unused_ledgers(self, view: Reader) -> Iterable[KubeObject]:
        """Its ledgers about something that no longer exists. A sweep ends by deleting them."""
        return ()

    def chosen_kinds(self, policy: Policy) -> Sequence[KindName]:
        """Further kinds that the policy lets it read. They are watched, and `doctor` checks the rights to them."""
        return ()

    def status(
        self,
        declaration: KubeObject,
        outcome: Outcome,
        sources: Mapping[Ref, KubeObject | None],
        now: datetime,
    ) -> Json | None:
        """The status that the declaring object should have. Asked only if `needs` has that subresource."""
        return None

    def examine(self, view: Reader, outcome: Outcome) -> Outcome:
        """For `check`: corrects an outcome by further evidence, such as what a pool says of its nodes."""
        return outcome

    def disclose(self, view: Reader, outcome: Outcome) -> Outcome:
        """Adds what not everyone who sees the target may learn. Only for a command, which has its user's rights."""
        return outcome

    def beside(self, view: Reader, ref: Ref) -> Iterable[Outcome]:
        """For `check --from` and `explain`: the steps of a chain through this object that other controllers make."""
        return ()

    def stranded(self, view: Reader) -> Iterable[Outcome]:
        """For `check`: what `only-namespaces` now hides, and still has an effect. This view sees everywhere."""
        return ()

    def remarks(self, policy: Policy, found: KubeObject) -> Iterable[str]:
        """For `explain`: what keeps an object that asks for something from getting it."""
        return ()

    def why_idle(self, found: KubeObject) -> str | None:
        """For `explain`: why an object that opted in, or is of a kind that cannot, still takes no part."""
        return None

    def reboots(self, view: Reader) -> Iterable[Finding]:
        """For `doctor`: the nodes that a write would reboot."""
        return ()
