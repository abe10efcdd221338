"""What Kubernetes accepts as a name, a label key and a label value."""

import re

_DNS_LABEL = r"[a-z0-9](?:[-a-z0-9]*[a-z0-9])?"
_DNS_SUBDOMAIN = re.compile(rf"{_DNS_LABEL}(?:\.{_DNS_LABEL})*")
# `namespace/name`, for stored references.
OBJECT_PATH = rf"(?=[^/]{{1,63}}/.{{1,253}}\Z){_DNS_LABEL}/{_DNS_SUBDOMAIN.pattern}"
_LABEL_NAME = re.compile(r"[A-Za-z0-9](?:[-A-Za-z0-9_.]*[A-Za-z0-9])?")


def is_dns_subdomain(text: str) -> bool:
    """The rule for the names of most objects."""
    return len(text) <= 253 and _DNS_SUBDOMAIN.fullmatch(text) is not None


def is_dns_label(text: str) -> bool:
    """The rule for the name of a namespace."""
    return len(text) <= 63 and "." not in text and is_dns_subdomain(text)


def is_label_value(text: str) -> bool:
    return not text or (len(text) <= 63 and _LABEL_NAME.fullmatch(text) is not None)


def is_label_key(text: str) -> bool:
    prefix, slash, name = text.rpartition("/")
    return bool(name) and is_label_value(name) and (not slash or is_dns_subdomain(prefix))
