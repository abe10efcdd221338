"""One module or package for each function. Each names its handler `HANDLER`, and is found here by that alone."""

import importlib
import pkgutil

from unstale.contract.registry import Registry
from unstale.handlers.derivation.preview import Preview

__all__ = ["REGISTRY", "Preview"]

REGISTRY = Registry(
    importlib.import_module(f"{__name__}.{module.name}").HANDLER for module in pkgutil.iter_modules(__path__)
)
