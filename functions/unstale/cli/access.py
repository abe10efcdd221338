"""The flags that choose a cluster and a user, as one value."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any, Self

import click

if TYPE_CHECKING:
    from unstale.cluster.client import Cluster
    from unstale.cluster.connection import Connection


@dataclass(frozen=True)
class Access:
    """Its methods import late, so that `serve` can listen before it loads the client."""

    kubeconfig: str | None = None
    context: str | None = None
    as_user: str = ""
    as_groups: tuple[str, ...] = ()

    @classmethod
    def from_parameters(cls, given: Mapping[str, Any]) -> Self:
        """Of several contexts it takes the first."""
        given = {"context": next(iter(given.get("contexts") or ()), None), **given}
        return cls(**{field.name: given[field.name] for field in fields(cls) if given.get(field.name)})

    def flags(self) -> list[str]:
        """The words that give a suggested command the same access. kubectl takes them too."""
        given = [("--kubeconfig", self.kubeconfig), ("--context", self.context), ("--as", self.as_user)]
        given += [("--as-group", group) for group in self.as_groups]
        return [f"{flag}={value}" for flag, value in given if value]

    def connection(self, *, compress: bool = False, pool_size: int = 32) -> "Connection":
        from unstale.cluster.connection import Connection

        return Connection(
            self.kubeconfig,
            self.context,
            as_user=self.as_user,
            as_groups=self.as_groups,
            compress=compress,
            pool_size=pool_size,
        )

    def cluster(self) -> "Cluster":
        """For a command that a person runs, perhaps from far away: it compresses, and waits when told to."""
        from unstale.cluster.api import Api
        from unstale.cluster.client import Cluster

        return Cluster(Api(self.connection(compress=True), on_throttled=_say_waiting))


def _say_waiting(seconds: float) -> None:
    click.echo(f"The API server is busy (429); waiting {seconds:g}s, as it asks.", err=True)
