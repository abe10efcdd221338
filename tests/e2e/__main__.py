"""`make e2e`."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import click

from tests.e2e.installation import ROOT
from tests.e2e.node.images import base_image, product_image
from tests.e2e.node.machine import Unsuitable, require_suitable_machine
from tests.e2e.node.running import running_node
from tests.e2e.release import unpack_release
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
            build_images(with_release=not short)
            return
        if os.environ.get("UNSTALE_E2E_KUBECONFIG", "").strip():
            sys.exit(subprocess.run(pytest, cwd=ROOT).returncode)
        sys.exit(on_own_node(pytest, with_release=not short))
    except Unsuitable as reason:
        click.echo(
            f"{'Skipping' if if_possible else 'Cannot run'} the tests with real pods: {reason}", err=True
        )
        click.echo(ELSEWHERE, err=True)
        sys.exit(0 if if_possible else 2)
    except LocalError as error:
        raise click.ClickException(str(error)) from None


def build_images(with_release):
    """By the variable that names each to the tests."""
    require_suitable_machine()
    images = {"UNSTALE_E2E_IMAGE": product_image(ROOT, "checkout")}
    if with_release and (released := released_image()):
        images["UNSTALE_E2E_RELEASED_IMAGE"] = released
    return images


def on_own_node(pytest, with_release):
    images = build_images(with_release)
    click.echo("Starting the node")
    with running_node([base_image(), *images.values()]) as node:
        settings = {variable: image.name for variable, image in images.items()}
        environment = clean_environment() | settings | {"UNSTALE_E2E_KUBECONFIG": str(node.kubeconfig)}
        return subprocess.run([*node.enter, *pytest], cwd=ROOT, env=environment).returncode


def released_image():
    with tempfile.TemporaryDirectory() as folder:
        return product_image(Path(folder), "released") if unpack_release(Path(folder)) else None


if __name__ == "__main__":
    e2e()
