"""The incidents that Unstale exists to end. The demo plays them, and so do the end-to-end tests."""

from unstale.local.scenes import hosted_trust, kubeconfig, proxy, rollout, staging, trust

# The fifth opens the play, because it begins before Unstale is installed.
INCIDENTS = tuple(each.INCIDENT for each in (trust, hosted_trust, kubeconfig, proxy, rollout, staging))
