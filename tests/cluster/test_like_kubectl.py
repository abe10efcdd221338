"""Real kubectl is the oracle: with the same files, variables and flags, both reach the same place as the same user."""

import json
import os
import subprocess
import sys
from base64 import b64decode
from dataclasses import dataclass, field
from types import SimpleNamespace

import click
import pytest
import yaml

from tests.support.gateways import Certificate, b64, kubeconfig, proxy_to, web_server, whoami
from unstale.cli.options import access_options
from unstale.cluster.api import Api
from unstale.local.children import clean_environment, reserved_port
from unstale.model.errors import ClusterError

REVIEW = "/apis/authentication.k8s.io/v1/selfsubjectreviews"
AUTHORITY = "certificate-authority-data"
V1 = "client.authentication.k8s.io/v1"
SECRET = "hunter2"


@dataclass
class Case:
    # The user that both must be, or the words of our error if both must fail.
    user: str = ""
    error: str = ""
    # The kubeconfigs, in the order of KUBECONFIG.
    configs: tuple = ()
    files: dict = field(default_factory=dict)
    env: dict = field(default_factory=dict)
    flags: tuple = ()
    # The proxy's protocol and the login that it gets, if the way leads through it.
    through: tuple = ()


def works(user, *configs, **rest):
    return Case(user=user, configs=configs, **rest)


def fails(error, *configs, **rest):
    return Case(error=error, configs=configs, **rest)


def plugin(script, **settings):
    entry = {"apiVersion": V1, "interactiveMode": "IfAvailable", "command": "sh", "args": ["-c", script]}
    return {"exec": entry | settings}


def printing(status, version=V1):
    return f"printf %s '{json.dumps({'apiVersion': version, 'kind': 'ExecCredential', 'status': status})}'"


