"""Words for MiniJinja's errors. They quote the template's own text, and never a value."""

import re
from typing import Any

from minijinja import TemplateError

from unstale.formats.templates.jobs import FUEL

# minijinja's own messages can quote a value, so only the kind of an error is used.
_CAUSES = {
    "OutOfFuel": f"it takes more than {FUEL:,} steps",
    "SyntaxError": "syntax error",
    "BadEscape": "syntax error in a string",
    "UndefinedError": "undefined value",
    "UnknownFilter": "unknown filter",
    "UnknownTest": "unknown test",
    "UnknownFunction": "unknown function",
    "UnknownMethod": "unknown method",
    "TooManyArguments": "too many arguments",
    "MissingArgument": "missing argument",
    "CannotUnpack": "the value cannot be unpacked",
    "TemplateNotFound": "templates cannot include or extend others",
}
_NAME = re.compile(r"[A-Za-z_.][\w.]{0,80}(?:\[(['\"])[-\w.]{1,80}\1\])?", re.ASCII)
_WORD = re.compile(r"\w{1,80}", re.ASCII)
_PATH = re.compile(r"(?<![\w.)\]])\.?[A-Za-z]\w{0,62}(?:\.[-\w.]{0,80}\w)?", re.ASCII)
_TAG_EDGE = re.compile(r"\{[{%]|[%}]\}")
_STRING = re.compile(r"""(['"]).*?\1""", re.DOTALL)
# What people who know Helm write.
_OUR_NAMES = {
    "b64enc": "b64encode",
    "b64dec": "b64decode",
    "quote": "tojson",
    "nindent": "indent",
    "sha256sum": "sha256",
    **{name: name.lower() for name in ("toJson", "fromJson", "toYaml", "fromYaml")},
}


def place_of(error: TemplateError, source: str) -> str:
    if not error.range:
        return f"line {error.line}" if error.line else ""
    lines = source[: _span(error, source)[0]].split("\n")
    return f"line {len(lines)}, column {len(lines[-1]) + 1}"


def cause_of(error: TemplateError, source: str, inputs: dict[str, Any]) -> str:
    cause = _CAUSES.get(error.kind, "invalid operation")
    if not error.range or error.kind == "OutOfFuel":
        return cause
    start, end = _span(error, source)
    name = _WORD.match(source, start) if source[:start].rstrip().endswith("|") else None
    if name and error.kind == "UnknownFilter":
        return f"{cause} {name[0]}" + (f"; write {_OUR_NAMES[name[0]]}" if name[0] in _OUR_NAMES else "")
    hint = hint_at(error, source, inputs)
    if (
        not (name or hint)
        and error.kind.startswith(("Undefined", "Unknown"))
        and _NAME.fullmatch(source[start:end])
    ):
        return f"{cause} {source[start:end]}"
    return (f"{name[0]}: " if name else "") + cause + hint


def hint_at(error: TemplateError, source: str, inputs: dict[str, Any]) -> str:
    """What to write for a path in the error's tag that Jinja reads otherwise, such as `.a` or `a.b-c`."""
    start = _span(error, source)[0]
    tag = _TAG_EDGE.split(source[:start])[-1] + _TAG_EDGE.split(source[start:])[0]
    for written in _PATH.findall(_STRING.sub("()", tag)):
        name, _, rest = written.removeprefix(".").partition(".")
        is_one_key = isinstance(inputs.get(name), dict) and rest in inputs[name]
        keys = [rest] if is_one_key else filter(None, rest.split("."))
        path = name + "".join(
            f".{key}" if key.isidentifier() or key.isdigit() else f"['{key}']" for key in keys
        )
        if path != written:
            return f"; for {written}, write {path}"
    return ""


def _span(error: TemplateError, source: str) -> tuple[int, int]:
    """In characters, where minijinja counts bytes."""
    start, end = (len(source.encode()[:each].decode(errors="ignore")) for each in error.range or (0, 0))
    return start, end
