"""Runs the real `unstale serve` and `unstale watch` on loopback, for the length of a `with` block."""

import sys
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from unstale.local.children import LOOPBACK, Child, answers, clean_environment, reserved_port, scratch_folder

Settings = Mapping[str, str]


@contextmanager
def run(command: str, env: Settings, log: Path | None = None, ready: str = "/readyz") -> Iterator[Child]:
    with scratch_folder() as folder, reserved_port() as port:
        url = f"http://{LOOPBACK}:{port}"
        words = [sys.executable, "-m", "unstale", command, "--bind", f"{LOOPBACK}:{port}"]
        environment = {**clean_environment(), "TMPDIR": str(folder), **env}
        log = log or folder / f"{command}.log"
        process = Child(f"unstale {command}", words, log, environment, lambda: answers(url, ready), url)
        try:
            yield process
        finally:
            process.kill()


def serve(
    kubeconfig: Path, home: str, *, log: Path | None = None, env: Settings | None = None
) -> AbstractContextManager[Child]:
    return run("serve", {**_cluster(kubeconfig, home), **(env or {})}, log)


def watch(
    kubeconfig: Path, home: str, sink: str, *, log: Path | None = None, env: Settings | None = None
) -> AbstractContextManager[Child]:
    return run("watch", {**_cluster(kubeconfig, home), "K_SINK": sink, **(env or {})}, log)


def _cluster(kubeconfig: Path, home: str) -> Settings:
    return {"KUBECONFIG": str(Path(kubeconfig).absolute()), "UNSTALE_HOME_NAMESPACE": home}
