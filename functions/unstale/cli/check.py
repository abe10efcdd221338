"""`unstale check`: what is stale now."""

import contextlib
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence

import click
from rich.console import Console
from rich.text import Text

from unstale.cli.arguments import complete_object, seconds_in
from unstale.cli.freshness.asking import NOTHING_OPTED_IN, looking_options, named_object
from unstale.cli.freshness.chains import around
from unstale.cli.freshness.ignoring import why_ignored
from unstale.cli.freshness.links import (
    NO_BASELINE,
    NOTHING_FOLLOWS,
    POOL_WITHOUT_STATUS,
    RESULTS,
    Link,
    Status,
    exit_code,
    link_fields,
    ref_fields,
    unknown,
)
from unstale.cli.freshness.survey import Survey
from unstale.cli.freshness.table import is_row, print_links, remedy_lines, say, tally
from unstale.cli.output import make_console, output_option, print_document
from unstale.cli.text import counted
from unstale.cluster.client import Cluster
from unstale.model.errors import ClusterError
from unstale.model.refs import Ref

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
@click.option("--diff", is_flag=True, help="Show what would change. Of a Secret, only the names of keys.")
@click.option("--show-fresh", is_flag=True, help="List the fresh targets too.")
@looking_options
@output_option
def check(
    source: str | None,
    wait: str | None,
    discover: bool,
    diff: bool,
    show_fresh: bool,
    namespace: str,
    all_namespaces: bool,
    compat: tuple[str, ...] | None,
    kubeconfig: str | None,
    context: str | None,
    home: str,
    output: str,
) -> None:
    """Show what is stale now, in the whole cluster unless told otherwise.

    Changes nothing. Exits with 0 if all is fresh, 1 if something is stale or broken, 2 if that could not be told,
    and 3 if targets only wait or are paused.
    """
    named = named_object([] if source is None else [source], namespace, all_namespaces)
    seconds = 0.0 if wait is None else seconds_in(wait, "--wait")
    survey = Survey(Cluster.connect(kubeconfig, context), home, compat=compat, with_diff=diff)
    root = named.ref(survey.cluster.api.connection.namespace) if named else None

    def look() -> list[Link]:
        return _from(survey, root, discover) if root else survey.everything(namespace, discover=discover)

    links = _until_fresh(look, seconds)
    code = exit_code(links)
    chosen = {"--kubeconfig": kubeconfig, "--context": context}
    kubectl = ["kubectl", *(f"{flag}={value}" for flag, value in chosen.items() if value)]
    if output == "text":
        console = make_console()
        print_links(console, links, show_fresh or compat is not None, kubectl)
        where = f" from {root}" if root else f" in the namespace {namespace}" if namespace else ""
        say(console, _summary(links, where, discover), "bold")
        for note in _notes(survey, links, bool(root), namespace, compat, discover, wait):
            say(console, note)
    else:
        fields = {
            "result": RESULTS[code],
            "from": ref_fields(root),
            "namespace": None if root else namespace or None,
            "counts": Counter(link.status.value for link in links if is_row(link)),
            "targets": [link_fields(link) | {"remedies": remedy_lines(link, kubectl)} for link in links],
        }
        print_document(output, "Check", fields)
    sys.exit(code)


def _from(survey: Survey, root: Ref, discover: bool) -> list[Link]:
    links = around(survey, root, guess=discover)
    if any(link.status != Status.IGNORED for link in links):
        return links
    # A gate must not open because a label was forgotten or a name mistyped.
    cause = f"nothing follows {root}: {'; '.join(why_ignored(survey, root))}"
    return [Link("", None, Status.UNKNOWN, NOTHING_FOLLOWS, cause), *links]


def _until_fresh(look: Callable[[], list[Link]], seconds: float) -> list[Link]:
    """Only the first look can end in an error: a long wait has to outlast an API server's restart."""
    started = time.monotonic()
    with _progress() as show:
        links = look()
        took = time.monotonic() - started
        while exit_code(links) and (left := started + seconds - time.monotonic()) > 0:
            if links[0].reason == NOTHING_FOLLOWS:
                break
            show(f"Waiting: {tally(links) or 'could not tell'}")
            # At least as long as a look takes, so that a large cluster is not kept busy.
            time.sleep(min(left, max(took, SHORTEST_PAUSE, min(LONGEST_PAUSE, (seconds - left) / 10))))
            began = time.monotonic()
            try:
                links = look()
            except ClusterError as error:
                links = [unknown(error)]
            took = time.monotonic() - began
    return links


@contextlib.contextmanager
def _progress() -> Iterator[Callable[[str], None]]:
    if not sys.stderr.isatty():
        yield lambda text: None
        return
    with Console(stderr=True).status("Looking", spinner_style="none") as status:
        yield lambda text: status.update(Text(text))


def _summary(links: Sequence[Link], where: str, discover: bool) -> str:
    counts, code = tally(links), exit_code(links)
    if counts or code:
        return f"{_VERDICTS[code]}{where}" + (f": {counts}." if counts else ".")
    if discover:
        return f"Nothing has opted in{where}, and no pod is older than what it reads at start."
    return NOTHING_OPTED_IN.format(where=where)


def _notes(
    survey: Survey,
    links: Sequence[Link],
    has_root: bool,
    namespace: str,
    compat: tuple[str, ...] | None,
    discover: bool,
    wait: str | None,
) -> Iterator[str]:
    if wait and exit_code(links) and links[0].reason != NOTHING_FOLLOWS:
        yield f"Gave up after waiting for {wait.strip()}."
    if compat is not None:
        yield f"This is a preview, as if the policy had compat: {', '.join(compat) or 'none'}."
    if survey.policy.scope:
        yield f"The policy keeps Unstale to the namespaces {', '.join(survey.policy.scope)}."
    if namespace and not has_root:
        yield "Other namespaces and cluster-scoped targets, such as MachineConfigs, were not looked at."
    elif not has_root and any(link.target is None and "403" in link.cause for link in links):
        yield "With rights in one namespace only, -n NAME may tell more."
    unseen = sum(link.reason == NO_BASELINE for link in links)
    if unseen and not (discover or has_root):
        yield f"No baseline yet for {counted(unseen, 'workload')}: --discover compares the age of their pods instead."
    for cause in dict.fromkeys(link.cause for link in links if link.reason == POOL_WITHOUT_STATUS):
        yield f"Note: {cause}."
