"""`unstale watch`."""

import os
from typing import Any

import click

from unstale.cli.options import Access, seconds_in
from unstale.cli.servers import listen, number, server_options, setting
from unstale.model.errors import BadValue


def _seconds(context: click.Context, parameter: click.Parameter, text: str) -> float:
    if seconds := seconds_in(text, "--sweep-interval"):
        return seconds
    raise BadValue("--sweep-interval must be at least 1s")


@click.command()
@click.option("--sink", metavar="URL", envvar="K_SINK", show_envvar=True, help="Where to send the events.")
@setting(
    "sweep-interval",
    "The longest time between two sweeps.",
    metavar="DURATION",
    default="10m",
    callback=_seconds,
)
@number(
    "queue-size",
    10_000,
    "The most objects that wait for delivery, and the most timers. A sweep stands in for the rest.",
)
@number("senders", 8, "Events in flight at once. One namespace gets at most half of them.", least=2, most=256)
@setting("all-changes", "Send every change, without hints, and not only those that can matter.", is_flag=True)
@setting("metrics-only", "Send nothing; only serve the last sweep's figures.", is_flag=True)
@server_options
def watch(
    sink: str | None,
    address: tuple[str, int],
    sweep_interval: float,
    metrics_only: bool,
    access: Access,
    home: str,
    **delivery: Any,
) -> None:
    """Watch the cluster and send a CloudEvent for each change that can matter, losing none.

    \b
    Examples:
      unstale watch --sink http://127.0.0.1:8080/ --bind 127.0.0.1:8081
      unstale watch --metrics-only
    """
    # Knative starts a ContainerSource's first pod without K_SINK, and replaces it once the sink is known.
    awaits_sink = not sink and not metrics_only
    if awaits_sink and "KUBERNETES_SERVICE_HOST" not in os.environ:
        raise click.UsageError("no sink to send events to; give --sink or set K_SINK")
    listener = listen(*address)
    from unstale.source.process import run_source
    from unstale.source.sink import Sink
    from unstale.source.source import Source

    connection, source = access.connection(), None
    if sink and not metrics_only:
        overrides, authorities = os.environ.get("K_CE_OVERRIDES", ""), os.environ.get("K_CA_CERTS", "")
        target = Sink(sink, overrides=overrides, authorities=authorities, connections=delivery["senders"])
        source = Source(connection, home, target, sweep_seconds=sweep_interval, **delivery)
    run_source(listener, source, connection, home, sweep_seconds=sweep_interval, awaits_sink=awaits_sink)
