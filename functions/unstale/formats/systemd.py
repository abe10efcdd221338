"""Environment files, and the drop-in that makes a unit load one."""

import re
from collections.abc import Mapping

from unstale.formats.values import require_one_line, shown
from unstale.model.errors import BadValue

MAX_VALUE_BYTES = 120 * 1024  # Linux starts no process that has a variable of 128 KiB.
MAX_PATH_LENGTH = 1024

_VARIABLE = re.compile(r"[A-Za-z_][A-Za-z0-9_]{0,254}")
_NEEDS_ESCAPE = re.compile(r"(?=[\x00-\x7f])[^A-Za-z0-9_.,:/@%+=-]")
_PLAIN_PATH = re.compile(r"(?:/[A-Za-z0-9_.@:+-]{1,255})+")


def environment_file(values: Mapping[str, str]) -> bytes:
    """One line a variable, sorted. An empty value is assigned, so that it hides an earlier one.

    Values are escaped and not quoted: what a backslash means inside quotes has changed between systemd
    releases, while outside them it keeps the next character in all of them, and in a shell.
    """
    lines = []
    for name, value in sorted(values.items()):
        if not _VARIABLE.fullmatch(name):
            raise BadValue(f"{shown(name)} is not the name of an environment variable")
        if len(value.encode(errors="replace")) > MAX_VALUE_BYTES:
            raise BadValue(f"{name} is larger than {MAX_VALUE_BYTES} bytes")
        require_one_line(value, name)
        escaped = _NEEDS_ESCAPE.sub(r"\\\g<0>", value)
        lines.append(f"{name}={escaped}\n")
    return "".join(lines).encode()


def environment_drop_in(path: str) -> str:
    """The dash lets the unit start without the file: a node that runs can be mended."""
    require_plain_path(path)
    return f"[Service]\nEnvironmentFile=-{path}\n"


def require_plain_path(path: str) -> None:
    """An absolute, clean path with nothing that a unit file reads as a specifier or a wildcard."""
    if len(path) > MAX_PATH_LENGTH or not _PLAIN_PATH.fullmatch(path) or {".", ".."} & set(path.split("/")):
        raise BadValue(f"{shown(path)} is not a plain absolute path")
