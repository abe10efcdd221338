"""Pins what Unstale stores in clusters, so that a later release cannot restart pods or reboot nodes by itself.

`golden/v1.json` is the cluster that `build_cluster` makes, as this release leaves it. It is never rewritten: a
release that stores something new adds a file with UNSTALE_TEST_GOLDEN=v4, and must still accept the earlier ones.
"""

import json
import os
import re
from datetime import UTC, datetime
from pathlib import Path

import pytest

from tests.support import marks
from tests.support.workloads import env_key, unmanaged
from tests.support.world import World
from unstale.handlers.rollout.record import inputs_id
from unstale.local.samples import build, config_map, env_from, secret
from unstale.model.kinds import (
    ARGO_ROLLOUT,
    CONFIG_MAP,
    HOSTED_CLUSTER,
    MACHINE_CONFIG,
    MACHINE_CONFIG_POOL,
    NODE_POOL,
    PROXY,
    SECRET,
)

GOLDEN = Path(__file__).parent / "golden"
HOME, TEAM = "openshift-golden-home", "openshift-golden-team"
NOW = datetime(2030, 1, 1, tzinfo=UTC)
KINDS = (
    CONFIG_MAP,
    SECRET,
    PROXY,
    MACHINE_CONFIG_POOL,
    MACHINE_CONFIG,
    HOSTED_CLUSTER,
    NODE_POOL,
    ARGO_ROLLOUT,
)


@pytest.fixture
def world(admin):
    admin.ensure_namespace(TEAM)
    return World(admin, admin.ensure_namespace(HOME), clock=lambda: NOW)


def build_cluster(world):
    old, new = ((GOLDEN / f"{name}.pem").read_text() for name in ("old-ca", "new-ca"))
    role = {"matchLabels": {"machineconfiguration.openshift.io/role": "worker"}}
    inputs = {
        "env": [env_key(SECRET, "pull", "k")],
        "env_from": [env_from(CONFIG_MAP, "proxy"), env_from(CONFIG_MAP, "trust")],
    }
    root = world.admin.create(
        config_map(HOME, "root", {"ca": old}, labels={marks.BUNDLE_SOURCE_PREFIX + "corp": "true"})
    )
    for each in [
        secret(HOME, "unstale-digest-key", {"key": bytes(range(32))}),
        secret(
            HOME,
            "pull",
            {"k": "1"},
            labels={marks.MIRROR: "true"},
            annotations={marks.TO: TEAM, marks.PRUNE: "true"},
        ),
        config_map(
            TEAM,
            "trust",
            labels={marks.INJECT_BUNDLE: "corp"},
            annotations={marks.FORMATS: "pem pkcs12 jks", marks.OVERLAP: "30d"},
        ),
        build(
            PROXY,
            "",
            "cluster",
            spec={"httpProxy": "http://proxy.example.test:3128", "noProxy": "b.test,a.test"},
        ),
        config_map(TEAM, "proxy", labels={marks.INJECT_PROXY: "true"}),
        build(
            MACHINE_CONFIG_POOL,
            "",
            "worker",
            labels={marks.NODE_PROXY: "true"},
            spec={"machineConfigSelector": role},
        ),
        config_map(TEAM, "ca", {"ca-bundle.crt": old}),
        build(
            HOSTED_CLUSTER,
            TEAM,
            "guest",
            labels={marks.HOSTED_TRUST: "true"},
            spec={"additionalTrustBundle": {"name": "ca"}},
        ),
        build(NODE_POOL, TEAM, "workers", spec={"clusterName": "guest"}),
        unmanaged(TEAM, **inputs),
        secret(
            HOME,
            "staged",
            {"k": "1"},
            labels={marks.MIRROR: "true"},
            annotations={marks.TO: TEAM, marks.FIRST: TEAM},
        ),
    ]:
        world.admin.create(each)
    world.sweep()
    world.admin.patch(root, {"data": {"ca": new}})
    world.sweep()


def with_uid(text, old, new):
    """A workload's record names its UID, and its label begins with a digest of that."""
    return text.replace(old, new).replace(inputs_id(old, {})[:9], inputs_id(new, {})[:9])


def snapshot(admin):
    """Without the ledgers that only count, whose content depends on the run."""
    objects = []
    for found in (
        each for kind in KINDS for each in admin.list(kind) if each.ref.namespace in ("", HOME, TEAM)
    ):
        if found.ref.name not in ("kube-root-ca.crt", "unstale-ledger-sweep", "unstale-ledger-reboots"):
            metadata = {
                key: found.at("metadata", key) for key in ("name", "namespace", "labels", "annotations")
            }
            body = {"apiVersion": found.ref.kind.api_version, "kind": found.ref.kind.name, **found.body}
            text = json.dumps(body | {"metadata": {key: value for key, value in metadata.items() if value}})
            # These times are the API server's.
            text = re.sub(r'(before|edited)(\\":\\")[^\\]*', r"\1\g<2>2020-01-01T00:00:00Z", text)
            objects.append(json.loads(with_uid(text, found.uid, "UID")))
    return objects


def test_the_same_sources_give_the_bytes_that_the_newest_golden_file_holds(world):
    build_cluster(world)
    if version := os.environ.get("UNSTALE_TEST_GOLDEN"):
        with (GOLDEN / f"{version}.json").open("x") as new:
            new.write(json.dumps(snapshot(world.admin), indent=1, sort_keys=True) + "\n")
    assert snapshot(world.admin) == json.loads(max(GOLDEN.glob("v*.json")).read_text())


@pytest.mark.parametrize("stored", sorted(GOLDEN.glob("v*.json")), ids=lambda path: path.stem)
def test_a_cluster_as_a_release_left_it_gets_no_write_and_still_follows_its_sources(world, stored):
    refs = {}
    for body in json.loads(stored.read_text()):
        ref = world.admin.create(body)
        refs[ref.namespace, ref.name] = ref
        if ref.kind == ARGO_ROLLOUT:
            metadata = with_uid(json.dumps(body["metadata"]), "UID", world.admin.get(ref).uid)
            world.admin.patch(ref, {"metadata": json.loads(metadata)})
    outcomes = world.sweep()
    assert not world.writes
    assert {each.state.value for each in outcomes.values()} == {"fresh", "waiting"}
    world.admin.patch(refs[HOME, "pull"], {"stringData": {"k": "2"}})
    world.sweep()
    assert world.restarts(refs[TEAM, "app"]) == 1
