"""`unstale check`: what is stale now."""

import contextlib
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence

import click
from rich.console import Console
from rich.text import Text

from unstale.cli.access import Access
from unstale.cli.answers.asking import NOTHING_OPTED_IN, looking_options, named_object
from unstale.cli.answers.table import is_row, print_outcomes, remedy_lines, say, tally
from unstale.cli.arguments import complete_object, seconds_in
from unstale.cli.output import make_console, output_option, print_document
from unstale.contract.nodes import POOL_WITHOUT_STATUS
from unstale.engine.engine import Engine
from unstale.formats.words import counted
from unstale.model.errors import ClusterError
from unstale.model.outcomes import Outcome, State, unreadable
from unstale.model.refs import Ref
from unstale.status.chains import around
from unstale.status.consumers import NOT_OPTED_IN
from unstale.status.documents import NOTHING_FOLLOWS, RESULTS, exit_code, outcome_fields, ref_fields
from unstale.status.ignoring import why_ignored
from unstale.status.survey import Survey

SHORTEST_PAUSE, LONGEST_PAUSE = 0.25, 10.0
_VERDICTS = {0: "Nothing is stale", 1: "Stale or broken", 2: "Could not tell", 3: "Not fresh yet"}


@click.command()
@click.option(
    "--from",
    "source",
    metavar="KIND/NAME",
    shell_complete=complete_object,
    help="Follow this one source down to the pods.",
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
@output_option
def check(
    source: str | None,
    wait: str | None,
    discover: bool,
    strict: bool,
    diff: bool,
    show_fresh: bool,
    namespace: str,
    all_namespaces: bool,
    compat: tuple[str, ...] | None,
    access: Access,
    home: str,
    output: str,
) -> None:
    """Show what is stale now, in the whole cluster unless told otherwise.

    Changes nothing. Exits with 0 if all is fresh, 1 if something is stale or broken, 2 if that could not be told,
    and 3 if targets only wait or are paused.
    """
    named = named_object([] if source is None else [source], namespace, all_namespaces)
    seconds = 0.0 if wait is None else seconds_in(wait, "--wait")
    discover = discover or strict
    survey = Survey(Engine(access.cluster(), home), compat=compat, with_diff=diff, strict=strict)
    root = named.ref_in(survey.cluster) if named else None

    def look() -> list[Outcome]:
        return _from(survey, root, discover) if root else survey.everything(namespace, discover=discover)

    outcomes = _until_fresh(look, seconds)
    code = exit_code(outcomes)
    kubectl = ["kubectl", *access.flags()]
    if output == "text":
        console = make_console()
        print_outcomes(console, outcomes, show_fresh or compat is not None, kubectl)
        where = f" from {root}" if root else f" in the namespace {namespace}" if namespace else ""
        say(console, _summary(outcomes, where, discover), "bold")
        for note in _notes(survey, outcomes, bool(root), namespace, compat, discover, wait):
            say(console, note)
    else:
        fields = {
            "result": RESULTS[code],
            "from": ref_fields(root),
            "namespace": None if root else namespace or None,
            "counts": Counter(outcome.state.verdict for outcome in outcomes if is_row(outcome)),
            "targets": [
                outcome_fields(outcome) | {"remedies": remedy_lines(outcome, kubectl)} for outcome in outcomes
            ],
        }
        print_document(output, "Check", fields)
    sys.exit(code)


def _from(survey: Survey, root: Ref, discover: bool) -> list[Outcome]:
    outcomes = around(survey, root, guess=discover)
    if any(outcome.state != State.IGNORED for outcome in outcomes):
        return outcomes
    # A gate must not open because a label was forgotten or a name mistyped.
    cause = f"nothing follows {root}: {'; '.join(why_ignored(survey, root))}"
    return [Outcome("", None, State.FAILED, NOTHING_FOLLOWS, cause), *outcomes]


def _until_fresh(look: Callable[[], list[Outcome]], seconds: float) -> list[Outcome]:
    """Only the first look can end in an error: a long wait has to outlast an API server's restart."""
    started = time.monotonic()
    with _progress() as show:
        outcomes = look()
        took = time.monotonic() - started
        while exit_code(outcomes) and (left := started + seconds - time.monotonic()) > 0:
            if outcomes[0].reason == NOTHING_FOLLOWS:
                break
            show(f"Waiting: {tally(outcomes) or 'could not tell'}")
            # At least as long as a look takes, so that a large cluster is not kept busy.
            time.sleep(min(left, max(took, SHORTEST_PAUSE, min(LONGEST_PAUSE, (seconds - left) / 10))))
            began = time.monotonic()
            try:
                outcomes = look()
            except ClusterError as error:
                outcomes = [unreadable(error)]
            took = time.monotonic() - began
    return outcomes


@contextlib.contextmanager
def _progress() -> Iterator[Callable[[str], None]]:
    if not sys.stderr.isatty():
        yield lambda text: None
        return
    with Console(stderr=True).status("Looking", spinner_style="none") as status:
        yield lambda text: status.update(Text(text))


def _summary(outcomes: Sequence[Outcome], where: str, discover: bool) -> str:
    counts, code = tally(outcomes), exit_code(outcomes)
    if counts or code:
        return f"{_VERDICTS[code]}{where}" + (f": {counts}." if counts else ".")
    if discover:
        return f"Nothing has opted in{where}, and no pod is older than what it reads at start."
    return NOTHING_OPTED_IN.format(where=where)


def _notes(
    survey: Survey,
    outcomes: Sequence[Outcome],
    has_root: bool,
    namespace: str,
    compat: tuple[str, ...] | None,
    discover: bool,
    wait: str | None,
) -> Iterator[str]:
    if wait and exit_code(outcomes) and outcomes[0].reason != NOTHING_FOLLOWS:
        yield f"Gave up after waiting for {wait.strip()}."
    if compat is not None:
        yield f"This is a preview, as if the policy had compat: {', '.join(compat) or 'none'}."
    if survey.policy.only_namespaces:
        yield f"The policy keeps Unstale to the namespaces {survey.policy.scope_text}."
    if namespace and not has_root:
        yield "Other namespaces and cluster-scoped targets, such as MachineConfigs, were not looked at."
    elif not has_root and any(outcome.target is None and outcome.forbidden for outcome in outcomes):
        yield "With rights in one namespace only, -n NAME may tell more."
    if unproven := sum(each.reason == NOT_OPTED_IN and each.state == State.IGNORED for each in outcomes):
        yield (
            f"Unproven: {counted(unproven, 'consumer')} that nothing restarts may still use the old value. "
            "--strict holds until every consumer has started after the write."
        )
    elif discover and not survey.strict and not has_root and not exit_code(outcomes):
        yield "Unproven: that what has not opted in reads its mounted files again. --strict dates those too."
    for cause in dict.fromkeys(
        outcome.message for outcome in outcomes if outcome.reason == POOL_WITHOUT_STATUS
    ):
        yield f"Note: {cause}."
