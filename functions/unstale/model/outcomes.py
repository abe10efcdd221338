"""What became of each target, in the words that logs, metrics, reports and commands share."""

from collections import Counter
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum
from http import HTTPStatus
from typing import Self

from msgspec import Struct
from msgspec.structs import replace

from unstale.model.errors import ClusterError, GroupDown, Unavailable
from unstale.model.refs import Ref


class State(StrEnum):
    """The worst comes first."""

    # Node configuration that is no longer kept up, and still overrides upstream's.
    FROZEN = "frozen"
    # Bad input or a denied write: a person has to act.
    REFUSED = "refused"
    # A write is due. Only seen with writes off, or in audit mode.
    STALE = "stale"
    ORPHANED = "orphaned"
    # Its pods are older than what they read.
    PROBABLY_STALE = "probably-stale"
    # Something could not be read or reached, so nothing is known.
    FAILED = "failed"
    WAITING = "waiting"
    PAUSED = "paused"
    CHANGED = "changed"
    FRESH = "fresh"
    # No function keeps it up.
    IGNORED = "ignored"

    @property
    def rank(self) -> int:
        return list(State).index(self)

    @property
    def verdict(self) -> str:
        """As `check` and `explain` name it. Metrics and replies use the value."""
        return "unknown" if self == State.FAILED else self.value


_REFUSED, _STALE, _FAILED, _WAITING = State.REFUSED, State.STALE, State.FAILED, State.WAITING
_RESTART = "Run kubectl rollout restart"
_DOCTOR = "Run unstale doctor"


