"""Credentials over time: plugins, OIDC refreshes, rotated files and the pod's own account."""

import base64
import json
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace
from urllib.parse import parse_qs

import pytest
import yaml

from tests.support.gateways import Certificate, b64, kubeconfig, web_server, whoami
from unstale.cluster.api import Api
from unstale.cluster.connection import Connection
from unstale.local.children import reserved_port
from unstale.local.programs import find_programs
from unstale.model.errors import Unavailable

ROOT = Certificate("root", ca=True)
CA = Certificate("intermediate", ROOT, ca=True)
V1 = "client.authentication.k8s.io/v1"


def user_of(connection):
    answer = Api(connection, sleep=lambda seconds: None).request("POST", "/whoami", body={})
    return answer.body["status"]["userInfo"]["username"]


@pytest.fixture
def cluster(tmp_path):
    """A mock that refuses the token `old`. `config(user)` writes the kubeconfig."""

    def answer(request):
        return (401, {}) if request.headers["Authorization"] == "Bearer old" else whoami(request)

    def config(user):
        settings = {"server": server.url, "certificate-authority-data": b64(CA.pem)}
        (path := tmp_path / "config").write_text(yaml.safe_dump(kubeconfig(settings, user)))
        return path

    with web_server(answer, Certificate("server", CA).server_context(tmp_path)) as server:
        server.config = config
        yield server


def plugin(tmp_path, status, before="true"):
    """It notes each run in the file `runs`."""
    answer = json.dumps({"apiVersion": V1, "kind": "ExecCredential", "status": status})
    arguments = ["-c", f"echo run >>{tmp_path}/runs; {before} && echo '{answer}'"]
    return {"exec": {"apiVersion": V1, "interactiveMode": "Never", "command": "sh", "args": arguments}}


def runs(tmp_path):
    return (tmp_path / "runs").read_text().count("run")


@pytest.mark.parametrize(
    ("expiry", "expected"), [(None, 1), ("2999-01-01T00:00:00Z", 1), ("2001-01-01T00:00:00Z", 8)]
)
def test_a_plugin_runs_again_only_when_its_token_has_expired(cluster, tmp_path, expiry, expected):
    connection = Connection(
        str(cluster.config(plugin(tmp_path, {"token": "t", "expirationTimestamp": expiry})))
    )
    assert not (tmp_path / "runs").exists()
    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(user_of, [connection] * 8)) == {"Bearer t"}
    assert runs(tmp_path) == expected


@pytest.mark.parametrize(("before", "cause"), [("false", "exit code 1"), ("true", "did not accept")])
def test_a_login_that_does_not_work_is_not_repeated_for_each_retry(cluster, tmp_path, before, cause):
    connection = Connection(str(cluster.config(plugin(tmp_path, {"token": "old"}, before))))
    for _ in range(2):
        with pytest.raises(Unavailable, match=cause):
            user_of(connection)
    assert runs(tmp_path) == 1


def test_a_plugins_prompt_is_shown_while_it_waits_and_no_request_follows_its_failure(cluster, tmp_path):
    os.mkfifo(answer := tmp_path / "answer")
    path = cluster.config(plugin(tmp_path, {}, f"echo 'Enter code ABCD' >&2; read _ <{answer}; false"))
    command = [sys.executable, "-m", "unstale", "check", "--kubeconfig", path]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as child:
        assert child.stderr.readline() == "Enter code ABCD\n"
        answer.write_text("no\n")
        assert child.stderr.read().endswith(": the exec plugin failed with exit code 1\n")
    assert (child.returncode, cluster.seen) == (2, [])


def test_a_new_login_is_picked_up_but_a_change_of_cluster_is_not(cluster):
    connection = Connection(str(path := cluster.config({"token": "old"})))
    config = yaml.safe_load(cluster.config({"token": "new"}).read_text())
    path.write_text(yaml.safe_dump(config | {"current-context": "elsewhere"}))
    assert user_of(connection) == "Bearer new"
    with reserved_port() as port:
        path.write_text(path.read_text().replace(str(cluster.port), str(port)))
        with pytest.raises(Unavailable, match="no longer names"):
            connection.reload()


@pytest.fixture
def pod(cluster, tmp_path, monkeypatch):
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", str(cluster.port))
    for name, content in {"token": b"pod\n", "namespace": b"own", "ca.crt": CA.pem}.items():
        (tmp_path / name).write_bytes(content)
    return tmp_path


def test_a_pod_trusts_an_intermediate_ca_without_key_usage_and_can_impersonate(pod, cluster):
    connection = Connection(account_folder=pod, as_user="x")
    assert (user_of(connection).lower(), connection.namespace) == ("bearer pod", "own")
    assert cluster.seen[0].headers["Impersonate-User"] == "x"


@pytest.mark.parametrize(("name", "content"), [("token", ""), ("ca.crt", ""), ("ca.crt", None)])
def test_a_pods_broken_account_is_named_before_any_request(pod, name, content):
    (pod / name).unlink()
    if content is not None:
        (pod / name).write_text(content)
    with pytest.raises(Unavailable, match=f"service account in .* cannot be used: .*{name}"):
        Connection(account_folder=pod)


def test_a_pods_token_with_a_line_break_is_refused_before_any_request(pod):
    (pod / "token").write_text("first-half\nsecond-half\n")
    with pytest.raises(Unavailable, match="line break") as refusal:
        Connection(account_folder=pod)
    assert "half" not in str(refusal.value)


