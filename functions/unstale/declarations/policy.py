"""The policy: the ConfigMap `unstale` in the home namespace."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any

from unstale.formats.values import decode_text, parse_list
from unstale.model.errors import BadValue
from unstale.model.needs import FUNCTIONS
from unstale.model.objects import KubeObject
from unstale.model.refs import check_namespace

PEERS = ("reloader", "wave", "reflector")


@dataclass(frozen=True)
class Policy:
    home: str
    functions: tuple[str, ...] = FUNCTIONS
    only_namespaces: tuple[str, ...] = ()
    bundle_namespaces: tuple[str, ...] = ()
    mirror_namespaces: tuple[str, ...] = ()
    compat: tuple[str, ...] = ()
    max_rollouts: int | None = None
    proxy_from: str | None = None

    @property
    def scope(self) -> tuple[str, ...]:
        """The namespaces to work in, home included. Empty means everywhere."""
        return tuple(dict.fromkeys([self.home, *self.only_namespaces])) if self.only_namespaces else ()

    def covers(self, namespace: str) -> bool:
        """With `only-namespaces`, that excludes cluster-scoped objects, whose namespace is empty."""
        return not self.only_namespaces or namespace == self.home or namespace in self.only_namespaces

    @property
    def bundle_suppliers(self) -> tuple[str, ...]:
        return tuple(filter(self.covers, dict.fromkeys([self.home, *self.bundle_namespaces])))

    def may_mirror_anywhere(self, namespace: str) -> bool:
        return namespace == self.home or namespace in self.mirror_namespaces


def read_policy(home: str, config_map: KubeObject | None) -> Policy:
    """An unknown key is refused, since a mistyped limit would otherwise be no limit."""
    return config_map.once(("policy", home), lambda: _parse(home, config_map)) if config_map else Policy(home)


def _parse(home: str, config_map: KubeObject) -> Policy:
    settings: dict[str, Any] = {}
    for key, raw in sorted(config_map.data.items()):
        try:
            if key not in _PARSERS:
                raise BadValue(f"not a setting; the settings are {', '.join(_PARSERS)}")
            if text := decode_text(raw).strip():
                settings[key.replace("-", "_")] = _PARSERS[key](text)
        except BadValue as error:
            raise BadValue(f"key {key}: {error}") from None
    return Policy(home, **settings)


def _choices(text: str, allowed: Collection[str]) -> tuple[str, ...]:
    chosen = parse_list(text.lower())
    if chosen == ["none"]:
        return ()
    if chosen == ["all"]:
        return tuple(allowed)
    if unknown := [item for item in chosen if item not in allowed]:
        raise BadValue(f"{unknown[0][:40]!r} is not one of {', '.join(allowed)}")
    return tuple(item for item in allowed if item in chosen)


def _namespaces(text: str, default: str = "none") -> tuple[str, ...]:
    # Read as a name, the word for the default would give rights to whoever made such a namespace.
    if text.lower() == default:
        return ()
    if not (names := parse_list(text)):
        raise BadValue("names no namespace")
    return tuple(map(check_namespace, names))


def _cap(text: str) -> int:
    if not (text.isascii() and text.isdecimal() and len(text) < 5 and 1 <= int(text) <= 1000):
        raise BadValue("must be a whole number from 1 to 1000; remove the key for no cap")
    return int(text)


def _section(text: str) -> str:
    if text.lower() not in ("status", "spec"):
        raise BadValue("must be status or spec")
    return text.lower()


_PARSERS: dict[str, Callable[[str], object]] = {
    "functions": lambda text: _choices(text, FUNCTIONS),
    "only-namespaces": lambda text: _namespaces(text, "everywhere"),
    "bundle-namespaces": _namespaces,
    "mirror-namespaces": _namespaces,
    "compat": lambda text: _choices(text, PEERS),
    "max-rollouts": _cap,
    "proxy-from": _section,
}
