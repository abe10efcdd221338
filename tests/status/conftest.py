import json
from contextlib import ExitStack

import pytest

from tests.cli.terminal import Terminal
from tests.status.reporting import ReportingWorld
from tests.support.gateways import web_server
from unstale.local import samples
from unstale.local.crds import own_crds


@pytest.fixture(scope="module")
def report_crd(admin):
    admin.install_crds(each for each in own_crds() if each["spec"]["names"]["kind"] == "FreshnessReport")


@pytest.fixture
def world(admin, home):
    return ReportingWorld(admin, home)


@pytest.fixture
def team(ns):
    return ns("team")


@pytest.fixture
def terminal(plane, world):
    return Terminal(world, plane.kubeconfig)


@pytest.fixture
def receiver(admin, home):
    """`receiver(name, answer, **keys)` starts one on loopback, and returns a function that gives what it was sent."""
    with ExitStack() as stack:

        def start(name="chat", answer=lambda request: (200, b"ok"), **keys):
            server = stack.enter_context(web_server(answer))
            data = {
                "url": f"http://127.0.0.1:{server.server_address[1]}/T0/s3cret-path\n",
                "format": "cloudevent",
            }
            admin.create(samples.secret(home, name, data | keys, labels={"unstale.dev/notify": "true"}))

            def heard():
                seen, server.seen[:] = [*server.seen], []
                return [(each.headers.get("ce-type"), json.loads(each.body)) for each in seen]

            return heard

        yield start
