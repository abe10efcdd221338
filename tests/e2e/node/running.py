"""Starts the node, and removes every trace of it however this process ends."""

import shutil
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from tests.e2e.node.debian import node_tools
from tests.e2e.node.machine import Unsuitable, own_cgroups
from tests.support.programs import HELM
from unstale.local.children import Child, clean_environment, guard, scratch_folder
from unstale.local.programs import Toolset, find_programs
from unstale.local.waiting import LocalError

HERE = Path(__file__).parent
DNS = Toolset("coredns", ("coredns",), ("coredns",))
# Moves into the cgroups before the namespaces are made, so that the node takes them for the roots.
_ENTER = """
echo "$cgroups" | while read -r cgroup; do echo $$ > "$cgroup/cgroup.procs"; done
exec unshare --net --mount --pid --fork --kill-child --mount-proc --uts --ipc --cgroup bash "$@"
"""
# A cgroup cannot be removed until its last process has died.
_REMOVE_CGROUPS = """
for cgroup; do
    for _ in $(seq 300); do
        [ -d "$cgroup" ] || break
        find "$cgroup" -depth -type d -exec rmdir {} + || sleep 0.2
    done
done
"""


@dataclass(frozen=True)
class Node:
    kubeconfig: Path
    # The start of a command line. Only a program that runs behind it can reach the cluster.
    enter: tuple[str, ...]


@contextmanager
def running_node(images):
    """The node has these images and can pull no other."""
    tools = node_tools()
    try:
        kubernetes, dns = find_programs(), find_programs(DNS)
        # The tests run inside the node's network, from where nothing can be fetched.
        find_programs(HELM)
    except LocalError as error:
        raise Unsuitable(str(error)) from None
    with ExitStack() as stack:
        folder = stack.enter_context(scratch_folder())
        shutil.copytree(HERE / "config", folder / "config")
        cgroups = stack.enter_context(_child_cgroups(folder.name))
        environment = clean_environment() | {
            "cgroups": "\n".join(map(str, cgroups.values())),
            "hierarchies": " ".join(cgroups),
            "folder": str(folder),
            "tools": str(tools),
            "kubernetes": str(kubernetes),
            "dns": str(dns),
        }
        command = ["sh", "-ec", _ENTER, "enter", HERE / "boot.sh", *(image.archive for image in images)]
        # Every process, mount and network device of the node goes with its process 1.
        node = Child("the node", command, folder / "boot.log", environment)
        stack.callback(node.kill)
        node.wait_until((folder / "ready").exists, seconds=600)
        yield Node(folder / "super-admin.conf", ("nsenter", f"--net=/proc/{node.pid}/ns/net"))


@contextmanager
def _child_cgroups(name):
    """Below our own, so that the limits of this process hold for the node too."""
    cgroups = {hierarchy: parent / name for hierarchy, parent in own_cgroups().items()}
    remover = guard(_REMOVE_CGROUPS, *map(str, cgroups.values()))
    try:
        for cgroup in cgroups.values():
            cgroup.mkdir()
            # A new cpuset is empty, and takes no process.
            for setting in (cgroup / "cpuset.cpus", cgroup / "cpuset.mems"):
                if setting.exists():
                    setting.write_text((cgroup.parent / setting.name).read_text())
        yield cgroups
    finally:
        remover.communicate()
