"""Nothing that we start outlives us."""

import os
import signal
import socket
import sys
from pathlib import Path

import pytest

from tests.support.sessions import in_own_session, needs_proc, programs_alive
from unstale.local.children import Child, clean_environment, reserved_port
from unstale.local.waiting import LocalError, wait_for

OWNER = """
from unstale.local.children import Child, scratch_folder
with scratch_folder() as folder:
    child = Child("family", ["/bin/sh", "-c", "sleep 600 & wait"], folder / "log", {"PATH": "/usr/bin:/bin"})
    print(folder, flush=True)
    input()
"""


@needs_proc
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGKILL])
def test_children_grandchildren_and_files_go_with_their_owner(number):
    with in_own_session([sys.executable, "-c", OWNER], env=clean_environment()) as owner:
        folder = Path(owner.stdout.readline().strip())
        wait_for(lambda: "sleep" in programs_alive(owner.pid), "the grandchild")
        assert folder.is_dir()
        os.killpg(owner.pid, number)
        # A suite that runs as a background job ignores some of these signals, and so does the owner.
        owner.stdin.close()
        wait_for(lambda: not programs_alive(owner.pid), "every process to end", 10)
    assert not folder.exists()


def test_a_program_that_exits_is_reported_with_its_log(tmp_path):
    child = Child("quitter", ["/bin/sh", "-c", "echo bad flag; exit 1"], tmp_path / "log", {})
    with pytest.raises(LocalError, match=r"quitter exited\. Its log ends:\nbad flag"):
        child.wait_until(lambda: False)
    assert child.stop() == 1


def test_a_program_that_cannot_run_is_named(tmp_path):
    with pytest.raises(LocalError, match=r"cannot run .*absent: No such file"):
        Child("absent", [tmp_path / "absent"], tmp_path / "log", {})


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux can hold a port for another process")
def test_a_reserved_port_is_held_but_open_to_its_server():
    with reserved_port() as port, socket.socket() as stranger:
        with pytest.raises(OSError, match="in use"):
            stranger.bind(("127.0.0.1", port))
        socket.create_server(("127.0.0.1", port)).close()


def test_children_hear_of_no_cluster_or_proxy(monkeypatch):
    foreign = ["KUBECONFIG", "KUBERNETES_SERVICE_HOST", "https_proxy", "ALL_PROXY", "ETCD_DATA_DIR", "K_SINK"]
    for name in foreign:
        monkeypatch.setenv(name, "set")
    assert clean_environment().keys() & {*foreign, "PATH"} == {"PATH"}
