"""The files of nodes: Ignition configs, the MachineConfigs that carry them, and systemd's environment files."""

import base64
import re
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import unquote_to_bytes

from msgspec import Struct

from unstale.formats.documents import dig_list, stable_json
from unstale.formats.values import require_one_line, shown
from unstale.model.errors import BadValue
from unstale.model.objects import dig
from unstale.model.refs import is_label_value

ROLE_LABEL = "machineconfiguration.openshift.io/role"
MAX_CONTENT_BYTES = 1024 * 1024
MAX_DECODED_BYTES = 16 * 1024 * 1024
MAX_VALUE_BYTES = 120 * 1024  # Linux starts no process that has a variable of 128 KiB.

_NEEDS_ESCAPE = re.compile(r"(?=[\x00-\x7f])[^A-Za-z0-9_.,:/@%+=-]")


@dataclass(frozen=True)
class File:
    path: str
    content: bytes = field(repr=False)
    mode: int


class DropIn(Struct, frozen=True):
    unit: str
    name: str
    content: str


def environment_file(values: Mapping[str, str]) -> bytes:
    """One line a variable, sorted. An empty value is assigned, so that it hides an earlier one.

    Values are escaped and not quoted: what a backslash means inside quotes has changed between systemd
    releases, while outside them it keeps the next character in all of them, and in a shell.
    """
    lines = []
    for name, value in sorted(values.items()):
        if len(value.encode(errors="replace")) > MAX_VALUE_BYTES:
            raise BadValue(f"{name} is larger than {MAX_VALUE_BYTES} bytes")
        require_one_line(value, name)
        escaped = _NEEDS_ESCAPE.sub(r"\\\g<0>", value)
        lines.append(f"{name}={escaped}\n")
    return "".join(lines).encode()


def ignition_config(version: str, files: Sequence[File], drop_ins: Sequence[DropIn] = ()) -> dict[str, Any]:
    """A config of version 2.2.0 or 3.2.0 that writes these files and drop-ins. Their order makes no difference.

    Only what the files hold may come from a user, since one invalid path or unit degrades a whole pool.
    """
    size = sum(len(file.content) for file in files) + sum(len(drop_in.content) for drop_in in drop_ins)
    if size > MAX_CONTENT_BYTES:
        raise BadValue(f"the files hold {size} bytes, and the limit is {MAX_CONTENT_BYTES}")
    config: dict[str, Any] = {"ignition": {"version": version}}
    if files:
        ordered = sorted(files, key=lambda file: file.path)
        config["storage"] = {"files": [_file_entry(version, file) for file in ordered]}
    units: dict[str, list[dict[str, str]]] = {}
    for drop_in in sorted(drop_ins, key=lambda drop_in: (drop_in.unit, drop_in.name)):
        units.setdefault(drop_in.unit, []).append({"name": drop_in.name, "contents": drop_in.content})
    if units:
        # Without `enabled`, a drop-in for a unit that this release lacks is harmless.
        config["systemd"] = {"units": [{"name": unit, "dropins": own} for unit, own in units.items()]}
    return config


def _file_entry(version: str, file: File) -> dict[str, Any]:
    source = "data:text/plain;charset=utf-8;base64," + base64.b64encode(file.content).decode()
    entry = {"path": file.path, "mode": file.mode}
    if version == "2.2.0":  # It overwrites by default.
        return {**entry, "filesystem": "root", "contents": {"source": source}}
    # An entry that replaces another can inherit its gzip unless it says otherwise.
    return {**entry, "overwrite": True, "contents": {"source": source, "compression": ""}}


def machine_config(name: str, role: str, config: dict[str, Any]) -> dict[str, Any]:
    if not role or not is_label_value(role):
        raise BadValue(f"{shown(role)} cannot be the role of a MachineConfig")
    return {
        "apiVersion": "machineconfiguration.openshift.io/v1",
        "kind": "MachineConfig",
        "metadata": {"name": name, "labels": {ROLE_LABEL: role}},
        "spec": {"config": config},
    }


def render_manifest(obj: dict[str, Any]) -> str:
    """JSON, which YAML readers accept and whose layout no library version changes."""
    return stable_json(obj) + "\n"


def config_files(config: dict[str, Any]) -> dict[str, bytes]:
    """What anyone's config writes, by path. An entry that cannot be decoded is left out."""
    found: dict[str, bytes] = {}
    room = MAX_DECODED_BYTES
    for entry in dig_list(config, "storage", "files"):
        path, content = dig(entry, "path"), _decode(dig(entry, "contents"), room)
        if isinstance(path, str) and content is not None:
            found[path] = content
            room = max(0, room - len(content))
    for unit in dig_list(config, "systemd", "units"):
        if not isinstance(name := dig(unit, "name"), str):
            continue
        drop_ins = (each for each in dig_list(unit, "dropins") if isinstance(dig(each, "name"), str))
        for path, entry in [(name, unit), *((f"{name}.d/{each['name']}", each) for each in drop_ins)]:
            if isinstance(text := entry.get("contents"), str):
                found[f"/etc/systemd/system/{path}"] = text.encode(errors="replace")
    return found


def _decode(contents: object, room: int) -> bytes | None:
    source = dig(contents, "source") or "data:,"
    if not isinstance(source, str) or not source.startswith("data:"):
        return None
    media_type, _, payload = source.partition(",")
    try:
        content = unquote_to_bytes(payload)
        if media_type.endswith(";base64"):
            content = base64.b64decode(content, validate=True)
        if dig(contents, "compression") == "gzip":
            unzipper = zlib.decompressobj(wbits=16 + zlib.MAX_WBITS)
            content = unzipper.decompress(content, room + 1)
            if not unzipper.eof:
                return None
    except (ValueError, zlib.error):
        return None
    return content
