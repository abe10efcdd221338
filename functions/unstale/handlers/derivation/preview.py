"""What Derivations would give, from objects that are in no cluster yet."""

import base64
from collections.abc import Callable, Iterable

from unstale.contract.inputs import refusing
from unstale.contract.plans import Refusal
from unstale.formats.selectors import Selector
from unstale.formats.templates.values import text_or_bytes
from unstale.handlers.derivation import rendering
from unstale.handlers.derivation.spec import Derivation, Input, read_derivation, target_of
from unstale.model.errors import BadValue
from unstale.model.kinds import DERIVATION, SECRET, Kind
from unstale.model.objects import Json, KubeObject
from unstale.model.outcomes import Reason
from unstale.model.refs import Ref

# Given an input in words, its kind and namespace, and its name or selector: the objects that the cluster has for it.
Ask = Callable[[str, Kind, str, str | Selector], list[KubeObject]]


class Preview:
    """Finds inputs among the other Derivations' targets, then in the files, then in the cluster."""

    def __init__(
        self, objects: Iterable[KubeObject], ask: Ask | None, is_record: Callable[[str], bool]
    ) -> None:
        self._objects = {each.ref: each for each in objects}
        self._ask, self._is_record = ask, is_record
        self.derivations = [each for each in self._objects.values() if each.ref.kind == DERIVATION]
        self._targets: dict[Ref, KubeObject] = {}

    def shown(self, found: KubeObject, show_secrets: bool) -> Json:
        """The target of this Derivation, as a manifest. Raises Refusal."""
        return _for_people(self._target(found), found, show_secrets)

    def _target(self, found: KubeObject, readers: tuple[Ref, ...] = ()) -> KubeObject:
        if found.ref in readers:
            raise Refusal(found.ref, Reason.CYCLE, "its target is among its own inputs, or among theirs")
        if found.ref not in self._targets:
            with refusing(found.ref):
                derivation = read_derivation(found)
                marks = [*derivation.target.labels, *derivation.target.annotations]
                for key in filter(self._is_record, marks):
                    raise BadValue(f"{key} is a mark that only Unstale may set")
            chain = (*readers, found.ref)
            inputs = {each.alias: self._find(derivation, each, chain) for each in derivation.inputs}
            data = rendering.run(derivation, rendering.job_of(derivation, inputs))
            self._targets[found.ref] = _target(derivation, data)
        return self._targets[found.ref]

    def _find(self, derivation: Derivation, wanted: Input, readers: tuple[Ref, ...]) -> list[KubeObject]:
        def takes(ref: Ref | None, labels: object) -> bool:
            here = ref is not None and ref.namespace in ("", derivation.ref.namespace)
            return bool(ref and here and wanted.takes(ref, labels if isinstance(labels, dict) else {}))

        given = [each for each in self._objects.values() if takes(each.ref, each.labels)]
        makers = [
            each for each in self.derivations if takes(target_of(each), each.at("spec", "target", "labels"))
        ]
        found = {each.ref: each for each in (*given, *(self._target(maker, readers) for maker in makers))}
        if found or self._ask is None:
            return [*found.values()]
        about, kind = f"{derivation.ref}: input {wanted.alias}", wanted.data_kind or wanted.kind
        return self._ask(about, kind, derivation.ref.namespace, wanted.selector or wanted.name)


def _target(derivation: Derivation, data: dict[str, bytes]) -> KubeObject:
    target = derivation.target
    metadata = {"name": target.ref.name, "namespace": target.ref.namespace}
    extras = {"labels": dict(target.labels), "annotations": dict(target.annotations)}
    body: Json = {"apiVersion": "v1", "kind": target.ref.kind.name, "metadata": _filled(metadata | extras)}
    field = "data" if target.ref.kind == SECRET else "binaryData"
    encoded = {key: base64.b64encode(raw).decode() for key, raw in data.items()}
    return KubeObject(target.ref, _filled(body | {"type": target.type, field: encoded}))


def _for_people(target: KubeObject, found: KubeObject, show_secrets: bool) -> Json:
    secret = target.ref.kind == SECRET
    text_field, binary_field = ("stringData", "data") if secret else ("data", "binaryData")
    head = {key: value for key, value in target.body.items() if key != binary_field}
    if secret and not show_secrets:
        # The name of a key from `dataFrom` may be a Secret's value too.
        named = [key for key in target.data if key in read_derivation(found).data]
        others = [f"(hidden {number + 1})" for number in range(len(target.data) - len(named))]
        # Not base64, so that applying this by mistake fails.
        return _filled(head | {"data": dict.fromkeys([*named, *others], "(hidden)")})
    text = {key: value for key, raw in target.data.items() if isinstance(value := text_or_bytes(raw), str)}
    binary = {key: value for key, value in target.body.get(binary_field, {}).items() if key not in text}
    return _filled(head | {text_field: text, binary_field: binary})


def _filled(fields: Json) -> Json:
    return {key: value for key, value in fields.items() if value}
