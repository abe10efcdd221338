"""The labels and annotations that Unstale reads and writes. All of them are public and stay as they are."""

PREFIX = "unstale.dev/"
FIELD_MANAGER = "unstale"
DEFAULT_HOME = "unstale-system"
POLICY_NAME = "unstale"

# Labels that opt in.
ROLLOUT = PREFIX + "rollout"
INJECT_TRUSTED_CA = "config.openshift.io/inject-trusted-cabundle"
INJECT_BUNDLE = PREFIX + "inject-bundle"
BUNDLE_SOURCE_PREFIX = "bundle.unstale.dev/"
MIRROR = PREFIX + "mirror"
KUBECONFIG = PREFIX + "kubeconfig"
NODE_PROXY = PREFIX + "node-proxy"
INJECT_PROXY = PREFIX + "inject-proxy"
HOSTED_TRUST = PREFIX + "hosted-trust"
OPT_IN_LABELS = (
    ROLLOUT,
    INJECT_TRUSTED_CA,
    INJECT_BUNDLE,
    MIRROR,
    KUBECONFIG,
    NODE_PROXY,
    INJECT_PROXY,
    HOSTED_TRUST,
)

# Annotations that users write.
PAUSED = PREFIX + "paused"
ALSO = PREFIX + "also"
EXCEPT = PREFIX + "except"
SETTLE = PREFIX + "settle"
WINDOW = PREFIX + "window"
BUNDLE_KEY = PREFIX + "bundle-key"
FORMATS = PREFIX + "formats"
PUBLIC_ROOTS = PREFIX + "public-roots"
DROP_EXPIRED = PREFIX + "drop-expired"
OVERLAP = PREFIX + "overlap"
SOURCE_KEY = PREFIX + "source-key"
DISTRUST = PREFIX + "distrust"
TO = PREFIX + "to"
TO_SELECTOR = PREFIX + "to-selector"
AS = PREFIX + "as"
KEYS = PREFIX + "keys"
COPY_LABELS = PREFIX + "copy-labels"
PRUNE = PREFIX + "prune"
ACCEPT_FROM = PREFIX + "accept-from"
TOKEN_SECRET = PREFIX + "token-secret"
KUBECONFIG_SECRET = PREFIX + "kubeconfig-secret"
SERVER = PREFIX + "server"
CLUSTER_NAME = PREFIX + "cluster-name"
ACCEPT_PROXY_CREDENTIALS = PREFIX + "accept-proxy-credentials"

# Labels that Unstale writes.
MANAGED = PREFIX + "managed"
MIRROR_OF = PREFIX + "mirror-of"
INPUTS_ID = PREFIX + "inputs-id"
SOURCE_LABEL_PREFIX = "from.unstale.dev/"

# Annotations that Unstale writes.
OWNER = PREFIX + "owner"
INPUTS = PREFIX + "inputs"
RESTARTED_FOR = PREFIX + "restarted-for"
FALLBACK = PREFIX + "fallback"
MIRRORED_KEYS = PREFIX + "mirrored-keys"
DUE = PREFIX + "due"

KNOWN_KEYS = frozenset(
    value for name, value in dict(globals()).items() if name.isupper() and str(value).startswith(PREFIX)
) - {PREFIX}
