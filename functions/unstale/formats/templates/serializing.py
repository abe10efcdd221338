"""JSON and YAML for templates. The writers are our own, so that no library's release changes a byte."""

import json
import math
import re
from collections.abc import Iterator
from functools import cache
from typing import Any

from unstale.formats.templates.values import AMBIGUOUS, Bare, Number, TakenOut, as_text
from unstale.model.errors import BadValue

MAX_INDENT = 8
MAX_YAML_KEY_LENGTH = 1024

# JSON allows these in a string, but YAML refuses them or reads a line break.
_NOT_IN_YAML = re.compile("[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")
_PLAIN = re.compile(r"[A-Za-z_/][-A-Za-z0-9_./]*")
_YAML_WORDS = frozenset(["y", "n", "yes", "no", "on", "off", "true", "false", "null"])
# The scalars on which all readers agree.
_TYPED_SCALARS = {
    "null": r"~|null|Null|NULL|",
    "bool": r"true|True|TRUE|false|False|FALSE",
    "int": r"-?(?:0|[1-9][0-9]*)",
    "float": r"[-+]?(?:0|[1-9][0-9]*)\.[0-9]+(?:[eE][-+][0-9]+)?",
    "merge": r"<<",
}
# Booleans and numbers to some readers, such as Helm, and text or other numbers to others.
_DISPUTED = re.compile(
    r"[yYnN]|[yY]es|YES|[nN]o|NO|[oO]n|ON|[oO]ff|OFF|[-+]?\.(?:inf|Inf|INF)|\.(?:nan|NaN|NAN)"
    r"|[-+]?(?:0[xX][0-9a-fA-F_]+|0[oObB][0-7_]+|(?:[0-9][0-9_]*(?:\.[0-9_]*)?|\.[0-9_]+)(?:[eE][-+]?[0-9]+)?)"
)
# Times and dates in YAML 1.1. JSON has only text for them.
_TIMES = (
    r"[-+]?[0-9][0-9_]*(?::[0-5]?[0-9])+(?:\.[0-9_]*)?|[0-9]{4}-[0-9]{1,2}-[0-9]{1,2}(?:[Tt ][-+0-9:.Z ]+)?"
)


def to_json(value: object, indent: int = 0) -> str:
    """Keys are sorted. Without an indent there are no spaces. The result is YAML too."""
    if not isinstance(indent, int) or not 0 <= indent <= MAX_INDENT:
        raise BadValue(f"indent must be a number from 0 to {MAX_INDENT}")
    if not isinstance(value, dict | list):
        return _json_scalar(value)
    if isinstance(value, dict):
        colon = ": " if indent else ":"
        entries = [_json_scalar(as_text(key)) + colon + to_json(item, indent) for key, item in _sorted(value)]
    else:
        entries = [to_json(item, indent) for item in value]
    opening, closing = "{}" if isinstance(value, dict) else "[]"
    if not indent or not entries:
        return opening + ",".join(entries) + closing
    return opening + ("\n" + ",\n".join(entries)).replace("\n", "\n" + " " * indent) + "\n" + closing


def _json_scalar(value: object) -> str:
    if isinstance(value, Bare) and _DISPUTED.fullmatch(value):
        raise BadValue(AMBIGUOUS)
    if isinstance(value, Number) and not value.is_exact:
        return value.text.removeprefix("+")
    if isinstance(value, str):
        return _NOT_IN_YAML.sub(lambda it: f"\\u{ord(it[0]):04x}", json.dumps(value, ensure_ascii=False))
    if isinstance(value, float):
        if not math.isfinite(value):
            raise BadValue("the value holds a number that is not finite")
        # YAML 1.1 reads an exponent as a number only after a decimal point.
        return repr(value) if "." in repr(value) else repr(value).replace("e", ".0e")
    return "null" if value is None else as_text(value)


def _sorted(value: dict[Any, Any]) -> list[tuple[Any, Any]]:
    if len({as_text(key) for key in value}) < len(value):
        raise BadValue("a map has the same key as a number and as text")
    return sorted(value.items(), key=lambda entry: as_text(entry[0]))


