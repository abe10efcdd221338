"""The labels and annotations of the functions, and where one of them has no effect."""

import difflib
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property

from msgspec import Struct

from unstale.contract.dependencies import Names, of_kinds
from unstale.contract.modes import mode_problem
from unstale.model import marks
from unstale.model.kinds import DEPLOYMENT, SECRET, Kind
from unstale.model.objects import Json, KubeObject, dig
from unstale.model.refs import is_label_key

MAX_PROBLEMS = 5
# These count on any object, as a label or as an annotation.
_ANYWHERE = (marks.PAUSED, marks.MODE)
_FIELDS = {"labels": "label", "annotations": "annotation"}
# Under `spec`, as managed fields spell them.
_TEMPLATES = (("f:template",), ("f:jobTemplate",), ("f:jobTemplate", "f:spec", "f:template"))


class Keys(Struct, frozen=True, dict=True):
    """Those of one function. A key that ends in `/` is a prefix."""

    # The labels that opt in, further labels, and the annotations that tune, each with the kinds on which it counts.
    opt_in: Mapping[str, tuple[Kind, ...]] = {}
    labels: Mapping[str, tuple[Kind, ...]] = {}
    annotations: Mapping[str, tuple[Kind, ...]] = {}
    # For a label: the annotations that are only read beside it.
    options: Mapping[str, tuple[str, ...]] = {}
    # Those in which the function keeps its records.
    records: tuple[str, ...] = ()
    # Records that it keeps in pod templates. On an object they are a controller's copy, as Knative makes.
    in_templates: tuple[str, ...] = ()
    # Annotations that users may keep too. Writing one is bookkeeping, and the engine never removes it.
    shared: tuple[str, ...] = ()
    # The record in which the engine lists the data keys of a `Put`, so as to remove those that the next leaves out.
    key_list: str = ""

    def opted_in(self, namespace: str) -> tuple[Names, ...]:
        return tuple(
            each for label, kinds in self.opt_in.items() for each in of_kinds(kinds, namespace, label)
        )

    def has_opt_in(self, found: KubeObject) -> bool:
        return any(label in found.labels and found.ref.kind in kinds for label, kinds in self.opt_in.items())

    def is_label(self, text: str) -> bool:
        return is_label_key(text) and (text in self.opt_in or _prefix(text) in self.labels)

    def is_record(self, key: str) -> bool:
        return key in self.records or _prefix(key) in self.records

    def are_on(self, found: KubeObject) -> bool:
        present = found.once(
            "keys",
            lambda: {each for key in (*found.labels, *found.annotations) for each in (key, _prefix(key))},
        )
        return not self._own.isdisjoint(present)

    @cached_property
    def _own(self) -> set[str]:
        # Any function may set the times at which it wants an event.
        declared = {*self.opt_in, *self.labels, *self.annotations, *self.records}
        return declared - {marks.DUE, marks.POLL_UNTIL, *self.in_templates}


