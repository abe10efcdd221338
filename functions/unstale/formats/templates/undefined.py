"""Finds the undefined values that minijinja would take for an absent argument, or for a test's `false`.

These guards are only in the probe, where a None can be nothing else: real nulls have a stand-in there.
"""

import re
from functools import partial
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
_GUARD, _TRUTHY = "|_given", ",'_truthy'"

_STRING = r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'"""
_TAG = re.compile(rf"""\{{[{{%](?:{_STRING}|[^'"])*?[%}}]\}}""", re.DOTALL)
# A map's `get` checks its key itself, and its fallback may be undefined, as that of `default` may.
_CALL = r"(?:\.(?!get\b)\w+|\b(?:range|dict|round|batch|slice))\s*\("
_TOKEN = re.compile(
    rf"{_STRING}|(?P<call>{_CALL})|(?P<by>\b(?:select|reject)attr\s*\()|[][(){{}},]", re.DOTALL
)
_NEEDS_GUARDS = re.compile(rf"{_CALL}|\b(?:select|reject)|\bis\s+(?:not\s+)?(?:{'|'.join(_TESTS)})\b")


def needs_guards(source: str) -> bool:
    return bool(_NEEDS_GUARDS.search(source))


def add_guards(engine: minijinja.Environment) -> None:
    engine.add_filter(_GUARD.removeprefix("|"), _given)
    engine.add_test("_truthy", lambda value: bool(_given(value)))
    for name, test in ({name: name for name in _TESTS} | _SIGNS).items():
        engine.add_test(name, partial(_test, test))


def guarded(source: str) -> str:
    """Each argument of a method passes a check, and a `selectattr` that names no test gets one."""
    return _TAG.sub(lambda tag: _guarded_tag(tag[0]), source)


def written_before(source: str, offset: int) -> str:
    """The user's own text up to a place in a source that may be guarded."""
    is_in_guard = source[:offset].endswith("|") and source.startswith(_GUARD, offset - 1)
    return source[: offset - is_in_guard].replace(_GUARD, "").replace(_TRUTHY, "")


def _guarded_tag(tag: str) -> str:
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
    for item in value if isinstance(value, list | tuple) else ():
        _given(item)
    return value


def _test(name: str, value: object, *arguments: object) -> bool:
    return bool(PLAIN.eval_expr(f"v is {name}(*a)", v=_given(value), a=_given(arguments)))
