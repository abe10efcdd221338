"""Reflector's .NET patterns, which exclude names by a look-ahead: `^(?!kube-|vault$).+`.

RE2 has no look-ahead. But one at the start of a pattern only asks whether a second pattern matches at the start
of the name, so the two are matched one after the other, each in linear time.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

from unstale.formats.patterns import MAX_PATTERN_LENGTH, Pattern, compile_pattern
from unstale.formats.values import shown
from unstale.model.errors import BadValue

MAX_PARTS = 32

# An escape, a character class or any one character. Only the last kind can be a parenthesis or a bar.
_TOKEN = re.compile(r"\\.|\[\^?\]?(?:\\.|[^\\\]])*+\]|.", re.DOTALL)
_LOOK_AROUND = ("(?!", "(?=", "(?<!", "(?<=")
_START = re.compile(r"(?:\^|\\A)?")
# `^((?!word).)*$` is the usual way to say "does not contain".
_NOWHERE = re.compile(r"\((?:\?:)?(\(\?!.*\))\.\)([*+])\$")


@dataclass(frozen=True)
class _Alternative:
    # Each look-ahead, and whether it has to match.
    conditions: tuple[tuple[Pattern, bool], ...]
    rest: Pattern

    def match_end(self, name: str) -> int | None:
        met = all((pattern.match_end(name) is not None) == wanted for pattern, wanted in self.conditions)
        return self.rest.match_end(name) if met else None


@dataclass(frozen=True)
class LookaheadPattern:
    _alternatives: tuple[_Alternative, ...]

    def first_match_spans(self, name: str) -> bool:
        """Whether the first match found is the whole name, so that `dev|dev-1` rejects `dev-1`."""
        ends = (alternative.match_end(name) for alternative in self._alternatives)
        return next((end for end in ends if end is not None), None) == len(name.encode(errors="replace"))


@lru_cache(maxsize=64)
def compile_with_lookahead(text: str) -> LookaheadPattern:
    """RE2's syntax, and look-aheads at the start of the pattern or of one of its alternatives."""
    if len(text) > MAX_PATTERN_LENGTH or not _looks_around(text):
        return LookaheadPattern((_Alternative((), compile_pattern(text)),))
    flags = "(?i)" if text.startswith("(?i)") else ""
    parts = [_split_lookaheads(each) for each in _alternatives(text.removeprefix(flags))]
    if sum(len(lookaheads) + 1 for lookaheads, _ in parts) > MAX_PARTS:
        raise BadValue(
            f"{shown(text)} is not a usable pattern: more than {MAX_PARTS} look-aheads and alternatives"
        )
    if any(_looks_around(each) for lookaheads, rest in parts for each in (rest, *dict(lookaheads))):
        raise BadValue(f"{shown(text)} is not a usable pattern: only a look-ahead at its start is supported")
    return LookaheadPattern(
        tuple(
            _Alternative(
                tuple((compile_pattern(flags + body), wanted) for body, wanted in lookaheads),
                compile_pattern(flags + rest),
            )
            for lookaheads, rest in parts
        )
    )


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
