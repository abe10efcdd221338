"""Fixtures for every test. CONTRIBUTING.md describes them."""

import os
import secrets
from contextlib import nullcontext
from pathlib import Path

import pytest

from tests.support.admin import Observer
from tests.support.tidy import CONTENT, tidied
from unstale.local import samples
from unstale.local.admin import Admin
from unstale.local.control_plane import ControlPlane
from unstale.local.crds import small_crds

SHARED = Path(__file__).resolve().parents[2] / "shared"
# Those need a node, and `make e2e` runs them.
collect_ignore = ["e2e"]


def pytest_configure():
    """No test, and no process that one starts, can find the user's cluster or send loopback traffic to a proxy."""
    for name in list(os.environ):
        if name.startswith(("KUBERNETES_", "UNSTALE_", "K_SINK")) and not name.startswith("UNSTALE_TEST_"):
            del os.environ[name]
    # Unset, it would mean the usual file.
    os.environ["KUBECONFIG"] = "/nonexistent/tests-have-no-default-cluster"
    direct = filter(None, ["127.0.0.1,localhost", os.environ.get("no_proxy") or os.environ.get("NO_PROXY")])
    os.environ["no_proxy"] = os.environ["NO_PROXY"] = ",".join(direct)


@pytest.fixture(scope="session")
def plane():
    """One control plane for each worker, with the small CRDs. What a test makes is removed after it."""
    with ControlPlane() as plane:
        Admin(plane.cluster).install_crds(small_crds())
        yield plane


@pytest.fixture(scope="module")
def own_plane():
    """A control plane without CRDs, for one module to restart or change. Nothing is removed between tests."""
    with ControlPlane() as plane:
        yield plane


@pytest.fixture(scope="module", autouse=True)
def _tidy_after_module(request):
    """Removes what the module's own fixtures made. Accounts and their rights may serve a whole session."""
    tests = (item for item in request.session.items if item.path == request.path)
    used = any("plane" in item.fixturenames for item in tests)
    with tidied(request.getfixturevalue("plane").cluster, CONTENT) if used else nullcontext():
        yield


@pytest.fixture(autouse=True)
def _tidy_after_test(request):
    used = "plane" in request.fixturenames
    with tidied(request.getfixturevalue("plane").cluster) if used else nullcontext():
        yield


@pytest.fixture(scope="session")
def admin(plane):
    return Observer(plane.cluster)


@pytest.fixture
def ns(admin):
    """`ns("team", labels=..., annotations=...)` creates a namespace and returns its unique name."""

    def create(prefix="test", *, labels=None, annotations=None):
        name = f"{prefix}-{secrets.token_hex(3)}"
        return admin.create(samples.namespace(name, labels=labels, annotations=annotations)).name

    return create


@pytest.fixture
def home(ns):
    return ns("home")


@pytest.fixture(scope="session")
def shared():
    if not SHARED.is_dir():
        pytest.skip("the folder ../shared, with upstream CRDs and captured events, is absent")
    return SHARED
