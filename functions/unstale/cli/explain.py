"""`unstale explain`: what an object comes from and feeds, and the state of each link."""

import sys
from collections.abc import Sequence
from dataclasses import asdict

import click

from unstale.cli.arguments import complete_object
from unstale.cli.freshness import drawing
from unstale.cli.freshness.asking import NOTHING_OPTED_IN, looking_options, named_object
from unstale.cli.freshness.chains import around, held_by_upstream
from unstale.cli.freshness.history import last_changes
from unstale.cli.freshness.ignoring import why_ignored
from unstale.cli.freshness.links import Link, Status, link_fields, ref_fields
from unstale.cli.freshness.survey import Survey
from unstale.cli.freshness.table import say, warning_lines
from unstale.cli.main import EXIT_COULD_NOT_TELL
from unstale.cli.output import make_console, print_document
from unstale.cli.text import printable
from unstale.cluster.client import Cluster
from unstale.model.objects import Json
from unstale.model.refs import Ref

_PICTURES = {"mermaid": drawing.mermaid, "dot": drawing.dot}


@click.command()
@click.argument("words", nargs=-1, metavar="[KIND/NAME]", shell_complete=complete_object)
@looking_options
@click.option(
    "-o",
    "--output",
    type=click.Choice(["text", "json", "yaml", *_PICTURES], case_sensitive=False),
    default="text",
    show_default=True,
    help="The output format.",
)
def explain(
    words: tuple[str, ...],
    namespace: str,
    all_namespaces: bool,
    compat: tuple[str, ...] | None,
    kubeconfig: str | None,
    context: str | None,
    home: str,
    output: str,
) -> None:
    """Show what an object comes from and feeds, or why it is ignored.

    Without an object, shows every chain in the cluster. Changes nothing. Exits with 2 if a part could not be read.
    """
    named = named_object(words, namespace, all_namespaces)
    survey = Survey(Cluster.connect(kubeconfig, context), home, compat=compat)
    root = named.ref(survey.cluster.api.connection.namespace) if named else None
    links = around(survey, root, guess=True, upstream=True) if root else survey.everything(namespace)
    links = held_by_upstream(links)
    gaps = [link for link in links if link.target is None or link.reason == "BadPolicy"]
    involved = any(
        link.function and link.status != Status.IGNORED and root in (link.target, *link.inputs)
        for link in links
    )
    ignored = why_ignored(survey, root) if root and not involved and not gaps else []
    graph = drawing.Graph([link for link in links if link not in gaps], root)
    graph.absent = survey.absent([ref for ref in graph.nodes if ref not in graph.links])
    if output in _PICTURES:
        click.echo("\n".join(_PICTURES[output](graph)))
    elif output == "text":
        _print_trees(survey, graph, links, ignored, namespace)
    else:
        changes = last_changes(survey, graph.links)
        history: dict[Ref | None, Json] = {ref: asdict(change) for ref, change in changes.items()}
        rows = [link_fields(link) | {"lastChange": history.get(link.target)} for link in links]
        print_document(output, "Explanation", {"object": ref_fields(root), "ignored": ignored, "links": rows})
    for gap in gaps:
        about = f"{gap.target}: " if gap.target else ""
        click.echo(printable(f"could not tell all: {about}{gap.cause}"), err=True)
    if gaps or any(link.status == Status.UNKNOWN for link in links):
        sys.exit(EXIT_COULD_NOT_TELL)


def _print_trees(
    survey: Survey, graph: drawing.Graph, links: Sequence[Link], ignored: list[str], namespace: str
) -> None:
    console = make_console()
    ours = (ref for ref, own in graph.links.items() if any(link.function for link in own))
    for number, tree in enumerate(drawing.trees(graph, last_changes(survey, ours))):
        if number:
            console.print()
        console.print(tree)
    if not graph.nodes and all(link.status == Status.IGNORED for link in links):
        say(console, NOTHING_OPTED_IN.format(where=f" in the namespace {namespace}" if namespace else ""))
    for reason in ignored:
        say(console, f"Unstale ignores it: {reason}.")
    for line in warning_lines(links):
        if not any(line.endswith(reason) for reason in ignored):
            say(console, line, "yellow")
