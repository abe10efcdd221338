"""Reads saved events. Only the reference of each is kept, and no message quotes the file."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field

from unstale.model.errors import BadValue
from unstale.model.refs import Ref
from unstale.server.events import Event, decode_envelope, decode_request

_NOT_A_GAP = re.compile(r"[^\s,\ufeff\x1a\x1e]")
_NEXT_EVENT = re.compile(r"^[ \t\ufeff]*\{[^\n]|^\{", re.MULTILINE)
# How Knative's event_display, the usual dead-letter sink, logs an event.
_DISPLAYED = re.compile(r"^Context Attributes,[ \t]*$", re.MULTILINE)
_DISPLAYED_ATTRIBUTE = re.compile(r"^[ \t]+(specversion|type|source|id): (.*)$", re.MULTILINE)
_DISPLAYED_DATA = re.compile(r"^Data(?: \(binary\))?,\s*", re.MULTILINE)
_DECODER = json.JSONDecoder(strict=False)
_FIRST_WINDOW = 4096


@dataclass
class Saved:
    # In order and each once. None stands for a sweep.
    subjects: dict[Ref | None, None] = field(default_factory=dict)
    # Events of a type or kind that the server ignores too.
    ignored: int = 0
    problems: list[str] = field(default_factory=list)

    def read(self, name: str, raw: bytes) -> None:
        """A damaged event is noted and does not stop the others: dead letters hold those that were refused."""
        decoded = raw.decode(json.detect_encoding(raw), errors="replace")
        text = decoded.replace("\r\n", "\n").replace("\r", "\n")
        entries = list(_displayed(text) if _DISPLAYED.search(text) else _documents(text))
        if not entries:
            self.problems.append(f"{name}: it holds no events")
        for place, entry in entries:
            try:
                event = _decode(entry)
            except BadValue as error:
                self.problems.append(f"{name}, {place}: {error}")
                continue
            if event.ref or event.is_sweep:
                self.subjects[event.ref] = None
            else:
                self.ignored += 1


def _decode(entry: object) -> Event:
    if isinstance(entry, BadValue):
        raise entry
    if not isinstance(entry, dict) or "specversion" in entry or not isinstance(entry.get("headers"), dict):
        return decode_envelope(entry)
    # A captured request. Go writes each header as a list.
    headers = {
        name: str(value[0] if isinstance(value, list) and value else value)
        for name, value in entry["headers"].items()
    }
    body = entry.get("body")
    text = body if isinstance(body, str) else json.dumps(body)
    return decode_request(headers, text.encode(errors="replace"))


def _documents(text: str) -> Iterator[tuple[str, object]]:
    """JSON values one after another, which covers one event, JSON Lines, and the output of jq."""
    position, line, counted = 0, 1, 0
    while start := _NOT_A_GAP.search(text, position):
        position = start.start()
        line, counted = line + text.count("\n", counted, position), position
        try:
            value, position = _value_at(text, position)
        except (ValueError, RecursionError):
            yield f"line {line}", BadValue("what starts here is not valid JSON")
            line_end = text.find("\n", position)
            following = _NEXT_EVENT.search(text, line_end) if line_end >= 0 else None
            position = following.start() if following else len(text)
            continue
        if isinstance(value, list):
            yield from ((f"line {line}, item {number}", each) for number, each in enumerate(value, 1))
        else:
            yield f"line {line}", value


def _value_at(text: str, position: int) -> tuple[object, int]:
    """The value and its end. The decoder gets a window, since each of its errors counts all the lines before it."""
    size = _FIRST_WINDOW
    while True:
        window = text[position : position + size]
        try:
            value, length = _DECODER.raw_decode(window)
            return value, position + length
        except json.JSONDecodeError as error:
            # Only an error in its last line can come from where the window was cut.
            if len(window) < size or "\n" in window[error.pos :]:
                raise
        size *= 4


def _displayed(text: str) -> Iterator[tuple[str, object]]:
    for number, block in enumerate(_DISPLAYED.split(text)[1:], 1):
        head, *data = _DISPLAYED_DATA.split(block, maxsplit=1)
        attributes = _DISPLAYED_ATTRIBUTE.findall(head)
        envelope: dict[str, object] = {name: value.strip() for name, value in attributes}
        # A sweep needs no data, and for an object the decoder names the lack.
        with suppress(IndexError, ValueError, RecursionError):
            envelope["data"] = _DECODER.raw_decode(data[0])[0]
        yield f"event {number}", envelope
