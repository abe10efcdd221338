"""Tells the receivers of notifications when sweeps stop. The functions cannot: then nothing calls them."""

import logging
import threading
from datetime import UTC, datetime, timedelta

from unstale.cluster.client import Cluster
from unstale.engine.sweep_record import read_sweep_record
from unstale.logs import log
from unstale.model.errors import ClusterError
from unstale.status.notifications import news
from unstale.status.notifications.notifier import Notifier

MISSED_SWEEPS = 3
LONGEST_PAUSE_SECONDS = 60.0


def tell_of_overdue_sweeps(
    cluster: Cluster, home: str, notifier: Notifier, interval: timedelta, stop: threading.Event
) -> None:
    """Until it is stopped. What it has told is kept only in memory, since `watch` may write nothing."""
    started, told = datetime.now(UTC), False
    while not stop.wait(min(interval.total_seconds(), LONGEST_PAUSE_SECONDS)):
        try:
            last = read_sweep_record(cluster, home).succeeded
        except ClusterError as error:
            log(logging.DEBUG, "cannot read the sweep record", cause=str(error))
            continue
        is_overdue = datetime.now(UTC) - (last or started) > MISSED_SWEEPS * interval
        if is_overdue != told:
            notifier.tell([news.sweep_overdue(last) if is_overdue else news.SWEEP_RESUMED])
            told = is_overdue
