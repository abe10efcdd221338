"""Kubernetes label selectors, as text and as objects."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from msgspec import Struct

from unstale.formats.values import shown, trim
from unstale.model.errors import BadValue
from unstale.model.refs import is_label_key, is_label_value

MAX_SELECTOR_LENGTH = 64 * 1024
MAX_REQUIREMENTS = 256
MAX_VALUES = 4096

_OPERATORS = {"=": "In", "==": "In", "!=": "NotIn", ">": "Gt", "<": "Lt", "in": "In", "notin": "NotIn"}
_AS_TEXT = {
    "In": "{key} in ({values})",
    "NotIn": "{key} notin ({values})",
    "Exists": "{key}",
    "DoesNotExist": "!{key}",
    "Gt": "{key}>{values}",
    "Lt": "{key}<{values}",
}
_OBJECT_OPERATORS = ("In", "NotIn", "Exists", "DoesNotExist")
# Possessive throughout, so that no text makes it backtrack.
_REQUIREMENT = re.compile(
    r"""\s*+(?:
        !\s*+(?P<absent>[^\s,=!<>()]++)
      | (?P<key>[^\s,=!<>()]++)\s*+(?:
            (?P<sign>==|=|!=|>|<)\s*+(?P<value>[^\s,=!<>()]*+)
          | (?P<word>in|notin)\s*+\((?P<values>[^()]*+)\)
        )?
    )\s*+(?:(?P<comma>,)|\Z)""",
    re.VERBOSE,
)
_INTEGER = re.compile(r"[0-9]{1,19}")


class Requirement(Struct, frozen=True):
    key: str
    operator: str
    values: frozenset[str]

    def matches(self, labels: Mapping[str, str]) -> bool:
        value = labels.get(self.key)
        if value is None:
            return self.operator in ("NotIn", "DoesNotExist")
        if self.operator in ("Gt", "Lt"):
            if not _INTEGER.fullmatch(value):
                return False
            (bound,) = self.values
            return int(value) > int(bound) if self.operator == "Gt" else int(value) < int(bound)
        if self.operator in ("In", "NotIn"):
            return (value in self.values) == (self.operator == "In")
        return self.operator == "Exists"

    def __str__(self) -> str:
        return _AS_TEXT[self.operator].format(key=self.key, values=",".join(sorted(self.values)))


class Selector(Struct, frozen=True):
    requirements: tuple[Requirement, ...]

    def matches(self, labels: Mapping[str, str]) -> bool:
        return all(requirement.matches(labels) for requirement in self.requirements)

    def __str__(self) -> str:
        """As the API server takes it."""
        return ",".join(map(str, self.requirements))


def parse_selector(text: str) -> Selector:
    """The syntax of `kubectl -l`. An empty text, which would select everything, is refused."""
    if len(text) > MAX_SELECTOR_LENGTH:
        raise BadValue(f"the selector is longer than {MAX_SELECTOR_LENGTH} characters")
    text = trim(text)
    if not text:
        raise BadValue("the selector is empty")
    requirements: list[Requirement] = []
    position = 0
    while found := _REQUIREMENT.match(text, position):
        requirements.append(_from_text(found))
        _check_count(len(requirements))
        if not found["comma"]:
            return Selector(tuple(requirements))
        position = found.end()
    if position == len(text):
        raise BadValue("the selector ends in a comma")
    rest = shown(text[position:].strip())
    raise BadValue(f"{rest} is not a requirement such as a=b, a!=b, a in (b,c), a or !a")


def selector_from_object(obj: dict[str, Any]) -> Selector:
    """`matchLabels` and `matchExpressions`. As in Kubernetes, an empty object selects everything."""
    if not isinstance(obj, dict) or obj.keys() - {"matchLabels", "matchExpressions"}:
        raise BadValue("a selector is an object with only matchLabels and matchExpressions")
    labels = {} if obj.get("matchLabels") is None else obj["matchLabels"]
    expressions = [] if obj.get("matchExpressions") is None else obj["matchExpressions"]
    if not isinstance(labels, dict) or not isinstance(expressions, list):
        raise BadValue("matchLabels must be a map and matchExpressions a list")
    _check_count(len(labels) + len(expressions))
    equalities = [_requirement(key, "In", [value]) for key, value in labels.items()]
    return Selector((*equalities, *map(_from_expression, expressions)))


def _check_count(count: int) -> None:
    if count > MAX_REQUIREMENTS:
        raise BadValue(f"the selector has more than {MAX_REQUIREMENTS} requirements")


def _from_text(found: re.Match[str]) -> Requirement:
    if found["absent"]:
        return _requirement(found["absent"], "DoesNotExist", [])
    if found["sign"]:
        return _requirement(found["key"], _OPERATORS[found["sign"]], [found["value"]])
    if found["word"]:
        values = [value.strip() for value in found["values"].split(",")]
        return _requirement(found["key"], _OPERATORS[found["word"]], values)
    return _requirement(found["key"], "Exists", [])


def _from_expression(expression: object) -> Requirement:
    if not isinstance(expression, dict) or expression.get("operator") not in _OBJECT_OPERATORS:
        raise BadValue("each of matchExpressions needs the operator In, NotIn, Exists or DoesNotExist")
    operator, values = expression["operator"], expression.get("values") or []
    wants_values = operator in ("In", "NotIn")
    if not isinstance(values, list) or bool(values) != wants_values:
        raise BadValue(f"the operator {operator} takes {'a list of' if wants_values else 'no'} values")
    return _requirement(expression.get("key"), operator, values)


def _requirement(key: object, operator: str, values: Sequence[Any]) -> Requirement:
    if len(values) > MAX_VALUES:
        raise BadValue(f"a requirement has more than {MAX_VALUES} values")
    if not isinstance(key, str) or not all(isinstance(value, str) for value in values):
        raise BadValue("a selector's keys and values must be strings")
    if not is_label_key(key):
        raise BadValue(f"{shown(key)} is not a label key")
    for value in values:
        if not is_label_value(value):
            raise BadValue(f"{shown(value)} is not a label value")
        if operator in ("Gt", "Lt") and not _INTEGER.fullmatch(value):
            raise BadValue(f"< and > need a whole number, not {shown(value)}")
    return Requirement(key, operator, frozenset(values))
