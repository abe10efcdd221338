"""Go's rules for NO_PROXY. tests/cluster/test_like_kubectl.py holds to kubectl those that need no name lookup."""

import pytest

from unstale.cluster.transport import for_libcurl, is_exempt


@pytest.mark.parametrize(
    ("host", "no_proxy", "exempt"),
    [
        ("localhost", "", True),
        ("127.9.9.9", "", True),
        ("::1", "", True),
        ("api.example.com", "", False),
        ("api.example.com", "a,*", True),
        ("api.example.com", " a , EXAMPLE.com ,", True),
        ("api.example.com", "a example.com", False),
        ("api.example.com", "ample.com", False),
        ("api.example.com", ".example.com", True),
        ("api.example.com", "*.example.com", True),
        ("example.com", ".example.com", False),
        ("example.com", "example.com:6443", True),
        ("example.com", "example.com:443", False),
        ("10.1.2.3", "10.1.0.1/16", True),
        ("10.1.2.3", "10.2.0.0/16,2.3,fd00::/8", False),
        ("10.1.2.3", "10.1.2.3:6443", True),
        ("fd00::1", "fd00::/8", True),
        ("fd00::1", "fd00:0::1", True),
        ("fd00::1", "[fd00::1]:6443", True),
        ("fd00::1", "[fd00::1]:443", False),
    ],
)
def test_which_hosts_are_reached_directly(host, no_proxy, exempt):
    assert is_exempt(host, 6443, no_proxy) == exempt


@pytest.mark.parametrize(
    ("given", "meant"),
    [
        ("http://proxy", "http://proxy:80"),
        ("HTTPS://me@[fd00::1]/", "https://me@[fd00::1]:443"),
        ("socks5://me:a@b%20c@proxy", "socks5h://me:a%40b%20c@proxy:1080"),
    ],
)
def test_what_go_assumes_is_written_out(given, meant):
    assert for_libcurl(given, "it") == meant
