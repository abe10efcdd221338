"""The view that a handler reads through. It records each read and each remark."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from itertools import chain as chained

from unstale.cluster.client import Query
from unstale.contract.inputs import refusing
from unstale.contract.plans import BEHIND, Refusal, Waiting
from unstale.contract.view import Handler, LedgerEdit, book_ref
from unstale.declarations.policy import Policy, read_policy
from unstale.engine import digest_key
from unstale.engine.ledger import entries_of
from unstale.engine.reads import Key, Read, Reads
from unstale.model import marks
from unstale.model.errors import ClusterError, Unavailable
from unstale.model.kinds import CONFIG_MAP, NAMESPACE, Kind
from unstale.model.objects import Json, KubeObject
from unstale.model.outcomes import Notice
from unstale.model.refs import Ref, namespace_ref


@dataclass(frozen=True)
class Task:
    """One function's work on one subject."""

    function: str
    subject: Ref


@dataclass(frozen=True)
class Context:
    """What all views of one request share."""

    reads: Reads
    home: str
    handlers: Mapping[str, Handler]
    clock: Callable[[], datetime]
    # Dry-runs a task inside the given chain of tasks: whether it has a write to make, and what it read.
    is_behind: Callable[["Context", Task, tuple[Task, ...]], tuple[bool, list[Read]]]
    dry_runs: dict[Task, tuple[bool, list[Read]]] = field(default_factory=dict)
    # The tasks whose write was refused in this request.
    stuck: set[Task] = field(default_factory=set)
    # Only for looking: what would be the case under other settings.
    suppose: Callable[[Policy], Policy] = lambda policy: policy

    @cached_property
    def policy_ref(self) -> Ref:
        return Ref(CONFIG_MAP, self.home, marks.POLICY_NAME)


