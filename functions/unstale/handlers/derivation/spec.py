"""The function's labels and settings, and a Derivation as a plain value.

The CRD's schema checks much of this too, but `unstale render` has no API server.
"""

# Nested functions would otherwise evaluate their annotations at each call.
from __future__ import annotations

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial

from msgspec import Struct

from unstale.contract.policy import Setting
from unstale.formats.documents import Fields
from unstale.formats.kind_names import KindName, parse_kind_names
from unstale.formats.selectors import Selector, selector_from_object
from unstale.formats.templates.jobs import MAX_TEMPLATE_BYTES
from unstale.formats.values import shown, trim
from unstale.model import marks
from unstale.model.digests import digest
from unstale.model.errors import BadValue
from unstale.model.kinds import DATA_KINDS, SECRET, Kind, kind_of
from unstale.model.marks import PREFIX
from unstale.model.objects import TOKEN_TYPE, Json, KubeObject
from unstale.model.refs import Ref, check_key, check_name, check_path_segment, is_label_key, is_label_value

NAME = "derivation"

# Users write this.
ACCEPT_DERIVATION = marks.ACCEPT_DERIVATION

# Unstale writes these. By the label, a Derivation that has changed or gone finds its former target.
DERIVED_BY = marks.DERIVED_BY
DERIVED_KEYS = PREFIX + "derived-keys"
KEEP = PREFIX + "keep"
RECEIPT = PREFIX + "derived-from"
RECORDS = (DERIVED_BY, DERIVED_KEYS, KEEP, RECEIPT)

INPUT_KINDS: Setting[tuple[KindName, ...]] = Setting("input-kinds", parse_kind_names, (), names_kinds=True)

# It can hold a copy of anything, so it is dropped from all that Unstale reads.
LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
MAX_INPUTS = 32
MAX_KEYS = 64
_INPUT_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_]{0,62}")
_API_VERSION = re.compile(r"(?:[a-z0-9][-a-z0-9.]{0,252}/)?[a-z][a-z0-9]{0,62}")
_KIND_NAME = re.compile(r"[A-Za-z][-A-Za-z0-9]{0,62}")
_KEYWORDS = ("and", "or", "not", "in", "is", "if", "else", "loop", "self", "super", "caller")
_RESERVED_NAMES = {*_KEYWORDS, "true", "false", "none", "True", "False", "None", "null", "derivation"}
# The engine refuses the marks of other functions. A target that held its own writes could never be released.
_FORBIDDEN_MARKS = (marks.MANAGED, marks.OWNER, marks.PAUSED, marks.MODE, *RECORDS)


def label_of(derivation: Ref) -> str:
    """A name may be longer than a label's value."""
    return digest(derivation.name)


@dataclass(frozen=True)
class Input:
    # What templates call it.
    alias: str
    # As it was written. It has no plural, since only the cluster knows whether it is served.
    kind: Kind
    # Exactly one of these two is set.
    name: str
    selector: Selector | None
    optional: bool

    @cached_property
    def data_kind(self) -> Kind | None:
        """ConfigMap or Secret, or None for an input that is a whole object."""
        return next(filter(self.is_of, DATA_KINDS), None)

    def is_of(self, kind: Kind) -> bool:
        return (self.kind.group, self.kind.name.lower()) == (kind.group, kind.name.lower())

    def takes(self, ref: Ref, labels: Mapping[str, str]) -> bool:
        """For an object in the Derivation's namespace, or in none."""
        if not self.is_of(ref.kind):
            return False
        return self.selector.matches(labels) if self.selector else self.name == ref.name


class Target(Struct, frozen=True):
    ref: Ref
    # Empty for a ConfigMap.
    type: str
    labels: Mapping[str, str]
    annotations: Mapping[str, str]


class Derivation(Struct, frozen=True):
    ref: Ref
    inputs: tuple[Input, ...]
    target: Target
    data: Mapping[str, str]
    data_from: str
    keep: bool


def read_derivation(found: KubeObject) -> Derivation:
    """Raises BadValue, which names the field."""
    return found.once("derivation", lambda: _derivation(found.ref, found.body))


def target_of(found: KubeObject) -> Ref | None:
    """The target that a Derivation names, however wrong the rest of it is."""

    def read() -> Ref | None:
        kind, name = _data_kind(found.at("spec", "target", "kind")), found.at("spec", "target", "name")
        with suppress(BadValue, TypeError):
            return Ref(kind, found.ref.namespace, name or found.ref.name) if kind else None
        return None

    return found.once("target", read)