def cases(real, admin, other, pki, proxy):
    """`real` is the API server. `other` is a mock that takes the credentials as the user's name."""

    def on_real(cluster=None, user=None, **more):
        settings = {key: value for key, value in (real | (cluster or {})).items() if value is not None}
        return kubeconfig(settings, admin | (user or {}), **more)

    def on_other(user, cluster=None, **more):
        return kubeconfig(other | (cluster or {}), user, **more)

    staging, prod = (
        on_real(name="staging", namespace="a"),
        on_other({"token": "p"}, name="prod", namespace="b"),
    )
    text = yaml.safe_dump(on_other({"token": SECRET}), sort_keys=False)
    token_line = f"    token: {SECRET}"
    certificate = {"client-certificate-data": b64(pki.client.pem), "client-key-data": b64(pki.client.key)}
    # Neither program takes this address for loopback, but a connection to it never leaves the machine.
    afar = {"server": real["server"].replace("127.0.0.1", "0.0.0.0"), "tls-server-name": "localhost"}
    far, named = on_real(afar), {"server": "https://kubernetes.default.svc"}
    by_proxy = {"HTTPS_PROXY": f"http://{proxy}"}
    return {
        "the first file's context wins": works("admin", staging, prod),
        "in either order": works("Bearer p", prod, staging),
        "a later empty current-context": works("admin", staging, prod | {"current-context": ""}),
        "an earlier empty current-context": works("Bearer p", staging | {"current-context": ""}, prod),
        "empty and missing files": works("admin", "", None, "# nothing\n", staging),
        "the first entry of a name wins whole": works(
            "admin", on_real(), on_other({"as": "x"}, namespace="b")
        ),
        "parts in three files": works(
            "admin", *({key: staging[key]} for key in ("users", "current-context", "contexts", "clusters"))
        ),
        "--context": works("Bearer p", staging, prod, flags=("--context", "prod")),
        "--kubeconfig alone counts": works(
            "Bearer p", staging, files={"x": prod}, flags=("--kubeconfig", "x")
        ),
        "--kubeconfig that is missing": fails("x cannot be read", staging, flags=("--kubeconfig", "x")),
        "the usual file": works("admin", files={".kube/config": staging}),
        "no file": fails("does not exist", None),
        "no current context": fails("sets no `current-context`", staging | {"current-context": ""}),
        "an unknown --context": fails("no context", staging, flags=("--context", "x")),
        "an unknown current context": fails(
            "line 17: `current-context`", text.replace("t: c", f"t: {SECRET}")
        ),
        "an unknown cluster": fails("no cluster that", staging | {"clusters": None}),
        "an unknown user": fails("no user that", staging | {"users": []}),
        "a name twice in one file": fails("the same name", staging | {"users": staging["users"] * 2}),
        "a broken file that is not needed": fails("not valid YAML", staging, f"a: [{SECRET}"),
        "another kind of file": fails("`kind` must be Config", staging | {"kind": "Secret"}),
        "saved on Windows": works(f"Bearer {SECRET}", "\ufeff" + text.replace("\n", "\r\n")),
        "redirected in PowerShell": works(f"Bearer {SECRET}", text.encode("utf-16")),
        "JSON with tabs": works("admin", json.dumps(staging, indent="\t")),
        "a second document": works(f"Bearer {SECRET}", f"---\n{text}---\ncurrent-context: x\n"),
        "a token indented too little": fails(
            "line 10: the user has no", text.replace(token_line, token_line[2:])
        ),
        "a token indented oddly": fails(
            "line 11: this is not valid", text.replace(token_line, token_line[3:])
        ),
        "a token without its key": fails("line 10: `user` must be a map", text.replace("token: ", "")),
        "a token that YAML takes for an alias": fails("line 11: YAML", text.replace(SECRET, f"*{SECRET}")),
        "a token that YAML takes for a number": fails("line 11: `token` must", text.replace(SECRET, "123")),
        "a wrong token": fails("did not accept", on_real(user={"token": SECRET})),
        "as": works("nobody", on_real(user={"as": "nobody"})),
        "as, with all that goes with it": works(
            "x",
            on_real(
                user={"as": "x", "as-uid": "1", "as-groups": ["a", "b"], "as-user-extra": {"a/b": ["c"]}}
            ),
        ),
        "as-groups alone": fails("need `as`", on_real(user={"as-groups": ["a"]})),
        "--as and --as-group": works(
            "zoë", staging, flags=("--as", "zoë", "--as-group", "a,b", "--as-group", "c")
        ),
        "--as over as": works("y", on_real(user={"as": "x", "as-groups": ["a"]}), flags=("--as", "y")),
        "--as-group over as-groups": works(
            "x", on_real(user={"as": "x", "as-groups": ["a"]}), flags=("--as-group", "b")
        ),
        "--as-group alone": fails("needs --as", staging, flags=("--as-group", "a")),
        "a token's file": works("Bearer f", on_other({"tokenFile": "t"}), files={"0/t": "f\n"}),
        "a token and its file": works(
            "Bearer f", on_other({"token": "x", "tokenFile": "t"}), files={"0/t": "f"}
        ),
        "a token and a missing file": works("Bearer x", on_other({"token": "x", "tokenFile": "t"})),
        "a token in place of its file": fails("`tokenFile` names", on_other({"tokenFile": SECRET})),
        "a password": works("Basic YTpi", on_other({"username": "a", "password": "b"})),
        "a token and a password": fails(
            "both", on_other({"token": SECRET, "username": "a", "password": SECRET})
        ),
        "a client certificate": works("client", on_other(certificate)),
        "files beside the kubeconfig that names them": works(
            "client",
            {"users": on_other({"client-certificate": "c", "client-key": "k"})["users"]},
            on_other({}, {AUTHORITY: "", "certificate-authority": "ca"}),
            files={"0/c": pki.client.pem, "0/k": pki.client.key, "1/ca": pki.root.pem},
        ),
        "a certificate without its key": fails(
            "no `client-key`", on_other(certificate | {"client-key-data": ""})
        ),
        "a key that is not base64": fails("not base64", on_other(certificate | {"client-key-data": SECRET})),
        "no credentials without TLS": works("anonymous", on_other({"token": SECRET}, {"server": pki.plain})),
        "a server without a scheme": works(
            "anonymous", on_other({}, {"server": pki.plain[7:], AUTHORITY: ""})
        ),
        "the gcp provider": fails("gcp", on_other({"auth-provider": {"name": "gcp"}})),
        "a plugin": works("Bearer e", on_other(plugin(printing({"token": "e"})))),
        "a plugin of v1beta1": works(
            "Bearer e",
            on_other(
                plugin(printing({"token": "e"}, f"{V1}beta1"), apiVersion=f"{V1}beta1", interactiveMode=None)
            ),
        ),
        "a plugin that gives a certificate": works(
            "client",
            on_other(
                plugin(
                    printing(
                        {
                            "clientCertificateData": pki.client.pem.decode(),
                            "clientKeyData": pki.client.key.decode(),
                        }
                    )
                )
            ),
        ),
        "a plugin beside the kubeconfig, run from here": works(
            "Bearer e",
            on_other(plugin("", command="./login", env=[{"name": "FILE", "value": "answer"}])),
            files={"0/login": "#!/bin/sh\n. ./$FILE", "answer": printing({"token": "e"})},
        ),
        "a plugin that is told about the cluster": works(
            "Bearer e",
            on_other(
                plugin(
                    f"echo $KUBERNETES_EXEC_INFO | grep {other['server']} | grep -q '.config.:..for.:.x' &&"
                    + printing({"token": "e"}),
                    provideClusterInfo=True,
                ),
                {"extensions": [{"name": "client.authentication.k8s.io/exec", "extension": {"for": "x"}}]},
            ),
        ),
        "a token before a plugin": works("Bearer t", on_other({"token": "t"} | plugin("exit 1"))),
        "a certificate before a plugin": works("client", on_other(certificate | plugin("exit 1"))),
        "a plugin that fails": fails("exit code 3", on_other(plugin("exit 3"))),
        "a plugin that is missing": fails(
            "No such file or directory. Get it", on_other(plugin("", command=SECRET, installHint="Get it"))
        ),
        "a plugin that prints a bare token": fails("did not print", on_other(plugin(f"echo {SECRET}"))),
        "a plugin that gives nothing": fails("neither", on_other(plugin(printing({})))),
        "a plugin that needs a terminal": fails("terminal", on_other(plugin("", interactiveMode="Always"))),
        "a plugin of v1alpha1": fails("`apiVersion`", on_other(plugin("", apiVersion=f"{V1}alpha1"))),
        "an intermediate CA as the anchor": works(
            "Bearer t", on_other({"token": "t"}, {AUTHORITY: b64(pki.ca.pem)})
        ),
        "another CA": fails("certificate", on_real({AUTHORITY: other[AUTHORITY]})),
        "no CA": fails("certificate", on_real({AUTHORITY: None})),
        "the system's roots": works(
            "Bearer t",
            on_other({"token": "t"}, {AUTHORITY: ""}),
            files={"ca": pki.root.pem},
            env={"SSL_CERT_FILE": "ca"},
        ),
        "a CA in place of the system's roots": fails(
            "certificate",
            on_other({"token": "t"}, {AUTHORITY: real[AUTHORITY]}),
            files={"ca": pki.root.pem},
            env={"SSL_CERT_FILE": "ca"},
        ),
        "a CA that is no certificate": fails(
            "holds no certificate", on_real({AUTHORITY: b64(SECRET.encode())})
        ),
        "a CA given twice": fails(
            "both set", on_real({"certificate-authority": "ca"}), files={"0/ca": pki.root.pem}
        ),
        "no check": works("admin", on_real({AUTHORITY: None, "insecure-skip-tls-verify": True})),
        "no check, and a CA": fails("both set", on_real({"insecure-skip-tls-verify": True})),
        "no check, as text": fails(
            "true or false", on_real({AUTHORITY: None, "insecure-skip-tls-verify": "false"})
        ),
        "another of the server's names": works(
            "admin", on_real({"tls-server-name": "kubernetes.default.svc"})
        ),
        "a name that it does not have": fails("subject name", on_real({"tls-server-name": "other.example"})),
        "a slash after the address": works("admin", on_real({"server": real["server"] + "/"})),
        "HTTPS_PROXY": works("admin", far, env=by_proxy, through=("http", "")),
        "https_proxy=host:port": works(
            "admin", on_real(named), env={"https_proxy": proxy}, through=("http", "")
        ),
        "a proxy's password": works(
            "admin", far, env={"HTTPS_PROXY": f"http://me:p%2Fw@:d@{proxy}/"}, through=("http", "me:p/w@:d")
        ),
        "socks5": works(
            "admin", on_real(named | {"proxy-url": f"socks5://me:pw@{proxy}"}), through=("socks5", "me:pw")
        ),
        "socks5 in a variable": works(
            "admin", far, env={"HTTPS_PROXY": f"socks5://{proxy}"}, through=("socks5", "")
        ),
        "a proxy that speaks TLS": works(
            "admin",
            on_real({"proxy-url": pki.tls_proxy, AUTHORITY: b64(b64decode(real[AUTHORITY]) + pki.root.pem)}),
            through=("http", ""),
        ),
        "such a proxy that is not trusted": fails("certificate", on_real({"proxy-url": pki.tls_proxy})),
        "a proxy of another sort": fails(
            "`proxy-url` must", on_real({"proxy-url": f"ftp://me:{SECRET}@{proxy}"})
        ),
        "a cluster on loopback": works("admin", staging, env=by_proxy),
        "variables that are not for it": works("admin", far, env={"HTTP_PROXY": proxy, "ALL_PROXY": proxy}),
        "NO_PROXY with a network": works("admin", far, env=by_proxy | {"NO_PROXY": "x, 0.0.0.0/8"}),
        "NO_PROXY with another port": works(
            "admin", far, env=by_proxy | {"NO_PROXY": "0.0.0.0:1"}, through=("http", "")
        ),
        "NO_PROXY before no_proxy": works(
            "admin", far, env=by_proxy | {"NO_PROXY": "x", "no_proxy": "*"}, through=("http", "")
        ),
        "proxy-url beside NO_PROXY": works(
            "admin", on_real({"proxy-url": f"http://{proxy}"}), env={"NO_PROXY": "*"}, through=("http", "")
        ),
    }


