"""`unstale render`: the targets that Derivations would give, without writing them."""

import json
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial

import click
import yaml

from unstale.cli.arguments import namespace_option
from unstale.cli.manifests import read_manifests
from unstale.cli.options import Access, access_options
from unstale.cli.output import output_option
from unstale.cli.text import printable
from unstale.cluster.client import Cluster, Query
from unstale.contract.plans import Refusal
from unstale.formats.selectors import Selector
from unstale.handlers import REGISTRY, Preview
from unstale.model.errors import BadValue, ClusterError
from unstale.model.kinds import DATA_KINDS, Kind
from unstale.model.objects import KubeObject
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
