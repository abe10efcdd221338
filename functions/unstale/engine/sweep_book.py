"""What the ledger holds about sweeps."""

from datetime import datetime

from unstale.model.objects import Json
from unstale.model.outcomes import Report, State


def report_of(summary: Json) -> Report:
    report = Report(retry=str(summary.get("retry", "")))
    for function, states in summary.get("counts", {}).items():
        report.counts.update({(function, State(state)): count for state, count in states.items()})
    return report


def expiry_of(summary: Json) -> dict[str, datetime]:
    return {bundle: datetime.fromisoformat(moment) for bundle, moment in summary.get("expiry", {}).items()}


def sound_or_empty(book: Json) -> Json:
    """After a hand edit or another release. Forgetting costs one sweep, while failing would end all of them."""
    try:
        return book if _is_sound(book) else {}
    except (ValueError, LookupError, TypeError, AttributeError, OverflowError):
        return {}


def _is_sound(book: Json) -> bool:
    started, finished = book.get("started", 0), book.get("finished", 0)
    running = book.get("running", {"runner": "", "beat": 0})
    summaries = [running, book["last"] if finished else book.get("last", {})]
    counts = [count for each in summaries for count in report_of(each).counts.values()]
    numbers = [started, finished, *(needed for _, needed in book.get("askers", ())), *counts]
    moments = [moment for each in summaries for moment in expiry_of(each).values()]
    moments += [datetime.fromisoformat(book["succeeded"])] if "succeeded" in book else []
    return (
        all(isinstance(number, int) and number >= 0 for number in numbers)
        and all(isinstance(asker, str) for asker, _ in book.get("askers", ()))
        and all(moment.tzinfo for moment in moments)
        and started == finished + ("running" in book)
        and isinstance(running["runner"], str)
        and running["beat"] + 0.0 >= 0
        and [type(part) for part in running.get("after", ["", "", False])] == [str, str, bool]
    )
