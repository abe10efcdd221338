"""`unstale render`: the targets that Derivations would give, without writing them."""

import base64
import json
import sys
from collections.abc import Iterable
from contextlib import suppress
from functools import cache

import click
import yaml

from unstale.cli.arguments import namespace_option
from unstale.cli.manifests import read_manifests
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
from unstale.model.kinds import DERIVATION, SECRET
from unstale.model.objects import Json, KubeObject
from unstale.model.outcomes import Reason
from unstale.model.refs import Ref

EXIT_REFUSED = 1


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
            kind = wanted.data_kind or cluster.find_kind(wanted.group, wanted.kind, wanted.version)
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
