"""Debian's packages, unpacked into a folder. Nothing is installed, so no service starts."""

import shutil
from pathlib import Path

from tests.e2e.node.cache import cached
from tests.e2e.node.machine import Unsuitable, run
from unstale.local.waiting import LocalError

TOOLS = ("buildah", "conntrack", "containerd", "containernetworking-plugins", "nftables", "runc")


def node_tools():
    """A tree to lay over this machine's /usr, with the tools and what the machine lacks for them."""
    release = Path("/etc/os-release").read_text()
    return (
        cached("tools", (TOOLS, release), lambda folder: unpack(TOOLS, folder, with_all_dependencies=False))
        / "usr"
    )


def unpack(packages, root, *, with_all_dependencies):
    """`with_all_dependencies` brings every dependency, also those that this machine has."""
    state = root / ".apt"
    for part in ("lists/partial", "archives/partial"):
        (state / part).mkdir(parents=True)
    # With a state of its own, apt takes no lock and leaves the machine's lists alone.
    settings = {"Dir::State": state, "Dir::Cache": state, "Debug::NoLocking": 1, "Acquire::Retries": 3}
    (state / "status").touch()
    settings["Dir::State::status"] = state / "status" if with_all_dependencies else "/var/lib/dpkg/status"
    # The machine's hooks would tidy the machine's own folders.
    (state / "apt.conf").write_text(
        "#clear APT::Update::Post-Invoke; #clear APT::Update::Post-Invoke-Success;"
    )
    apt = [
        "apt-get",
        "-qy",
        "-c",
        state / "apt.conf",
        *(f"-o{name}={value}" for name, value in settings.items()),
    ]
    try:
        run(*apt, "update")
        run(*apt, "install", "--download-only", "--reinstall", "--no-install-recommends", *packages)
    except LocalError as error:
        raise Unsuitable(f"Debian's packages cannot be fetched: {error}") from None
    for name in ("bin", "sbin", "lib", "lib64"):
        (root / "usr" / name).mkdir(parents=True)
        (root / name).symlink_to(f"usr/{name}")
    extract = 'dpkg-deb --fsys-tarfile "$1" | tar --extract --keep-directory-symlink --directory "$2"'
    for package in sorted(state.glob("archives/*.deb")):
        run("bash", "-o", "pipefail", "-c", extract, "extract", package, root)
    shutil.rmtree(state)
