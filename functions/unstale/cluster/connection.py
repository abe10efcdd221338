"""Finds the cluster and its credentials, and carries single requests to it."""

import http.client
import os
import socket
import time
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

from unstale.cluster.library import ConfigException, RESTClientObject, client, incluster_config, kube_config
from unstale.cluster.wire import Response, Wire, fits_a_header
from unstale.model.errors import Unavailable

TOKEN_SECONDS = 5.0
_ACCOUNT_FOLDER = Path("/var/run/secrets/kubernetes.io/serviceaccount")
# Without keep-alive probes, a watch on a vanished peer would look quiet instead of broken.
_SOCKET_OPTIONS = [(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1), (socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)]


class Connection:
    """The cluster of `kubeconfig`, else of KUBECONFIG, else the pod's own, else that of the usual file."""

    def __init__(
        self,
        kubeconfig: str | None = None,
        context: str | None = None,
        *,
        pool_size: int = 32,
        account_folder: Path = _ACCOUNT_FOLDER,
    ) -> None:
        self._kubeconfig = kubeconfig or os.environ.get("KUBECONFIG")
        self._context = context
        self._pool_size = pool_size
        self._account_folder = account_folder
        self.reload()

    def reload(self) -> None:
        """Reads the credentials again, as after a token was rotated."""
        settings = client.Configuration()
        try:
            self.namespace = self._load(settings)
            settings.socket_options = _SOCKET_OPTIONS
            wire = Wire(RESTClientObject(settings).pool_manager, settings.host, self._pool_size)
        except ConfigException as error:
            raise Unavailable(f"no cluster is configured: {str(error).splitlines()[0]}") from None
        except Exception as error:
            # The text of a parser's error may quote the file, and so a token.
            raise Unavailable(f"the kubeconfig cannot be read ({type(error).__name__})") from None
        self.host: str = settings.host
        self._settings = settings
        self._wire = wire
        self._token: tuple[float, str] = -TOKEN_SECONDS, ""

    def _load(self, settings: Any) -> str:
        in_pod = "KUBERNETES_SERVICE_HOST" in os.environ and (self._account_folder / "token").exists()
        if in_pod and not self._kubeconfig and not self._context:
            token, authority = self._account_folder / "token", self._account_folder / "ca.crt"
            incluster_config.InClusterConfigLoader(str(token), str(authority)).load_and_set(settings)
            # A proxy in the pod's environment must never stand between us and our own API server.
            settings.proxy = None
            namespace = self._account_folder / "namespace"
            return namespace.read_text().strip() if namespace.exists() else "default"
        path = self._kubeconfig or "~/.kube/config"
        merged = kube_config.KubeConfigMerger(path).config
        if merged is None:
            raise ConfigException(f"{path} does not exist; set KUBECONFIG or --kubeconfig")
        loader = kube_config.KubeConfigLoader(merged, active_context=self._context, config_base_path=None)
        loader.load_and_set(settings)
        return str(loader.current_context["context"].get("namespace") or "default")

    def send(
        self, method: str, url: str, headers: dict[str, str], body: bytes | None, timeout: float
    ) -> AbstractContextManager[Response]:
        token = self._authorization()
        return self._wire.exchange(
            method, url, {**headers, "Authorization": token} if token else headers, body, timeout
        )

    def _authorization(self) -> str:
        asked_at, token = self._token
        if (now := time.monotonic()) - asked_at >= TOKEN_SECONDS:
            try:
                # This runs the client's hook that renews an expiring token, which is too slow for every request.
                token = self._settings.get_api_key_with_prefix("BearerToken", alias="authorization") or ""
            except Exception as error:
                raise Unavailable(f"the credentials cannot be renewed ({type(error).__name__})") from None
            if not fits_a_header(token := token.strip()):
                raise Unavailable("the token holds a line break, or another character that no token has")
            self._token = now, token
        return token


def describe_failure(error: BaseException) -> str:
    while cause := error.__cause__ if error.__suppress_context__ else error.__context__:
        if isinstance(error, http.client.IncompleteRead):
            break
        error = cause
    if isinstance(error, http.client.IncompleteRead):
        return "the connection closed"
    return getattr(error, "strerror", None) or str(error) or type(error).__name__
