"""What one worker process consists of: the engine, its reports and metrics, and the app in front of them."""

from unstale.cluster.api import Api
from unstale.cluster.client import Cluster
from unstale.cluster.connection import Connection
from unstale.engine.engine import Engine
from unstale.model.outcomes import Outcome
from unstale.server.app import create_app
from unstale.server.metrics import Metrics
from unstale.server.reporting import ReportingEngine
from unstale.server.settings import Settings
from unstale.status.notifications.notifier import Notifier
from unstale.status.reporter import Reporter


class Worker:
    """Made after the fork, which threads and connections do not survive."""

    def __init__(self, settings: Settings, connection: Connection, metrics_folder: str) -> None:
        metrics = Metrics(metrics_folder)
        cluster = Cluster(Api(connection, on_request=metrics.on_request))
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
        self.engine = ReportingEngine(engine, reporter)
        self.app = create_app(
            self.engine, metrics, events_at_once=settings.threads, seconds=settings.request_seconds
        )
