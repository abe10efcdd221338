"""Reads Kubernetes objects from files, as kubectl would send them."""

import base64
import binascii
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click
import yaml

from unstale.model.errors import BadValue
from unstale.model.kinds import DATA_KINDS, SECRET, Kind, kind_of
from unstale.model.objects import Json, KubeObject, dig
from unstale.model.refs import Ref

_SUFFIXES = (".yaml", ".yml", ".json")


class _Loader(yaml.CSafeLoader):
    """Like kubectl, it takes a date for text, and `12:30` too."""

    def construct_text(self, node: yaml.ScalarNode) -> object:
        return node.value

    def construct_number(self, node: yaml.ScalarNode) -> object:
        return node.value if ":" in node.value else yaml.SafeLoader.yaml_constructors[node.tag](self, node)


for _tag in ("timestamp", "value"):
    _Loader.add_constructor(f"tag:yaml.org,2002:{_tag}", _Loader.construct_text)
for _tag in ("int", "float"):
    _Loader.add_constructor(f"tag:yaml.org,2002:{_tag}", _Loader.construct_number)


def read_manifests(path: str, namespace: str) -> Iterator[KubeObject]:
    """The objects in a file, a folder, or with `-` the standard input. Those without a namespace get this one."""
    if path != "-" and Path(path).is_dir():
        for each in sorted(Path(path).iterdir()):
            if each.suffix in _SUFFIXES and each.is_file():
                yield from read_manifests(str(each), namespace)
        return
    try:
        with click.open_file(path, "rb") as stream:
            documents = list(yaml.load_all(stream.read(), _Loader))
        yield from (_object(each, namespace) for document in documents for each in _items(document))
    except OSError as error:
        raise BadValue(f"{path}: {error.strerror}") from None
    except yaml.YAMLError as error:
        # The library's message quotes the line, which may hold a password.
        mark = getattr(error, "problem_mark", None)
        raise BadValue(f"{path}: not valid YAML" + (f" at line {mark.line + 1}" if mark else "")) from None
    except BadValue as error:
        raise BadValue(f"{path}: {error}") from None


def _items(document: Any) -> list[Json]:
    if document is None or dig(document, "kind") == "Kustomization":
        return []
    if str(dig(document, "kind")).endswith("List") and isinstance(document.get("items", 0), list | None):
        return [each for item in document["items"] or () for each in _items(item)]
    # A hook may leave its name to the API server, and then nothing can refer to it.
    if dig(document, "metadata", "generateName") and not dig(document, "metadata", "name"):
        return []
    if not all(
        isinstance(dig(document, *path), str) for path in (["apiVersion"], ["kind"], ["metadata", "name"])
    ):
        raise BadValue("a document lacks apiVersion, kind or metadata.name")
    # RBAC allows names such as `system:reader`, which no Derivation can give.
    return [] if ":" in document["metadata"]["name"] else [document]


def _object(body: Json, namespace: str) -> KubeObject:
    group, _, version = body["apiVersion"].rpartition("/")
    # Files do not say whether an unknown kind is cluster-scoped. Being in the one namespace comes to the same.
    kind = kind_of(body["apiVersion"], body["kind"]) or Kind(group, body["kind"], version, "")
    namespace = str(body["metadata"].get("namespace") or namespace) if kind.namespaced else ""
    ref = Ref(kind, namespace, body["metadata"]["name"])
    for field in ("labels", "annotations"):
        _texts(ref, body["metadata"], field)
    if kind in DATA_KINDS:
        encoded = "data" if kind == SECRET else "binaryData"
        _texts(ref, body, "data")
        body[encoded] = {key: _base64(ref, key, text) for key, text in _texts(ref, body, encoded).items()}
    if kind == SECRET:
        typed = _texts(ref, body, "stringData")
        body["data"] |= {key: base64.b64encode(text.encode()).decode() for key, text in typed.items()}
        body.pop("stringData", None)
    return KubeObject(ref, body)


def _texts(ref: Ref, parent: Json, field: str) -> dict[str, str]:
    """Checks a map of text, and puts it in the form that the API server would store."""
    if not isinstance(values := parent.get(field) or {}, dict):
        raise BadValue(f"{ref}: {field} must be a map")
    for key, value in values.items():
        if not isinstance(value, str | None):
            raise BadValue(f"{ref}: {field}.{key} must be text; put it in quotes")
    if values:
        parent[field] = values = {str(key): value or "" for key, value in values.items()}
    return values


def _base64(ref: Ref, key: str, text: str) -> str:
    try:
        base64.b64decode(text := re.sub(r"[\r\n]", "", text), validate=True)
    except (binascii.Error, ValueError):
        raise BadValue(f"{ref}: the value of {key} is not base64") from None
    return text
