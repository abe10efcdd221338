"""Processes, folders and ports that cannot outlive this process, however it ends.

Each has a guard: a shell that reads from a pipe of ours. The kernel closes the pipe even after `kill -9`,
and the guard then cleans up.
"""

import os
import signal
import socket
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from unstale.cluster.transport import HttpClient, TransportError
from unstale.local.waiting import CannotStart, LocalError, wait_for

LOOPBACK = "127.0.0.1"
KEEP = "UNSTALE_TEST_KEEP"


def guard(clean_up: str, *arguments: str) -> "subprocess.Popen[bytes]":
    """A shell that runs `clean_up` on `communicate()`, or when this process ends."""
    # Its own process group keeps Ctrl-C away from it.
    return subprocess.Popen(
        ["/bin/sh", "-c", f"trap '' HUP INT TERM; read _; {clean_up}", "guard", *arguments],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        process_group=0,
    )


@dataclass(eq=False, repr=False)
class Child:
    """A program that starts at once, in a process group with its guard and its own children."""

    name: str
    command: Sequence[str | Path]
    log: Path
    environment: Mapping[str, str]
    ready: Callable[[], object] | None = None
    # For a server. After `kill` or `stop`, `start` brings it back there.
    url: str = ""

    def __post_init__(self) -> None:
        self.start()

    def start(self) -> None:
        self._guard = guard("kill -9 0")
        try:
            with self.log.open("ab") as output:
                self._process = subprocess.Popen(
                    self.command,
                    stdin=subprocess.DEVNULL,
                    stdout=output,
                    stderr=output,
                    env=self.environment,
                    cwd=self.log.parent,
                    process_group=self._guard.pid,
                )
        except OSError as error:
            self._guard.communicate()
            raise CannotStart(f"cannot run {self.command[0]}: {error.strerror}") from None
        self.pid = self._process.pid
        if self.ready:
            self.wait_until(self.ready)

    @property
    def running(self) -> bool:
        return self._process.poll() is None

    def wait_until(self, ready: Callable[[], object], seconds: float = 120) -> None:
        """Fails at once, with the end of the log, if the program exits."""
        with suppress(LocalError):
            wait_for(lambda: not self.running or ready(), self.name, seconds)
            if self.running:
                return
        ending = "\n".join(self.log.read_text(errors="replace").splitlines()[-15:])
        problem = f"was not ready in {seconds:g} s" if self.running else "exited"
        self.kill()
        raise CannotStart(f"{self.name} {problem}. Its log ends:\n{ending}")

    @contextmanager
    def frozen(self) -> Iterator[None]:
        """Holds the main process still, as on a node that hangs."""
        self._process.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self._process.send_signal(signal.SIGCONT)

    def stop(self, seconds: float = 60) -> int:
        """Asks with SIGTERM, and returns the exit status."""
        self._process.terminate()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(seconds)
        self.kill()
        return self._process.returncode

    def kill(self) -> None:
        if self._guard.returncode is None:
            with suppress(ProcessLookupError):
                os.killpg(self._guard.pid, signal.SIGKILL)
            self._guard.communicate()
        self._process.wait()


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """A private folder. UNSTALE_TEST_KEEP leaves it behind."""
    folder = Path(tempfile.mkdtemp(prefix="unstale-"))
    if os.environ.get(KEEP):
        print(f"Keeping {folder}", file=sys.stderr)
        yield folder
        return
    # A program that is being killed at the same moment may still add a file.
    remover = guard('rm -rf "$1" || { sleep 1; rm -rf "$1"; }', str(folder))
    try:
        yield folder
    finally:
        remover.communicate()


def answers(url: str, path: str) -> bool:
    try:
        return HttpClient(url).request("GET", path, {}, None, 5).status == 200
    except TransportError:
        return False


@contextmanager
def reserved_port() -> Iterator[int]:
    """A loopback port that stays ours while its server starts and restarts.

    Linux gives a bound port to nobody who asks for a free one, yet lets a server with SO_REUSEADDR listen
    on it. Other systems refuse that server, so there the port is only known to have been free.
    """
    with socket.socket() as holder:
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind((LOOPBACK, 0))
        port = holder.getsockname()[1]
        if sys.platform != "linux":
            holder.close()
        yield port


def clean_environment() -> dict[str, str]:
    """Ours, without anything that names another cluster, a proxy or a setting of the programs that we run."""
    foreign = ("KUBE", "ETCD", "UNSTALE_", "GUNICORN_", "PROMETHEUS_", "K_")
    ours = (name for name in os.environ if not name.startswith(foreign) and name != "PORT")
    return {name: os.environ[name] for name in ours if not name.upper().endswith("_PROXY")}
