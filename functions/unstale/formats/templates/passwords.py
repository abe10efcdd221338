"""bcrypt with a salt that stays the same, so that an unchanged password restarts nothing."""

import base64
import hashlib
from codecs import BOM_UTF8

from unstale.formats.templates.values import as_bytes, as_text
from unstale.model.digests import framed
from unstale.model.errors import BadValue

DEFAULT_COST = 10
COSTS = range(4, 15)
# The work that one job may ask for, counted so that the verdict does not depend on the machine.
HASHES_AT_DEFAULT_COST = 20
MAX_PASSWORD_BYTES = 72

_BCRYPT_DIGITS = bytes.maketrans(
    b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/",
    b"./ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789",
)


class Hasher:
    """The filters `bcrypt` and `htpasswd` of one job.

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
            raise BadValue(
                "the password has a line break or a byte order mark, which nobody can type; use trim"
            )
        seed = hashlib.sha256(framed(["bcrypt", self._identity, user, as_bytes(salt)])).digest()
        setting = f"${variant}${cost:02}$".encode() + base64.b64encode(seed[:16])[:22].translate(
            _BCRYPT_DIGITS
        )
        if (password, setting) not in self._hashes:
            self._rounds += 2**cost
            if self._rounds > HASHES_AT_DEFAULT_COST * 2**DEFAULT_COST:
                raise BadValue(f"more work than {HASHES_AT_DEFAULT_COST} hashes at cost {DEFAULT_COST}")
            self._hashes[password, setting] = bcrypt.hashpw(password, setting).decode()
        return self._hashes[password, setting]
