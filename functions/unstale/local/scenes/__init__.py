"""The incidents that Unstale exists to end. The demo plays them, and so do the end-to-end tests."""

from unstale.local.scenes import hosted_trust, kubeconfig, proxy, rollout, trust

# The fifth opens the play, because it begins before Unstale is installed.
INCIDENTS = (trust.INCIDENT, hosted_trust.INCIDENT, kubeconfig.INCIDENT, proxy.INCIDENT, rollout.INCIDENT)
