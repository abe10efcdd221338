"""Runs a kubeconfig's `exec` plugin.

The Kubernetes client hides a plugin's prompts unless the output is a terminal, and goes on anonymously if it fails.
"""

import base64
import math
import os
import subprocess
import time
from datetime import datetime

import orjson

from unstale.cluster.credentials import Credential, checked_header
from unstale.cluster.kubeconfig_files import Section
from unstale.cluster.transport import Tls
from unstale.model.objects import Json, dig

# A plugin may open a browser, so the retries of one refused request must not each run it.
RERUN_SECONDS = 10
_V1, _V1_BETA = "client.authentication.k8s.io/v1", "client.authentication.k8s.io/v1beta1"
_MODES = ("Never", "IfAvailable", "Always")


class ExecPlugin:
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
            token, certificate, key, expiry = (
                answer["status"].get(name) or ""
                for name in ("token", "clientCertificateData", "clientKeyData", "expirationTimestamp")
            )
            credential = Credential(
                checked_header(f"Bearer {token.strip()}", self._plugin, "command") if token else "",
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
