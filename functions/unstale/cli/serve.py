"""`unstale serve`."""

import click

from unstale.cli.options import Access
from unstale.cli.servers import listen, number, server_options


@click.command()
@number("threads", 16, "Events that a worker handles at once; one more gets a 503.", most=512)
@number("workers", 1, "Worker processes.", most=64)
@number("concurrency", 16, "Threads that a worker's events share for reads and writes.", most=256)
@number("request-seconds", 45, "After this long, an event starts no more work and gets a 503.", most=3600)
@server_options
def serve(
    address: tuple[str, int],
    access: Access,
    home: str,
    workers: int,
    threads: int,
    concurrency: int,
    request_seconds: int,
) -> None:
    """Run the functions: take CloudEvents over HTTP and reconcile.

    \b
    Examples:
      unstale serve --bind 127.0.0.1:8080 --context dev
    """
    listener = listen(*address)
    from unstale.server.process import run_server

    # This reads the kubeconfig, so that a bad one fails here, but opens no socket yet.
    connection = access.connection(pool_size=threads + concurrency)
    run_server(listener, connection, home, workers, threads, concurrency, request_seconds)
