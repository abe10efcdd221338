"""`kubeconfig`: a ServiceAccount's token Secret, and the kubeconfig made from it, stay whole."""

from unstale.model.reasons import Reason
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Annotated

import msgspec

from unstale.contract.annotations import annotation
from unstale.contract.event_filter import EventFilter, Interest, Names
from unstale.contract.handler import Handler, Subject
from unstale.contract.inputs import CLUSTER_INFRASTRUCTURE, api_addresses, opted_in, or_none, refusing
from unstale.contract.ledger import Ledger
from unstale.contract.ownership import name_taken, own_mark
from unstale.contract.plans import (
    BEHIND,
    Own,
    Permit,
    Plan,
    Put,
    Refusal,
    data_fields,
    orphaned,
)
from unstale.contract.policy import Policy
from unstale.contract.view import CONTEXT, METADATA, Finder, Reader, View
from unstale.formats.kubeconfig import (
    Kubeconfig,
    kubeconfig_tokens,
    parse_kubeconfig,
    render_kubeconfig,
    token_claims,
    validate_server,
)
from unstale.formats.pem import parse_certificates
from unstale.handlers.kubeconfig import tokens
from unstale.handlers.kubeconfig.tokens import TOKEN_SECRET
from unstale.model import marks
from unstale.model.errors import BadValue
from unstale.model.kinds import INFRASTRUCTURE, SECRET, SERVICE_ACCOUNT, TOKEN_REVIEW
from unstale.model.names import OBJECT_PATH, is_label_value
from unstale.model.needs import API_ADDRESS, GET, PATCH, READ, Need
from unstale.model.objects import TOKEN_TYPE, Json, KubeObject
from unstale.model.outcomes import State
from unstale.model.refs import Ref, check_name

NAME = "kubeconfig"
KUBECONFIG = marks.PREFIX + NAME
KUBECONFIG_SECRET = marks.PREFIX + "kubeconfig-secret"
SERVER = marks.PREFIX + "server"
CLUSTER_NAME = marks.PREFIX + "cluster-name"

KUBECONFIG_TYPE = "cluster.x-k8s.io/secret"
CLUSTER_LABEL = "cluster.x-k8s.io/cluster-name"
KUBECONFIG_KEY = "value"
# For each adopted Secret, by namespace and name: its account and its UID.
ADOPTIONS = Ledger("kubeconfigs", dict[Annotated[str, msgspec.Meta(pattern=rf"^{OBJECT_PATH}\Z")], str])
# So that no namespace can fill the ledger. Past this, a kubeconfig is ours only while it holds the token.
MAX_ADOPTIONS_PER_NAMESPACE = 50
MAX_ADOPTIONS = 2000


@dataclass(frozen=True)
class Declaration:
    account: KubeObject
    token: Ref
    kubeconfig: Ref
    cluster: str
    server: str | None


