"""What a release is made with. The workflows cannot run here, so they are linted."""

import json
import os
import re
import subprocess
import sys
from importlib.metadata import distribution

import pycurl
import pytest

from tests.support.install import ROOT
from unstale.local.programs import Toolset, find_programs

LINTERS = Toolset("actionlint", ("actionlint", "shellcheck"), ("actionlint", "shellcheck"))
AUDITOR = Toolset("zizmor", ("zizmor",), ("zizmor",))
WORKFLOWS = sorted((ROOT / ".github/workflows").iterdir())


def run(*command, **options):
    return subprocess.run(command, cwd=ROOT, capture_output=True, text=True, **options)


def test_the_workflows_and_their_scripts_pass_the_linters():
    folder = find_programs(LINTERS)
    done = run(folder / "actionlint", f"-shellcheck={folder / 'shellcheck'}", *WORKFLOWS)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")


def test_they_pass_the_audit_of_their_security():
    done = run(find_programs(AUDITOR) / "zizmor", "--offline", "--strict-collection", ".github")
    assert done.returncode == 0, done.stdout + done.stderr


def test_every_action_but_one_is_pinned_to_a_commit():
    used = {name for path in WORKFLOWS for name in re.findall(r"uses: (\S+)", path.read_text())}
    assert {name for name in used if not re.search("@[0-9a-f]{40}$", name)} <= {
        "pypa/gh-action-pypi-publish@release/v1"
    }


def test_the_lines_that_the_release_rewrites_are_there():
    values = (ROOT / "charts/unstale/values.yaml").read_text()
    patterns = re.findall(r'-e "s\|(.*?)\|', (ROOT / ".github/workflows/release.yaml").read_text())
    assert [len(re.findall(pattern, values, re.MULTILINE)) for pattern in patterns] == [1, 1]


def test_the_sbom_lists_each_library_inside_pycurls_wheel():
    bundled = [str(file) for file in distribution("pycurl").files if file.parts[0] == "pycurl.libs"]
    if not bundled:
        pytest.skip("this build of pycurl uses the system's libraries")
    document = json.loads(run(sys.executable, "release/sbom.py", check=True).stdout)
    listed = {each["bom-ref"]: each for each in document["components"]}
    assert len(listed) == len(document["components"])
    assert document["metadata"]["component"]["version"] == distribution("unstale").version
    assert f"pkg:pypi/pycurl@{distribution('pycurl').version}" in listed
    libraries = {listed[path]["name"]: listed[path] for path in bundled}
    assert libraries["libcurl"]["version"] == pycurl.version_info()[1]
    assert f"OpenSSL/{libraries['libssl']['cpe'].split(':')[5]}" == pycurl.version_info()[5]


def test_the_image_is_not_built_if_a_module_that_is_loaded_late_cannot_be_imported(tmp_path):
    assert run(sys.executable, "release/imports.py").returncode == 0
    (tmp_path / "re2.py").write_text("raise ImportError('libstdc++.so.6: cannot open shared object file')")
    done = run(sys.executable, "release/imports.py", env=os.environ | {"PYTHONPATH": str(tmp_path)})
    assert (done.returncode, "cannot import re2: libstdc++" in done.stderr) == (1, True)
