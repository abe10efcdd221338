"""`make chart`: copies the manifests into the Helm chart, with what follows from the functions' declarations.

A chart can read only its own folder. Its templates choose among these copies and apply the values to them, so an
object is written once, for kustomize, and a test fails until the chart has followed.
"""

import json
import os
import shutil
from collections.abc import Iterator
from itertools import product
from pathlib import Path

import yaml

from unstale.handlers import REGISTRY
from unstale.model.needs import ENGINE_NEEDS
from unstale.model.objects import Json

ROOT = Path(__file__).resolve().parents[1]
CHART = ROOT / "charts/unstale"
BASES = ("standalone", "knative", "knative/monitoring", "eventsources/*")
# What these do with patches, the templates do with values.
IN_TEMPLATES = ("knative/components/image", "knative/components/namespaced")
_NAMESPACED_ROLES = "knative/components/namespaced/roles.yaml"
_UNDERSTOOD = {"apiVersion", "kind", "labels", "resources", "components", "configurations", "transformers"}


def generated_files() -> dict[Path, str]:
    folders = [*_folders(*BASES), *_folders("knative/components/*", "eventsources/*/components/*")]
    files = {folder: [*_resources(folder)] for folder in folders if folder not in IN_TEMPLATES}
    components = sorted(
        {Path(folder).name for folder in folders if "/components/" in folder} - {"image", "crds"}
    )
    index = {
        "files": files,
        "onlyFor": {
            file: names for file in _resources("knative/rbac") if (names := _functions_needing(file))
        },
        "detectedBy": {name: kinds for name in components if (kinds := _optional_kinds(name, files))},
    }
    schema = json.loads((CHART / "values.schema.json").read_text())
    schema["properties"]["components"]["propertyNames"] = {"enum": components}
    schema["properties"]["policy"]["propertyNames"] = {"enum": sorted(REGISTRY._parsers)}
    copied = {_NAMESPACED_ROLES, *(file for each in files.values() for file in each)}
    return {
        **{CHART / "manifests" / file: (ROOT / file).read_text() for file in copied},
        CHART / "manifests/index.yaml": "# `make chart` writes this whole folder.\n" + yaml.safe_dump(index),
        CHART / "values.schema.json": json.dumps(schema, indent=2) + "\n",
    }


def _folders(*patterns: str) -> list[str]:
    found = (file for pattern in patterns for file in ROOT.glob(f"{pattern}/kustomization.yaml"))
    return sorted(file.parent.relative_to(ROOT).as_posix() for file in found)


def _resources(folder: str) -> Iterator[str]:
    kustomization = yaml.safe_load((ROOT / folder / "kustomization.yaml").read_text())
    if unknown := kustomization.keys() - _UNDERSTOOD:
        raise SystemExit(
            f"{folder} uses {', '.join(unknown)}: teach the templates, and add it to IN_TEMPLATES"
        )
    for each in kustomization.get("resources", ()):
        path = os.path.normpath(f"{folder}/{each}")
        yield from _resources(path) if (ROOT / path).is_dir() else [path]


def _rights(file: str) -> set[tuple[str, ...]]:
    """Each group, resource and verb of the file's roles."""
    objects: list[Json] = [*yaml.safe_load_all((ROOT / file).read_text())]
    rules = (rule for each in objects for rule in each.get("rules", ()))
    return {right for rule in rules for right in product(rule["apiGroups"], rule["resources"], rule["verbs"])}


def _functions_needing(file: str) -> list[str]:
    """Those that declare every right in the file. None if it is the engine's or the event source's."""
    granted = _rights(file)
    if granted <= {(need.kind.group, need.resource, verb) for need in ENGINE_NEEDS for verb in need.verbs}:
        return []
    return [
        handler.name
        for handler in REGISTRY
        if granted
        <= {(need.kind.group, need.resource, verb) for need in handler.needs for verb in need.verbs}
    ]


def _optional_kinds(component: str, files: dict[str, list[str]]) -> list[str]:
    """The kinds that the functions use wherever they are served, and that this component gives them rights on."""
    granted = {
        right[:2] for file in files.get(f"knative/components/{component}", ()) for right in _rights(file)
    }
    kinds = (need.kind for need in REGISTRY.needs() if need.kind.optional and not need.component)
    return sorted(
        {f"{kind.api_version}/{kind.name}" for kind in kinds if (kind.group, kind.plural) in granted}
    )


if __name__ == "__main__":
    wanted = generated_files()
    shutil.rmtree(CHART / "manifests", ignore_errors=True)
    for path, text in wanted.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
