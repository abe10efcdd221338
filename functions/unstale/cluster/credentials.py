"""What proves who we are, and the kinds of it that the Kubernetes client supplies."""

import math
import time
from dataclasses import dataclass, field
from pathlib import Path

from kubernetes.client import Configuration
from kubernetes.config import ConfigException, load_kube_config_from_dict
from kubernetes.config.incluster_config import InClusterConfigLoader

from unstale.cluster.kubeconfig_files import BadAccess, Section

# How often a token's file is read again, as in client-go.
TOKEN_FILE_SECONDS = 60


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


def checked_header(value: str, section: Section, key: str) -> str:
    if not ((value := value.strip()).isascii() and value.isprintable()):
        raise section.error("the token holds a line break, or another character that no token has", key)
    return value


def static_credential(user: Section) -> Credential:
    """A token, the token in a file, or a name and password."""
    key, entry, expires = "token", {"token": user.text("token").strip()}, math.inf
    if user.text("tokenFile") and (not entry["token"] or user.path("tokenFile").is_file()):
        key, expires = "tokenFile", time.time() + TOKEN_FILE_SECONDS
        entry = {"token": user.file_content(key).decode("latin-1").strip()}
    elif user.text("username") or user.text("password"):
        key, entry = "username", {name: user.text(name) for name in ("username", "password")}
    # The client gets this one user and no more, so it has nothing to merge, run or write to disk.
    config = {
        "contexts": [{"name": "only", "context": {"cluster": "only", "user": "only"}}],
        "clusters": [{"name": "only", "cluster": {}}],
        "users": [{"name": "only", "user": entry}],
    }
    load_kube_config_from_dict(config, "only", settings := Configuration(), persist_config=False)
    if not (authorization := settings.get_api_key_with_prefix("BearerToken")):
        raise user.error("the token is empty", key)
    return Credential(checked_header(authorization, user, key), expires=expires)


def pod_account(folder: Path) -> tuple[str, Credential]:
    """The address of the pod's API server, and the token of its service account."""
    settings = Configuration()
    try:
        InClusterConfigLoader(str(folder / "token"), str(folder / "ca.crt")).load_and_set(settings)
    except (ConfigException, OSError) as error:
        raise BadAccess(f"the pod's service account in {folder} cannot be used: {error}") from None
    token = checked_header(settings.get_api_key_with_prefix("BearerToken"), Section(folder / "token", 1), "")
    return settings.host, Credential(token, expires=time.time() + TOKEN_FILE_SECONDS)
