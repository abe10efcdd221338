"""What a function needs of one kind. RBAC, the event sources and `doctor` follow these declarations."""

from msgspec import Struct

from unstale.model import kinds
from unstale.model.kinds import Kind

HOME = "<home>"
GET = ("get",)
READ = (*GET, "list")
PATCH = (*READ, "patch")
WRITE = ("patch", "create", "delete")
OWN = (*READ, *WRITE)


class Need(Struct, frozen=True):
    kind: Kind
    verbs: tuple[str, ...]
    # Whether an event source must report changes to this kind.
    watched: bool = True
    # Narrows the need to one namespace (HOME for the home namespace) or one object name.
    namespace: str = ""
    name: str = ""
    subresource: str = ""
    # For a feature that one chooses: the component that alone grants this.
    component: str = ""
    # False if the function does its job without it, and says what it could not do.
    essential: bool = True
    # Whether its spec says what it depends on, so that the metadata alone will not do.
    whole: bool = False
    # Whether what is written overrides the nodes' own configuration, so that standing still is worse than nothing.
    pins_nodes: bool = False

    @property
    def optional(self) -> bool:
        """Whether an installation may do without it. That is an error only for what opts in to it."""
        return bool(self.component) or self.kind.optional

    @property
    def resource(self) -> str:
        """As a rule of RBAC names it."""
        return f"{self.kind.plural}/{self.subresource}" if self.subresource else self.kind.plural


API_ADDRESS = Need(kinds.SERVICE, GET, watched=False, namespace="default", name="kubernetes")

# What the engine needs, whichever functions are on: the stop switch, reports, policy, ledger and digest key.
ENGINE_NEEDS = (
    Need(kinds.NAMESPACE, READ),
    Need(kinds.EVENT, ("create", "patch"), watched=False),
    Need(kinds.CONFIG_MAP, ("get", "create", "patch"), namespace=HOME),
    Need(kinds.CONFIG_MAP, ("delete",), watched=False, namespace=HOME, essential=False),
    Need(kinds.SECRET, ("get", "create"), watched=False, namespace=HOME),
    # For FreshnessReports, the pods by which they judge a workload, and the receivers of notifications.
    Need(kinds.FRESHNESS_REPORT, OWN, watched=False),
    Need(kinds.POD, ("list",), watched=False, essential=False),
    Need(kinds.SECRET, ("list",), watched=False, namespace=HOME, essential=False),
    # Like the pods, these show whether a target is still required. Without them none is deleted.
    *(
        Need(kind, ("list",), watched=False, essential=False)
        for kind in (*kinds.WORKLOAD_KINDS, kinds.CRON_JOB)
        if kind != kinds.KNATIVE_SERVICE
    ),
)
