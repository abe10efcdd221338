"""Globs and regular expressions from users. RE2 matches both, so that none can be slow."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from msgspec import Struct

from unstale.formats.values import parse_list, shown
from unstale.model.errors import BadValue
from unstale.model.refs import is_dns_label

MAX_PATTERN_LENGTH = 4096
MAX_PATTERN_MEMORY = 1024 * 1024
MAX_WILDCARD_ITEMS = 256
MAX_PARTS = 32

# An escape, a character class or any one character. Only the last kind can be a parenthesis or a bar.
_TOKEN = re.compile(r"\\.|\[\^?\]?(?:\\.|[^\\\]])*+\]|.", re.DOTALL)
_LOOK_AROUND = ("(?!", "(?=", "(?<!", "(?<=")
_START = re.compile(r"(?:\^|\\A)?")
# `^((?!word).)*$` is the usual way to say "does not contain".
_NOWHERE = re.compile(r"\((?:\?:)?(\(\?!.*\))\.\)([*+])\$")


@dataclass(frozen=True)
class Pattern:
    text: str
    _compiled: Any = field(repr=False, compare=False)

    def search(self, name: str) -> bool:
        """Whether it matches anywhere in the name."""
        return self._compiled.search(name.encode(errors="replace")) is not None

    def match_end(self, name: str) -> int | None:
        """How many bytes it matches at the start of the name, or None if it does not match there."""
        found = self._compiled.match(name.encode(errors="replace"))
        return None if found is None else int(found.end())


class _Names(Struct, frozen=True):
    plain: frozenset[str] = frozenset()
    wildcards: Pattern | None = None

    def __contains__(self, name: str) -> bool:
        return name in self.plain or (self.wildcards is not None and self.wildcards.search(name))


@dataclass(frozen=True)
class Globs:
    """A list of namespaces. `Globs()` is the empty list, which is false and matches nothing."""

    # As they were written, exclusions with their `!`.
    items: tuple[str, ...] = ()
    _included: _Names = field(default=_Names(), repr=False, compare=False)
    _excluded: _Names = field(default=_Names(), repr=False, compare=False)

    def __bool__(self) -> bool:
        return bool(self.items)

    def __str__(self) -> str:
        return ", ".join(self.items)

    @property
    def literals(self) -> tuple[str, ...] | None:
        """Every name that matches, or None if only a list of the cluster's namespaces can tell."""
        return None if self._included.wildcards else self.plain_names

    @property
    def plain_names(self) -> tuple[str, ...]:
        """The names that are spelled out and not excluded."""
        return tuple(item for item in self.items if item in self._included.plain and self.matches(item))

    def matches(self, name: str) -> bool:
        """The empty name of a cluster-scoped object is no namespace, so not even `*` matches it."""
        return bool(name) and name in self._included and name not in self._excluded


@lru_cache(maxsize=256)
def parse_globs(text: str) -> Globs:
    """Every list of namespaces, such as `*, !kube-*`.

    `*` stands for any characters and `?` for one. An item after `!` is excluded, wherever it stands in the list.
    """
    items = parse_list(text)
    if not items:
        raise BadValue("the list names no namespace")
    for item in items:
        if item == "!":
            raise BadValue("a ! stands alone: write it directly before the name to exclude")
        if not _can_match(item.removeprefix("!")):
            raise BadValue(f"{shown(item)} can match no namespace: use a-z, 0-9, - and the wildcards * and ?")
    if sum(map(_has_wildcard, items)) > MAX_WILDCARD_ITEMS:
        raise BadValue(f"the list has more than {MAX_WILDCARD_ITEMS} items with a wildcard")
    included = [item for item in items if not item.startswith("!")]
    if not included:
        # Some of these lists grant rights, so "all others" is never assumed.
        raise BadValue("the list only excludes; for all other namespaces, add the item *")
    return Globs(tuple(items), _names(included), _names([item[1:] for item in items if item.startswith("!")]))


def _has_wildcard(item: str) -> bool:
    return "*" in item or "?" in item


def _names(items: list[str]) -> _Names:
    globs = list(filter(_has_wildcard, items))
    choices = "|".join(re.sub(r"\*+", ".*", glob.replace("?", ".")) for glob in globs)
    return _Names(frozenset(items).difference(globs), _compile(f"^(?:{choices})$") if globs else None)


