"""`make chart`: copies the manifests into the Helm chart, with what follows from the functions' declarations.

A chart can read only its own folder. Its templates choose among these copies and apply the values to them, so an
object is written once, for kustomize, and a test fails until the chart has followed.
"""

import json
import os
import shutil
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import product
from pathlib import Path

import yaml

from unstale.handlers import REGISTRY
from unstale.local.accounts import FUNCTIONS_ACCOUNT
from unstale.model.needs import ENGINE_NEEDS, Need

# Each is an API group, a resource and a verb.
Rights = set[tuple[str, ...]]

ROOT = Path(__file__).resolve().parents[1]
CHART = ROOT / "charts/unstale"
BASES = ("standalone", "knative", "knative/monitoring", "eventsources/*")
# What these do with patches, the templates do with values.
IN_TEMPLATES = ("knative/components/image", "knative/components/namespaced")
_NAMESPACED_ROLES = [f"knative/components/namespaced/{name}.yaml" for name in ("roles", "hosted-trust")]
_UNDERSTOOD = {"apiVersion", "kind", "labels", "resources", "components", "configurations", "transformers"}


def generated_files() -> dict[Path, str]:
    folders = [*_folders(*BASES), *_folders("knative/components/*", "eventsources/*/components/*")]
    files = {folder: [*_resources(folder)] for folder in folders if folder not in IN_TEMPLATES}
    components = sorted(
        {Path(folder).name for folder in folders if "/components/" in folder} - {"image", "crds"}
    )
    copied = {file for each in files.values() for file in each}
    index = {
        "files": files,
        "onlyFor": {
            name: _functions_needing(granted)
            for name, granted in _roles(copied)
            if not granted <= _declared(ENGINE_NEEDS)
        },
        "detectedBy": {name: kinds for name in components if (kinds := _optional_kinds(name, files))},
    }
    schema = json.loads((CHART / "values.schema.json").read_text())
    schema["properties"]["components"]["propertyNames"] = {"enum": components}
    schema["properties"]["policy"]["propertyNames"] = {"enum": sorted(REGISTRY.policy_keys)}
    return {
        **{CHART / "manifests" / file: (ROOT / file).read_text() for file in (*copied, *_NAMESPACED_ROLES)},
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


def _roles(files: Iterable[str]) -> Iterator[tuple[str, Rights]]:
    """The name and the rights of each role that these files bind to the functions' account."""
    objects = [each for file in files for each in yaml.load_all((ROOT / file).read_text(), yaml.CSafeLoader)]
    granted: dict[str, Rights] = defaultdict(set)
    for each in objects:
        for rule in each.get("rules", ()):
            granted[each["metadata"]["name"]].update(
                product(rule["apiGroups"], rule["resources"], rule["verbs"])
            )
    for each in objects:
        if any(subject["name"] == FUNCTIONS_ACCOUNT for subject in each.get("subjects", ())):
            yield each["roleRef"]["name"], granted[each["roleRef"]["name"]]


def _declared(needs: Iterable[Need]) -> Rights:
    return {(need.kind.group, need.resource, verb) for need in needs for verb in need.verbs}


def _functions_needing(granted: Rights) -> list[str]:
    """Those that declare all of a role's rights, or failing that, one on its optional kinds."""
    declared = {handler.name: _declared(handler.needs) for handler in REGISTRY}
    whole = [name for name, rights in declared.items() if granted <= rights]
    return whole or [
        name for name, rights in declared.items() if any(group for group, *_ in granted & rights)
    ]


def _optional_kinds(component: str, files: dict[str, list[str]]) -> list[str]:
    """Other projects' kinds whose presence turns this component on. None does for one that must be chosen."""
    if any(need.component == component for need in REGISTRY.needs()):
        return []
    roles = _roles(files.get(f"knative/components/{component}", ()))
    granted = {right[:2] for _, rights in roles for right in rights if right[0] != "unstale.dev"}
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