class Reason(StrEnum):
    """One word, as in an Event. Each member has the state that it puts a target in, and what a person can do."""

    state: State
    remedy: str

    def __new__(cls, word: str, state: State = State.FRESH, remedy: str = "") -> Self:
        member = str.__new__(cls, word)
        member._value_, member.state, member.remedy = word, state, remedy
        return member

    @classmethod
    def read(cls, word: str) -> "Reason":
        """For a word that was stored, perhaps by a later release."""
        return next((each for each in cls if each == word), cls.UNKNOWN)

    @property
    def warns(self) -> bool:
        """Whether a Warning Event tells of it."""
        waits = Reason.INPUT_MISSING, Reason.HELD_BACK, Reason.RESTART_LOOP
        return self.state in (_REFUSED, State.ORPHANED) or self in waits

    # A person has to act.
    BAD_POLICY = "BadPolicy", _REFUSED, "Mend the key that is named, or create an empty policy"
    BAD_VALUE = "BadValue", _REFUSED, "Mend the label or annotation that is named"
    BAD_CERTIFICATE = "BadCertificate", _REFUSED, "Mend the source"
    BAD_PROXY = "BadProxy", _REFUSED, "Mend the Proxy"
    BAD_SOURCE = "BadSource", _REFUSED, "Mend the annotations of the source"
    BAD_TEMPLATE = "BadTemplate", _REFUSED, "Mend the template, and try it with unstale render"
    BAD_DIGEST_KEY = "BadDigestKey", _REFUSED, "Delete the Secret unstale-digest-key"
    SOURCE_MISSING = "SourceMissing", _REFUSED, "Create the source or its key"
    SOURCE_EXCLUDED = "SourceExcluded", _REFUSED, "Let the policy cover the source again, or remove its label"
    EMPTY_BUNDLE = "EmptyBundle", _REFUSED, "Label a source, or add its namespace to bundle-namespaces"
    PUBLIC_ROOTS_ONLY = "PublicRootsOnly", _REFUSED, "Mend the source that is named"
    TOO_MANY_SOURCES = "TooManySources", _REFUSED, "Put several CAs into one source"
    TWO_BUNDLES = "TwoBundles", _REFUSED, "Use one ConfigMap for each bundle"
    TOKEN_REJECTED = "TokenRejected", _REFUSED, "Check the API server's signing keys, then delete the Secret"
    NO_CONSENT = "NoConsent", _REFUSED, "Annotate the receiving Namespace, or set mirror-namespaces"
    NOT_OFFERED = "NotOffered", _REFUSED, "Have the source select this namespace, and consent to it"
    NEVER_MIRRORED = "NeverMirrored", _REFUSED, "Give each namespace a token of its own"
    WRONG_TYPE = "WrongType", _REFUSED, "Make the Secret again with the right type"
    NAME_TAKEN = "NameTaken", _REFUSED, "Rename or delete one of the two objects"
    OWNED_ELSEWHERE = "OwnedElsewhere", _REFUSED, "Give each function an object of its own"
    PROXY_CREDENTIALS = "ProxyCredentials", _REFUSED, "Use a Secret, in a Namespace that accepts them"
    TEMPLATE_LIMIT = "TemplateLimit", _REFUSED, "Make the template do less"
    SECRET_IN_CONFIG_MAP = "SecretInConfigMap", _REFUSED, "Make the target a Secret"
    SERVICE_ACCOUNT_TOKEN = "ServiceAccountToken", _REFUSED, "Use another Secret"
    KIND_NOT_ALLOWED = "KindNotAllowed", _REFUSED, "Have the kind added to input-kinds"
    CYCLE = "Cycle", _REFUSED, "Take out the input that is named, or narrow its selector"
    FIGHT = "Fight", _REFUSED, "Have the other writer leave the field alone"
    DROPPED_BY_ADMISSION = "DroppedByAdmission", _REFUSED, "Exempt the object from the webhook"
    NOT_PERMITTED = "NotPermitted", _REFUSED, "Report it as a bug"
    NOT_HONOURED = "NotHonoured", _REFUSED, "Say the same with Unstale's own annotations, or do without"
    WRITE_DENIED = (
        "WriteDenied",
        _REFUSED,
        "Grant the right, raise the quota, or satisfy the admission policy",
    )
    TOO_LARGE = "TooLarge", _REFUSED, "Ask for less, or split the object"
    ROLLOUT_STUCK = "RolloutStuck", _REFUSED, "Look at the new pods, and mend the input"
    PODS_FAILING = "PodsFailing", _REFUSED, "Mend the input, or run unstale undo"
    STAGE_FAILED = "StageFailed", _REFUSED, "Mend the source, or run unstale undo or unstale promote"
    STAGE_UNPROVEN = "StageUnproven", _REFUSED, "Opt a reader in, or run unstale promote"
    PODS_LOST = "PodsLost", _REFUSED, "Look at the new pods, and mend the input"
    ROLLED_BACK = "RolledBack", _REFUSED, "Mend the input, or keep it and run kubectl rollout restart"
    ORDER_CYCLE = "OrderCycle", _REFUSED, "Remove one of the annotations unstale.dev/after"
    UPSTREAM_STUCK = "UpstreamStuck", _REFUSED, "See the Events of the object that is named"
    NO_TEMPLATE = "NoTemplate", _REFUSED, "Mend its workloadRef, or its entry in workload-kinds"
    FIXED_REVISION_NAME = "FixedRevisionName", _REFUSED, "Let Knative name the Revisions"
    NO_ROLE = "NoRole", _REFUSED, "Add a role of the pool's own to its machineConfigSelector"
    LATER_RELEASE = "LaterRelease", _REFUSED, "Upgrade again, or remove the annotation"
    POOL_HALTED = "PoolHalted", _REFUSED, "Run kubectl describe nodepool"
    CONFIG_LIST_FULL = "ConfigListFull", _REFUSED, "Merge two entries of spec.config"
    FROZEN = "Frozen", State.FROZEN, "Lift the pause, turn the function on, or opt out"
    ORPHANED = "Orphaned", State.ORPHANED, "Delete it, or remove the label unstale.dev/managed to keep it"
    LEFTOVER_KEYS = "LeftoverKeys", State.ORPHANED, "Ask for the key again, or remove it"
    FIRST_BASELINE = "FirstBaseline", State.PROBABLY_STALE, _RESTART
    UNSEEN_EDIT = "UnseenEdit", State.PROBABLY_STALE, "If it lasts, ask an admin to run unstale doctor"
    NOT_OPTED_IN = "NotOptedIn", State.PROBABLY_STALE, "Opt it in, and run kubectl rollout restart"

    # A write is due.
    AUDIT = "Audit", _STALE, "End audit mode, or make the change yourself"
    MISSING = "Missing", _STALE, _DOCTOR
    OUTDATED = "Outdated", _STALE, _DOCTOR
    UNWANTED = "Unwanted", _STALE, _DOCTOR
    RESTART_DUE = "RestartDue", _STALE, _DOCTOR
    RESTART_UNDONE = (
        "RestartUndone",
        _STALE,
        "Have the other writer leave the pod template's annotations alone",
    )

    # Nothing is known.
    WRITE_FAILED = "WriteFailed", _FAILED, "Mend what the API server's answer names"
    UNAVAILABLE = "Unavailable", _FAILED
    UNREADABLE = "Unreadable", _FAILED, _DOCTOR
    INTERNAL_ERROR = "InternalError", _FAILED, "Report it as a bug"
    UNDATED = "Undated", _FAILED, _RESTART
    NOTHING_FOLLOWS = "NothingFollows", _FAILED, "Check the name, and run unstale explain on it"
    REPORT_OUTDATED = "ReportOutdated", _FAILED, "Ask an admin to run unstale doctor"
    UNKNOWN = "Unknown", _FAILED, "Use the release of unstale that the cluster runs"

    # Waits. A remedy is for one that lasts.
    PAUSED = "Paused", State.PAUSED, "Run unstale resume"
    INPUT_MISSING = "InputMissing", _WAITING, "Create the input, or mark it optional"
    HELD_BACK = "HeldBack", _WAITING, "Mend the input, or run unstale undo or unstale promote"
    RESTART_LOOP = "RestartLoop", _WAITING, "Name the input in unstale.dev/except, or run unstale replay"
    STAGED = "Staged", _WAITING, "Look at the first stage, or run unstale promote"
    NOT_RELOADED = "NotReloaded", _WAITING
    NOT_PROMOTED = "NotPromoted", _WAITING, "See the Events of Flagger's Canary"
    PODS_NOT_REPLACED = "PodsNotReplaced", _WAITING, "Replace its pods yourself, or move the traffic"
    OUT_OF_SCOPE = "OutOfScope", _WAITING, "Widen only-namespaces"
    SETTLING = "Settling", _WAITING
    OUTSIDE_WINDOW = "OutsideWindow", _WAITING
    BAKING = "Baking", _WAITING
    NO_BASELINE = "NoBaseline", _WAITING, _DOCTOR
    WAITING_FOR_OTHER = "WaitingForOther", _WAITING, "Look at the workload that is named"
    JOB_DUE = "JobDue", _WAITING, "See the Job's Events"
    QUEUED = "Queued", _WAITING, "Look at the rollouts that are running"
    UPSTREAM_BEHIND = "UpstreamBehind", _WAITING, "Look at the object that is named"
    ROLLOUT_IN_PROGRESS = "RolloutInProgress", _WAITING, "Run kubectl rollout status"
    ROLLOUTS_UNSEEN = "RolloutsUnseen", _WAITING, "Turn on the component argo-rollouts"
    OLD_PODS = "OldPods", _WAITING, "Look for a finalizer or a lost node"
    NODES_BEHIND = "NodesBehind", _WAITING, "See the pool's conditions"
    STATUS_BEHIND = "StatusBehind", _WAITING, "Run kubectl describe clusteroperator network"
    OPERATOR_BEHIND = "OperatorBehind", _WAITING, "Run kubectl describe clusteroperator network"
    MANAGED_BUNDLE_ABSENT = "ManagedBundleAbsent", _WAITING, "Run kubectl describe clusteroperator network"
    TEMPLATE_QUOTA = "TemplateQuota", _WAITING, "Look for slow templates in the namespace"
    TOKEN_PENDING = "TokenPending", _WAITING, "See that the controller manager runs"
    CLUSTER_PAUSED = "ClusterPaused", _WAITING, "Remove the HostedCluster's spec.pausedUntil"
    CLUSTER_MISSING = "ClusterMissing", _WAITING, "Restore the HostedCluster, or delete the NodePool"
    CONFIG_MISSING = "ConfigMissing", _WAITING
    STILL_LISTED = "StillListed", _WAITING
    TERMINATING = "Terminating", _WAITING
    WAVE_LEFTOVERS = "WaveLeftovers", _WAITING

    # Nothing is due.
    NONE = ""
    NO_TARGET = "NoTarget", State.IGNORED
    NEW_PODS = "NewPods"
    NO_SOURCES = "NoSources"
    POOL_WITHOUT_STATUS = "PoolWithoutStatus"
    RELOAD_DECLARED = "ReloadDeclared"
    REPORTED = "Reported"
    TOKEN_UNVERIFIED = "TokenUnverified"

    # Warnings that leave the state as it is. Their messages say what to do.
    CERTIFICATE_EXPIRED = "CertificateExpired"
    CHANGED_BY_ADMISSION = "ChangedByAdmission"
    DIGEST_KEY_LOST = "DigestKeyLost"
    IMMUTABLE_INPUT = "ImmutableInput"
    INPUT_NOT_FOLLOWED = "InputNotFollowed"
    NEVER_COPIED = "NeverCopied"
    NO_EFFECT = "NoEffect"
    NOT_A_CA = "NotACA"
    NOT_A_SUPPLIER = "NotASupplier"
    NOT_FOR_SERVERS = "NotForServers"
    OWN_SOURCE = "OwnSource"
    RECORD_REWOUND = "RecordRewound"
    SHARED_KEY = "SharedKey"
    UNKNOWN_KEY = "UnknownKey"

    # The writes that the program tells apart. A function may name others in its own words.
    RESTARTED = "Restarted", State.CHANGED
    BASELINE_RECORDED = "BaselineRecorded", State.CHANGED
    ROLLOUT_FOLLOWED = "RolloutFollowed", State.CHANGED
    ROLLOUT_FINISHED = "RolloutFinished", State.CHANGED


