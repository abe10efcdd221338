"""The labels, annotations and settings of `trust`."""

from unstale.contract.policy import Policy, Setting, parse_namespaces
from unstale.model.marks import PREFIX

INJECT_TRUSTED_CA = "config.openshift.io/inject-trusted-cabundle"
INJECT_BUNDLE = PREFIX + "inject-bundle"
BUNDLE_SOURCE_PREFIX = "bundle.unstale.dev/"

BUNDLE_KEY = PREFIX + "bundle-key"
FORMATS = PREFIX + "formats"
PUBLIC_ROOTS = PREFIX + "public-roots"
DROP_EXPIRED = PREFIX + "drop-expired"
OVERLAP = PREFIX + "overlap"
SOURCE_KEY = PREFIX + "source-key"
DISTRUST = PREFIX + "distrust"
ANNOTATIONS = (BUNDLE_KEY, FORMATS, PUBLIC_ROOTS, DROP_EXPIRED, OVERLAP, SOURCE_KEY, DISTRUST)

FALLBACK = PREFIX + "fallback"
SOURCE_LABEL_PREFIX = "from.unstale.dev/"

BUNDLE_NAMESPACES: Setting[tuple[str, ...]] = Setting("bundle-namespaces", parse_namespaces, ())


def suppliers(policy: Policy) -> tuple[str, ...]:
    """The namespaces that may supply CAs."""
    return tuple(filter(policy.covers, dict.fromkeys([policy.home, *policy[BUNDLE_NAMESPACES]])))
