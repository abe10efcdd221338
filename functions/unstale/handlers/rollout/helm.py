"""Evidence that an upgrade left an object's data alone, although it moved the time in the managed fields.

Helm owns an object's labels and data alike, and each upgrade changes the label `helm.sh/chart`.
"""

import base64
import gzip
import hashlib
import io
import json
import re
import zlib
from functools import partial

import yaml

from unstale.contract.inputs import or_none
from unstale.contract.view import EVIDENCE, METADATA, Reader
from unstale.formats.documents import load_document
from unstale.handlers.rollout.edits import RELEASE_NAME
from unstale.model.errors import Denied
from unstale.model.kinds import SECRET
from unstale.model.objects import KubeObject, dig
from unstale.model.refs import is_dns_label, is_label_value

RELEASE_NAMESPACE = "meta.helm.sh/release-namespace"
# Flux keeps the revisions beside the HelmRelease, whatever namespace that installs into.
_FLUX_NAMESPACE = "helm.toolkit.fluxcd.io/namespace"
CHECKSUM_LENGTH = 64
MAX_RELEASE_BYTES = 32 << 20
_DOCUMENT_START = re.compile(r"^---[ \t]*$", re.MULTILINE)
# Go's JSON encoder escapes these.
_GO_ESCAPES = {ord(each): f"\\u{ord(each):04x}" for each in "<>&\u2028\u2029"}


def unchanged_since(view: Reader, found: KubeObject, key: str | None) -> str | None:
    """The time of the earliest revision from which on the release has always given it the same data."""
    since, latest, expected = None, None, None
    try:
        for number, revision in _revisions(view, found):
            data = _rendered_data(view.get(revision.ref, EVIDENCE), found, key)
            if data == latest and revision.labels.get("status") not in ("deployed", "superseded"):
                # It may never have been applied.
                expected = number - 1
                continue
            if data is None or latest not in (None, data) or expected not in (None, number):
                break
            since, latest, expected = revision.seniority[0], data, number - 1
    except Denied:
        return None
    return since and max(since, found.seniority[0])


def checksums(found: KubeObject) -> frozenset[str]:
    """What charts put on a pod for this data: the SHA-256 of `toYaml` or `toJson`, with or without the field's name."""
    data = found.at("data") or {}
    texts = [
        text
        for value in (data, {"data": data})
        for text in (
            json.dumps(value, sort_keys=True, separators=(",", ":"), ensure_ascii=False).translate(
                _GO_ESCAPES
            ),
            yaml.dump(value, Dumper=_GoStyle, allow_unicode=True).removesuffix("\n"),
        )
        if data and not found.at("binaryData")
    ]
    return frozenset(hashlib.sha256(text.encode()).hexdigest() for text in texts)


class _GoStyle(yaml.SafeDumper):
    """Quotes text as Helm's `toYaml` does. Where it differs, a checksum only goes unrecognised."""

    def represent_text(self, text: str) -> yaml.ScalarNode:
        tag = "tag:yaml.org,2002:str"
        is_plain = self.resolve(yaml.ScalarNode, text, (True, False)) == tag  # type: ignore[no-untyped-call]
        return self.represent_scalar(tag, text, "|" if "\n" in text else None if is_plain else '"')


_GoStyle.add_representer(str, _GoStyle.represent_text)


def _revisions(view: Reader, found: KubeObject) -> list[tuple[int, KubeObject]]:
    """The newest first."""
    name = found.annotations.get(RELEASE_NAME, "")
    places = found.annotations.get(RELEASE_NAMESPACE, ""), found.labels.get(_FLUX_NAMESPACE, "")
    for namespace in filter(is_dns_label, places) if name and is_label_value(name) else ():
        listed = view.list(SECRET, namespace, f"owner=helm,name={name}", METADATA)
        numbered = {
            int(text): each for each in listed if (text := each.labels.get("version", "")).isdecimal()
        }
        if numbered:
            return [(number, numbered[number]) for number in sorted(numbered, reverse=True)]
    return []


def _rendered_data(revision: KubeObject | None, found: KubeObject, key: str | None) -> list[object] | None:
    ref, release = found.ref, _release(revision) if revision else None
    for text in _DOCUMENT_START.split(str(dig(release, "manifest") or "")):
        document = or_none(partial(load_document, text, "")) if ref.name in text else None
        if (
            document
            and (document.get("kind"), dig(document, "metadata", "name")) == (ref.kind.name, ref.name)
            and (dig(document, "metadata", "namespace") or dig(release, "namespace")) == ref.namespace
        ):
            return [
                dig(document, name, *filter(None, [key])) for name in ("data", "binaryData", "stringData")
            ]
    return None


def _release(revision: KubeObject) -> object:
    try:
        with gzip.open(io.BytesIO(base64.b64decode(revision.data.get("release", b"")))) as unpacked:
            return json.loads(unpacked.read(MAX_RELEASE_BYTES))
    except (ValueError, OSError, EOFError, zlib.error, RecursionError):
        return None
