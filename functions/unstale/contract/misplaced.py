"""Finds our labels and annotations where they have no effect, and says where they belong."""

import difflib
from collections.abc import Iterable, Iterator

from unstale.contract.handler import Handler
from unstale.contract.modes import mode_problem
from unstale.model import marks
from unstale.model.kinds import SECRET, Kind
from unstale.model.objects import Json, KubeObject, dig

MAX_PROBLEMS = 5
# These count on any object, as a label or as an annotation.
_ANYWHERE = (marks.PAUSED, marks.MODE)
_FIELDS = {"labels": "label", "annotations": "annotation"}
# Under `spec`, as managed fields spell them.
_TEMPLATES = (("f:template",), ("f:jobTemplate",), ("f:jobTemplate", "f:spec", "f:template"))


class KnownKeys:
    """Where each key that the functions declare has an effect."""

    def __init__(self, handlers: Iterable[Handler], records: Iterable[str]) -> None:
        self._kinds: dict[str, dict[str, tuple[Kind, ...]]] = {
            "labels": {marks.NOTIFY: (SECRET,)},
            "annotations": {},
        }
        self._beside: dict[str, tuple[str, ...]] = {}
        self._records = frozenset(records)
        for handler in handlers:
            self._kinds["labels"] |= {**handler.opt_in, **handler.labels}
            for key, kinds in handler.annotations.items():
                self._kinds["annotations"][key] = (*self._kinds["annotations"].get(key, ()), *kinds)
            for label, options in handler.options.items():
                self._beside |= {key: (*self._beside.get(key, ()), label) for key in options}

    def misplaced(self, found: KubeObject) -> str | None:
        """The metadata is enough, since the managed fields name the keys of a pod template."""
        problems = [
            self._problem(found, field, key) for field in _FIELDS for key in found.at("metadata", field) or ()
        ]
        distinct = {*problems, *self._in_templates(found), mode_problem(found)}
        return "; ".join(sorted(filter(None, distinct))[:MAX_PROBLEMS]) or None

    def _problem(self, found: KubeObject, field: str, key: str) -> str | None:
        if key in _ANYWHERE or key in self._records:
            return None
        what, kinds = f"{_FIELDS[field]} {key}", self._kinds_for(field, key)
        if not kinds:
            if self._kinds_for("annotations" if field == "labels" else "labels", key):
                return (
                    f"{what} has no effect: it must be {'an annotation' if field == 'labels' else 'a label'}"
                )
            return f"{what} is unknown{self._guess(key)}" if key.startswith(marks.PREFIX) else None
        if found.ref.kind not in kinds:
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
        for field, noun in _FIELDS.items():
            keys = {key.removeprefix("f:") for each in templates for key in dig(each, f"f:{field}") or ()}
            # Charts put their common labels in both places.
            for key in keys - set(found.at("metadata", field) or ()) - self._records:
                kinds = self._kinds_for("labels", key) or self._kinds_for("annotations", key)
                own = key in _ANYWHERE or found.ref.kind in kinds
                if own or kinds:
                    place = (
                        f"in the {found.ref.kind.name}'s own metadata" if own else f"on a {_either(kinds)}"
                    )
                    yield f"{noun} {key} has no effect in the template: it belongs {place}"

    def _kinds_for(self, field: str, key: str) -> tuple[Kind, ...]:
        return self._kinds[field].get(key) or self._kinds[field].get(_prefix(key), ())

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
