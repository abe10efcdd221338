import pytest

from unstale.formats.ignition import File, environment_file, ignition_config, machine_config, render_manifest
from unstale.formats.keystores import jks_store, pkcs12_store
from unstale.formats.pem import parse_certificates
from unstale.local import samples
from unstale.local.certificates import make_ca
from unstale.model.kinds import CONFIG_MAP, MACHINE_CONFIG, SECRET
from unstale.model.refs import Ref
from unstale.status.diffs import MAX_LINES, describe_difference

OLD, NEW = make_ca("Old"), make_ca("New")
KEY = b"-----BEGIN PRIVATE KEY-----\nhunter2\n-----END PRIVATE KEY-----\n"


def diff_of(kind, before, after, source_kind=CONFIG_MAP):
    return list(describe_difference(kind, [Ref(source_kind, "home", "x")], before or {}, after or {}))


def values(before, after, key="k", **options):
    return diff_of(
        CONFIG_MAP, *(samples.config_map("team", "x", {key: each}) for each in (before, after)), **options
    )


def node_config(files):
    config = ignition_config("3.2.0", [File(path, content, 0o600) for path, content in files.items()])
    return machine_config("x", "worker", config)


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("HTTP_PROXY", "http://user:hunter2@proxy:3128"),
        ("https_proxy", "user:hunter2@proxy:3128"),
        ("app.env", "A=1\nexport https_proxy=user:hunter2@proxy:3128\n"),
        ("app.json", '{"httpProxy": "user:hunter2@proxy"}'),
        ("app.yaml", "database: postgres://user:hunter2@db/x\n"),
        ("tls.pem", KEY),
        ("ca.crt", OLD + KEY),
        ("ignition", '{"source": "data:,HTTP_PROXY%3Dhttp%3A%2F%2Fu%3Ahunter2%40p"}'),
        ("config", render_manifest(node_config({"/etc/p.env": b"HTTP_PROXY=http://u:hunter2@p\n"}))),
        ("blob", b"\x00\x01\xffhunter2"),
    ],
)
def test_credentials_and_keys_show_on_neither_side(key, value):
    for lines in (values(value, "plain", key), values("plain", value, key), values(value, NEW, key)):
        assert lines[0] == f"~ key {key}"
        assert "hunter2" not in "".join(lines)
        assert "base64" not in "".join(lines)


def test_a_change_of_the_password_alone_is_still_told():
    before, after = (
        node_config({"/p.env": environment_file({"HTTP_PROXY": f"http://u:{p}@h"})}) for p in ("a!", "b$")
    )
    assert diff_of(MACHINE_CONFIG, before, after) == [
        "~ file /p.env",
        "      only hidden credentials, the encoding or the final newline differ",
    ]


def test_of_a_machine_config_what_is_not_ours_is_only_named():
    before = node_config({"/ours": b"a\n", "/pull-secret": b"hunter2"})
    before["spec"]["kernelArguments"] = ["hunter2"]
    assert diff_of(MACHINE_CONFIG, before, node_config({"/ours": b"b\n"})) == [
        "~ file /ours",
        "    - a",
        "    + b",
        "- file /pull-secret",
        "- spec.kernelArguments",
    ]
    assert "hunter2" not in "".join(diff_of(MACHINE_CONFIG, before, None))


def test_a_secret_gives_only_names_and_what_comes_from_one_only_subjects():
    before, after = (samples.secret("team", "x", {"ca.crt": each}) for each in (OLD, NEW))
    assert diff_of(SECRET, before, after) == ["~ key ca.crt"]
    assert diff_of(SECRET, None, after) == ["+ key ca.crt"]
    assert values("one", "two", source_kind=SECRET) == ["~ key k"]
    assert values(b"", NEW, source_kind=SECRET)[1].startswith("    + CN=New  expires 20")


@pytest.mark.parametrize("store", [jks_store, pkcs12_store])
def test_a_trust_store_is_shown_as_its_certificates(store):
    lines = values(store(parse_certificates(OLD)), store(parse_certificates(OLD + NEW)))
    assert [line.split("  expires")[0] for line in lines] == [
        "~ key k",
        "    + CN=New",
        "      1 certificate unchanged",
    ]


def test_long_values_give_short_diffs():
    numbers = [str(number) for number in range(100_000)]
    edited = [*numbers[:500], "x", *numbers[501:]]
    middle = values("\n".join(numbers), "\n".join(edited))
    assert [line.strip() for line in middle[1:]] == ["498", "499", "- 500", "+ x", "501", "502"]
    assert "too many to compare" in values("\n".join(numbers), "\n".join(reversed(numbers)))[1]
    assert len(values("", "\n".join(numbers))) == MAX_LINES + 2
    assert max(map(len, values("a" * 500_000, "proxy" * 100_000 + "@"))) < 400
