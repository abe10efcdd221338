"""The text that `check` prints."""

import shlex
from collections import Counter
from collections.abc import Sequence

from rich.console import Console
from rich.table import Table
from rich.text import Text

from unstale.cli.text import printable
from unstale.formats.values import format_time
from unstale.model.outcomes import Outcome, State
from unstale.status.documents import NOTHING_FOLLOWS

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
_DIFF_STYLES = {"+": "green", "-": "red", "~": "yellow"}


def words_for(state: State) -> str:
    return "could not tell" if state == State.FAILED else state.replace("-", " ")


def say(console: Console, line: str, style: str = "") -> None:
    """Never wrapped by us, so that a command can be copied."""
    console.print(Text(printable(line), style), soft_wrap=True)


def is_row(outcome: Outcome) -> bool:
    """The others only carry a warning."""
    return outcome.state != State.IGNORED or not outcome.function


def print_outcomes(
    console: Console, outcomes: Sequence[Outcome], show_fresh: bool, kubectl: Sequence[str]
) -> None:
    rows = [
        outcome for outcome in outcomes if is_row(outcome) and (show_fresh or outcome.state != State.FRESH)
    ]
    if rows:
        _print_table(console, rows)
        console.print()
    for outcome in filter(lambda outcome: outcome.diff, outcomes):
        say(console, f"{outcome.target} ({outcome.function})", "bold")
        for line in outcome.diff:
            # The sign is at a fixed place, so that no line of content can pass for a change.
            sign = line[4] if line.startswith("    ") else line[0]
            say(console, f"  {line}", _DIFF_STYLES.get(sign, ""))
        console.print()
    warnings = warning_lines(outcomes)
    for line in warnings:
        say(console, line, "yellow")
    if commands := [command for outcome in rows for command in remedy_lines(outcome, kubectl)]:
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
    if parts and any(outcome.target is None and outcome.reason != NOTHING_FOLLOWS for outcome in outcomes):
        parts.append("and perhaps more that could not be seen")
    return ", ".join(parts)


def _until(outcome: Outcome) -> str:
    return format_time(outcome.until) if outcome.until else ""


def _source(outcome: Outcome) -> str:
    """The one that the cause is about, or else the first. `explain` shows them all."""
    refs = outcome.sources or outcome.inputs
    others = f" (+{len(refs) - 1})" if len(refs) > 1 else ""
    return f"{outcome.culprit if outcome.culprit in refs else refs[0]}{others}" if refs else ""


def _print_table(console: Console, rows: Sequence[Outcome]) -> None:
    columns = {
        "STATE": [words_for(outcome.state) for outcome in rows],
        "FUNCTION": [outcome.function for outcome in rows],
        "TARGET": [str(outcome.target or "") for outcome in rows],
        "UNTIL": [_until(outcome) for outcome in rows],
        "CAUSE": [outcome.message.removesuffix(f" until {_until(outcome)}") for outcome in rows],
        "SOURCE": [_source(outcome) for outcome in rows],
    }
    if not any(columns["UNTIL"]):
        del columns["UNTIL"]
    table = Table(box=None, pad_edge=False, header_style="bold")
    for name in columns:
        table.add_column(name, overflow="fold", no_wrap=name in ("STATE", "FUNCTION", "UNTIL"))
    for outcome, (state, *cells) in zip(rows, zip(*columns.values(), strict=True), strict=True):
        table.add_row(Text(state, STYLES[outcome.state]), *(Text(printable(cell) or "-") for cell in cells))
    with console.capture() as captured:
        console.print(table)
    console.file.write("".join(line.rstrip() + "\n" for line in captured.get().splitlines()))
