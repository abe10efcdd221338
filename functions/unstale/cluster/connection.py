"""Chooses the cluster, the user and the proxy by kubectl's rules, and carries requests with current credentials."""

import os
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from urllib.parse import quote

from unstale.cluster import transport
from unstale.cluster.kubeconfig_files import BadAccess, Section, entries, read
from unstale.cluster.logins import Credential, choose_login, pod_account, pod_authorities
from unstale.cluster.transport import Headers, HttpClient, Response, Tls, TransportError
from unstale.formats.urls import parse_url
from unstale.formats.values import shown
from unstale.model import budget
from unstale.model.errors import BadValue
from unstale.model.marks import FIELD_MANAGER

# A login that failed is not tried again for this long, or each waiting thread would run the plugin in turn.
FAILED_LOGIN_SECONDS = 5.0
_ACCOUNT_FOLDER = Path("/var/run/secrets/kubernetes.io/serviceaccount")
# More than any one object takes. A page of a list that comes to this is asked for again, in smaller pages.
MAX_ANSWER_BYTES = budget.BYTES


class _Destination:
    """That of the chosen context, and if there is none, the pod's own. Raises BadAccess."""

    # Both are empty for the pod's own, whose address comes with its account.
    context = server = ""
    # A pod gets none: one in its environment must never stand between us and our own API server.
    proxy = ""
    allows_compression = False
    tls = Tls()
    # Called for the first request, and whenever its result has expired or was refused.
    log_in: Callable[[], Credential] = Credential

    def __init__(
        self, kubeconfig: str | None, as_user: str, groups: Sequence[str], account: Path, context: str | None
    ) -> None:
        # pathlib would raise for a user without a home folder, as in a pod, or for a folder that may not be read.
        listed = os.environ.get("KUBECONFIG") or os.path.expanduser("~/.kube/config")  # noqa: PTH111
        files = [Path(each) for each in listed.split(os.pathsep) if each and os.path.exists(each)]  # noqa: PTH110
        tops = [read(file) for file in ([Path(kubeconfig)] if kubeconfig else files)]
        clusters, users, contexts = (entries(tops, kind) for kind in ("cluster", "user", "context"))
        current = next((top for top in tops if top.text("current-context")), None)
        has_address = all(map(os.environ.get, ("KUBERNETES_SERVICE_HOST", "KUBERNETES_SERVICE_PORT")))
        in_pod = has_address and (account / "token").exists()
        self.namespace = _pod_namespace(account) if in_pod else "default"
        if name := context or (current and current.text("current-context")):
            if name not in contexts and current and not context:
                raise current.error("`current-context` names no context that is defined", "current-context")
            if name not in contexts:
                raise BadAccess(f"there is no context {shown(name)} in {kubeconfig or listed}")
            self.context, user = name, self._take(contexts[name], clusters, users)
        elif in_pod:
            self.tls, user = Tls(pod_authorities(account)), Section(account, 0)
            self.log_in = lambda: pod_account(account)[1]
        else:
            problem = "does not exist; set KUBECONFIG or --kubeconfig"
            if kubeconfig or files:
                problem = "sets no `current-context`; give --context"
            raise BadAccess(f"no cluster is configured: {kubeconfig or listed} {problem}")
        self.impersonation = _impersonation(user, as_user, groups)

    def _take(self, context: Section, clusters: dict[str, Section], users: dict[str, Section]) -> Section:
        """Returns the context's user."""
        if (cluster := clusters.get(context.text("cluster"))) is None:
            raise context.error("the context names no cluster that is defined", "cluster")
        self.server, self.proxy = _route(cluster)
        user = users.get(context.text("user"))
        # Like kubectl, we send no credentials without TLS.
        if self.server.startswith("https:"):
            if user is None:
                raise context.error("the context names no user that is defined", "user")
            self.tls = _tls(cluster, user)
            self.log_in = choose_login(context.text("user"), user, cluster, self.tls)
        self.namespace = context.text("namespace") or self.namespace
        self.allows_compression = not cluster.flag("disable-compression")
        return user or Section(context.file, context.line)


def _pod_namespace(account: Path) -> str:
    file = account / "namespace"
    return os.environ.get("POD_NAMESPACE") or (file.exists() and file.read_text().strip()) or "default"


def _route(cluster: Section) -> tuple[str, str]:
    """The server's URL and the proxy's."""
    if not (server := cluster.text("server")):
        raise cluster.error("the cluster has no `server`")
    scheme, _, rest = (server if "://" in server else f"http://{server}").partition("://")
    server, key = f"{scheme.lower()}://{rest.rstrip('/')}", "server"
    try:
        if parse_url(server, "`server`", ("https", "http")).has_userinfo:
            raise BadValue("a user or password in `server` is not supported")
        if cluster.text(key := "proxy-url"):
            return server, transport.for_libcurl(cluster.text(key), "`proxy-url`")
    except BadValue as error:
        raise cluster.error(str(error), key) from None
    try:
        return server, transport.proxy_from_environment(server)
    except BadValue as error:
        raise BadAccess(str(error)) from None


