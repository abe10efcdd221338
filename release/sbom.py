"""Prints a CycloneDX SBOM of the Python environment that runs it, with the shared libraries that its wheels bring.

Scanners go by package metadata, which does not mention those libraries, and a new base image does not update them.
"""

import hashlib
import json
import re
from collections.abc import Iterator
from importlib.metadata import Distribution, distributions
from typing import Any

import pycurl

Json = dict[str, Any]

# For the start of a library's file name: what libcurl calls its project, and the vendor and product of its CPE.
_PROJECTS = {
    "libcurl": ("libcurl", "haxx:libcurl"),
    "libssl": ("OpenSSL", "openssl:openssl"),
    "libcrypto": ("OpenSSL", "openssl:openssl"),
    "libssh2": ("libssh2", "libssh2:libssh2"),
    "libnghttp2": ("nghttp2", "nghttp2:nghttp2"),
    "libnghttp3": ("nghttp3", ""),
    "libngtcp2": ("ngtcp2", ""),
    "libbrotli": ("brotli", "google:brotli"),
    "libidn2": ("libidn2", "gnu:libidn2"),
    "libpsl": ("libpsl", ""),
    **dict.fromkeys(("libkrb5", "libk5crypto", "libgssapi_krb5"), ("mit-krb5", "mit:kerberos_5")),
}


def sbom() -> Json:
    """It holds no time and no serial number, so the same environment gives the same bytes."""
    packages = {each["name"]: each for each in map(_package, distributions())}
    return {
        "bomFormat": "CycloneDX",
        "specVersion": "1.6",
        "version": 1,
        "metadata": {"component": packages.pop("unstale") | {"type": "application"}},
        # The libraries are not nested in their wheel, because some scanners read only the top level.
        "components": [*(packages[name] for name in sorted(packages)), *_all_libraries()],
    }


def _package(found: Distribution) -> Json:
    name = re.sub(r"[-_.]+", "-", found.name).lower()
    purl = f"pkg:pypi/{name}@{found.version}"
    package = {"type": "library", "bom-ref": purl, "name": name, "version": found.version, "purl": purl}
    expression = found.metadata.get_all("License-Expression")
    return package | ({"licenses": [{"expression": expression[0]}]} if expression else {})


def _all_libraries() -> Iterator[Json]:
    for wheel in sorted(distributions(), key=lambda each: each.name.lower()):
        for file in sorted(wheel.files or ()):
            if file.parts[0].endswith(".libs"):
                yield _library(wheel, file.as_posix(), file.read_binary())


def _library(wheel: Distribution, path: str, content: bytes) -> Json:
    # auditwheel adds a hash to each name. The number after `.so` is that of the interface, and not of a release.
    name = re.sub(r"(-[0-9a-f]{8})?\.so.*", "", path.rpartition("/")[2])
    library: Json = {
        "type": "library",
        "bom-ref": path,
        "name": name,
        "description": f"A shared library inside the wheel of {wheel.name} {wheel.version}",
        "hashes": [{"alg": "SHA-256", "content": hashlib.sha256(content).hexdigest()}],
        "evidence": {"occurrences": [{"location": path}]},
    }
    reported = dict(word.split("/", 1) for word in pycurl.version.split() if "/" in word)
    project, product = next((known for start, known in _PROJECTS.items() if name.startswith(start)), ("", ""))
    if wheel.name == "pycurl" and (version := reported.get(project)):
        library["version"] = version
        if product:
            library["cpe"] = f"cpe:2.3:a:{product}:{version.partition('_')[0]}:*:*:*:*:*:*:*"
    return library


if __name__ == "__main__":
    print(json.dumps(sbom(), indent=2))
