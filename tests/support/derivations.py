"""What the tests of Derivations share."""

import pytest

from tests.support.install import ROOT
from unstale.local.crds import own_crds

EXAMPLES = sorted((ROOT / "examples/derivations").glob("*.yaml"))


@pytest.fixture(scope="module")
def derivation_crd(plane, admin):
    """Installs the CRD for one module. Other modules count requests on a cluster without it."""
    admin.install_crds(each for each in own_crds() if each["spec"]["names"]["kind"] == "Derivation")


def named(ref, **more):
    """An input or a target, as a Derivation names it."""
    return {"kind": ref.kind.name, "name": ref.name, **more}


def conditions(found):
    """(Ready, Stalled, reason), once the status is about the present generation."""
    assert found.at("status", "observedGeneration") == found.at("metadata", "generation")
    by_type = {each["type"]: each for each in found.at("status", "conditions")}
    return (
        by_type["Ready"]["status"] == "True",
        by_type["Stalled"]["status"] == "True",
        by_type["Ready"]["reason"],
    )