def test_without_the_api_servers_port_a_pod_has_no_cluster(pod, monkeypatch):
    monkeypatch.delenv("KUBERNETES_SERVICE_PORT")
    with pytest.raises(Unavailable, match="no cluster is configured"):
        Connection(account_folder=pod)


@pytest.mark.parametrize("in_pod", [True, False])
def test_the_kubernetes_client_is_not_loaded_until_it_is_asked_for_a_token(pod, cluster, in_pod):
    kubeconfig = None if in_pod else str(cluster.config({"token": "file"}))
    script = f"""if True:
        import pathlib, sys
        from unstale.cluster.connection import Connection
        connection = Connection({kubeconfig!r}, account_folder=pathlib.Path({str(pod)!r}))
        print("kubernetes" in sys.modules)
        connection.send("GET", "/", {{}}, None, 10)
        print("kubernetes" in sys.modules)
    """
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == ["False", "True"]


def test_a_pods_user_needs_no_home_folder(pod, monkeypatch):
    for name in ("HOME", "KUBECONFIG"):
        monkeypatch.delenv(name)
    monkeypatch.setattr(os, "getuid", lambda: 1000660000)
    assert Connection(account_folder=pod).namespace == "own"


def test_a_pod_follows_a_rotation_of_the_clusters_ca(pod):
    (pod / "ca.crt").write_bytes(Certificate("earlier", ca=True).pem)
    connection = Connection(account_folder=pod)
    with pytest.raises(Unavailable, match="certificate"):
        user_of(connection)
    (pod / "ca.crt").write_bytes(CA.pem)
    assert user_of(connection).lower() == "bearer pod"


def test_in_a_pod_the_usual_kubeconfig_comes_first(pod, cluster, monkeypatch):
    (pod / ".kube").mkdir()
    cluster.config({"token": "file"}).rename(pod / ".kube/config")
    monkeypatch.delenv("KUBECONFIG")
    monkeypatch.setenv("HOME", str(pod))
    assert user_of(Connection(account_folder=pod)) == "Bearer file"


def id_token(seconds, serial=0):
    claims = json.dumps({"exp": int(time.time()) + seconds, "jti": serial}).encode()
    return f"e30.{base64.urlsafe_b64encode(claims).decode().rstrip('=')}.x"


@pytest.fixture
def issuer(cluster, tmp_path):
    """Each of its refresh tokens is good for one use. It wants a client without a secret named in the form."""
    state = SimpleNamespace(serial=0, lifetime=3600)

    def answer(request):
        form = parse_qs(request.body.decode())
        if request.method == "GET":
            return 200, {"token_endpoint": f"{server.url}/token"}
        if (
            form.get("client_id") != ["cli"]
            and request.headers["Authorization"] != f"Basic {b64(b'cli:a%2Fb')}"
        ):
            return 401, {"error": "invalid_client"}
        if form["refresh_token"] != [f"hunter2-{state.serial}"]:
            return 400, {"error": "invalid_grant", "error_description": str(form)}
        state.serial += 1
        tokens = {
            "id_token": id_token(state.lifetime, state.serial),
            "refresh_token": f"hunter2-{state.serial}",
        }
        return 200, tokens | {"access_token": "x", "token_type": "Bearer"}

    def config(changes=()):
        settings = {
            "idp-issuer-url": server.url,
            "idp-certificate-authority-data": b64(CA.pem),
            "client-id": "cli",
        }
        settings |= {"id-token": id_token(-60), "refresh-token": "hunter2-0", **dict(changes)}
        return cluster.config({"auth-provider": {"name": "oidc", "config": settings}})

    with web_server(answer, Certificate("issuer", CA).server_context(tmp_path)) as server:
        state.config = config
        yield state


@pytest.mark.parametrize("secret", [{}, {"client-secret": "a/b"}])
def test_kubectl_still_logs_in_after_we_spent_its_refresh_token(issuer, tmp_path, monkeypatch, secret):
    issuer.lifetime = -60
    (real := issuer.config(secret)).chmod(0o640)
    (link := tmp_path / "link").symlink_to(real)
    (first := tmp_path / "first").write_text("current-context: c\n")
    monkeypatch.setenv("KUBECONFIG", f"{first}:{link}")
    for serial in (2, 4):
        user_of(Connection())
        subprocess.run([find_programs() / "kubectl", "auth", "whoami"], check=True, input=b"")
        assert issuer.serial == serial
    assert (link.is_symlink(), real.stat().st_mode & 0o777) == (True, 0o640)


def test_many_clients_renew_a_token_once(issuer):
    path = str(issuer.config())
    with ThreadPoolExecutor(6) as pool:
        assert len(set(pool.map(user_of, [Connection(path) for _ in range(6)]))) == issuer.serial == 1


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"refresh-token": "hunter2-spent"}, "400, invalid_grant"),
        ({"refresh-token": ""}, "no `refresh-token`"),
        ({"id-token": "hunter2"}, "not a JSON Web Token"),
        ({"client-id": ""}, "no `client-id`"),
        ({"idp-certificate-authority-data": ""}, "cannot reach the OIDC issuer.*certificate"),
    ],
)
def test_a_failed_refresh_names_its_cause_and_changes_nothing(issuer, cluster, changes, cause):
    before = (path := issuer.config(changes)).read_bytes()
    with pytest.raises(Unavailable, match=rf"config, line \d+: .*{cause}") as raised:
        user_of(Connection(str(path)))
    assert "hunter2" not in str(raised.value)
    assert (path.read_bytes(), cluster.seen, issuer.serial) == (before, [], 0)
