"""What proves who we are, and the kinds of it that the Kubernetes client supplies.

The client is imported when it is first asked, since that takes 0.3 s and 20 MB. Neither the master process of `serve`
nor a command whose user has a certificate or a plugin ever asks it.
"""

import math
import time
from dataclasses import dataclass, field
from pathlib import Path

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


def static_entry(user: Section) -> tuple[dict[str, str], float]:
    """A token, the token in a file, or a name and password, as a kubeconfig spells them, and when they expire."""
    key, token, expires = "token", user.text("token"), math.inf
    if user.text("tokenFile") and (not token.strip() or user.path("tokenFile").is_file()):
        key, expires = "tokenFile", time.time() + TOKEN_FILE_SECONDS
        token = user.file_content(key).decode("latin-1")
    elif user.text("username") or user.text("password"):
        return {name: user.text(name) for name in ("username", "password")}, expires
    if not (token := checked_header(token, user, key)):
        raise user.error("the token is empty", key)
    return {"token": token}, expires


def static_credential(user: Section) -> Credential:
    from kubernetes.client import Configuration
    from kubernetes.config import load_kube_config_from_dict

    entry, expires = static_entry(user)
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
    token = checked_header(settings.get_api_key_with_prefix("BearerToken"), Section(folder / "token", 1), "")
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
    checked_header(files["token"].decode("latin-1"), Section(folder / "token", 1), "")
    return files["ca.crt"]


def _unusable(folder: Path, cause: object) -> BadAccess:
    return BadAccess(f"the pod's service account in {folder} cannot be used: {cause}")
