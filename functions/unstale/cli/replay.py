"""`unstale replay`: has one object, everything, or the objects of saved events reconciled now."""

import sys
from collections.abc import Sequence
from pathlib import Path

import click

from unstale.cli.arguments import Named, namespace_option, object_argument
from unstale.cli.locating import find_home
from unstale.cli.main import EXIT_COULD_NOT_TELL
from unstale.cli.options import Access, access_options, seconds_in
from unstale.cli.output import output_option, print_document, printable
from unstale.cli.replaying.saved import Saved
from unstale.cli.replaying.sending import Installed, Local, Remote, Request, checked_url, until_done
from unstale.cluster.client import Cluster
from unstale.formats.words import counted
from unstale.model.errors import BadValue, ClusterError
from unstale.model.objects import Json
from unstale.model.outcomes import Outcome, Report, State
from unstale.model.refs import Ref
from unstale.status.documents import outcome_fields, ref_fields

MAX_PROBLEMS_SHOWN = 10


@click.command()
@object_argument()
@click.option("--all", "everything", is_flag=True, help="Sweep the whole cluster.")
@click.option(
    "-f", "--filename", "files", multiple=True, metavar="FILE", help="Saved events; - is standard input."
)
@click.option(
    "--url", envvar="UNSTALE_URL", metavar="URL", help="Post to this address, not through the API server."
)
@click.option("--local", is_flag=True, help="Reconcile in this process, with your own credentials.")
@click.option(
    "--print", "only_print", is_flag=True, help="Send nothing, and print the equivalent curl command."
)
@click.option(
    "--timeout", metavar="DURATION", default="5m", show_default=True, help="How long to retry each event."
)
@namespace_option
@access_options
@output_option()
def replay(
    words: tuple[str, ...],
    everything: bool,
    files: tuple[str, ...],
    url: str | None,
    local: bool,
    only_print: bool,
    timeout: str,
    namespace: str,
    access: Access,
    home: str,
    output: str,
) -> None:
    """Have one object, everything, or saved events reconciled now.

    The event goes to the installed functions through the API server, with your credentials.
    Exits with 1 if a target was refused or failed, and with 2 if an event could not be read or got no report.

    \b
    Examples:
      unstale replay configmap/settings -n shop
      unstale replay --all --local
      unstale replay -f events.json
    """
    _check_choices([bool(words), everything, bool(files)], bool(namespace), url, local, only_print)
    seconds, address = seconds_in(timeout, "--timeout"), checked_url(url) if url and not local else ""
    saved = _read(files)
    subjects = list(saved.subjects) if files else [_subject(words, namespace, access, local)]
    requests = [Request(ref) for ref in subjects]
    if only_print:
        for request in requests:
            click.echo(request.curl_line(address))
        sys.exit(EXIT_COULD_NOT_TELL if saved.problems else 0)

    cluster = None if address else access.cluster()
    sender = (
        Remote(address)
        if cluster is None
        else (Local if local else Installed)(cluster, find_home(cluster, home))
    )
    done: list[Json] = []
    failed = 0
    try:
        for request in requests:
            report = until_done(sender.attempt, request, seconds)
            failed += report.count(State.REFUSED, State.FAILED)
            done.append({"id": request.id, "object": ref_fields(request.ref), "counts": report.by_function()})
            if cluster and request.ref and not report.counts and _is_absent(cluster, request.ref):
                done[-1]["absent"] = True
            if output == "text":
                click.echo(_report_line(request, report, "absent" in done[-1]))
    except ClusterError as error:
        left = f" ({len(requests) - len(done)} of {len(requests)} not done)" if len(requests) > 1 else ""
        click.echo(printable(f"error: {error}{left}"), err=True)
    named = sender.finish() if isinstance(sender, Local) else []
    code = 1 if failed else EXIT_COULD_NOT_TELL if saved.problems or len(done) < len(requests) else 0
    if output != "text":
        fields = {
            "result": ("done", "failed", "unknown")[code],
            "events": done,
            "targets": [*map(_target, named)],
        }
        print_document(output, "Replay", fields | {"skipped": saved.ignored, "problems": saved.problems})
    else:
        for each in named:
            click.echo(printable(f"  {each.state:<9}{each.target} ({each.function}): {each.message}"))
        if failed and not local:
            click.echo("The server names no objects. `unstale check` shows which they are, and why.")
    sys.exit(code)


def _check_choices(
    given: list[bool], in_namespace: bool, url: str | None, local: bool, only_print: bool
) -> None:
    if sum(given) != 1:
        raise BadValue("give one of KIND/NAME, --all and -f FILE")
    if in_namespace and not given[0]:
        raise BadValue(
            "-n goes only with KIND/NAME; to replay all that is in a namespace, name namespace/NAME"
        )
    typed_url = (
        click.get_current_context().get_parameter_source("url") == click.core.ParameterSource.COMMANDLINE
    )
    if local and (typed_url or only_print):
        raise BadValue("--local uses no server, so it goes with neither --url nor --print")
    if only_print and not url:
        raise BadValue("--print needs --url, the address that curl is to post to")


def _subject(words: Sequence[str], namespace: str, access: Access, local: bool) -> Ref | None:
    if not words:
        return None
    named = Named(words, namespace)
    if local:
        return named.ref_in(access.cluster())
    try:
        return named.ref(access.connection().namespace if named.lacks_namespace else "")
    except ClusterError:
        if access.kubeconfig or access.context:
            raise
        # A server can be asked without any kubeconfig.
        return named.ref("default")


def _read(files: Sequence[str]) -> Saved:
    saved = Saved()
    for name in files:
        try:
            saved.read(name, sys.stdin.buffer.read() if name == "-" else Path(name).read_bytes())
        except OSError as error:
            raise BadValue(f"{name} cannot be read: {error.strerror}") from None
    for problem in saved.problems[:MAX_PROBLEMS_SHOWN]:
        click.echo(printable(f"error: {problem}"), err=True)
    if len(saved.problems) > MAX_PROBLEMS_SHOWN:
        click.echo(f"error: and {len(saved.problems) - MAX_PROBLEMS_SHOWN} more", err=True)
    if saved.ignored:
        click.echo(
            f"Skipped {counted(saved.ignored, 'event')} of a type or kind that Unstale ignores.", err=True
        )
    return saved


def _is_absent(cluster: Cluster, ref: Ref) -> bool:
    """False also if the user may not look: the replay itself was done."""
    try:
        return not cluster.serves(ref.kind) or cluster.get(ref, metadata_only=True) is None
    except ClusterError:
        return False


def _report_line(request: Request, report: Report, is_absent: bool) -> str:
    if is_absent:
        return printable(f"{request.ref} does not exist, and nothing depends on it")
    parts = [
        f"{function} " + ", ".join(f"{count} {state}" for state, count in counts.items())
        for function, counts in report.by_function().items()
    ]
    return printable(f"{request.ref or 'sweep'}: {'; '.join(parts) or 'no targets'}")


def _target(outcome: Outcome) -> Json:
    """As `check` shows it, but with what was done as its state."""
    fields = outcome_fields(outcome) | {"state": outcome.state.value}
    return {name: fields[name] for name in ("function", "target", "state", "reason", "cause")}
