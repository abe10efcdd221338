"""The read-only view of the cluster that a handler is given."""

from collections.abc import Callable, Container, Hashable, Iterable, Iterator, Sequence
from datetime import datetime
from enum import Enum, auto
from typing import Protocol, overload

from msgspec import Struct

from unstale.contract.ledger import Ledger
from unstale.contract.policy import Policy
from unstale.model.kinds import Kind
from unstale.model.objects import Json, KubeObject
from unstale.model.outcomes import Outcome
from unstale.model.refs import Ref


class Role(Enum):
    """What an object that is read means to the target."""

    # The target is derived from it: pausing it pauses the target, and `check` and `explain` show it.
    SOURCE = auto()
    # A source of which only the certificates are handed over, so that a Secret may feed a ConfigMap.
    CERTIFICATES = auto()
    # It asks for the target. Its pause counts too, and it gets the target's Events and status.
    DECLARATION = auto()
    # Its content is only consulted.
    CONTEXT = auto()
    # Only its metadata is fetched.
    METADATA = auto()
    # It shows what became of a write, as a pod does. It changes all the time, so the engine does not confirm it.
    EVIDENCE = auto()


CONTEXT, DECLARATION, EVIDENCE, METADATA = Role.CONTEXT, Role.DECLARATION, Role.EVIDENCE, Role.METADATA
Where = tuple[Callable[[KubeObject], Hashable], Hashable]


class Look(Struct, frozen=True):
    """What a command or a report wants to know. Nothing is written, and "fresh" then takes the evidence of pods."""

    # Whether what cannot be shown to be fresh is not.
    strict: bool = False
    # Whether it asks what would happen under another policy.
    preview: bool = False
    # Whether all pods count: also those that are shutting down, and those of what has not opted in.
    thorough: bool = False
    # Whether what has not opted in can be probably stale.
    guess: bool = False
    # Whether it asks if a version has proved good, and so from when on pods count as staying up.
    trial: bool = False
    # These narrow it to the readers of some inputs, or to one reader. Those are named even if all seems well.
    inputs: Container[Ref] | None = None
    reader: Ref | None = None


class Change(Struct, frozen=True):
    """The edit from which some objects have their present content, as far as the managed fields tell."""

    source: Ref
    # The same wherever this version of the source arrives.
    version: str
    is_promoted: bool
    can_be_undone: bool
    # Whether the target's own namespace can see what the source is, as it can on a copy.
    is_disclosed: bool


class Reader(Protocol):
    """Reads afresh. None always means absent: a read that fails raises, and the handler lets that pass."""

    now: datetime
    look: Look | None

    @property
    def policy(self) -> Policy: ...

    def serves(self, kind: Kind) -> bool: ...

    def find_kind(self, group: str, name: str, version: str) -> Kind | None:
        """A kind that a user names, if the cluster serves it in that version."""

    @overload
    def get(self, what: Ref, role: Role = Role.SOURCE) -> KubeObject | None: ...

    @overload
    def get(self, what: KubeObject, role: Role = Role.SOURCE) -> KubeObject:
        """Takes the very version that was seen. If that has moved on, deriving starts again."""

    def list(
        self,
        kind: Kind,
        namespace: str = "",
        labels: str = "",
        role: Role = Role.SOURCE,
        *,
        fields: str = "",
        where: Where | None = None,
    ) -> Sequence[KubeObject]:
        """A short list. An empty namespace means wherever the policy lets us work.

        `where` keeps the objects for which a function has a value. The function is asked once about each, however many
        targets share the list, and of a ConfigMap or Secret it sees only the metadata.
        """

    def ledger(self, ledger: Ledger) -> Json:
        """Its entries."""


class Scanner(Reader, Protocol):
    """For commands. No write rests on what is read here."""

    def scan(
        self, kinds: Iterable[Kind], namespace: str = "", labels: str = "", role: Role = CONTEXT
    ) -> Iterator[KubeObject]:
        """A list of any length. A kind that cannot be listed is reported and skipped."""


class View(Reader, Protocol):
    """For deriving one target. The engine confirms each read around the write, and checks the write against them."""

    # Whether a person asked for this with `unstale replay`, and so expects no wait that they did not set.
    by_hand: bool
    # The fingerprints of the certificates that are distrusted above the sources that it has waited for.
    distrusted: set[str]

    def get_all(self, refs: Iterable[Ref]) -> dict[Ref, KubeObject | None]:
        """Several sources, read at the same time."""

    def wait_for_upstream(
        self, refs: Iterable[Ref], *, unless_stuck: bool = False, refuse_cycles: bool = False
    ) -> None:
        """Raises Waiting if Unstale itself has yet to bring one of these up to date, which the engine then does.

        If that write is then refused, this raises Refusal, or with `unless_stuck` takes the object as it is.
        A function whose output can grow with each turn of a loop passes `refuse_cycles`.
        """

    def change_behind(self, refs: Iterable[Ref]) -> Change | None:
        """Follows sources that were read up to what Unstale does not write, and takes the one edited last."""

    def below(self, source: KubeObject, covers: Callable[[str], bool]) -> Iterator[Outcome]:
        """All that is derived from this version, down to the workloads, in the namespaces that pass the test."""

    def accepts_token(self, token: str) -> bool | None:
        """Whether the API server lets this bearer token in. None if we may not ask."""

    def secret_digest(self, *parts: str | bytes) -> str:
        """An HMAC under the installation's key, so that it confirms no guess."""
