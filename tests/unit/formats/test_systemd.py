import ctypes
import itertools
import string
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.unit.formats.support import MARKER, outcome, quick, refusal, run
from unstale.formats.ignition import MAX_VALUE_BYTES, environment_file
from unstale.handlers.proxy import DROP_IN

AWKWARD = [
    "",
    " ",
    " a  b ",
    "#a",
    ";a",
    "a\\",
    "\\n",
    "$HOME ${HOME}",
    "`id`",
    "~:~",
    "%h%%",
    "'",
    '"',
    "é😀",
]
VALUES = {f"V{index}": value for index, value in enumerate([*AWKWARD, string.punctuation])}


@pytest.fixture(scope="module")
def read_with_systemd(tmp_path_factory):
    """The function with which the service manager itself loads an EnvironmentFile."""
    libraries = [*Path("/usr").glob("lib*/systemd/libsystemd-shared-*.so")]
    libraries += Path("/usr/lib").glob("*-linux-gnu/systemd/libsystemd-shared-*.so")
    if not libraries:
        pytest.skip("systemd's shared library is not installed")
    load_env_file = ctypes.CDLL(str(libraries[0])).load_env_file
    path = tmp_path_factory.mktemp("systemd") / "proxy.env"

    def read(content):
        path.write_bytes(content)
        result = ctypes.POINTER(ctypes.c_char_p)()
        assert load_env_file(None, bytes(path), ctypes.byref(result)) == 0
        lines = itertools.takewhile(bool, (result[index] for index in itertools.count()))
        return dict(line.decode().split("=", 1) for line in lines)

    return read


def test_the_bytes_never_change_since_that_would_reboot_nodes():
    values = {"NO_PROXY": ".svc,10.0.0.0/8", "HTTP_PROXY": "http://u:%$ '\"\\@p:1", "HTTPS_PROXY": ""}
    assert environment_file(values).decode().splitlines(keepends=True) == [
        "HTTPS_PROXY=\n",
        r"HTTP_PROXY=http://u:%\$\ \'\"\\@p:1" + "\n",
        "NO_PROXY=.svc,10.0.0.0/8\n",
    ]
    assert DROP_IN == "[Service]\nEnvironmentFile=-/etc/unstale/proxy.env\n"


def test_systemd_reads_the_values_back(read_with_systemd):
    assert read_with_systemd(environment_file(VALUES)) == VALUES


def test_a_shell_reads_the_values_back():
    script = environment_file(VALUES) + "".join(f'printf "%s\\n" "${name}"\n' for name in VALUES).encode()
    assert run("sh", input=script).splitlines() == list(VALUES.values())


@quick
@given(st.text(st.sampled_from(string.punctuation + " \n") | st.characters(), max_size=8))
def test_any_value_is_refused_or_reaches_systemd_intact(read_with_systemd, value):
    values = {"A": value, "B": "next"}
    content = outcome(environment_file, values)
    assert not value.isprintable() if content is None else read_with_systemd(content) == values


@pytest.mark.parametrize("character", "\n\r\0\t\x7f\x85\u2028\ufeff\uffff\ud800", ids=ascii)
def test_control_characters_are_refused(character):
    assert refusal(environment_file, {"A": MARKER + character}).startswith("A holds")


def test_a_value_that_no_process_could_start_with_is_refused():
    assert "larger" in refusal(environment_file, {"A": "a" * (MAX_VALUE_BYTES + 1)})


def test_systemd_accepts_the_drop_in(tmp_path):
    unit, drop_in = tmp_path / "example.service", tmp_path / "example.service.d" / "20-proxy.conf"
    unit.write_text("[Unit]\nDefaultDependencies=no\n[Service]\nExecStart=/bin/sh\n")
    drop_in.parent.mkdir()
    sound = DROP_IN
    drop_in.write_text(sound)
    assert drop_in.name not in run("systemd-analyze", "verify", "--man=no", unit)
    # A broken one draws a complaint, so the silence above means something.
    drop_in.write_text(sound.replace("/etc", "etc"))
    assert drop_in.name in run("systemd-analyze", "verify", "--man=no", unit)
