"""Each scene of the demo, end to end, with the rights of the shipped manifests.

With upstream's CRDs the network operator's API is served too, so the Proxy is read from its status there,
and from its spec with the small CRDs.
"""

import pytest
import yaml
from rich.console import Console

from tests.support.install import install_rbac
from unstale.local.control_plane import ControlPlane
from unstale.local.crds import crd, small_crds
from unstale.local.scenes import INCIDENTS
from unstale.local.stage import Stage
from unstale.model.kinds import NETWORK_OPERATOR, SECRET

SCENES = [pytest.param(each, scene, id=scene) for each in INCIDENTS for scene in each.scenes]


def upstream_crds(shared):
    loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
    files = sorted((shared / "openshift" / "crds").glob("*.yaml"))
    return [*(yaml.load(path.read_text(), loader) for path in files), crd(NETWORK_OPERATOR)]


@pytest.fixture(scope="module", params=["small-crds", "upstream-crds"])
def stage(request):
    crds = small_crds() if request.param == "small-crds" else upstream_crds(request.getfixturevalue("shared"))
    with ControlPlane() as plane, Stage(plane, Console(), install_rbac) as stage:
        stage.admin.install_crds(crds)
        yield stage


@pytest.mark.parametrize(("incident", "scene"), SCENES)
def test_scene(stage, incident, scene):
    """A scene raises at the first claim that does not hold."""
    try:
        stage.play(incident, scene)
    finally:
        logs = stage.logs()
        print(*logs.values(), sep="\n")
    tokens = [secret.data["token"].decode() for secret in stage.admin.list(SECRET) if "token" in secret.data]
    for name, text in logs.items():
        leaks = any(token in text for token in tokens)
        assert not leaks, f"{name} shows a token"
        assert "Traceback" not in text
