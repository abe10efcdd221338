import pytest

from tests.cli.desk import Desk
from tests.support.world import World


@pytest.fixture
def world(admin, home):
    return World(admin, home)


@pytest.fixture
def team(ns):
    return ns("team")


@pytest.fixture
def desk(plane, world):
    return Desk(world, plane.kubeconfig)
