"""Finding and caching programs. A stand-in for the download keeps these tests off the network."""

import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
import rattler
from rattler.exceptions import GatewayError, SolverError

from tests.support.programs import HELM
from unstale.local.programs import CONTROL_PLANE, find_programs
from unstale.local.waiting import LocalError


@pytest.fixture(autouse=True)
def _empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.delenv("KUBEBUILDER_ASSETS", raising=False)


def put_programs(folder, names):
    folder.mkdir(parents=True)
    for name in names:
        (folder / name).touch(mode=0o755)


@pytest.fixture
def channel(monkeypatch):
    """Counts its installs. Each ends by raising the next of `faults`, while there is one."""

    class Channel:
        def __init__(self):
            self.installs, self.faults = 0, []

        async def solve(self, *arguments, **options):
            return []

        async def install(self, records, prefix, **options):
            self.installs += 1
            put_programs(prefix / "bin", [*CONTROL_PLANE.programs, *HELM.programs])
            if self.faults:
                raise self.faults.pop()

    channel = Channel()
    monkeypatch.setattr(rattler, "solve", channel.solve)
    monkeypatch.setattr(rattler, "install", channel.install)
    return channel


def test_concurrent_first_runs_fetch_once_and_tell_of_it(channel, capsys):
    with ThreadPoolExecutor(4) as pool:
        (folder,) = set(pool.map(lambda _: find_programs(), range(4)))
    assert (folder / "etcd").exists()
    assert channel.installs == capsys.readouterr().err.count("Installing etcd") == 1
    assert find_programs(HELM) != folder


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (
            GatewayError("connection reset"),
            r"connection reset\): check the network, or set KUBEBUILDER_ASSETS",
        ),
        (
            SolverError("no candidates"),
            r"conda-forge has no etcd, .* for \w+ on .* or set KUBEBUILDER_ASSETS",
        ),
    ],
)
def test_a_failed_fetch_names_its_cause_and_is_not_cached(channel, fault, message):
    channel.faults.append(fault)
    with pytest.raises(LocalError, match=message):
        find_programs()
    assert (find_programs() / "etcd").exists()
    assert channel.installs == 2


def test_a_damaged_cache_is_fetched_again(channel):
    (find_programs() / "etcd").unlink()
    assert (find_programs() / "etcd").exists()


def test_the_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "rattler", None)
    with pytest.raises(LocalError, match=r"pip install 'unstale\[demo\]'"):
        find_programs()


def test_a_cache_that_cannot_be_written_is_named(tmp_path):
    (tmp_path / "cache").touch()
    with pytest.raises(LocalError, match=r"cannot write to .*XDG_CACHE_HOME"):
        find_programs()


def test_the_override_needs_no_download_and_no_kustomize(tmp_path, monkeypatch, channel):
    put_programs(tmp_path / "assets", set(CONTROL_PLANE.programs) - {"kustomize"})
    monkeypatch.setenv("KUBEBUILDER_ASSETS", f" {tmp_path / 'assets'}\n")
    assert (find_programs(), channel.installs) == (tmp_path / "assets", 0)
