"""Globs and regular expressions from users. RE2 matches both, so that none can be slow."""

import re
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from unstale.formats.values import parse_list, shown
from unstale.model.errors import BadValue
from unstale.model.names import is_dns_label

MAX_PATTERN_LENGTH = 4096
MAX_PATTERN_MEMORY = 1024 * 1024
MAX_WILDCARD_ITEMS = 256


@dataclass(frozen=True)
class Pattern:
    text: str
    _compiled: Any = field(repr=False, compare=False)

    def search(self, name: str) -> bool:
        """Whether it matches anywhere in the name."""
        return self._compiled.search(_utf8(name)) is not None

    def first_match_spans(self, name: str) -> bool:
        """Whether the first match found is the whole name, so that `dev|dev-1` rejects `dev-1`."""
        encoded = _utf8(name)
        found = self._compiled.search(encoded)
        return found is not None and found.span() == (0, len(encoded))


@dataclass(frozen=True)
class Globs:
    items: tuple[str, ...]
    _names: frozenset[str] = field(repr=False, compare=False)
    _wildcards: Pattern | None = field(repr=False, compare=False)

    @property
    def literals(self) -> tuple[str, ...] | None:
        """The names, or None if an item has a wildcard."""
        return None if self._wildcards else self.items

    def matches(self, name: str) -> bool:
        return name in self._names or (self._wildcards is not None and self._wildcards.search(name))


@lru_cache(maxsize=32)
def parse_globs(text: str) -> Globs:
    """Namespace names, in which `*` stands for any characters and `?` for one."""
    items = parse_list(text)
    if not items:
        raise BadValue("the list names no namespace")
    for item in items:
        if not _can_match(item):
            raise BadValue(f"{shown(item)} can match no namespace: use a-z, 0-9, - and the wildcards * and ?")
    globs = [item for item in items if "*" in item or "?" in item]
    if len(globs) > MAX_WILDCARD_ITEMS:
        raise BadValue(f"the list has more than {MAX_WILDCARD_ITEMS} items with a wildcard")
    choices = "|".join(re.sub(r"\*+", ".*", glob.replace("?", ".")) for glob in globs)
    wildcards = _compile(f"^(?:{choices})$") if globs else None
    return Globs(tuple(items), frozenset(items).difference(globs), wildcards)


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


def _utf8(name: str) -> bytes:
    return name.encode(errors="replace")
