"""The labels, annotations and settings of `mirror`."""

from unstale.contract.policy import NO_NAMESPACES, Policy, Setting, parse_namespaces
from unstale.model.marks import PREFIX

NAME = "mirror"
MIRROR = PREFIX + NAME

TO = PREFIX + "to"
TO_SELECTOR = PREFIX + "to-selector"
AS = PREFIX + "as"
KEYS = PREFIX + "keys"
COPY_LABELS = PREFIX + "copy-labels"
COPY_ANNOTATIONS = PREFIX + "copy-annotations"
PULL_SECRET_FOR = PREFIX + "pull-secret-for"
PRUNE = PREFIX + "prune"
ANNOTATIONS = (TO, TO_SELECTOR, AS, KEYS, COPY_LABELS, COPY_ANNOTATIONS, PULL_SECRET_FOR, PRUNE)

MIRROR_OF = PREFIX + "mirror-of"
# On the copies of a source that has a first stage.
VERSION = PREFIX + "version"
MIRRORED_KEYS = PREFIX + "mirrored-keys"
# On a ServiceAccount: the entries that we added, a label for having any, and a label for each.
PULL_SECRETS = PREFIX + "added-pull-secrets"
HAS_PULL_SECRETS = PREFIX + "has-pull-secrets"
PULL_SECRET_LABEL_PREFIX = "pull.unstale.dev/"
RECORDS = (MIRROR_OF, MIRRORED_KEYS, PULL_SECRETS, HAS_PULL_SECRETS, PULL_SECRET_LABEL_PREFIX)

MIRROR_NAMESPACES = Setting("mirror-namespaces", parse_namespaces, NO_NAMESPACES)


def may_mirror_anywhere(policy: Policy, namespace: str) -> bool:
    return namespace == policy.home or policy[MIRROR_NAMESPACES].matches(namespace)
