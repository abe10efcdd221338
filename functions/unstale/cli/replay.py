"""`unstale replay`: has one object, everything, or the objects of saved events reconciled now."""

import json
import shlex
import sys
import time
import uuid
from collections import Counter
from collections.abc import Callable, Sequence
from http import HTTPStatus
from pathlib import Path

import click
from cloudevents.core.bindings.http import HTTPMessage
from msgspec import Struct, field

from unstale.cli.arguments import Named, namespace_option, object_argument
from unstale.cli.locating import find_functions, find_home
from unstale.cli.main import EXIT_COULD_NOT_TELL
from unstale.cli.options import Access, access_options, seconds_in
from unstale.cli.output import output_option, print_document
from unstale.cli.saved_events import Saved
from unstale.cli.text import printable
from unstale.cluster.client import Cluster, object_path
from unstale.cluster.transport import HttpClient, Response, TransportError, parse_status
from unstale.engine.engine import Engine
from unstale.formats.events import RECONCILE, SWEEP, encode_event, reference
from unstale.formats.urls import parse_url
from unstale.formats.values import trim
from unstale.formats.words import counted
from unstale.handlers import REGISTRY
from unstale.model import marks
from unstale.model.errors import BadValue, ClusterError, Unavailable
from unstale.model.kinds import CONFIG_MAP, DEPLOYMENT, KNATIVE_SERVICE, SERVICE
from unstale.model.objects import Json
from unstale.model.outcomes import Outcome, Report, State
from unstale.model.refs import Ref
from unstale.source.sink import ANSWER_BYTES, ANSWER_SECONDS
from unstale.status.documents import outcome_fields, ref_fields
from unstale.status.notifications.notifier import Notifier
from unstale.status.reporter import Reporter
from unstale.status.survey import require_home

MAX_PROBLEMS_SHOWN = 10

FIRST_PAUSE, LONGEST_PAUSE = 0.25, 10.0
_TRY_AGAIN = (429, 502, 503, 504)
# The proxy reaches only pods in a Service's own namespace, and a Knative Service at zero has none.
# Knative's activator holds a request until it has started one, whichever ingress the cluster uses.
ACTIVATOR = Ref(SERVICE, "knative-serving", "activator-service")


class Request(Struct, frozen=True):
    """One of the two manual events. It is made from the reference alone; None asks for a sweep."""

    ref: Ref | None
    id: str = field(default_factory=lambda: str(uuid.uuid4()))

    def encode(self) -> HTTPMessage:
        event_type = RECONCILE if self.ref else SWEEP
        return encode_event(event_type, "/unstale/replay", reference(self.ref), id=self.id)

    def curl_line(self, url: str) -> str:
        event = self.encode()
        headers = [part for name, value in event.headers.items() for part in ("-H", f"{name}: {value}")]
        # --retry covers 503, and -g keeps curl from reading brackets in the URL as a range.
        return shlex.join(["curl", "-fsSg", "--retry", "5", *headers, "-d", event.body.decode(), url])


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
        result = ("done", "failed", "unknown")[code]
        fields = {"result": result, "events": done, "targets": [*map(_target, named)]}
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
        remedy = "to replay all that is in a namespace, name namespace/NAME"
        raise BadValue(f"-n goes only with KIND/NAME; {remedy}")
    source = click.get_current_context().get_parameter_source("url")
    typed_url = source == click.core.ParameterSource.COMMANDLINE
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
        skipped = f"Skipped {counted(saved.ignored, 'event')} of a type or kind that Unstale ignores."
        click.echo(skipped, err=True)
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


def checked_url(text: str) -> str:
    if parse_url(trim(text), "--url", ("http", "https")).has_userinfo:
        raise BadValue("--url must not hold a user or a password")
    return trim(text)


def until_done(attempt: Callable[[Request], Report], request: Request, seconds: float) -> Report:
    """Every attempt has the same id, so a sweep goes on where it stopped."""
    deadline, pause = time.monotonic() + seconds, FIRST_PAUSE
    changed: Counter[tuple[str, State]] = Counter()
    while (report := attempt(request)).retry:
        if time.monotonic() + pause > deadline:
            raise Unavailable(f"not finished within --timeout: {report.retry}")
        changed.update({key: count for key, count in report.counts.items() if key[1] == State.CHANGED})
        time.sleep(pause)
        pause = min(LONGEST_PAUSE, pause * 2)
    # What an earlier attempt changed is fresh by the last one. A sweep keeps its own totals.
    for (function, state), count in changed.items() if request.ref else ():
        report.counts[function, state] += count
        report.counts[function, State.FRESH] -= count
    return Report(+report.counts)


class Remote:
    """Like `unstale watch`, it goes straight to the URL, whatever the proxy variables say."""

    def __init__(self, url: str) -> None:
        self._url = url
        self._client = HttpClient(url)

    def attempt(self, request: Request) -> Report:
        event = request.encode()
        try:
            answer = self._client.request(
                "POST", "", event.headers, event.body, ANSWER_SECONDS, most_bytes=ANSWER_BYTES
            )
        except TransportError as error:
            return _unanswered(self._url, error)
        if answer.status < 300 and b'"counts"' not in answer.body:
            cause = "the URL must be that of the functions, not of a Broker"
            raise Unavailable(f"{self._url} answered {answer.status} without a report; {cause}")
        return _read_answer(answer)


