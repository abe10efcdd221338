"""`make chart`: writes all that follows from the functions' declarations, the chart and the version."""

import json
import re
import shutil
import tempfile
import tomllib
from pathlib import Path

import yaml

from charts.kustomizations import HEADER, rendered_files, with_every_component_offered
from charts.policy_forms import forms_table
from charts.rights_table import rights_table
from charts.values import policy_table, schema, values_table
from unstale.model.objects import Json

ROOT = Path(__file__).resolve().parents[1]
CHART = "charts/unstale"
_KUSTOMIZATIONS = ("knative", "standalone", "eventsources/apiserversource", "eventsources/argo")
_FROM_FUNCTIONS = "# `make chart` writes this file from the functions' declarations.\n"


def generated_files() -> dict[Path, str]:
    table = rights_table()
    files = _chart_files(table) | _versioned_files()
    with tempfile.TemporaryDirectory() as folder:
        shutil.copytree(ROOT / CHART, Path(folder, CHART))
        _write({Path(folder, path): text for path, text in files.items()})
        rendered = rendered_files(Path(folder, CHART), table)
    for each in _KUSTOMIZATIONS:
        path = f"{each}/kustomization.yaml"
        files[path] = with_every_component_offered(_read(path), each, rendered)
    return {ROOT / path: text for path, text in (files | rendered).items()}


def leftovers(wanted: dict[Path, str]) -> list[Path]:
    """The files that were once generated, and no longer are."""
    found = (
        path for top in ("knative", "standalone", "eventsources") for path in (ROOT / top).rglob("*.yaml")
    )
    generated = [path for path in found if path.read_text().startswith(HEADER)]
    return [path for path in (*generated, *(ROOT / CHART).glob("files/*/*")) if path not in wanted]


def _chart_files(table: Json) -> dict[str, str]:
    values, readme = _read(f"{CHART}/values.yaml"), _read(f"{CHART}/README.md")
    for name, text in (("values", values_table(values)), ("policy", policy_table())):
        before, opening, rest = readme.partition(f"<!-- `make chart` writes the table of {name}. -->\n")
        readme = before + opening + text + re.sub(r"\A(\|.*\n)*", "", rest)
    # A chart can read only its own folder.
    crds = {
        f"crds/{path.name}": path
        for path in ROOT.glob("functions/unstale/crds/*")
        if path.stem != "kustomization"
    }
    crds["proxy-crd/proxies.yaml"] = ROOT / "knative/components/proxy-crd/crd.yaml"
    return {
        f"{CHART}/files/rights.yaml": _FROM_FUNCTIONS + _dump(table),
        f"{CHART}/files/policy-forms.yaml": _FROM_FUNCTIONS + _dump(forms_table()),
        f"{CHART}/values.schema.json": json.dumps(schema(values), indent=2) + "\n",
        f"{CHART}/README.md": readme,
        **{
            f"{CHART}/files/{name}": f"# `make chart` copies this from {path.relative_to(ROOT)}.\n{path.read_text()}"
            for name, path in crds.items()
        },
    }


def _versioned_files() -> dict[str, str]:
    version = tomllib.loads(_read("pyproject.toml"))["project"]["version"]
    places = {
        f"{CHART}/Chart.yaml": r"(?m)^(version: |appVersion: ).*",
        "knative/components/image/kustomization.yaml": "(newTag: ).*",
    }
    example = r"(example\.com/unstale:)[0-9]+\.[0-9]+\.[0-9]+"
    pages = (
        path
        for path in (ROOT / "README.md", *ROOT.glob("docs/**/*.md"))
        if re.search(example, path.read_text())
    )
    places |= {str(path.relative_to(ROOT)): example for path in pages}
    return {path: re.sub(pattern, rf"\g<1>{version}", _read(path)) for path, pattern in places.items()}


def _read(path: str) -> str:
    return (ROOT / path).read_text()


def _dump(table: Json) -> str:
    return yaml.safe_dump(table, sort_keys=False, default_flow_style=None, width=120)


def _write(files: dict[Path, str]) -> None:
    for path, text in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)


if __name__ == "__main__":
    everything = generated_files()
    for leftover in leftovers(everything):
        leftover.unlink()
    _write(everything)
