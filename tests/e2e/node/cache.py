"""Keeps what is slow to make in the user's cache, beside the control plane's programs."""

import fcntl
import hashlib
import shutil

from unstale.local.programs import cache_folder

# An image takes 300 MB, and each edit of the source makes another.
_VERSIONS_KEPT = 3


def cached(name, recipe, make):
    """The folder that `make(folder)` fills, once for each value of `recipe`."""
    home = cache_folder() / "e2e"
    home.mkdir(parents=True, exist_ok=True)
    folder = home / f"{name}-{hashlib.sha256(repr(recipe).encode()).hexdigest()[:12]}"
    with (home / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.exists():
            print(f"Making {folder}", flush=True)
            partial = home / f"{name}.partial"
            shutil.rmtree(partial, ignore_errors=True)
            partial.mkdir()
            try:
                make(partial)
                partial.rename(folder)
            finally:
                shutil.rmtree(partial, ignore_errors=True)
        folder.touch()
        versions = sorted(home.glob(f"{name}-*"), key=lambda each: each.stat().st_mtime)
        for old in versions[:-_VERSIONS_KEPT]:
            shutil.rmtree(old)
    return folder
