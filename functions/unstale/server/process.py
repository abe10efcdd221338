"""Runs the app under gunicorn, configured here and by nothing else.

The master imports as little as it can. What it held would be in memory twice, since a worker writes to most pages.
"""

import logging
import os
import shutil
import socket
import tempfile
from typing import TYPE_CHECKING, Any

from gunicorn.app.base import BaseApplication
from gunicorn.glogging import Logger

from unstale.cluster.connection import Connection
from unstale.logs import log
from unstale.memory import collect_seldom, keep_heap_small
from unstale.model.errors import BadValue
from unstale.server.settings import Settings

if TYPE_CHECKING:
    from flask import Flask

    from unstale.server.worker import Worker

# Threads that no event can hold: they answer probes and turn away what is too much.
SPARE_THREADS = 4
# What the last API call of a request may take, with its retries, after the request's time is up. Only a write
# behind a very slow webhook takes longer; it is guarded, so a shutdown may cut it off.
OVERRUN_SECONDS = 25
# Longer than Go's clients keep an idle connection, so that we never close one just as it is used.
KEEP_ALIVE_SECONDS = 100


def run_server(listener: socket.socket, settings: Settings, connection: Connection) -> None:
    try:
        folder = tempfile.mkdtemp(prefix="unstale-")
    except OSError:
        raise BadValue("no temporary folder is writable; set TMPDIR to one") from None
    keep_heap_small()
    master = os.getpid()
    try:
        _Server(listener, settings, connection, folder).run()
    finally:
        # A worker leaves through here too.
        if os.getpid() == master:
            shutil.rmtree(folder, ignore_errors=True)


class _Logger(Logger):  # type: ignore[misc]
    def setup(self, cfg: Any) -> None:
        """Gunicorn's warnings go to our handler, in our format."""
        self.error_log.propagate = True


class _Server(BaseApplication):  # type: ignore[misc]
    def __init__(
        self, listener: socket.socket, settings: Settings, connection: Connection, folder: str
    ) -> None:
        self._listener = listener
        self._settings = settings
        self._connection = connection
        self._folder = folder
        # Only in a worker.
        self._worker: Worker | None = None
        super().__init__()

    def load_config(self) -> None:
        options = {
            "bind": f"fd://{self._listener.detach()}",
            "worker_class": "gthread",
            "workers": self._settings.workers,
            "threads": self._settings.threads + SPARE_THREADS,
            "graceful_timeout": self._settings.request_seconds + OVERRUN_SECONDS,
            "keepalive": KEEP_ALIVE_SECONDS,
            "control_socket_disable": True,
            # Behind a sidecar every sender looks local, and so would be trusted to set SCRIPT_NAME.
            "forwarded_allow_ips": "",
            "logger_class": _Logger,
            "post_worker_init": self._before_first_request,
            "worker_exit": self._before_worker_ends,
            "child_exit": self._after_worker,
        }
        for name, value in options.items():
            self.cfg.set(name, value)

    def load(self) -> "Flask":
        """Runs in each worker."""
        from unstale.server.worker import Worker

        self._worker = Worker(self._settings, self._connection, self._folder)
        return self._worker.app

    def _before_first_request(self, worker: Any) -> None:
        if worker.age == 1:
            log(logging.INFO, "serving", address=str(worker.sockets[0]), cluster=self._connection.host)
        collect_seldom()

    def _before_worker_ends(self, arbiter: Any, worker: Any) -> None:
        if self._worker:
            self._worker.engine.close()

    def _after_worker(self, arbiter: Any, worker: Any) -> None:
        from prometheus_client.multiprocess import mark_process_dead

        mark_process_dead(worker.pid, self._folder)  # type: ignore[no-untyped-call]
