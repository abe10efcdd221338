import pytest

from tests.cli.terminal import Terminal
from tests.support.world import World
from unstale.handlers import REGISTRY
from unstale.local.accounts import apply_rights, rbac_for
from unstale.model.kinds import SECRET
from unstale.model.needs import HOME, READ, Need


@pytest.fixture
def world(admin, home):
    return World(admin, home)


@pytest.fixture
def team(ns):
    return ns("team")


@pytest.fixture
def terminal(plane, world):
    return Terminal(world, plane.kubeconfig)


@pytest.fixture
def limited(admin, world, team):
    """Gives the options to act as someone who may read all but Secrets, and has these verbs on the team's Secrets."""

    def limited(*verbs):
        name = "-".join([team, *verbs])
        readable = {need.kind for need in REGISTRY.needs()} - {SECRET}
        everywhere = rbac_for(name, [name], [Need(kind, READ) for kind in readable], team)
        in_team = rbac_for(name, [name], [Need(SECRET, verbs, namespace=HOME)] if verbs else [], team)
        apply_rights(admin, [*everywhere, *in_team])
        return (f"--as=system:serviceaccount:{team}:{name}",)

    return limited
