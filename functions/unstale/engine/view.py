"""The view that a handler reads through. It records each read."""

# Nested functions would otherwise evaluate their annotations at each call.
from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property, partial
from typing import NamedTuple, overload

from msgspec import Struct

from unstale.cluster.client import Query
from unstale.contract import versions
from unstale.contract.dating import last_data_write
from unstale.contract.inputs import only_certificates, refusing
from unstale.contract.ledger import Ledger
from unstale.contract.ownership import read_mark
from unstale.contract.plans import Refusal, Waiting
from unstale.contract.policy import Policy
from unstale.contract.registry import Registry
from unstale.contract.view import CONTEXT, METADATA, Change, Look, Role, Where
from unstale.engine import digest_key
from unstale.engine.ledger import entries_of
from unstale.engine.policy import read_policy
from unstale.engine.reads import Key, Read, Reads
from unstale.model import budget, marks
from unstale.model.digests import digest
from unstale.model.errors import ClusterError, Denied, Unavailable
from unstale.model.kinds import CONFIG_MAP, DATA_KINDS, NAMESPACE, TOKEN_REVIEW, Kind, kind_of
from unstale.model.objects import Json, KubeObject
from unstale.model.outcomes import Outcome, Reason
from unstale.model.refs import Ref, namespace_ref

MAX_CHAIN = 16
_SOURCES = (Role.SOURCE, Role.CERTIFICATES)


class Task(Struct, frozen=True):
    """One function's work on one subject."""

    function: str
    subject: Ref


class DryRun(NamedTuple):
    """What came of deciding a task for the sake of another, which is derived from its target."""

    # Whether it has a write to make.
    behind: bool
    reads: list[Read]
    # Those of the tasks asking about it from whose targets it is derived in turn.
    leads_back_to: frozenset[Task]
    sources: tuple[KubeObject, ...]
    distrusted: frozenset[str]


@dataclass(frozen=True)
class Context:
    """What all views of one request share. Each change to a collection here is one atomic step, and needs no lock."""

    reads: Reads
    home: str
    registry: Registry
    clock: Callable[[], datetime]
    # Dry-runs a task inside the given chain of tasks.
    is_behind: Callable[[Context, Task, tuple[Task, ...]], DryRun]
    # Judges all that is derived from an object.
    below: Callable[[Context, KubeObject, Callable[[str], bool]], Iterator[Outcome]]
    dry_runs: dict[Task, DryRun] = field(default_factory=dict)
    # The tasks whose write was refused in this request.
    stuck: set[Task] = field(default_factory=set)
    # By namespace, what the API server answered to the writes that failed.
    failed_writes: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    by_hand: bool = False
    # Only for looking: what is asked, whether with a user's rights, and a policy to use or a change to the real one.
    look: Look | None = None
    as_user: bool = False
    policy: Policy | None = None
    suppose: Callable[[Policy], Policy] = lambda policy: policy
    _policies: dict[Read, Policy] = field(default_factory=dict, init=False)

    @cached_property
    def policy_ref(self) -> Ref:
        return Ref(CONFIG_MAP, self.home, marks.POLICY_NAME)

    def policy_in(self, read: Read) -> Policy:
        """Raises Refusal or ClusterError."""
        if read not in self._policies:
            with refusing(self.policy_ref, reason=Reason.BAD_POLICY):
                policy = read_policy(
                    self.registry, self.home, lambda ref: self.reads.read(ref, content=True).object
                )
            self._policies[read] = self.suppose(policy.resolved(self.reads.cluster.find_kind))
        return self._policies[read]


