"""`unstale promote` and `unstale undo`: on with the present version of some data, or back to the good one."""

from collections.abc import Mapping, Sequence

import click

from unstale.cli.answers.forecast import print_forecast
from unstale.cli.arguments import Named, namespace_option, object_argument
from unstale.cli.locating import find_home
from unstale.cli.options import Access, access_options
from unstale.cli.text import printable
from unstale.cluster.client import Cluster
from unstale.contract import versions
from unstale.contract.plans import data_fields
from unstale.formats.documents import patched
from unstale.model import marks
from unstale.model.errors import BadValue, Conflict
from unstale.model.kinds import DATA_KINDS
from unstale.model.objects import Json, KubeObject
from unstale.status.planning.edit import Edit
from unstale.status.planning.forecast import Planner
from unstale.status.way_back import deployed_by, way_back

# Not Unstale's own manager, or the engine would take these for writes of its own.
_MANAGER = "unstale-{}"


@click.command()
@object_argument("KIND/NAME")
@namespace_option
@access_options
def promote(words: tuple[str, ...], namespace: str, access: Access, home: str) -> None:
    """Let a staged or held change of a ConfigMap or Secret go on.

    It holds for the present content only. A further edit is staged and held as usual.

    \b
    Examples:
      unstale promote secret/db-login -n ops
    """
    cluster = access.cluster()
    found = _source(cluster, words, namespace)
    if versions.is_promoted(found):
        click.echo(f"The present content of {found.ref} is promoted already.")
        return
    _write(cluster, found, _promoting(found, found.data), "promote")
    click.echo(f"Promoted the present content of {found.ref}.")


@click.command()
@object_argument("KIND/NAME")
@click.option("-y", "--yes", is_flag=True, help="Do not ask.")
@click.option("--force", is_flag=True, help="Go on although Helm, Argo CD or Flux wrote the data.")
@namespace_option
@access_options
def undo(words: tuple[str, ...], yes: bool, force: bool, namespace: str, access: Access, home: str) -> None:
    """Put back the last good content of a ConfigMap or Secret.

    Shows the keys that differ and what would follow, and asks before it writes. The object needs the label
    unstale.dev/keep-good=true, or a first stage.

    \b
    Examples:
      unstale undo secret/db-login -n ops
      unstale undo configmap/settings -n shop --yes
    """
    cluster = access.cluster()
    found, home = _source(cluster, words, namespace), find_home(cluster, home)
    good, remarks = way_back(cluster, home, found)
    if remedy := deployed_by(found, good):
        if not force:
            raise BadValue(f"{remedy}. To write it here all the same, add --force")
        remarks.append(f"warning: {remedy}")
    patch = data_fields(found.ref.kind, {**dict.fromkeys(found.data), **good}) | _promoting(found, good)
    edit = Edit(cluster, home)
    edit.objects[found.ref] = patched(found.body, patch)
    print_forecast(Planner(edit).forecast())
    click.echo("\n".join(map(printable, remarks)))
    if not yes:
        click.confirm(f"Put the last good content of {found.ref} back?", abort=True)
    _write(cluster, found, patch, "undo")
    click.echo(f"Put back the last good content of {found.ref}. No stage or failure holds it.")


def _source(cluster: Cluster, words: Sequence[str], namespace: str) -> KubeObject:
    ref = Named(words, namespace).ref_in(cluster)
    if ref.kind not in DATA_KINDS:
        raise BadValue(
            f"only a ConfigMap or Secret has versions; `unstale explain` shows those that {ref} reads"
        )
    if (found := cluster.get(ref)) is None:
        raise BadValue(f"{ref} does not exist")
    return found


def _promoting(found: KubeObject, data: Mapping[str, bytes]) -> Json:
    return {"metadata": {"annotations": {marks.PROMOTED: versions.promotion(found, data)}}}


def _write(cluster: Cluster, seen: KubeObject, patch: Json, verb: str) -> None:
    try:
        Cluster(cluster.api, _MANAGER.format(verb)).patch(seen, patch)
    except Conflict:
        raise BadValue(
            f"{seen.ref} has changed meanwhile, so nothing was written; run the command again"
        ) from None
