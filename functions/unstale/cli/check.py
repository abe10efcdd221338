"""`unstale check`: what is stale now."""

import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import click
from msgspec.structs import replace
from rich.console import Console

from unstale.cli.answers import findings
from unstale.cli.answers.document import document
from unstale.cli.answers.findings import Look, all_outcomes, is_row, tally
from unstale.cli.answers.table import print_answer
from unstale.cli.arguments import complete_object, looking_options, named_object, object_argument
from unstale.cli.locating import find_home
from unstale.cli.options import Access, access_options, seconds_in
from unstale.cli.output import make_console, output_option, print_document
from unstale.engine.engine import Engine
from unstale.formats.selectors import parse_selector
from unstale.model.errors import BadValue, ClusterError
from unstale.model.outcomes import Reason, unreadable
from unstale.status.certificates import CertificateReader, Holdings
from unstale.status.documents import exit_code
from unstale.status.questions import Question, answer
from unstale.status.survey import Survey
from unstale.status.tenants import Answer

SHORTEST_PAUSE, LONGEST_PAUSE = 0.25, 10.0
CLUSTERS_AT_ONCE = 8
Errors = tuple[type[Exception], ...]
Ask = Callable[[Look, Errors], Look]


@click.command()
@object_argument()
@click.option(
    "--from",
    "source",
    metavar="KIND/NAME",
    shell_complete=complete_object,
    help="Follow this one source down to the pods.",
)
@click.option(
    "-l", "--selector", metavar="LABELS", help="Only the targets with these labels, as for kubectl."
)
@click.option(
    "--wait", metavar="DURATION", help="Look again until all is fresh, for at most this long, as in 30m."
)
@click.option(
    "--discover", is_flag=True, help="Also list workloads that are probably stale, opted in or not."
)
@click.option(
    "--strict",
    is_flag=True,
    help="Fresh only if every consumer, opted in or not, started after the last write.",
)
@click.option("--diff", is_flag=True, help="Show what would change. Of a Secret, only the names of keys.")
@click.option("--show-fresh", is_flag=True, help="List the fresh targets too.")
@looking_options
@partial(access_options, fleet=True)
@output_option("html")
def check(
    words: tuple[str, ...],
    source: str | None,
    selector: str | None,
    wait: str | None,
    discover: bool,
    strict: bool,
    diff: bool,
    show_fresh: bool,
    namespace: str,
    all_namespaces: bool,
    compat: tuple[str, ...] | None,
    access: list[Access],
    home: str,
    output: str,
) -> None:
    """Show what is stale now, in the whole cluster unless told otherwise.

    With KIND/NAME, only that object, what it comes from and what it feeds. Changes nothing. Exits with 0 if all is
    fresh, 1 if something is stale or broken, 2 if that could not be told, and 3 if targets only wait or are paused.

    \b
    Examples:
      unstale check --discover
      unstale check deployment/web -n shop
      unstale check --from configmap/new-root -n ops --strict --wait 30m
      unstale check --context east --context west -o html > unstale.html
    """
    if words and source is not None:
        raise BadValue("give either KIND/NAME or --from")
    named = named_object(words if source is None else [source], namespace, all_namespaces)
    seconds = 0.0 if wait is None else seconds_in(wait, "--wait")
    labels = None if selector is None else parse_selector(selector)
    question = Question(namespace, selector=labels, discover=discover or strict)

    def ask(last: Look, tolerated: Errors) -> Look:
        """A cluster is connected to only once. A tolerated error becomes the answer "could not tell"."""
        survey, asked = last.survey, last.question
        try:
            if survey is None:
                cluster = CertificateReader(last.access.cluster().api)
                survey = Survey(
                    Engine(cluster, find_home(cluster, home)), compat=compat, with_diff=diff, strict=strict
                )
            if named and not asked.root:
                ref = named.ref_in(survey.cluster)
                asked = replace(asked, subject=ref) if source is None else replace(asked, source=ref)
            found = answer(survey, asked)
        except tolerated as error:
            found = Answer([unreadable(error)])
        return Look(last.access, asked, found, survey, last.context, _holdings(survey, found))

    names = [each.context or "" for each in access] if len(access) > 1 else [""]
    unasked = [Look(each, question, Answer([]), None, name) for each, name in zip(access, names, strict=True)]
    looks = _until_fresh(ask, unasked, seconds)
    outcomes = all_outcomes(looks)
    notes = findings.notes(looks)
    if wait and _may_change(looks):
        notes.insert(0, f"Gave up after waiting for {wait.strip()}.")
    if output == "text":
        print_answer(make_console(), looks, notes, show_fresh or compat is not None or bool(words))
    elif output == "html":
        # Only this format needs a template engine.
        from unstale.cli.answers.page import render_page

        click.echo(render_page(looks, notes).encode())
    else:
        print_document(output, "Check", document(looks))
    sys.exit(exit_code(outcomes))


def _holdings(survey: Survey | None, found: Answer) -> Holdings:
    if survey and isinstance(survey.cluster, CertificateReader):
        return survey.cluster.holdings(each.target for each in found.outcomes if each.target and is_row(each))
    return Holdings()


def _ask_all(ask: Ask, looks: list[Look], tolerated: Errors) -> list[Look]:
    if len(looks) == 1:
        return [ask(looks[0], tolerated)]
    # One cluster that is away must not hide the others.
    with ThreadPoolExecutor(CLUSTERS_AT_ONCE) as pool:
        return list(pool.map(lambda look: ask(look, (BadValue, ClusterError)), looks))


def _may_change(looks: list[Look]) -> bool:
    outcomes = all_outcomes(looks)
    return bool(exit_code(outcomes)) and all(each.reason != Reason.NOTHING_FOLLOWS for each in outcomes)


def _until_fresh(ask: Ask, looks: list[Look], seconds: float) -> list[Look]:
    """Only the first look can end in an error: a long wait has to outlast an API server's restart."""
    started = time.monotonic()
    with Console(stderr=True, quiet=not sys.stderr.isatty()).status(
        "Looking", spinner_style="none"
    ) as progress:
        looks = _ask_all(ask, looks, ())
        took = time.monotonic() - started
        while _may_change(looks) and (left := started + seconds - time.monotonic()) > 0:
            progress.update(f"Waiting: {tally(all_outcomes(looks)) or 'could not tell'}")
            # At least as long as a look takes, so that a large cluster is not kept busy.
            time.sleep(min(left, max(took, SHORTEST_PAUSE, min(LONGEST_PAUSE, (seconds - left) / 10))))
            began = time.monotonic()
            looks = _ask_all(ask, looks, (ClusterError,))
            took = time.monotonic() - began
    return looks
