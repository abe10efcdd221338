import string

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.unit.formats.support import MARKER, misshapen, outcome, quick, refusal, text_from
from unstale.formats.proxy import (
    MAX_VALUE_LENGTH,
    ProxyValues,
    effective_proxy,
    proxy_values,
    status_follows_spec,
    validate_spec,
    with_ipv6_loopback,
)
from unstale.formats.urls import hide_credentials

URL = "http://proxy.test:3128"
NONE = ProxyValues("", "", "")
SPEC = ProxyValues(URL, URL, "b.test, .a.test")
ALWAYS = ".cluster.local,.svc,127.0.0.1,localhost"
CLUSTER = {
    "install_config": """
        controlPlane: {replicas: 2}
        networking:
          machineCIDR: 10.1.0.0/16
          machineNetwork: [{cidr: 10.0.0.0/16}, {cidr: 0.0.0.0/0}]
    """,
    "infrastructure": {
        "status": {
            "apiServerInternalURI": "https://api-int.c.test:6443",
            "etcdDiscoveryDomain": "c.test",
            "platformStatus": {"type": "AWS", "aws": {"region": "eu-west-1"}},
        }
    },
    "network": {"status": {"serviceNetwork": ["172.30.0.0/16"], "clusterNetwork": [{"cidr": "fd01::/48"}]}},
    "api_addresses": ["172.30.0.1"],
}


def effective(spec, **objects):
    absent = {"install_config": None, "infrastructure": None, "network": None, "api_addresses": []}
    return effective_proxy(spec, **absent | objects)


def test_values_are_read_as_they_are():
    assert proxy_values({"httpProxy": URL, "noProxy": "a, b", "trustedCA": {}}) == ProxyValues(
        URL, "", "a, b"
    )
    assert "httpProxy is not a string" in refusal(proxy_values, {"httpProxy": 0})
    assert "httpsProxy holds a line break" in refusal(proxy_values, {"httpsProxy": f"http://u:{MARKER}@p\n"})
    assert "longer" in refusal(proxy_values, {"noProxy": "a" * (MAX_VALUE_LENGTH + 1)})


@pytest.mark.parametrize(
    ("spec", "cause"),
    [
        (ProxyValues("", "", "a"), "neither"),
        (ProxyValues("https://p", "", ""), "httpProxy must be a URL that starts with http://"),
        (ProxyValues("", f"socks5://u:{MARKER}@p", ""), "httpsProxy must be"),
        (ProxyValues("p:3128", "", ""), "must be a URL"),
        *[(ProxyValues(f"http://{host}", "", ""), "host") for host in ["", "u:p@", "a b", "[::1", "[a]"]],
        *[(ProxyValues(f"http://p:{port}", "", ""), "port") for port in ["0", "65536", MARKER, ""]],
        *[
            (ProxyValues(URL, "", f"ok,{item}"), "item 2 of noProxy")
            for item in ["", "*", "*.a", "a:80", "Upper", "a b", "10.0.0.0/33", "http://a", "..a"]
        ],
    ],
)
def test_an_invalid_spec_names_the_cause(spec, cause):
    assert cause in refusal(validate_spec, spec)
    assert cause in refusal(effective, spec)


def test_a_valid_spec_keeps_its_urls_and_items():
    items = ["*", ".a.test", "a.test.", "10.0.0.1", "10.0.0.1/8", "fd00::/8", "::1"]
    for item in items:
        result = effective(ProxyValues("HTTP://[fd00::1]:80/", "https://p", item))
        assert (result.http, result.https) == ("HTTP://[fd00::1]:80/", "https://p")
        assert item in result.no_proxy.split(",")
        assert not result.has_credentials


def test_no_proxy_is_the_sorted_union():
    assert effective(SPEC, **CLUSTER).no_proxy == (
        ".a.test,.cluster.local,.eu-west-1.compute.internal,.svc,10.0.0.0/16,10.1.0.0/16,127.0.0.1,"
        "169.254.169.254,172.30.0.0/16,172.30.0.1,api-int.c.test,b.test,etcd-0.c.test,etcd-1.c.test,"
        "fd01::/48,localhost"
    )
    assert effective(ProxyValues(URL, "", "")).no_proxy == ALWAYS
    assert effective(NONE, **CLUSTER) == NONE
    assert effective(ProxyValues(URL, "", "*"), **CLUSTER).no_proxy == "*"


