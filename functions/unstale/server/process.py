"""Runs the app under gunicorn, configured here and by nothing else.

The master imports as little as it can. What it held would be in memory twice, since a worker writes to most pages.
"""

import gc
import logging
import os
import shutil
import socket
import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

from gunicorn.app.base import BaseApplication
from gunicorn.glogging import Logger

from unstale.cluster.connection import Connection
from unstale.logs import log
from unstale.memory import share_one_heap
from unstale.model.errors import BadValue

# Threads that no event can hold: they answer probes and turn away what is too much.
SPARE_THREADS = 4
# What the last API call of a request may take, with its retries, after the request's time is up. Only a write
# behind a very slow webhook takes longer; it is guarded, so a shutdown may cut it off.
OVERRUN_SECONDS = 25
# Longer than Go's clients keep an idle connection, so that we never close one just as it is used.
KEEP_ALIVE_SECONDS = 100


def run_server(
    listener: socket.socket,
    connection: Connection,
    home: str,
    workers: int,
    threads: int,
    concurrency: int,
    request_seconds: int,
    sweep_at_start: bool,
) -> None:
    """The last five are the flags of `unstale serve`."""
    try:
        folder = tempfile.mkdtemp(prefix="unstale-")
    except OSError:
        raise BadValue("no temporary folder is writable; set TMPDIR to one") from None
    master, in_worker = os.getpid(), ExitStack()

    def load_app() -> object:
        from unstale.server.worker import open_worker

        worker = open_worker(connection, home, folder, threads, concurrency, request_seconds, sweep_at_start)
        return in_worker.enter_context(worker)

    def before_first_request(worker: Any) -> None:
        if worker.age == 1:
            log(logging.INFO, "serving", address=str(worker.sockets[0]), cluster=connection.host)

    def after_worker(arbiter: Any, worker: Any) -> None:
        from prometheus_client.multiprocess import mark_process_dead

        mark_process_dead(worker.pid, folder)  # type: ignore[no-untyped-call]

    options = {
        "bind": f"fd://{listener.detach()}",
        "worker_class": "gthread",
        "workers": workers,
        "threads": threads + SPARE_THREADS,
        "graceful_timeout": request_seconds + OVERRUN_SECONDS,
        "keepalive": KEEP_ALIVE_SECONDS,
        "control_socket_disable": True,
        # Behind a sidecar every sender looks local, and so would be trusted to set SCRIPT_NAME.
        "forwarded_allow_ips": "",
        "logger_class": _Logger,
        # A worker's collector would otherwise write to each of the master's objects, and so copy their pages.
        "pre_fork": lambda arbiter, worker: gc.freeze(),
        "post_worker_init": before_first_request,
        "worker_exit": lambda arbiter, worker: in_worker.close(),
        "child_exit": after_worker,
    }
    share_one_heap()
    try:
        _Server(options, load_app).run()
    finally:
        # A worker leaves through here too.
        if os.getpid() == master:
            shutil.rmtree(folder, ignore_errors=True)


class _Logger(Logger):  # type: ignore[misc]
    def setup(self, cfg: Any) -> None:
        """Gunicorn's warnings go to our handler, in our format."""
        self.error_log.propagate = True


class _Server(BaseApplication):  # type: ignore[misc]
    def __init__(self, options: dict[str, object], load_app: Callable[[], object]) -> None:
        self._options = options
        self.load = load_app
        super().__init__()

    def load_config(self) -> None:
        for name, value in self._options.items():
            self.cfg.set(name, value)
