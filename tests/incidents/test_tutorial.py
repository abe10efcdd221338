"""The tutorial's commands and the examples, as a reader runs them on the demo's cluster."""

import re
import subprocess

import pytest
from rich.console import Console

from tests.support.install import ROOT
from unstale.cli.demo import export_line
from unstale.local.certificates import make_ca
from unstale.local.children import clean_environment
from unstale.local.control_plane import ControlPlane
from unstale.local.stage import Stage
from unstale.local.waiting import wait_for
from unstale.model.kinds import CONFIG_MAP, SECRET
from unstale.model.refs import Ref


@pytest.fixture(scope="module")
def stage():
    with ControlPlane() as plane, Stage(plane, Console()) as stage:
        stage.install()
        stage.start_kubelet()
        yield stage


def shell(stage, command):
    script = f"{export_line(stage.plane)}\n{command}"
    env = clean_environment() | {"HOME": str(stage.plane.folder)}
    done = subprocess.run(["sh", "-ec", script], cwd=ROOT, env=env, capture_output=True, text=True)
    # `check` says in its exit code that something is not fresh, unless it is told to wait.
    is_look = command.startswith("unstale check") and "--wait" not in command
    assert done.returncode in ((1, 3) if is_look else (0,)), done.stdout + done.stderr
    # kubectl says on standard error that a list is empty.
    assert done.stdout or done.stderr.startswith("No resources found"), command
    return done.stdout


def shows(stage, command, promised):
    """A comment promises a number of lines below the heading, or a word."""
    output, lines = shell(stage, command), re.fullmatch(r"(\d) lines?", promised)
    return len(output.splitlines()) == int(lines[1]) + 1 if lines else promised in output


def test_each_command_of_the_tutorial_shows_what_its_comment_promises(stage):
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/start/tutorial.md").read_text(), re.DOTALL)
    assert len(blocks) > 10
    for block in blocks:
        for line in block.splitlines():
            command, _, promised = line.partition("    # ")
            wait_for(lambda c=command, p=promised: shows(stage, c, p), line)
        # A reader takes a moment between two blocks.
        stage.sweep()


def test_the_other_examples_work(stage):
    others = ["ca-bundle.yaml", "kubeconfig.yaml"]
    in_tutorial = re.findall(r"-f examples/(\S+)", (ROOT / "docs/start/tutorial.md").read_text())
    assert {path.name for path in (ROOT / "examples").glob("*.yaml")} == {*others, *in_tutorial}
    for name in others:
        shell(stage, f"kubectl apply -f examples/{name}")
    wait_for(lambda: stage.data(Ref(SECRET, "pipelines", "deployer-kubeconfig")), "the kubeconfig")

    trust = Ref(CONFIG_MAP, "payments", "trust")
    wait_for(lambda: stage.data(trust).keys() == {"ca-bundle.crt", "truststore.p12"}, "the bundle")
    old, new = stage.data(trust)["ca-bundle.crt"], make_ca("next")
    stage.sweep()
    stage.admin.patch(Ref(CONFIG_MAP, "unstale-system", "example-root"), {"data": {"root.pem": new.decode()}})
    wait_for(lambda: new in stage.data(trust)["ca-bundle.crt"], "the new root")
    assert old in stage.data(trust)["ca-bundle.crt"]
