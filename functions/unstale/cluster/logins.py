"""What proves who we are: a token or password, the pod's account, an `exec` plugin or OIDC.

The Kubernetes client supplies the first two. It is imported when it is first asked, since it takes 20 MB that the
master process of `serve` never needs.
"""

import base64
import fcntl
import math
import os
import re
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial
from pathlib import Path
from urllib.parse import quote_plus, urlencode

import orjson

from unstale.cluster import transport
from unstale.cluster.kubeconfig_files import BadAccess, Section, entries, parse, read, render
from unstale.cluster.transport import HttpClient, Response, Tls, TransportError, parse_status
from unstale.formats.urls import parse_url
from unstale.model.errors import BadValue
from unstale.model.objects import Json, dig

# How often a token's file is read again, as in client-go.
TOKEN_FILE_SECONDS = 60
# A plugin may open a browser, so the retries of one refused request must not each run it.
RERUN_SECONDS = 10
_V1, _V1_BETA = "client.authentication.k8s.io/v1", "client.authentication.k8s.io/v1beta1"
_MODES = ("Never", "IfAvailable", "Always")
# A token counts as expired this much early, as in kubectl.
EARLY_SECONDS = 10
_ISSUER_SECONDS = 30


@dataclass(frozen=True)
class Credential:
    """Times are seconds since the epoch."""

    # The value of the Authorization header.
    authorization: str = field(default="", repr=False)
    certificate: bytes = b""
    key: bytes = field(default=b"", repr=False)
    expires: float = math.inf
    # Until then, a refusal is no reason to ask for another.
    kept_until: float = 0


def choose_login(name: str, user: Section, cluster: Section, tls: Tls) -> Callable[[], Credential]:
    """By kubectl's order of preference. Raises BadAccess."""
    token = user.text("token") or user.text("tokenFile")
    password = user.text("username") or user.text("password")
    provider, plugin = user.section("auth-provider"), user.section("exec")
    if (token and password) or (provider and plugin):
        both = "`auth-provider` and `exec`" if provider and plugin else "a token and a password"
        raise user.error(f"the user has both {both}; keep one")
    if provider and provider.text("name") != "oidc":
        remedy = "kubectl too needs an exec plugin for gcp and azure"
        raise provider.error(f"only the `auth-provider` oidc is supported; {remedy}", "name")
    if token or password:
        _static_entry(user)
        return partial(_static_credential, user)
    if provider:
        return _OidcLogin(name, provider)
    if tls.certificate:
        return Credential
    if plugin:
        return _ExecPlugin(plugin, cluster, tls)
    raise user.error("the user has no credentials; check the indentation below `user:`")


def _checked_header(value: str, section: Section, key: str) -> str:
    if not ((value := value.strip()).isascii() and value.isprintable()):
        raise section.error("the token holds a line break, or another character that no token has", key)
    return value


def _static_entry(user: Section) -> tuple[dict[str, str], float]:
    """A token, the token in a file, or a name and password, as a kubeconfig spells them, and when they expire."""
    key, token, expires = "token", user.text("token"), math.inf
    if user.text("tokenFile") and (not token.strip() or user.path("tokenFile").is_file()):
        key, expires = "tokenFile", time.time() + TOKEN_FILE_SECONDS
        token = user.file_content(key).decode("latin-1")
    elif user.text("username") or user.text("password"):
        return {name: user.text(name) for name in ("username", "password")}, expires
    if not (token := _checked_header(token, user, key)):
        raise user.error("the token is empty", key)
    return {"token": token}, expires


def _static_credential(user: Section) -> Credential:
    from kubernetes.client import Configuration
    from kubernetes.config import load_kube_config_from_dict

    entry, expires = _static_entry(user)
    # The client gets this one user and no more, so it has nothing to merge, run or write to disk.
    config = {
        "contexts": [{"name": "only", "context": {"cluster": "only", "user": "only"}}],
        "clusters": [{"name": "only", "cluster": {}}],
        "users": [{"name": "only", "user": entry}],
    }
    load_kube_config_from_dict(config, "only", settings := Configuration(), persist_config=False)
    return Credential(settings.get_api_key_with_prefix("BearerToken"), expires=expires)


def pod_account(folder: Path) -> tuple[str, Credential]:
    """The address of the pod's API server, and the token of its service account."""
    from kubernetes.client import Configuration
    from kubernetes.config import ConfigException
    from kubernetes.config.incluster_config import InClusterConfigLoader

    settings = Configuration()
    try:
        InClusterConfigLoader(str(folder / "token"), str(folder / "ca.crt")).load_and_set(settings)
    except (ConfigException, OSError) as error:
        raise _unusable(folder, error) from None
    token = _checked_header(settings.get_api_key_with_prefix("BearerToken"), Section(folder / "token", 1), "")
    return settings.host, Credential(token, expires=time.time() + TOKEN_FILE_SECONDS)


def pod_authorities(folder: Path) -> bytes:
    """The CA of the pod's API server. The token is looked at too, so that a broken account shows at the start."""
    try:
        files = {name: (folder / name).read_bytes() for name in ("token", "ca.crt")}
    except OSError as error:
        raise _unusable(folder, error) from None
    for name, content in files.items():
        if not content:
            raise _unusable(folder, f"{name} is empty")
    _checked_header(files["token"].decode("latin-1"), Section(folder / "token", 1), "")
    return files["ca.crt"]


