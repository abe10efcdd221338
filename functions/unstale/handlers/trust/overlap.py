"""Remembers the CAs that left a bundle, so that a target can keep them while a rotation completes."""

import base64
from datetime import datetime, timedelta
from functools import partial

import msgspec

from unstale.contract.ledger import NAME_PREFIX, Edit, Ledger
from unstale.contract.view import METADATA, Reader, View
from unstale.formats.pem import Certificate, certificate_from_der
from unstale.formats.values import format_time, parse_time
from unstale.handlers.trust import keys
from unstale.handlers.trust.sources import Supply, supplied_bundles
from unstale.model import marks
from unstale.model.digests import digest
from unstale.model.kinds import CONFIG_MAP
from unstale.model.objects import Json, KubeObject

MAX_OVERLAP = timedelta(days=366)
MAX_RETIRED = 200
_PREFIX = "bundle-"


class _Entry(msgspec.Struct):
    """A CA that is in the bundle, or left it at that time."""

    der: bytes
    retired: str = "2000-01-01T00:00:00Z"

    def __post_init__(self) -> None:
        certificate_from_der(self.der)
        if parse_time(self.retired).year > 3000:
            raise ValueError("no overlap could be added to this time")


def retired_certificates(
    view: View, bundle: str, supply: Supply, overlap: timedelta
) -> tuple[list[tuple[Certificate, datetime]], list[Edit]]:
    """Each CA that is still within the overlap, with the time when that ends, and what the ledger is to note."""
    entries = view.ledger(ledger := _ledger_of(bundle))
    # Once begun, every target keeps the ledger up, or a CA that left long ago would look as if it had just left.
    is_kept = (entries or (overlap and supply.trusted)) and not supply.problems
    edits = [Edit(ledger, partial(_updated, supply, view.now))] if is_kept else []
    entries = edits[0].apply(entries) if edits else entries
    ends = (
        (entry, _retired_at(entry) + overlap) for entry in entries.values() if overlap and "retired" in entry
    )
    return [
        (certificate_from_der(base64.b64decode(entry["der"])), end) for entry, end in ends if end > view.now
    ], edits


def unused_ledgers(view: Reader) -> list[KubeObject]:
    """Those of bundles with no target and no source. While either is left, the other may be about to return."""
    home = view.policy.home
    ledgers = view.list(CONFIG_MAP, home, f"{marks.MANAGED}=ledger", METADATA)
    unused = {each.ref: each for each in ledgers if each.ref.name.startswith(NAME_PREFIX + _PREFIX)}
    for bundles in (_asked_for, supplied_bundles):
        for bundle in bundles(view) if unused else ():
            unused.pop(_ledger_of(bundle).ref(home), None)
    return [*unused.values()]


def _asked_for(view: Reader) -> set[str]:
    targets = (view.list(kind, "", keys.INJECT_BUNDLE, METADATA) for kind in keys.BUNDLE_KINDS)
    return {each.labels[keys.INJECT_BUNDLE] for found in targets for each in found}


def _ledger_of(bundle: str) -> Ledger:
    return Ledger(_PREFIX + digest(bundle, length=16), dict[str, _Entry])


def _updated(supply: Supply, now: datetime, entries: Json) -> Json:
    present = {key: {"der": base64.b64encode(each.der).decode()} for key, (each, _) in supply.trusted.items()}
    gone = {
        key: {"retired": format_time(now), **entry} for key, entry in entries.items() if key not in present
    }
    recent = [item for item in gone.items() if _retired_at(item[1]) + MAX_OVERLAP > now]
    newest = sorted(recent, key=lambda item: (item[1]["retired"], item[0]))[-MAX_RETIRED:]
    return {key: entry for key, entry in [*present.items(), *newest] if key not in supply.distrusted}


def _retired_at(entry: Json) -> datetime:
    return parse_time(entry["retired"])
