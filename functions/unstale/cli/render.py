"""`unstale render`: the targets that Derivations would give, without writing them."""

import base64
import json
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import Any

import click
import yaml

from unstale.cli.arguments import namespace_option
from unstale.cli.options import Access, access_options
from unstale.cli.output import output_option, printable
from unstale.cluster.client import Cluster, Query
from unstale.contract.plans import Refusal
from unstale.formats.selectors import Selector
from unstale.handlers import REGISTRY, Preview
from unstale.model.errors import BadValue, ClusterError
from unstale.model.kinds import DATA_KINDS, SECRET, Kind, kind_of
from unstale.model.objects import Json, KubeObject, dig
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
@output_option(usual=("yaml", "json"))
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
    paths = (*files, *more_files)
    objects = (each for path in paths for each in read_manifests(path, namespace or "default"))
    ask = None if offline else partial(_from_cluster, cache(access.cluster))
    preview = Preview(objects, ask, REGISTRY.is_record)
    if not preview.derivations:
        raise BadValue("the files hold no Derivation")
    targets = []
    for each in preview.derivations:
        try:
            targets.append(preview.shown(each, show_secrets))
        except Refusal as error:
            click.echo(printable(f"error: {error}"), err=True)
    if output == "json":
        whole = {"apiVersion": "v1", "kind": "List", "items": targets}
        document = targets[0] if len(targets) == len(preview.derivations) == 1 else whole
        click.echo(json.dumps(document, indent=2))
    else:
        click.echo(yaml.dump_all(targets, Dumper=_Dumper, sort_keys=False, width=sys.maxsize), nl=False)
    if len(targets) < len(preview.derivations):
        sys.exit(EXIT_REFUSED)


def _from_cluster(
    connect: Callable[[], Cluster], about: str, named: Kind, namespace: str, which: str | Selector
) -> list[KubeObject]:
    try:
        cluster = connect()
        kind = named if named in DATA_KINDS else cluster.find_kind(named.group, named.name, named.version)
        if kind is None:
            return []
        namespace = namespace if kind.namespaced else ""
        if isinstance(which, Selector):
            return list(cluster.list(Query(kind, namespace, str(which))))
        return list(filter(None, [cluster.get(Ref(kind, namespace, which))]))
    except (BadValue, ClusterError) as error:
        cause = "is not in the files, and the cluster cannot be asked (--offline does without it)"
        raise BadValue(f"{about} {cause}: {error}") from None


class _Dumper(yaml.SafeDumper):
    def represent_text(self, text: str) -> yaml.ScalarNode:
        # kubectl reads some words as booleans or numbers that PyYAML would leave bare, such as `y` and `1e3`.
        ambiguous = text.lower() in ("y", "n") or text[:1] in set("0123456789+-.")
        style = "|" if "\n" in text else '"' if ambiguous else None
        return self.represent_scalar("tag:yaml.org,2002:str", text, style)


_Dumper.add_representer(str, _Dumper.represent_text)


class _Loader(yaml.CSafeLoader):
    """Like kubectl, it takes a date for text, and `12:30` too."""

    def construct_number(self, node: yaml.ScalarNode) -> object:
        return node.value if ":" in node.value else yaml.SafeLoader.yaml_constructors[node.tag](self, node)


for _tag in ("timestamp", "value"):
    _Loader.add_constructor(f"tag:yaml.org,2002:{_tag}", lambda loader, node: node.value)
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
    required = (["apiVersion"], ["kind"], ["metadata", "name"])
    if not all(isinstance(dig(document, *path), str) for path in required):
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
    except ValueError:
        raise BadValue(f"{ref}: the value of {key} is not base64") from None
    return text
