"""Reads and merges kubeconfig files as kubectl does.

The Kubernetes client lets the last file win where kubectl lets the first, and its errors quote credentials.
Here every error gives a file, a line and a cause, and never a value: a slip of indentation can put a token anywhere.
"""

import base64
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, TypeVar

import yaml

from unstale.model.errors import Unavailable

Value = TypeVar("Value")
_TYPE_NAMES = {str: "text; put it in quotes", bool: "true or false", list: "a list"}


class BadAccess(Unavailable):
    """The kubeconfig or the login is at fault, so asking again at once cannot help."""


class Section(dict[str, Any]):
    """A map of a kubeconfig that knows where it stands. A key that is absent or null reads as empty."""

    def __init__(self, file: Path, line: int) -> None:
        self.file = file
        self.line = line
        self.lines: dict[str, int] = {}

    def error(self, cause: str, key: str = "") -> BadAccess:
        return BadAccess(f"{self.file}, line {self.lines.get(key, self.line)}: {cause}")

    def text(self, key: str) -> str:
        return self._typed(key, "")

    def flag(self, key: str) -> bool:
        return self._typed(key, False)

    def section(self, key: str) -> "Section":
        return self._typed(key, Section(self.file, self.lines.get(key, self.line)))

    def texts(self, key: str) -> list[str]:
        return self._list(key, str, "texts; put each in quotes")

    def sections(self, key: str) -> list["Section"]:
        return self._list(key, Section, "maps")

    def path(self, key: str) -> Path:
        """A relative one starts at the kubeconfig's folder."""
        return self.file.absolute().parent / self.text(key)

    def file_content(self, key: str) -> bytes:
        try:
            return self.path(key).read_bytes()
        except (OSError, ValueError) as error:
            cause = getattr(error, "strerror", "it is no path")
            raise self.error(f"the file that `{key}` names cannot be read: {cause}", key) from None

    def pem(self, key: str, label: bytes) -> bytes:
        """From the file that `key` names, or from `key`-data."""
        inline = f"{key}-data"
        if self.text(key) and self.text(inline):
            raise self.error(f"`{key}` and `{inline}` are both set; keep one", key)
        if self.text(key):
            content = self.file_content(key)
        elif self.text(key := inline):
            try:
                content = base64.b64decode("".join(self.text(key).splitlines()), validate=True)
            except ValueError:
                raise self.error(f"`{key}` is not base64", key) from None
        else:
            return b""
        if label + b"-----" not in content or b"ENCRYPTED" in content:
            raise self.error(f"`{key}` holds no {label.decode().lower()} in PEM without a password", key)
        return content

    def _typed(self, key: str, empty: Value) -> Value:
        if (value := self.get(key)) is None:
            return empty
        if not isinstance(value, type(empty)):
            raise self.error(f"`{key}` must be {_TYPE_NAMES.get(type(empty), 'a map')}", key)
        return value

    def _list(self, key: str, kind: type[Value], described: str) -> list[Value]:
        items: list[Value] = self._typed(key, [])
        if not all(isinstance(item, kind) for item in items):
            raise self.error(f"`{key}` must be a list of {described}", key)
        return items


def entries(tops: Sequence[Section], kind: str) -> dict[str, Section]:
    """The clusters, users or contexts of these files, by name. The first file to give a name wins."""
    merged: dict[str, Section] = {}
    for top in tops:
        own = {}
        for each in top.sections(f"{kind}s"):
            if each.text("name") in own:
                raise each.error(f"an earlier {kind} has the same name", "name")
            own[each.text("name")] = each.section(kind)
        merged = own | merged
    return merged


def read(file: Path) -> Section:
    try:
        return parse(file.read_bytes(), file)
    except OSError as error:
        raise BadAccess(f"the kubeconfig {file} cannot be read: {error.strerror}") from None


def parse(content: bytes, file: Path) -> Section:
    loader = _Loader(content, file)
    try:
        top = loader.get_data() if loader.check_node() else None
    except (yaml.scanner.ScannerError, yaml.parser.ParserError) as error:
        # These texts are fixed in libyaml. The other errors quote what they found.
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise Section(file, line).error(f"this is not valid YAML: {error.problem}") from None
    except yaml.reader.ReaderError as error:
        line = content.count(b"\n", 0, error.position) + 1
        raise Section(file, line).error("this is not text in UTF-8") from None
    except (yaml.YAMLError, ValueError, TypeError, KeyError) as error:
        line = mark.line + 1 if (mark := getattr(error, "problem_mark", None)) else loader.line
        raise Section(file, line).error("YAML cannot read a value here; put it in quotes") from None
    if top is None:
        return Section(file, 1)
    if not isinstance(top, Section):
        raise Section(file, 1).error("a kubeconfig must be a map")
    for key, only in ("apiVersion", "v1"), ("kind", "Config"):
        if top.text(key) not in ("", only):
            raise top.error(f"`{key}` must be {only} in a kubeconfig", key)
    return top


def render(top: Section) -> bytes:
    return yaml.dump(top, Dumper=_Dumper, sort_keys=False).encode()


class _Loader(yaml.CSafeLoader):
    def __init__(self, content: bytes, file: Path) -> None:
        super().__init__(content)
        self.file = file
        self.line = 1

    def construct_section(self, node: yaml.MappingNode) -> Iterator[Section]:
        yield (section := Section(self.file, node.start_mark.line + 1))
        self.line = section.line
        section.update((str(key), value) for key, value in self.construct_mapping(node).items())
        section.lines = {key.value: key.start_mark.line + 1 for key, _ in node.value}


class _Dumper(yaml.SafeDumper):
    pass


_Loader.add_constructor("tag:yaml.org,2002:map", _Loader.construct_section)
# kubectl reads a date as text.
_Loader.add_constructor("tag:yaml.org,2002:timestamp", lambda loader, node: node.value)
_Dumper.add_representer(Section, _Dumper.represent_dict)
