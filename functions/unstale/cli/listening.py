"""The address and socket of the commands that listen."""

import os
import socket

import click

from unstale.cli.options import Command
from unstale.model.errors import BadValue

BACKLOG = 2048


def bind_option(command: Command) -> Command:
    """Adds the parameter `address`: a host and a port."""
    return click.option(
        "--bind",
        "address",
        metavar="HOST:PORT",
        default=lambda: f"0.0.0.0:{os.environ.get('PORT', '').strip() or 8080}",
        callback=lambda context, parameter, value: parse_address(value),
        help="Where to listen.  [default: 0.0.0.0:$PORT, or port 8080]",
    )(command)


def parse_address(text: str) -> tuple[str, int]:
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
