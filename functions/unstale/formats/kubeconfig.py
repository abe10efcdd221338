"""Kubeconfigs with one cluster and one token, and the claims inside a service-account token."""

import base64
import json
import re
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from msgspec import Struct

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


class TokenClaims(Struct, frozen=True):
    namespace: str
    account: str
    account_uid: str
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


def parse_kubeconfig(raw: bytes) -> Kubeconfig | None:
    """None unless it holds one context, and nothing else that could change how a client behaves."""
    top = _load(raw)
    context = _only_entry(top, "context", top.get("current-context"), ("cluster", "user", "namespace"))
    cluster = _only_entry(top, "cluster", context.get("cluster"), ("server", "certificate-authority-data"))
    user = _only_entry(top, "user", context.get("user"), ("token",))
    is_config = top.get("apiVersion") in (None, "v1") and top.get("kind") in (None, "Config")
    if not (is_config and _sets_only(top, _TOP_FIELDS) and cluster.get("server") and user.get("token")):
        return None
    try:
        ca = base64.b64decode(re.sub(r"[\r\n]", "", cluster["certificate-authority-data"]), validate=True)
    except ValueError:
        return None
    server, token = cluster["server"], user["token"]
    return Kubeconfig(context["cluster"], server, ca, context["user"], token, context["namespace"])


def _load(raw: bytes) -> dict[str, Any]:
    """Empty if it cannot be read."""
    try:
        return load_document(decode_text(raw), "the kubeconfig")
    except BadValue:
        return {}


def _only_entry(top: dict[str, Any], kind: str, name: object, keys: tuple[str, ...]) -> dict[str, str]:
    """These fields of the only entry of its kind. Empty unless that has this name, and sets no other field."""
    match dig_list(top, f"{kind}s"):
        case [entry] if name and dig(entry, "name") == name and isinstance(body := entry.get(kind), dict):
            values = {key: "" if body.get(key) is None else body[key] for key in keys}
            is_text = all(isinstance(value, str) for value in values.values())
            return values if is_text and _sets_only(entry, ("name", kind)) and _sets_only(body, keys) else {}
    return {}


def _sets_only(section: dict[str, Any], keys: tuple[str, ...]) -> bool:
    # Go's client writes unset fields as empty ones, but an empty plugin is still a plugin.
    has_plugin = any(section.get(key) is not None for key in ("exec", "auth-provider"))
    return not has_plugin and not any(value for key, value in section.items() if key not in keys)


def kubeconfig_tokens(raw: bytes) -> list[str]:
    """Every user's token, whatever else the file holds; none if it cannot be read."""
    tokens = (dig(user, "user", "token") for user in dig_list(_load(raw), "users"))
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
        header, payload, _signature = (base64.urlsafe_b64decode(part + "==") for part in parts.groups())
        algorithm, claims = dig(json.loads(header.decode()), "alg"), json.loads(payload.decode())
        expires = None if (end := dig(claims, "exp")) is None else datetime.fromtimestamp(end, UTC)
    except (ValueError, TypeError, RecursionError, OverflowError, OSError):
        return None
    if (bound := dig(claims, "kubernetes.io")) is not None:
        namespace = dig(bound, "namespace")
        account, uid = dig(bound, "serviceaccount", "name"), dig(bound, "serviceaccount", "uid")
    else:
        keys = ("namespace", "service-account.name", "service-account.uid")
        namespace, account, uid = (dig(claims, _LEGACY_CLAIM + key) for key in keys)
    if not all(value and isinstance(value, str) for value in (algorithm, namespace, account, uid)):
        return None
    if algorithm.lower() == "none" or dig(claims, "sub") != f"system:serviceaccount:{namespace}:{account}":
        return None
    return TokenClaims(namespace, account, uid, expires)
