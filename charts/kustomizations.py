"""`knative/`, `standalone/` and `eventsources/`: what Helm renders from the chart, sorted into files."""

import json
import re
import subprocess
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

import yaml

from charts.rights_table import COMPONENTS, RIGHTS
from tests.support.programs import HELM
from unstale.contract.rights import CRDS, SECRETS
from unstale.local.programs import find_programs
from unstale.model.marks import DEFAULT_HOME
from unstale.model.objects import Json

HEADER = "# `make chart` writes this file from charts/unstale.\n"
_HELMS_LABELS = re.compile(r"(?m)^ +(helm\.sh/chart|app\.kubernetes\.io/(instance|version|managed-by)): .*\n")
# The templates whose objects go into one file.
_FILES = {
    "serviceaccount": "knative/rbac/accounts",
    "serviceaccount-watch": "knative/rbac/accounts",
    "deployment": "standalone/functions",
    "service": "standalone/functions",
    "deployment-watch": "standalone/watch",
    "knative/service": "knative/service",
    "knative/broker": "knative/broker",
    "knative/trigger-changes": "knative/broker",
    "knative/trigger-sweeps": "knative/broker",
    "knative/containersource": "eventsources/watch/source",
    "knative/pingsource": "eventsources/apiserversource/sweep",
    "argo/serviceaccount": "eventsources/argo/account",
    "argo/eventbus": "eventsources/argo/bus",
    "argo/eventsource-sweep": "eventsources/argo/sweep",
    "argo/sensor-sweep": "eventsources/argo/sweep",
    "monitoring/dashboard": "knative/monitoring/dashboard",
    "monitoring/podmonitor": "knative/monitoring/pod-monitor",
    "monitoring/prometheusrule": "knative/monitoring/rules",
    "rbac/clusterrole-derivations-edit": "knative/components/crds/derivations",
    "rbac/clusterrole-derivations-view": "knative/components/crds/derivations",
    "rbac/clusterrole-reports-view": "knative/components/crds/freshnessreports",
    "rbac/role-heartbeat": "knative/components/crds/freshnessreports",
    "rbac/rolebinding-heartbeat": "knative/components/crds/freshnessreports",
}
_ORDER = ("ServiceAccount", "Deployment", "Broker", "EventSource")
_CRD_FILES = {CRDS: "../../../functions/unstale/crds", "proxy-crd": "crd.yaml"}
_OLDER = {"version": "1.36.0", "folder": "v1beta1"}


def rendered_files(chart: Path, table: Json) -> dict[str, str]:
    """By their paths in the repository."""
    files: dict[str, dict[str, Json]] = defaultdict(dict)
    on = dict.fromkeys({*COMPONENTS, SECRETS} - {CRDS}, True)
    common = {"components": on, "crds": {"install": False}, "kubeVersion": "1.37.0"}
    choices: list[Json] = [{"layout": "standalone", "monitoring": {"enabled": True}}, {"layout": "knative"}]
    for source in ("apiserversource", "argo"):
        choices += [
            {"layout": "knative", "eventSource": source} | v for v in ({}, {"kubeVersion": _OLDER["version"]})
        ]
    roles_only = {"components": on | {"namespaced": True}, "policy": {"only-namespaces": DEFAULT_HOME}}
    for values in (*choices, {"layout": "standalone", **roles_only}):
        for template, text in _render(chart, common | values):
            found = yaml.safe_load(text)
            if path := _path_of(
                template, found["metadata"]["name"].removeprefix("unstale").lstrip("-"), values, table
            ):
                if "/namespaced/" in path:
                    text = text.replace(f"\n  namespace: {DEFAULT_HOME}\n", "\n", 1)
                files[f"{path}.yaml"][text] = found
    written = {
        path: HEADER + _note(path) + "---\n".join(sorted(texts, key=lambda text: _place(texts[text])))
        for path, texts in files.items()
    }
    return written | dict(_component_files(written))


