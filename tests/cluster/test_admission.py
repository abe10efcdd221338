"""A real mutating webhook changes what Unstale writes."""

import base64
import json
from contextlib import contextmanager

import pytest

from tests.support import marks
from tests.support.gateways import Certificate, web_server
from tests.support.workloads import unmanaged
from unstale.local.samples import encoded, env_from, secret
from unstale.local.waiting import wait_for
from unstale.model.kinds import SECRET
from unstale.model.outcomes import State
from unstale.model.refs import Ref


@contextmanager
def mutating(admin, namespace, folder, mutate):
    """`mutate` takes the encoded data of each Secret that is written in the namespace, and gives what to store."""
    ca = Certificate("webhook", ca=True)

    def admit(request):
        review = json.loads(request.body)
        patch = [{"op": "add", "path": "/data", "value": mutate(review["request"]["object"].get("data", {}))}]
        answer = {"patchType": "JSONPatch", "patch": base64.b64encode(json.dumps(patch).encode()).decode()}
        return 200, review | {"response": {"uid": review["request"]["uid"], "allowed": True, **answer}}

    with web_server(admit, ca.server_context(folder)) as server:
        rule = {
            "apiGroups": [""],
            "apiVersions": ["v1"],
            "operations": ["CREATE", "UPDATE"],
            "resources": ["secrets"],
        }
        hook = {
            "name": "mutate.example.com",
            "clientConfig": {"url": server.url, "caBundle": encoded({"ca": ca.pem})["ca"]},
            "rules": [rule],
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace}},
            "sideEffects": "None",
            "admissionReviewVersions": ["v1"],
        }
        kind = {"apiVersion": "admissionregistration.k8s.io/v1", "kind": "MutatingWebhookConfiguration"}
        webhook = admin.create(kind | {"metadata": {"name": namespace}, "webhooks": [hook]})
        try:
            trial = (
                "POST",
                f"/api/v1/namespaces/{namespace}/secrets",
                {"dryRun": "All"},
                secret(namespace, "x", {}),
            )
            wait_for(lambda: admin.cluster.api.request(*trial) and server.seen, "the webhook to be called")
            yield
        finally:
            admin.delete(webhook)


def mirrored(world, team, **data):
    labels, to = {marks.MIRROR: "true"}, {marks.TO: team}
    return world.add(secret(world.home, "login", data, labels=labels, annotations=to)), Ref(
        SECRET, team, "login"
    )


@pytest.mark.parametrize("padding", ["", "x" * 100_000], ids=["small", "large"])
def test_a_key_that_a_webhook_adds_stops_no_restart_and_is_reported_once(world, team, tmp_path, padding):
    with mutating(world.admin, team, tmp_path, lambda data: data | encoded({"added": "1"})):
        source, copy = mirrored(world, team, k="1", padding=padding)
        app = world.add(unmanaged(team, env_from=[env_from(SECRET, "login")]))
        world.put(source, k="2")
        world.event(copy)
        assert (world.data(copy), world.restarts(app)) == ({"k": "2", "added": "1", "padding": padding}, 1)
        outcome = world.sweep()[copy]
        assert (outcome.state, outcome.notices, world.writes) == (State.FRESH, (), [])
        assert "(data added)" in world.warnings(copy)["ChangedByAdmission"]
        world.put(copy, k="theirs", other="theirs")
        assert world.data(copy).items() == {("k", "2"), ("added", "1"), ("padding", padding)}


def test_a_value_that_a_webhook_rewrites_still_follows_its_source(world, team, tmp_path):
    def resolve(data):
        return encoded(
            {key: base64.b64decode(value).replace(b"vault:", b"resolved-") for key, value in data.items()}
        )

    with mutating(world.admin, team, tmp_path, resolve):
        source, copy = mirrored(world, team, k="vault:1")
        world.sweep()
        assert (world.data(copy), world.writes) == ({"k": "resolved-1"}, [])
        world.put(source, k="vault:2")
        world.put(copy, k="theirs")
        assert world.data(copy) == {"k": "resolved-2"}
        world.put(source, k="plain")
        assert "unstale.dev/admitted" not in world.admin.get(copy).annotations


def test_a_key_that_a_webhook_removes_is_not_taken_for_delivered(world, team, tmp_path):
    with mutating(
        world.admin, team, tmp_path, lambda data: {key: data[key] for key in data if key != "gone"}
    ):
        _, copy = mirrored(world, team, k="1", gone="1")
        assert (world.sweep()[copy].reason, world.writes) == ("DroppedByAdmission", [])
