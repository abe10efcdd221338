"""An installed copy runs outside the checkout.

By default a wheel is installed beside the dependencies that are already here. UNSTALE_TEST_FULL_INSTALL=1
also installs the wheel and the last commit with all their dependencies, which takes minutes.
"""

import os
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest
import urllib3

from unstale.local.children import Child, clean_environment, reserved_port

ROOT = Path(__file__).resolve().parents[1]
full_install = pytest.mark.skipif(
    not os.environ.get("UNSTALE_TEST_FULL_INSTALL"), reason="slow; set UNSTALE_TEST_FULL_INSTALL=1"
)


def run(*command, cwd=None):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", folder, ROOT)
    return next(folder.glob("*.whl"))


@pytest.fixture
def prefix(tmp_path):
    """An empty virtual environment."""
    venv.create(tmp_path / "venv", symlinks=True)
    return tmp_path / "venv"


def install(prefix, *arguments):
    run(sys.executable, "-m", "pip", "--python", prefix / "bin" / "python", "install", *arguments)


def check_serves(prefix, plane):
    where = run(prefix / "bin" / "python", "-c", "import unstale; print(unstale.__file__)", cwd=prefix)
    assert Path(where).is_relative_to(prefix)
    with reserved_port() as port:
        command = [prefix / "bin" / "unstale", "serve", "--bind", f"127.0.0.1:{port}"]
        environment = clean_environment() | {"KUBECONFIG": str(plane.kubeconfig)}
        server = Child("unstale serve", command, prefix / "serve.log", environment)
        try:
            patience = urllib3.Retry(600, backoff_factor=0.1, backoff_max=0.1)
            assert urllib3.request("GET", f"http://127.0.0.1:{port}/readyz", retries=patience).status == 200
        finally:
            status = server.stop()
    assert status == 0


@pytest.mark.slow
def test_the_wheel_serves_and_plays_the_demo(wheel, prefix, plane):
    install(prefix, "--no-deps", wheel)
    (packages,) = prefix.glob("lib/python*/site-packages")
    # A folder named in a .pth file lends its packages but not its own .pth files, so not the checkout.
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    check_serves(prefix, plane)
    assert "1 of 1 scenes passed" in run(prefix / "bin" / "unstale", "demo", "--incident", "4", cwd=prefix)


@full_install
@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_the_declared_dependencies_are_enough(origin, wheel, prefix, plane):
    # Beside a package's name, some versions of pip refuse a Git URL that has no host.
    repository = ROOT.as_uri().replace("file://", "git+file://localhost")
    source = wheel.as_uri() if origin == "wheel" else repository
    install(prefix, f"unstale @ {source}")
    check_serves(prefix, plane)
    install(prefix, f"unstale[demo] @ {source}")
    assert "scenes passed" in run(prefix / "bin" / "unstale", "demo", cwd=prefix)
