"""The functions of an installation, and all that follows from their declarations."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

from unstale.contract.handler import Handler
from unstale.contract.keys import KnownKeys
from unstale.contract.modes import MODE
from unstale.contract.policy import NO_NAMESPACES, Policy, parse_choices, parse_namespaces
from unstale.formats.kind_names import KindName
from unstale.formats.values import decode_text
from unstale.model import marks
from unstale.model.errors import BadValue
from unstale.model.kinds import Kind
from unstale.model.needs import ENGINE_NEEDS, Need
from unstale.model.objects import KubeObject
from unstale.model.refs import Ref


class Registry:
    def __init__(self, handlers: Iterable[Handler]) -> None:
        ordered = sorted(handlers, key=lambda each: (each.stage, each.name))
        self._handlers = {each.name: each for each in ordered}
        self.names = tuple(self._handlers)
        keys = [each.keys for each in ordered]
        self.opt_in = {label: kinds for each in keys for label, kinds in each.opt_in.items()}
        self.annotations = {key: kinds for each in keys for key, kinds in each.annotations.items()}
        self.records = (
            marks.MANAGED,
            marks.OWNER,
            marks.ADMITTED,
            *(key for each in keys for key in each.records),
        )
        self.misplaced_keys = KnownKeys(keys, self.records).misplaced
        self.whole_kinds = {need.kind for need in self.needs() if need.whole}
        self.peers = {peer: each.name for each in reversed(ordered) for peer in each.peers}
        self.compat = tuple(peer.name for peer in self.peers if peer.is_asked_by)
        self._parsers: dict[str, Callable[[str], Any]] = {
            "functions": partial(parse_choices, allowed=self.names),
            "only-namespaces": partial(parse_namespaces, default="everywhere"),
            "compat": partial(parse_choices, allowed=self.compat),
            MODE.key: MODE.parse,
            **{setting.key: setting.parse for each in ordered for setting in each.settings},
        }

    @property
    def policy_keys(self) -> tuple[str, ...]:
        return tuple(self._parsers)

    def __iter__(self) -> Iterator[Handler]:
        return iter(self._handlers.values())

    def __getitem__(self, name: str) -> Handler:
        return self._handlers[name]

    def needs(self, functions: Iterable[str] | None = None) -> tuple[Need, ...]:
        """Of the engine and these functions; by default of all."""
        own = (need for name in (self.names if functions is None else functions) for need in self[name].needs)
        return tuple(dict.fromkeys([*ENGINE_NEEDS, *own]))

    def watched_kinds(self, functions: Iterable[str] | None = None) -> tuple[Kind, ...]:
        return tuple(dict.fromkeys(need.kind for need in self.needs(functions) if need.watched))

    def may_lack(self, kind: Kind, functions: Iterable[str] | None = None) -> bool:
        """Whether an installation may well have no right on this kind, and lack nothing that it asked for."""
        return {need.optional for need in self.needs(functions) if need.kind == kind} == {True}

    def kinds_with(self, verb: str) -> set[Kind]:
        return {need.kind for need in self.needs() if verb in need.verbs and not need.subresource}

    def chosen_kinds(self, policy: Policy) -> tuple[KindName, ...]:
        """Those that the policy adds to the functions' own. Only a cluster can tell what they stand for."""
        settings = (each for name in policy.functions for each in self[name].settings if each.names_kinds)
        return tuple(dict.fromkeys(kind for each in settings for kind in policy[each]))

    def writers_of(self, ref: Ref, found: KubeObject | None, policy: Policy) -> list[str]:
        """The functions that may keep up the content of this ConfigMap or Secret."""
        return [each.name for each in self if ref in each.dependencies(ref, found, policy).writes]

    def is_record(self, key: str) -> bool:
        return key in self.records or f"{key.partition('/')[0]}/" in self.records

    def read_policy(self, home: str, config_map: KubeObject | None) -> Policy:
        """Raises BadValue. An unknown key is refused, since a mistyped limit would otherwise be no limit."""
        if config_map is None:
            return Policy(home, self.names)
        given: dict[str, Any] = {}
        for key, raw in sorted(config_map.data.items()):
            try:
                if key not in self._parsers:
                    raise BadValue(f"not a setting; the settings are {', '.join(self._parsers)}")
                if text := decode_text(raw).strip():
                    given[key] = self._parsers[key](text)
            except BadValue as error:
                raise BadValue(f"key {key}: {error}") from None
        common = (
            given.pop("functions", self.names),
            given.pop("compat", ()),
            given.pop("only-namespaces", NO_NAMESPACES),
        )
        return Policy(home, *common, tuple(given.items()))
