"""`unstale render`: the targets that Derivations would give, without writing them."""

import base64
import binascii
import json
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import click
import yaml

from unstale.cli.arguments import namespace_option
from unstale.cli.options import Access, access_options
from unstale.cli.output import printable
from unstale.cluster.client import Query
from unstale.contract.inputs import refusing
from unstale.contract.plans import Refusal
from unstale.formats.templates.values import text_or_bytes
from unstale.handlers import REGISTRY
from unstale.handlers.derivation import rendering
from unstale.handlers.derivation.spec import Derivation, Input, read_derivation, target_of
from unstale.model.errors import BadValue, ClusterError
from unstale.model.kinds import DATA_KINDS, DERIVATION, SECRET, Kind, kind_of
from unstale.model.objects import Json, KubeObject, dig
from unstale.model.outcomes import Reason
from unstale.model.refs import Ref

EXIT_REFUSED = 1

_SUFFIXES = (".yaml", ".yml", ".json")


@click.command()
@click.option(
    "-f",
    "--filename",
    "files",
    metavar="FILE",
    multiple=True,
    required=True,
    help="A file or folder with Derivations and their inputs, or - for the standard input.",
)
@click.argument("more_files", nargs=-1, metavar="[FILE]...")
@namespace_option
@click.option("--offline", is_flag=True, help="Never ask the cluster: what the files lack does not exist.")
@click.option("--show-secrets", is_flag=True, help="Print the values of Secrets.")
@access_options
@click.option(
    "-o",
    "--output",
    type=click.Choice(["yaml", "json"], case_sensitive=False),
    default="yaml",
    show_default=True,
    help="The output format.",
)
def render(
    files: tuple[str, ...],
    more_files: tuple[str, ...],
    namespace: str,
    offline: bool,
    show_secrets: bool,
    access: Access,
    home: str,
    output: str,
) -> None:
    """Print the targets that the Derivations in these files give.

    Inputs that the files lack are read from the cluster. Changes nothing. Exits with 1 if a Derivation is refused.

    \b
    Examples:
      unstale render -f examples/derivations/database-url.yaml --offline
    """
    if not namespace and not offline:
        # Files that hold every input need no kubeconfig.
        with suppress(BadValue, ClusterError):
            namespace = access.connection().namespace
    objects = (
        each for path in (*files, *more_files) for each in read_manifests(path, namespace or "default")
    )
    preview = _Preview(objects, None if offline else access)
    if not preview.derivations:
        raise BadValue("the files hold no Derivation")
    targets = []
    for each in preview.derivations:
        try:
            targets.append(_for_people(preview.target(each), each, show_secrets))
        except Refusal as error:
            click.echo(printable(f"error: {error}"), err=True)
    if output == "json":
        whole = {"apiVersion": "v1", "kind": "List", "items": targets}
        click.echo(
            json.dumps(targets[0] if len(targets) == len(preview.derivations) == 1 else whole, indent=2)
        )
    else:
        click.echo(yaml.dump_all(targets, Dumper=_Dumper, sort_keys=False, width=sys.maxsize), nl=False)
    if len(targets) < len(preview.derivations):
        sys.exit(EXIT_REFUSED)


