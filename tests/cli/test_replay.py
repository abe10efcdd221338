"""`unstale replay` against the real server, and without one."""

import json
import shlex
import shutil
import subprocess

import pytest

from tests.cli.terminal import run
from tests.support import marks
from unstale.cluster.connection import Connection
from unstale.cluster.transport import Response
from unstale.local import processes, samples
from unstale.local.accounts import apply_rights
from unstale.model.kinds import DEPLOYMENT, KNATIVE_SERVICE, SERVICE
from unstale.model.refs import Ref
from unstale.server.events import decode_request

RBAC = "rbac.authorization.k8s.io"


def test_through_the_server(terminal, admin, world, plane, team, tmp_path):
    source, copy = terminal.mirrored(team, "shared", {"k": "0"})
    data = {"apiVersion": "v1", "kind": "ConfigMap", "namespace": source.namespace, "name": source.name}
    letter = {"specversion": "1.0", "id": "1", "source": "s", "type": "dev.knative.apiserver.ref.update"}
    saved = tmp_path / "dead letters.jsonl"
    saved.write_text(2 * (json.dumps(letter | {"knativeerrorcode": 503, "data": data}) + "\n"))

    with processes.serve(plane.kubeconfig, world.home) as server:
        ways = {str(source): ["cm/shared", "-n", world.home], "sweep": ["--all"], f"{source} ": ["-f", saved]}
        for value, (subject, arguments) in enumerate(ways.items(), 1):
            admin.patch(source, {"data": {"k": str(value)}})
            result = run("replay", "--url", server.url, *arguments)
            assert (result.exit_code, result.output) == (0, f"{subject.strip()}: mirror 1 changed\n")
            assert world.data(copy) == {"k": str(value)}

        broken = admin.create(samples.config_map(team, "broken", labels={marks.INJECT_BUNDLE: "none"}))
        result = run("replay", str(broken), "-o", "json", env={"UNSTALE_URL": server.url})
        [event] = json.loads(result.stdout)["events"]
        assert (result.exit_code, event["counts"]) == (1, {"trust": {"refused": 1}})

        if not shutil.which("curl"):
            pytest.skip("curl is not installed, so the printed command was not run")
        admin.patch(source, {"data": {"k": "by curl"}})
        line = run("replay", "--url", server.url, "--print", str(source)).stdout
        assert world.data(copy) != {"k": "by curl"}
        answer = subprocess.run(shlex.split(line), check=True, capture_output=True)
        assert json.loads(answer.stdout) == {"counts": {"mirror": {"changed": 1}}}


def test_local_follows_the_chain_and_names_its_targets(terminal, admin, world, team):
    source, copy = terminal.mirrored(team, "shared", {"k": "1"})
    web = terminal.app(team, "web", copy)
    admin.patch(source, {"data": {"k": "2"}})
    result = terminal.run("replay", "--local", str(source))
    assert (result.exit_code, world.data(copy), world.restarts(web)) == (0, {"k": "2"}, 1)
    assert f"  changed  {web} (rollout): restarted for a change of configmap/shared" in result.stdout

    broken = admin.create(samples.config_map(team, "broken", labels={marks.INJECT_BUNDLE: "none"}))
    result = terminal.run("replay", "--local", "--all")
    assert (result.exit_code, f"  refused  {broken} (trust)" in result.stdout) == (1, True)


def install(admin, home, layout, **spec):
    """The objects that `replay` looks for. No pod of theirs ever runs."""
    if layout == "knative":
        service = admin.create(samples.build(KNATIVE_SERVICE, home, "unstale"))
        admin.set_status(service, {"latestReadyRevisionName": "unstale-00002"})
    else:
        admin.create(samples.workload(DEPLOYMENT, home, "unstale", spec=spec))
        admin.create(samples.build(SERVICE, home, "unstale", spec={"ports": [{"name": "http", "port": 80}]}))


@pytest.mark.parametrize("layout", ["standalone", "knative"])
def test_through_the_api_server(terminal, admin, world, team, layout, monkeypatch):
    """The API server proxies only to real pods, so that hop is played here. `make e2e` has the real one."""
    install(admin, world.home, layout)
    source, copy = terminal.mirrored(team, "shared", {"k": "1"})
    admin.patch(source, {"data": {"k": "2"}})
    proxied, send = [], Connection.send

    def send_or_proxy(connection, method, path, headers, body, timeout):
        if "/proxy" not in path:
            return send(connection, method, path, headers, body, timeout)
        proxied.append(
            (path, headers.get("Knative-Serving-Namespace"), headers.get("Knative-Serving-Revision"))
        )
        world.event(decode_request(headers, body).ref)
        return Response(200, json.dumps({"counts": world.report.by_function()}).encode())

    monkeypatch.setattr(Connection, "send", send_or_proxy)
    result = terminal.run("replay", str(source))
    assert (result.exit_code, result.output, world.data(copy)) == (
        0,
        f"{source}: mirror 1 changed\n",
        {"k": "2"},
    )
    ways = {
        "standalone": (f"/api/v1/namespaces/{world.home}/services/unstale:http/proxy/", None, None),
        "knative": (
            "/api/v1/namespaces/knative-serving/services/activator-service:http/proxy/",
            world.home,
            "unstale-00002",
        ),
    }
    assert proxied == [ways[layout]]


def test_why_the_installed_functions_cannot_be_reached(terminal, admin, world, plane):
    def error(*arguments):
        result = terminal.run("replay", "--all", "--timeout", "0s", *arguments)
        assert result.exit_code == 2
        return result.stderr

    assert f"not installed in {world.home}" in error()
    install(admin, world.home, "standalone", replicas=0)
    assert "is scaled to 0" in error()
    admin.patch(Ref(DEPLOYMENT, world.home, "unstale"), {"spec": {"replicas": 1}})
    assert "cannot take the event yet" in error()
    install(admin, world.home, "knative")
    assert "cannot reach service knative-serving/activator-service" in error()
    rules = [{"apiGroups": ["serving.knative.dev"], "resources": ["services"], "verbs": ["get"]}]
    head = {"apiVersion": f"{RBAC}/v1", "metadata": {"name": "reader", "namespace": world.home}}
    binding = {
        "roleRef": {"kind": "Role", "name": "reader"},
        "subjects": [{"kind": "ServiceAccount", "name": "reader", "namespace": world.home}],
    }
    apply_rights(admin, [head | {"kind": "Role", "rules": rules}, head | {"kind": "RoleBinding"} | binding])
    assert "you may not create services/proxy in knative-serving" in error(
        "--as", f"system:serviceaccount:{world.home}:reader"
    )


def test_an_object_that_does_not_exist_is_named_as_such_unless_something_depends_on_it(terminal, admin, team):
    unused = admin.create(samples.config_map(team, "unused"))
    source, _ = terminal.mirrored(team, "shared", {"k": "1"})
    admin.delete(source)
    lines = [
        terminal.run("replay", "--local", name).stdout
        for name in (f"cm {team}/typo", str(unused), str(source))
    ]
    assert lines[0] == f"configmap {team}/typo does not exist, and nothing depends on it\n"
    assert lines[1] == f"{unused}: no targets\n"
    assert lines[2].startswith(f"{source}: mirror 1 ")
