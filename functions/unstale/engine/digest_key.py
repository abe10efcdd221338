"""The key under which Secret data is digested, so that a digest confirms no guess."""

import contextlib
import hmac
import secrets

from unstale.cluster.client import Cluster
from unstale.contract.plans import Refusal, data_fields
from unstale.model import marks
from unstale.model.digests import framed
from unstale.model.errors import Conflict
from unstale.model.kinds import SECRET
from unstale.model.objects import KubeObject
from unstale.model.outcomes import Reason
from unstale.model.refs import Ref

KEY_BYTES = 32
# Stands in until the real key exists. Nothing made with it is ever written.
PROVISIONAL_KEY = secrets.token_bytes(KEY_BYTES)


def key_ref(home: str) -> Ref:
    return Ref(SECRET, home, "unstale-digest-key")


def key_in(secret: KubeObject) -> bytes:
    if len(key := secret.data.get("key", b"")) < KEY_BYTES:
        raise Refusal(
            secret.ref, Reason.BAD_DIGEST_KEY, "key key: too short; delete the Secret to have a new one made"
        )
    return key


def create_key(cluster: Cluster, home: str) -> None:
    content = data_fields(SECRET, {"key": secrets.token_bytes(KEY_BYTES)})
    with contextlib.suppress(Conflict):
        cluster.create(
            key_ref(home), {"metadata": {"labels": {marks.MANAGED: "key"}}, "immutable": True, **content}
        )


def keyed_digest(key: bytes, *parts: str | bytes) -> str:
    return hmac.new(key, framed(parts), "sha256").hexdigest()[:32]
