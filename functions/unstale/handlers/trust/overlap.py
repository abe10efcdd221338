"""Remembers the CAs that left a bundle, so that a target can keep them while a rotation completes."""

import base64
from datetime import datetime, timedelta
from functools import partial

from unstale.contract.view import View
from unstale.formats.pem import Certificate, certificate_from_der
from unstale.formats.values import format_time
from unstale.handlers.trust.sources import Supply
from unstale.model.digests import digest
from unstale.model.objects import Json

MAX_OVERLAP = timedelta(days=366)
MAX_RETIRED = 200


def retired_certificates(
    view: View, bundle: str, supply: Supply, overlap: timedelta
) -> list[tuple[Certificate, datetime]]:
    """Each CA that is still within the overlap, and when that ends."""
    book = f"bundle-{digest(bundle, length=16)}"
    # Once begun, every target keeps the book up, or a CA that left long ago would look as if it had just left.
    if not view.book(book) and not (overlap and supply.trusted):
        return []
    entries = view.book(book) if supply.problems else view.remember(book, partial(_updated, supply, view.now))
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
    return datetime.fromisoformat(entry["retired"])