def _derivation(ref: Ref, body: Json) -> Derivation:
    spec = Fields(body.get("spec"), "spec", ("inputs", "target", "data", "dataFrom", "keep"))
    inputs, data = spec.map("inputs"), spec.map("data")
    if len(inputs.values) > MAX_INPUTS or len(data.values) > MAX_KEYS:
        raise BadValue(f"spec: has more than {MAX_INPUTS} inputs or {MAX_KEYS} templates")
    if not data.values and not spec.text("dataFrom"):
        raise BadValue("spec: needs data or dataFrom")
    return Derivation(
        ref,
        tuple(_input(inputs, alias) for alias in sorted(inputs.values)),
        _target(ref, spec.map("target", ("kind", "name", "type", "labels", "annotations"))),
        {data.parsed(key, check_key, key): _template(data, key) for key in sorted(data.values)},
        _template(spec, "dataFrom"),
        spec.flag("keep"),
    )


def _template(fields: Fields, key: str) -> str:
    if len((source := fields.text(key)).encode()) > MAX_TEMPLATE_BYTES:
        raise fields.error(key, f"the template is larger than {MAX_TEMPLATE_BYTES >> 10} KiB")
    return source


def _input(inputs: Fields, alias: str) -> Input:
    if not _INPUT_NAME.fullmatch(alias):
        raise inputs.error(alias, "an input's name is a letter, then letters, digits and underscores")
    if alias in _RESERVED_NAMES:
        raise inputs.error(alias, "this word already has a meaning in templates")
    fields = inputs.map(alias, ("apiVersion", "kind", "name", "selector", "optional"))
    api_version, kind, name = (trim(fields.text(key)) for key in ("apiVersion", "kind", "name"))
    if not _KIND_NAME.fullmatch(kind):
        raise fields.error("kind", "must name a kind, such as ConfigMap")
    if not api_version and not _data_kind(kind):
        raise fields.error("apiVersion", "is needed for any kind but ConfigMap and Secret")
    if api_version and not _API_VERSION.fullmatch(api_version):
        raise fields.error("apiVersion", "must look like v1 or example.com/v1")
    if bool(name) == ("selector" in fields.values):
        raise inputs.error(alias, "needs either a name or a selector")
    selector = None if name else fields.parsed("selector", selector_from_object, fields.values["selector"])
    if selector and not selector.requirements:
        raise fields.error("selector", "is empty, which would select everything")
    known = kind_of(api_version, kind)
    if name and known:
        fields.parsed("name", partial(Ref, known, "default" if known.namespaced else ""), name)
    elif name:
        fields.parsed("name", check_path_segment, name)
    group, _, version = (api_version or "v1").rpartition("/")
    return Input(alias, Kind(group, kind, version, ""), name, selector, fields.flag("optional"))


def _target(derivation: Ref, fields: Fields) -> Target:
    if not (kind := _data_kind(fields.text("kind"))):
        raise fields.error("kind", "must be ConfigMap or Secret")
    name = fields.parsed("name", check_name, fields.text("name") or derivation.name)
    secret_type = trim(fields.text("type"))
    if secret_type and kind != SECRET:
        raise fields.error("type", "only a Secret has a type")
    if secret_type == TOKEN_TYPE:
        raise fields.error("type", "a service-account token cannot be a target")
    labels, annotations = _metadata(fields, "labels"), _metadata(fields, "annotations")
    secret_type = secret_type or ("Opaque" if kind == SECRET else "")
    return Target(Ref(kind, derivation.namespace, name), secret_type, labels, annotations)


def _metadata(target: Fields, part: str) -> dict[str, str]:
    fields = target.map(part)
    for key in fields.values:
        if not is_label_key(key):
            raise fields.error(key, "is not a valid key")
        if key == LAST_APPLIED or key in _FORBIDDEN_MARKS:
            raise fields.error(key, "a Derivation cannot set this on its target")
        if part == "labels" and not is_label_value(value := fields.text(key)):
            raise fields.error(key, f"{shown(value)} is not a label value; labels are no templates")
    return fields.texts()


def _data_kind(name: object) -> Kind | None:
    return next((kind for kind in DATA_KINDS if kind.name.lower() == trim(str(name)).lower()), None)
