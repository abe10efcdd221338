"""`make e2e`."""

import os
import subprocess
import sys
import tempfile
from itertools import takewhile
from pathlib import Path

import click

from tests.e2e.installation import ROOT
from tests.e2e.node.images import base_image, product_image
from tests.e2e.node.machine import Unsuitable, require_suitable_machine
from tests.e2e.node.running import running_node
from tests.e2e.release import RELEASES, unpack_release
from unstale.local.children import clean_environment
from unstale.local.waiting import LocalError

ELSEWHERE = (
    "UNSTALE_E2E_KUBECONFIG and UNSTALE_E2E_IMAGE run the same tests on a throwaway cluster, such as kind."
)


@click.command(context_settings={"ignore_unknown_options": True})
@click.option("--short", is_flag=True, help="Only the quick scenarios.")
@click.option("--if-possible", is_flag=True, help="Where the machine cannot run a node, say why and succeed.")
@click.option("--build-only", is_flag=True, help="Build the images for a later run, and test nothing.")
@click.argument("pytest_arguments", nargs=-1, type=click.UNPROCESSED)
def e2e(short, if_possible, build_only, pytest_arguments):
    """Test the built image with real pods. Other arguments go to pytest, such as -k rotation."""
    # The fixtures and settings of tests/conftest.py are for control planes without a node.
    pytest = [sys.executable, "-m", "pytest", "--confcutdir=tests/e2e", "tests/e2e", "--verbose"]
    pytest += [*(["-m", "short"] if short else []), *pytest_arguments]
    try:
        if build_only:
            build_images()
            return
        if os.environ.get("UNSTALE_E2E_KUBECONFIG", "").strip():
            sys.exit(subprocess.run(pytest, cwd=ROOT).returncode)
        sys.exit(on_own_node(pytest))
    except Unsuitable as reason:
        click.echo(
            f"{'Skipping' if if_possible else 'Cannot run'} the tests with real pods: {reason}", err=True
        )
        click.echo(ELSEWHERE, err=True)
        sys.exit(0 if if_possible else 2)
    except LocalError as error:
        raise click.ClickException(str(error)) from None


def build_images():
    """That of the checkout, and then one for each release."""
    require_suitable_machine()
    return [product_image(ROOT, "checkout"), *takewhile(bool, map(released_image, RELEASES))]


def on_own_node(pytest):
    checkout, *released = build_images()
    click.echo("Starting the node")
    with running_node([base_image(), checkout, *released]) as node:
        settings = {
            "UNSTALE_E2E_KUBECONFIG": str(node.kubeconfig),
            "UNSTALE_E2E_IMAGE": checkout.name,
            "UNSTALE_E2E_RELEASED_IMAGE": " ".join(each.name for each in released),
        }
        return subprocess.run([*node.enter, *pytest], cwd=ROOT, env=clean_environment() | settings).returncode


def released_image(commit):
    with tempfile.TemporaryDirectory() as folder:
        return product_image(Path(folder), commit) if unpack_release(commit, Path(folder)) else None


if __name__ == "__main__":
    e2e()
