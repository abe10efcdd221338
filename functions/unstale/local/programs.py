"""Finds the programs of a control plane, fetching them from conda-forge on first use."""

import asyncio
import hashlib
import os
import platform
import shutil
import sys
from pathlib import Path

from filelock import FileLock
from msgspec import Struct

from unstale.local.waiting import LocalError

OVERRIDE = "KUBEBUILDER_ASSETS"


class Toolset(Struct, frozen=True):
    """Packages that are cached together, and the programs that they bring."""

    name: str
    packages: tuple[str, ...]
    programs: tuple[str, ...]


_PACKAGES = ("kubernetes-server 1.34.*", "kubernetes-client 1.34.*", "etcd", "kustomize")
_PROGRAMS = ("etcd", "kube-apiserver", "kube-controller-manager", "kubectl", "kustomize")
CONTROL_PLANE = Toolset("kubernetes", _PACKAGES, _PROGRAMS)


def find_programs(toolset: Toolset = CONTROL_PLANE) -> Path:
    """The folder that holds the toolset's programs."""
    if toolset == CONTROL_PLANE and (override := os.environ.get(OVERRIDE, "").strip()):
        folder = Path(override).expanduser().absolute()
        # Kubebuilder's own folders have no kustomize, and a control plane runs without it.
        if missing := [name for name in _missing(toolset, folder) if name != "kustomize"]:
            raise LocalError(f"{OVERRIDE} is {folder}, which lacks {', '.join(missing)}")
        return folder
    wanted = hashlib.sha256(repr((toolset.packages, platform.machine())).encode()).hexdigest()[:8]
    prefix = cache_folder() / f"{toolset.name}-{wanted}"
    if _missing(toolset, prefix / "bin"):
        try:
            _fetch_once(toolset, prefix)
        except OSError as error:
            cause = f"cannot write to {prefix.parent}: {error.strerror}"
            raise LocalError(f"{cause}; XDG_CACHE_HOME chooses another place") from None
    return prefix / "bin"


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").absolute() / "unstale"


def _missing(toolset: Toolset, folder: Path) -> list[str]:
    return [name for name in toolset.programs if not os.access(folder / name, os.X_OK)]


def _fetch_once(toolset: Toolset, prefix: Path) -> None:
    print(f"Fetching {toolset.name} from conda-forge into {prefix.parent} (first run only)", file=sys.stderr)
    with FileLock(prefix.with_suffix(".lock")):
        if not _missing(toolset, prefix / "bin"):
            return
        partial = prefix.with_suffix(".partial")
        for leftover in (partial, prefix):
            shutil.rmtree(leftover, ignore_errors=True)
        asyncio.run(_install(toolset, partial))
        if missing := _missing(toolset, partial / "bin"):
            raise LocalError(f"the packages {', '.join(toolset.packages)} lack {', '.join(missing)}")
        partial.rename(prefix)


async def _install(toolset: Toolset, prefix: Path) -> None:
    programs = ", ".join(toolset.programs)
    way_out = f", or set {OVERRIDE} to a folder that holds them" if toolset == CONTROL_PLANE else ""
    try:
        import rattler
        from rattler.exceptions import SolverError
    except ImportError:
        remedy = f"pip install 'unstale[demo]'{way_out}"
        raise LocalError(f"fetching {programs} needs the demo extra: {remedy}") from None
    try:
        machine = rattler.VirtualPackage.detect()
        records = await rattler.solve(["conda-forge"], toolset.packages, virtual_packages=machine)
        print(f"Installing {programs}: {sum(each.size or 0 for each in records) >> 20} MiB", file=sys.stderr)
        await rattler.install(records, prefix, show_progress=sys.stderr.isatty())
    except SolverError:
        here = f"{platform.system()} on {platform.machine()}"
        raise LocalError(f"conda-forge has no {programs} for {here}: use Linux on x86-64{way_out}") from None
    # Rattler's errors share no base class.
    except Exception as error:
        cause = " ".join(str(error).split())[:200]
        raise LocalError(f"cannot fetch {programs} ({cause}): check the network{way_out}") from None