@pytest.mark.parametrize(
    ("platform", "added"),
    [
        ({"type": "AWS", "aws": {"region": "us-east-1"}}, {".ec2.internal"}),
        ({"type": "GCP"}, {"metadata", "metadata.google.internal", "metadata.google.internal."}),
        ({"type": "OpenStack"}, set()),
        ({"type": "Azure", "azure": {"cloudName": "AzurePublicCloud"}}, set()),
        (
            {"type": "Azure", "azure": {"cloudName": "AzureStackCloud", "armEndpoint": "https://arm.test"}},
            {"168.63.129.16", "https://arm.test"},
        ),
    ],
)
def test_each_cloud_adds_its_own_entries(platform, added):
    result = effective(ProxyValues(URL, "", ""), infrastructure={"status": {"platformStatus": platform}})
    assert set(result.no_proxy.split(",")) == {*ALWAYS.split(","), "169.254.169.254", *added}


def test_a_hosted_cluster_adds_its_domain():
    hosted = {"status": {"controlPlaneTopology": "External", "platformStatus": {"type": "None"}}}
    assert effective(ProxyValues(URL, "", ""), infrastructure=hosted).no_proxy == (
        ".cluster.local,.hypershift.local,.svc,127.0.0.1,localhost"
    )


def test_an_unreadable_object_is_not_taken_for_an_absent_one():
    assert "install-config" in refusal(effective, SPEC, install_config=f"pullSecret: [{MARKER}")
    assert "Network" in refusal(effective, SPEC, network={"status": {"serviceNetwork": ["a\nb"]}})


@pytest.mark.parametrize(
    ("status", "spec", "follows"),
    [
        (NONE, NONE, True),
        (NONE, SPEC, False),
        (ProxyValues(URL, URL, ALWAYS), NONE, False),
        (ProxyValues(URL, URL, f" .a.test,{ALWAYS},b.test,10.0.0.0/8"), SPEC, True),
        (ProxyValues(URL, URL, f"{ALWAYS},b.test"), SPEC, False),
        (ProxyValues(URL, "", f".a.test,{ALWAYS},b.test"), SPEC, False),
        (SPEC, SPEC, False),
        (ProxyValues(URL, "", "*"), ProxyValues(URL, "", "*"), True),
        (ProxyValues(URL, "", "*"), ProxyValues(URL, "", ""), False),
        (ProxyValues(URL, "", ALWAYS), ProxyValues(URL, "", "*"), False),
    ],
)
def test_whether_a_status_follows_its_spec(status, spec, follows):
    assert status_follows_spec(status, spec) is follows


@pytest.mark.parametrize(
    ("text", "hidden"),
    [
        ("A=http://u:p@a:1\nB=https://u:q@b", "A=http://***@a:1\nB=https://***@b"),
        ("http://a:1 and http://u:p@b, 'http://t@c'", "http://a:1 and http://***@b, 'http://***@c'"),
        ("http://a:1\nadmin@example.test", "http://a:1\nadmin@example.test"),
        ("http://u:1/2#3?@4 5@a/b", "http://***@a/b"),
        ("http://u:p\nq@a", "http://***@a"),
        ("http://u:p http://q@a", "http://***@a"),
        ("no url", "no url"),
    ],
)
def test_credentials_are_hidden(text, hidden):
    assert hide_credentials(text) == hidden


@quick
@given(st.text(string.punctuation + " 1aé", max_size=12))
def test_any_printable_password_is_valid_kept_and_hidden(password):
    spec = ProxyValues(f"http://user:{MARKER}{password}@p:1", "", "")
    assert effective(spec).http == spec.http
    assert spec.has_credentials
    assert MARKER not in repr(spec)
    assert hide_credentials(f"use {spec.http} now") == "use http://***@p:1 now"


@quick
@given(
    text_from("p", ":", "@", "[", "]", "::1", "80", "/"),
    text_from("a", ".", ",", "*", "10.0.0.1", "/", "8", "::"),
    misshapen(CLUSTER["infrastructure"]),
    misshapen(CLUSTER["network"]),
)
def test_any_input_gives_a_matching_status_or_a_refusal(host, no_proxy, infrastructure, network):
    objects = CLUSTER | {"infrastructure": infrastructure, "network": network}
    for section in ({"httpProxy": f"http://{host}"}, {"httpProxy": URL, "noProxy": no_proxy}):
        spec = outcome(proxy_values, section) or SPEC
        for result in (outcome(effective, spec), outcome(effective, spec, **objects)):
            assert result is None or status_follows_spec(result, spec)


@pytest.mark.parametrize(
    ("before", "after"), [("", ""), ("*", "*"), (".svc,localhost", ".svc,::1,localhost"), ("::1,a", "::1,a")]
)
def test_the_ipv6_loopback_joins_any_list_of_exceptions(before, after):
    assert with_ipv6_loopback(ProxyValues("http://a", "", before)) == ProxyValues("http://a", "", after)
