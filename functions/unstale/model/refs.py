"""References to objects, and what Kubernetes accepts as their names and labels."""

import re
from functools import lru_cache

from msgspec import Struct

from unstale.model.errors import BadValue
from unstale.model.kinds import CLUSTER_TRUST_BUNDLE, KINDS, NAMESPACE, Kind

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


_DATA_KEY = re.compile(r"(?!\.\.|\.$)[-._a-zA-Z0-9]{1,253}")
# Other kinds have rules of their own, as the RoleBinding `system:nodes` and the bundle `example.com:corp` show.
_DNS_NAMED = frozenset(KINDS) - {CLUSTER_TRUST_BUNDLE}


@lru_cache(maxsize=512)
def check_namespace(name: str) -> str:
    if not is_dns_label(name):
        raise BadValue(f"{name[:70]!r} is not a valid namespace name")
    return name


def check_name(name: str) -> str:
    if not is_dns_subdomain(name):
        raise BadValue(f"{name[:70]!r} is not a valid object name")
    return name


def check_path_segment(name: str) -> str:
    """The one rule that holds for the names of every kind."""
    if name in ("", ".", "..") or "/" in name or "%" in name:
        raise BadValue(f"{name[:70]!r} is not a valid object name")
    return name


def check_key(key: str) -> str:
    if not _DATA_KEY.fullmatch(key):
        raise BadValue(f"{key[:70]!r} is not a valid data key")
    return key


class Ref(Struct, frozen=True, order=True, cache_hash=True):
    """Names one object. Its name is always a single segment of an API path."""

    kind: Kind
    namespace: str
    name: str

    def __post_init__(self) -> None:
        if self.kind == NAMESPACE:
            check_namespace(self.name)
        elif self.kind in _DNS_NAMED:
            check_name(self.name)
        else:
            check_path_segment(self.name)
        if self.kind.namespaced and not self.namespace:
            raise BadValue(f"a {self.kind.name} needs a namespace")
        if self.kind.namespaced:
            check_namespace(self.namespace)
        elif self.namespace:
            raise BadValue(f"a {self.kind.name} has no namespace")

    @property
    def path(self) -> str:
        """`namespace/name`, or the name alone."""
        return f"{self.namespace}/{self.name}" if self.namespace else self.name

    @property
    def address(self) -> tuple[str, ...]:
        """The arguments by which kubectl and our own commands name it."""
        kind = f"{self.kind.name.lower()}.{self.kind.group}" if self.kind.optional else str(self.kind)
        return *(("-n", self.namespace) if self.namespace else ()), f"{kind}/{self.name}"

    def __str__(self) -> str:
        return f"{self.kind} {self.path}"


# Each target asks for the same few, several times.
@lru_cache(maxsize=512)
def namespace_ref(name: str) -> Ref:
    return Ref(NAMESPACE, "", name)
