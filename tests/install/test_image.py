"""Follows the Containerfile without a container engine: its steps in a fresh folder, then its command."""

import json
import os
import re
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
import urllib3

from tests.support import marks
from tests.support.install import ROOT, install_rbac
from unstale.local import samples
from unstale.local.children import LOOPBACK, Child, reserved_port
from unstale.local.waiting import wait_for
from unstale.model.kinds import CONFIG_MAP
from unstale.model.refs import Ref

pytestmark = pytest.mark.slow

AS_ROOT = os.geteuid() == 0
# In a mount namespace of its own, the places where any user may write become read-only, except TMPDIR.
READ_ONLY = """
mount --bind "$TMPDIR" "$TMPDIR"
for place in /tmp /var/tmp /dev/shm; do mount --rbind $place $place; mount -o remount,bind,ro $place; done
exec "$@"
"""


def instructions():
    lines = (ROOT / "Containerfile").read_text().splitlines()
    return [line.split(" ", 1) for line in lines if line and not line.startswith("#")]


def setting(name):
    (value,) = [rest for word, rest in instructions() if word == name]
    return value


def as_image_user():
    user, group = setting("USER").split(":")
    return (
        ["setpriv", f"--reuid={user}", f"--regid={group}", "--clear-groups", "--no-new-privs"]
        if AS_ROOT
        else []
    )


def base_python():
    """One that the image's user can run; root's own may lie in a closed home folder."""
    for python in filter(os.path.exists, (os.path.realpath(sys.executable), "/usr/bin/python3")):
        probe = [*as_image_user(), python, "-c", "import sys, venv; sys.exit(sys.version_info < (3, 11))"]
        if subprocess.run(probe, capture_output=True).returncode == 0:
            return python
    return pytest.skip("no Python 3.11 that an unprivileged user can run")


@pytest.fixture(scope="module")
def image():
    """The root of the last stage. The stages share it, so that the paths inside the environment hold."""
    with TemporaryDirectory(prefix="unstale-image-") as name:
        root = Path(name)
        root.chmod(0o755)
        build_into(root)
        subprocess.run(["chmod", "-R", "a-w", root], check=True)
        yield root


def build_into(root):
    tools, library = root / "bin", root / "usr/local/lib"
    for folder in (tools, library):
        folder.mkdir(parents=True)
    (library / "standard.py").write_text("")
    (tools / "python").symlink_to(base_python())
    (tools / "pip").symlink_to(Path(sys.executable).with_name("pip"))
    sent = re.findall(r"(?m)^!(.*)", (ROOT / ".dockerignore").read_text())
    environment = os.environ | {"PATH": f"{tools}:{os.environ['PATH']}"}
    folder = root
    for word, rest in instructions():
        rest = re.sub(r"(?<!\S)/(?=opt|usr)", f"{root}/", rest)
        if word == "WORKDIR":
            folder = root / rest.lstrip("/")
            folder.mkdir()
        elif word == "FROM" and folder != root:
            shutil.rmtree(folder)
            folder = root
        elif word == "COPY" and rest.startswith("--from="):
            _, source, target = rest.split()
            assert source == target == str(root / "opt/unstale")
        elif word == "COPY":
            *sources, target = rest.split()
            assert set(sources) <= set(sent)
            for source in (ROOT / each for each in sources):
                if source.is_dir():
                    shutil.copytree(source, folder / target, ignore=shutil.ignore_patterns("__pycache__"))
                else:
                    shutil.copy(source, folder / target)
        elif word == "RUN":
            done = subprocess.run(
                rest, shell=True, cwd=folder, env=environment, umask=0o22, capture_output=True, text=True
            )
            assert done.returncode == 0, done.stderr


def test_the_image_is_pinned_compiled_and_holds_no_tools(image):
    (packages,) = image.glob("opt/unstale/lib/*/site-packages")
    pins = re.findall(r"(?m)^([\w.-]+)==(.*)", (ROOT / "constraints.txt").read_text())
    installed = dict(each.stem.lower().split("-") for each in packages.glob("*.dist-info"))
    assert installed.pop("unstale")
    assert installed.items() <= {(re.sub("[-.]", "_", name.lower()), version) for name, version in pins}
    assert not installed.keys() & {"py_rattler", "pip", "pytest", "kopf"}
    sources = [*packages.rglob("*.py"), image / "usr/local/lib/standard.py"]
    compiled = {(each.parent.parent, each.name.split(".")[0]) for each in image.rglob("*.pyc")}
    assert [each for each in sources if (each.parent, each.name.split(".")[0]) not in compiled] == []
    listed = json.loads((image / "opt/unstale/sbom.cdx.json").read_text())["components"]
    assert {each["name"].replace("-", "_"): each["version"] for each in listed if "purl" in each} == installed
    assert int(setting("USER").split(":")[0]) > 0


def test_its_commands_work_unprivileged_with_only_a_temporary_folder_to_write(image, plane, admin, home, ns):
    team, accounts = ns("team"), install_rbac(plane, home)
    admin.create(
        samples.config_map(
            home, "shared", {"a": "1"}, labels={marks.MIRROR: "true"}, annotations={marks.TO: team}
        )
    )
    with ExitStack() as stack:
        server, url = run(stack, image, home, accounts.functions, json.loads(setting("CMD")))
        watcher, _ = run(stack, image, home, accounts.watch, ["watch"], K_SINK=url)
        assert wait_for(lambda: admin.get(Ref(CONFIG_MAP, team, "shared")), "the copy").data == {"a": b"1"}
        assert b"unstale_" in urllib3.request("GET", f"{url}/metrics").data
        for child in (watcher, server):
            assert re.search(r"Uid:\t[1-9]", Path(f"/proc/{child.pid}/status").read_text())
            assert child.stop() == 0
            assert not re.search("Permission denied|Read-only|Traceback", child.log.read_text())


def run(stack, image, home, kubeconfig, arguments, **settings):
    folder = Path(stack.enter_context(TemporaryDirectory(prefix="unstale-pod-")))
    (folder / "tmp").mkdir()
    shutil.copy(kubeconfig, folder / "kubeconfig")
    for path, mode in ((folder, 0o755), (folder / "tmp", 0o777), (folder / "kubeconfig", 0o444)):
        path.chmod(mode)
    name, value = setting("ENV").replace("=/", f"={image}/").replace("$PATH", "/usr/bin:/bin").split("=")
    environment = {
        name: value,
        "HOME": "/",
        "TMPDIR": str(folder / "tmp"),
        "KUBECONFIG": str(folder / "kubeconfig"),
        "UNSTALE_HOME_NAMESPACE": home,
        **settings,
    }
    address = f"{LOOPBACK}:{stack.enter_context(reserved_port())}"
    command = [*as_image_user(), *json.loads(setting("ENTRYPOINT")), *arguments, "--bind", address]
    if AS_ROOT and subprocess.run(["unshare", "--mount", "true"], capture_output=True).returncode == 0:
        command = ["unshare", "--mount", "sh", "-ec", READ_ONLY, "sh", *command]
    child = Child(arguments[0], command, folder / "log", environment)
    stack.callback(child.kill)
    child.wait_until(lambda: is_ready(f"http://{address}"))
    return child, f"http://{address}"


def is_ready(url):
    try:
        return urllib3.request("GET", f"{url}/readyz", retries=False, timeout=5).status == 200
    except urllib3.exceptions.HTTPError:
        return False