class KnownKeys:
    """Where each key that the functions declare has an effect."""

    def __init__(self, declared: Iterable[Keys], records: Iterable[str]) -> None:
        self._kinds: dict[str, dict[str, tuple[Kind, ...]]] = {
            "labels": {marks.NOTIFY: (SECRET,)},
            "annotations": {},
        }
        self._beside: dict[str, tuple[str, ...]] = {}
        self._records = frozenset(records)
        for own in declared:
            self._kinds["labels"] |= {**own.opt_in, **own.labels}
            for key, kinds in own.annotations.items():
                self._kinds["annotations"][key] = (*self._kinds["annotations"].get(key, ()), *kinds)
            for label, options in own.options.items():
                self._beside |= {key: (*self._beside.get(key, ()), label) for key in options}
        self._prefixes = {marks.PREFIX, *(_prefix(key) for keys in self._kinds.values() for key in keys)}

    def misplaced(self, found: KubeObject) -> str | None:
        """The metadata is enough, since the managed fields name the keys of a pod template."""
        problems = [self._problem(found, part, key) for part in _FIELDS for key in self._ours(found, part)]
        distinct = {*problems, *self._in_templates(found), mode_problem(found)}
        return "; ".join(sorted(filter(None, distinct))[:MAX_PROBLEMS]) or None

    def _ours(self, found: KubeObject, part: str) -> list[str]:
        keys = (found.body["metadata"].get(part) or {}).keys() - self._records
        return [key for key in keys if _prefix(key) in self._prefixes and key not in _ANYWHERE]

    def _problem(self, found: KubeObject, part: str, key: str) -> str | None:
        what, kinds = f"{_FIELDS[part]} {key}", self._kinds_for(part, key)
        if not kinds:
            if self._kinds_for("annotations" if part == "labels" else "labels", key):
                return (
                    f"{what} has no effect: it must be {'an annotation' if part == 'labels' else 'a label'}"
                )
            return f"{what} is unknown{self._guess(key)}" if key.startswith(marks.PREFIX) else None
        # A foreign kind may be one that the policy lists as a workload.
        if (DEPLOYMENT if found.ref.kind.is_foreign else found.ref.kind) not in kinds:
            return f"{what} has no effect on a {found.ref.kind.name}: it belongs on a {_either(kinds)}"
        labels = self._beside.get(key, ())
        if labels and not any(name in labels or _prefix(name) in labels for name in found.labels):
            spelled = (f"{label}NAME" if label.endswith("/") else label for label in labels)
            return f"{what} has no effect here: it is only read beside the label {' or '.join(spelled)}"
        return None

    def _in_templates(self, found: KubeObject) -> Iterator[str]:
        # What a controller generates has its owner's keys in its template.
        if found.ref.kind.group == "" or found.at("metadata", "ownerReferences"):
            return
        templates = _template_metadata(found)
        for part, noun in _FIELDS.items():
            keys = {key.removeprefix("f:") for each in templates for key in dig(each, f"f:{part}") or ()}
            # Charts put their common labels in both places.
            for key in keys - set(found.at("metadata", part) or ()) - self._records:
                kinds = self._kinds_for("labels", key) or self._kinds_for("annotations", key)
                own = key in _ANYWHERE or found.ref.kind in kinds
                if own or kinds:
                    place = (
                        f"in the {found.ref.kind.name}'s own metadata" if own else f"on a {_either(kinds)}"
                    )
                    yield f"{noun} {key} has no effect in the template: it belongs {place}"

    def _kinds_for(self, part: str, key: str) -> tuple[Kind, ...]:
        return self._kinds[part].get(key) or self._kinds[part].get(_prefix(key), ())

    def _guess(self, key: str) -> str:
        known = {*self._kinds["labels"], *self._kinds["annotations"], *self._records, *_ANYWHERE}
        names = sorted(each.removeprefix(marks.PREFIX) for each in known if each.startswith(marks.PREFIX))
        close = difflib.get_close_matches(key.removeprefix(marks.PREFIX), names, n=1, cutoff=0.7)
        return f" (did you mean {marks.PREFIX}{close[0]}?)" if close else ""


def _template_metadata(found: KubeObject) -> list[Json]:
    """The fields that others wrote in the metadata of its templates."""
    theirs = (entry for entry in found.writes if entry.get("manager") != marks.FIELD_MANAGER)
    specs = filter(None, (dig(entry, "fieldsV1", "f:spec") for entry in theirs))
    return [each for spec in specs for path in _TEMPLATES if (each := dig(spec, *path, "f:metadata"))]


def _prefix(key: str) -> str:
    return f"{key.partition('/')[0]}/"


def _either(kinds: Iterable[Kind]) -> str:
    *most, last = dict.fromkeys(
        "Knative Service" if kind.group == "serving.knative.dev" else kind.name for kind in kinds
    )
    return f"{', '.join(most)} or {last}" if most else last
