"""One edit of a cluster: the objects that some manifests and deletions would change."""

from collections.abc import Iterable
from dataclasses import replace

from unstale.cluster.client import Cluster, Query
from unstale.cluster.overlay import Overlay, Underlay
from unstale.engine.policy import read_policy
from unstale.engine.writes import MAX_DATA_BYTES, data_size
from unstale.formats.documents import patched
from unstale.formats.pod_templates import canonical
from unstale.formats.values import shown
from unstale.formats.words import some
from unstale.handlers import REGISTRY
from unstale.model.errors import BadValue, Denied
from unstale.model.kinds import CRON_JOB, DATA_KINDS, DERIVATION, JOB, NAMESPACE, POD, WORKLOAD_KINDS
from unstale.model.objects import Json, KubeObject
from unstale.model.outcomes import Reason
from unstale.model.refs import Ref
from unstale.status.planning.applying import applied
from unstale.status.planning.effects import Action, Effect, changed_keys
from unstale.status.survey import require_home


class Edit:
    def __init__(self, cluster: Cluster, home: str) -> None:
        require_home(cluster, home, REGISTRY)
        self.under, self.home = Underlay(cluster), home
        # Each object as it would be. None deletes it.
        self.objects: dict[Ref, Json | None] = {}
        # For the objects that cannot be read, or that the API server would refuse.
        self.obstacles: list[Effect] = []
        self.notes: list[str] = []

    def apply(self, manifests: Iterable[KubeObject]) -> None:
        left_out = []
        for manifest in manifests:
            if (ref := self._resolved(manifest.ref)) is None:
                left_out.append(manifest.ref.kind.name)
                continue
            try:
                live = self.under.get(ref)
            except Denied as error:
                self.obstacles.append(Effect.on(ref, Action.UNKNOWN, str(error), Reason.UNREADABLE))
                continue
            hook = manifest.annotations.get("helm.sh/hook")
            if hook is None or "upgrade" in hook or ("install" in hook and not live):
                self.objects[ref] = body = applied(replace(manifest, ref=ref), live)
                if (
                    live
                    and not changed_keys(live, KubeObject(ref, body))
                    and canonical(body) == canonical(live.body)
                ):
                    del self.objects[ref]
        if left_out:
            self.notes.append(
                f"Nothing is derived from these kinds here, so they are left out: {some(left_out)}."
            )

    def delete(self, ref: Ref) -> None:
        cluster = self.under.cluster
        if not (cluster.serves(ref.kind) and self.under.get(ref)):
            raise BadValue(f"{ref} does not exist")
        self.objects[ref] = None
        kinds = (*DATA_KINDS, *WORKLOAD_KINDS, CRON_JOB, POD, DERIVATION) if ref.kind == NAMESPACE else ()
        for kind in filter(cluster.serves, kinds):
            self.objects |= dict.fromkeys(self.under.refs(Query(kind, ref.name)))

    def lay_on(self, overlay: Overlay) -> None:
        for ref in [*self.objects]:
            live, body = self.under.get(ref), self.objects[ref]
            try:
                if body and ref.kind in DATA_KINDS and data_size(ref.kind, body) > MAX_DATA_BYTES:
                    raise Denied(f"the API server would refuse it, since only {MAX_DATA_BYTES:,} bytes fit")
                if live and body and (present := overlay.get(ref)):
                    body = patched(present.body, _difference(live.body, body))
                overlay.put(ref, body, "user")
            except Denied as error:
                self.obstacles.append(Effect.on(ref, Action.REFUSE, str(error), Reason.WRITE_DENIED))
                del self.objects[ref]

    def _resolved(self, ref: Ref) -> Ref | None:
        """None if the cluster lacks its kind, or no function would ever read it."""
        cluster, kind = self.under.cluster, ref.kind
        if kind.plural:
            return ref if kind != JOB and cluster.serves(kind) else None
        if not kind.group and not cluster.find_kind("", kind.name):
            raise BadValue(f"the cluster has no kind {shown(kind.name)} in {shown(kind.version)}")
        try:
            chosen = REGISTRY.chosen_kinds(read_policy(REGISTRY, self.home, self.under.get))
        except (BadValue, Denied):
            return None  # The rehearsal meets this again, and reports it.
        served = (
            cluster.find_kind(kind.group, kind.name) if any(e.group == kind.group for e in chosen) else None
        )
        if served and any(each.names(served) for each in chosen):
            return Ref(served, ref.namespace if served.namespaced else "", ref.name)
        return None


def _difference(before: Json, after: Json) -> Json:
    """As a merge patch, so that it leaves alone what the engine has recorded on the object meanwhile."""
    differing = ((key, before.get(key), after.get(key)) for key in before | after)
    return {
        key: _difference(old, new) if isinstance(old, dict) and isinstance(new, dict) else new
        for key, old, new in differing
        if old != new
    }
