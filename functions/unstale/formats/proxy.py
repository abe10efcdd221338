"""The cluster Proxy's three values: read, validated and completed as OpenShift's network operator does."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from unstale.formats.documents import dig_list, load_document
from unstale.formats.urls import is_ip_address, parse_url
from unstale.formats.values import require_one_line
from unstale.model.errors import BadValue
from unstale.model.objects import dig
from unstale.model.refs import is_dns_subdomain

MAX_VALUE_LENGTH = 100 * 1024
MAX_CONTROL_PLANE_REPLICAS = 99

_ALWAYS = frozenset({"127.0.0.1", "localhost", ".svc", ".cluster.local"})
_METADATA_ADDRESS = "169.254.169.254"
_AZURE_WIRE_SERVER = "168.63.129.16"
_CIDR = re.compile(r"([^/]+)/([0-9]{1,3})")
_ENTRY = re.compile(r"[!-+\--~]{1,2048}")  # Printable ASCII without spaces or commas.


@dataclass(frozen=True)
class ProxyValues:
    http: str = field(repr=False)
    https: str = field(repr=False)
    no_proxy: str

    @property
    def has_credentials(self) -> bool:
        """Any `@` counts, since a password may hold the characters that end a host name."""
        return "@" in self.http or "@" in self.https


_NO_PROXY_AT_ALL = ProxyValues("", "", "")


def proxy_values(section: Mapping[str, Any]) -> ProxyValues:
    """The values of a Proxy's `spec` or `status`, as they are."""
    if not isinstance(section, Mapping):
        raise BadValue("the Proxy's settings are not a map")
    http, https, no_proxy = (_text(section.get(key), key) for key in ("httpProxy", "httpsProxy", "noProxy"))
    return ProxyValues(http, https, no_proxy)


def _text(value: object, key: str) -> str:
    if value is None:
        return ""
    if not isinstance(value, str):
        raise BadValue(f"{key} is not a string")
    if len(value) > MAX_VALUE_LENGTH:
        raise BadValue(f"{key} is longer than {MAX_VALUE_LENGTH} characters")
    require_one_line(value, key)
    return value


def validate_spec(spec: ProxyValues) -> None:
    """The network operator's rules, except that a password may hold any printable character."""
    if spec.no_proxy and not (spec.http or spec.https):
        raise BadValue("noProxy is set, but neither httpProxy nor httpsProxy is")
    if spec.http:
        parse_url(spec.http, "httpProxy", ("http",))
    if spec.https:
        parse_url(spec.https, "httpsProxy", ("http", "https"))
    if _text(spec.no_proxy, "noProxy") in ("", "*"):
        return
    for position, item in enumerate(spec.no_proxy.split(","), start=1):
        if problem := _item_problem(item.strip()):
            raise BadValue(f"item {position} of noProxy {problem}")


def _item_problem(item: str) -> str | None:
    if not item:
        return "is empty"
    if "*" in item:
        return "has a *, which may only stand alone; write .example.com for subdomains"
    if is_dns_subdomain(item.removeprefix(".").removesuffix(".")) or is_ip_address(item) or _is_cidr(item):
        return None
    return "is not a lower-case DNS name, an IP address or a CIDR (a port or scheme is not allowed)"


def _is_cidr(text: str) -> bool:
    found = _CIDR.fullmatch(text)
    return found is not None and is_ip_address(found[1]) and int(found[2]) <= (128 if ":" in text else 32)


def _items(no_proxy: str) -> set[str]:
    return {item.strip() for item in no_proxy.split(",")} - {""}


def status_follows_spec(status: ProxyValues, spec: ProxyValues) -> bool:
    """Whether the operator could have computed this status from this spec.

    An item just removed from `noProxy` goes unnoticed, as it looks like one of the operator's own.
    """
    if spec == _NO_PROXY_AT_ALL or spec.no_proxy == "*":
        return status == spec
    same_urls = (status.http, status.https) == (spec.http, spec.https)
    return same_urls and _ALWAYS | _items(spec.no_proxy) <= _items(status.no_proxy)


