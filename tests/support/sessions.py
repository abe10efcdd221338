"""Runs a command as a terminal would, and sees which of its descendants are still alive."""

import os
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

needs_proc = pytest.mark.skipif(
    not Path("/proc/self/stat").exists(), reason="processes are found through /proc"
)


@contextmanager
def in_own_session(command, **options):
    """The process, with its output on `stdout`. Its id is also that of its session and process group."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(command, text=True, start_new_session=True, **pipes, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def programs_alive(session):
    names = []
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            head, _, tail = stat.read_text().rpartition(") ")
            if os.getsid(int(stat.parent.name)) == session and not tail.startswith("Z"):
                names.append(head.partition("(")[2])
    return names