class KubeconfigHandler(Handler):
    name = NAME
    stage = 30
    needs = (
        Need(SERVICE_ACCOUNT, READ),
        Need(SECRET, (*PATCH, "create")),
        Need(INFRASTRUCTURE, GET),
        Need(TOKEN_REVIEW, ("create",), watched=False, essential=False),
        API_ADDRESS,
    )
    opt_in = {KUBECONFIG: (SERVICE_ACCOUNT,)}
    annotations = dict.fromkeys((TOKEN_SECRET, KUBECONFIG_SECRET, SERVER, CLUSTER_NAME), (SERVICE_ACCOUNT,))
    options = {KUBECONFIG: tuple(annotations)}
    records = (tokens.REISSUED,)

    def event_filter(self, policy: Policy) -> EventFilter:
        return EventFilter((SERVICE_ACCOUNT, SECRET), _interest)

    def affected(self, view: Finder, changed: Ref) -> Iterator[Subject]:
        if changed == CLUSTER_INFRASTRUCTURE:
            yield from self.subjects(view, "")
        elif changed.kind == SERVICE_ACCOUNT:
            account = view.get(changed, METADATA)
            if account and KUBECONFIG in account.labels:
                yield from _subjects_of(view, account)
            ours = view.scan([SECRET], changed.namespace, f"{marks.MANAGED}={NAME}", role=METADATA)
            yield from (
                found.ref for found in ours if (mark := own_mark(found, NAME)) and mark.declared_by == changed
            )
        elif changed.kind == SECRET:
            for account in _accounts(view, changed.namespace):
                if changed in (subjects := _subjects_of(view, account)):
                    yield from subjects

    def subjects(self, view: Finder, namespace: str) -> Iterator[Subject]:
        yield from view.scan([SECRET], namespace, f"{marks.MANAGED}={NAME}")
        for account in view.scan([SERVICE_ACCOUNT], namespace, KUBECONFIG, role=METADATA):
            yield from _subjects_of(view, account)
        if not namespace:
            # So that the record of an adopted Secret goes when the Secret does.
            yield from (Ref(SECRET, *path.split("/")) for path in view.ledger(ADOPTIONS))

    def may_write(self, policy: Policy, ref: Ref, found: KubeObject | None) -> bool:
        # An adopted kubeconfig carries no mark and may be of any type, but it has this key.
        likely = found is None or not found.complete or found.at("type") in (TOKEN_TYPE, KUBECONFIG_TYPE)
        return ref.kind == SECRET and (likely or (found is not None and KUBECONFIG_KEY in found.data))

    def derive(self, view: View, ref: Ref, target: KubeObject | None) -> Plan | None:
        if ref.kind == SERVICE_ACCOUNT:
            if target and (wanted := _declaration(view, target)):
                _check_unclaimed(view, wanted)
            return None
        declared = _claimant(view, ref)
        if declared is None:
            if target is None:
                view.ledger(ADOPTIONS, lambda entries: {k: v for k, v in entries.items() if k != ref.path})
            mark = own_mark(target, NAME)
            named = mark.declared_by if mark else None
            for account in (each for each in _accounts(view, ref.namespace) if each.ref == named):
                # Raises if it still asks, but in a way that makes no sense.
                _declaration(view, account)
            return (
                orphaned(f"{mark.declared_by} no longer asks for it, so it is not kept up") if mark else None
            )
        view.declared_by(declared.account)
        if ref == declared.token:
            return tokens.derive(view, ref, declared.account, target)
        return _derive_kubeconfig(view, declared, target)


def _interest(found: KubeObject) -> Interest | None:
    if found.ref.kind != SERVICE_ACCOUNT or KUBECONFIG not in found.labels:
        return None
    named = {found.annotations.get(key, "").strip() for key in (TOKEN_SECRET, KUBECONFIG_SECRET)}
    named.add(f"{found.ref.name}-token")
    # The kubeconfig's usual name starts with the cluster's, which only the functions look up.
    secrets = Names(
        SECRET, found.ref.namespace, test=lambda name: name in named or name.endswith("-kubeconfig")
    )
    return Interest(inputs=(secrets,))


def _accounts(view: Reader, namespace: str) -> list[KubeObject]:
    accounts = view.list(SERVICE_ACCOUNT, namespace, KUBECONFIG, role=METADATA)
    return sorted(accounts, key=lambda account: account.seniority)


def _subjects_of(view: Reader, account: KubeObject) -> list[Ref]:
    declared = or_none(lambda: _declaration(view, account))
    return [account.ref, declared.token, declared.kubeconfig] if declared else [account.ref]


def _declaration(view: Reader, account: KubeObject) -> Declaration | None:
    if not opted_in(account, KUBECONFIG) or account.terminating:
        return None
    namespace = account.ref.namespace
    with refusing(account.ref):
        cluster = annotation(account, CLUSTER_NAME, _check_cluster_name, None) or _cluster_name(view)
        token = annotation(account, TOKEN_SECRET, check_name, f"{account.ref.name}-token")
        kubeconfig = annotation(account, KUBECONFIG_SECRET, check_name, f"{cluster}-kubeconfig")
        if token == kubeconfig:
            raise BadValue("the token Secret and the kubeconfig Secret have the same name")
        server = annotation(account, SERVER, validate_server, None)
        return Declaration(
            account, Ref(SECRET, namespace, token), Ref(SECRET, namespace, kubeconfig), cluster, server
        )


def _check_cluster_name(name: str) -> str:
    if not name or not is_label_value(name):
        raise BadValue("a cluster's name must be a valid label value")
    return name


def _cluster_name(view: Reader) -> str:
    infrastructure = None if view.policy.scope else view.get(CLUSTER_INFRASTRUCTURE, CONTEXT)
    name = infrastructure.at("status", "infrastructureName") if infrastructure else None
    return _check_cluster_name(str(name or "cluster"))


