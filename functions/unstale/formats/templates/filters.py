"""Our own filters. Their output is stored in clusters, so it has to stay the same for ever.

Each takes plain values. It raises BadValue with a message that quotes none of them.
"""

import base64
import hashlib
import html
import math
import re
from codecs import BOM_UTF8
from collections.abc import Callable
from decimal import Decimal
from functools import partial, reduce
from typing import Any
from urllib.parse import quote_from_bytes

import minijinja

from unstale.formats.templates import serializing, values
from unstale.formats.templates.values import Group, Number, as_bytes, as_text, text_or_bytes
from unstale.formats.values import trim
from unstale.model.digests import framed
from unstale.model.errors import BadValue

MAX_INDENT_WIDTH = 200

_OTHER_LINE_BREAK = re.compile("\r(?!\n|\\Z)|[\x85\u2028\u2029]")
_NOT_IN_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
# The ways in which an entry of a pull Secret's `auths` can hold a login.
_LOGINS = ({"auth"}, {"username", "password"}, {"identitytoken"}, {"registrytoken"})

DEFAULT_COST = 10
COSTS = range(4, 15)
# The work that one job may ask for, counted so that the verdict does not depend on the machine.
HASHES_AT_DEFAULT_COST = 20
MAX_PASSWORD_BYTES = 72
_BCRYPT_DIGITS = bytes.maketrans(
    b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/",
    b"./ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789",
)

# These pass over an undefined value in silence, or give output that is meant for people and may change.
REMOVED = ("chain", "filesizeformat", "pluralize", "pprint", "striptags", "truncate", "wordwrap", "zip")
PLAIN = minijinja.Environment(debug=False, undefined_behavior="strict")
_DECIMAL = re.compile(r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d{1,4})?", re.ASCII)
_TRUE, _FALSE = ("true", "yes", "on", "y", "t", "1"), ("false", "no", "off", "n", "f", "0")


def own_filters(identity: str) -> dict[str, Callable[..., Any]]:
    hasher = _Hasher(identity)
    return {
        "urlencode": urlencode,
        "b64encode": lambda value: base64.b64encode(as_bytes(value)).decode(),
        "b64decode": b64decode,
        "tojson": serializing.to_json,
        "fromjson": lambda value: serializing.from_json(as_bytes(value)),
        "toyaml": serializing.to_yaml,
        "fromyaml": lambda value: serializing.from_yaml(as_bytes(value)),
        "merge": merge,
        "sha256": lambda value: hashlib.sha256(as_bytes(value)).hexdigest(),
        "pem": pem,
        "pkcs12": partial(pkcs12, identity),
        "frompkcs12": from_pkcs12,
        "bcrypt": hasher.bcrypt,
        "htpasswd": hasher.htpasswd,
        # minijinja's versions of these would drop or change data in silence, so checks refuse instead.
        # Where a check passes, minijinja still does the work, so that the bytes stay what they were.
        **{name: partial(_of_text, name) for name in ("upper", "lower", "title", "capitalize", "replace")},
        **{name: partial(_of_file, name) for name in ("trim", "split", "lines")},
        **{name: partial(_ordering, name) for name in ("sort", "min", "max")},
        **{name: partial(_grouping, name) for name in ("unique", "groupby")},
        "sum": _sum,
        "format": _format,
        "bool": _bool,
        "int": _int,
        "float": _float,
        # minijinja's versions of these take an undefined value for an empty one.
        "indent": indent,
        "escape": escape,
        "e": escape,
        "join": join,
        "length": len,
        "count": len,
    }


def urlencode(value: object) -> str:
    """Leaves only the unreserved characters of RFC 3986. A map becomes a query string."""
    if isinstance(value, dict):
        return "&".join(f"{urlencode(key)}={urlencode(item)}" for key, item in value.items())
    return quote_from_bytes(as_bytes(value), safe="")


def b64decode(value: object) -> str | bytes:
    """Takes both alphabets, with line breaks and with or without padding."""
    digits = b"".join(as_bytes(value).split()).rstrip(b"=")
    try:
        return text_or_bytes(base64.b64decode(digits + b"=" * (-len(digits) % 4), b"-_", validate=True))
    except ValueError:
        raise BadValue("the value is not base64") from None


def merge(value: object, *others: object) -> object:
    """Maps, or lists of them, merged at every depth. Of other values, lists too, the last wins."""
    maps = [each for part in (value, *others) for each in (part if isinstance(part, list) else [part])]
    if not all(isinstance(each, dict) for each in maps):
        raise BadValue("only maps can be merged")
    return reduce(_merged, maps, {})


