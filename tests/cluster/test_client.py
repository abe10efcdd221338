"""Cluster access: guarded writes and paging on the real API server, retries against one that misbehaves."""

import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import yaml

from tests.support.gateways import Certificate, b64, kubeconfig, proxy_to, web_server
from unstale.cli.options import Access
from unstale.cluster.api import Api
from unstale.cluster.client import Cluster, Query
from unstale.cluster.connection import Connection
from unstale.local.samples import config_map, secret
from unstale.local.waiting import wait_for
from unstale.model import budget
from unstale.model.errors import Conflict, Denied, Unavailable
from unstale.model.kinds import CONFIG_MAP, DEPLOYMENT, OWN_PROXY, PROXY, SECRET, Kind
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


def test_a_write_can_return_the_object_as_it_was_admitted(admin, team):
    made = admin.cluster.create(Ref(SECRET, team, "x"), {"stringData": {"a": "1"}}, whole_answer=True)
    assert made.data == {"a": b"1"}
    assert admin.cluster.patch(made, {"stringData": {"b": "2"}}, whole_answer=True).data == {
        "a": b"1",
        "b": b"2",
    }


def test_lists_are_paged_by_size(admin, team, monkeypatch):
    monkeypatch.setattr(budget, "BYTES", 70_000)
    for number in range(21):
        admin.create(config_map(team, f"c{number}", {"k": "x" * 10_000}, labels={"paged": "true"}))
    pages = admin.cluster.pages(Query(CONFIG_MAP, team, "paged"))
    assert [len(page.items) for page in pages] == [4, 3, 3, 3, 3, 3, 2]


def test_the_copy_of_a_secrets_data_in_its_metadata_is_dropped(admin, team):
    applied = {"kubectl.kubernetes.io/last-applied-configuration": "hunter2"}
    ref = admin.create(secret(team, "x", {"k": "hunter2"}, annotations=applied))
    assert "hunter2" not in json.dumps(admin.cluster.get(ref, metadata_only=True).body)


@pytest.mark.parametrize("make", [config_map, secret])
@pytest.mark.parametrize(
    "patch",
    [
        {"data": {"text": None, "new": "", "absent": None}},
        {"data": None},
        {"metadata": {"labels": {"absent": None}, "annotations": {"new": "1", "absent": None}}},
        {"metadata": {"finalizers": ["example.com/b"]}},
    ],
)
def test_each_patch_has_the_effect_of_a_plain_merge_patch(admin, team, make, patch):
    def after(name, write):
        body = make(team, name, {"text": "a", "empty": ""})
        body["metadata"]["finalizers"] = ["example.com/a", "example.com/b"]
        write(ref := admin.create(body))
        found = admin.get(ref)
        admin.patch(ref, {"metadata": {"finalizers": None}})
        return dict(found.data), found.labels, found.annotations, found.at("metadata", "finalizers")

    ours = after("ours", lambda ref: admin.cluster.patch(admin.get(ref), patch))
    assert ours == after("plain", lambda ref: admin.patch(ref, patch))


def test_a_key_is_never_taken_for_a_directive(admin, team):
    found = admin.get(admin.create(config_map(team, "settings", {"a": "1"})))
    with pytest.raises(Denied, match="valid config key"):
        admin.cluster.patch(found, {"data": {"$patch": "delete"}})
    assert admin.get(found.ref).version == found.version


def test_unreadable_is_not_absent(plane, admin, team):
    nobody = Cluster.connect(str(plane.kubeconfig_for("default", "default")))
    with pytest.raises(Denied, match='cannot get resource "secrets"'):
        nobody.get(Ref(SECRET, team, "absent"))
    assert admin.get(Ref(SECRET, team, "absent")) is None
    assert (nobody.serves(PROXY), nobody.serves(OWN_PROXY)) == (True, False)


def test_a_rotated_service_account_token_is_picked_up(plane, team, tmp_path, monkeypatch):
    config = yaml.safe_load(plane.kubeconfig.read_text())
    host, port = plane.url.removeprefix("https://").split(":")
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
        yield Api(Connection(str(path)), timeout=1, sleep=pauses.append), script, pauses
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


def changed_config(plane, tmp_path, cluster=(), user=()):
    config = yaml.safe_load(plane.kubeconfig.read_text())
    config["clusters"][0]["cluster"].update(cluster)
    config["users"][0]["user"].update(user)
    (path := tmp_path / "config").write_text(json.dumps(config))
    return str(path)


@pytest.mark.parametrize("token", ["hunter2\r\nImpersonate-User: x", "hunter2\nmore", "hunter2\u200b"])
def test_a_damaged_token_is_named_but_neither_sent_nor_quoted(plane, tmp_path, token):
    with pytest.raises(Unavailable, match="the token holds") as raised:
        Connection(changed_config(plane, tmp_path, user={"token": token}))
    assert "hunter2" not in str(raised.value)