def _render(chart: Path, values: Json) -> Iterator[tuple[str, str]]:
    """Each object's template and text, without what only Helm needs."""
    command = [
        str(find_programs(HELM) / "helm"),
        "template",
        "unstale",
        str(chart),
        "-n",
        DEFAULT_HOME,
        "-f",
        "-",
    ]
    done = subprocess.run(command, input=json.dumps(values), capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(done.stderr)
    for document in re.split(r"(?m)^---\n", done.stdout)[1:]:
        origin, _, text = document.partition("\n")
        text = _HELMS_LABELS.sub("", text).replace(f'"{DEFAULT_HOME}"', DEFAULT_HOME)
        # The component `image` sets the tag.
        text = re.sub('image: "unstale:.*"', "image: unstale", text)
        yield origin.partition("/templates/")[2].removesuffix(".yaml"), text.strip() + "\n"


def _path_of(template: str, name: str, values: Json, table: Json) -> str | None:
    source = values.get("eventSource", "watch")
    if template == "rbac/roles":
        path = _path_of_role(next(role for role in table["roles"] if role["name"] == name))
    elif template == "rbac/roles-namespaced":
        path = f"knative/components/namespaced/{'roles' if name in ('', 'watch') else name}"
    elif template in ("knative/apiserversources", "argo/eventsources", "argo/sensors"):
        component = next(each["component"] for each in table["sources"][source] if each["name"] == name)
        own, usual = ("source", "core") if source == "argo" else ("sources", "sources")
        path = f"eventsources/{source}/" + (f"components/{component}/{own}" if component else usual)
    elif template == "networkpolicy":
        path = f"{values['layout']}/network-policy"
    elif template == "policy":
        return None
    else:
        path = _FILES[template]
    if values.get("kubeVersion") != _OLDER["version"]:
        return path
    folder, _, file = path.rpartition("/")
    changing = (
        f"eventsources/{source}/components/{n}" for kind, n in RIGHTS.watched.items() if kind.older_versions
    )
    return f"{folder}/{_OLDER['folder']}/{file}" if folder in changing else None


def _path_of_role(role: Json) -> str:
    component = role["component"]
    if role["account"] == "argo":
        return "eventsources/argo/" + (f"components/{component}/rbac" if component else "account")
    if component == CRDS:
        return f"knative/components/crds/{'freshnessreports' if role['name'] == 'reports' else 'derivations'}"
    return f"knative/components/{component}/rbac" if component else f"knative/rbac/{role['name']}"


def _place(found: Json) -> tuple[bool, str, str]:
    return found["kind"] not in _ORDER, found["metadata"]["name"], found["kind"]


def _note(path: str) -> str:
    applied = (
        f"# Apply it in each namespace that `only-namespaces` lists: kubectl apply -n NAMESPACE -f {path}\n"
    )
    return applied if "/namespaced/" in path else ""


def _component_files(paths: Iterable[str]) -> Iterator[tuple[str, str]]:
    folders = defaultdict(list)
    for folder, _, file in sorted(path.rpartition("/") for path in paths):
        folders[folder].append(file)
    for folder, files in folders.items():
        if folder == "knative/rbac":
            head = "# The files of a function that the policy turns off can be left out.\n"
            head += "apiVersion: kustomize.config.k8s.io/v1beta1\nkind: Kustomization\n"
        elif "/components/" in folder and not folder.endswith("/namespaced"):
            head = "apiVersion: kustomize.config.k8s.io/v1alpha1\nkind: Component\n"
        else:
            continue
        crds = filter(None, [_CRD_FILES.get(folder.removeprefix("knative/components/"))])
        listed = "".join(f"  - {each}\n" for each in (*crds, *files))
        yield f"{folder}/kustomization.yaml", f"{HEADER}{head}resources:\n{listed}"


def with_every_component_offered(text: str, folder: str, paths: Iterable[str]) -> str:
    """A kustomization that is kept by hand, with a line to uncomment for each new component."""
    owner, prefix = ("knative", "../knative/") if folder == "standalone" else (folder, "")
    found = (re.fullmatch(rf"{owner}/(components/[^/]+)/kustomization.yaml", path) for path in sorted(paths))
    new = "".join(f"  # - {prefix}{each[1]}\n" for each in found if each and f"{each[1]}\n" not in text)
    # `namespaced` has to stay last.
    before, last, after = text.partition(f"  # - {prefix}components/namespaced\n")
    return before + new + last + after
