"""What each key of the policy takes, as patterns that Helm can apply.

A key's form is found by asking its own parser about a few values, so a new key of a known form needs no edit here.
A test compares every form with its parser. The patterns keep to what Go, Python and editors all understand.
"""

import itertools
import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from importlib.resources import files

from unstale.formats.values import MAX_DURATION
from unstale.handlers import REGISTRY
from unstale.model.errors import BadValue
from unstale.model.kinds import CONFIG_MAP
from unstale.model.marks import DEFAULT_HOME, POLICY_NAME
from unstale.model.objects import Json, KubeObject
from unstale.model.refs import Ref

_WORDS = ("all", "none", "everywhere", "audit", "enforce", "status", "spec", "true", "false")
_DAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_LARGEST_COUNT = 100_000


@dataclass(frozen=True)
class Form:
    description: str
    pattern: str
    # What it is refused for although it matches.
    refused: str = ""
    # What the templates check beyond a pattern.
    check: str = ""
    # The whole numbers that it takes.
    numbers: range = range(0)
    # For a value that may be given as a list: what one entry matches.
    entry: str = ""
    # The usual spellings of the words that it takes. Helm's message then lists them, and an editor offers them.
    words: tuple[str, ...] = ()

    @property
    def schema(self) -> Json:
        schema: Json = {"description": f"It must be {self.description}.", "type": ["string", "null"]}
        schema |= self._matching(self.pattern)
        if self.refused:
            schema["not"] = {"type": "string", "pattern": self.refused}
        if self.numbers:
            schema["type"].append("integer")
            schema |= {"minimum": self.numbers[0], "maximum": self.numbers[-1]}
        if self.entry:
            schema["type"].append("array")
            schema["items"] = {"type": ["string", "integer"]} | self._matching(self.entry)
        return schema

    def _matching(self, pattern: str) -> Json:
        return (
            {"anyOf": [{"enum": list(self.words)}, {"pattern": pattern}]}
            if self.words
            else {"pattern": pattern}
        )


def accepts(key: str, text: str) -> bool:
    policy = KubeObject(Ref(CONFIG_MAP, DEFAULT_HOME, POLICY_NAME), {"data": {key: text}})
    try:
        REGISTRY.read_policy(DEFAULT_HOME, policy)
    except BadValue:
        return False
    return True


def form_of(key: str) -> Form:
    takes = partial(accepts, key)
    words = [word for word in _WORDS if takes(word.upper())]
    if takes("Mon 02:00-04:00 UTC"):
        return _windows()
    if takes("1h30m") and not takes("team-a"):
        description = "a duration such as 90s, 1h30m or 30d"
        return Form(
            description, _whole("0|([0-9]+ *[dDhHmsS] *)+", words), check="duration", numbers=range(1)
        )
    if takes("*, !kube-*"):
        return _namespaces(words)
    if takes("kafkas.kafka.strimzi.io"):
        return _kinds(with_paths=takes("clusters.example.com=metadata.annotations"))
    if takes("10") and not takes("team-a"):
        return _count(key, words)
    if choices := [name for name in (*REGISTRY.names, *REGISTRY.compat) if takes(f"{name}, {name}")]:
        choice = _any_case(choices)
        pattern = _whole(
            f"{_list_of(choice, least=0)}|{_list_of(_any_case(['all']))}|{_list_of(_any_case(['none']))}"
        )
        return Form(
            f"all, none, or some of {', '.join(choices)}",
            pattern,
            entry=pattern,
            words=(*choices, "all", "none"),
        )
    if words:
        return Form(" or ".join(words), _whole(_any_case(words)), words=tuple(words))
    raise SystemExit(f"the policy key {key} takes a new form of value: describe it in charts/policy_forms.py")


def forms_table() -> Json:
    zones = files("tzdata").joinpath("zones").read_text(encoding="ascii").lower().split()
    forms = {key: vars(form_of(key)) for key in sorted(REGISTRY.policy_keys)}
    return {
        "forms": {
            key: {f: form[f] for f in ("description", "pattern", "refused", "check")}
            for key, form in forms.items()
        },
        "longestSeconds": int(MAX_DURATION.total_seconds()),
        "timeZones": " ".join(sorted(zones)),
    }


