"""One handler per function. Each reads through a view and says what should exist."""

from unstale.contract.view import Handler
from unstale.handlers.hosted_trust import HostedTrust
from unstale.handlers.kubeconfig import KubeconfigHandler
from unstale.handlers.mirror import Mirror
from unstale.handlers.proxy import Proxy
from unstale.handlers.rollout import Rollout
from unstale.handlers.trust import Trust

HANDLERS: tuple[Handler, ...] = (Trust(), Proxy(), KubeconfigHandler(), Mirror(), HostedTrust(), Rollout())