class RecordingView:
    """The engine's side of `View`: it keeps what a handler read, for the engine to confirm and to check."""

    def __init__(self, context: Context, chain: tuple[Task, ...] = ()) -> None:
        """`chain` ends with the task that this view serves, after those that are asking about it."""
        self._context = context
        self._chain = chain
        self.now, self.by_hand, self.look = context.clock(), context.by_hand, context.look
        self.reads: list[Read] = []
        self.named_sources: dict[Ref, KubeObject | None] = {}
        # The objects whose content the handler has seen, and whether that was more than their certificates.
        self.seen: dict[Ref, bool] = {}
        self.declaration: KubeObject | None = None
        # The tasks that write its sources: those that have a write to make, and those that depend on it in turn.
        self.behind: list[Task] = []
        self.leads_back_to: set[Task] = set()
        self.distrusted: set[str] = set()
        self.lacks_key = False
        self._sizes: dict[Ref, int] = {}
        # Not cached_property: before Python 3.12 it holds one lock for all instances, across the read.
        self._policy = context.policy

    def record(self, key: Key, role: Role = CONTEXT) -> Read:
        read = self._context.reads.read(key, content=role != METADATA)
        if role != Role.EVIDENCE:
            self.reads.append(read)
        return read

    @property
    def policy(self) -> Policy:
        if self._policy is None:
            self._policy = self._context.policy_in(self.record(self._context.policy_ref))
        return self._policy

    def serves(self, kind: Kind) -> bool:
        return self._context.reads.cluster.serves(kind)

    def find_kind(self, group: str, name: str, version: str) -> Kind | None:
        find = partial(self._context.reads.cluster.find_kind, group, name)
        if (kind := find(version)) is None:
            return None
        # Reads are shared by kind, and nobody may get another version than the one that they asked for.
        usual = kind_of(kind.api_version, kind.name) or find()
        return usual if usual and usual.version == version else replace(kind, unusual_version=version)

    @overload
    def get(self, what: Ref, role: Role = Role.SOURCE) -> KubeObject | None: ...

    @overload
    def get(self, what: KubeObject, role: Role = Role.SOURCE) -> KubeObject: ...

    def get(self, what: Ref | KubeObject, role: Role = Role.SOURCE) -> KubeObject | None:
        if isinstance(what, KubeObject):
            return self._note(
                what if what.complete or role == Role.DECLARATION else self._content_of(what), role
            )
        if role in _SOURCES:
            # Named first, so that a source that cannot be read is still known to be one.
            self.named_sources.setdefault(what)
        if not self.serves(what.kind):
            return None
        if role == CONTEXT and self._context.reads.holds(whole := Query(what.kind, what.namespace)):
            # One list is confirmed in fewer requests than each of its objects.
            found = next(iter(self.record(whole).where(_ref_of, what)), None)
        else:
            found = self.record(what, role).object
        if found and role in (*_SOURCES, CONTEXT):
            self._count(found)
        return self._note(found, role) if found else None

    def _count(self, found: KubeObject) -> None:
        self._sizes[found.ref] = found.size
        if self._chain and sum(list(self._sizes.values())) > 2 * budget.BYTES:
            cause = f"its inputs are larger than {2 * budget.BYTES >> 20} MiB together"
            raise Refusal(self._chain[-1].subject, Reason.TOO_LARGE, cause)

    def _note(self, found: KubeObject, role: Role) -> KubeObject:
        if role in _SOURCES:
            if marks.SNAPSHOT in found.labels:
                raise Refusal(found.ref, Reason.NEVER_MIRRORED, "it is Unstale's snapshot, which is no input")
            self.named_sources[found.ref] = found
        if role == METADATA:
            # The request may hold the content for another target. This one must not come by it unnoticed.
            return found.without_content
        if role == Role.CERTIFICATES:
            self.seen.setdefault(found.ref, False)
            return only_certificates(found)
        if role == Role.DECLARATION:
            self.declaration = found
        elif not (role == Role.EVIDENCE and self.look):
            self.seen[found.ref] = True
        return found

    def _content_of(self, listed: KubeObject) -> KubeObject:
        source = self.get(listed.ref)
        if source and source.version == listed.version:
            return source
        for read in self.reads:
            if any(each.ref == listed.ref for each in read.objects) or read.key == listed.ref:
                self._context.reads.forget(read.key)
        raise Unavailable(f"{listed.ref} keeps changing")

    def get_all(self, refs: Iterable[Ref]) -> dict[Ref, KubeObject | None]:
        wanted = dict.fromkeys(refs)
        # Named here, so that their order does not depend on which read ends first.
        self.named_sources |= wanted
        return dict(zip(wanted, self._context.reads.pool.each(self.get, wanted), strict=True))

    def list(
        self,
        kind: Kind,
        namespace: str = "",
        labels: str = "",
        role: Role = Role.SOURCE,
        *,
        fields: str = "",
        where: Where | None = None,
    ) -> Sequence[KubeObject]:
        if not self.serves(kind):
            return []
        if kind == NAMESPACE and self.policy.scope:
            return [*filter(None, (self.get(namespace_ref(each), METADATA) for each in self.policy.scope))]
        queries = [Query(kind, each, labels, fields) for each in self._namespaces(kind, namespace)]
        reads = self._context.reads.pool.each(lambda query: self.record(query, role), queries)
        listed = (found for read in reads for found in (read.where(*where) if where else read.objects))
        # No selector or pattern may take a snapshot for an input.
        shown = (found for found in listed if self._is_covered(found) and marks.SNAPSHOT not in found.labels)
        return [self._note(found, role) for found in shown]

    def _is_covered(self, found: KubeObject) -> bool:
        """With a wildcard in `only-namespaces`, lists span the cluster and are narrowed here."""
        name = found.ref.name if found.ref.kind == NAMESPACE else found.ref.namespace
        return not name or self.policy.covers(name)

    def _namespaces(self, kind: Kind, namespace: str) -> Sequence[str]:
        if not kind.namespaced:
            return () if namespace or self.policy.scope else ("",)
        if namespace:
            return (namespace,) if self.policy.covers(namespace) else ()
        return self.policy.scope or ("",)

    def wait_for_upstream(
        self, refs: Iterable[Ref], *, unless_stuck: bool = False, refuse_cycles: bool = False
    ) -> None:
        behind = []
        for task in (task for ref in refs for task in self._owners(ref)):
            if self._dry_run(task):
                behind.append(task)
            if refuse_cycles and self.leads_back_to:
                about = self.declaration.ref if self.declaration else self._chain[-1].subject
                cause = f"through {task.subject}, it depends on itself or on a chain of more than {MAX_CHAIN} steps"
                raise Refusal(about, Reason.CYCLE, cause)
        stuck = [task for task in behind if task in self._context.stuck]
        if stuck and not unless_stuck:
            cause = "it cannot be brought up to date, so what is derived from it is held; its Events say why"
            raise Refusal(stuck[0].subject, Reason.UPSTREAM_STUCK, cause)
        behind = [task for task in behind if task not in stuck]
        self.behind += behind
        if behind:
            raise Waiting(
                Reason.UPSTREAM_BEHIND,
                f"waiting for {behind[0].subject} to be brought up to date",
                behind[0].subject,
                is_brief=True,
            )

    def change_behind(self, refs: Iterable[Ref]) -> Change | None:
        own, visited = self._chain[-1].subject.namespace, set[Ref]()

        def ways(found: KubeObject, below: tuple[KubeObject, ...]) -> Iterator[tuple[KubeObject, ...]]:
            if found.ref not in visited and len(below) <= MAX_CHAIN:
                visited.add(found.ref)
                tasks = self._owners(found.ref, found) if found.ref.kind in DATA_KINDS else ()
                runs = (self._context.is_behind(self._context, task, self._chain) for task in tasks)
                if not (above := [each for run in runs for each in run.sources if each.ref != found.ref]):
                    yield found, *below
                yield from (way for each in above for way in ways(each, (found, *below)))

        def recency(way: tuple[KubeObject, ...]) -> tuple[str, bool, bool]:
            source = way[0]
            time = last_data_write(source).time if source.ref.kind in DATA_KINDS else source.last_written
            # Within one second, an edit says more than a creation.
            return time, time > source.seniority[0], source.ref.namespace != own

        inputs = filter(None, map(self.named_sources.get, refs))
        if not (way := max((way for each in inputs for way in ways(each, ())), key=recency, default=None)):
            return None
        root, declared = way[0], (mark.declared_by for mark in map(read_mark, way[1:]) if mark)
        source = next((each for each in way if each.ref.kind in DATA_KINDS), root)
        if is_data := root.ref.kind in DATA_KINDS and root.complete:
            version = versions.version_of(self, root)
        else:
            version = digest(root.uid, str(root.at("metadata", "generation")))
        is_disclosed = source.ref.namespace == own or source.ref in declared
        is_promoted = any(map(versions.is_promoted, way))
        snapshot = (
            self.get(versions.snapshot_ref(root.ref), METADATA)
            if is_data and versions.keeps_good(root)
            else None
        )
        # A version that fails late may already have become the good one.
        can_be_undone = versions.trial_on(snapshot).good not in ("", version)
        return Change(source.ref, version, is_promoted, can_be_undone, is_disclosed)

    def below(self, source: KubeObject, covers: Callable[[str], bool]) -> Iterator[Outcome]:
        return self._context.below(self._context, source, covers)

    def _owners(self, ref: Ref, found: KubeObject | None = None) -> Sequence[Task]:
        policy, registry = self.policy, self._context.registry
        if not policy.covers(ref.namespace):
            return []
        found = found or self.named_sources.get(ref) or self.get(ref, METADATA)

        def owners() -> list[Task]:
            return [
                Task(name, ref)
                for name in registry.writers_of(ref, found, policy)
                if name in policy.functions
            ]

        return found.once(("owners", policy), owners) if found else owners()

    def _dry_run(self, task: Task) -> bool:
        if task in self._chain or len(self._chain) > MAX_CHAIN:
            self.leads_back_to.add(task if task in self._chain else self._chain[0])
            return False
        answer = self._context.is_behind(self._context, task, self._chain)
        self.reads += answer.reads
        self.leads_back_to |= answer.leads_back_to
        self.distrusted |= answer.distrusted
        return answer.behind

    def accepts_token(self, token: str) -> bool | None:
        if self.policy.scope or not self.serves(TOKEN_REVIEW):
            return None
        try:
            return self._context.reads.cluster.accepts_token(token)
        except Denied:
            return None

    def secret_digest(self, *parts: str | bytes) -> str:
        secret = self.record(digest_key.key_ref(self._context.home)).object
        self.lacks_key = secret is None
        return digest_key.keyed_digest(
            digest_key.key_in(secret) if secret else digest_key.PROVISIONAL_KEY, *parts
        )

    def ledger(self, ledger: Ledger) -> Json:
        return entries_of(ledger, self.record(ledger.ref(self._context.home)).object)


