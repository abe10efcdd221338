import pytest

from tests.cli.terminal import Terminal
from tests.support.world import World


@pytest.fixture
def world(admin, home):
    return World(admin, home)


@pytest.fixture
def team(ns):
    return ns("team")


@pytest.fixture
def terminal(plane, world):
    return Terminal(world, plane.kubeconfig)
