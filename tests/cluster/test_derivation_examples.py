"""The examples give the bytes of their golden files, from files alone and in a cluster.

Never change a golden file to make this pass: the same change would restart users' pods.
"""

from pathlib import Path

import pytest
import yaml
from click.testing import CliRunner

from tests.support.derivations import EXAMPLES, conditions, derivation_crd  # noqa: F401
from unstale.cli.main import main
from unstale.cli.manifests import read_manifests
from unstale.model.kinds import DERIVATION

# Salts depend on the namespace, so it has to be the same in every run.
NAMESPACE = "default"


def golden(example):
    return example.parent / "golden" / example.name


def test_there_are_twelve():
    assert len(EXAMPLES) == 12


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda path: path.stem)
def test_from_files(example: Path):
    result = CliRunner().invoke(main, ["render", "--offline", "--show-secrets", "-f", str(example)])
    assert (result.exit_code, result.output) == (0, golden(example).read_text())


@pytest.mark.usefixtures("derivation_crd")
def test_in_a_cluster(world, admin):
    world.policy(input_kinds="services, infrastructures.config.openshift.io")
    for body in (each for example in EXAMPLES for each in yaml.safe_load_all(example.read_text())):
        ref = admin.create(body | {"metadata": body["metadata"] | {"namespace": NAMESPACE}})
        if "status" in body:
            admin.set_status(ref, body["status"])
    world.sweep()
    assert {conditions(each) for each in admin.list(DERIVATION)} == {(True, False, "UpToDate")}
    for expected in (
        each for example in EXAMPLES for each in read_manifests(str(golden(example)), NAMESPACE)
    ):
        found = admin.get(expected.ref)
        assert (found.data, found.at("type")) == (expected.data, expected.at("type"))
        assert found.labels.items() >= expected.labels.items()
    world.sweep()
    assert not world.writes