class _Preview:
    """Finds inputs among the other Derivations' targets, then in the files, then in the cluster."""

    def __init__(self, objects: Iterable[KubeObject], access: Access | None) -> None:
        self._objects = {each.ref: each for each in objects}
        self._connect = cache(access.cluster) if access else None
        self.derivations = [each for each in self._objects.values() if each.ref.kind == DERIVATION]
        self._targets: dict[Ref, KubeObject] = {}

    def target(self, found: KubeObject, readers: tuple[Ref, ...] = ()) -> KubeObject:
        if found.ref in readers:
            raise Refusal(found.ref, Reason.CYCLE, "its target is among its own inputs, or among theirs")
        if found.ref not in self._targets:
            with refusing(found.ref):
                derivation = read_derivation(found)
                for key in filter(
                    REGISTRY.is_record, [*derivation.target.labels, *derivation.target.annotations]
                ):
                    raise BadValue(f"{key} is a mark that only Unstale may set")
            inputs = {
                each.alias: self._find(derivation, each, (*readers, found.ref)) for each in derivation.inputs
            }
            data = rendering.run(derivation, rendering.job_of(derivation, inputs))
            self._targets[found.ref] = _target(derivation, data)
        return self._targets[found.ref]

    def _find(self, derivation: Derivation, wanted: Input, readers: tuple[Ref, ...]) -> list[KubeObject]:
        def takes(ref: Ref | None, labels: object) -> bool:
            here = ref is not None and ref.namespace in ("", derivation.ref.namespace)
            return bool(ref and here and wanted.takes(ref, labels if isinstance(labels, dict) else {}))

        given = [each for each in self._objects.values() if takes(each.ref, each.labels)]
        makers = [
            each for each in self.derivations if takes(target_of(each), each.at("spec", "target", "labels"))
        ]
        found = {each.ref: each for each in (*given, *(self.target(maker, readers) for maker in makers))}
        return list(found.values()) or self._from_cluster(derivation, wanted)

    def _from_cluster(self, derivation: Derivation, wanted: Input) -> list[KubeObject]:
        if self._connect is None:
            return []
        try:
            cluster = self._connect()
            kind = wanted.data_kind or cluster.find_kind(
                wanted.kind.group, wanted.kind.name, wanted.kind.version
            )
            if kind is None:
                return []
            namespace = derivation.ref.namespace if kind.namespaced else ""
            if wanted.selector:
                return list(cluster.list(Query(kind, namespace, str(wanted.selector))))
            return list(filter(None, [cluster.get(Ref(kind, namespace, wanted.name))]))
        except (BadValue, ClusterError) as error:
            raise BadValue(
                f"{derivation.ref}: input {wanted.alias} is not in the files, and the cluster cannot be asked"
                f" (--offline does without it): {error}"
            ) from None


def _target(derivation: Derivation, data: dict[str, bytes]) -> KubeObject:
    target = derivation.target
    metadata = {"name": target.ref.name, "namespace": target.ref.namespace}
    extras = {"labels": dict(target.labels), "annotations": dict(target.annotations)}
    body: Json = {"apiVersion": "v1", "kind": target.ref.kind.name, "metadata": _filled(metadata | extras)}
    field = "data" if target.ref.kind == SECRET else "binaryData"
    encoded = {key: base64.b64encode(raw).decode() for key, raw in data.items()}
    return KubeObject(target.ref, _filled(body | {"type": target.type, field: encoded}))


def _for_people(target: KubeObject, found: KubeObject, show_secrets: bool) -> Json:
    secret = target.ref.kind == SECRET
    text_field, binary_field = ("stringData", "data") if secret else ("data", "binaryData")
    head = {key: value for key, value in target.body.items() if key != binary_field}
    if secret and not show_secrets:
        # The name of a key from `dataFrom` may be a Secret's value too.
        named = [key for key in target.data if key in read_derivation(found).data]
        others = [f"(hidden {number + 1})" for number in range(len(target.data) - len(named))]
        # Not base64, so that applying this by mistake fails.
        return _filled(head | {"data": dict.fromkeys([*named, *others], "(hidden)")})
    text = {key: value for key, raw in target.data.items() if isinstance(value := text_or_bytes(raw), str)}
    binary = {key: value for key, value in target.body.get(binary_field, {}).items() if key not in text}
    return _filled(head | {text_field: text, binary_field: binary})


def _filled(fields: Json) -> Json:
    return {key: value for key, value in fields.items() if value}


class _Dumper(yaml.SafeDumper):
    def represent_text(self, text: str) -> yaml.ScalarNode:
        # kubectl reads some words as booleans or numbers that PyYAML would leave bare, such as `y` and `1e3`.
        ambiguous = text.lower() in ("y", "n") or text[:1] in set("0123456789+-.")
        return self.represent_scalar(
            "tag:yaml.org,2002:str", text, "|" if "\n" in text else '"' if ambiguous else None
        )


_Dumper.add_representer(str, _Dumper.represent_text)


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
    if str(dig(document, "kind")).endswith("List") and isinstance(document.get("items"), list):
        return [each for item in document["items"] for each in _items(item)]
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
