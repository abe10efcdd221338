"""Tells what happens in the demo. Every line makes sense without its colour."""

from rich.console import Console
from rich.text import Text

_STYLES = {"given": "dim", "edit": "yellow", "stand-in": "magenta", "ok": "green", "FAILED": "bold red"}


class Narrator:
    def __init__(self, console: Console) -> None:
        self._console = console

    def say(self, text: str = "", style: str = "") -> None:
        # Unwrapped, so that a command can be copied.
        self._console.print(Text(text, style), soft_wrap=True)

    def heading(self, text: str) -> None:
        self.say()
        self.say(text, "bold")

    def step(self, tag: str, text: str, seconds: float | None = None) -> None:
        took = "" if seconds is None else f"  ({seconds * 1000:.0f} ms)"
        line = Text.assemble((f"    {tag:<9}", _STYLES[tag]), text, (took, "cyan"))
        self._console.print(line, soft_wrap=True)
