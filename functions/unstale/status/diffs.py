"""Describes a pending write without showing a Secret's value, a private key or a proxy's credentials."""

import difflib
import re
from collections.abc import Callable, Iterable, Iterator, Mapping

from unstale.contract.inputs import or_none
from unstale.formats.documents import load_document
from unstale.formats.ignition import config_files
from unstale.formats.keystores import read_store
from unstale.formats.pem import Certificate, parse_certificates
from unstale.formats.urls import hide_credentials
from unstale.formats.values import decode_text
from unstale.formats.words import counted
from unstale.model.kinds import DATA_KINDS, MACHINE_CONFIG, SECRET, Kind
from unstale.model.objects import Data, Json, dig
from unstale.model.refs import Ref

MAX_LINES = 200
MAX_LINE_LENGTH = 300
# Comparing takes time with the square of the length.
MAX_COMPARED_LINES = 2000
CONTEXT_LINES = 2

# A proxy setting needs no scheme, so its credentials cannot always be found as part of a URL.
_PROXY_SETTING = re.compile(r"""(?i)proxy\w{0,40}["']?[ \t]{0,40}[=: ]""")
_DATA_URL = re.compile(r"""\bdata:[\w/;=.+-]{0,100},[^\s"']+""")
_HIDDEN = "(hidden: it holds credentials)"

Content = Mapping[str, bytes]


def changed_keys(kind: Kind, before: Json, after: Json) -> list[str]:
    return _changed(Data(kind, before), Data(kind, after))


def describe_difference(
    kind: Kind, sources: Iterable[Ref], before: Json, after: Json, shown: Callable[[str], str] = str
) -> tuple[str, ...]:
    """Each line starts with +, -, ~ or a space, after its indent. An absent object is empty."""
    lines = list(_metadata(before, after)) if before and after else []
    if kind == MACHINE_CONFIG:
        lines += _machine_config(before, after)
    elif kind in DATA_KINDS:
        from_secret = any(source.kind == SECRET for source in sources)

        def content(name: str, old: bytes, new: bytes) -> list[str]:
            if kind == SECRET:
                return []
            return (_certificate_lines(old, new) or []) if from_secret else _value(name, old, new)

        lines += _entries("key", Data(kind, before), Data(kind, after), content, shown)
    return tuple(lines)


def _changed(before: Mapping[str, object], after: Mapping[str, object]) -> list[str]:
    return sorted(name for name in {*before, *after} if before.get(name) != after.get(name))


def _sign(name: str, before: Mapping[str, object], after: Mapping[str, object]) -> str:
    return "+" if name not in before else "-" if name not in after else "~"


def _metadata(before: Json, after: Json) -> Iterator[str]:
    for noun in ("label", "annotation"):
        old, new = (dig(side, "metadata", f"{noun}s") or {} for side in (before, after))
        yield from (f"{_sign(name, old, new)} {noun} {name}" for name in _changed(old, new))
    if before.get("type") != after.get("type"):
        yield f"~ type: {before.get('type')} becomes {after.get('type')}"


def _entries(
    noun: str,
    before: Content,
    after: Content,
    content: Callable[[str, bytes, bytes], list[str]],
    shown: Callable[[str], str] = str,
) -> Iterator[str]:
    for name in _changed(before, after):
        yield f"{_sign(name, before, after)} {noun} {shown(name)}"
        # What is only removed is not ours, and may be anything.
        lines = content(name, before.get(name, b""), after[name]) if name in after else []
        yield from (f"    {line}" for line in lines[:MAX_LINES])
        if len(lines) > MAX_LINES:
            yield f"      ... and {counted(len(lines) - MAX_LINES, 'more line')}"


def _machine_config(before: Json, after: Json) -> Iterator[str]:
    old, new = (spec if isinstance(spec := side.get("spec"), dict) else {} for side in (before, after))
    files = [config_files(spec.get("config") or {}) for spec in (old, new)]
    yield from _entries("file", files[0], files[1], _file)
    for name in _changed(old, new):
        if name != "config" or files[0] == files[1]:
            yield f"{_sign(name, old, new)} spec.{name}"


