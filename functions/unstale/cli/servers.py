"""What `serve` and `watch` share: they run in a pod, are set up by its environment, log and listen."""

import functools
import os
import socket
from typing import Any

import click

from unstale.cli.options import Access, Command, Decorator, UsualHome, access_options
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
