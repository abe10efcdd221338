"""Runs the real `unstale serve` and `unstale watch` on loopback."""

import signal
import sys
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Self

from unstale.cluster.transport import HttpClient, TransportError
from unstale.local.children import LOOPBACK, Child, clean_environment, reserved_port, scratch_folder


class Process:
    """Runs for the length of a `with` block. After `kill` or `stop`, `start` brings it back at the same URL."""

    def __init__(self, command: str, settings: Mapping[str, str], log: Path | None, ready_path: str) -> None:
        self._command = command
        self._settings = settings
        self._chosen_log = log
        self._ready_path = ready_path

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            self._folder = stack.enter_context(scratch_folder())
            self._address = f"{LOOPBACK}:{stack.enter_context(reserved_port())}"
            self.url = f"http://{self._address}"
            self.log = self._chosen_log or self._folder / f"{self._command}.log"
            self._stack = stack
            self.start()
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *error: object) -> None:
        self._stack.close()

    def start(self) -> None:
        command = [sys.executable, "-m", "unstale", self._command, "--bind", self._address]
        environment = {**clean_environment(), "TMPDIR": str(self._folder), **self._settings}
        self._child = Child(f"unstale {self._command}", command, self.log, environment)
        self._stack.callback(self._child.kill)
        self.pid = self._child.pid
        self._child.wait_until(self._ready)

    @property
    def running(self) -> bool:
        return self._child.running

    def kill(self) -> None:
        """As in a crash, workers included."""
        self._child.kill()

    def stop(self) -> int:
        """As Kubernetes would, with SIGTERM. Returns the exit status."""
        return self._child.stop()

    @contextmanager
    def frozen(self) -> Iterator[None]:
        """Holds the main process still, as on a node that hangs."""
        self._child.send(signal.SIGSTOP)
        try:
            yield
        finally:
            self._child.send(signal.SIGCONT)

    def _ready(self) -> bool:
        try:
            return HttpClient(self.url).request("GET", self._ready_path, {}, None, 5).status == 200
        except TransportError:
            return False


def serve(
    kubeconfig: Path,
    home: str,
    *,
    log: Path | None = None,
    env: Mapping[str, str] | None = None,
    ready_path: str = "/readyz",
) -> Process:
    return Process("serve", {**_cluster(kubeconfig, home), **(env or {})}, log, ready_path)


def watch(
    kubeconfig: Path,
    home: str,
    sink: str,
    *,
    log: Path | None = None,
    env: Mapping[str, str] | None = None,
    ready_path: str = "/readyz",
) -> Process:
    return Process("watch", {**_cluster(kubeconfig, home), "K_SINK": sink, **(env or {})}, log, ready_path)


def _cluster(kubeconfig: Path, home: str) -> dict[str, str]:
    return {"KUBECONFIG": str(Path(kubeconfig).absolute()), "UNSTALE_HOME_NAMESPACE": home}
