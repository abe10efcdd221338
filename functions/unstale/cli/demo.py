"""`unstale demo`."""

import signal
import sys

import click

from unstale.cli.main import EXIT_COULD_NOT_TELL
from unstale.cli.output import make_console

EXIT_INTERRUPTED = 130


@click.command()
@click.option("--keep", is_flag=True, help="Leave the cluster up to experiment with, until Ctrl-C.")
@click.option(
    "--incident", "chosen", type=click.IntRange(1, 5), multiple=True, help="Play only this incident."
)
def demo(keep: bool, chosen: tuple[int, ...]) -> None:
    """Play five real incidents on a throwaway Kubernetes control plane.

    Exits with 1 if a scene fails, and with 2 if a program cannot start.

    \b
    Examples:
      unstale demo
      unstale demo --keep --incident 4
    """
    # Imported here, so that `unstale --help` stays quick.
    from unstale.local.demo import run_demo
    from unstale.local.errors import LocalError
    from unstale.local.narrator import Narrator
    from unstale.local.scenes import INCIDENTS

    # A shell starts a background job with SIGINT ignored.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
    incidents = [incident for incident in INCIDENTS if not chosen or incident.number in chosen]
    try:
        passed = run_demo(incidents, Narrator(make_console()), keep)
    except LocalError as error:
        click.echo(f"error: {error}", err=True)
        sys.exit(EXIT_COULD_NOT_TELL)
    except KeyboardInterrupt:
        sys.exit(EXIT_INTERRUPTED)
    sys.exit(0 if passed else 1)
