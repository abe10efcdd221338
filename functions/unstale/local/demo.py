"""Plays the incidents on a control plane of its own."""

import shlex
import signal
import sysconfig
import time
from collections.abc import Sequence
from contextlib import suppress

from unstale.local.control_plane import ControlPlane
from unstale.local.crds import small_crds
from unstale.local.errors import CannotStart, LocalError
from unstale.local.narrator import Narrator
from unstale.local.stage import Incident, Stage
from unstale.model.errors import BadValue, ClusterError

LOG_LINES = 8


def run_demo(incidents: Sequence[Incident], narrator: Narrator, keep: bool) -> bool:
    """Whether every scene passed."""
    narrator.say(
        "Starting etcd, kube-apiserver and kube-controller-manager. Your own cluster is not touched."
    )
    with ControlPlane() as plane, Stage(plane, narrator) as stage:
        stage.admin.install_crds(small_crds())
        narrator.say(f"Kubernetes is up at {plane.url}. It has no nodes, so pods stay Pending.")
        narrator.say("Each time runs from the step before it until its result is read back from the cluster.")
        started = time.monotonic()
        failed = [name for incident in incidents for name in _failed_scenes(stage, incident)]
        total = sum(len(incident.scenes) for incident in incidents)
        verdict = f"{total - len(failed)} of {total} scenes passed in {time.monotonic() - started:.1f} s."
        narrator.heading(f"{verdict} Failed: {', '.join(failed)}." if failed else verdict)
        if keep:
            stage.install()
            _stay_up(stage)
    return not failed


def _failed_scenes(stage: Stage, incident: Incident) -> list[str]:
    failed = []
    for scene in incident.scenes:
        try:
            stage.play(incident, scene)
        except CannotStart:
            raise
        except (LocalError, ClusterError, BadValue) as error:
            failed.append(scene.name)
            stage.narrator.step("FAILED", str(error))
            _show_logs(stage)
    return failed


def _show_logs(stage: Stage) -> None:
    for name, text in stage.logs().items():
        for line in text.splitlines()[-LOG_LINES:]:
            stage.narrator.say(f"      {name}: {line}", "dim")


def export_line(plane: ControlPlane) -> str:
    """Gives a shell this cluster, its kubectl and this installation's `unstale`."""
    folders = shlex.quote(f"{sysconfig.get_path('scripts')}:{plane.programs}")
    return f'export KUBECONFIG={shlex.quote(str(plane.kubeconfig))} PATH={folders}:"$PATH"'


def _stay_up(stage: Stage) -> None:
    plane, say = stage.plane, stage.narrator.say
    kubeconfig = str(plane.kubeconfig)
    kubectl = [
        str(plane.programs / "kubectl"),
        "--kubeconfig",
        kubeconfig,
        "get",
        "configmaps,deployments",
        "-A",
    ]
    headers = ("ce-specversion: 1.0", "ce-type: dev.unstale.sweep", "ce-source: curl", "ce-id: 1")
    curl = ["curl", "--noproxy", "*", "-X", "POST", *(word for each in headers for word in ("-H", each))]
    with suppress(KeyboardInterrupt):
        stage.narrator.heading("The cluster and Unstale stay up. In another terminal, try:")
        say(f"  {export_line(plane)}")
        say(f"  {shlex.join(kubectl)}")
        say(f"  {shlex.join([*curl, stage.server.url])}")
        say(f"  tail -f {shlex.quote(str(stage.server.log))}")
        say("Ctrl-C ends everything and removes the data.")
        while True:
            signal.pause()
