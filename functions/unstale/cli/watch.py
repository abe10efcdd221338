"""`unstale watch`."""

import os

import click

from unstale.cli.access import Access
from unstale.cli.listening import bind_option, listen
from unstale.cli.options import access_options, logging_options, own_namespace_option
from unstale.formats.values import parse_duration
from unstale.logs import configure_logging
from unstale.model.errors import BadValue


def _seconds(context: click.Context, parameter: click.Parameter, text: str) -> float:
    try:
        seconds = parse_duration(text).total_seconds()
    except BadValue as error:
        raise click.BadParameter(str(error)) from None
    if not seconds:
        raise click.BadParameter("must be at least 1s")
    return seconds


@click.command()
@click.option("--sink", metavar="URL", envvar="K_SINK", show_envvar=True, help="Where to send the events.")
@bind_option
@click.option(
    "--sweep-interval",
    metavar="DURATION",
    envvar="UNSTALE_SWEEP_INTERVAL",
    default="10m",
    callback=_seconds,
    show_default=True,
    show_envvar=True,
    help="The longest time between two sweeps.",
)
@click.option(
    "--queue-size",
    metavar="N",
    envvar="UNSTALE_QUEUE_SIZE",
    type=click.IntRange(min=1),
    default=10_000,
    show_default=True,
    show_envvar=True,
    help="The most objects that wait for delivery, and the most timers. A sweep stands in for the rest.",
)
@click.option(
    "--senders",
    metavar="N",
    envvar="UNSTALE_SENDERS",
    type=click.IntRange(2, 256),
    default=8,
    show_default=True,
    show_envvar=True,
    help="Events in flight at once. One namespace gets at most half of them.",
)
@click.option(
    "--all-changes",
    envvar="UNSTALE_ALL_CHANGES",
    is_flag=True,
    show_envvar=True,
    help="Send every change, without hints, and not only those that can matter.",
)
@click.option(
    "--metrics-only",
    envvar="UNSTALE_METRICS_ONLY",
    is_flag=True,
    show_envvar=True,
    help="Send nothing; only serve the last sweep's figures.",
)
@access_options
@own_namespace_option
@logging_options
def watch(
    sink: str | None,
    address: tuple[str, int],
    sweep_interval: float,
    queue_size: int,
    senders: int,
    all_changes: bool,
    metrics_only: bool,
    access: Access,
    home: str,
    log_level: str,
    log_format: str,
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
    configure_logging(log_level, log_format)
    listener = listen(*address)
    from unstale.source.process import run_source
    from unstale.source.sink import Sink
    from unstale.source.source import Source

    connection, source = access.connection(), None
    if sink and not metrics_only:
        overrides, authorities = os.environ.get("K_CE_OVERRIDES", ""), os.environ.get("K_CA_CERTS", "")
        target = Sink(sink, overrides=overrides, authorities=authorities, connections=senders)
        source = Source(
            connection,
            home,
            target,
            sweep_seconds=sweep_interval,
            queue_size=queue_size,
            senders=senders,
            all_changes=all_changes,
        )
    run_source(listener, source, connection, home, sweep_seconds=sweep_interval, awaits_sink=awaits_sink)
