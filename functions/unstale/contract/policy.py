"""The policy: the ConfigMap `unstale` in the home namespace."""

from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Generic, TypeVar

from msgspec import Struct

from unstale.formats.kind_names import KindName, parse_workload_kinds
from unstale.formats.patterns import Globs, parse_globs
from unstale.formats.values import parse_list
from unstale.model.errors import BadValue, GroupDown
from unstale.model.kinds import CONFIG_MAP, WORKLOAD_KINDS, Kind
from unstale.model.marks import POLICY_NAME
from unstale.model.refs import Ref

T = TypeVar("T")
NO_NAMESPACES = Globs()


class Setting(Struct, Generic[T], frozen=True):
    """A key of the policy that one function declares. `parse` raises BadValue, and gives a hashable value."""

    key: str
    parse: Callable[[str], T]
    default: T
    # Whether its value lists further kinds, which are then watched, and whose rights `doctor` checks.
    names_kinds: bool = False
    # What the function does with those kinds.
    kind_verbs: tuple[str, ...] = ("get", "list")


LISTED_WORKLOADS: Setting[tuple[KindName, ...]] = Setting(
    "workload-kinds", parse_workload_kinds, (), names_kinds=True, kind_verbs=("get", "list", "patch")
)


@dataclass(frozen=True, eq=False)
class Policy:
    """Each read of it gives one object, which is the key of whatever is worked out under it."""

    home: str
    # The functions that are on, and the peers whose annotations are followed.
    functions: tuple[str, ...] = ()
    compat: tuple[str, ...] = ()
    only_namespaces: Globs = NO_NAMESPACES
    # The keys and values of the other settings that were given.
    settings: tuple[tuple[str, Any], ...] = ()
    # The kinds in `workload-kinds` that the cluster serves, each with the path that restarts it.
    listed_workloads: Mapping[Kind, tuple[str, ...]] = field(default_factory=dict)

    def __getitem__(self, setting: Setting[T]) -> T:
        value: T = self._given.get(setting.key, setting.default)
        return value

    @cached_property
    def _given(self) -> dict[str, Any]:
        return dict(self.settings)

    def resolved(self, find_kind: Callable[[str, str], Kind | None]) -> "Policy":
        """With the kinds that its `workload-kinds` stands for in one cluster."""
        served = {}
        for name in self[LISTED_WORKLOADS]:
            # One group that is down must not stop all other work.
            with suppress(GroupDown):
                if (kind := find_kind(name.group, name.name)) and kind.namespaced and kind.is_foreign:
                    served[kind] = name.path
        return replace(self, listed_workloads=served) if served else self

    @property
    def workload_kinds(self) -> tuple[Kind, ...]:
        return *WORKLOAD_KINDS, *self.listed_workloads

    @cached_property
    def ref(self) -> Ref:
        return Ref(CONFIG_MAP, self.home, POLICY_NAME)

    @property
    def scope(self) -> tuple[str, ...]:
        """The namespaces to work in with Roles alone, home included.

        Empty means that requests span the cluster. So they do for a wildcard, and `covers` then narrows the answers.
        """
        names = self.only_namespaces.literals
        return tuple(dict.fromkeys([self.home, *names])) if self.only_namespaces and names is not None else ()

    @property
    def scope_text(self) -> str:
        return ", ".join(self.scope or dict.fromkeys([self.home, *self.only_namespaces.items]))

    def covers(self, namespace: str) -> bool:
        """With `only-namespaces`, that excludes cluster-scoped objects, whose namespace is empty."""
        return not self.only_namespaces or namespace == self.home or self.only_namespaces.matches(namespace)


def parse_choices(text: str, allowed: Collection[str]) -> tuple[str, ...]:
    chosen = parse_list(text.lower())
    if chosen in (["all"], ["none"]):
        return tuple(allowed) if chosen == ["all"] else ()
    if unknown := [item for item in chosen if item not in allowed]:
        raise BadValue(f"{unknown[0][:40]!r} is not one of {', '.join(allowed)}")
    return tuple(item for item in allowed if item in chosen)


def parse_namespaces(text: str, default: str = "none") -> Globs:
    # Read as a name, the word for the default would give rights to whoever made such a namespace.
    return NO_NAMESPACES if text.lower() == default else parse_globs(text)
