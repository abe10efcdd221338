"""What the node asks of this machine."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from unstale.local.waiting import LocalError

CGROUPS = Path("/sys/fs/cgroup")
# Each thing that the node asks of the kernel, tried once in namespaces that vanish with the shell.
_TRIAL = """
ip link add trial type bridge
ip link add one type veth peer name other
test -e /proc/sys/net/bridge/bridge-nf-call-iptables || { echo br_netfilter is not loaded >&2; exit 1; }
test -r /dev/kmsg || { echo /dev/kmsg is missing >&2; exit 1; }
mount -t tmpfs tmpfs /run
mkdir /run/empty
mount -t overlay -o lowerdir=/run/empty:/usr overlay /usr
"""


class Unsuitable(LocalError):
    """This machine cannot run the node, through no fault of Unstale's."""


def require_suitable_machine():
    if sys.platform != "linux":
        raise Unsuitable("the node needs Linux")
    if os.geteuid() != 0:
        raise Unsuitable("the node needs root, for its namespaces and cgroups")
    if missing := [
        name for name in ("apt-get", "dpkg-deb", "ip", "unshare", "nsenter") if not shutil.which(name)
    ]:
        raise Unsuitable(f"the node needs Debian's {', '.join(missing)}")
    if not os.access(CGROUPS / "memory/memory.limit_in_bytes", os.W_OK):
        raise Unsuitable("the node needs writable cgroups of version 1")
    namespaces = ["--net", "--mount", "--pid", "--fork", "--uts", "--ipc", "--cgroup"]
    trial = subprocess.run(["unshare", *namespaces, "sh", "-ec", _TRIAL], capture_output=True, text=True)
    if trial.returncode:
        raise Unsuitable(f"the kernel does not allow a node: {trial.stderr.strip()}")


def own_cgroups():
    """The folder of this process's cgroup in each hierarchy of version 1, by the hierarchy's mount options."""
    lines = (line.split(":", 2) for line in Path("/proc/self/cgroup").read_text().splitlines())
    return {
        controllers: CGROUPS / controllers.removeprefix("name=") / path.lstrip("/")
        for _, controllers, path in lines
        if controllers
    }


def run(*command, **options):
    """The output of a program that has to succeed."""
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **options)
    if done.returncode:
        ending = "\n".join(done.stdout.splitlines()[-25:])
        raise LocalError(f"{Path(command[0]).name} failed. Its output ends:\n{ending}")
    return done.stdout
