"""Which proxy kubectl would use. Go's rules differ from libcurl's and from Python's, so they are spelt out."""

import ipaddress
import os
from contextlib import suppress
from urllib.parse import quote, unquote, urlsplit

from unstale.formats.urls import parse_url

_PORTS = {"http": 80, "https": 443, "socks5": 1080, "socks5h": 1080}


def proxy_from_environment(server: str) -> str:
    """Empty for none. Raises BadValue."""
    parts = urlsplit(server)
    name = f"{parts.scheme.upper()}_PROXY"
    proxy = _variable(name)
    if not proxy or is_exempt(
        parts.hostname or "", parts.port or _PORTS[parts.scheme], _variable("NO_PROXY")
    ):
        return ""
    return for_libcurl(proxy if "://" in proxy else f"http://{proxy}", name)


def for_libcurl(proxy: str, what: str) -> str:
    """The URL with all that Go would assume written out. Raises BadValue."""
    url = parse_url(proxy, what, tuple(_PORTS))
    userinfo, at, address = proxy.partition("://")[2].rpartition("@")
    login = ":".join(quote(unquote(part), safe="") for part in userinfo.split(":", 1))
    port = urlsplit(f"//{address}").port or _PORTS[url.scheme]
    host = f"[{url.host}]" if ":" in url.host else url.host
    # Go leaves it to a SOCKS proxy to look names up, which libcurl calls socks5h.
    return f"{'socks5h' if url.scheme == 'socks5' else url.scheme}://{login}{at}{host}:{port}"


def is_exempt(host: str, port: int, no_proxy: str) -> bool:
    entries = ["127.0.0.0/8", "::1", *no_proxy.lower().split(",")]
    return host == "localhost" or any(_matches(entry.strip(), host, port) for entry in entries)


def _matches(entry: str, host: str, port: int) -> bool:
    if entry == "*":
        return True
    name, colon, wanted_port = entry.rpartition(":")
    if not colon or (":" in name and not name.endswith("]")):
        name, wanted_port = entry, ""
    if not name or wanted_port not in ("", str(port)):
        return False
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        # With a leading dot, only subdomains match. Without, the name itself does too.
        name = name.removeprefix("*") if name.startswith("*.") else name
        return host.endswith(name) if name.startswith(".") else f".{host}".endswith(f".{name}")
    with suppress(ValueError):
        return address in ipaddress.ip_network(name.strip("[]"), strict=False)
    return False


def _variable(name: str) -> str:
    return (os.environ.get(name) or os.environ.get(name.lower(), "")).strip()
