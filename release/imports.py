"""Imports every module of Unstale, and every module that one of them imports only when it is needed.

The Containerfile runs this, so that a base which lacks a shared library fails the build and not a later request.
"""

import ast
import importlib
import sys
from collections.abc import Iterator
from pathlib import Path

import unstale

# Only `unstale demo` needs this, and the image leaves it out.
_OPTIONAL = ("rattler",)


def needed_modules(package: Path) -> Iterator[str]:
    for file in sorted(package.rglob("*.py")):
        if file.stem != "__main__":
            yield ".".join(file.relative_to(package.parent).with_suffix("").parts).removesuffix(".__init__")
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import):
                yield from (each.name for each in node.names)
            elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
                yield node.module


def main() -> int:
    names = [
        name
        for name in dict.fromkeys(needed_modules(Path(unstale.__file__).parent))
        if not name.startswith(_OPTIONAL)
    ]
    failed = 0
    for name in names:
        try:
            importlib.import_module(name)
        except ImportError as error:
            print(f"cannot import {name}: {error}", file=sys.stderr)
            failed += 1
    print(f"{len(names) - failed} of {len(names)} modules can be imported")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
