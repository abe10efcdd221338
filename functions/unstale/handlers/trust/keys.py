"""The labels, annotations and settings of `trust`."""

from unstale.contract.policy import NO_NAMESPACES, Policy, Setting, parse_namespaces
from unstale.model.kinds import CLUSTER_TRUST_BUNDLE, DATA_KINDS
from unstale.model.marks import PREFIX

# What can be a source or a target of a named bundle.
BUNDLE_KINDS = (*DATA_KINDS, CLUSTER_TRUST_BUNDLE)

INJECT_TRUSTED_CA = "config.openshift.io/inject-trusted-cabundle"
INJECT_BUNDLE = PREFIX + "inject-bundle"
BUNDLE_SOURCE_PREFIX = "bundle.unstale.dev/"

BUNDLE_KEY = PREFIX + "bundle-key"
FORMATS = PREFIX + "formats"
PKCS12_KEY = PREFIX + "pkcs12-key"
PKCS12_PASSWORD = PREFIX + "pkcs12-password"
JKS_KEY = PREFIX + "jks-key"
JKS_PASSWORD = PREFIX + "jks-password"
PUBLIC_ROOTS = PREFIX + "public-roots"
DROP_EXPIRED = PREFIX + "drop-expired"
DROP_NON_CA = PREFIX + "drop-non-ca"
OVERLAP = PREFIX + "overlap"
SOURCE_KEY = PREFIX + "source-key"
DISTRUST = PREFIX + "distrust"
# A target's annotations say which keys it gets, and which certificates.
LAYOUT = (BUNDLE_KEY, FORMATS, PKCS12_KEY, PKCS12_PASSWORD, JKS_KEY, JKS_PASSWORD)
CHOICE = (PUBLIC_ROOTS, DROP_EXPIRED, DROP_NON_CA, OVERLAP)

FALLBACK = PREFIX + "fallback"
SOURCE_LABEL_PREFIX = "from.unstale.dev/"

BUNDLE_NAMESPACES = Setting("bundle-namespaces", parse_namespaces, NO_NAMESPACES)


def may_supply(policy: Policy, namespace: str) -> bool:
    """Whether objects in this namespace may supply CAs. A cluster-scoped one may: only the cluster's owner makes it."""
    if not namespace:
        return not policy.scope
    is_home = namespace == policy.home
    return policy.covers(namespace) and (is_home or policy[BUNDLE_NAMESPACES].matches(namespace))
