"""The text that `check` prints."""

import shlex
from collections import Counter
from collections.abc import Sequence

from rich.console import Console
from rich.table import Table
from rich.text import Text

from unstale.cli.freshness.links import NOTHING_FOLLOWS, Link, Status
from unstale.cli.text import printable
from unstale.formats.values import format_time

STYLES = {
    Status.FROZEN: "bold red",
    Status.REFUSED: "bold red",
    Status.STALE: "red",
    Status.ORPHANED: "magenta",
    Status.PROBABLY_STALE: "red",
    Status.UNKNOWN: "cyan",
    Status.WAITING: "yellow",
    Status.PAUSED: "yellow",
    Status.FRESH: "green",
    Status.IGNORED: "dim",
}
_DIFF_STYLES = {"+": "green", "-": "red", "~": "yellow"}


def say(console: Console, line: str, style: str = "") -> None:
    """Never wrapped by us, so that a command can be copied."""
    console.print(Text(printable(line), style), soft_wrap=True)


def is_row(link: Link) -> bool:
    """The others only carry a warning."""
    return link.status != Status.IGNORED or not link.function


def print_links(console: Console, links: Sequence[Link], show_fresh: bool, kubectl: Sequence[str]) -> None:
    rows = [link for link in links if is_row(link) and (show_fresh or link.status != Status.FRESH)]
    if rows:
        _print_table(console, rows)
        console.print()
    for link in filter(lambda link: link.diff, links):
        say(console, f"{link.target} ({link.function})", "bold")
        for line in link.diff:
            # The sign is at a fixed place, so that no line of content can pass for a change.
            sign = line[4] if line.startswith("    ") else line[0]
            say(console, f"  {line}", _DIFF_STYLES.get(sign, ""))
        console.print()
    warnings = warning_lines(links)
    for line in warnings:
        say(console, line, "yellow")
    if commands := [command for link in rows for command in remedy_lines(link, kubectl)]:
        if warnings:
            console.print()
        say(console, "To opt in, which restarts nothing by itself, and to restart what is probably stale:")
        for command in commands:
            say(console, f"  {command}")
    if warnings or commands:
        console.print()


def remedy_lines(link: Link, kubectl: Sequence[str]) -> list[str]:
    return [shlex.join([*kubectl, *arguments]) for arguments in link.remedies]


def warning_lines(links: Sequence[Link]) -> list[str]:
    notices = dict.fromkeys(notice for link in links for notice in link.warnings)
    causes = {link.cause for link in links}
    pairs = dict.fromkeys((each.about, each.message.removeprefix(f"{each.about}: ")) for each in notices)
    return [f"warning: {about}: {message}" for about, message in pairs if message not in causes]


def tally(links: Sequence[Link]) -> str:
    counts = Counter(link.status for link in links if link.target and is_row(link))
    parts = [f"{counts[status]} {status.words}" for status in Status if counts[status]]
    if parts and any(link.target is None and link.reason != NOTHING_FOLLOWS for link in links):
        parts.append("and perhaps more that could not be seen")
    return ", ".join(parts)


def _until(link: Link) -> str:
    return format_time(link.until) if link.until else ""


def _source(link: Link) -> str:
    """The one that the cause names, or else the first. `explain` shows them all."""
    refs = link.sources or link.inputs
    named = [ref for ref in refs if str(ref) in link.cause or f"{ref.kind}/{ref.name}" in link.cause]
    others = f" (+{len(refs) - 1})" if len(refs) > 1 else ""
    return f"{(named or refs)[0]}{others}" if refs else ""


def _print_table(console: Console, rows: Sequence[Link]) -> None:
    columns = {
        "STATE": [link.status.words for link in rows],
        "FUNCTION": [link.function for link in rows],
        "TARGET": [str(link.target or "") for link in rows],
        "UNTIL": [_until(link) for link in rows],
        "CAUSE": [link.cause.removesuffix(f" until {_until(link)}") for link in rows],
        "SOURCE": [_source(link) for link in rows],
    }
    if not any(columns["UNTIL"]):
        del columns["UNTIL"]
    table = Table(box=None, pad_edge=False, header_style="bold")
    for name in columns:
        table.add_column(name, overflow="fold", no_wrap=name in ("STATE", "FUNCTION", "UNTIL"))
    for link, (state, *cells) in zip(rows, zip(*columns.values(), strict=True), strict=True):
        table.add_row(Text(state, STYLES[link.status]), *(Text(printable(cell) or "-") for cell in cells))
    with console.capture() as captured:
        console.print(table)
    console.file.write("".join(line.rstrip() + "\n" for line in captured.get().splitlines()))
