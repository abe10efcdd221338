"""Remembers the CAs that left a bundle, so that a target can keep them while a rotation completes."""

import base64
from datetime import datetime, timedelta
from functools import partial

import msgspec

from unstale.contract.ledger import Ledger
from unstale.contract.view import View
from unstale.formats.pem import Certificate, certificate_from_der
from unstale.formats.values import format_time, parse_time
from unstale.handlers.trust.sources import Supply
from unstale.model.digests import digest
from unstale.model.objects import Json

MAX_OVERLAP = timedelta(days=366)
MAX_RETIRED = 200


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
) -> list[tuple[Certificate, datetime]]:
    """Each CA that is still within the overlap, and when that ends."""
    ledger = Ledger(f"bundle-{digest(bundle, length=16)}", dict[str, _Entry])
    # Once begun, every target keeps the ledger up, or a CA that left long ago would look as if it had just left.
    if not view.ledger(ledger) and not (overlap and supply.trusted):
        return []
    entries = view.ledger(ledger, None if supply.problems else partial(_updated, supply, view.now))
    ends = [(entry, _retired_at(entry) + overlap) for entry in entries.values() if "retired" in entry]
    return [
        (certificate_from_der(base64.b64decode(entry["der"])), end)
        for entry, end in ends
        if overlap and end > view.now
    ]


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
