"""`unstale pause`: the stop switch."""

import click

from unstale.cli.access import Access
from unstale.cli.arguments import complete_object, namespace_option
from unstale.cli.options import access_options
from unstale.cli.switch import FIELD_MANAGER, find_switch
from unstale.cli.text import printable
from unstale.formats.values import shown, trim
from unstale.model import marks
from unstale.model.errors import BadValue


@click.command()
@click.argument("words", nargs=-1, metavar="[KIND/NAME] [REASON]", shell_complete=complete_object)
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
    found, scope = find_switch(cluster, words[:names_object], namespace, home)
    cluster.apply_metadata(found, {"annotations": {marks.PAUSED: reason}}, FIELD_MANAGER)
    click.echo(printable(f"Paused {scope}. Writes that were already under way still land."))