def _can_match(glob: str) -> bool:
    """Try the shortest name that fits: a star is empty, unless the name would begin or end in a dash."""
    shortest = glob.replace("*", "").replace("?", "a") or "a"
    if glob.startswith("*") and shortest.startswith("-"):
        shortest = "a" + shortest
    if glob.endswith("*") and shortest.endswith("-"):
        shortest += "a"
    return is_dns_label(shortest)


@lru_cache(maxsize=64)
def compile_pattern(text: str) -> Pattern:
    """A regular expression in RE2's syntax, which is Go's."""
    if len(text) > MAX_PATTERN_LENGTH:
        raise BadValue(f"the pattern is longer than {MAX_PATTERN_LENGTH} characters")
    return _compile(text)


def _compile(text: str) -> Pattern:
    # Imported late, since it takes memory that most processes never need.
    import re2

    options = re2.Options()
    options.log_errors = False
    options.never_capture = True
    options.max_mem = MAX_PATTERN_MEMORY
    try:
        return Pattern(text, re2.compile(text.encode(), options))
    except UnicodeError:
        raise BadValue("the pattern is not valid text") from None
    except re2.error as error:
        detail = error.args[0]
        cause = detail.decode(errors="replace") if isinstance(detail, bytes) else str(detail)
        raise BadValue(f"{shown(text)} is not a usable pattern: {cause.partition(':')[0]}") from None


@lru_cache(maxsize=64)
def compile_with_lookahead(text: str) -> Callable[[str], bool]:
    """Reflector's .NET patterns, which exclude names by a look-ahead: `^(?!kube-|vault$).+`.

    RE2 has no look-ahead. But one at the start of the pattern, or of one of its alternatives, only asks whether a
    second pattern matches at the start of the name, so the two are matched one after the other, each in linear time.
    """
    flags = ""
    parts: list[tuple[list[tuple[str, bool]], str]] = [([], text)]
    if len(text) <= MAX_PATTERN_LENGTH and _looks_around(text):
        flags = "(?i)" if text.startswith("(?i)") else ""
        parts = [_split_lookaheads(each) for each in _alternatives(text.removeprefix(flags))]
        unusable = f"{shown(text)} is not a usable pattern"
        if sum(len(lookaheads) + 1 for lookaheads, _ in parts) > MAX_PARTS:
            raise BadValue(f"{unusable}: more than {MAX_PARTS} look-aheads and alternatives")
        if any(_looks_around(each) for lookaheads, rest in parts for each in (rest, *dict(lookaheads))):
            raise BadValue(f"{unusable}: only a look-ahead at its start is supported")
    bodies = (each for lookaheads, rest in parts for each in (*dict(lookaheads), rest))
    match_end = {body: compile_pattern(flags + body).match_end for body in bodies}

    def first_match_spans(name: str) -> bool:
        """Whether the first match found is the whole name, so that `dev|dev-1` rejects `dev-1`."""
        for lookaheads, rest in parts:
            met = all((match_end[body](name) is not None) == wanted for body, wanted in lookaheads)
            if met and (end := match_end[rest](name)) is not None:
                return end == len(name.encode(errors="replace"))
        return False

    return first_match_spans


def _looks_around(text: str) -> bool:
    return any(text.startswith(_LOOK_AROUND, token.start()) for token in _TOKEN.finditer(text))


def _outermost(text: str) -> Iterator[re.Match[str]]:
    """The tokens that no group encloses. A group shows as its closing parenthesis."""
    depth = 0
    for token in _TOKEN.finditer(text):
        depth += {"(": 1, ")": -1}.get(token[0], 0)
        if depth == 0:
            yield token


def _alternatives(text: str) -> list[str]:
    bars = [token.start() for token in _outermost(text) if token[0] == "|"]
    return [text[start + 1 : end] for start, end in zip([-1, *bars], [*bars, len(text)], strict=True)]


def _first_token_end(text: str) -> int:
    return next((token.end() for token in _outermost(text)), 0)


def _split_lookaheads(text: str) -> tuple[list[tuple[str, bool]], str]:
    """The look-aheads at the start, each with whether it has to match, and the rest."""
    lookaheads = []
    while True:
        text = _START.sub("", text, count=1)
        if not text.startswith(("(?!", "(?=")) or not (end := _first_token_end(text)):
            break
        lookaheads.append((text[3 : end - 1], text[2] == "="))
        text = text[end:]
    nowhere = _NOWHERE.fullmatch(text)
    if nowhere and _first_token_end(nowhere[1]) == len(nowhere[1]):
        return [*lookaheads, (f".*(?:{nowhere[1][3:-1]})", False)], f".{nowhere[2]}$"
    return lookaheads, text