def _unusable(folder: Path, cause: object) -> BadAccess:
    return BadAccess(f"the pod's service account in {folder} cannot be used: {cause}")


class _ExecPlugin:
    """The Kubernetes client hides a plugin's prompts off a terminal, and goes on anonymously if it fails."""

    def __init__(self, plugin: Section, cluster: Section, tls: Tls) -> None:
        self._plugin = plugin
        self._version = plugin.text("apiVersion")
        self._mode = plugin.text("interactiveMode") or ("IfAvailable" if self._version == _V1_BETA else "")
        if not (command := plugin.text("command")):
            raise plugin.error("the exec plugin has no `command`")
        if self._version not in (_V1, _V1_BETA):
            raise plugin.error(f"the exec plugin's `apiVersion` must be {_V1} or v1beta1", "apiVersion")
        if self._mode not in _MODES:
            raise plugin.error(f"`interactiveMode` must be one of {', '.join(_MODES)}", "interactiveMode")
        self._command = [str(plugin.path("command")) if os.sep in command else command, *plugin.texts("args")]
        self._variables = {each.text("name"): each.text("value") for each in plugin.sections("env")}
        self._about = {"cluster": _describe(cluster, tls)} if plugin.flag("provideClusterInfo") else {}

    def __call__(self) -> Credential:
        try:
            answer = orjson.loads(self._run())
            if (answer["apiVersion"], answer["kind"]) != (self._version, "ExecCredential"):
                raise ValueError
            names = ("token", "clientCertificateData", "clientKeyData", "expirationTimestamp")
            token, certificate, key, expiry = (answer["status"].get(name) or "" for name in names)
            credential = Credential(
                _checked_header(f"Bearer {token.strip()}", self._plugin, "command") if token else "",
                certificate.encode(),
                key.encode(),
                expires=datetime.fromisoformat(expiry).timestamp() if expiry else math.inf,
                kept_until=time.time() + RERUN_SECONDS,
            )
        except (ValueError, LookupError, TypeError, AttributeError):
            raise self._error(f"did not print an ExecCredential of {self._version}") from None
        if bool(certificate) != bool(key) or not (token or certificate):
            raise self._error("gave neither a token nor a certificate with its key")
        return credential

    def _run(self) -> bytes:
        interactive = self._mode != "Never" and os.isatty(0)
        if self._mode == "Always" and not interactive:
            raise self._error("needs a terminal, and standard input is none")
        spec = {"interactive": interactive, **self._about}
        request = orjson.dumps({"apiVersion": self._version, "kind": "ExecCredential", "spec": spec})
        try:
            # Its standard error is ours, so that the user sees a prompt while it waits.
            done = subprocess.run(
                self._command,
                stdin=None if interactive else subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                env={**os.environ, **self._variables, "KUBERNETES_EXEC_INFO": request.decode()},
            )
        except (OSError, ValueError) as error:
            cause = getattr(error, "strerror", "an argument or variable is not valid")
            hint = " ".join(self._plugin.text("installHint").split())
            raise self._error(f"cannot be started: {cause}" + (f". {hint}" if hint else "")) from None
        if done.returncode:
            raise self._error(f"failed with exit code {done.returncode}")
        return done.stdout

    def _error(self, cause: str) -> Exception:
        return self._plugin.error(f"the exec plugin {cause}", "command")


def _describe(cluster: Section, tls: Tls) -> Json:
    copied = ("server", "tls-server-name", "insecure-skip-tls-verify", "proxy-url", "disable-compression")
    about = {key: cluster[key] for key in copied if cluster.get(key)}
    if tls.authorities:
        about["certificate-authority-data"] = base64.b64encode(tls.authorities).decode()
    extensions = {each.text("name"): each for each in cluster.sections("extensions")}
    return about | {"config": dig(extensions, "client.authentication.k8s.io/exec", "extension")}


class _OidcLogin:
    """A refresh token may be good for one use, so its successor is saved where kubectl looks for it. The Kubernetes
    client also demands a `client-secret`, and does not check the issuer's certificate.
    """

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
        token = _checked_header(f"Bearer {config.text('id-token').strip()}", config, "id-token")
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
        user = entries([top], "user").get(self._user_name)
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
    successor = body.get("refresh_token") or grant["refresh_token"]
    return {"id-token": str(body["id_token"]), "refresh-token": str(successor)}


def _ask(
    config: Section, url: str, form: dict[str, str] | None = None, headers: dict[str, str] | None = None
) -> Response:
    tls = Tls(config.pem("idp-certificate-authority", b"CERTIFICATE"))
    try:
        parse_url(url, "the issuer's address", ("https", "http"))
        client = HttpClient(url, tls=tls, proxy=transport.proxy_from_environment(url))
        if form is None:
            return client.request("GET", "", {}, None, _ISSUER_SECONDS)
        headers = {"Content-Type": "application/x-www-form-urlencoded", **(headers or {})}
        return client.request("POST", "", headers, urlencode(form).encode(), _ISSUER_SECONDS)
    except (TransportError, BadValue) as error:
        raise config.error(f"cannot reach the OIDC issuer: {error}", "idp-issuer-url") from None