# Those that a reconcile can count. The others take a closer look, which only `status` gives.
COUNTED_STATES = tuple(
    each for each in State if each not in (State.FROZEN, State.PROBABLY_STALE, State.IGNORED)
)


class Notice(Struct, frozen=True):
    """Something that a person should hear about an object. It never holds a Secret value."""

    about: Ref
    reason: str
    message: str
    warning: bool = True


class Trail(Struct, frozen=True):
    """What a workload last restarted for. An edit up to the time `after` is known not to be the cause."""

    inputs: tuple[Ref, ...]
    after: str
    # When those inputs had last been written, and the version of the source in another namespace behind them.
    edited: str = ""
    change: str = ""
    # Whether `after` is the time of a baseline, and not that of an earlier restart's cause.
    is_first: bool = False


class Outcome(Struct, frozen=True):
    """One target and its state. It holds no value of any object."""

    # Empty for a consumer that has not opted in.
    function: str
    # None where a search failed, so that the targets themselves are not known.
    target: Ref | None
    state: State
    # A Reason, or after a write the word of its Event.
    reason: str = Reason.NONE
    message: str = ""
    # What the target is derived from, the object that asked for it, and the one that the message is about.
    sources: tuple[Ref, ...] = ()
    declared_by: Ref | None = None
    culprit: Ref | None = None
    notices: tuple[Notice, ...] = ()
    until: datetime | None = None
    # For a trust bundle: its name and the earliest expiry among the certificates of its sources.
    expiry: tuple[str, datetime] | None = None
    # After a failure: whether trying again can help, and whether a permission was missing.
    retry: bool = False
    forbidden: bool = False
    # With writes off: whether a write is pending, and its description if that was asked for.
    differs: bool = False
    diff: tuple[str, ...] = ()
    # In audit mode: the reason of the write that was not made, such as `Restarted`.
    withheld: str = ""
    deleted: bool = False
    # For someone who has read with their own rights, where that is more than the target's owner may learn.
    private_message: str = ""
    # The arguments of each kubectl command that mends it.
    remedies: tuple[tuple[str, ...], ...] = ()
    # For a workload in audit mode.
    audit: "AuditCounts | None" = None

    trail: Trail | None = None
    # From when on its pods count as staying up, if that was asked.
    steady: datetime | None = None
    # Whether an ordinary edit passes through this state within seconds, and whether only another look can tell more.
    is_brief: bool = False
    is_polled: bool = False
    # Whether it, or something that it follows, is marked as paused.
    has_pause: bool = False

    @property
    def inputs(self) -> tuple[Ref, ...]:
        return tuple(dict.fromkeys(filter(None, [*self.sources, self.declared_by])))

    @property
    def is_current(self) -> bool:
        """Whether the target is known to hold what it should. A pause alone does not change that."""
        return self.state == State.FRESH or (self.reason == Reason.PAUSED and not self.differs)

    def becomes(self, reason: Reason, message: str, culprit: Ref | None = None) -> "Outcome":
        return replace(self, state=reason.state, reason=reason, message=message, culprit=culprit)


