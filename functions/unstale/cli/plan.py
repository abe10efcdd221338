"""`unstale plan`: what an edit would cause."""

import sys

import click

from unstale.cli.answers.forecast import forecast_fields, forecast_page, print_forecast
from unstale.cli.arguments import Named, complete_object, namespace_option
from unstale.cli.locating import find_home
from unstale.cli.manifests import read_manifests
from unstale.cli.options import Access, access_options
from unstale.cli.output import output_option, print_document
from unstale.model.errors import BadValue
from unstale.status.planning.edit import Edit
from unstale.status.planning.forecast import Planner


@click.command()
@click.option(
    "-f",
    "--filename",
    "files",
    metavar="FILE",
    multiple=True,
    help="Manifests to apply: a file, a folder, or - for standard input. More files may follow.",
)
@click.argument("more_files", nargs=-1, metavar="[FILE]...")
@click.option(
    "--delete",
    "deletions",
    metavar="KIND/NAME",
    multiple=True,
    shell_complete=complete_object,
    help="An object to delete; may be repeated.",
)
@namespace_option
@access_options
@output_option("html")
def plan(
    files: tuple[str, ...],
    more_files: tuple[str, ...],
    deletions: tuple[str, ...],
    namespace: str,
    access: Access,
    home: str,
    output: str,
) -> None:
    """Show what an edit would cause, from the source to the pods.

    Changes nothing. Exits with 0, or 1 if something would be refused or lose an input that it requires, or 2 if that
    could not be told.

    \b
    Examples:
      unstale plan -f db-login.yaml
      helm template shop ./chart | unstale plan -n shop -f -
      unstale plan --delete configmap/old-root -n ops
    """
    if not files and (more_files or not deletions):
        raise BadValue("name the edit with -f FILE or --delete KIND/NAME")
    cluster = access.cluster()
    usual = namespace or cluster.api.connection.namespace
    manifests = [each for path in (*files, *more_files) for each in read_manifests(path, usual)]
    # A gate must not open because the command before it in a pipe has failed.
    if files and not manifests:
        raise BadValue("the files hold no object")
    edit = Edit(cluster, find_home(cluster, home))
    edit.apply(manifests)
    for words in deletions:
        edit.delete(Named([words], namespace if words.count("/") < 2 else "").ref_in(cluster))
    forecast = Planner(edit).forecast()
    if output == "text":
        print_forecast(forecast)
    elif output == "html":
        click.echo(forecast_page(forecast, access.context or cluster.api.connection.host).encode())
    else:
        print_document(output, "Plan", forecast_fields(forecast))
    sys.exit(forecast.exit_code)
