"""The text that `check` prints."""

import textwrap
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime

from rich.cells import cell_len, set_cell_size
from rich.console import Console
from rich.text import Text

from unstale.cli.answers.audit import audit_lines, audit_note
from unstale.cli.answers.expiry import alarms
from unstale.cli.answers.findings import (
    Look,
    all_outcomes,
    is_row,
    summary,
    warning_lines,
    words_for,
    worst_first,
)
from unstale.cli.text import printable
from unstale.formats.values import format_time
from unstale.model.outcomes import Outcome, State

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
Row = tuple[Look, Outcome]


def say(console: Console, line: str, style: str = "") -> None:
    """Never wrapped by us, so that a command can be copied."""
    console.print(Text(printable(line), style), soft_wrap=True)


def print_answer(console: Console, looks: Sequence[Look], notes: Sequence[str], show_fresh: bool) -> None:
    rows = worst_first(looks)
    shown = [
        (look, each) for look, each in rows if is_row(each) and (show_fresh or each.state != State.FRESH)
    ]
    if shown:
        _print_table(console, shown)
        console.print()
    for look, outcome in filter(lambda row: row[1].diff, rows):
        say(console, f"{look.prefix}{outcome.target} ({outcome.function})", "bold")
        for line in outcome.diff:
            # The sign is at a fixed place, so that no line of content can pass for a change.
            sign = line[4] if line.startswith("    ") else line[0]
            say(console, f"  {line}", _DIFF_STYLES.get(sign, ""))
        console.print()
    if audits := [*audit_lines(looks, show_fresh)]:
        say(console, "In audit mode:")
        for line in audits:
            say(console, f"  {line}")
        console.print()
    warnings = [look.prefix + line for look in looks for line in warning_lines(look.outcomes)]
    for line in warnings:
        say(console, line, "yellow")
    if commands := [command for look, each in shown for command in look.remedies(each)]:
        if warnings:
            console.print()
        say(console, "To opt in, which restarts nothing by itself, and to restart what is probably stale:")
        for command in commands:
            say(console, f"  {command}")
    if warnings or commands:
        console.print()
    say(console, summary(looks), "bold")
    for code, line in alarms(looks, datetime.now(UTC)):
        say(console, line, "bold red" if code == 1 else "yellow")
    for note in (*audit_note(all_outcomes(looks)), *notes):
        say(console, note)


def _main_source(outcome: Outcome) -> str:
    """The one that the cause is about, or else the first. `explain` shows them all."""
    refs = outcome.sources or outcome.inputs
    others = f" (+{len(refs) - 1})" if len(refs) > 1 else ""
    return f"{outcome.culprit if outcome.culprit in refs else refs[0]}{others}" if refs else ""


def _cells(look: Look, outcome: Outcome) -> dict[str, str]:
    until = format_time(outcome.until) if outcome.until else ""
    cells = {
        "STATE": words_for(outcome.state),
        "CONTEXT": look.context,
        "FUNCTION": outcome.function,
        "TARGET": str(outcome.target or ""),
        "UNTIL": until,
        "CAUSE": outcome.message.removesuffix(f" until {until}"),
        "SOURCE": _main_source(outcome),
    }
    return {name: printable(text) for name, text in cells.items()}


def _print_table(console: Console, rows: Sequence[Row]) -> None:
    """Only the cause is wrapped, so that names can be copied. If that leaves it no room, each row is a paragraph."""
    cells = [_cells(*row) for row in rows]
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
    for (_, outcome), own in zip(rows, cells, strict=True):
        first, *rest = textwrap.wrap(own["CAUSE"], widths["CAUSE"], break_on_hyphens=False) or [""]
        text = Text(line({name: each or "-" for name, each in (own | {"CAUSE": first}).items()}))
        text.stylize(STYLES[outcome.state], 0, len(own["STATE"]))
        console.print(text, soft_wrap=True)
        for part in rest:
            say(console, line({"CAUSE": part}))


def _print_paragraphs(console: Console, rows: Sequence[Row]) -> None:
    for look, outcome in rows:
        own, function = _cells(look, outcome), outcome.function and f" ({outcome.function})"
        about = f"  {printable(look.prefix)}{own['TARGET']}{function}"
        console.print(Text.assemble((own["STATE"], STYLES[outcome.state]), about.rstrip()), soft_wrap=True)
        until = own["UNTIL"] and f" until {own['UNTIL']}"
        for text, style in ((own["CAUSE"] + until, ""), (own["SOURCE"] and f"from {own['SOURCE']}", "dim")):
            for part in textwrap.wrap(
                text, max(console.width - 4, 1), break_long_words=False, break_on_hyphens=False
            ):
                say(console, f"    {part}", style)
