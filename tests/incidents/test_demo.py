"""The `unstale demo` command itself. test_incidents.py plays all of its scenes."""

import os
import shutil
import signal
import subprocess
import sys
from itertools import takewhile
from pathlib import Path

import pytest

from tests.support.sessions import in_own_session, needs_proc, programs_alive
from unstale.local.children import reserved_port
from unstale.local.programs import find_programs
from unstale.local.waiting import wait_for

DEMO = [sys.executable, "-m", "unstale", "demo"]
WITH_A_FALSE_CLAIM = """
from unstale.cli.main import main
from unstale.local import scenes
from unstale.local.stage import Incident
colours = Incident(1, "colours", lambda stage: None, starts_before_installation=True)
colours.scene("1a", "False")(lambda stage: stage.check("the sky is green", False))
colours.scene("1b", "True")(lambda stage: stage.check("the sky is blue", True))
scenes.INCIDENTS = [colours]
main(["demo"])
"""


@needs_proc
@pytest.mark.skipif(not shutil.which("curl"), reason="curl is not installed")
@pytest.mark.slow
def test_keep_prints_lines_that_work_and_ctrl_c_leaves_nothing(tmp_path):
    find_programs()  # A download could not pass the proxy below.
    users_own = tmp_path / "config"
    users_own.write_text("a demo that read this would fail: [")
    with reserved_port() as closed:
        proxies = dict.fromkeys(
            ["http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY"], f"http://127.0.0.1:{closed}"
        )
        env = (
            os.environ
            | proxies
            | {"no_proxy": "", "NO_PROXY": "", "KUBECONFIG": str(users_own), "UNSTALE_TEST_KEEP": ""}
        )
        with in_own_session([*DEMO, "--keep", "--incident", "5"], env=env) as demo:
            lines = list(takewhile(lambda line: not line.startswith("Ctrl-C"), demo.stdout))
            text = "".join(lines)
            assert "2 of 2 scenes passed" in text, text
            assert "\x1b" not in text
            export, kubectl, curl, _tail = lines[-4:]

            def shell(script):
                options = {"env": env | {"HOME": str(tmp_path)}, "text": True}
                return subprocess.check_output(["sh", "-ec", script], **options)

            kubeconfig = Path(shell(f'{export}printf %s "$KUBECONFIG"'))
            assert kubeconfig.is_file()
            assert "marketplace-trusted-ca" in shell(kubectl)
            assert '"trust"' in shell(curl)
            assert {"etcd", "kube-apiserver"} <= set(programs_alive(demo.pid))

            os.killpg(demo.pid, signal.SIGINT)
            assert (demo.stdout.read(), demo.wait()) == ("", 0)
    wait_for(lambda: not programs_alive(demo.pid), "the demo's processes to end", 5)
    assert not kubeconfig.parent.exists()


@pytest.mark.slow
def test_a_failed_scene_fails_the_demo_and_the_rest_still_play():
    find_programs()
    done = subprocess.run([sys.executable, "-c", WITH_A_FALSE_CLAIM], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (1, "")
    assert "FAILED   it is not true that the sky is green" in done.stdout
    assert "ok       the sky is blue" in done.stdout
    assert done.stdout.endswith("Failed: 1a.\n")


def test_a_control_plane_that_cannot_start_is_one_clear_line(tmp_path):
    env = os.environ | {"KUBEBUILDER_ASSETS": str(tmp_path)}
    done = subprocess.run(DEMO, capture_output=True, text=True, env=env)
    missing = "etcd, kube-apiserver, kube-controller-manager, kubectl"
    assert (done.returncode, done.stderr) == (
        2,
        f"error: KUBEBUILDER_ASSETS is {tmp_path}, which lacks {missing}\n",
    )
