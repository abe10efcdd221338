"""`unstale resume`: undoes `unstale pause`."""

import click

from unstale.cli.access import Access
from unstale.cli.arguments import complete_object, namespace_option
from unstale.cli.options import access_options
from unstale.cli.switch import find_switch
from unstale.cli.text import printable
from unstale.contract.annotations import pause_on
from unstale.model import marks
from unstale.model.errors import Denied
from unstale.model.refs import namespace_ref


@click.command()
@click.argument("words", nargs=-1, metavar="[KIND/NAME]", shell_complete=complete_object)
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
    found, scope = find_switch(cluster, words, namespace, home)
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
