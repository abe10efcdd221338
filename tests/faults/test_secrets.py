"""A marker is planted in every Secret, and searched for in everything that is not one."""

import base64
import hashlib
import json
import subprocess
import sys

import pytest
import urllib3

from tests.support import marks
from tests.support.derivations import derivation_crd  # noqa: F401
from tests.support.posting import headers_for, post
from tests.support.workloads import consumer, env_key
from tests.support.world import World
from unstale.local import processes
from unstale.local.certificates import make_ca
from unstale.local.samples import build, config_map, derivation, env_from, secret, service_account
from unstale.local.waiting import wait_for
from unstale.model.digests import digest
from unstale.model.kinds import EVENT, KINDS, PROXY, REPLICA_SET, SECRET, Kind
from unstale.model.refs import Ref

MARKER = "pLaNtEd-sEcReT-mArKeR"
ADMISSION = "admissionregistration.k8s.io"
APPLIED = "kubectl.kubernetes.io/last-applied-configuration"


def spellings(value):
    """Plain, and in base64 at each of the three offsets at which it can lie in a longer text."""
    shifted = (base64.b64encode(b"x" * offset + value.encode()).decode()[4:-4] for offset in range(3))
    return [value, *shifted]


def leaks(text, *values):
    return [each for value in values for each in spellings(value) if each in text]


@pytest.mark.parametrize("prefix", ["", "a", "ab"])
def test_the_search_finds_the_marker_inside_base64(prefix):
    assert leaks(base64.b64encode(f"{prefix}{MARKER}!".encode()).decode(), MARKER)


def planted(namespace, name, data=None, *, annotations=None, **parts):
    return secret(
        namespace, name, data or {"k": MARKER}, annotations={APPLIED: MARKER} | (annotations or {}), **parts
    )


