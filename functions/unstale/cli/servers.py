"""`unstale serve` and `unstale watch`. Both run in a pod, are set up by its environment, log and listen."""

import functools
import os
import socket
from typing import Any

import click

from unstale.cli.options import Access, Command, Decorator, UsualHome, access_options, seconds_in
from unstale.logs import configure_logging
from unstale.model.errors import BadValue

BACKLOG = 2048


def setting(name: str, meaning: str, **details: Any) -> Decorator:
    """An option that the variable UNSTALE_<NAME> sets too."""
    variable = f"UNSTALE_{name.upper().replace('-', '_')}"
    return click.option(
        f"--{name}", help=meaning, envvar=variable, show_envvar=True, show_default=True, **details
    )


def number(name: str, default: int, meaning: str, least: int = 1, most: int | None = None) -> Decorator:
    return setting(name, meaning, type=click.IntRange(least, most), metavar="N", default=default)


def server_options(command: Command) -> Command:
    """Sets up logging, and adds the parameters `address` (a host and a port), `access` and `home`."""
    levels = click.Choice(["debug", "info", "warning", "error"], case_sensitive=False)
    formats = click.Choice(["auto", "json", "text"], case_sensitive=False)

    @click.option(
        "--bind",
        "address",
        metavar="HOST:PORT",
        default=lambda: f"0.0.0.0:{os.environ.get('PORT', '').strip() or 8080}",
        callback=lambda context, parameter, value: _parse_address(value),
        help="Where to listen.  [default: 0.0.0.0:$PORT, or port 8080]",
    )
    @access_options
    @setting(
        "own-namespace", "Take the pod's namespace as home, unless a home namespace is given.", is_flag=True
    )
    @setting("log-level", "", type=levels, default="info")
    @setting("log-format", "By default JSON, unless on a terminal.", type=formats, default="auto")
    @functools.wraps(command)
    def set_up(access: Access, own_namespace: bool, log_level: str, log_format: str, **given: Any) -> Any:
        configure_logging(log_level, log_format)
        is_own = own_namespace and isinstance(given["home"], UsualHome)
        given["home"] = access.connection().namespace if is_own else str(given["home"])
        return command(access=access, **given)

    return set_up


def _parse_address(text: str) -> tuple[str, int]:
    host, colon, port = text.strip().rpartition(":")
    if not (colon and port.isascii() and port.isdecimal() and len(port) <= 5 and int(port) <= 65535):
        raise click.BadParameter(f"{text[:80]!r} is not HOST:PORT with a port from 0 to 65535")
    return host.removeprefix("[").removesuffix("]") or "0.0.0.0", int(port)


def listen(host: str, port: int) -> socket.socket:
    """Called before the slow imports, so that an early sender waits for its answer and is not turned away."""
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family, backlog=BACKLOG)
    except OSError as error:
        raise BadValue(f"cannot listen on port {port} of {host}: {error.strerror}") from None


@click.command()
@number("threads", 16, "Events that a worker handles at once; one more gets a 503.", most=512)
@number("workers", 1, "Worker processes.", most=64)
@number(
    "concurrency",
    16,
    "A worker's threads for reads and writes; checks of its own writes get half as many more.",
    most=256,
)
@number("request-seconds", 45, "After this long, an event starts no more work and gets a 503.", most=3600)
@setting("sweep-at-start", "Sweep without being asked. On Knative, only in a new installation.", is_flag=True)
@server_options
def serve(address: tuple[str, int], access: Access, home: str, sweep_at_start: bool, **sizes: int) -> None:
    """Run the functions: take CloudEvents over HTTP and reconcile.

    \b
    Examples:
      unstale serve --bind 127.0.0.1:8080 --context dev
    """
    listener = listen(*address)
    from unstale.server.process import run_server

    # This reads the kubeconfig, so that a bad one fails here, but opens no socket yet.
    connection = access.connection(pool_size=sizes["threads"] + sizes["concurrency"] * 3 // 2)
    run_server(listener, connection, home, sweep_at_start=sweep_at_start, **sizes)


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
