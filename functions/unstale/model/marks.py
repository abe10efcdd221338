"""The labels and annotations that mean the same for every function. Each function declares its own beside these."""

PREFIX = "unstale.dev/"
FIELD_MANAGER = "unstale"
DEFAULT_HOME = "unstale-system"
POLICY_NAME = "unstale"
# On each object of an installation. Its value is the name that the others are derived from.
INSTALLATION = "install.unstale.dev/name"

# Users write these.
PAUSED = PREFIX + "paused"
MODE = PREFIX + "mode"
NOTIFY = PREFIX + "notify"
ACCEPT_FROM = PREFIX + "accept-from"
ACCEPT_DERIVATION = PREFIX + "accept-derivation"
KEEP_GOOD = PREFIX + "keep-good"
FIRST = PREFIX + "first"
# `unstale promote` and `unstale undo` write this.
PROMOTED = PREFIX + "promoted"

# Unstale writes these.
MANAGED = PREFIX + "managed"
OWNER = PREFIX + "owner"
ADMITTED = PREFIX + "admitted"
DERIVED_BY = PREFIX + "derived-by"
DUE = PREFIX + "due"
# A label, with a Unix time. Until then `unstale watch` sends an event every few seconds, since it sees no pods.
POLL_UNTIL = PREFIX + "poll-until"
# The label and the annotation of a snapshot.
SNAPSHOT = PREFIX + "snapshot"
TRIAL = PREFIX + "trial"
