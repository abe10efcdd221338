"""The present digest of each input of a workload."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial

from unstale.contract.inputs import or_none
from unstale.contract.plans import Refusal
from unstale.contract.view import CONTEXT, METADATA, View
from unstale.formats.pod_templates import Absence, BundleUse, Use
from unstale.formats.selectors import selector_from_object
from unstale.handlers.rollout.kinds import Workload
from unstale.handlers.rollout.record import Record
from unstale.handlers.rollout.request import RolloutRequest
from unstale.handlers.rollout.secrets_store import SYNCED, has_rotated, mounted_versions
from unstale.model.digests import digest
from unstale.model.errors import Denied
from unstale.model.kinds import CLUSTER_TRUST_BUNDLE, DATA_KINDS, PROVIDER_CLASS, PROVIDER_POD_STATUS, SECRET
from unstale.model.objects import TRUST_BUNDLE_KEY, KubeObject
from unstale.model.outcomes import Notice, Reason
from unstale.model.refs import Ref

ABSENT = "absent"
# Each object costs requests, and each use takes room in an annotation.
MAX_OBJECTS, MAX_USES = 256, 1000


@dataclass
class Inputs:
    # By the name of each use. Only those of ConfigMaps and Secrets have a reference.
    digests: dict[str, str] = field(default_factory=dict)
    refs: dict[str, Ref] = field(default_factory=dict)
    found: dict[Ref, KubeObject | None] = field(default_factory=dict)
    # The names of the uses that are missing or unreadable for now, and so keep the digest that was recorded.
    undecided: set[str] = field(default_factory=set)
    # The digests of the inputs that rule themselves out.
    idle: dict[str, str] = field(default_factory=dict)
    # Those that the pods have as they are now, whatever was recorded.
    current: set[str] = field(default_factory=set)
    # A trust bundle without which pods cannot start.
    missing: str | None = None
    warnings: list[Notice] = field(default_factory=list)
    # For a look: why an input could not be read. The others may still show that the workload is not fresh.
    denial: Denied | None = None

    @property
    def has_secrets(self) -> bool:
        return any(is_keyed(name) and value != ABSENT for name, value in (self.digests | self.idle).items())

    def source(self, name: str) -> tuple[KubeObject | None, str | None]:
        """The object of a use, and its key if it names one."""
        return (
            (self.found[self.refs[name]], name.partition(":")[2] or None)
            if name in self.refs
            else (None, None)
        )


def is_keyed(name: str) -> bool:
    return name.startswith((f"{SECRET}/", f"{PROVIDER_CLASS}/"))


def read_inputs(view: View, workload: Workload, request: RolloutRequest, record: Record) -> Inputs:
    inputs = _read_data(view, workload.ref, request, record.inputs | record.idle)

    def not_followed(name: str, why: str) -> None:
        inputs.warnings.append(
            Notice(workload.ref, Reason.INPUT_NOT_FOLLOWED, f"changes of {name} are not seen: {why}")
        )
        inputs.undecided.add(name)

    for use in request.bundles:
        try:
            _add_bundles(view, inputs, use)
        except Denied as error:
            not_followed(use.name, str(error))
    for provider_class in request.classes if request.classes and view.serves(PROVIDER_POD_STATUS) else ():
        name = f"{PROVIDER_CLASS}/{provider_class}"
        try:
            inputs.digests[name], current = mounted_versions(
                view, workload, provider_class, record.inputs.get(name), record.at
            )
            inputs.current |= {name} if current else set()
            if not has_rotated(view, workload.ref.namespace, record.at):
                sources = {each: inputs.found[ref] for each, ref in inputs.refs.items()}
                synced = {each for each, found in sources.items() if found and SYNCED in found.labels}
                inputs.current |= synced & inputs.digests.keys()
        except Denied:
            not_followed(name, "that takes the component secrets-store-csi")
    return inputs


def _add_bundles(view: View, inputs: Inputs, use: BundleUse) -> None:
    """The ClusterTrustBundles that a projected volume reads, by name or by signer."""
    if not view.policy.covers("") or not view.serves(CLUSTER_TRUST_BUNDLE):
        raise Denied("the cluster does not serve that kind, or the policy keeps Unstale to some namespaces")
    bundles = [*filter(None, [view.get(use.ref)])] if use.ref else []
    # As for the kubelet, no selector matches nothing, and an empty one everything.
    if (
        not use.ref
        and use.selector is not None
        and (selector := or_none(partial(selector_from_object, use.selector))) is not None
    ):
        of_signer = (
            each
            for each in view.list(CLUSTER_TRUST_BUNDLE, role=CONTEXT)
            if each.at("spec", "signerName") == use.signer
        )
        bundles = [view.get(each) for each in of_signer if selector.matches(each.labels)]
    if not bundles and not use.optional:
        inputs.undecided.add(use.name)
        inputs.missing = use.name
        return
    inputs.found |= {each.ref: each for each in bundles}
    # The kubelet merges them, so their names and their order mean nothing.
    inputs.digests[use.name] = digest(*sorted({each.data.get(TRUST_BUNDLE_KEY, b"") for each in bundles}))


def _read_data(view: View, workload: Ref, request: RolloutRequest, recorded: Iterable[str]) -> Inputs:
    uses = [*request.uses, *_named_uses(view, workload.namespace, request, recorded)]
    # Of two uses of the same thing, the stricter comes last and wins.
    ordered = sorted(uses, key=lambda use: (-use.absence.value, not use.optional_key))
    by_name = {use.name: use for use in ordered if use.input not in request.excluded}
    objects = {use.input for use in (*by_name.values(), *request.required)}
    if len(objects) > MAX_OBJECTS or len(by_name) > MAX_USES:
        cause = (
            f"it reads more than {MAX_OBJECTS} objects or {MAX_USES:,} single keys, so it is not restarted"
        )
        raise Refusal(workload, Reason.TOO_LARGE, cause)
    inputs = Inputs()
    for kind in DATA_KINDS:
        try:
            found = view.get_all(sorted({use.input for use in by_name.values() if use.input.kind == kind}))
            if kind == SECRET and any(found.values()):
                key_id(view)
            inputs.found |= found
        except Denied as error:
            if not view.look:
                raise
            inputs.denial = error
    for name, use in by_name.items():
        if use.input not in inputs.found:
            inputs.undecided.add(name)
            continue
        inputs.refs[name], source = use.input, inputs.found[use.input]
        if source and not request.counts(source):
            inputs.idle[name] = content_digest(view, source, use.key)
        elif source and (use.key is None or use.key in source.data):
            inputs.digests[name] = content_digest(view, source, use.key)
        elif use.absence == Absence.CHANGES or (source and use.optional_key):
            inputs.digests[name] = ABSENT
        else:
            inputs.undecided.add(name)
    return inputs


def _named_uses(
    view: View, namespace: str, request: RolloutRequest, recorded: Iterable[str]
) -> Iterator[Use]:
    for kind in dict.fromkeys(kind for kind, _ in request.patterns):
        present = {
            found.ref for found in view.list(kind, namespace, role=METADATA) if request.names(found.ref)
        }
        present -= request.excluded
        names = (name.removeprefix(f"{kind}/") for name in recorded if name.startswith(f"{kind}/"))
        refs = filter(None, (or_none(partial(Ref, kind, namespace, name)) for name in names))
        earlier = set(filter(request.names, refs))
        # One that is gone stays on the record, so that it is compared if it is made again. But only until a new name
        # appears, or names with a hash in them would pile up.
        for ref in earlier if present <= earlier else present:
            yield Use(ref, None, Absence.WAITS)


def key_id(view: View) -> str:
    """Names the key under which Secrets are digested. Digests made under different keys cannot be compared."""
    return view.secret_digest("key id")[:8]


def content_digest(view: View, source: KubeObject | None, key: str | None = None) -> str:
    if source is None or (key is not None and key not in source.data):
        return ABSENT
    if source.ref.kind != SECRET:
        return source.once(("digest", key), lambda: digest(*_content(source, key)))
    name = source.ref.namespace, source.ref.name
    return source.once(
        ("digest", key, key_id(view)), lambda: view.secret_digest(*name, *_content(source, key))
    )


def _content(source: KubeObject, key: str | None) -> list[bytes]:
    chosen = sorted(source.data) if key is None else [key]
    return [part for each in chosen for part in (each.encode(), source.data[each])]


def first_missing(view: View, uses: Iterable[Use]) -> str | None:
    """Describes an input without which pods cannot start."""
    for use in uses:
        if use.absence == Absence.BLOCKS and (missing := use.missing_from(view.get(use.input, CONTEXT))):
            return missing
    return None
