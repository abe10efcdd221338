"""Builds the shipped manifests, and gives tests the shipped accounts."""

import copy
import os
import subprocess
import tempfile
from functools import cache
from pathlib import Path

import yaml

from unstale.contract.rights import Rights
from unstale.handlers import REGISTRY
from unstale.local.accounts import Accounts, install_accounts
from unstale.local.programs import find_programs
from unstale.model.marks import DEFAULT_HOME, INSTALLATION

ROOT = Path(__file__).resolve().parents[2]
_RIGHTS = Rights(REGISTRY)
OPTIONAL = tuple(sorted(set(_RIGHTS.watched.values()) - {""}))
# The components that add no kind to watch, and so have no twin under eventsources/.
RIGHTS_ONLY = tuple(sorted({each.component for each in _RIGHTS.table} - {"", *OPTIONAL}))
RBAC_KINDS = ("ServiceAccount", "Role", "RoleBinding", "ClusterRole", "ClusterRoleBinding")


def install_rbac(plane, home=DEFAULT_HOME, components=(*OPTIONAL, *RIGHTS_ONLY)) -> Accounts:
    """Applies `knative/rbac` and the components' roles, and returns kubeconfigs of the two accounts.

    Call it from a module or session fixture, or again in each test: the tidying after a test removes roles.
    """
    built = build("knative/rbac", *(f"knative/components/{name}" for name in components))
    return install_accounts(plane, moved([each for each in built if each["kind"] in RBAC_KINDS], home), home)


def build(base, *components):
    """The objects of a kustomization with these components on top. Paths are relative to the repository."""
    return copy.deepcopy(_build(base, components))


@cache
def _build(base, components):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name).resolve()
        paths = [os.path.relpath(ROOT / each, folder) for each in (base, *components)]
        overlay = {"resources": paths[:1], "components": paths[1:]}
        (folder / "kustomization.yaml").write_text(yaml.safe_dump(overlay))
        return kustomize(folder)


def kustomize(folder):
    """What `kubectl apply -k` would apply. A warning, such as for a deprecated field, is a failure."""
    done = subprocess.run([find_programs() / "kubectl", "kustomize", folder], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    return list(yaml.load_all(done.stdout, getattr(yaml, "CSafeLoader", yaml.SafeLoader)))


def moved(objects, home):
    """With another home namespace, and bindings named after it so that several homes can share a cluster."""
    if home == DEFAULT_HOME:
        return objects
    objects = yaml.safe_load(yaml.safe_dump(objects).replace(DEFAULT_HOME, home))
    for each in objects:
        if each["kind"].endswith("RoleBinding"):
            each["metadata"]["name"] += f".{home}"
            # Otherwise a later test's command would find this home.
            each["metadata"].get("labels", {}).pop(INSTALLATION, None)
    return objects