class ScanningView(RecordingView):
    """For searches and commands. It goes on past a list that fails, and keeps the errors in `unlisted`."""

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self.unlisted: list[tuple[Kind, ClusterError]] = []
        # For a sweep that goes on from an earlier request: the API server's token for the page reached in each list.
        self.bookmarks: dict[str, str] = {}
        self.shortened: list[Query] = []

    def record(self, key: Key, role: Role = CONTEXT) -> Read:
        """No write rests on it, so the record would only hold memory."""
        if role == Role.EVIDENCE:
            self._context.reads.shed(())
        return self._context.reads.read(key, content=role != METADATA)

    def scan(
        self, kinds: Iterable[Kind], namespace: str = "", labels: str = "", role: Role = CONTEXT
    ) -> Iterator[KubeObject]:
        return self._context.reads.pool.chain(
            self._scan(Query(kind, each, labels, metadata_only=role == METADATA))
            for kind in kinds
            for each in self._namespaces(kind, namespace)
        )

    def _scan(self, query: Query) -> Iterator[KubeObject]:
        """One kind's trouble, such as an aggregated API that is down, must not hide the other kinds."""
        name = f"{query.kind} {query.namespace} {query.labels}"
        if start := "" if query.metadata_only else self.bookmarks.get(name, ""):
            self.shortened.append(query)
        with self.passing_over(query.kind):
            for page in self._context.reads.cluster.pages(query, start) if self.serves(query.kind) else ():
                if page.token and not query.metadata_only:
                    self.bookmarks = self.bookmarks | {name: page.token}
                yield from filter(self._is_covered, page.items)

    @contextmanager
    def passing_over(self, kind: Kind) -> Iterator[None]:
        try:
            yield
        except ClusterError as error:
            self.unlisted.append((kind, type(error)(f"cannot list {kind.plural}: {error}", error.status)))


def _ref_of(found: KubeObject) -> Ref:
    return found.ref
