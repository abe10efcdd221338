"""A kubeconfig's `oidc` auth provider.

A refresh token may be good for one use, so its successor is saved where kubectl looks for it. The Kubernetes
client also demands a `client-secret`, and does not check the issuer's certificate.
"""

import base64
import fcntl
import re
import time
from urllib.parse import quote_plus, urlencode

import orjson

from unstale.cluster.answers import parse_status
from unstale.cluster.credentials import Credential, checked_header
from unstale.cluster.kubeconfig_files import Section, entries, parse, read, render
from unstale.cluster.proxies import proxy_from_environment
from unstale.cluster.transport import HttpClient, Response, Tls, TransportError
from unstale.formats.urls import parse_url
from unstale.model.errors import BadValue

# A token counts as expired this much early, as in kubectl.
EARLY_SECONDS = 10
_ISSUER_SECONDS = 30


class OidcLogin:
    def __init__(self, user_name: str, provider: Section) -> None:
        self._user_name = user_name
        self._provider = provider
        for key in ("idp-issuer-url", "client-id"):
            if not provider.section("config").text(key):
                raise provider.error(f"the oidc provider has no `{key}`", "config")

    def __call__(self) -> Credential:
        # kubectl, or another of our processes, may have renewed the token since the file was read.
        config = self._config_in(read(self._provider.file))
        if _expiry(config) <= time.time():
            config = self._renew_in_file()
        token = checked_header(f"Bearer {config.text('id-token').strip()}", config, "id-token")
        return Credential(token, expires=_expiry(config))

    def _renew_in_file(self) -> Section:
        try:
            # Opened before the refresh token is spent, and written in place to keep its owner, mode and links.
            with self._provider.file.open("r+b") as file:
                fcntl.flock(file, fcntl.LOCK_EX)
                config = self._config_in(parse(file.read(), self._provider.file))
                if _expiry(config) > time.time():
                    return config
                tokens = _refresh(config)
                # Read again, to keep what was saved while the issuer answered.
                file.seek(0)
                config = self._config_in(top := parse(file.read(), self._provider.file))
                config.update(tokens)
                content = render(top)
                file.seek(0)
                file.write(content)
                file.truncate()
        except OSError as error:
            cause = f"the OIDC token has expired, and a new one cannot be saved here: {error.strerror}"
            raise self._provider.error(cause) from None
        return config

    def _config_in(self, top: Section) -> Section:
        user = entries(top, "user").get(self._user_name)
        if not user or not (config := user.section("auth-provider").section("config")):
            raise self._provider.error("the oidc provider has been removed")
        return config


def _expiry(config: Section) -> float:
    if not (token := config.text("id-token")):
        return 0
    try:
        _, claims, _ = token.split(".")
        return float(orjson.loads(base64.urlsafe_b64decode(claims + "==")).get("exp", 0)) - EARLY_SECONDS
    except (ValueError, TypeError, AttributeError):
        raise config.error("`id-token` is not a JSON Web Token", "id-token") from None


def _refresh(config: Section) -> dict[str, str]:
    if not config.text("refresh-token"):
        raise config.error("the OIDC token has expired, and there is no `refresh-token`; log in again")
    discovery = f"{config.text('idp-issuer-url').rstrip('/')}/.well-known/openid-configuration"
    answer = _ask(config, discovery)
    if answer.status != 200 or not (endpoint := parse_status(answer.body).get("token_endpoint")):
        raise config.error(f"the issuer answered {answer.status} and no token endpoint", "idp-issuer-url")
    grant = {"grant_type": "refresh_token", "refresh_token": config.text("refresh-token")}
    client = {"client_id": config.text("client-id"), "client_secret": config.text("client-secret")}
    basic = base64.b64encode(":".join(map(quote_plus, client.values())).encode()).decode()
    # Issuers want the client named in one of two ways. kubectl tries them in this order.
    answer = _ask(config, str(endpoint), grant, {"Authorization": f"Basic {basic}"})
    if answer.status != 200:
        answer = _ask(config, str(endpoint), grant | {key: value for key, value in client.items() if value})
    body = parse_status(answer.body)
    if answer.status != 200 or not body.get("id_token"):
        code = found[0] if (found := re.fullmatch("[a-z_]{1,40}", str(body.get("error")))) else "no ID token"
        cause = f"the issuer did not renew the OIDC token ({answer.status}, {code}); log in again"
        raise config.error(cause, "refresh-token")
    return {
        "id-token": str(body["id_token"]),
        "refresh-token": str(body.get("refresh_token") or grant["refresh_token"]),
    }


def _ask(
    config: Section, url: str, form: dict[str, str] | None = None, headers: dict[str, str] | None = None
) -> Response:
    tls = Tls(config.pem("idp-certificate-authority", b"CERTIFICATE"))
    try:
        parse_url(url, "the issuer's address", ("https", "http"))
        client = HttpClient(url, tls=tls, proxy=proxy_from_environment(url))
        if form is None:
            return client.request("GET", "", {}, None, _ISSUER_SECONDS)
        headers = {"Content-Type": "application/x-www-form-urlencoded", **(headers or {})}
        return client.request("POST", "", headers, urlencode(form).encode(), _ISSUER_SECONDS)
    except (TransportError, BadValue) as error:
        raise config.error(f"cannot reach the OIDC issuer: {error}", "idp-issuer-url") from None
