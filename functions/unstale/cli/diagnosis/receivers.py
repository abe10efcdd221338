"""The receivers of notifications."""

from collections.abc import Iterator

from unstale.cluster.client import Cluster
from unstale.model.errors import BadValue, ClusterError
from unstale.model.findings import Finding, Verdict, failure, ok
from unstale.model.marks import NOTIFY
from unstale.status.notifications import news
from unstale.status.notifications.notifier import Receiver, Undelivered, read_receivers


def check_receivers(cluster: Cluster, home: str, *, send: bool) -> Iterator[Finding]:
    """Unless asked to send, it is silent where there are none or they cannot be read."""
    try:
        receivers = read_receivers(cluster, home)
    except ClusterError as error:
        if send:
            yield Finding(
                Verdict.UNKNOWN, str(error), f"run doctor as someone who may list the Secrets of {home}"
            )
        return
    if send and not receivers:
        yield failure(
            f"no Secret in {home} has the label {NOTIFY}=true",
            "create one with the keys url and format, and label it",
        )
    for name, receiver in receivers.items():
        yield _check(name, receiver, send, f"kubectl edit -n {home} secret {name}")


def _check(name: str, receiver: Receiver | BadValue, send: bool, edit: str) -> Finding:
    if isinstance(receiver, BadValue):
        return failure(f"the receiver {name} is invalid: {receiver}", edit)
    if not send:
        return ok(f"the receiver {name} hears of {', '.join(receiver.on)}; --notify tries it")
    try:
        receiver.send([news.TEST], attempts=1)
    except Undelivered as error:
        return failure(f"the receiver {name} did not take the test message: {error}", edit)
    return ok(f"the receiver {name} took a test message, sent from this machine")
