"""`unstale explain`: what an object comes from and feeds, and the state of each link."""

import sys
from collections.abc import Sequence

import click

from unstale.cli.answers import drawing
from unstale.cli.answers.findings import NOTHING_OPTED_IN, warning_lines
from unstale.cli.answers.table import say
from unstale.cli.arguments import looking_options, named_object, object_argument
from unstale.cli.locating import find_home
from unstale.cli.main import EXIT_COULD_NOT_TELL
from unstale.cli.options import Access, access_options
from unstale.cli.output import make_console, output_option, print_document
from unstale.cli.text import printable
from unstale.engine.engine import Engine
from unstale.model.objects import Json
from unstale.model.outcomes import Outcome, Reason, State
from unstale.model.refs import Ref
from unstale.status.chains import around, held_by_upstream
from unstale.status.documents import outcome_fields, ref_fields
from unstale.status.history import last_changes
from unstale.status.ignoring import why_ignored
from unstale.status.survey import Survey
from unstale.status.tenants import answer_in

_PICTURES = {"mermaid": drawing.mermaid, "dot": drawing.dot}


@click.command()
@object_argument()
@looking_options
@access_options
@output_option(*_PICTURES)
def explain(
    words: tuple[str, ...],
    namespace: str,
    all_namespaces: bool,
    compat: tuple[str, ...] | None,
    access: Access,
    home: str,
    output: str,
) -> None:
    """Show what an object comes from and feeds, or why it is ignored.

    Without an object, shows every chain in the cluster. Changes nothing. Exits with 2 if a part could not be read.

    \b
    Examples:
      unstale explain deployment/web -n shop
      unstale explain -o mermaid
    """
    named = named_object(words, namespace, all_namespaces)
    cluster = access.cluster()
    survey = Survey(Engine(cluster, find_home(cluster, home)), compat=compat)
    root = named.ref_in(survey.cluster) if named else None

    def look(survey: Survey) -> list[Outcome]:
        return around(survey, root, guess=True, upstream=True) if root else survey.everything(namespace)

    answer = answer_in(survey, "" if survey.is_preview else root.namespace if root else namespace, look, root)
    outcomes = held_by_upstream(answer.outcomes)
    gaps = [outcome for outcome in outcomes if outcome.target is None or outcome.reason == Reason.BAD_POLICY]
    involved = any(
        outcome.function and outcome.state != State.IGNORED and root in (outcome.target, *outcome.inputs)
        for outcome in outcomes
    )
    ignored = why_ignored(survey, root) if root and not involved and not gaps else []
    graph = drawing.Graph([outcome for outcome in outcomes if outcome not in gaps], root)
    graph.absent = survey.absent([ref for ref in graph.nodes if ref not in graph.outcomes])
    if output in _PICTURES:
        click.echo("\n".join(_PICTURES[output](graph)))
    elif output == "text":
        _print_trees(survey, graph, outcomes, ignored, namespace)
    else:
        changes = last_changes(survey, outcomes)
        history: dict[Ref | None, Json] = {ref: change.fields() for ref, change in changes.items()}
        rows = [outcome_fields(outcome) | {"lastChange": history.get(outcome.target)} for outcome in outcomes]
        print_document(output, "Explanation", {"object": ref_fields(root), "ignored": ignored, "links": rows})
    if answer.report:
        click.echo(answer.note, err=output != "text")
    for gap in gaps:
        about = f"{gap.target}: " if gap.target else ""
        click.echo(printable(f"could not tell all: {about}{gap.message}"), err=True)
    if gaps or any(outcome.state == State.FAILED for outcome in outcomes):
        sys.exit(EXIT_COULD_NOT_TELL)


def _print_trees(
    survey: Survey, graph: drawing.Graph, outcomes: Sequence[Outcome], ignored: list[str], namespace: str
) -> None:
    console = make_console()
    for number, tree in enumerate(drawing.trees(graph, last_changes(survey, outcomes))):
        if number:
            console.print()
        console.print(tree)
    if not graph.nodes and all(outcome.state == State.IGNORED for outcome in outcomes):
        say(console, NOTHING_OPTED_IN.format(where=f" in the namespace {namespace}" if namespace else ""))
    for reason in ignored:
        say(console, f"Unstale ignores it: {reason}.")
    for line in warning_lines(outcomes, already_said=ignored):
        say(console, line, "yellow")
