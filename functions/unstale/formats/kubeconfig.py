"""Kubeconfigs with one cluster and one token, and the claims inside a service-account token."""

import base64
import json
import re
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from unstale.formats.documents import dig_list, load_document, stable_json
from unstale.formats.urls import parse_url
from unstale.formats.values import decode_text, trim
from unstale.model.errors import BadValue
from unstale.model.objects import dig

MAX_TOKEN_LENGTH = 16 * 1024

_JWT = re.compile(r"([A-Za-z0-9_-]+)\.([A-Za-z0-9_-]+)\.([A-Za-z0-9_-]+)")
_LEGACY_CLAIM = "kubernetes.io/serviceaccount/"
_TOP_FIELDS = ("apiVersion", "kind", "clusters", "users", "contexts", "current-context")


@dataclass(frozen=True)
class Kubeconfig:
    cluster: str
    server: str
    ca: bytes = field(repr=False)
    user: str
    token: str = field(repr=False)
    namespace: str


@dataclass(frozen=True)
class TokenClaims:
    namespace: str
    account: str
    account_uid: str
    secret: str | None
    expires: datetime | None


def render_kubeconfig(config: Kubeconfig) -> bytes:
    """YAML with every value quoted. The context is named after the cluster, as Cluster API does."""
    return f"""\
apiVersion: v1
kind: Config
clusters:
- name: {stable_json(config.cluster)}
  cluster:
    server: {stable_json(config.server)}
    certificate-authority-data: {stable_json(base64.b64encode(config.ca).decode())}
users:
- name: {stable_json(config.user)}
  user:
    token: {stable_json(config.token)}
contexts:
- name: {stable_json(config.cluster)}
  context:
    cluster: {stable_json(config.cluster)}
    user: {stable_json(config.user)}
    namespace: {stable_json(config.namespace)}
current-context: {stable_json(config.cluster)}
""".encode()


def parse_kubeconfig(raw: bytes) -> Kubeconfig:
    """The current context. Whatever else could change how a client behaves refuses the whole file."""
    document = _load(raw)
    _require_only(document, _TOP_FIELDS, "the kubeconfig")
    if document.get("apiVersion") not in (None, "v1") or document.get("kind") not in (None, "Config"):
        raise BadValue("the kubeconfig is not a v1 Config")
    context = _entry(document, "context", document.get("current-context"), ("cluster", "user", "namespace"))
    cluster = _entry(document, "cluster", context["cluster"], ("server", "certificate-authority-data"))
    user = _entry(document, "user", context["user"], ("token",))
    if not cluster["server"] or not user["token"]:
        raise BadValue("the kubeconfig lacks a server or a token")
    try:
        ca = base64.b64decode(re.sub(r"[\r\n]", "", cluster["certificate-authority-data"]), validate=True)
    except ValueError:
        raise BadValue("the kubeconfig's certificate-authority-data is not base64") from None
    return Kubeconfig(
        context["cluster"], cluster["server"], ca, context["user"], user["token"], context["namespace"]
    )


def _load(raw: bytes) -> dict[str, Any]:
    return load_document(decode_text(raw), "the kubeconfig")


def _entry(document: dict[str, Any], kind: str, name: object, keys: tuple[str, ...]) -> dict[str, str]:
    """These fields of the only entry of its kind, which must have this name."""
    what = f"the kubeconfig's {kind}"
    entries = dig_list(document, f"{kind}s")
    if len(entries) != 1:
        raise BadValue(f"the kubeconfig has {len(entries)} {kind}s, not one")
    body = dig(entries[0], kind)
    if not name or dig(entries[0], "name") != name or not isinstance(body, dict):
        raise BadValue(f"the kubeconfig lacks its current {kind}")
    _require_only(entries[0], ("name", kind), what)
    _require_only(body, keys, what)
    values = {key: "" if body.get(key) is None else body[key] for key in keys}
    if not all(isinstance(value, str) for value in values.values()):
        raise BadValue(f"{what} has a field that is not a string")
    return values


def _require_only(section: dict[str, Any], keys: tuple[str, ...], what: str) -> None:
    for key, value in section.items():
        # Go's client writes unset fields as empty ones, but an empty plugin is still a plugin.
        is_set = value is not None if key in ("exec", "auth-provider") else bool(value)
        if is_set and key not in keys:
            raise BadValue(f"{what} sets a field that could change how a client behaves")


def kubeconfig_tokens(raw: bytes) -> list[str]:
    """Every user's token, whatever else the file holds; none if it cannot be read."""
    try:
        users = dig_list(_load(raw), "users")
    except BadValue:
        return []
    tokens = (dig(user, "user", "token") for user in users)
    return [token for token in tokens if token and isinstance(token, str)]


def validate_server(text: str) -> str:
    """The address of an API server, trimmed."""
    server = trim(text)
    url = parse_url(server, "the server", ("https",))
    if url.has_userinfo or re.search(r"[?#\s]", url.rest):
        raise BadValue("the server must have no user, query, fragment or space")
    return server


def token_claims(token: str) -> TokenClaims | None:
    """Whose token this says it is; None if it is no service account's. The signature is not verified."""
    parts = _JWT.fullmatch(token) if len(token) <= MAX_TOKEN_LENGTH else None
    if not parts:
        return None
    try:
        header, payload, _signature = map(_decode_part, parts.groups())
        algorithm, claims = dig(json.loads(header.decode()), "alg"), json.loads(payload.decode())
        expires = _expiry(dig(claims, "exp"))
    except (ValueError, RecursionError, OverflowError, OSError):
        return None
    if (bound := dig(claims, "kubernetes.io")) is not None:
        namespace, secret = dig(bound, "namespace"), dig(bound, "secret", "name")
        account, uid = dig(bound, "serviceaccount", "name"), dig(bound, "serviceaccount", "uid")
    else:
        keys = ("namespace", "secret.name", "service-account.name", "service-account.uid")
        namespace, secret, account, uid = (dig(claims, _LEGACY_CLAIM + key) for key in keys)
    if not all(value and isinstance(value, str) for value in (algorithm, namespace, account, uid)):
        return None
    if algorithm.lower() == "none" or not isinstance(secret, str | None):
        return None
    if dig(claims, "sub") != f"system:serviceaccount:{namespace}:{account}":
        return None
    return TokenClaims(namespace, account, uid, secret, expires)


def _decode_part(part: str) -> bytes:
    return base64.urlsafe_b64decode(part + "=" * (-len(part) % 4))


def _expiry(seconds: object) -> datetime | None:
    if seconds is None:
        return None
    if isinstance(seconds, bool) or not isinstance(seconds, int | float):
        raise BadValue("the token's expiry is not a number")
    return datetime.fromtimestamp(seconds, UTC)
