"""MiniJinja's filters that would drop or change data in silence, behind checks that refuse instead.

Where a check passes, MiniJinja still does the work, so that the bytes stay what they were.
"""

import math
import re
from collections.abc import Callable
from decimal import Decimal
from functools import partial
from typing import Any

import minijinja

from unstale.formats.templates.values import INTEGERS, NUMBER_IN_TEXT, Group, Number, as_text
from unstale.formats.values import trim
from unstale.model.errors import BadValue

# These pass over an undefined value in silence, or give output that is meant for people and may change.
REMOVED = ("chain", "filesizeformat", "pluralize", "pprint", "striptags", "truncate", "wordwrap", "zip")

_PLAIN = minijinja.Environment(debug=False, undefined_behavior="strict")
_DECIMAL = re.compile(r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d{1,4})?", re.ASCII)
_TRUE, _FALSE = ("true", "yes", "on", "y", "t", "1"), ("false", "no", "off", "n", "f", "0")


def checked_filters() -> dict[str, Callable[..., Any]]:
    return {
        **{name: partial(_of_text, name) for name in ("upper", "lower", "title", "capitalize", "replace")},
        **{name: partial(_of_file, name) for name in ("trim", "split", "lines")},
        **{name: partial(_ordering, name) for name in ("sort", "min", "max")},
        **{name: partial(_grouping, name) for name in ("unique", "groupby")},
        "sum": _sum,
        "format": _format,
        "bool": _bool,
        "int": _int,
        "float": _float,
    }


def _builtin(name: str, value: object, /, *arguments: object, **named: object) -> Any:
    call = f"v | {name}(*a, **k)" if named else f"v | {name}(*a)"
    try:
        return _PLAIN.eval_expr(call, v=value, a=arguments, k=named)
    except minijinja.TemplateError as error:
        if error.kind == "Unknown":
            raise
        raise ValueError from None


def _of_text(name: str, /, *arguments: object, **named: object) -> Any:
    """Any other value would first become the text that Python prints for it."""
    # `split(null, 1)` splits once, at any space.
    texts = arguments[:1] if name == "split" else arguments
    if not all(isinstance(each, str | int | float) for each in texts):
        raise BadValue("it takes text, not a map, a list, null or a binary value")
    return _builtin(name, *(str(each) if isinstance(each, Number) else each for each in arguments), **named)


def _of_file(name: str, value: object, /, *arguments: object) -> Any:
    """A byte order mark belongs to the file, not to its first word."""
    return _of_text(name, value.removeprefix("\ufeff") if isinstance(value, str) else value, *arguments)


def _format(text: object, /, *arguments: object, **named: object) -> Any:
    places = as_text(text).replace("%%", "")
    if len(arguments) > places.count("%"):
        raise BadValue("there are more values than places for them")
    if "%s" in places:
        return _of_text("format", text, *arguments, **named)
    return _builtin("format", text, *arguments, **named)


def _columns(items: Any, attribute: object) -> list[Any]:
    """What the items are compared by. MiniJinja takes all that lack the attribute for equal."""
    if attribute is None:
        if any(isinstance(each, Number) and each.is_respelled for each in items):
            raise BadValue(NUMBER_IN_TEXT)
        return [items]
    columns = [_builtin("map", items, attribute=each.strip()) for each in as_text(attribute).split(",")]
    if any(None in column for column in columns):
        raise BadValue("an item lacks the attribute")
    return columns


def _sum(items: Any, /, *arguments: object, **named: object) -> Any:
    if "attribute" in named:
        _columns(items, named["attribute"])
    return _builtin("sum", items, *arguments, **named)


def _ordering(name: str, items: Any, /, **named: object) -> Any:
    if name != "sort" and not items:
        raise BadValue("the list is empty")
    for column in _columns(items, named.get("attribute")):
        if len({isinstance(each, str) for each in column}) > 1:
            raise BadValue("text cannot be compared with other values; use int or string on all of them")
        if name != "sort" and all(_DECIMAL.fullmatch(str(each)) for each in column):
            best = min if name == "min" else max
            if best(column) != best(column, key=Decimal):
                raise BadValue("the numbers are text, in which 9 comes after 10; use map('int') first")
    return _builtin(name, items, **named)


def _grouping(name: str, items: Any, /, *arguments: object, **named: object) -> Any:
    if "default" not in named:
        _columns(items, arguments[0] if arguments else named.get("attribute"))
    result = _builtin(name, items, *arguments, **named)
    if len(result) != len(_builtin(name, items, *arguments, **{"case_sensitive": True} | named)):
        raise BadValue("items differ only in letter case; say case_sensitive=true or case_sensitive=false")
    return [*map(Group, result)] if name == "groupby" else result


def _bool(value: object) -> bool:
    if not isinstance(value, str | bytes):
        return bool(value)
    if (word := trim(as_text(value)).lower()) not in _TRUE + _FALSE:
        raise BadValue("the text is none of true, false, yes, no, on, off, 1 and 0")
    return word in _TRUE


def _int(value: Any, default: object = None, base: int = 10) -> object:
    """A number loses its fraction, as in `(a / 2) | int`. Text has to be a whole number."""
    if isinstance(value, str) and base != 10:
        return _builtin("int", trim(value), base=base, **{} if default is None else {"default": default})
    if (number := _number(value)) is None:
        return _instead(default)
    if isinstance(value, str) and number != number.to_integral_value():
        raise BadValue("the text is not a whole number; to cut off its fraction, use float first")
    if int(number) not in INTEGERS:
        raise BadValue("the number is too large")
    return int(number)


def _float(value: object, default: object = None) -> object:
    if (number := _number(value)) is None:
        return _instead(default)
    if Decimal(repr(float(number))) != number:
        raise BadValue("the number has more digits than a float holds")
    return float(number)


def _number(value: object) -> Decimal | None:
    if isinstance(value, str):
        return Decimal(trim(value)) if _DECIMAL.fullmatch(trim(value)) else None
    if isinstance(value, float):
        return Decimal(repr(value)) if math.isfinite(value) else None
    return Decimal(value) if isinstance(value, int) else None


def _instead(default: object) -> object:
    if default is None:
        raise BadValue("the value is not a number")
    return default
