"""Finds the undefined values that minijinja takes for an absent argument or a test's `false`, or prints in a list.

These guards are only in the probe, where a None can be nothing else: real nulls have a stand-in there.
"""

import re
from functools import partial, reduce
from typing import Any

import minijinja

from unstale.formats.templates.filters import PLAIN
from unstale.formats.templates.jobs import bad_template
from unstale.formats.templates.values import SWALLOWED

# A test of a type, such as `is string`, may be given an undefined value, as in Jinja.
_TESTS = (
    *("eq", "equalto", "ne", "lt", "lessthan", "le", "gt", "greaterthan", "ge", "in"),
    *("odd", "even", "divisibleby", "lower", "upper"),
)
_SIGNS = {"==": "eq", "!=": "ne", "<": "lt", "<=": "le", ">": "gt", ">=": "ge"}
_TO_TEXT = ("string", "safe")
_GUARD, _JOINED, _TRUTHY = "|_given", "|_joined ", ",'_truthy'"

_STRING = r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'"""
# The `}}` of a map in a map does not end a tag. A pattern can count braces only to a fixed depth.
_BALANCED = reduce(lambda inner, _: rf"""(?:{_STRING}|[^'"{{}}]|\{{{inner}\}})*+""", range(32), "")
_TAG = re.compile(rf"\{{\{{{_BALANCED}\}}\}}|\{{%{_BALANCED}\}}", re.DOTALL)
# A map's `get` checks its key itself, and its fallback may be undefined, as that of `default` may.
_CALL = r"(?:\.(?!get\b)\w+|\b(?:range|dict|round|batch|slice))\s*\("
_TOKEN = re.compile(
    rf"{_STRING}|(?P<call>{_CALL})|(?P<by>\b(?:select|reject)attr\s*\()|[][(){{}},]", re.DOTALL
)
# An operand of `~` ends at whatever binds less tightly. A sign after another operator is part of the operand.
_LOOSER = r"[-+)\]},:<>=!]|%\}|(?<![.\w])(?:if|else|and|or|not|in|is|recursive)\b"
_OPERATOR = re.compile(
    rf"{_STRING}|\d[eE][-+]|[/%]\s*-|(?P<open>[([{{])|(?P<times>(?<=[\w)\]])\s*\*+\s*-?)|(?P<end>~\s*-?|{_LOOSER})",
    re.DOTALL,
)
_NONE = re.compile(rf"{_STRING}|(?P<none>(?<![.\w])[Nn]one\b)", re.DOTALL)
_NEEDS_GUARDS = re.compile(rf"{_CALL}|\b(?:select|reject)|\bis\s+(?:not\s+)?(?:{'|'.join(_TESTS)})\b")
_MAKES_TEXT = re.compile(rf"~|\b(?:{'|'.join(_TO_TEXT)})\b")


def needs_guards(source: str) -> bool:
    return bool(_NEEDS_GUARDS.search(source))


def makes_text(source: str) -> bool:
    """Whether it may turn a list or a map into text, with all that is in it."""
    return bool(_MAKES_TEXT.search(source))


def add_guards(engine: minijinja.Environment) -> None:
    engine.add_filter(_GUARD.removeprefix("|"), _given)
    engine.add_filter(_JOINED.strip("| "), _for_text)
    for name in _TO_TEXT:
        engine.add_filter(name, lambda value: PLAIN.eval_expr("v | string", v=_for_text(value)))
    engine.add_test("_truthy", lambda value: bool(_given(value)))
    for name, test in ({name: name for name in _TESTS} | _SIGNS).items():
        engine.add_test(name, partial(_test, test))


def guarded(source: str) -> str:
    """Each argument of a method and each operand of `~` passes a check. A `selectattr` that names no test gets one."""
    return _TAG.sub(lambda tag: _with_arguments_guarded(_with_operands_guarded(_with_nulls(tag[0]))), source)


def written_before(source: str, offset: int) -> str:
    """The user's own text up to a place in a source that may be guarded."""
    is_in_guard = source[:offset].endswith("|") and source.startswith((_GUARD, _JOINED), offset - 1)
    return source[: offset - is_in_guard].replace(_GUARD, "").replace(_JOINED, "").replace(_TRUTHY, "")


def _with_nulls(tag: str) -> str:
    """`none` as a value, and not in a string or as a name, gets the stand-in too."""
    return _NONE.sub(lambda token: "null" if token["none"] else token[0], tag)


def _with_operands_guarded(tag: str) -> str:
    # For each open bracket, whether its present operand follows a `~`.
    follows_join = [False]

    def replace(token: re.Match[str]) -> str:
        # A list that is multiplied may be joined to text next.
        is_guarded = bool(token["times"])
        if token["open"]:
            follows_join.append(False)
        elif token["end"] and follows_join:
            is_join = token[0].startswith("~")
            is_guarded = follows_join.pop() or is_join
            follows_join.extend(() if token[0] in ")]}" else [is_join])
        return _JOINED * is_guarded + token[0]

    return _OPERATOR.sub(replace, tag)


def _with_arguments_guarded(tag: str) -> str:
    # For each open bracket, what is to follow its present item.
    endings = [""]

    def replace(token: re.Match[str]) -> str:
        if token[0][-1] in "([{":
            endings.append(_GUARD if token["call"] else _TRUTHY if token["by"] else "")
        elif token[0] in ",)]}" and endings:
            ending = endings.pop()
            if token[0] == ",":
                ending = ending.removesuffix(_TRUTHY)
                endings.append(ending)
            return ending * (tag[: token.start()].rstrip()[-1] not in "(,") + token[0]
        return token[0]

    return _TOKEN.sub(replace, tag)


def _given(value: Any) -> Any:
    if value is None:
        raise bad_template(SWALLOWED)
    if isinstance(value, dict | list | tuple):
        for item in value.items() if isinstance(value, dict) else value:
            _given(item)
    return value


def _for_text(value: Any) -> Any:
    """`(a if b)` is undefined for a false b, and may become empty text. Any other has stopped the first run."""
    return "" if value is None else _given(value)


def _test(name: str, value: object, *arguments: object) -> bool:
    return bool(PLAIN.eval_expr(f"v is {name}(*a)", v=_given(value), a=_given(arguments)))