def _value(name: str, before: bytes, after: bytes) -> list[str]:
    if manifest := _manifest(after):
        return list(_machine_config(_manifest(before), manifest))
    if "proxy" in name.lower() and b"@" in before + after and b"\n" not in after.strip():
        return [f"  {_HIDDEN}"]
    return _file(name, before, after)


def _file(name: str, before: bytes, after: bytes) -> list[str]:
    if (lines := _certificate_lines(before, after)) is not None:
        return lines
    old, new = or_none(lambda: decode_text(before)), or_none(lambda: decode_text(after))
    if old is None or new is None:
        return [f"  binary data: {len(before):,} bytes become {len(after):,}"]
    if "PRIVATE KEY" in old + new:
        return ["  (hidden: it holds a private key)"]
    shown = _masked(old), _masked(new)
    if shown[0] == shown[1]:
        return ["  only hidden credentials, the encoding or the final newline differ"]
    return _text_lines(*shown)


def _manifest(raw: bytes) -> Json:
    """A MachineConfig inside a ConfigMap, whose files are encoded."""
    document = or_none(lambda: load_document(decode_text(raw), "")) if b"MachineConfig" in raw else None
    return document if document and document.get("kind") == MACHINE_CONFIG.name else {}


def _certificates(raw: bytes) -> frozenset[Certificate]:
    return frozenset(or_none(lambda: parse_certificates(raw)) or read_store(raw) or ())


def _certificate_lines(before: bytes, after: bytes) -> list[str] | None:
    old, new = _certificates(before), _certificates(after)
    if not old and not new:
        return None
    lines = [
        f"{sign} {each.subject}  expires {each.not_after:%Y-%m-%d}  sha256:{each.fingerprint[:16]}"
        for sign, group in (("-", old - new), ("+", new - old))
        for each in sorted(group, key=lambda each: (each.subject, each.fingerprint))
    ]
    for sign, raw, held in (("-", before, old), ("+", after, new)):
        if raw.strip() and not held:
            lines.insert(0, f"{sign} {len(raw):,} bytes that cannot be read as certificates")
    return lines + ([f"  {counted(len(old & new), 'certificate')} unchanged"] if old & new else [])


def _masked(text: str) -> list[str]:
    lines = _DATA_URL.sub("data:(hidden)", hide_credentials(text)).removesuffix("\n").split("\n")
    return [_masked_line(line) for line in lines] if text else []


def _masked_line(line: str) -> str:
    setting = _PROXY_SETTING.search(line) if "@" in line else None
    return line[: setting.end()] + _HIDDEN if setting and "@" in line[setting.end() :] else line


def _text_lines(old: list[str], new: list[str]) -> list[str]:
    head = _shared(old, new)
    tail = _shared(old[head:][::-1], new[head:][::-1])
    start, cut = max(0, head - CONTEXT_LINES), max(0, tail - CONTEXT_LINES)
    old, new = old[start : len(old) - cut], new[start : len(new) - cut]
    if min(len(old), len(new)) > MAX_COMPARED_LINES:
        return [f"  {len(old):,} lines from line {start + 1:,} on become {len(new):,}: too many to compare"]
    # After the two file names and the head of the first hunk.
    lines = list(difflib.unified_diff(old, new, n=CONTEXT_LINES, lineterm=""))[3:]
    return ["  ..." if line.startswith("@@") else f"{line[0]} {_shortened(line[1:])}" for line in lines]


def _shared(old: list[str], new: list[str]) -> int:
    pairs = enumerate(zip(old, new, strict=False))
    return next((index for index, (one, other) in pairs if one != other), min(len(old), len(new)))


def _shortened(line: str) -> str:
    line = line.expandtabs(4)
    return line if len(line) <= MAX_LINE_LENGTH else line[:MAX_LINE_LENGTH] + "..."
