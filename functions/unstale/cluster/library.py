"""Imports the `kubernetes` package without the parts that Unstale seldom or never calls.

Its typed client brings pydantic, and its OIDC login and pod streams bring requests. They would cost each process
memory and start-up time. Whoever does call them gets the real thing, imported at that moment.
"""

import importlib
import sys
from types import ModuleType
from typing import Any

_DEFERRED = {
    "kubernetes.client.api_client": "ApiClient",
    "kubernetes.stream": "stream",
    "requests_oauthlib": "OAuth2Session",
}


def _stand_in(module_name: str, name: str) -> ModuleType:
    def call(*arguments: Any, **options: Any) -> Any:
        return getattr(importlib.import_module(module_name), name)(*arguments, **options)

    module = ModuleType(module_name)
    setattr(module, name, call)
    return module


_stand_ins = {name: _stand_in(name, used) for name, used in _DEFERRED.items() if name not in sys.modules}
sys.modules.update(_stand_ins)
try:
    from kubernetes import client
    from kubernetes.client.rest import RESTClientObject
    from kubernetes.config import ConfigException, incluster_config, kube_config
finally:
    for _name in _stand_ins:
        del sys.modules[_name]
# The package remembers what it has looked up, and must look again.
vars(client).pop("ApiClient", None)
if "kubernetes.stream" in _stand_ins:
    vars(sys.modules["kubernetes"]).pop("stream", None)

__all__ = ["ConfigException", "RESTClientObject", "client", "incluster_config", "kube_config"]
