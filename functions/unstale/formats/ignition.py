"""Ignition configs and the MachineConfigs that carry them. One invalid config degrades a whole pool."""

import base64
import re
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import Any
from urllib.parse import unquote_to_bytes

from unstale.formats.documents import dig_list, stable_json
from unstale.formats.systemd import require_plain_path
from unstale.formats.values import require_one_line, shown
from unstale.model.errors import BadValue
from unstale.model.names import is_dns_subdomain, is_label_value
from unstale.model.objects import dig

VERSIONS = ("2.2.0", "3.2.0")
ROLE_LABEL = "machineconfiguration.openshift.io/role"
MAX_ENTRIES = 256
MAX_CONTENT_BYTES = 1024 * 1024
MAX_DECODED_BYTES = 16 * 1024 * 1024

_UNIT = re.compile(r"[A-Za-z0-9_][A-Za-z0-9:_.@-]{0,240}\.(service|socket|mount|target|path|timer|slice)")
_DROP_IN = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.-]{0,240}\.conf")


@dataclass(frozen=True)
class File:
    path: str
    content: bytes = field(repr=False)
    mode: int


@dataclass(frozen=True)
class DropIn:
    unit: str
    name: str
    content: str


def ignition_config(version: str, files: Sequence[File], drop_ins: Sequence[DropIn] = ()) -> dict[str, Any]:
    """A valid config that writes these files and drop-ins. Their order makes no difference."""
    if version not in VERSIONS:
        raise BadValue(f"the Ignition version must be {' or '.join(VERSIONS)}")
    _validate(files, drop_ins)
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


def _validate(files: Sequence[File], drop_ins: Sequence[DropIn]) -> None:
    if len(files) + len(drop_ins) > MAX_ENTRIES:
        raise BadValue(f"there are more than {MAX_ENTRIES} files and drop-ins")
    size = sum(len(file.content) for file in files) + sum(len(drop_in.content) for drop_in in drop_ins)
    if size > MAX_CONTENT_BYTES:
        raise BadValue(f"the files hold {size} bytes, and the limit is {MAX_CONTENT_BYTES}")
    for file in files:
        require_plain_path(file.path)
        if not 0 <= file.mode <= 0o777:
            raise BadValue(f"the mode of {file.path} is not between 0 and 0777")
    for drop_in in drop_ins:
        _validate_drop_in(drop_in)
    paths = [file.path for file in files] + [_drop_in_path(each.unit, each.name) for each in drop_ins]
    taken = {str(parent) for path in paths for parent in PurePosixPath(path).parents}
    for path in paths:
        if path in taken:
            raise BadValue(f"{path} is given twice, or as both a file and a directory")
        taken.add(path)


def _validate_drop_in(drop_in: DropIn) -> None:
    if not _UNIT.fullmatch(drop_in.unit):
        raise BadValue(f"{shown(drop_in.unit)} is not a unit name such as kubelet.service")
    if not _DROP_IN.fullmatch(drop_in.name):
        raise BadValue(f"{shown(drop_in.name)} is not a drop-in name such as 20-proxy.conf")
    what = f"drop-in {drop_in.name} of {drop_in.unit}"
    require_one_line(drop_in.content.replace("\n", "").replace("\t", ""), f"a line in {what}")
    lines = [line.strip() for line in drop_in.content.replace("\\\n", " ").split("\n")]
    settings = [line for line in lines if line and line[0] not in "#;"]
    is_section = [line.startswith("[") and line.endswith("]") for line in settings]
    if not settings or not is_section[0]:
        raise BadValue(f"{what} does not begin with a section")
    if not all(section or "=" in line[1:] for line, section in zip(settings, is_section, strict=True)):
        raise BadValue(f"{what} has a line that is neither a section nor a setting")


def _drop_in_path(unit: str, name: str) -> str:
    return f"/etc/systemd/system/{unit}.d/{name}"


def machine_config(name: str, role: str, config: dict[str, Any]) -> dict[str, Any]:
    if not is_dns_subdomain(name):
        raise BadValue(f"{shown(name)} cannot be the name of a MachineConfig")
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
        name = dig(unit, "name")
        if not isinstance(name, str):
            continue
        texts = {f"/etc/systemd/system/{name}": dig(unit, "contents")}
        for drop_in in dig_list(unit, "dropins"):
            if isinstance(dig(drop_in, "name"), str):
                texts[_drop_in_path(name, drop_in["name"])] = dig(drop_in, "contents")
        found |= {
            path: text.encode(errors="replace") for path, text in texts.items() if isinstance(text, str)
        }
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