_BLANK = {"server": "", AUTHORITY: ""}
_ROOT = Certificate("root", ca=True)
PKI = SimpleNamespace(
    root=_ROOT,
    ca=Certificate("ca", _ROOT, ca=True),
    client=Certificate("client", _ROOT),
    plain="",
    tls_proxy="",
)
NAMES = [*cases(_BLANK, {}, _BLANK, PKI, "")]


@pytest.fixture(scope="module")
def stage(plane, tmp_path_factory):
    config, leaf = yaml.safe_load(plane.kubeconfig.read_text()), Certificate("server", PKI.ca)
    leaf.pem += PKI.ca.pem
    tls, port = (
        leaf.server_context(tmp_path_factory.mktemp("tls"), PKI.root),
        int(plane.url.rpartition(":")[2]),
    )
    with (
        web_server(whoami, tls) as other,
        web_server(whoami) as plain,
        proxy_to(port) as proxy,
        proxy_to(port, tls) as tls_proxy,
        reserved_port() as closed,
    ):
        tls_proxy.seen = proxy.seen
        table = cases(
            config["clusters"][0]["cluster"],
            config["users"][0]["user"],
            {"server": other.url, AUTHORITY: b64(PKI.root.pem)},
            SimpleNamespace(**vars(PKI) | {"plain": plain.url, "tls_proxy": tls_proxy.url}),
            f"127.0.0.1:{proxy.port}",
        )
        # Without a cluster, kubectl would try port 8080.
        env = clean_environment() | {"KUBERNETES_MASTER": f"127.0.0.1:{closed}"}
        yield SimpleNamespace(
            cases=table, other=other, proxy=proxy, env=env, kubectl=plane.programs / "kubectl"
        )


