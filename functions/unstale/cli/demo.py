"""`unstale demo`: plays the incidents on a control plane of its own."""

import shlex
import signal
import sys
import sysconfig
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress

import click

from unstale.cli.main import EXIT_COULD_NOT_TELL
from unstale.cli.output import make_console
from unstale.local.control_plane import ControlPlane
from unstale.local.crds import small_crds
from unstale.local.scenes import INCIDENTS
from unstale.local.stage import Incident, Stage
from unstale.local.waiting import CannotStart, LocalError
from unstale.model.errors import BadValue, ClusterError

EXIT_INTERRUPTED = 130
LOG_LINES = 8
_SWEEP = "-H 'ce-specversion: 1.0' -H 'ce-type: dev.unstale.sweep' -H 'ce-source: curl' -H 'ce-id: 1'"


@click.command()
@click.option("--keep", is_flag=True, help="Leave the cluster up to experiment with, until Ctrl-C.")
@click.option(
    "--incident", "chosen", type=click.IntRange(1, 6), multiple=True, help="Play only this incident."
)
def demo(keep: bool, chosen: tuple[int, ...]) -> None:
    """Play six real incidents on a throwaway Kubernetes control plane.

    Exits with 1 if a scene fails, and with 2 if a program cannot start.

    \b
    Examples:
      unstale demo
      unstale demo --keep --incident 4
    """
    # A shell starts a background job with SIGINT ignored.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
    try:
        passed = _play([each for each in INCIDENTS if not chosen or each.number in chosen], keep)
    except LocalError as error:
        click.echo(f"error: {error}", err=True)
        sys.exit(EXIT_COULD_NOT_TELL)
    except KeyboardInterrupt:
        sys.exit(EXIT_INTERRUPTED)
    sys.exit(0 if passed else 1)


def _play(incidents: Sequence[Incident], keep: bool) -> bool:
    """Whether every scene passed."""
    console = make_console()
    console.out("Starting etcd, kube-apiserver and kube-controller-manager. Your own cluster is not touched.")
    with ControlPlane() as plane, Stage(plane, console) as stage:
        stage.admin.install_crds(small_crds())
        stage.say(f"Kubernetes is up at {plane.url}. It has no nodes, so no pod really runs.")
        stage.say("Each time runs from the step before it until its result is read back from the cluster.")
        started = time.monotonic()
        failed = [name for incident in incidents for name in _failed_scenes(stage, incident)]
        total = sum(len(incident.scenes) for incident in incidents)
        verdict = f"\n{total - len(failed)} of {total} scenes passed in {time.monotonic() - started:.1f} s."
        stage.say(f"{verdict} Failed: {', '.join(failed)}." if failed else verdict, "bold")
        if keep:
            stage.install()
            stage.start_kubelet()
            _stay_up(stage)
    return not failed


def _failed_scenes(stage: Stage, incident: Incident) -> Iterator[str]:
    for scene in incident.scenes:
        try:
            stage.play(incident, scene)
        except CannotStart:
            raise
        except (LocalError, ClusterError, BadValue) as error:
            stage.step("FAILED", str(error))
            for name, text in stage.logs().items():
                for line in text.splitlines()[-LOG_LINES:]:
                    stage.say(f"      {name}: {line}", "dim")
            yield scene


def export_line(plane: ControlPlane) -> str:
    """Gives a shell this cluster, its kubectl and this installation's `unstale`."""
    folders = shlex.quote(f"{sysconfig.get_path('scripts')}:{plane.programs}")
    return f'export KUBECONFIG={shlex.quote(str(plane.kubeconfig))} PATH={folders}:"$PATH"'


def _stay_up(stage: Stage) -> None:
    kubectl = shlex.join([str(stage.plane.programs / "kubectl"), "--kubeconfig", str(stage.plane.kubeconfig)])
    with suppress(KeyboardInterrupt):
        stage.say("\nThe cluster and Unstale stay up. In another terminal, try:", "bold")
        stage.say(f"  {export_line(stage.plane)}")
        stage.say(f"  {kubectl} get configmaps,deployments -A")
        stage.say(f"  curl --noproxy '*' -X POST {_SWEEP} {stage.server.url}")
        stage.say(f"  tail -f {shlex.quote(str(stage.server.log))}")
        stage.say("Ctrl-C ends everything and removes the data.")
        while True:
            signal.pause()