class Installed:
    """The functions in the home namespace, in either layout, through the API server's proxy as the user."""

    def __init__(self, cluster: Cluster, home: str) -> None:
        self._cluster = cluster
        knative = find_functions(cluster, home, KNATIVE_SERVICE)
        # Halfway through a move between the layouts both exist, and either can answer.
        if knative and (revision := knative.at("status", "latestReadyRevisionName")):
            self._service = ACTIVATOR
            self._headers = {"Knative-Serving-Namespace": home, "Knative-Serving-Revision": revision}
            return
        deployment = find_functions(cluster, home, DEPLOYMENT)
        if deployment is None and knative:
            raise Unavailable(f"{knative.ref} has no ready Revision; run `unstale doctor`, or use --local")
        if deployment is None:
            raise Unavailable(f"Unstale is not installed in {home}; give --home-namespace, --url or --local")
        if deployment.at("spec", "replicas") == 0:
            raise Unavailable(
                f"{deployment.ref} is scaled to 0, and nothing starts it; scale it up, or use --local"
            )
        self._deployment = deployment.ref
        self._service, self._headers = Ref(SERVICE, home, deployment.ref.name), {}

    def attempt(self, request: Request) -> Report:
        event, connection = request.encode(), self._cluster.api.connection
        path = f"{object_path(self._service)}:http/proxy/"
        try:
            answer = connection.send("POST", path, event.headers | self._headers, event.body, ANSWER_SECONDS)
        except TransportError as error:
            return _unanswered(connection.host, error)
        refusal = parse_status(answer.body)
        if refusal.get("kind") != "Status":
            return _read_answer(answer)
        return self._refused(answer.status, str(refusal.get("message", "")))

    def _refused(self, code: int, message: str) -> Report:
        """The answer is the API server's own, so the event did not get through."""
        namespace = self._service.namespace
        if code == HTTPStatus.FORBIDDEN:
            remedy = "ask for that, or use --local"
            raise Unavailable(f"you may not create services/proxy in {namespace}; {remedy}")
        if code == HTTPStatus.TOO_MANY_REQUESTS or self._is_starting():
            return Report(retry=f"{self._service} cannot take the event yet: {message}")
        remedy = f"If a NetworkPolicy in {namespace} keeps it out, admit it, or use --url or --local"
        raise Unavailable(f"the API server cannot reach {self._service}: {message}. {remedy}")

    def _is_starting(self) -> bool:
        found = self._cluster.get(self._deployment) if self._service != ACTIVATOR else None
        return found is not None and not found.at("status", "availableReplicas")


def _unanswered(address: str, error: TransportError) -> Report:
    """A request that broke off is tried again. An address that cannot be reached at all is given up."""
    if not error.reached:
        raise Unavailable(f"cannot reach {address}: {error}") from None
    return Report(retry=f"the server did not answer: {error}")


def _read_answer(answer: Response) -> Report:
    """The report, or one that asks for a retry. Raises Unavailable if another attempt would not help."""
    if answer.status < 300:
        return _report_in(answer.body)
    # The functions explain themselves in one line. More than that is some gateway's error page.
    lines = answer.body.decode(errors="replace").strip().splitlines()
    problem = f"the server answered {answer.status}" + (f": {lines[0][:200]}" if len(lines) == 1 else "")
    if answer.status not in _TRY_AGAIN:
        raise Unavailable(problem)
    return Report(retry=problem)


def _report_in(body: bytes) -> Report:
    try:
        table = json.loads(body)["counts"]
        counts = Counter({(name, State(state)): int(n) for name in table for state, n in table[name].items()})
        return Report(counts)
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        raise Unavailable("the server's report cannot be read; is it of a later release?") from None


class Local:
    """The engine in this process, with the user's own credentials. Unlike a server, it may name the targets."""

    def __init__(self, cluster: Cluster, home: str) -> None:
        # The engine would only ask for a retry, so a cluster that is away is found out here.
        cluster.get(Ref(CONFIG_MAP, home, marks.POLICY_NAME), metadata_only=True)
        require_home(cluster, home, REGISTRY)
        self._outcomes: dict[tuple[str, Ref | None], Outcome] = {}
        self._engine = Engine(cluster, home, on_outcome=self._note)
        self._reporter = Reporter(Notifier(cluster, home))

    def attempt(self, request: Request) -> Report:
        if request.ref:
            report = self._engine.reconcile(request.ref, follow=True)
            self._reporter.on_event(request.ref)
        elif not (report := self._engine.sweep(request.id, by_hand=True)).retry:
            self._reporter.on_sweep()
        return report

    def finish(self) -> list[Outcome]:
        """Updates the reports and tells the receivers, as the server would. Returns what is not simply fresh."""
        self._reporter.update(self._engine)
        self._reporter.close()
        return list(self._outcomes.values())

    def _note(self, outcome: Outcome, in_sweep: bool) -> None:
        self._reporter.on_outcome(outcome, in_sweep)
        key = outcome.function, outcome.target
        earlier = self._outcomes.get(key)
        # A target that was written is seen again when its own change is followed.
        if earlier and earlier.state == State.CHANGED and outcome.state in (State.FRESH, State.WAITING):
            return
        if outcome.state == State.FRESH:
            self._outcomes.pop(key, None)
        else:
            self._outcomes[key] = outcome