def unreadable(error: Exception, what: str = "") -> Outcome:
    """Stands for the targets that could not be seen."""
    forbidden = isinstance(error, ClusterError) and error.status == HTTPStatus.FORBIDDEN
    retry = isinstance(error, Unavailable) and not isinstance(error, GroupDown)
    message = f"{what}: {error}" if what else str(error)
    return Outcome("", None, State.FAILED, Reason.UNREADABLE, message, retry=retry, forbidden=forbidden)


@dataclass
class Report:
    """Counts only, so that it can go to a sender who is not authenticated."""

    counts: Counter[tuple[str, State]] = field(default_factory=Counter)
    # Why the event has to be sent again; empty when it is done.
    retry: str = ""
    # The seconds until the first short wait ends, which is too soon to leave to a sweep.
    again_in: float | None = None
    # Whether a sweep came to its end, although some targets may have failed.
    swept: bool = False

    def by_function(self) -> dict[str, dict[str, int]]:
        table: dict[str, dict[str, int]] = {}
        for (function, state), count in sorted(self.counts.items()):
            table.setdefault(function, {})[state.value] = count
        return table

    def count(self, *states: State) -> int:
        return sum(count for (_, state), count in self.counts.items() if state in states)


class AuditCounts(Struct, frozen=True):
    """What became of a workload's restarts since its audit began."""

    since: datetime
    # The restarts that Unstale would have made.
    due: int
    # Of those, the ones that something else made, and the ones that nobody made.
    by_others: int
    by_nobody: int
