"""The certificates that targets hold now, whatever they ought to hold."""

import base64
import contextlib
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping

from msgspec import Struct

from unstale.cluster.api import Api
from unstale.cluster.client import Cluster, Page, Query
from unstale.formats.ignition import config_files
from unstale.formats.keystores import store_content
from unstale.formats.pem import Certificate, certificate_from_der
from unstale.formats.remembering import remembered
from unstale.model.errors import BadValue, ClusterError
from unstale.model.kinds import CLUSTER_TRUST_BUNDLE, DATA_KINDS, MACHINE_CONFIG
from unstale.model.objects import KubeObject
from unstale.model.refs import Ref

_HOLDING_KINDS = frozenset({*DATA_KINDS, CLUSTER_TRUST_BUNDLE, MACHINE_CONFIG})
_BLOCK = re.compile(rb"-----BEGIN CERTIFICATE-----([A-Za-z0-9+/=\s]++)-----END CERTIFICATE-----")
# A PEM file in base64, as a kubeconfig or a MachineConfig's manifest holds it.
_ENCODED_FILE = re.compile(base64.b64encode(b"-----BEGIN CERTIFICATE-----") + rb"[A-Za-z0-9+/=]*+")


class Holdings(Struct, frozen=True):
    # The soonest to expire comes first.
    holders: Mapping[Certificate, list[Ref]] = {}
    # The targets of which nothing is known, since they could not be read.
    unread: tuple[Ref, ...] = ()


class CertificateReader(Cluster):
    """Notes the certificates in whatever is read through it, so that no target is fetched a second time."""

    def __init__(self, api: Api) -> None:
        super().__init__(api)
        self._seen: dict[Ref, frozenset[Certificate]] = {}

    def get(self, ref: Ref, *, metadata_only: bool = False) -> KubeObject | None:
        found = super().get(ref, metadata_only=metadata_only)
        if not metadata_only:
            self._seen[ref] = certificates_in(found) if found else frozenset()
        return found

    def pages(self, query: Query, token: str = "") -> Iterator[Page]:
        for page in super().pages(query, token):
            if not query.metadata_only:
                self._seen.update({found.ref: certificates_in(found) for found in page.items})
            yield page

    def holdings(self, targets: Iterable[Ref]) -> Holdings:
        """Reads those that have not come by. Then it forgets all, so that the next look starts afresh."""
        holders, unread = defaultdict(list), []
        for ref in sorted({ref for ref in targets if ref.kind in _HOLDING_KINDS}):
            try:
                if ref not in self._seen:
                    self.get(ref)
            except ClusterError:
                unread.append(ref)
            for certificate in self._seen.get(ref, ()):
                holders[certificate].append(ref)
        self._seen.clear()
        in_order = sorted(holders, key=lambda each: (each.not_after, each.fingerprint))
        return Holdings({each: holders[each] for each in in_order}, tuple(unread))


def certificates_in(found: KubeObject) -> frozenset[Certificate]:
    if found.ref.kind not in _HOLDING_KINDS:
        return frozenset()
    config = found.at("spec", "config")
    held = [*map(_in_value, (config_files(config) if isinstance(config, dict) else found.data).values())]
    # Thousands of targets may hold one bundle, and then share one set.
    return held[0] if len(held) == 1 else frozenset().union(*held)


@remembered(16)
def _in_value(raw: bytes) -> frozenset[Certificate]:
    """Unlike a source, a target is never refused: a private key or a damaged block hides no other block."""
    certificates = set(store_content(raw) or ())
    for text in (raw, *_decoded(_ENCODED_FILE.findall(raw))):
        for der in _decoded(_BLOCK.findall(text)):
            with contextlib.suppress(BadValue):
                certificates.add(certificate_from_der(der))
    return frozenset(certificates)


def _decoded(texts: Iterable[bytes]) -> Iterator[bytes]:
    for text in texts:
        with contextlib.suppress(ValueError):
            yield base64.b64decode(text)
