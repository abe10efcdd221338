"""YAML and JSON: read within limits, and written so that both kinds of reader accept it."""

import json
import re
from collections.abc import Callable, Collection, Iterator
from itertools import takewhile
from typing import Any, TypeVar

import yaml

from unstale.formats.values import shown, trim
from unstale.model.errors import BadValue
from unstale.model.objects import Json, dig

T = TypeVar("T")

MAX_DOCUMENT_LENGTH = 1024 * 1024
MAX_DEPTH = 32
MAX_NODES = 20_000  # An alias counts as all that it stands for.

_PLAIN_SCALARS = {"": None, "~": None, "null": None, "true": True, "false": False}
_BEYOND_ASCII = re.compile("[^\x00-\x7e]")


def stable_json(value: object) -> str:
    """Sorted, indented JSON that is also YAML."""
    text = json.dumps(value, sort_keys=True, indent=2, separators=(",", ": "), ensure_ascii=False)
    # YAML has no surrogate pairs, so a character that would need one stays as it is.
    return _BEYOND_ASCII.sub(lambda it: f"\\u{ord(it[0]):04x}" if it[0] <= "\uffff" else it[0], text)


def dig_list(value: object, *path: str) -> list[Any]:
    """The list under these keys; empty if there is none."""
    found = dig(value, *path)
    return found if isinstance(found, list) else []


class Fields:
    """One map of a manifest whose shape nothing has checked. Null reads as empty, and errors name the path."""

    def __init__(self, value: object, path: str, known: Collection[str] | None = None) -> None:
        if not isinstance(value, dict | None):
            raise BadValue(f"{path}: must be a map")
        self.path = path
        self.values: Json = {str(key): item for key, item in (value or {}).items() if item is not None}
        if known is not None and (unknown := sorted(self.values.keys() - known)):
            raise BadValue(f"{path}: {shown(unknown[0])} is not one of its fields, {', '.join(known)}")

    def map(self, key: str, known: Collection[str] | None = None) -> "Fields":
        return Fields(self.values.get(key), f"{self.path}.{key}", known)

    def texts(self) -> dict[str, str]:
        return {key: self.text(key) for key in sorted(self.values)}

    def text(self, key: str) -> str:
        if not isinstance(value := self.values.get(key, ""), str):
            raise self.error(key, "must be text; put it in quotes")
        return value

    def flag(self, key: str) -> bool:
        if not isinstance(value := self.values.get(key, False), bool):
            raise self.error(key, "must be true or false")
        return value

    def parsed(self, key: str, parse: Callable[[Any], T], value: object) -> T:
        try:
            return parse(value)
        except BadValue as error:
            raise self.error(key, str(error)) from None

    def error(self, key: str, cause: str) -> BadValue:
        return BadValue(f"{self.path}.{key[:70]}: {cause}")


def load_document(text: str, what: str) -> dict[str, Any]:
    """One YAML or JSON map. Scalars other than null, true and false stay strings.

    No message quotes the text, as the library's own do.
    """
    if len(text) > MAX_DOCUMENT_LENGTH:
        raise BadValue(f"{what} is longer than {MAX_DOCUMENT_LENGTH} characters")
    if trim(text).startswith("{"):
        text = text.replace("\t", " ")  # JSON may be indented with tabs, and YAML may not.
    try:
        documents = _documents(yaml.parse(text, Loader=yaml.CSafeLoader), what)
    except (yaml.YAMLError, UnicodeError) as error:
        mark = getattr(error, "problem_mark", None)
        raise BadValue(f"{what} is not valid YAML" + (f" at line {mark.line + 1}" if mark else "")) from None
    if len(documents) != 1 or not isinstance(documents[0], dict):
        raise BadValue(f"{what} is not a single YAML map")
    return documents[0]


def _documents(events: Iterator[Any], what: str) -> list[Any]:
    """Turns the parser's events into values, and stops at the first one past a limit."""
    anchors: dict[str, tuple[Any, int]] = {}
    nodes = 0

    def build(event: Any, depth: int) -> Any:
        nonlocal nodes
        is_alias, before = isinstance(event, yaml.AliasEvent), nodes
        if depth > MAX_DEPTH:
            raise BadValue(f"{what} is nested more than {MAX_DEPTH} deep")
        if is_alias and event.anchor not in anchors:
            raise BadValue(f"{what} has an alias without a finished anchor")
        value, size = anchors[event.anchor] if is_alias else (None, 1)
        if (nodes := nodes + size) > MAX_NODES:
            raise BadValue(f"{what} has more than {MAX_NODES} values")
        if isinstance(event, yaml.ScalarEvent):
            is_plain = event.implicit[0]
            value = _PLAIN_SCALARS.get(event.value.lower(), event.value) if is_plain else event.value
        elif not is_alias:
            children = takewhile(lambda child: not isinstance(child, yaml.CollectionEndEvent), events)
            items = [build(child, depth + 1) for child in children]
            value = _map(items, what) if isinstance(event, yaml.MappingStartEvent) else items
        if event.anchor:
            anchors[event.anchor] = value, nodes - before
        return value

    values = (build(event, 1) for event in events if isinstance(event, yaml.NodeEvent))
    return [value for value in values if value is not None]


def _map(items: list[Any], what: str) -> dict[Any, Any]:
    keys = items[::2]
    if any(isinstance(key, list | dict) for key in keys) or len(set(keys)) < len(keys):
        raise BadValue(f"{what} has a key that is repeated or is not a scalar")
    return dict(zip(keys, items[1::2], strict=True))


def patched(actual: Any, patch: Json) -> Json:
    """Applies a merge patch."""
    result = dict(actual) if isinstance(actual, dict) else {}
    for key, value in patch.items():
        if value is None:
            result.pop(key, None)
        else:
            result[key] = patched(result.get(key), value) if isinstance(value, dict) else value
    return result