def refuse_while_quoting(admin, namespace):
    """An admission policy whose refusal quotes the Secret."""
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["secrets"]}
    policy = {
        "matchConstraints": {"resourceRules": [rule]},
        "validations": [{"expression": "false", "messageExpression": "'not ' + string(object.data.k)"}],
    }
    only_here = {"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace}}}
    binding = {"policyName": "quoting", "validationActions": ["Deny"], "matchResources": only_here}
    for name, plural, spec in [("Policy", "policies", policy), ("PolicyBinding", "policybindings", binding)]:
        kind = Kind(ADMISSION, f"ValidatingAdmission{name}", "v1", f"validatingadmission{plural}", False)
        admin.create(build(kind, "", "quoting", spec=spec))

    def quotes():
        path, body = f"/api/v1/namespaces/{namespace}/secrets", planted(namespace, "probe")
        return leaks(
            json.dumps(
                admin.cluster.api.request("POST", path, {"dryRun": "All"}, body, expect=(422,)).body.get(
                    "message", ""
                )
            ),
            MARKER,
        )

    wait_for(quotes, "the admission policy")


def derivations(namespace):
    """One that works, then ways for a value to reach a ConfigMap, an error or the name of a key."""
    inputs, into_secret = {"s": {"kind": "Secret", "name": "pull"}}, {"kind": "Secret"}
    failing = [
        "s.k | int",
        "s.k | fromjson",
        "('{' ~ s.k) | fromyaml",
        "s[s.k]",
        "s.k | pem(s.k)",
        "1 | map(s.k) | list",
    ]
    return [
        derivation(namespace, "derived", inputs, into_secret, {"k": "{{ s.k }}"}),
        derivation(namespace, "public", inputs, {"kind": "ConfigMap"}, {"k": "{{ s.k | b64encode }}"}),
        derivation(namespace, "key", inputs, into_secret, dataFrom="{{ {s.k ~ '!': 1} }}"),
        derivation(namespace, "include", inputs, into_secret, {"k": "{% include s.k %}"}),
        *(
            derivation(namespace, f"failing-{number}", inputs, into_secret, {"k": f"{{{{ {expression} }}}}"})
            for number, expression in enumerate(failing)
        ),
    ]


@pytest.mark.usefixtures("derivation_crd")
def test_no_secret_value_leaves_a_secret(plane, admin, home, ns, tmp_path):
    team, guarded = ns("team", annotations={marks.ACCEPT_PROXY_CREDENTIALS: "true"}), ns("guarded")
    world = World(admin, home)
    world.policy(max_rollouts="1")
    refuse_while_quoting(admin, guarded)
    source = {marks.BUNDLE_SOURCE_PREFIX + "corp": "true"}
    broken = {marks.BUNDLE_SOURCE_PREFIX + "broken": "true"}
    key = f"-----BEGIN PRIVATE KEY-----\n{MARKER}\n-----END PRIVATE KEY-----\n"
    mirrored = admin.create(
        planted(home, "pull", labels={marks.MIRROR: "true"}, annotations={marks.TO: f"{team} {guarded}"})
    )
    inputs = {"env": [env_key(SECRET, "pull", "k")], "env_from": [env_from(SECRET, "proxy")]}
    for each in [
        planted(home, "root", {"ca.crt": make_ca("root"), "tls.key": key}, labels=source),
        planted(home, "key", {"ca.crt": key}, labels=broken),
        planted(home, "damaged", {"ca.crt": f"-----BEGIN CERTIFICATE-----\n{MARKER}\n"}, labels=broken),
        planted(
            home, "block", {"ca.crt": f"-----BEGIN {MARKER}-----\n-----END {MARKER}-----\n"}, labels=broken
        ),
        config_map(team, "trust", labels={marks.INJECT_BUNDLE: "corp"}, annotations={marks.OVERLAP: "1h"}),
        planted(team, "trust", labels={marks.INJECT_BUNDLE: "broken"}),
        build(PROXY, "", "cluster", spec={"httpProxy": f"http://user:{MARKER}@proxy.example.test"}),
        planted(team, "proxy", labels={marks.INJECT_PROXY: "true"}),
        config_map(team, "proxy", labels={marks.INJECT_PROXY: "true"}),
        service_account(team, "robot", labels={marks.KUBECONFIG: "true"}),
        *derivations(team),
    ]:
        admin.create(each)
    app, copy, token = (
        admin.create(consumer(team, **inputs)),
        Ref(SECRET, team, "pull"),
        Ref(SECRET, team, "robot-token"),
    )
    kubeconfig, said, debug = Ref(SECRET, team, "cluster-kubeconfig"), [], {"UNSTALE_LOG_LEVEL": "debug"}

    with (
        processes.serve(plane.kubeconfig, home, log=tmp_path / "serve.log", env=debug) as serve,
        processes.watch(plane.kubeconfig, home, serve.url, log=tmp_path / "watch.log", env=debug) as watch,
    ):
        wait_for(
            lambda: (
                admin.get(kubeconfig) and "secret/pull" in admin.get(app).annotations.get(marks.INPUTS, "")
            ),
            "a first pass",
        )
        admin.patch(mirrored, {"stringData": {"k": f"{MARKER}2"}})
        wait_for(lambda: admin.get(copy).data["k"].endswith(b"2") and world.marker(app), "the restart")
        for ref, name in [(copy, "k"), (token, "token"), (kubeconfig, "value")]:
            admin.patch(ref, {"stringData": {name: f"{{{MARKER}"}})
            wait_for(lambda ref=ref, name=name: admin.get(ref).data.get(name, b"{")[:1] != b"{", "the repair")
        whole = json.dumps(planted(home, "pull"))
        for body in (whole, whole[:-3], whole.replace('"pull"', '"../x"')):
            said.append(
                urllib3.request(
                    "POST", serve.url, body=body, headers=headers_for("dev.knative.apiserver.resource.update")
                ).data
            )
        said += [
            post(serve.url, "dev.unstale.sweep").data,
            post(serve.url, "dev.unstale.reconcile", mirrored).data,
        ]
        said += [urllib3.request("GET", f"{each.url}/metrics").data for each in (serve, watch)]

    # With nothing running, these stay stale, so that the commands have differences to show.
    admin.patch(mirrored, {"stringData": {"k": f"{MARKER}3", "more": MARKER}})
    admin.patch(kubeconfig, {"stringData": {"value": MARKER}})
    admin.patch(
        Ref(PROXY, "", "cluster"), {"spec": {"httpProxy": f"http://user:{MARKER}3@proxy.example.test"}}
    )
    (saved := tmp_path / "event.json").write_text(
        json.dumps(
            {
                "specversion": "1.0",
                "id": "1",
                "source": "/",
                "type": "dev.unstale.changed",
                "data": planted(home, "pull"),
            }
        )
    )
    for command in [
        "check -A --diff --discover",
        "check -A --diff -o json",
        f"explain secret/pull -n {team} -o yaml",
        "explain -o dot",
        f"replay --print --url http://127.0.0.1:1 -f {saved}",
        "replay --local --all",
    ]:
        arguments = [*command.split(), "--kubeconfig", plane.kubeconfig, "--home-namespace", home]
        done = subprocess.run([sys.executable, "-m", "unstale", *arguments], capture_output=True)
        assert b"pull" in done.stdout or b"mirror" in done.stdout, done.stderr
        said.append(done.stdout + done.stderr)

    others = [
        found.body
        for kind in (*KINDS, EVENT, REPLICA_SET)
        if kind not in (SECRET, PROXY)
        for found in admin.list(kind)
    ]
    logs = [(tmp_path / f"{name}.log").read_text() for name in ("serve", "watch")]
    everything = "\n".join([*(each.decode() for each in said), *logs, json.dumps(others)])
    for expected in (
        "ValidatingAdmissionPolicy 'quoting'",
        "private key",
        "ProxyCredentials",
        "KubeconfigUpdated",
        "SecretInConfigMap",
        "fromjson: the value is not valid JSON",
        f"it follows derivation {team}/derived",
    ):
        assert expected in everything
    assert not leaks(everything, MARKER, world.data(token)["token"][-40:])
    guesses = [f"{MARKER}{suffix}" for suffix in ("", "2", "3")]
    unkeyed = [
        each
        for guess in guesses
        for each in (digest("k", guess), hashlib.sha256(guess.encode()).hexdigest()[:16])
    ]
    assert not [each for each in unkeyed if each in everything]
