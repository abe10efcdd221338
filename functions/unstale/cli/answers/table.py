"""The text that `check` prints."""

import shlex
import textwrap
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from rich.cells import cell_len, set_cell_size
from rich.console import Console
from rich.text import Text

from unstale.cli.text import printable
from unstale.formats.values import format_time
from unstale.model.outcomes import Outcome, State
from unstale.model.reasons import Reason

STYLES = {
    State.FROZEN: "bold red",
    State.REFUSED: "bold red",
    State.STALE: "red",
    State.ORPHANED: "magenta",
    State.PROBABLY_STALE: "red",
    State.FAILED: "cyan",
    State.WAITING: "yellow",
    State.PAUSED: "yellow",
    State.FRESH: "green",
    State.IGNORED: "dim",
}
MIN_CAUSE_WIDTH = 30
_GAP = "  "
# Left out if no row has them.
_OPTIONAL = ("CONTEXT", "UNTIL")
_DIFF_STYLES = {"+": "green", "-": "red", "~": "yellow"}


def words_for(state: State) -> str:
    return "could not tell" if state == State.FAILED else state.replace("-", " ")


def say(console: Console, line: str, style: str = "") -> None:
    """Never wrapped by us, so that a command can be copied."""
    console.print(Text(printable(line), style), soft_wrap=True)


def is_row(outcome: Outcome) -> bool:
    """The others only carry a warning."""
    return outcome.state != State.IGNORED or not outcome.function


@dataclass(frozen=True)
class Row:
    outcome: Outcome
    # Empty unless several clusters were looked at.
    context: str
    remedies: Sequence[str]

    @property
    def prefix(self) -> str:
        return f"{self.context}: " if self.context else ""


def print_rows(console: Console, rows: Sequence[Row], show_fresh: bool) -> None:
    shown = [row for row in rows if is_row(row.outcome) and (show_fresh or row.outcome.state != State.FRESH)]
    if shown:
        _print_table(console, shown)
        console.print()
    for row in filter(lambda row: row.outcome.diff, rows):
        say(console, f"{row.prefix}{row.outcome.target} ({row.outcome.function})", "bold")
        for line in row.outcome.diff:
            # The sign is at a fixed place, so that no line of content can pass for a change.
            sign = line[4] if line.startswith("    ") else line[0]
            say(console, f"  {line}", _DIFF_STYLES.get(sign, ""))
        console.print()
    warnings = [
        prefix + line
        for prefix in dict.fromkeys(row.prefix for row in rows)
        for line in warning_lines([row.outcome for row in rows if row.prefix == prefix])
    ]
    for line in warnings:
        say(console, line, "yellow")
    if commands := [command for row in shown for command in row.remedies]:
        if warnings:
            console.print()
        say(console, "To opt in, which restarts nothing by itself, and to restart what is probably stale:")
        for command in commands:
            say(console, f"  {command}")
    if warnings or commands:
        console.print()


def remedy_lines(outcome: Outcome, kubectl: Sequence[str]) -> list[str]:
    return [shlex.join([*kubectl, *arguments]) for arguments in outcome.remedies]


def warning_lines(outcomes: Sequence[Outcome], already_said: Sequence[str] = ()) -> list[str]:
    notices = dict.fromkeys(notice for outcome in outcomes for notice in outcome.notices)
    causes = {*already_said, *(outcome.message for outcome in outcomes)}
    pairs = dict.fromkeys((each.about, each.message.removeprefix(f"{each.about}: ")) for each in notices)
    return [f"warning: {about}: {message}" for about, message in pairs if message not in causes]


def tally(outcomes: Sequence[Outcome]) -> str:
    counts = Counter(outcome.state for outcome in outcomes if outcome.target and is_row(outcome))
    parts = [f"{counts[state]} {words_for(state)}" for state in State if counts[state]]
    if parts and any(
        outcome.target is None and outcome.reason != Reason.NOTHING_FOLLOWS for outcome in outcomes
    ):
        parts.append("and perhaps more that could not be seen")
    return ", ".join(parts)


def _until(outcome: Outcome) -> str:
    return format_time(outcome.until) if outcome.until else ""


def main_source(outcome: Outcome) -> str:
    """The one that the cause is about, or else the first. `explain` shows them all."""
    refs = outcome.sources or outcome.inputs
    others = f" (+{len(refs) - 1})" if len(refs) > 1 else ""
    return f"{outcome.culprit if outcome.culprit in refs else refs[0]}{others}" if refs else ""


def _cells(row: Row) -> dict[str, str]:
    outcome = row.outcome
    cells = {
        "STATE": words_for(outcome.state),
        "CONTEXT": row.context,
        "FUNCTION": outcome.function,
        "TARGET": str(outcome.target or ""),
        "UNTIL": _until(outcome),
        "CAUSE": outcome.message.removesuffix(f" until {_until(outcome)}"),
        "SOURCE": main_source(outcome),
    }
    return {name: printable(text) for name, text in cells.items()}


def _print_table(console: Console, rows: Sequence[Row]) -> None:
    """Only the cause is wrapped, so that names can be copied. If that leaves it no room, each row is a paragraph."""
    cells = [_cells(row) for row in rows]
    names = [name for name in cells[0] if name not in _OPTIONAL or any(each[name] for each in cells)]
    widths = {name: max(len(name), *(cell_len(each[name]) for each in cells)) for name in names}
    room = console.width - sum(width + len(_GAP) for name, width in widths.items() if name != "CAUSE")
    if room < min(widths["CAUSE"], MIN_CAUSE_WIDTH):
        _print_paragraphs(console, rows)
        return
    widths["CAUSE"] = min(widths["CAUSE"], room)

    def line(texts: Mapping[str, str]) -> str:
        return _GAP.join(set_cell_size(texts.get(name, ""), width) for name, width in widths.items()).rstrip()

    say(console, line({name: name for name in names}), "bold")
    for row, own in zip(rows, cells, strict=True):
        first, *rest = textwrap.wrap(own["CAUSE"], widths["CAUSE"], break_on_hyphens=False) or [""]
        text = Text(line({name: each or "-" for name, each in (own | {"CAUSE": first}).items()}))
        text.stylize(STYLES[row.outcome.state], 0, len(own["STATE"]))
        console.print(text, soft_wrap=True)
        for part in rest:
            say(console, line({"CAUSE": part}))


def _print_paragraphs(console: Console, rows: Sequence[Row]) -> None:
    for row in rows:
        outcome, own = row.outcome, _cells(row)
        about = f"  {printable(row.prefix)}{own['TARGET']}" + (
            f" ({outcome.function})" if outcome.function else ""
        )
        console.print(Text.assemble((own["STATE"], STYLES[outcome.state]), about.rstrip()), soft_wrap=True)
        until = own["UNTIL"] and f" until {own['UNTIL']}"
        for text, style in ((own["CAUSE"] + until, ""), (own["SOURCE"] and f"from {own['SOURCE']}", "dim")):
            for part in textwrap.wrap(
                text, max(console.width - 4, 1), break_long_words=False, break_on_hyphens=False
            ):
                say(console, f"    {part}", style)
