"""Ledgers: what belongs to no one object, kept in small ConfigMaps in the home namespace."""

from collections.abc import Callable
from typing import Any, NamedTuple

from msgspec import Struct

from unstale.model.kinds import CONFIG_MAP
from unstale.model.objects import Json
from unstale.model.refs import Ref

NAME_PREFIX = "unstale-ledger-"
# Takes the entries of a ledger and returns the new ones, leaving its argument as it is.
LedgerEdit = Callable[[Json], Json]


class Ledger(Struct, frozen=True):
    name: str
    # The type that the entries must fit, as msgspec reads types. The engine checks it on each read.
    shape: Any
    # Whether entries that do not fit are dropped. Otherwise they stop what needs the ledger, and say so.
    disposable: bool = False
    # Given its entries: when `unstale watch` is to send an event about it, in RFC 3339.
    due: Callable[[Json], str | None] | None = None

    def ref(self, home: str) -> Ref:
        return Ref(CONFIG_MAP, home, NAME_PREFIX + self.name)


class Edit(NamedTuple):
    """The engine applies it to the entries as they are when it stores them, beside those of other targets."""

    ledger: Ledger
    apply: LedgerEdit
