"""Finds the tokens in a target's `data` or `spec`, without the product's parsers. Damage gives unknown tokens."""

import base64
import json
import re
from urllib.parse import unquote_to_bytes

import yaml

PROXY_KEYS = ("HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY")
_CERTIFICATE = re.compile(r"-----BEGIN CERTIFICATE-----([^-]*)-----END CERTIFICATE-----")
_ANCHOR = "/etc/pki/ca-trust/source/anchors/openshift-config-user-ca-bundle.crt"


def in_secret(read):
    return lambda data: read({key: base64.b64decode(value).decode() for key, value in data.items()})


def pairs(data):
    return {f"{key}={value}" for key, value in data.items()}


def certificates(text):
    return {"".join(body.split()) for body in _CERTIFICATE.findall(text)}


def bundle(data):
    return certificates(data.get("ca-bundle.crt", ""))


def bundle_alone(data):
    return bundle(data) | data.keys() - {"ca-bundle.crt"}


def proxy_keys(data):
    return _proxy_hosts(data, [*PROXY_KEYS, *map(str.lower, PROXY_KEYS)])


def node_proxy(spec):
    text = _files(spec).get("/etc/unstale/proxy.env", "")
    return _proxy_hosts(dict(re.findall(r"(?m)^(\w+)=(.*)$", text)), PROXY_KEYS)


def node_trust(data):
    files = _files(_load(data["config"])["spec"])
    return certificates(files.get(_ANCHOR, "")) | data.keys() - {"config"}


def listed_configs(spec):
    return {",".join(entry["name"] for entry in spec.get("config", ()))}


def kubeconfig(data):
    """Its server, and the UID of the account that its token was issued to."""
    config = _load(data["value"])
    claims = json.loads(base64.urlsafe_b64decode(config["users"][0]["user"]["token"].split(".")[1] + "=="))
    account = claims["kubernetes.io/serviceaccount/service-account.uid"]
    return {config["clusters"][0]["cluster"]["server"], account} | data.keys() - {"value"}


def _proxy_hosts(variables, names):
    found = (re.findall(r"v\d+\.soak\.test", variables.get(name, "")) or [f"no {name}"] for name in names)
    return {host for hosts in found for host in hosts}


def _files(spec):
    files = {}
    for file in spec["config"]["storage"]["files"]:
        head, _, payload = file["contents"]["source"].partition(",")
        decode = base64.b64decode if head.endswith(";base64") else unquote_to_bytes
        files[file["path"]] = decode(payload).decode()
    return files


def _load(text):
    return yaml.load(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader))
