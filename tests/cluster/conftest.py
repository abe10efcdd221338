import pytest

from tests.support.installation import install  # noqa: F401
from tests.support.world import World


@pytest.fixture
def world(admin, home):
    return World(admin, home)


@pytest.fixture
def team(ns):
    return ns("team")
