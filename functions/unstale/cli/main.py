"""The entry point. The module of a command is imported only when that runs."""

import importlib
import sys

import click

from unstale.cli.text import printable
from unstale.formats.templates.jobs import Quota
from unstale.model.errors import BadValue, ClusterError

_ON_A_CLUSTER = ("check", "explain", "plan", "promote", "undo", "replay", "pause", "resume", "doctor")
COMMANDS = (*_ON_A_CLUSTER, "render", "crds", "serve", "watch", "demo")
_MODULES = {"pause": "switch", "resume": "switch", "serve": "servers", "watch": "servers"}
_MODULES |= {"promote": "versions", "undo": "versions"}
EXIT_COULD_NOT_TELL = 2


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        module = importlib.import_module(f"unstale.cli.{_MODULES.get(cmd_name, cmd_name)}")
        command: click.Command = getattr(module, cmd_name)
        return command

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except (BadValue, ClusterError) as error:
            click.echo(printable(f"error: {error}"), err=True)
            sys.exit(EXIT_COULD_NOT_TELL)


@click.group(cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="unstale", message="unstale %(version)s")
@click.pass_context
def main(context: click.Context) -> None:
    """Keeps what a cluster derives from ConfigMaps, Secrets and the Proxy equal to its source.

    \b
    Examples:
      unstale demo                # try it on a throwaway cluster
      unstale check --discover    # which pods run on old configuration?
      unstale doctor              # can the installation work?
    """
    if context.invoked_subcommand != "serve":
        context.with_resource(Quota.lifted())
