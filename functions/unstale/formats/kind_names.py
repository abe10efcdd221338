"""Kinds as people write them in a setting, before any cluster is asked about them."""

import re
from contextlib import suppress
from typing import NamedTuple

from unstale.formats.values import parse_list, shown
from unstale.model.errors import BadValue
from unstale.model.kinds import Kind, kind_named
from unstale.model.refs import is_dns_label, is_dns_subdomain

_VERSION = re.compile(r"v[0-9]+(?:(?:alpha|beta)[0-9]+)?")
_PATH = re.compile(r"\.?(metadata\.annotations|spec(?:\.[A-Za-z][A-Za-z0-9]*)+)")
TEMPLATE_ANNOTATIONS = ("spec", "template", "metadata", "annotations")


class KindName(NamedTuple):
    group: str
    # Singular or plural, in lower case.
    name: str
    # For a workload: the annotations that make its operator restart it.
    path: tuple[str, ...] = ()

    def names(self, kind: Kind) -> bool:
        return self.group == kind.group and self.name in (kind.name.lower(), kind.plural)

    def __str__(self) -> str:
        return f"{self.name}.{self.group}" if self.group else self.name


def parse_kind_names(text: str) -> tuple[KindName, ...]:
    """`services`, `Kafka.kafka.strimzi.io` or `kafka.strimzi.io/v1/Kafka`. A version is ignored."""
    items = parse_list(text.lower())
    return () if items == ["none"] else tuple(dict.fromkeys(map(_kind_name, items)))


def parse_workload_kinds(text: str) -> tuple[KindName, ...]:
    """Each is spelled as above, and may be followed by `=PATH`."""
    items = parse_list(re.sub(r"\s*=\s*", "=", text))
    return (
        () if [each.lower() for each in items] == ["none"] else tuple(dict.fromkeys(map(_with_path, items)))
    )


def _with_path(text: str) -> KindName:
    name, equals, path = text.partition("=")
    kind = _kind_name(name.lower())
    if "." not in kind.group or "." not in name:
        raise BadValue(
            f"{shown(name)} is not a custom resource with its group, such as clonesets.apps.kruise.io"
        )
    if not equals:
        return kind._replace(path=TEMPLATE_ANNOTATIONS)
    if not (match := _PATH.fullmatch(path)):
        raise BadValue(
            f"{shown(path)} is neither metadata.annotations nor a path such as spec.podAnnotations"
        )
    return kind._replace(path=tuple(match[1].split(".")))


def _kind_name(text: str) -> KindName:
    if "/" in text:
        *parts, name = text.split("/")
    else:
        name, *parts = text.split(".", 2)
    group = ".".join(part for part in parts if not _VERSION.fullmatch(part))
    if not is_dns_label(name) or name == "all" or (group and not is_dns_subdomain(group)):
        raise BadValue(f"{shown(text)} is not a kind such as services or kafkas.kafka.strimzi.io")
    # The kinds that Unstale knows need no group. Any other without one is of the core group.
    with suppress(BadValue):
        if not parts:
            known = kind_named(name)
            return KindName(known.group, known.plural)
    return KindName(group, name)