def arrange(case, folder, env, monkeypatch):
    configs = {f"{number}/config": each for number, each in enumerate(case.configs)}
    for name, content in (configs | case.files).items():
        if content is not None:
            content = yaml.safe_dump(content) if isinstance(content, dict) else content
            (path := folder / name).parent.mkdir(exist_ok=True)
            path.write_bytes(content.encode() if isinstance(content, str) else content)
            path.chmod(0o700)
    monkeypatch.chdir(folder)
    for name in os.environ.keys() - env.keys():
        monkeypatch.delenv(name)
    for name, value in (env | {"HOME": str(folder), "KUBECONFIG": ":".join(configs)} | case.env).items():
        monkeypatch.setenv(name, value)


def ask_kubectl(kubectl, flags):
    def run(*words):
        done = subprocess.run(
            [kubectl, *words, "-o", "json", *flags], input="", text=True, capture_output=True
        )
        print(done.stderr, file=sys.stderr)
        return None if done.returncode else json.loads(done.stdout)

    if not (review := run("auth", "whoami")):
        return None
    chosen = run("config", "view", "--minify")
    server = chosen["clusters"][0]["cluster"]["server"].rstrip("/").rpartition("://")[2]
    return server, review["status"]["userInfo"], chosen["contexts"][0]["context"].get("namespace", "default")


@click.command()
@access_options
def ask_unstale(access, home):
    connection = access.connection()
    review = Api(connection, attempts=1).request("POST", REVIEW, body={}).body
    return connection.host.partition("://")[2], review["status"]["userInfo"], connection.namespace


@pytest.mark.parametrize("name", NAMES)
def test_both_agree(stage, name, tmp_path, monkeypatch):
    case = stage.cases[name]
    arrange(case, tmp_path, stage.env, monkeypatch)
    stage.proxy.seen.clear()
    expected = ask_kubectl(stage.kubectl, case.flags)
    tunnels = set(stage.proxy.seen)
    stage.proxy.seen.clear()
    stage.other.seen.clear()
    if case.error:
        with pytest.raises(ClusterError) as raised:
            ask_unstale(case.flags, standalone_mode=False)
        assert expected is None
        assert case.error in str(raised.value)
        assert SECRET not in str(raised.value)
        assert not stage.other.seen
    else:
        assert ask_unstale(case.flags, standalone_mode=False) == expected
        assert expected[1]["username"] == case.user
    assert set(stage.proxy.seen) == tunnels
    assert [(protocol, login) for protocol, _, login in tunnels] == [case.through] * bool(case.through)
