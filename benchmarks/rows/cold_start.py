"""From the start of `unstale serve` to its first answer."""

import compileall
import subprocess
import sys
import time
from collections import Counter
from functools import partial
from pathlib import Path

import unstale
from benchmarks.contenders import api_requests
from benchmarks.lab import Lab, Site
from benchmarks.results import MOST_SLOWDOWN, Figure, Row, ratio
from benchmarks.rounds import take_turns
from benchmarks.wire import TIMEOUT_SECONDS, Request, event_about, wire_to
from benchmarks.workloads import Deployments
from unstale.cluster.transport import HttpClient, TransportError
from unstale.local.children import LOOPBACK, Child, clean_environment, reserved_port
from unstale.local.waiting import LocalError
from unstale.model.refs import Ref

IMPORTS = "import cloudevents.core.bindings.http, kubernetes, flask, gunicorn.app.base, tenacity"
_KNOCK_SECONDS = 0.005


def cold_start(lab: Lab) -> Row:
    """The event is about a ConfigMap that one Deployment reads, so the answer takes reads of the cluster."""
    # As in the image. The warm-up compiles whatever an installer has not.
    compileall.compile_dir(Path(unstale.__file__).parent, quiet=1)
    requests: list[Counter[str]] = []
    with lab.site() as site:
        first_answer = partial(_first_answer, site, Deployments(site, 1).source)
        players = {
            "imports": partial(_run, IMPORTS),
            "imports, without the interpreter's clean-up": partial(_run, f"{IMPORTS}, os; os._exit(0)"),
            "unstale": partial(first_answer, requests),
        }
        if lab.against:
            players["other release"] = partial(first_answer, [], lab.against)
        seconds = take_turns(players, lab.rounds or 7)
    figures = [Figure(name, "ms", [each * 1000 for each in seconds[name]]) for name in seconds]
    imports, _, first, *others = figures
    return Row(
        "Process start to first event answered",
        figures,
        [ratio(first, imports, 1.3), *(ratio(first, other, MOST_SLOWDOWN) for other in others)],
        {"unstale": requests[1:]},
    )


def _environment() -> dict[str, str]:
    return {name: value for name, value in clean_environment().items() if name != "PYTHONDONTWRITEBYTECODE"}


def _run(code: str) -> float:
    started = time.perf_counter()
    subprocess.run([sys.executable, "-c", code], env=_environment(), check=True)
    return time.perf_counter() - started


def _first_answer(
    site: Site, changed: Ref, requests: list[Counter[str]], release: Path | None = None
) -> float:
    """Does not wait for the readiness probe, whose polling would blur the figure."""
    folder, event = site.plane.folder, event_about(changed)
    environment = _environment() | {
        "KUBECONFIG": str(site.accounts.functions),
        "TMPDIR": str(folder),
        **site.settings,
        **({"PYTHONPATH": str(release)} if release else {}),
    }
    with reserved_port() as port:
        wire = wire_to(url := f"http://{LOOPBACK}:{port}")
        command = [sys.executable, "-m", "unstale", "serve", "--bind", f"{LOOPBACK}:{port}"]
        started = time.perf_counter()
        child = Child("unstale serve", command, folder / "cold-start.log", environment)
        try:
            while not _delivered(event, wire):
                if not child.running or time.perf_counter() > started + TIMEOUT_SECONDS:
                    raise LocalError(f"unstale serve did not listen: {child.log.read_text()[-1000:]}")
                time.sleep(_KNOCK_SECONDS)
            seconds = time.perf_counter() - started
            requests.append(api_requests(url))
        finally:
            child.kill()
    if not requests[-1]["GET"]:
        raise LocalError("the first event was answered without reading the cluster")
    return seconds


def _delivered(event: Request, wire: HttpClient) -> bool:
    try:
        event.send(wire)
    except TransportError as error:
        if error.reached:
            raise
        return False
    return True
