"""What the API server requires of the data in each type of Secret."""

import json
from collections.abc import Mapping

from unstale.model.errors import BadValue

# It needs all the keys of one of these groups.
_KEYS_FOR_TYPE: dict[str, list[tuple[str, ...]]] = {
    "kubernetes.io/tls": [("tls.crt", "tls.key")],
    "kubernetes.io/dockerconfigjson": [(".dockerconfigjson",)],
    "kubernetes.io/dockercfg": [(".dockercfg",)],
    "kubernetes.io/basic-auth": [("username",), ("password",)],
    "kubernetes.io/ssh-auth": [("ssh-privatekey",)],
}


def has_keys_for(secret_type: str, data: Mapping[str, bytes]) -> bool:
    return any(data.keys() >= set(group) for group in _KEYS_FOR_TYPE.get(secret_type, [()]))


def check_fits_type(secret_type: str, data: Mapping[str, bytes]) -> None:
    groups = _KEYS_FOR_TYPE.get(secret_type, [])
    is_empty_key = secret_type == "kubernetes.io/ssh-auth" and not data.get("ssh-privatekey")
    if is_empty_key or not has_keys_for(secret_type, data):
        raise BadValue(f"{secret_type} needs {' or '.join(' and '.join(group) for group in groups)}")
    for key in (".dockerconfigjson", ".dockercfg"):
        if groups == [(key,)] and not _is_json_map(data[key]):
            raise BadValue(f"{secret_type} needs a JSON object in {key}")


def _is_json_map(raw: bytes) -> bool:
    try:
        return isinstance(json.loads(raw.decode()), dict)
    except (ValueError, RecursionError):
        return False
