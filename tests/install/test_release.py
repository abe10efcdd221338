"""The release workflow cannot run here, so it is linted."""

import subprocess

from tests.support.install import ROOT
from unstale.local.programs import Toolset, find_programs

LINTERS = Toolset("actionlint", ("actionlint", "shellcheck"), ("actionlint", "shellcheck"))


def test_the_workflow_and_its_scripts_pass_the_linters():
    folder = find_programs(LINTERS)
    command = [
        folder / "actionlint",
        f"-shellcheck={folder / 'shellcheck'}",
        ".github/workflows/release.yaml",
    ]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
