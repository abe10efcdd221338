"""The labels, annotations and settings of `mirror`."""

from unstale.contract.policy import Policy, Setting, parse_namespaces
from unstale.model.marks import PREFIX

MIRROR = PREFIX + "mirror"

TO = PREFIX + "to"
TO_SELECTOR = PREFIX + "to-selector"
AS = PREFIX + "as"
KEYS = PREFIX + "keys"
COPY_LABELS = PREFIX + "copy-labels"
PRUNE = PREFIX + "prune"
ANNOTATIONS = (TO, TO_SELECTOR, AS, KEYS, COPY_LABELS, PRUNE)

MIRROR_OF = PREFIX + "mirror-of"
MIRRORED_KEYS = PREFIX + "mirrored-keys"

MIRROR_NAMESPACES: Setting[tuple[str, ...]] = Setting("mirror-namespaces", parse_namespaces, ())


def may_mirror_anywhere(policy: Policy, namespace: str) -> bool:
    return namespace == policy.home or namespace in policy[MIRROR_NAMESPACES]
