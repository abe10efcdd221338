"""Programs that only the tests run."""

from unstale.local.programs import Toolset

HELM = Toolset("helm", ("kubernetes-helm",), ("helm",))
