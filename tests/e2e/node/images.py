"""The node's images, as archives. No registry is asked: the base is made from Debian's packages."""

import hashlib
import json
import resource
import shutil
import tarfile
from dataclasses import dataclass
from pathlib import Path

import certifi

from tests.e2e.node.cache import cached
from tests.e2e.node.debian import node_tools, unpack
from tests.e2e.node.machine import run

# The default base has libstdc++ too, and the wheel of RE2 needs it.
BASE_PACKAGES = ("busybox-static", "libstdc++6", "python3-pip", "python3-venv")
_MACHINE_ROOTS = Path("/etc/ssl/certs/ca-certificates.crt")
_PATH = "PATH=/usr/local/bin:/usr/bin:/usr/sbin"
# buildah keeps state under /var/lib and /run whatever it is told, so those are private and in memory.
_BUILD = """
mount -t overlay -o "lowerdir=$tools:/usr" overlay /usr
mount -t tmpfs tmpfs /var/lib
mkdir /var/lib/storage
echo '{"default": [{"type": "insecureAcceptAnything"}]}' > /var/lib/policy.json
buildah() { command buildah --root /var/lib/storage --runroot /var/lib/run --storage-driver overlay "$@"; }
export TMPDIR=/var/lib
policy=--signature-policy=/var/lib/policy.json
buildah pull $policy "docker-archive:$base_archive"
buildah build $policy --isolation chroot --pull-never --ulimit "nofile=$files:$files" \
    --build-arg "BASE=$base" --file Containerfile --tag "$name" .
buildah push $policy "$name" "docker-archive:$archive:$name"
"""


@dataclass(frozen=True)
class Image:
    name: str
    archive: Path


def base_image():
    """Stands in for python:3.11-slim-bookworm. Left to itself it sleeps, so it is the pods' sandbox too."""
    name = "localhost/e2e-base:1"
    # pip has to trust what this machine trusts, to reach its index.
    roots = (_MACHINE_ROOTS if _MACHINE_ROOTS.exists() else Path(certifi.where())).read_bytes()

    def make(folder):
        root = folder / "root"
        unpack(BASE_PACKAGES, root, with_all_dependencies=True)
        for path in ("usr/local/bin", "usr/local/lib", "etc/ssl/certs", "tmp", "root"):
            (root / path).mkdir(parents=True, exist_ok=True)
        (root / "tmp").chmod(0o1777)
        (root / "etc/ssl/certs/ca-certificates.crt").write_bytes(roots)
        (root / "etc/passwd").write_text("root:x:0:0::/root:/bin/sh\n")
        (root / "usr/local/bin/python").symlink_to("/usr/bin/python3")
        run("chroot", root, "/bin/busybox", "--install", "-s", "/usr/bin")
        run("chroot", root, "/usr/bin/python3", "-m", "compileall", "-q", "/usr/lib/python3.11")
        write_archive(root, name, {"Env": [_PATH], "Cmd": ["sleep", "infinity"]}, folder / "image.tar")
        shutil.rmtree(root)

    return Image(name, cached("base", (BASE_PACKAGES, roots), make) / "image.tar")


def product_image(checkout, label):
    """What the checkout's Containerfile builds, unchanged. `label` names the image and its place in the cache."""
    base, name = base_image(), f"localhost/unstale:{label}"

    def make(folder):
        variables = {
            "PATH": "/usr/bin:/usr/sbin",
            "tools": node_tools(),
            "base": base.name,
            "base_archive": base.archive,
            "name": name,
            "archive": folder / "image.tar",
            # buildah's default is more than a process without CAP_SYS_RESOURCE may ask for.
            "files": resource.getrlimit(resource.RLIMIT_NOFILE)[1],
        }
        settings = (f"{key}={value}" for key, value in variables.items())
        run("env", *settings, "unshare", "--mount", "sh", "-ec", _BUILD, cwd=checkout)

    return Image(name, cached(label, (base.archive, _build_context(checkout)), make) / "image.tar")


def _build_context(checkout):
    """The digest of each file that .dockerignore lets through."""
    allowed = [
        line[1:] for line in (checkout / ".dockerignore").read_text().splitlines() if line.startswith("!")
    ]
    tops = [checkout / each for each in ("Containerfile", *allowed)]
    files = (path for top in tops for path in (top, *top.rglob("*")) if path.is_file())
    return sorted(
        (str(path.relative_to(checkout)), hashlib.sha256(path.read_bytes()).hexdigest())
        for path in files
        if "__pycache__" not in path.parts
    )


def write_archive(root, name, config, archive):
    """An image of one layer, the folder `root`, in the format of `docker save`."""
    layer, description, manifest = (
        archive.with_name(each) for each in ("layer.tar", "config.json", "manifest.json")
    )
    run("tar", "--create", "--file", layer, "--directory", root, ".")
    with layer.open("rb") as content:
        digest = hashlib.file_digest(content, "sha256").hexdigest()
    layers = {"type": "layers", "diff_ids": [f"sha256:{digest}"]}
    image = {"architecture": "amd64", "os": "linux", "config": config, "rootfs": layers, "history": [{}]}
    description.write_text(json.dumps(image))
    manifest.write_text(
        json.dumps([{"Config": description.name, "RepoTags": [name], "Layers": [layer.name]}])
    )
    with tarfile.open(archive, "w") as whole:
        for part in (layer, description, manifest):
            whole.add(part, part.name)
            part.unlink()
