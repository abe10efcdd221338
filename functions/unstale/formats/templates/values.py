"""The maps, lists and bytes that templates see.

minijinja would let a template call any method of a Python object, take a method for a missing key of the same
name, and print it with its memory address. These read-only stand-ins offer nothing but their content.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from decimal import Decimal
from typing import Any, Self

from unstale.formats.templates.jobs import WITHHELD, Fault, TemplateFailure, bad_template

NOT_TEXT = "a map or a list cannot be printed as it is; use tojson, toyaml or join"
BINARY_IN_TEXT = "a binary value must be printed alone, or through b64encode"
UNDEFINED = "undefined value, or none in place of null"
_WITHHELD = "a Secret's value needs a Secret as target, unless the key holds nothing but certificates"
# minijinja turns any other integer into a float.
INTEGERS = range(-(2**127), 2**127)
NULL_IN_TEXT = "null cannot be joined to text"
NUMBER_IN_TEXT = (
    "a number would not print as its document has it, as 1.10 becomes 1.1; quote it there, or use float"
)
AMBIGUOUS = (
    "readers of YAML disagree on a value such as no or 0440; quote it there, or use string, bool or int"
)
SWALLOWED = "undefined value; use default, or test for defined first"
LOSSES = (NULL_IN_TEXT, NUMBER_IN_TEXT, AMBIGUOUS, SWALLOWED)


class Number(float):
    """A number in a document, with its spelling there. A reader of YAML that wants text takes the spelling."""

    text: str
    is_yaml: bool

    def __new__(cls, text: str, is_yaml: bool = False) -> Self:
        number = super().__new__(cls, text)
        number.text, number.is_yaml = text, is_yaml
        return number

    def __str__(self) -> str:
        return self.text

    @property
    def is_respelled(self) -> bool:
        """Whether minijinja would print it otherwise."""
        return self.text != repr(self).removesuffix(".0")

    @property
    def is_exact(self) -> bool:
        return Decimal(self.text) == Decimal(repr(self))


class Bare(str):
    """A YAML scalar whose type depends on the reader. It is written back as it was, and is text once taken out."""


class TakenOut(Bare):
    """What the probe has for it once taken out."""


class _Unprintable(Number):
    def __str__(self) -> str:
        raise bad_template(NUMBER_IN_TEXT)


class Group(list[Any]):
    """A pair from `groupby`, whose parts have names too."""


class Values:
    """Converts between plain values and stand-ins.

    minijinja prints a null as `None`, and forgets how a scalar was written, also where no filter of ours sees it, as
    with `~`. So a template that has taken such a value is run again as a probe, with stand-ins that notice the loss.
    """

    def __init__(self) -> None:
        self.needs_probe = self.is_probe = False
        # minijinja swallows what a lookup or a conversion to text raises, so the first misuse is noted here.
        self.misuse: TemplateFailure | None = None
        self.null = _StandIn(None, self, NULL_IN_TEXT)

    def note(self, failure: TemplateFailure) -> None:
        self.misuse = self.misuse or failure

    def wrap(self, value: Any) -> Any:
        if value is WITHHELD:
            self.note(TemplateFailure(Fault.WITHHELD, _WITHHELD))
            return ""
        is_inexact = isinstance(value, Number) and not value.is_exact
        if (isinstance(value, int) and value not in INTEGERS) or is_inexact:
            cause = "a number has too many digits to be taken out of its document; quote it there"
            self.note(bad_template(cause))
        if (probing := self._for_probe(value)) is not None:
            self.needs_probe = True
            if self.is_probe:
                return probing
        stand_in = _STAND_INS.get(type(value))
        return stand_in(value, self) if stand_in else value

    def _for_probe(self, value: Any) -> "_StandIn | None":
        if isinstance(value, Number) and value.is_respelled:
            return _StandIn(_Unprintable(value.text, value.is_yaml), self, NUMBER_IN_TEXT)
        if isinstance(value, Bare):
            return _Bare(TakenOut(value), self)
        return self.null if value is None else None

    def unwrap(self, value: Any) -> Any:
        """A plain value for a filter, which must not change it."""
        if isinstance(value, _StandIn):
            return _allowed(value._content)
        if isinstance(value, dict):
            return {key: self.unwrap(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [self.unwrap(item) for item in value]
        # minijinja hands an undefined value to a filter as None. Real nulls are inside stand-ins, or are `null`.
        if value is None:
            raise bad_template(UNDEFINED)
        return value


def _allowed(content: Any) -> Any:
    if content is WITHHELD:
        raise TemplateFailure(Fault.WITHHELD, _WITHHELD)
    if isinstance(content, dict | list):
        for item in content.values() if isinstance(content, dict) else content:
            _allowed(item)
    return content


class _StandIn:
    """Templates cannot reach a name that starts with an underscore."""

    def __init__(self, content: Any, values: Values, when_printed: str = NOT_TEXT) -> None:
        self._content = content
        self._values = values
        self._when_printed = BINARY_IN_TEXT if isinstance(content, bytes) else when_printed

    def __bool__(self) -> bool:
        return bool(self._content)

    def __repr__(self) -> str:
        self._values.note(bad_template(self._when_printed))
        return ""


class _Bare(_StandIn):
    def __repr__(self) -> str:
        return str(self._content)


class _Binary(_StandIn):
    def __len__(self) -> int:
        return len(self._content)


@Sequence.register
class _List(_StandIn):
    def __len__(self) -> int:
        return len(self._content)

    def __getitem__(self, index: int) -> Any:
        return self._values.wrap(self._content[index])

    def __iter__(self) -> Iterator[Any]:
        return (self._values.wrap(item) for item in self._content)


class _Group(_List):
    @property
    def grouper(self) -> Any:
        return self[0]

    @property
    def list(self) -> Any:
        return self[1]


@Mapping.register
class _Map(_StandIn):
    _missing: object = None

    def __len__(self) -> int:
        return len(self._content)

    def __iter__(self) -> Iterator[Any]:
        yield from self._content

    def __getitem__(self, key: object) -> Any:
        self._missing = None if key in self._content else key
        return self._values.wrap(self._content[key])

    def __getattr__(self, name: str) -> Callable[..., Any]:
        """`x.items()` is a method, but `x.items` is a key: minijinja comes here for it after the lookup failed."""
        missing, self._missing = self._missing, None
        methods: dict[str, Callable[..., Any]] = {
            "items": lambda: tuple((key, self[key]) for key in self),
            "keys": lambda: tuple(self),
            "values": lambda: tuple(self[key] for key in self),
            "get": self._get,
        }
        if name == missing or name not in methods:
            raise AttributeError(name)
        return methods[name]

    def _get(self, key: object, *fallback: object) -> Any:
        if key is None:
            raise bad_template(UNDEFINED)
        if key in self._content:
            return self[key]
        if fallback and fallback[0] is None and self._values.is_probe:
            raise bad_template(SWALLOWED)
        return self._values.wrap(None) if fallback in ((), (None,)) else fallback[0]


_STAND_INS: dict[type, type[_StandIn]] = {dict: _Map, list: _List, Group: _Group, bytes: _Binary}


def text_or_bytes(raw: bytes) -> str | bytes:
    """Text where the bytes are UTF-8, which encodes back to the very same bytes."""
    try:
        return raw.decode()
    except UnicodeDecodeError:
        return raw


def as_bytes(value: object) -> bytes:
    return value if isinstance(value, bytes) else as_text(value).encode()


def as_text(value: object) -> str:
    """How a single value prints. It is fixed here, because minijinja has changed it between releases."""
    if isinstance(value, bytes):
        raise bad_template(BINARY_IN_TEXT)
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, str | int | float):
        return str(value)
    if value is None:
        return ""
    raise bad_template(NOT_TEXT)
