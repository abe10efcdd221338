"""What the commands say when something between them and the API server answers."""

import json

import pytest
from click.testing import CliRunner

from tests.support.gateways import kubeconfig, web_server
from unstale.cli.main import COMMANDS, main

CONNECTING = [
    ["check"],
    ["explain"],
    ["doctor"],
    ["replay", "--all"],
    ["replay", "--all", "--local"],
    ["pause"],
    ["resume"],
]


def run(server, tmp_path, *words):
    (path := tmp_path / "config").write_text(
        json.dumps(kubeconfig({"server": f"{server.url}/k8s/clusters/c-1"}, {}))
    )
    timeout = ["--timeout", "0s"] if words[0] == "replay" else []
    return CliRunner().invoke(main, [*words, *timeout, "--kubeconfig", str(path)], catch_exceptions=False)


@pytest.fixture(autouse=True)
def _no_retries(monkeypatch):
    monkeypatch.setattr("unstale.cluster.api.RETRY_SECONDS", 0)


@pytest.mark.parametrize("words", CONNECTING, ids=" ".join)
def test_a_removed_cluster_is_could_not_tell_and_each_request_impersonates(tmp_path, words):
    with web_server(lambda request: (404, b"404 page not found\n")) as server:
        result = run(server, tmp_path, *words, "--as", "me", "--as-group", "a", "--as-group", "b")
    assert (result.exit_code, "answered 404" in result.output) == (2, True), result.output
    sent = {
        (each.headers["Impersonate-User"], *each.headers.get_all("Impersonate-Group")) for each in server.seen
    }
    assert sent == {("me", "a", "b")}


def test_every_command_that_takes_a_kubeconfig_can_impersonate():
    for name in COMMANDS:
        flags = {flag for parameter in main.get_command(None, name).params for flag in parameter.opts}
        assert ("--kubeconfig" in flags) == ({"--as", "--as-group"} <= flags), name


def test_a_command_says_that_it_waits(tmp_path):
    script = [(429, {}, {"Retry-After": "1"})]
    with web_server(lambda request: script.pop() if script else (403, {})) as server:
        result = run(server, tmp_path, "pause", "--home-namespace", "ops")
    assert result.stderr.startswith("The API server is busy (429); waiting 1s, as it asks.\n")
    assert len(server.seen) == 2
