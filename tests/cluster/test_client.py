"""Cluster access: guarded writes and paging on the real API server, retries against one that misbehaves."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import yaml

from unstale.cluster import client
from unstale.cluster.api import Api
from unstale.cluster.client import Cluster, Query
from unstale.cluster.connection import Connection
from unstale.local.samples import config_map, secret
from unstale.model.errors import Conflict, Denied, Unavailable
from unstale.model.kinds import CONFIG_MAP, OWN_PROXY, PROXY, SECRET
from unstale.model.refs import Ref


def test_a_write_holds_only_for_the_version_that_was_seen(admin, team):
    ref = admin.create(config_map(team, "x", {"k": "1"}))
    seen = admin.get(ref)
    admin.patch(ref, {"data": {"k": "2"}})
    for write in (
        lambda: admin.cluster.patch(seen, {"data": {"k": "3"}}),
        lambda: admin.cluster.delete(seen),
        lambda: admin.cluster.create(ref, {}),
    ):
        with pytest.raises(Conflict):
            write()
    assert admin.get(ref).data == {"k": b"2"}


def test_lists_are_paged_by_size(admin, team, monkeypatch):
    monkeypatch.setattr(client, "PAGE_BYTES", 35_000)
    for number in range(23):
        admin.create(config_map(team, f"c{number}", {"k": "x" * 10_000}, labels={"paged": "true"}))
    assert [len(page.items) for page in admin.cluster.pages(Query(CONFIG_MAP, team, "paged"))] == [
        16,
        3,
        3,
        1,
    ]


def test_the_copy_of_a_secrets_data_in_its_metadata_is_dropped(admin, team):
    applied = {"kubectl.kubernetes.io/last-applied-configuration": "hunter2"}
    ref = admin.create(secret(team, "x", {"k": "hunter2"}, annotations=applied))
    assert "hunter2" not in json.dumps(admin.cluster.get(ref, metadata_only=True).body)


def test_unreadable_is_not_absent(plane, admin, team):
    nobody = Cluster.connect(str(plane.kubeconfig_for("default", "default")))
    with pytest.raises(Denied, match='cannot get resource "secrets"'):
        nobody.get(Ref(SECRET, team, "absent"))
    assert admin.get(Ref(SECRET, team, "absent")) is None
    assert (nobody.serves(PROXY), nobody.serves(OWN_PROXY)) == (True, False)


def test_a_rotated_service_account_token_is_picked_up(plane, team, tmp_path, monkeypatch):
    config = yaml.safe_load(plane.kubeconfig.read_text())
    host, port = plane.url.removeprefix("https://").split(":")
    monkeypatch.delenv("KUBECONFIG")
    for name, value in {"KUBERNETES_SERVICE_HOST": host, "KUBERNETES_SERVICE_PORT": port}.items():
        monkeypatch.setenv(name, value)
    (tmp_path / "ca.crt").write_bytes(
        plane.cluster.get(Ref(CONFIG_MAP, "default", "kube-root-ca.crt")).data["ca.crt"]
    )
    (tmp_path / "token").write_text("expired")
    cluster = Cluster(Api(Connection(account_folder=tmp_path), attempts=2))
    ref = Ref(CONFIG_MAP, team, "absent")
    with pytest.raises(Unavailable, match="login may have expired"):
        cluster.get(ref)
    (tmp_path / "token").write_text(config["users"][0]["user"]["token"] + "\n")
    assert cluster.get(ref) is None


@pytest.fixture
def misbehaving(tmp_path):
    """Gives the scripted answers in turn; None hangs. Returns a client, and the pauses that it made."""
    script, pauses, release = [], [], threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            if (answer := script.pop(0)) is None:
                release.wait()
                return
            self.send_response(answer[0])
            for name, value in answer[1].items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(json.dumps({"message": "hunter2"}).encode())

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        config = {
            "clusters": [{"name": "c", "cluster": {"server": f"http://127.0.0.1:{server.server_port}"}}],
            "contexts": [{"name": "c", "context": {"cluster": "c"}}],
            "current-context": "c",
        }
        (path := tmp_path / "config").write_text(json.dumps(config))
        yield Api(Connection(str(path)), timeout=0.5, sleep=pauses.append), script, pauses
        release.set()
        server.shutdown()


def test_throttling_errors_and_hangs_are_retried_and_retry_after_is_honoured(misbehaving):
    api, script, pauses = misbehaving
    script += [(429, {"Retry-After": "3"}), (500, {}), None, (200, {})]
    assert api.request("GET", "/x").code == 200
    assert (len(pauses), 3 <= pauses[0] <= 3.1) == (3, True)


@pytest.mark.parametrize(
    ("answer", "error", "attempts"),
    [((503, {}), Unavailable, 5), ((429, {"Retry-After": "60"}), Unavailable, 1), ((403, {}), Denied, 1)],
)
def test_retries_are_bounded_and_an_answer_about_a_secret_is_not_quoted(misbehaving, answer, error, attempts):
    api, script, _ = misbehaving
    script += [answer] * 10
    with pytest.raises(error) as raised:
        api.request("GET", "/api/v1/namespaces/team/secrets/x")
    assert 10 - len(script) == attempts
    assert "hunter2" not in str(raised.value)


def test_refused_discovery_is_worth_a_retry(misbehaving):
    api, script, _ = misbehaving
    script.append((403, {}))
    with pytest.raises(Unavailable):
        Cluster(api).serves(PROXY)


def test_an_answer_that_breaks_off_counts_as_none(misbehaving):
    api, script, _ = misbehaving
    script += [(200, {"Content-Length": "999"}), (403, {"Content-Length": "999"}), (200, {})]
    codes = []
    Api(api.connection, on_request=lambda method, code: codes.append(code)).request("GET", "/x")
    assert codes == [0, 0, 200]
