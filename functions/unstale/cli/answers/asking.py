"""The options with which `check` and `explain` say what to look at."""

from collections.abc import Sequence

import click

from unstale.cli.arguments import Named, all_namespaces_option, namespace_option
from unstale.cli.options import Command
from unstale.formats.values import parse_list, shown
from unstale.handlers import REGISTRY
from unstale.model.errors import BadValue

PEERS = REGISTRY.compat
NOTHING_OPTED_IN = (
    "Nothing has opted in{where}. `unstale check --discover` lists workloads that are probably stale."
)


def looking_options(command: Command) -> Command:
    """Adds `namespace`, `all_namespaces` and `compat`."""
    compat = click.option(
        "--compat",
        metavar="PEERS",
        callback=lambda context, parameter, value: None if value is None else _peers(value),
        help=f"Look as if the policy had this compat setting: some of {','.join(PEERS)}.",
    )
    return namespace_option(all_namespaces_option(compat(command)))


def named_object(words: Sequence[str], namespace: str, all_namespaces: bool) -> Named | None:
    if namespace and all_namespaces and not words:
        raise BadValue("give either -n or -A")
    return Named(words, namespace) if words else None


def _peers(text: str) -> tuple[str, ...]:
    chosen = parse_list(text.lower())
    if chosen in (["all"], ["none"]):
        return PEERS if chosen == ["all"] else ()
    if not chosen or not set(chosen) <= set(PEERS):
        raise BadValue(f"--compat takes some of {', '.join(PEERS)}, or all, or none; not {shown(text)}")
    return tuple(peer for peer in PEERS if peer in chosen)
