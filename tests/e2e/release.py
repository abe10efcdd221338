"""The releases from which the upgrade is tested."""

import subprocess

from tests.e2e.installation import ROOT

# The last one first.
RELEASES = ("ee8fdcb", "de24474")


def unpack_release(commit, folder):
    """False in a clone that lacks the commit."""
    files = subprocess.run(["git", "archive", commit], cwd=ROOT, capture_output=True)
    if files.returncode == 0:
        folder.mkdir(exist_ok=True)
        subprocess.run(["tar", "--extract", "--directory", folder], input=files.stdout, check=True)
    return files.returncode == 0
