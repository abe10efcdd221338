"""`unstale replay` against the real server, and without one."""

import json
import shlex
import shutil
import subprocess

import pytest

from tests.cli.terminal import run
from tests.support import marks
from unstale.local import processes, samples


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