def effective_proxy(
    spec: ProxyValues,
    *,
    install_config: str | None,
    infrastructure: dict[str, Any] | None,
    network: dict[str, Any] | None,
    api_addresses: Sequence[str],
) -> ProxyValues:
    """The spec with the cluster's own addresses added to `no_proxy`, from whichever objects exist."""
    validate_spec(spec)
    if spec == _NO_PROXY_AT_ALL or spec.no_proxy == "*":
        return spec
    install_text = install_config or ""
    install = load_document(install_text, "install-config") if install_text.strip() else {}
    status = dig(infrastructure, "status")
    sources = {
        "install-config": _machine_networks(install),
        "the Infrastructure": [*_control_plane(status, install), *_platform(dig(status, "platformStatus"))],
        "the Network": _cluster_networks(dig(network, "status")),
        # By address too, because some clients ignore CIDRs.
        "the API server's Service": api_addresses,
    }
    entries = _items(spec.no_proxy) | _ALWAYS
    for source, values in sources.items():
        entries.update(_entry(value, source) for value in values if value not in (None, ""))
    return replace(spec, no_proxy=_text(",".join(sorted(entries)), "NO_PROXY"))


def with_ipv6_loopback(values: ProxyValues) -> ProxyValues:
    """OpenShift's operator leaves `::1` out, so a client that calls `[::1]` would go through the proxy."""
    if values.no_proxy in ("", "*"):
        return values
    return replace(values, no_proxy=",".join(sorted(_items(values.no_proxy) | {"::1"})))


def _entry(value: object, source: str) -> str:
    if not isinstance(value, str) or not _ENTRY.fullmatch(value.strip()):
        raise BadValue(f"{source} holds an address that cannot go into NO_PROXY")
    return value.strip()


def _machine_networks(install: object) -> list[object]:
    cidrs = [dig(entry, "cidr") for entry in dig_list(install, "networking", "machineNetwork")]
    return [cidr for cidr in (dig(install, "networking", "machineCIDR"), *cidrs) if cidr != "0.0.0.0/0"]


def _cluster_networks(status: object) -> list[object]:
    pods = [dig(entry, "cidr") for entry in dig_list(status, "clusterNetwork")]
    return [*dig_list(status, "serviceNetwork"), *pods]


def _control_plane(status: object, install: object) -> Iterator[str]:
    what = "the Infrastructure's apiServerInternalURI"
    if uri := _text(dig(status, "apiServerInternalURI"), what).strip():
        yield parse_url(uri, what, ("https", "http")).host
    if dig(status, "controlPlaneTopology") == "External":
        yield ".hypershift.local"
    # Only clusters from before 2021 have this domain.
    if domain := _text(dig(status, "etcdDiscoveryDomain"), "the Infrastructure's etcdDiscoveryDomain"):
        replicas = dig(install, "controlPlane", "replicas") or "0"
        if replicas not in [str(count) for count in range(MAX_CONTROL_PLANE_REPLICAS + 1)]:
            raise BadValue(f"install-config's controlPlane.replicas is not 0 to {MAX_CONTROL_PLANE_REPLICAS}")
        yield from (f"etcd-{index}.{domain}" for index in range(int(replicas)))


def _platform(platform: object) -> Iterator[object]:
    kind = dig(platform, "type")
    if kind in ("AWS", "GCP", "Azure", "OpenStack"):
        yield _METADATA_ADDRESS
    if kind == "AWS" and (region := _text(dig(platform, "aws", "region"), "the Infrastructure's region")):
        yield ".ec2.internal" if region == "us-east-1" else f".{region}.compute.internal"
    if kind == "GCP":
        yield from ("metadata", "metadata.google.internal", "metadata.google.internal.")
    if kind == "Azure":
        cloud = dig(platform, "azure", "cloudName")
        if cloud != "AzurePublicCloud":
            yield _AZURE_WIRE_SERVER
        if cloud == "AzureStackCloud":
            yield dig(platform, "azure", "armEndpoint")
