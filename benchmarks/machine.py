"""What Linux tells about the machine and about processes."""

import os
import platform
import re
import time
from contextlib import suppress
from pathlib import Path

MB = 1_000_000
_PROC = Path("/proc")


def hardware() -> str:
    model = re.search(r"^model name\s*: (.+)", (_PROC / "cpuinfo").read_text(), re.MULTILINE)
    return (
        f"{len(os.sched_getaffinity(0))} cores of {model[1] if model else platform.machine()}, "
        f"{_bytes(_PROC / 'meminfo', 'MemTotal') / 2**30:.0f} GiB, Linux {platform.release()}, "
        f"Python {platform.python_version()}, load {os.getloadavg()[0]:.1f} at the start"
    )


def pss(pid: int) -> int:
    """In bytes, with the process's children."""
    return sum(_bytes(each / "smaps_rollup", "Pss") for each in _family(pid))


def peak_rss(pid: int) -> int:
    """An upper bound: pages that a process shares with its children count for each of them."""
    return sum(_bytes(each / "status", "VmHWM") for each in _family(pid))


def own_share_of_shared_pages() -> int:
    """The most that this process, by mapping the same libraries, can take off the PSS of others."""
    rollup = _PROC / "self" / "smaps_rollup"
    return _bytes(rollup, "Pss") - _bytes(rollup, "Private_Clean") - _bytes(rollup, "Private_Dirty")


class ProcessorClock:
    """The processor time of a running process and its children, cheap enough to read beside a stopwatch."""

    def __init__(self, pid: int) -> None:
        # What clock_getcpuclockid returns, which Python does not offer.
        self._clocks = [(~int(each.name) << 3) | 2 for each in _family(pid)]

    def seconds(self) -> float:
        return sum(map(time.clock_gettime, self._clocks))


def _family(pid: int) -> list[Path]:
    family = [_PROC / str(pid)]
    for process in _PROC.glob("[0-9]*"):
        with suppress(OSError):
            if _stat(process)[1] == str(pid):
                family.append(process)
    return family


def _stat(process: Path) -> list[str]:
    """The fields after the name, which may hold spaces."""
    return (process / "stat").read_text(errors="replace").rpartition(")")[2].split()


def _bytes(file: Path, name: str) -> int:
    return int(file.read_text().partition(f"{name}:")[2].split()[0]) * 1024
