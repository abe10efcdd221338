"""`unstale serve`."""

from collections.abc import Callable

import click

from unstale.cli.access import Access
from unstale.cli.listening import bind_option, listen
from unstale.cli.options import Command, access_options, logging_options, own_namespace_option
from unstale.logs import configure_logging


def _number(name: str, default: int, most: int, meaning: str) -> Callable[[Command], Command]:
    return click.option(
        f"--{name}",
        envvar=f"UNSTALE_{name.upper().replace('-', '_')}",
        type=click.IntRange(1, most),
        metavar="N",
        default=default,
        show_default=True,
        show_envvar=True,
        help=meaning,
    )


@click.command()
@bind_option
@_number("threads", 16, 512, "Events that a worker handles at once; one more gets a 503.")
@_number("workers", 1, 64, "Worker processes.")
@_number("concurrency", 16, 256, "Threads that a worker's events share for reads and writes.")
@_number("request-seconds", 45, 3600, "After this long, an event starts no more work and gets a 503.")
@access_options
@own_namespace_option
@logging_options
def serve(
    address: tuple[str, int],
    threads: int,
    workers: int,
    concurrency: int,
    request_seconds: int,
    access: Access,
    home: str,
    log_level: str,
    log_format: str,
) -> None:
    """Run the functions: take CloudEvents over HTTP and reconcile.

    \b
    Examples:
      unstale serve --bind 127.0.0.1:8080 --context dev
    """
    configure_logging(log_level, log_format)
    listener = listen(*address)
    from unstale.server.process import run_server

    # This reads the kubeconfig, so that a bad one fails here, but opens no socket yet.
    connection = access.connection(pool_size=threads + concurrency)
    run_server(listener, connection, home, workers, threads, concurrency, request_seconds)