def _merged(earlier: Any, later: Any, path: tuple[object, ...] = ()) -> Any:
    if not (isinstance(earlier, dict) and isinstance(later, dict)):
        return later
    # A registry's login is one value: the kubelet would prefer an old `auth` to the new password beside it.
    if path[-2:-1] == ("auths",):
        if any(later.keys() >= login for login in _LOGINS):
            return later
        if "auth" in earlier and later.keys() & {"username", "password"}:
            raise BadValue("a registry's login needs both username and password to replace an earlier auth")
    return earlier | {key: _merged(earlier.get(key), item, (*path, key)) for key, item in later.items()}


def indent(value: object, width: int = 4, first: bool = False, blank: bool = False) -> str:
    if not isinstance(width, int) or not 0 <= width <= MAX_INDENT_WIDTH:
        raise BadValue(f"width must be a number from 0 to {MAX_INDENT_WIDTH}")
    if _OTHER_LINE_BREAK.search(as_text(value)):
        raise BadValue("the text has a line break other than LF or CRLF, which would end a YAML block")
    lines = as_text(value).split("\n")
    return "\n".join(
        " " * width + line if (number or first) and (line or blank) else line
        for number, line in enumerate(lines)
    )


def escape(value: object) -> str:
    if _NOT_IN_XML.search(as_text(value)):
        raise BadValue("the text has a control character, which XML cannot hold")
    return html.escape(as_text(value))


def join(value: Any, separator: object = "") -> str:
    if isinstance(value, bytes) or (isinstance(value, str) and len(value) > 1 and separator):
        raise BadValue("the value is not a list")
    return as_text(separator).join(map(as_text, value))


def pem(value: object, part: object = "certificates") -> str:
    from unstale.formats.templates.chains import pick

    return "".join(map(str, pick(as_bytes(value), as_text(part))))


def pkcs12(
    identity: str, value: object, key: object = None, password: object = None, alias: object = "1"
) -> bytes:
    from unstale.formats.templates.pkcs12 import key_store, trust_store

    if key is None and password is None:
        return trust_store(as_bytes(value))
    if key is None or not as_text(password):
        raise BadValue("a key store needs both a key and a password, and a trust store takes neither")
    if not (as_text(password).isascii() and as_text(password).isprintable()):
        raise BadValue("Java opens no store whose password has a line break (use trim) or is not ASCII")
    return key_store(as_bytes(value), as_bytes(key), as_text(password), as_text(alias), identity)


def from_pkcs12(value: object, password: object = "") -> str:
    from unstale.formats.templates.pkcs12 import read_key_store

    return "".join(map(str, read_key_store(as_bytes(value), as_bytes(password))))


class _Hasher:
    """The filters `bcrypt` and `htpasswd` of one job. A salt stays the same, so that it restarts nothing.

    The password has no part in the salt, which would let a guess be tested without paying bcrypt's cost. Nor has
    the digest key, whose loss must restart nothing.
    """

    def __init__(self, identity: str) -> None:
        self._identity = identity
        self._rounds = 0
        self._hashes: dict[tuple[bytes, bytes], str] = {}

    def bcrypt(self, password: object, cost: int = DEFAULT_COST, salt: object = "") -> str:
        return self._hash("2a", as_bytes(password), cost, "", salt)

    def htpasswd(self, password: object, user: object, cost: int = DEFAULT_COST, salt: object = "") -> str:
        name = as_text(user)
        if not name or ":" in name or not name.isprintable():
            raise BadValue("the user's name is empty, or holds a colon or a line break")
        if name.startswith("#"):
            raise BadValue("the user's name starts with #, which makes its line a comment")
        return f"{name}:{self._hash('2y', as_bytes(password), cost, name, salt)}"

    def _hash(self, variant: str, password: bytes, cost: int, user: str, salt: object) -> str:
        import bcrypt

        if not isinstance(cost, int) or cost not in COSTS:
            raise BadValue(f"cost must be a number from {COSTS[0]} to {COSTS[-1]}")
        if len(password) > MAX_PASSWORD_BYTES or b"\0" in password:
            raise BadValue(f"the password is longer than {MAX_PASSWORD_BYTES} bytes, or holds a zero byte")
        if password.startswith(BOM_UTF8) or b"\n" in password or b"\r" in password:
            cause = "the password has a line break or a byte order mark"
            raise BadValue(f"{cause}, which nobody can type; use trim")
        seed = hashlib.sha256(framed(["bcrypt", self._identity, user, as_bytes(salt)])).digest()
        digits = base64.b64encode(seed[:16])[:22].translate(_BCRYPT_DIGITS)
        setting = f"${variant}${cost:02}$".encode() + digits
        if (password, setting) not in self._hashes:
            self._rounds += 2**cost
            if self._rounds > HASHES_AT_DEFAULT_COST * 2**DEFAULT_COST:
                raise BadValue(f"more work than {HASHES_AT_DEFAULT_COST} hashes at cost {DEFAULT_COST}")
            self._hashes[password, setting] = bcrypt.hashpw(password, setting).decode()
        return self._hashes[password, setting]


