"""`unstale check`: what is stale now."""

import contextlib
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

import click
from rich.console import Console
from rich.text import Text

from unstale.cli.access import Access
from unstale.cli.answers import findings
from unstale.cli.answers.asking import looking_options, named_object
from unstale.cli.answers.findings import Look, all_outcomes
from unstale.cli.answers.table import Row, print_rows, say, tally
from unstale.cli.arguments import Named, complete_object, seconds_in
from unstale.cli.options import fleet_options
from unstale.cli.output import make_console, print_document
from unstale.engine.engine import Engine
from unstale.formats.selectors import parse_selector
from unstale.model.errors import BadValue, ClusterError
from unstale.model.outcomes import unreadable
from unstale.model.reasons import Reason
from unstale.status.documents import exit_code
from unstale.status.questions import Question, answer
from unstale.status.survey import Survey
from unstale.status.tenants import Answer

SHORTEST_PAUSE, LONGEST_PAUSE = 0.25, 10.0
CLUSTERS_AT_ONCE = 8


@click.command()
@click.argument("words", nargs=-1, metavar="[KIND/NAME]", shell_complete=complete_object)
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
@fleet_options
@click.option(
    "-o",
    "--output",
    type=click.Choice(["text", "json", "yaml", "html"], case_sensitive=False),
    default="text",
    show_default=True,
    help="The output format.",
)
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
    fleet: list[Access],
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

    def survey_of(access: Access) -> Survey:
        return Survey(Engine(access.cluster(), home), compat=compat, with_diff=diff, strict=strict)

    askers = [_Asker(access, survey_of, question, named, source is not None) for access in fleet]
    looks = _until_fresh(askers, seconds)
    outcomes = all_outcomes(looks)
    notes = findings.notes(looks)
    if wait and _may_change(looks):
        notes.insert(0, f"Gave up after waiting for {wait.strip()}.")
    if output == "text":
        _print(looks, notes, show_fresh or compat is not None or bool(words))
    elif output == "html":
        # Only this format needs a template engine.
        from unstale.cli.answers.page import render_page

        click.echo(render_page(looks, notes).encode())
    else:
        print_document(output, "Check", findings.document(looks))
    sys.exit(exit_code(outcomes))


@dataclass
class _Asker:
    """Puts the question to one cluster, as often as it is told to."""

    access: Access
    survey_of: Callable[[Access], Survey]
    question: Question
    named: Named | None
    is_source: bool
    survey: Survey | None = None

    def ask(self, tolerated: tuple[type[Exception], ...]) -> Look:
        """A tolerated error becomes the answer "could not tell"."""
        try:
            self.survey = survey = self.survey or self.survey_of(self.access)
            if self.named and not self.question.root:
                ref = self.named.ref_in(survey.cluster)
                self.question = (
                    replace(self.question, source=ref)
                    if self.is_source
                    else replace(self.question, subject=ref)
                )
            found = answer(survey, self.question)
        except tolerated as error:
            found = Answer([unreadable(error)])
        return Look(self.access, self.question, found, self.survey)


def _ask_all(askers: list[_Asker], tolerated: tuple[type[Exception], ...] = ()) -> list[Look]:
    if len(askers) == 1:
        return [askers[0].ask(tolerated)]
    # One cluster that is away must not hide the others.
    with ThreadPoolExecutor(CLUSTERS_AT_ONCE) as pool:
        return list(pool.map(lambda asker: asker.ask((BadValue, ClusterError)), askers))


def _may_change(looks: list[Look]) -> bool:
    outcomes = all_outcomes(looks)
    return bool(exit_code(outcomes)) and all(each.reason != Reason.NOTHING_FOLLOWS for each in outcomes)


def _until_fresh(askers: list[_Asker], seconds: float) -> list[Look]:
    """Only the first look can end in an error: a long wait has to outlast an API server's restart."""
    started = time.monotonic()
    with _progress() as show:
        looks = _ask_all(askers)
        took = time.monotonic() - started
        while _may_change(looks) and (left := started + seconds - time.monotonic()) > 0:
            show(f"Waiting: {tally(all_outcomes(looks)) or 'could not tell'}")
            # At least as long as a look takes, so that a large cluster is not kept busy.
            time.sleep(min(left, max(took, SHORTEST_PAUSE, min(LONGEST_PAUSE, (seconds - left) / 10))))
            began = time.monotonic()
            looks = _ask_all(askers, (ClusterError,))
            took = time.monotonic() - began
    return looks


@contextlib.contextmanager
def _progress() -> Iterator[Callable[[str], None]]:
    if not sys.stderr.isatty():
        yield lambda text: None
        return
    with Console(stderr=True).status("Looking", spinner_style="none") as status:
        yield lambda text: status.update(Text(text))


def _print(looks: list[Look], notes: list[str], show_fresh: bool) -> None:
    console = make_console()
    rows = [
        Row(outcome, look.context if len(looks) > 1 else "", look.remedies(outcome))
        for look in looks
        for outcome in look.outcomes
    ]
    print_rows(console, sorted(rows, key=lambda row: row.outcome.state.rank), show_fresh)
    say(console, findings.summary(looks), "bold")
    for note in notes:
        say(console, note)