def test_reads_writes_and_watches_go_through_a_proxy(plane, team, tmp_path):
    with proxy_to(int(plane.url.rpartition(":")[2])) as proxy:
        cluster = Access(changed_config(plane, tmp_path, {"proxy-url": proxy.url})).cluster()
        version = next(cluster.pages(query := Query(CONFIG_MAP, team, "through"))).version
        made = config_map(team, "x", {"k": "v" * 500_000}, labels={"through": "proxy"})
        ref = cluster.create(Ref(CONFIG_MAP, team, "x"), made).ref
        assert cluster.get(ref).data == {"k": b"v" * 500_000}
        assert next(cluster.watch(query, version, 30)).object.ref == ref
    assert proxy.seen == [("http", plane.url.removeprefix("https://"), "")] * 2


def mock_config(tmp_path, url, **settings):
    (path := tmp_path / "config").write_text(json.dumps(kubeconfig({"server": url, **settings}, {})))
    return str(path)


NOT_FOUND = {"kind": "Status", "apiVersion": "v1", "reason": "NotFound", "code": 404}


@pytest.mark.parametrize(
    "body", [b"404 page not found\n", {"type": "error"}, NOT_FOUND, NOT_FOUND | {"details": {"name": "c-1"}}]
)
def test_a_gateway_that_answers_404_to_everything_shows_no_absence(tmp_path, body):
    with web_server(lambda request: (404, body)) as server:
        cluster = Cluster(
            Api(Connection(mock_config(tmp_path, f"{server.url}/k8s/clusters/c-1")), attempts=1)
        )
        for ask in (
            lambda: cluster.get(Ref(SECRET, "team", "x")),
            lambda: [*cluster.list(Query(DEPLOYMENT))],
            lambda: [*cluster.watch(Query(DEPLOYMENT), "1", 5)],
            lambda: cluster.serves(PROXY),
            lambda: cluster.patch_unguarded(Ref(SECRET, "team", "x"), {}),
        ):
            with pytest.raises(Unavailable, match="not as an API server does"):
                ask()
    assert all(request.path.startswith("/k8s/clusters/c-1/api") for request in server.seen)


def test_a_gateways_single_404_shows_no_absence_either(plane, tmp_path):
    def answer(request):
        is_discovery = request.path in ("/apis", "/apis/apps/v1")
        return (200, plane.cluster.api.request("GET", request.path).body) if is_discovery else (404, b"gone")

    with web_server(answer) as server:
        cluster = Cluster(Api(Connection(mock_config(tmp_path, server.url)), attempts=1))
        for kind in (SECRET, DEPLOYMENT):
            with pytest.raises(Unavailable, match="not as an API server does"):
                cluster.get(Ref(kind, "team", "x"))


@pytest.mark.parametrize("group", ["", "apps", "absent.example", PROXY.group])
def test_a_kind_that_the_api_server_does_not_serve_is_absent(admin, group):
    kind = Kind(group, "Absent", "v1", "absents")
    assert admin.cluster.get(Ref(kind, "default", "x")) is None
    assert not [*admin.cluster.list(Query(kind))]


def test_a_command_waits_as_long_as_a_429_asks_and_says_so(tmp_path):
    script, said, slept = [(429, {}, {"Retry-After": "8"})] * 7 + [(200, {"ok": 1})], [], []
    with web_server(lambda request: script.pop(0)) as server:
        api = Api(Connection(mock_config(tmp_path, server.url)), on_throttled=said.append, sleep=slept.append)
        assert api.request("GET", "/x").body == {"ok": 1}
    assert said == slept == [8] * 7


@pytest.mark.parametrize(("disabled", "asked"), [(False, "gzip"), (True, "identity")])
def test_a_command_asks_for_compression_unless_the_kubeconfig_forbids_it(tmp_path, disabled, asked):
    with web_server(lambda request: (200, {"ok": 1})) as server:
        path = mock_config(tmp_path, server.url, **{"disable-compression": disabled})
        Access(path).cluster().api.request("GET", "/x")
    assert server.seen[0].headers["Accept-Encoding"] == asked


@pytest.mark.slow
def test_a_write_outwaits_a_webhook_that_takes_twelve_seconds(admin, team, tmp_path):
    ca = Certificate("webhook", ca=True)

    def admit(request):
        review = json.loads(request.body)
        time.sleep(0 if review["request"]["dryRun"] else 12)
        return 200, review | {"response": {"uid": review["request"]["uid"], "allowed": True}}

    with web_server(admit, ca.server_context(tmp_path)) as server:
        hook = {
            "name": "slow.example.com",
            "clientConfig": {"url": server.url, "caBundle": b64(ca.pem)},
            "rules": [
                {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["secrets"]}
            ],
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": team}},
            "timeoutSeconds": 30,
            "sideEffects": "None",
            "admissionReviewVersions": ["v1"],
        }
        kind = {"apiVersion": "admissionregistration.k8s.io/v1", "kind": "ValidatingWebhookConfiguration"}
        webhook = admin.create(kind | {"metadata": {"name": team}, "webhooks": [hook]})
        try:
            trial = "POST", f"/api/v1/namespaces/{team}/secrets", {"dryRun": "All"}, secret(team, "x", {})
            wait_for(lambda: admin.cluster.api.request(*trial) and server.seen, "the webhook to be called")
            assert admin.cluster.create(Ref(SECRET, team, "x"), {}).uid
        finally:
            admin.delete(webhook)