class RecordingView:
    def __init__(self, context: Context, chain: tuple[Task, ...] = ()) -> None:
        """`chain` ends with the task that this view serves, after those that are asking about it."""
        self._context = context
        self._chain = chain
        self.now = context.clock()
        self.reads: list[Read] = []
        self.named_sources: dict[Ref, KubeObject | None] = {}
        self.declaration: KubeObject | None = None
        self.notices: list[Notice] = []
        self.edits: list[tuple[Read, LedgerEdit]] = []
        self.woken: list[Task] = []
        self.unlisted: list[ClusterError] = []
        self.lacks_key = False
        # Not cached_property: before Python 3.12 it holds one lock for all instances, across the read.
        self._policy: Policy | None = None

    def record(self, key: Key, content: bool) -> Read:
        read = self._context.reads.read(key, content=content)
        self.reads.append(read)
        return read

    @property
    def policy(self) -> Policy:
        if self._policy is None:
            ref = self._context.policy_ref
            with refusing(ref, reason="BadPolicy"):
                self._policy = self._context.suppose(read_policy(ref.namespace, self.get(ref)))
        return self._policy

    def serves(self, kind: Kind) -> bool:
        return self._context.reads.cluster.serves(kind)

    def get(self, ref: Ref) -> KubeObject | None:
        return self.record(ref, content=True).object if self.serves(ref.kind) else None

    def metadata(self, ref: Ref) -> KubeObject | None:
        return self.record(ref, content=False).object if self.serves(ref.kind) else None

    def list(
        self,
        kind: Kind,
        namespace: str = "",
        labels: str = "",
        *,
        name: str = "",
        metadata_only: bool = False,
    ) -> Sequence[KubeObject]:
        if not self.serves(kind):
            return []
        if kind == NAMESPACE and self.policy.scope:
            return [*filter(None, (self.metadata(namespace_ref(each)) for each in self.policy.scope))]
        fields = f"metadata.name={name}" if name else ""
        queries = [Query(kind, each, labels, fields) for each in self._namespaces(kind, namespace)]
        reads = self._context.reads.helpers.each(lambda query: self.record(query, not metadata_only), queries)
        return [found for read in reads for found in read.objects]

    def scan(
        self, kinds: Iterable[Kind], namespace: str = "", labels: str = "", *, metadata_only: bool = False
    ) -> Iterator[KubeObject]:
        return self._context.reads.helpers.chain(
            self._scan(Query(kind, each, labels, metadata_only=metadata_only))
            for kind in kinds
            for each in self._namespaces(kind, namespace)
        )

    def _scan(self, query: Query) -> Iterator[KubeObject]:
        """One kind's trouble, such as an aggregated API that is down, must not hide the other kinds."""
        try:
            if self.serves(query.kind):
                pages = self._context.reads.cluster.pages(query)
                if first := next(pages, None):
                    # Most lists end here, and need no helper.
                    rest = chained([first], pages)
                    for page in self._context.reads.helpers.ahead(rest) if first.more else [first]:
                        yield from page.items
        except ClusterError as error:
            self.unlisted.append(type(error)(f"cannot list {query.kind.plural}: {error}", error.status))

    def _namespaces(self, kind: Kind, namespace: str) -> Sequence[str]:
        if not kind.namespaced:
            return () if namespace or self.policy.scope else ("",)
        if namespace:
            return (namespace,) if self.policy.covers(namespace) else ()
        return self.policy.scope or ("",)

    def source(self, ref: Ref) -> KubeObject | None:
        return self.sources([ref])[ref]

    def sources(self, refs: Iterable[Ref]) -> dict[Ref, KubeObject | None]:
        wanted = dict.fromkeys(refs)
        # Named first, so that a source that cannot be read is still known to be one.
        self.named_sources |= wanted
        found = dict(zip(wanted, self._context.reads.helpers.each(self.get, wanted), strict=True))
        self.named_sources |= found
        return found

    def content_of(self, listed: KubeObject) -> KubeObject:
        source = self.source(listed.ref)
        if source and source.version == listed.version:
            return source
        for read in self.reads:
            if read.key == listed.ref or listed in read.objects:
                self._context.reads.forget(read.key)
        raise Unavailable(f"{listed.ref} keeps changing")

    def derives_from(self, source: KubeObject) -> None:
        self.named_sources[source.ref] = source

    def declared_by(self, declaration: KubeObject) -> None:
        self.declaration = declaration

    def wait_for_upstream(self, refs: Iterable[Ref], *, unless_stuck: bool = False) -> None:
        behind = [task for ref in refs for task in self._owners(ref) if self._dry_run(task)]
        stuck = [task for task in behind if task in self._context.stuck]
        if stuck and not unless_stuck:
            cause = "it cannot be brought up to date, so what is derived from it is held; its Events say why"
            raise Refusal(stuck[0].subject, "UpstreamStuck", cause)
        behind = [task for task in behind if task not in stuck]
        self.woken += behind
        if behind:
            raise Waiting(BEHIND, f"waiting for {behind[0].subject} to be brought up to date")

    def _owners(self, ref: Ref) -> Sequence[Task]:
        policy, handlers = self.policy, self._context.handlers
        if not policy.covers(ref.namespace):
            return []
        found = self.named_sources.get(ref) or self.metadata(ref)

        def owners() -> list[Task]:
            writing = (name for name in policy.functions if name in handlers)
            return [Task(name, ref) for name in writing if handlers[name].may_write(self, ref, found)]

        tasks = found.once(("owners", policy), owners) if found else owners()
        return [task for task in tasks if task not in self._chain]

    def _dry_run(self, task: Task) -> bool:
        behind, reads = self._context.is_behind(self._context, task, self._chain)
        self.reads += reads
        return behind

    @property
    def _key(self) -> bytes:
        secret = self.get(digest_key.key_ref(self._context.home))
        self.lacks_key = secret is None
        return digest_key.key_in(secret) if secret else digest_key.PROVISIONAL_KEY

    @property
    def key_id(self) -> str:
        return self.secret_digest("key id")[:8]

    def secret_digest(self, *parts: str | bytes) -> str:
        return digest_key.keyed_digest(self._key, *parts)

    def book(self, name: str) -> Json:
        return entries_of(self.get(book_ref(self._context.home, name)))

    def remember(self, book: str, edit: LedgerEdit) -> Json:
        read = self.record(book_ref(self._context.home, book), content=True)
        before = entries_of(read.object)
        if (after := edit(before)) != before:
            self.edits.append((read, edit))
        return after

    def wake(self, refs: Iterable[Ref]) -> None:
        self.woken += [Task(self._chain[-1].function, ref) for ref in refs]

    def warn(self, about: Ref, reason: str, message: str) -> None:
        self.notices.append(Notice(about, reason, message))