def _tls(cluster: Section, user: Section) -> Tls:
    authorities, name = cluster.pem("certificate-authority", b"CERTIFICATE"), cluster.text("tls-server-name")
    tls = Tls(authorities, server_name=name, verify=not cluster.flag("insecure-skip-tls-verify"))
    if tls.authorities and not tls.verify:
        cause = "`insecure-skip-tls-verify` and a certificate authority are both set; keep one"
        raise cluster.error(cause, "insecure-skip-tls-verify")
    if certificate := user.pem("client-certificate", b"CERTIFICATE"):
        if not (key := user.pem("client-key", b"PRIVATE KEY")):
            raise user.error("the user has a client certificate but no `client-key`")
        return replace(tls, certificate=certificate, key=key)
    return tls


def _impersonation(user: Section, as_user: str, as_groups: Sequence[str]) -> list[tuple[str, str]]:
    """As headers. The flags win over the kubeconfig."""
    name, extras = as_user or user.text("as"), user.section("as-user-extra")
    headers = [("Impersonate-Group", group) for group in as_groups or user.texts("as-groups")]
    headers += [("Impersonate-Uid", user.text("as-uid"))] if user.text("as-uid") else []
    for key in extras:
        headers += [(f"Impersonate-Extra-{quote(key, safe='')}", value) for value in extras.texts(key)]
    if headers and not name:
        if as_groups:
            raise BadAccess("--as-group needs --as")
        raise user.error("`as-groups`, `as-uid` and `as-user-extra` need `as`")
    headers += [("Impersonate-User", name)] if name else []
    if not all(value.isprintable() for _, value in headers):
        raise BadAccess("a user or group to impersonate holds a line break, or an invisible character")
    return headers


class Connection:
    """Reaches the cluster that kubectl would, as the same user. Thread-safe; it opens nothing until asked."""

    def __init__(
        self,
        kubeconfig: str | None = None,
        context: str | None = None,
        *,
        as_user: str = "",
        as_groups: Sequence[str] = (),
        compress: bool = False,
        pool_size: int = 32,
        account_folder: Path = _ACCOUNT_FOLDER,
    ) -> None:
        """`compress` pays on a slow link. Beside the API server it only costs processor time."""
        self._find = partial(_Destination, kubeconfig, as_user, as_groups, account_folder)
        self._destination = self._find(context)
        self._account_folder = account_folder
        self.namespace = self._destination.namespace
        self._compress = compress and self._destination.allows_compression
        self._pool_size = pool_size
        self._lock = threading.Lock()
        self._credential = Credential(expires=0)
        self._failed_login = 0.0, ""
        self._clients: dict[Tls, HttpClient] = {}

    @cached_property
    def host(self) -> str:
        return self._destination.server or pod_account(self._account_folder)[0]

    def send(
        self, method: str, path: str, headers: Mapping[str, str], body: bytes | None, timeout: float
    ) -> Response:
        """One attempt, whatever its status. Raises TransportError, or BadAccess if there are no credentials."""
        with self._signed(headers) as (client, signed):
            return client.request(method, path, signed, body, timeout, most_bytes=MAX_ANSWER_BYTES)

    @contextmanager
    def stream(
        self, path: str, headers: Mapping[str, str], timeout: float
    ) -> Iterator[tuple[Response, Iterator[bytes]]]:
        """Like `send`, for a GET whose answer comes in pieces."""
        with self._signed(headers) as (client, signed), client.stream(path, signed, timeout) as answer:
            yield answer

    def reload(self) -> None:
        """Reads the credentials again, as after a token was rotated."""
        with self._lock:
            self._read_again()
            if self._credential.kept_until <= time.time():
                self._credential = Credential(expires=0)

    def _read_again(self) -> None:
        # The context stays, so that `kubectl config use-context` cannot move a running process to another cluster.
        found = self._find(self._destination.context)
        if found.server != self._destination.server:
            raise BadAccess(f"the kubeconfig no longer names {self.host}; start again to follow it")
        self._destination = found

    @contextmanager
    def _signed(self, headers: Mapping[str, str]) -> Iterator[tuple[HttpClient, Headers]]:
        with self._lock:
            destination = self._destination
            if self._credential.expires <= time.time():
                self._credential = self._log_in()
            credential, tls = self._credential, destination.tls
            if credential.certificate:
                tls = replace(tls, certificate=credential.certificate, key=credential.key)
            if (client := self._clients.get(tls)) is None:
                client = HttpClient(
                    self.host, tls=tls, proxy=destination.proxy, compress=self._compress, size=self._pool_size
                )
                # Connections that were made with other certificates are dropped.
                self._clients = {tls: client}
        signed = [("User-Agent", FIELD_MANAGER), *headers.items(), *destination.impersonation]
        if credential.authorization:
            signed.append(("Authorization", credential.authorization))
        try:
            yield client, signed
        except TransportError as error:
            if error.untrusted:
                # The cluster's CA may have been rotated.
                with self._lock, suppress(BadAccess):
                    self._read_again()
            raise

    def _log_in(self) -> Credential:
        until, cause = self._failed_login
        if time.monotonic() < until:
            raise BadAccess(cause)
        try:
            return self._destination.log_in()
        except BadAccess as error:
            self._failed_login = time.monotonic() + FAILED_LOGIN_SECONDS, str(error)
            raise
