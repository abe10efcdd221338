"""Runs the app under gunicorn, configured here and by nothing else."""

import logging
import os
import shutil
import socket
import tempfile
from dataclasses import dataclass
from typing import Any

from flask import Flask
from gunicorn.app.base import BaseApplication
from gunicorn.glogging import Logger
from prometheus_client.multiprocess import mark_process_dead

from unstale.cluster.api import Api
from unstale.cluster.client import Cluster
from unstale.cluster.connection import Connection
from unstale.engine.engine import Engine
from unstale.logs import log
from unstale.memory import collect_seldom, keep_heap_small
from unstale.model.errors import BadValue
from unstale.model.outcomes import Outcome
from unstale.server.app import create_app
from unstale.server.metrics import Metrics
from unstale.server.reporting import ReportingEngine
from unstale.status.notifications.notifier import Notifier
from unstale.status.reporter import Reporter

# Threads that no event can hold: they answer probes and turn away what is too much.
SPARE_THREADS = 4
# What the last API call of a request may take, with its retries, after the request's time is up. Only a write
# behind a very slow webhook takes longer; it is guarded, so a shutdown may cut it off.
OVERRUN_SECONDS = 25
# Longer than Go's clients keep an idle connection, so that we never close one just as it is used.
KEEP_ALIVE_SECONDS = 100


@dataclass(frozen=True)
class Settings:
    home: str
    workers: int
    threads: int
    concurrency: int
    request_seconds: int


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
        self._engine: ReportingEngine | None = None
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
            "when_ready": self._before_first_fork,
            "worker_exit": self._before_worker_ends,
            "child_exit": self._after_worker,
        }
        for name, value in options.items():
            self.cfg.set(name, value)

    def load(self) -> Flask:
        """Runs in each worker. All code is loaded by then, but threads and connections do not survive a fork."""
        settings, metrics = self._settings, Metrics(self._folder)
        cluster = Cluster(Api(self._connection, on_request=metrics.on_request))
        reporter = Reporter(Notifier(cluster, settings.home, metrics.on_notification))

        def on_outcome(outcome: Outcome, in_sweep: bool) -> None:
            metrics.on_outcome(outcome, in_sweep)
            reporter.on_outcome(outcome, in_sweep)

        engine = Engine(
            cluster,
            settings.home,
            concurrency=settings.concurrency,
            on_outcome=on_outcome,
            on_conflict=metrics.on_conflict,
        )
        self._engine = ReportingEngine(engine, reporter)
        return create_app(
            self._engine, metrics, events_at_once=settings.threads, seconds=settings.request_seconds
        )

    def _before_first_fork(self, arbiter: Any) -> None:
        log(logging.INFO, "serving", address=str(arbiter.LISTENERS[0]), cluster=self._connection.host)
        collect_seldom()

    def _before_worker_ends(self, arbiter: Any, worker: Any) -> None:
        if self._engine:
            self._engine.close()

    def _after_worker(self, arbiter: Any, worker: Any) -> None:
        mark_process_dead(worker.pid, self._folder)  # type: ignore[no-untyped-call]