def _any_case(words: Iterable[str]) -> str:
    return "(" + "|".join(re.sub("[a-z]", lambda c: f"[{c[0]}{c[0].upper()}]", word) for word in words) + ")"


def _whole(pattern: str, words: list[str] | None = None) -> str:
    """Empty text stands for the default."""
    return rf"^\s*({pattern}{f'|{_any_case(words)}' if words else ''})?\s*$"


def _list_of(item: str, least: int = 1) -> str:
    return rf"[,\s]*({item}([,\s]+{item})*){'' if least else '?'}[,\s]*"


def _count(key: str, words: list[str]) -> Form:
    least = next(number for number in itertools.count() if accepts(key, str(number)))
    beyond = (number for number in range(least, _LARGEST_COUNT) if not accepts(key, str(number)))
    most = next(beyond, _LARGEST_COUNT) - 1
    description = " or ".join([f"a whole number from {least} to {most}", *words])
    pattern = _whole(f"0*({_up_to(str(most))})", words)
    too_small = rf"^\s*0*[0-{least - 1}]\s*$" if least else ""
    return Form(description, pattern, too_small, numbers=range(least, most + 1))


def _up_to(most: str) -> str:
    shorter = [f"[0-9]{{1,{len(most) - 1}}}"] * (len(most) > 1)
    lower = (
        f"{most[:at]}[0-{int(d) - 1}][0-9]{{{len(most) - at - 1}}}" for at, d in enumerate(most) if d != "0"
    )
    return "|".join([*shorter, *lower, most])


def _namespaces(words: list[str]) -> Form:
    glob = "!?[a-z0-9*?]([-a-z0-9*?]{0,61}[a-z0-9*?])?"
    pattern, only_exclusions = _whole(_list_of(glob), words), "^" + _list_of(r"![^,\s]*") + "$"
    description = " or ".join([*words, "a list of namespaces such as `*, !kube-*`"])
    return Form(description, pattern, only_exclusions, entry=pattern)


def _kinds(*, with_paths: bool) -> Form:
    label = "[a-zA-Z0-9]([-a-zA-Z0-9]*[a-zA-Z0-9])?"
    dotted = rf"{label}(\.{label})*"
    pattern = _whole(_list_of(f"(({dotted}/)+{label}|{dotted})", least=0))
    description = "a list of kinds such as services or kafkas.kafka.strimzi.io"
    if with_paths:
        group, path = rf"{label}\.{dotted}", r"\.?(metadata\.annotations|spec(\.[A-Za-z][A-Za-z0-9]*)+)"
        kind = rf"({group}/({label}/)?{label}|{label}\.{group})(\s*=\s*{path})?"
        pattern = _whole(_list_of(kind, least=0), ["none"])
        description = "a list of custom resources, each as KIND.GROUP or KIND.GROUP=PATH"
    everything = rf"(^|[,\s]){_any_case(['all'])}($|[,\s.])|/{_any_case(['all'])}($|[,\s=])"
    return Form(description, pattern, everything, entry=pattern)


def _windows() -> Form:
    day, dash = _any_case([*_DAYS, *(name[:3] for name in _DAYS)]), "[ \t]*[-\N{EN DASH}][ \t]*"
    time = "([01]?[0-9]|2[0-3]):[0-5][0-9]"
    days = f"[, \t]*({day}({dash}{day})?[, \t]+)+"
    window = rf"[ \t]*({days})?{time}{dash}({time}|24:00)[ \t]+[^;\s]+[ \t]*"
    pattern = _whole(rf"[;\s]*{window}([;\r\n][;\s]*{window})*[;\s]*")
    description = "windows such as Mon-Fri 02:00-04:00 Europe/Berlin, each with a time zone"
    return Form(description, pattern, check="window", entry=pattern)
