"""The read-only view of the cluster that a handler is given."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from datetime import datetime
from enum import Enum, auto
from typing import Protocol, overload

from unstale.contract.ledger import Ledger, LedgerEdit
from unstale.contract.policy import Policy
from unstale.model.kinds import Kind
from unstale.model.objects import Json, KubeObject
from unstale.model.refs import Ref


class Role(Enum):
    """What an object that is read means to the target."""

    # The target is derived from it: pausing it pauses the target, and `check` and `explain` show it.
    SOURCE = auto()
    # A source of which only the certificates are handed over, so that a Secret may feed a ConfigMap.
    CERTIFICATES = auto()
    # Its content is only consulted, so neither holds.
    CONTEXT = auto()
    # Only its metadata is fetched.
    METADATA = auto()


CONTEXT, METADATA = Role.CONTEXT, Role.METADATA
Where = tuple[Callable[[KubeObject], Hashable], Hashable]


class Reader(Protocol):
    """Reads afresh. None always means absent: a read that fails raises, and the handler lets that pass."""

    @property
    def policy(self) -> Policy: ...

    @property
    def now(self) -> datetime: ...

    def serves(self, kind: Kind) -> bool: ...

    def find_kind(self, group: str, name: str, version: str) -> Kind | None:
        """A kind that a user names, if the cluster serves it in that version."""

    @overload
    def get(self, what: Ref, role: Role = Role.SOURCE) -> KubeObject | None: ...

    @overload
    def get(self, what: KubeObject) -> KubeObject:
        """Takes as a source the very version that was seen. If that has moved on, deriving starts again."""

    def list(
        self,
        kind: Kind,
        namespace: str = "",
        labels: str = "",
        role: Role = Role.SOURCE,
        *,
        name: str = "",
        where: Where | None = None,
    ) -> Sequence[KubeObject]:
        """A short list. An empty namespace means wherever the policy lets us work.

        `where` keeps the objects for which a function has a value. The function is asked once about each, however many
        targets share the list, and of a ConfigMap or Secret it sees only the metadata.
        """

    def ledger(self, ledger: Ledger, edit: LedgerEdit | None = None) -> Json:
        """Its entries, after the edit. The engine stores an edit before it writes the target."""


class Finder(Reader, Protocol):
    """For finding subjects. Nothing that is read here is confirmed."""

    def scan(
        self, kinds: Iterable[Kind], namespace: str = "", labels: str = "", role: Role = CONTEXT
    ) -> Iterator[KubeObject]:
        """A list of any length. A kind that cannot be listed is reported and skipped."""


class View(Reader, Protocol):
    """For deriving one target. The engine confirms each read around the write, and checks the write against them."""

    @property
    def by_hand(self) -> bool:
        """Whether a person asked for this with `unstale replay`, and so expects no wait that they did not set."""

    def has_read(self, ref: Ref) -> bool:
        """Whether this request has its content already. Only for choosing the cheaper of two ways to one answer."""

    def get_all(self, refs: Iterable[Ref]) -> dict[Ref, KubeObject | None]:
        """Several sources, read at the same time."""

    def declared_by(self, declaration: KubeObject) -> None:
        """Names the object that asks for the target, where that is not the target itself. Its pause counts too."""

    def wait_for_upstream(
        self, refs: Iterable[Ref], *, unless_stuck: bool = False, refuse_cycles: bool = False
    ) -> None:
        """Raises Waiting if Unstale itself has yet to bring one of these up to date, and has that done.

        If that write is then refused, this raises Refusal, or with `unless_stuck` takes the object as it is.
        A function whose output can grow with each turn of a loop passes `refuse_cycles`.
        """

    def accepts_token(self, token: str) -> bool | None:
        """Whether the API server lets this bearer token in. None if we may not ask."""

    def secret_digest(self, *parts: str | bytes) -> str:
        """An HMAC under the installation's key, so that it confirms no guess."""

    def wake(self, refs: Iterable[Ref]) -> None:
        """Has further subjects of this function reconciled. The target itself is derived again after its write."""

    def warn(self, about: Ref, reason: str, message: str) -> None:
        """Raises a Warning Event, and lets the plan go ahead."""
