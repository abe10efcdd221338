"""Options that several commands share."""

import functools
from collections.abc import Callable
from dataclasses import fields, replace
from typing import Any, TypeVar, cast

import click
from click.core import ParameterSource

from unstale.cli.access import Access
from unstale.model.marks import DEFAULT_HOME
from unstale.model.refs import check_namespace

Command = TypeVar("Command", bound=Callable[..., Any])


def access_options(command: Command) -> Command:
    """Adds the parameters `access` and `home`."""
    context = click.option("--context", metavar="NAME", help="The kubeconfig context to use.")
    return cast(Command, context(_with_access(command)))


def fleet_options(command: Command) -> Command:
    """Adds the parameters `fleet`, which has an Access for each --context, and `home`."""

    @functools.wraps(command)
    def with_fleet(access: Access, contexts: tuple[str, ...], **given: Any) -> Any:
        return command(
            fleet=[replace(access, context=name) for name in dict.fromkeys(contexts)] or [access], **given
        )

    meaning = "The kubeconfig context to use; may be repeated."
    option = click.option("--context", "contexts", metavar="NAME", multiple=True, help=meaning)
    return cast(Command, option(_with_access(with_fleet)))


def _with_access(command: Callable[..., Any]) -> Callable[..., Any]:
    @click.option("--kubeconfig", metavar="FILE", help="The kubeconfig file to use.")
    @click.option("--as", "as_user", metavar="USER", default="", help="The user to act as.")
    @click.option(
        "--as-group", "as_groups", metavar="GROUP", multiple=True, help="A group to act as; may be repeated."
    )
    @click.option(
        "--home-namespace",
        "home",
        metavar="NAME",
        envvar="UNSTALE_HOME_NAMESPACE",
        default=DEFAULT_HOME,
        show_default=True,
        callback=lambda context, parameter, value: check_namespace(value.strip()),
        help="The namespace that Unstale is installed in.",
    )
    @functools.wraps(command)
    def with_access(**given: Any) -> Any:
        access = Access(*(given.pop(field.name, None) for field in fields(Access)))
        return command(access=access, **given)

    return with_access


def own_namespace_option(command: Command) -> Command:
    """For the commands that run in a pod. It goes below `access_options`, and may change `home`."""

    @functools.wraps(command)
    def at_home(access: Access, home: str, own_namespace: bool, **given: Any) -> Any:
        if (
            own_namespace
            and click.get_current_context().get_parameter_source("home") == ParameterSource.DEFAULT
        ):
            home = access.connection().namespace
        return command(access=access, home=home, **given)

    option = click.option(
        "--own-namespace",
        envvar="UNSTALE_OWN_NAMESPACE",
        is_flag=True,
        show_envvar=True,
        help="Take the pod's namespace as home, unless a home namespace is given.",
    )
    return cast(Command, option(at_home))


def logging_options(command: Command) -> Command:
    """Adds the parameters `log_level` and `log_format`."""
    command = click.option(
        "--log-format",
        envvar="UNSTALE_LOG_FORMAT",
        type=click.Choice(["auto", "json", "text"], case_sensitive=False),
        default="auto",
        help="By default JSON, unless on a terminal.",
    )(command)
    return click.option(
        "--log-level",
        envvar="UNSTALE_LOG_LEVEL",
        type=click.Choice(["debug", "info", "warning", "error"], case_sensitive=False),
        default="info",
        show_default=True,
    )(command)
