"""Translates the API server's refusals into our errors, once."""

import re

import orjson

from unstale.formats.urls import hide_credentials
from unstale.model.errors import ClusterError, Conflict, Denied, Expired, Unavailable
from unstale.model.objects import Json

# Validation and admission may quote what they refuse. Of an answer about a Secret, only these parts are shown.
_SAFE_ABOUT_SECRETS = re.compile(
    r'User "[^"]*" cannot \w+ resource "secrets"[\w ."-]*'
    r"|exceeded quota: [\w.-]+"
    r"|namespace [\w-]+ because it is being terminated"
    r'|namespaces "[\w-]+" not found'
    r"|field is immutable"
    r"|data\[[\w.-]+\]: Required value"
    r"|may not be more than \d+ bytes"
    r"|ValidatingAdmissionPolicy '[\w.-]+'"
    r'|webhook "[\w.-]+"'
)


def parse_status(body: bytes) -> Json:
    try:
        status = orjson.loads(body)
    except orjson.JSONDecodeError:
        return {}
    return status if isinstance(status, dict) else {}


def error_for(code: int, status: Json, retry_after: float, about_secret: bool) -> ClusterError:
    message = " ".join(str(status.get("message") or "").split())
    if about_secret:
        message = "; ".join(_SAFE_ABOUT_SECRETS.findall(message))
    reason = str(status.get("reason") or "")
    text = f"the API server answered {code} {reason}".strip()
    text += f": {hide_credentials(message)[:400]}" if message else ""
    if code == 401:
        return Unavailable("the API server did not accept the credentials; the login may have expired", code)
    if code == 409:
        return Conflict(text, code)
    if code == 410:
        return Expired(text, code)
    if code in (408, 429) or code >= 500 or code < 400:
        return Unavailable(text, code, retry_after)
    return Denied(text, code)
