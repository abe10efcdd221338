"""The incidents that Unstale exists to end. The demo plays them, and so do the end-to-end tests."""

from unstale.local.scenes import kubeconfig
from unstale.local.scenes.settings import NODE_PROXY_SETTINGS, POD_ENVIRONMENT
from unstale.local.scenes.trust import HOSTED_CLUSTER_CA, MISSING_INJECTOR

# The fifth opens the play, because it begins before Unstale is installed.
INCIDENTS = (MISSING_INJECTOR, HOSTED_CLUSTER_CA, kubeconfig.INCIDENT, NODE_PROXY_SETTINGS, POD_ENVIRONMENT)