def to_yaml(value: object) -> str:
    """Block style with sorted keys, and no final newline. Text is quoted unless it can only be read as text."""
    return "\n".join(_yaml_lines(value))


def _yaml_lines(value: object) -> Iterator[str]:
    if isinstance(value, dict) and value:
        for key, item in _sorted(value):
            if len(to_yaml(key)) > MAX_YAML_KEY_LENGTH:
                raise BadValue(f"a key is longer than the {MAX_YAML_KEY_LENGTH} characters that readers take")
            if isinstance(item, dict | list) and item:
                yield f"{to_yaml(key)}:"
                yield from ("  " + line for line in _yaml_lines(item))
            else:
                yield f"{to_yaml(key)}: {to_yaml(item)}"
    elif isinstance(value, list) and value:
        for item in value:
            for number, line in enumerate(_yaml_lines(item)):
                yield ("  " if number else "- ") + line
    elif isinstance(value, TakenOut) and _DISPUTED.fullmatch(value):
        raise BadValue(AMBIGUOUS)
    elif isinstance(value, Bare) or (isinstance(value, Number) and value.is_yaml):
        yield str(value)
    elif isinstance(value, str) and _PLAIN.fullmatch(value) and value.lower() not in _YAML_WORDS:
        yield value
    else:
        yield to_json(value)


def _map(pairs: list[tuple[Any, Any]]) -> dict[Any, Any]:
    whole = dict(pairs)
    if len(whole) < len(pairs) and any(whole[key] != item for key, item in pairs):
        raise BadValue("a map has the same key twice, with different values")
    return whole


def from_json(raw: bytes) -> object:
    try:
        document = json.loads(raw, parse_float=Number, object_pairs_hook=_map)
        # This fails for half of a surrogate pair, which minijinja would replace.
        json.dumps(document, ensure_ascii=False).encode()
        return document
    except BadValue:
        raise
    except json.JSONDecodeError as error:
        raise BadValue(f"the value is not valid JSON at its line {error.lineno}") from None
    except ValueError:
        raise BadValue("the value is not valid JSON") from None


def from_yaml(raw: bytes) -> object:
    import yaml

    try:
        loader = _loader()(raw)
        # A file of nothing but comments is a set of no values.
        return {} if (node := loader.get_single_node()) is None else loader.construct_document(node)
    except BadValue:
        raise
    except (yaml.YAMLError, ValueError) as error:
        mark = getattr(error, "problem_mark", None)
        where = f" at its line {mark.line + 1}" if mark else ""
        raise BadValue(f"the value is not one valid YAML document{where}") from None


@cache
def _loader() -> Any:
    import yaml

    class Loader(yaml.CSafeLoader):
        yaml_implicit_resolvers = {}  # noqa: RUF012
        # Other tags would make sets, dates and the like, which templates have no use for.
        yaml_constructors = {  # noqa: RUF012
            tag: construct
            for tag, construct in yaml.CSafeLoader.yaml_constructors.items()
            if not tag or tag.rpartition(":")[2] in ("str", "map", "seq", "binary", *_TYPED_SCALARS)
        }

        def flatten_mapping(self, node: Any) -> None:
            # Only before `<<` has added keys, which the map's own may replace.
            if not hasattr(node, "checked"):
                node.checked = True
                own = [pair for pair in node.value if isinstance(pair[0], yaml.ScalarNode)]
                own = [(key, item) for key, item in own if not key.tag.endswith(":merge")]
                _map([(self.construct_object(key), item.value) for key, item in own])
            super().flatten_mapping(node)

    Loader.add_constructor("!bare", lambda _, node: Bare(node.value))
    Loader.add_constructor("tag:yaml.org,2002:float", lambda _, node: Number(node.value, is_yaml=True))
    for name, pattern in _TYPED_SCALARS.items():
        Loader.add_implicit_resolver(f"tag:yaml.org,2002:{name}", re.compile(rf"(?:{pattern})\Z"), None)
    Loader.add_implicit_resolver("!bare", re.compile(rf"(?:{_DISPUTED.pattern}|{_TIMES})\Z"), None)
    return Loader
