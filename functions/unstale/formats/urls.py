"""URLs whose password may hold any character, which `urllib` would split in the wrong place."""

import ipaddress
import re

from msgspec import Struct

from unstale.formats.values import require_one_line
from unstale.model.errors import BadValue

MAX_URL_LENGTH = 4096

_URL = re.compile(
    r"(?P<scheme>[A-Za-z][A-Za-z0-9+.-]*)://(?P<userinfo>.*@)?"
    r"(?:\[(?P<ipv6>[^\]]*+)\]|(?P<host>[^:/?#]*+))(?::(?P<port>[^/?#]*+))?(?P<rest>[/?#].*)?"
)
_HOST = re.compile(r"(?:[A-Za-z0-9_-]{1,63}\.)*[A-Za-z0-9_-]{1,63}\.?")
_PORT = re.compile(r"[0-9]{1,5}")
# The end of a line, or the start of another URL on it.
_URL_END = re.compile(r"""[\r\n]|[\s"'=,;(<\[][A-Za-z][A-Za-z0-9+.-]{0,15}://|\Z""")
_BARE_AUTHORITY = re.compile(r"""(?:\[[0-9A-Fa-f:.]++\]|[\w.-]*+)(?::[0-9]++)?(?:[/?#\s"',;)>\]]|\Z)""")


class Url(Struct, frozen=True):
    scheme: str
    has_userinfo: bool
    host: str
    rest: str  # The path, query and fragment.


def parse_url(text: str, what: str, schemes: tuple[str, ...]) -> Url:
    """All before the last `@` counts as user and password. No message quotes any part."""
    if len(text) > MAX_URL_LENGTH:
        raise BadValue(f"{what} is longer than {MAX_URL_LENGTH} characters")
    require_one_line(text, what)
    found = _URL.fullmatch(text)
    if not found or found["scheme"].lower() not in schemes:
        raise BadValue(f"{what} must be a URL that starts with {' or '.join(f'{s}://' for s in schemes)}")
    host = found["host"] if found["ipv6"] is None else found["ipv6"]
    if not (_HOST.fullmatch(host) if found["ipv6"] is None else ":" in host and is_ip_address(host)):
        raise BadValue(f"{what} has no valid host")
    port = found["port"]
    if port is not None and not (_PORT.fullmatch(port) and 1 <= int(port) <= 65535):
        raise BadValue(f"{what} has a port that is not between 1 and 65535")
    return Url(found["scheme"].lower(), found["userinfo"] is not None, host, found["rest"] or "")


def is_ip_address(text: str) -> bool:
    try:
        ipaddress.ip_address(text)
    except ValueError:
        return False
    return "%" not in text


def hide_credentials(text: str) -> str:
    """The text with `***` for the user and password of each URL. In doubt it hides too much."""
    parts = []
    copied = position = 0
    last_at = text.rfind("@")
    while 0 <= (separator := text.find("://", position)) < last_at:
        start = separator + 3
        position = _url_end(text, start)
        if text.find("@", start, position) < 0:
            if _BARE_AUTHORITY.match(text, start):
                continue
            # No host follows, so this is a password that holds a line break or a URL of its own.
            position = _url_end(text, text.index("@", start))
        parts += [text[copied:start], "***"]
        copied = text.rindex("@", start, position)
    return "".join(parts) + text[copied:]


def _url_end(text: str, start: int) -> int:
    return next(_URL_END.finditer(text, start)).start()
