import base64
import json
from datetime import UTC, datetime

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from tests.unit.formats.support import MARKER, damaged, misshapen, outcome, quick, refusal
from unstale.formats.kubeconfig import (
    Kubeconfig,
    TokenClaims,
    kubeconfig_tokens,
    parse_kubeconfig,
    render_kubeconfig,
    token_claims,
    validate_server,
)

CONFIG = Kubeconfig("demo", "https://api.test:6443", b"CA", "robot", MARKER, "team")
OURS = b"""\
apiVersion: v1
kind: Config
clusters:
- name: "demo"
  cluster:
    server: "https://api.test:6443"
    certificate-authority-data: "Q0E="
users:
- name: "robot"
  user:
    token: "s3cr3t"
contexts:
- name: "demo"
  context:
    cluster: "demo"
    user: "robot"
    namespace: "team"
current-context: "demo"
"""
DOCUMENT = yaml.safe_load(OURS)
GO_STYLE = yaml.safe_dump(DOCUMENT | {"preferences": {}})
SUBJECT = {"sub": "system:serviceaccount:team:robot"}
BOUND = SUBJECT | {
    "exp": 1893456000,
    "kubernetes.io": {"namespace": "team", "serviceaccount": {"name": "robot", "uid": "u1"}},
}
LEGACY = SUBJECT | {
    "kubernetes.io/serviceaccount/namespace": "team",
    "kubernetes.io/serviceaccount/secret.name": "robot-token",
    "kubernetes.io/serviceaccount/service-account.name": "robot",
    "kubernetes.io/serviceaccount/service-account.uid": "u1",
}


def jwt(claims, algorithm="RS256", signature="c2ln"):
    parts = (base64.urlsafe_b64encode(json.dumps(part).encode()) for part in ({"alg": algorithm}, claims))
    return ".".join([*(part.decode().rstrip("=") for part in parts), signature])


def test_the_bytes_never_change_since_that_would_restart_pods():
    assert render_kubeconfig(CONFIG) == OURS
    assert MARKER not in repr(CONFIG)


@pytest.mark.parametrize(
    "raw",
    [
        OURS,
        GO_STYLE.encode(),
        GO_STYLE.replace("\n", "\r\n").encode("utf-16"),
        GO_STYLE.replace("    server:", "    insecure-skip-tls-verify: false\n    server:").encode(),
        json.dumps(DOCUMENT, separators=(",", ":")).encode(),
        json.dumps(DOCUMENT, indent="\t").encode("utf-8-sig"),
    ],
    ids=["ours", "go", "windows", "explicit default", "json", "json with tabs"],
)
def test_every_style_reads_the_same(raw):
    assert parse_kubeconfig(raw) == CONFIG
    assert kubeconfig_tokens(raw) == [MARKER]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("    token:", "    exec: {command: x}\n    token:"),
        ("    token:", "    exec: {}\n    token:"),
        ("    token:", "    as: admin\n    token:"),
        ("    token:", f"    {MARKER}: x\n    token:"),
        ("    server:", "    proxy-url: http://p\n    server:"),
        ("    server:", "    insecure-skip-tls-verify: true\n    server:"),
        ("contexts:", "- name: other\ncontexts:"),
        ("current-context: demo", "current-context: other"),
        ("user: robot", "user: other"),
        ("Q0E=", "'***'"),
        ("namespace: team", "namespace: [a]"),
        ("kind: Config", "kind: Secret"),
    ],
)
def test_anything_more_is_refused_but_its_token_is_still_found(old, new):
    raw = GO_STYLE.replace(old, new).encode()
    assert parse_kubeconfig(raw) is None
    assert kubeconfig_tokens(raw) == [MARKER]


def test_an_unreadable_kubeconfig_has_no_tokens():
    assert kubeconfig_tokens(b"\xff\xff") == kubeconfig_tokens(OURS + b"[") == []


def test_servers():
    assert validate_server(" https://[fd00::1]:6443/k8s\n") == "https://[fd00::1]:6443/k8s"
    for bad in [
        "",
        "http://a",
        "https://",
        f"https://u:{MARKER}@a",
        "https://a?b",
        "https://a\nb",
        "https://a:0",
    ]:
        assert "the server" in refusal(validate_server, bad)


def test_claims_of_both_kinds_of_token():
    assert token_claims(jwt(LEGACY)) == TokenClaims("team", "robot", "u1", None)
    assert token_claims(jwt(BOUND)) == TokenClaims("team", "robot", "u1", datetime(2030, 1, 1, tzinfo=UTC))


NOT_TOKENS = {
    "word": MARKER,
    "no signature": jwt(LEGACY, signature=""),
    "impossible signature": jwt(LEGACY, signature="a"),
    "unsigned": jwt(LEGACY, algorithm="none"),
    "newline": jwt(LEGACY) + "\n",
    "a person's": jwt({"sub": "someone"}),
    "other subject": jwt(LEGACY | {"sub": "system:serviceaccount:team:other"}),
    "endless": jwt(BOUND | {"exp": 1e300}),
    "too long": jwt(LEGACY, signature="a" * 20_000),
}


@pytest.mark.parametrize("what", NOT_TOKENS)
def test_other_text_has_no_claims(what):
    assert token_claims(NOT_TOKENS[what]) is None


@quick
@given(st.text(min_size=1, max_size=8), st.binary(max_size=8))
def test_any_values_read_back(text, ca):
    config = Kubeconfig(text, text, ca, text, text, text)
    assert parse_kubeconfig(render_kubeconfig(config)) == config


@quick
@given(damaged(OURS) | misshapen(DOCUMENT).map(lambda document: json.dumps(document).encode()))
def test_any_kubeconfig_gives_a_result_or_a_refusal(raw):
    config, tokens = parse_kubeconfig(raw), kubeconfig_tokens(raw)
    assert config is None or tokens == [config.token]


@quick
@given(misshapen(BOUND) | misshapen(LEGACY), st.text(max_size=8))
def test_any_token_or_server_gives_a_result_or_none(claims, host):
    found = token_claims(jwt(claims))
    assert found is None or (found.namespace, found.account) == ("team", "robot")
    assert (outcome(validate_server, f"https://{host}") or "https://").startswith("https://")