def _claimant(view: View, secret: Ref) -> Declaration | None:
    for account in _accounts(view, secret.namespace):
        declared = or_none(partial(_declaration, view, account))
        if declared and secret in (declared.token, declared.kubeconfig):
            return declared
    return None


def _check_unclaimed(view: View, wanted: Declaration) -> None:
    for secret in (wanted.token, wanted.kubeconfig):
        winner = _claimant(view, secret)
        if winner and winner.account.ref != wanted.account.ref:
            cause = f"the older {winner.account.ref} already asks for {secret}; choose another name"
            raise Refusal(wanted.account.ref, Reason.NAME_TAKEN, cause)


def _derive_kubeconfig(view: View, declared: Declaration, existing: KubeObject | None) -> Plan:
    ref, account = declared.kubeconfig, declared.account
    source = view.get(declared.token)
    if existing and not _is_ours(view, existing, account):
        raise name_taken(
            ref, f"it never held this account's token; name another Secret in {KUBECONFIG_SECRET}"
        )
    token = tokens.working_token(view, source, account) if source else None
    authority = source.data.get("ca.crt", b"") if source else b""
    value = existing.data.get(KUBECONFIG_KEY, b"") if existing else b""
    held = or_none(lambda: parse_kubeconfig(value))
    if not token or not or_none(lambda: parse_certificates(authority)):
        # Not raised, since an adoption has to be recorded even now.
        reason = Reason.TOKEN_PENDING if held else BEHIND
        return Plan(None, State.WAITING, reason, f"waiting for {declared.token} to be filled")
    servers = [declared.server] if declared.server else _in_cluster_servers(view)
    # Upstream writes the same content in other bytes and under other entry names, and would undo any change.
    if (
        not held
        or held.server not in servers
        or (held.token, held.ca, held.namespace) != (token, authority, ref.namespace)
    ):
        value = render_kubeconfig(
            Kubeconfig(declared.cluster, servers[0], authority, account.ref.name, token, ref.namespace)
        )
    fields = {
        "metadata": {"labels": {CLUSTER_LABEL: declared.cluster}},
        **data_fields(SECRET, {KUBECONFIG_KEY: value}),
    }
    message = f"the kubeconfig follows {declared.token}"
    if existing:
        return Plan(
            Put("KubeconfigUpdated", message, fields, Permit.PLATFORM | Permit.ADOPTION, exclusive=True)
        )
    # Once it exists, it goes into the ledger.
    view.wake([ref])
    return Plan(Own("KubeconfigUpdated", message, {"type": KUBECONFIG_TYPE, **fields}, Permit.PLATFORM))


def _in_cluster_servers(view: View) -> list[str]:
    """The address that we write, then the others under which an operator's own client knows this API server."""
    addresses = [] if view.policy.scope else api_addresses(view)
    hosts = [f"[{address}]" if ":" in address else address for address in addresses] + [
        "kubernetes.default.svc"
    ]
    servers = [f"https://{host}{port}" for host in hosts for port in (":443", "")]
    infrastructure = None if view.policy.scope else view.get(CLUSTER_INFRASTRUCTURE, CONTEXT)
    internal = infrastructure.at("status", "apiServerInternalURI") if infrastructure else None
    return [*servers, internal] if internal else servers


def _is_ours(view: View, secret: KubeObject, account: KubeObject) -> bool:
    """Upstream and `kubectl replace` strip our mark, so the ledger keeps this too, where no tenant can forge it."""
    record = f"{account.ref.name} {secret.uid}"
    held = kubeconfig_tokens(secret.data.get(KUBECONFIG_KEY, b""))
    if any(tokens.issued_to(token_claims(token), account) for token in held):
        view.ledger(ADOPTIONS, partial(_adopt, secret.ref, record))
        return True
    mark = own_mark(secret, NAME)
    return (
        bool(mark and mark.declared_by == account.ref)
        or view.ledger(ADOPTIONS).get(secret.ref.path) == record
    )


def _adopt(secret: Ref, record: str, entries: Json) -> Json:
    neighbours = sum(path.startswith(f"{secret.namespace}/") for path in entries)
    room = neighbours < MAX_ADOPTIONS_PER_NAMESPACE and len(entries) < MAX_ADOPTIONS
    return {**entries, secret.path: record} if room or secret.path in entries else entries


HANDLER = KubeconfigHandler()
