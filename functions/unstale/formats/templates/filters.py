"""Our own filters. Their output is stored in clusters, so it has to stay the same for ever.

Each takes plain values. It raises BadValue with a message that quotes none of them.
"""

import base64
import hashlib
import html
import re
from collections.abc import Callable
from functools import partial, reduce
from typing import Any
from urllib.parse import quote_from_bytes

from unstale.formats.templates import serializing
from unstale.formats.templates.builtins import checked_filters
from unstale.formats.templates.passwords import Hasher
from unstale.formats.templates.values import as_bytes, as_text, text_or_bytes
from unstale.model.errors import BadValue

MAX_INDENT_WIDTH = 200

_OTHER_LINE_BREAK = re.compile("\r(?!\n|\\Z)|[\x85\u2028\u2029]")
_NOT_IN_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
# The ways in which an entry of a pull Secret's `auths` can hold a login.
_LOGINS = ({"auth"}, {"username", "password"}, {"identitytoken"}, {"registrytoken"})


def own_filters(identity: str) -> dict[str, Callable[..., Any]]:
    hasher = Hasher(identity)
    return {
        **checked_filters(),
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
