"""What `check` says of certificates that have expired, or soon will."""

from collections.abc import Iterator, Sequence
from datetime import datetime

from unstale.cli.answers.findings import Look
from unstale.formats.pem import Certificate
from unstale.formats.values import format_time
from unstale.formats.words import counted, some
from unstale.model.objects import Json
from unstale.status.documents import ref_fields
from unstale.status.publishing import EXPIRY_NOTICE

# How many expired certificates are named beside the verdict, and how many expiring ones.
MAX_ALARMS = 3


def urgency(certificate: Certificate, now: datetime) -> int:
    """The exit code whose colour it gets: 1 if it has expired, and 3 if it soon will. It changes no verdict."""
    return 1 if certificate.not_after <= now else 3 if certificate.not_after - now < EXPIRY_NOTICE else 0


def time_left(certificate: Certificate, now: datetime) -> str:
    days = (certificate.not_after - now).days
    return counted(days, "day") if days else "under a day"


def alarms(looks: Sequence[Look], now: datetime) -> Iterator[tuple[int, str]]:
    """The lines on expired and on expiring certificates, with their urgency. Neither kind crowds out the other."""
    held = [(look, *each) for look in looks for each in look.holdings.holders.items()]
    held.sort(key=lambda each: abs(each[1].not_after - now))
    for code, adjective in ((1, "expired"), (3, "expiring")):
        urgent = [each for each in held if urgency(each[1], now) == code]
        for look, certificate, holders in urgent[:MAX_ALARMS]:
            when = "has expired" if code == 1 else f"expires in {time_left(certificate, now)}"
            what = f"The certificate {certificate.subject} {when} ({format_time(certificate.not_after)})"
            yield code, f"{look.prefix}{what}. It is held by {some(holders)}."
        if more := len(urgent[MAX_ALARMS:]):
            yield code, f"And {counted(more, f'more {adjective} certificate')}; -o html and -o json list all."


def expiring_fields(looks: Sequence[Look], now: datetime) -> Iterator[Json]:
    for look in looks:
        for each, holders in look.holdings.holders.items():
            if urgency(each, now):
                yield ({"context": look.context} if look.context else {}) | {
                    "subject": each.subject,
                    "fingerprint": each.fingerprint,
                    "expires": format_time(each.not_after),
                    "holders": [*map(ref_fields, holders)],
                }
