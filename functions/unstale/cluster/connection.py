"""Carries single requests to the cluster, with credentials that it keeps current."""

import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path

from unstale.cluster.destination import find_destination
from unstale.cluster.kubeconfig_files import BadAccess
from unstale.cluster.logins import Credential, pod_account
from unstale.cluster.transport import Headers, HttpClient, Response, Tls, TransportError
from unstale.model import budget
from unstale.model.marks import FIELD_MANAGER

# A login that failed is not tried again for this long, or each waiting thread would run the plugin in turn.
FAILED_LOGIN_SECONDS = 5.0
_ACCOUNT_FOLDER = Path("/var/run/secrets/kubernetes.io/serviceaccount")

# More than any one object takes. A page of a list that comes to this is asked for again, in smaller pages.
MAX_ANSWER_BYTES = budget.BYTES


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
        self._find = partial(
            find_destination, kubeconfig, as_user=as_user, as_groups=as_groups, account_folder=account_folder
        )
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
