"""Options that several commands share."""

import functools
from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any, Self

import click
from click.core import ParameterSource

from unstale.formats.values import parse_duration
from unstale.model.errors import BadValue
from unstale.model.marks import DEFAULT_HOME
from unstale.model.refs import check_namespace

if TYPE_CHECKING:
    from unstale.cluster.client import Cluster
    from unstale.cluster.connection import Connection

Command = Callable[..., Any]
Decorator = Callable[[Command], Command]


@dataclass(frozen=True)
class Access:
    """A cluster and a user. Its methods import late, so that `serve` can listen before it loads the client."""

    kubeconfig: str | None = None
    context: str | None = None
    as_user: str = ""
    as_groups: tuple[str, ...] = ()

    @classmethod
    def take_from(cls, given: dict[str, Any]) -> list[Self]:
        """One for each --context. The flags are removed from these parameters of a command."""
        file, user, groups, contexts = map(given.pop, ("kubeconfig", "as_user", "as_groups", "contexts"))
        return [cls(file, name, user or "", groups or ()) for name in contexts or [None]]

    def flags(self) -> list[str]:
        """The words that give a suggested command the same access. kubectl takes them too."""
        given = [("--kubeconfig", self.kubeconfig), ("--context", self.context), ("--as", self.as_user)]
        given += [("--as-group", group) for group in self.as_groups]
        return [f"{flag}={value}" for flag, value in given if value]

    def connection(self, *, compress: bool = False, pool_size: int = 32) -> "Connection":
        from unstale.cluster.connection import Connection

        return Connection(**asdict(self), compress=compress, pool_size=pool_size)

    def cluster(self) -> "Cluster":
        """For a command that a person runs, perhaps from far away: it compresses, and waits when told to."""
        from unstale.cluster.api import Api
        from unstale.cluster.client import Cluster

        return Cluster(Api(self.connection(compress=True), on_throttled=_say_waiting))


def _say_waiting(seconds: float) -> None:
    click.echo(f"The API server is busy (429); waiting {seconds:g}s, as it asks.", err=True)


class UsualHome(str):
    """The default for the home namespace, where the user named none. An installation may be found elsewhere."""


def _home(context: click.Context, parameter: click.Parameter, value: str) -> str:
    is_default = context.get_parameter_source("home") == ParameterSource.DEFAULT
    return UsualHome(value) if is_default else check_namespace(value.strip())


def access_options(command: Command, fleet: bool = False) -> Command:
    """Adds the parameters `home` and `access`. With `fleet`, that is a list, with one for each --context."""
    meaning = "The kubeconfig context to use; may be repeated." if fleet else "The kubeconfig context to use."

    @click.option("--context", "contexts", metavar="NAME", multiple=True, help=meaning)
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
        callback=_home,
        help="The namespace that Unstale is installed in.",
    )
    @functools.wraps(command)
    def with_access(**given: Any) -> Any:
        each = Access.take_from(given)
        return command(access=[*dict.fromkeys(each)] if fleet else each[-1], **given)

    return with_access


def seconds_in(text: str, option: str) -> float:
    try:
        return parse_duration(text).total_seconds()
    except BadValue as error:
        raise BadValue(f"{option}: {error}") from None
