"""A handler, and the read-only view of the cluster that it is given."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import datetime
from typing import Protocol

from unstale.contract.plans import Plan
from unstale.declarations.policy import Policy
from unstale.model.kinds import CONFIG_MAP, Kind
from unstale.model.objects import Json, KubeObject
from unstale.model.refs import Ref

# A subject is one object that a function may write or must report on. Giving the object saves reading it again.
Subject = Ref | KubeObject
# Takes the entries of one book of the ledger and returns the new ones, leaving its argument as it is.
LedgerEdit = Callable[[Json], Json]


def book_ref(home: str, book: str) -> Ref:
    return Ref(CONFIG_MAP, home, f"unstale-ledger-{book}")


class View(Protocol):
    """Records what is read, so that the engine can confirm it around a write.

    None always means absent: a read that fails raises.
    """

    @property
    def policy(self) -> Policy: ...

    @property
    def now(self) -> datetime: ...

    def serves(self, kind: Kind) -> bool: ...

    def get(self, ref: Ref) -> KubeObject | None: ...

    def metadata(self, ref: Ref) -> KubeObject | None: ...

    def list(
        self,
        kind: Kind,
        namespace: str = "",
        labels: str = "",
        *,
        name: str = "",
        metadata_only: bool = False,
    ) -> Sequence[KubeObject]:
        """A short list that is an input. An empty namespace means wherever the policy lets us work."""

    def scan(
        self, kinds: Iterable[Kind], namespace: str = "", labels: str = "", *, metadata_only: bool = False
    ) -> Iterator[KubeObject]:
        """A list of any length, for finding subjects. A kind that cannot be listed is reported and skipped."""

    def source(self, ref: Ref) -> KubeObject | None:
        """Reads an object that the target is derived from. Pausing it pauses the target."""

    def sources(self, refs: Iterable[Ref]) -> dict[Ref, KubeObject | None]:
        """Several sources, read at the same time."""

    def content_of(self, listed: KubeObject) -> KubeObject:
        """Reads as a source the very version whose metadata was seen. If that has moved on, deriving starts again."""

    def derives_from(self, source: KubeObject) -> None:
        """Names as a source an object that was read in some other way."""

    def declared_by(self, declaration: KubeObject) -> None:
        """Names the object that asks for the target, where that is not the target itself."""

    def wait_for_upstream(self, refs: Iterable[Ref], *, unless_stuck: bool = False) -> None:
        """Raises Waiting if Unstale itself has yet to bring one of these up to date, and has that done.

        If that write is then refused, this raises Refusal, or with `unless_stuck` takes the object as it is.
        """

    @property
    def key_id(self) -> str:
        """Names the key of `secret_digest`. Digests made under different keys cannot be compared."""

    def secret_digest(self, *parts: str | bytes) -> str: ...

    def book(self, name: str) -> Json:
        """The entries of one book of the ledger."""

    def remember(self, book: str, edit: LedgerEdit) -> Json:
        """Returns the entries after the edit. The engine stores them before it writes the target."""

    def wake(self, refs: Iterable[Ref]) -> None:
        """Has further subjects of this function reconciled."""

    def warn(self, about: Ref, reason: str, message: str) -> None: ...


class Handler(Protocol):
    name: str

    def affected(self, view: View, changed: Ref) -> Iterator[Subject]:
        """The subjects that may depend on an object that was added, changed or deleted.

        For a Namespace the engine adds the subjects inside it.
        """

    def subjects(self, view: View, namespace: str) -> Iterator[Subject]:
        """All that opted in or carries our mark, in one namespace or, if that is empty, anywhere."""

    def may_write(self, view: View, ref: Ref, found: KubeObject | None) -> bool:
        """False if the object already shows that this function leaves its content alone. Reads only the policy."""

    def derive(self, view: View, subject: Ref) -> Plan | None:
        """What should exist. None if the subject is not this function's target."""