def _builtin(name: str, value: object, /, *arguments: object, **named: object) -> Any:
    call = f"v | {name}(*a, **k)" if named else f"v | {name}(*a)"
    try:
        return PLAIN.eval_expr(call, v=value, a=arguments, k=named)
    except minijinja.TemplateError as error:
        if error.kind == "Unknown":
            raise
        raise ValueError from None


def _of_text(name: str, /, *arguments: object, **named: object) -> Any:
    """Any other value would first become the text that Python prints for it."""
    # `split(null, 1)` splits once, at any space.
    texts = arguments[:1] if name == "split" else arguments
    if not all(isinstance(each, str | int | float) for each in texts):
        raise BadValue("it takes text, not a map, a list, null or a binary value")
    return _builtin(name, *(str(each) if isinstance(each, Number) else each for each in arguments), **named)


def _of_file(name: str, value: object, /, *arguments: object) -> Any:
    """A byte order mark belongs to the file, not to its first word."""
    return _of_text(name, value.removeprefix("\ufeff") if isinstance(value, str) else value, *arguments)


def _format(text: object, /, *arguments: object, **named: object) -> Any:
    places = as_text(text).replace("%%", "")
    if len(arguments) > places.count("%"):
        raise BadValue("there are more values than places for them")
    if "%s" in places:
        return _of_text("format", text, *arguments, **named)
    return _builtin("format", text, *arguments, **named)


def _columns(items: Any, attribute: object) -> list[Any]:
    """What the items are compared by. MiniJinja takes all that lack the attribute for equal."""
    if attribute is None:
        if any(isinstance(each, Number) and each.is_respelled for each in items):
            raise BadValue(values.NUMBER_IN_TEXT)
        return [items]
    columns = [_builtin("map", items, attribute=each.strip()) for each in as_text(attribute).split(",")]
    if any(None in column for column in columns):
        raise BadValue("an item lacks the attribute")
    return columns


def _sum(items: Any, /, *arguments: object, **named: object) -> Any:
    if "attribute" in named:
        _columns(items, named["attribute"])
    return _builtin("sum", items, *arguments, **named)


def _ordering(name: str, items: Any, /, **named: object) -> Any:
    if name != "sort" and not items:
        raise BadValue("the list is empty")
    for column in _columns(items, named.get("attribute")):
        if len({isinstance(each, str) for each in column}) > 1:
            raise BadValue("text cannot be compared with other values; use int or string on all of them")
        if name != "sort" and all(_DECIMAL.fullmatch(str(each)) for each in column):
            best = min if name == "min" else max
            if best(column) != best(column, key=Decimal):
                raise BadValue("the numbers are text, in which 9 comes after 10; use map('int') first")
    return _builtin(name, items, **named)


def _grouping(name: str, items: Any, /, *arguments: object, **named: object) -> Any:
    if "default" not in named:
        _columns(items, arguments[0] if arguments else named.get("attribute"))
    result = _builtin(name, items, *arguments, **named)
    if len(result) != len(_builtin(name, items, *arguments, **{"case_sensitive": True} | named)):
        raise BadValue("items differ only in letter case; say case_sensitive=true or case_sensitive=false")
    return [*map(Group, result)] if name == "groupby" else result


def _bool(value: object) -> bool:
    if not isinstance(value, str | bytes):
        return bool(value)
    if (word := trim(as_text(value)).lower()) not in _TRUE + _FALSE:
        raise BadValue("the text is none of true, false, yes, no, on, off, 1 and 0")
    return word in _TRUE


def _int(value: Any, default: object = None, base: int = 10) -> object:
    """A number loses its fraction, as in `(a / 2) | int`. Text has to be a whole number."""
    if isinstance(value, str) and base != 10:
        return _builtin("int", trim(value), base=base, **{} if default is None else {"default": default})
    if (number := _number(value)) is None:
        return _instead(default)
    if isinstance(value, str) and number != number.to_integral_value():
        raise BadValue("the text is not a whole number; to cut off its fraction, use float first")
    if int(number) not in values.INTEGERS:
        raise BadValue("the number is too large")
    return int(number)


def _float(value: object, default: object = None) -> object:
    if (number := _number(value)) is None:
        return _instead(default)
    if Decimal(repr(float(number))) != number:
        raise BadValue("the number has more digits than a float holds")
    return float(number)


def _number(value: object) -> Decimal | None:
    if isinstance(value, str):
        return Decimal(trim(value)) if _DECIMAL.fullmatch(trim(value)) else None
    if isinstance(value, float):
        return Decimal(repr(value)) if math.isfinite(value) else None
    return Decimal(value) if isinstance(value, int) else None


def _instead(default: object) -> object:
    if default is None:
        raise BadValue("the value is not a number")
    return default
