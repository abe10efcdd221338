"""`unstale pause` and `unstale resume`: the stop switch."""

from collections.abc import Sequence

import click

from unstale.cli.arguments import Named, namespace_option, object_argument
from unstale.cli.locating import find_home
from unstale.cli.options import Access, access_options
from unstale.cli.text import printable
from unstale.cluster.client import Cluster
from unstale.contract.inputs import pause_on
from unstale.formats.values import shown, trim
from unstale.model import marks
from unstale.model.errors import BadValue, Denied
from unstale.model.objects import KubeObject
from unstale.model.refs import namespace_ref

# Flux removes the fields of every manager whose name starts with `kubectl`, and leaves the others alone.
FIELD_MANAGER = "unstale-pause"


@click.command()
@object_argument("[KIND/NAME] [REASON]")
@namespace_option
@access_options
def pause(words: tuple[str, ...], namespace: str, access: Access, home: str) -> None:
    """Stop Unstale's writes: everywhere, in a namespace, or for one object.

    Unlike an annotation that kubectl sets, Flux leaves this one in place.

    \b
    Examples:
      unstale pause "incident 4711"
      unstale pause -n shop
      unstale pause -n shop deployment/web "waiting for approval"
    """
    names_object = bool(words) and "/" in words[0] and len(words[0].split()) == 1
    reason = trim(" ".join(words[names_object:])) or "true"
    if reason.lower() == "false":
        raise BadValue(f"the reason {shown(reason)} would not pause; use `unstale resume` for that")
    cluster = access.cluster()
    home = find_home(cluster, home)
    found, scope = _find_switch(cluster, words[:names_object], namespace, home)
    cluster.apply_metadata(found, {"annotations": {marks.PAUSED: reason}}, FIELD_MANAGER)
    click.echo(printable(f"Paused {scope}. Writes that were already under way still land."))


@click.command()
@object_argument()
@namespace_option
@access_options
def resume(words: tuple[str, ...], namespace: str, access: Access, home: str) -> None:
    """Take a pause off. Unstale then makes the writes that became due.

    \b
    Examples:
      unstale resume
      unstale resume -n shop
      unstale resume -n shop deployment/web
    """
    cluster = access.cluster()
    home = find_home(cluster, home)
    found, scope = _find_switch(cluster, words, namespace, home)
    if pause_on(found):
        gone = {marks.PAUSED: None}
        cluster.patch_unguarded(found.ref, {"metadata": {"annotations": gone, "labels": gone}})
        click.echo(f"Resumed {scope}.")
    else:
        click.echo(f"{found.ref} was not paused.")
    for ref in {namespace_ref(name) for name in (found.ref.namespace, home) if name} - {found.ref}:
        try:
            wider = cluster.get(ref, metadata_only=True)
        except Denied:
            continue
        if wider and (still := pause_on(wider)):
            click.echo(printable(f"Nothing is written yet, since {still}."))


def _find_switch(cluster: Cluster, words: Sequence[str], namespace: str, home: str) -> tuple[KubeObject, str]:
    """The object that holds the pause, and what that covers, in words."""
    usual = cluster.api.connection.namespace
    ref = Named(words, namespace).ref(usual) if words else namespace_ref(namespace or home)
    everywhere = ref == namespace_ref(home)
    if not cluster.serves(ref.kind) or (found := cluster.get(ref, metadata_only=True)) is None:
        raise BadValue(f"{ref} does not exist" + ("; name yours with --home-namespace" if everywhere else ""))
    return found, "everywhere" if everywhere else str(ref)
