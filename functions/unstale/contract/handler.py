"""A function, as the rest of Unstale knows it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any

from msgspec import Struct

from unstale.contract.dependencies import Dependencies, of_kinds, scope_of
from unstale.contract.keys import Keys
from unstale.contract.plans import Plan
from unstale.contract.policy import Policy, Setting
from unstale.contract.view import Reader, Scanner, View
from unstale.model.findings import Finding
from unstale.model.kinds import Kind
from unstale.model.needs import Need
from unstale.model.objects import KubeObject
from unstale.model.outcomes import Notice, Outcome
from unstale.model.refs import Ref


class Peer(Struct, frozen=True):
    """Another controller that does this function's job."""

    name: str
    # The last part of its image's name, which a mirror registry keeps.
    image: str
    # Given its arguments and all our opt-in labels: the objects that both it and Unstale are set to write.
    overlap: Callable[[Scanner, Collection[str], Collection[str]], Iterable[Ref]]
    # Whether an object is annotated for it. Given only if the policy's `compat` can follow those annotations.
    is_asked_by: Callable[[KubeObject], bool] | None = None
    # For `check --compat`: each of its annotations on an object that we do not follow, and what is lost with it.
    # Objects of these kinds are asked about; of a ConfigMap or Secret, only the metadata is given.
    unhonoured: Callable[[KubeObject], Iterable[tuple[str, str]]] = lambda found: ()
    kinds: tuple[Kind, ...] = ()


class Handler(ABC):
    """Says what a function is, and what should exist. It never writes, and keeps nothing between calls.

    A simple function gives `name`, `needs`, `keys` and `derive`.
    """

    name: str
    # Sweeps go from low to high, so that sources come before what is derived from them.
    stage: int = 50
    needs: tuple[Need, ...]
    # It has nothing to work from on a cluster that serves none of these.
    idle_without: tuple[Kind, ...] = ()
    keys: Keys
    settings: tuple[Setting[Any], ...] = ()
    peers: tuple[Peer, ...] = ()

    def dependencies(self, ref: Ref, found: KubeObject | None, policy: Policy) -> Dependencies:
        """What this object has the function read and write. It is asked about any object, and reads nothing.

        It may get only the metadata, unless a need says `whole`. A Namespace writes all that takes part in it, and
        the policy all that takes part anywhere. By default, what opted in is written and reads its namespace.
        """
        scope = scope_of(ref, policy)
        if scope is not None:
            return Dependencies(writes=self.keys.opted_in(scope))
        kinds = [need.kind for need in self.needs]
        neighbours = self.keys.opted_in(ref.namespace) if ref.kind in kinds else ()
        if not (found and self.keys.has_opt_in(found)):
            return Dependencies(neighbours=neighbours)
        reads = (
            each for kind in kinds for each in of_kinds([kind], ref.namespace if kind.namespaced else "")
        )
        return Dependencies(tuple(reads), (ref,), neighbours)

    @abstractmethod
    def derive(self, view: View, ref: Ref, target: KubeObject | None) -> Plan | None:
        """What should exist at `ref`, where `target` is now. It may be called any number of times.

        - A Plan: its change is written if it differs from the target and is permitted.
        - None: this is no target of the function, and nothing is written or reported.
        - Refusal: the last output stays, and a Warning is raised. The event is not retried.
        - Waiting: the last output stays, quietly, until the next event or sweep.
        - Any other exception fails this target alone. The event is sent again if the API server was away.
        """

    def remembered(self, view: Reader) -> Iterable[Ref]:
        """The objects that its ledgers name. A sweep reconciles them, so that the entries of those that are gone go."""
        return ()

    def unused_ledgers(self, view: Reader) -> Iterable[KubeObject]:
        """Its ledgers about something that no longer exists. A sweep ends by deleting them."""
        return ()

    def beside(self, view: Scanner, ref: Ref, judged: Mapping[Ref, Outcome]) -> Iterable[Outcome]:
        """For `check`: what depends on this object, or is in this Namespace, and that it does not keep up."""
        return ()

    def remarks(self, policy: Policy, found: KubeObject) -> Iterable[Notice]:
        """For `explain`: why an object takes no part. Of a workload, `check` shows those that are warnings."""
        return ()

    def reboots(self, view: Reader) -> Iterable[Finding]:
        """For `doctor`: the nodes that a write would reboot."""
        return ()
