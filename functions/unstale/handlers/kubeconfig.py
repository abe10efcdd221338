"""`kubeconfig`: a ServiceAccount's token Secret, and the kubeconfig made from it, stay whole."""

from datetime import datetime, timedelta
from functools import partial
from typing import Annotated

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from unstale.contract import inputs
from unstale.contract.dependencies import Dependencies, Given, Names, scope_of
from unstale.contract.handler import Handler
from unstale.contract.inputs import CLUSTER_INFRASTRUCTURE, annotation, opted_in, or_none, refusing
from unstale.contract.keys import Keys
from unstale.contract.ledger import Edit, Ledger
from unstale.contract.ownership import name_taken, own_mark
from unstale.contract.plans import NO_TARGET, Own, Patch, Permit, Plan, Put, Refusal, data_fields, orphaned
from unstale.contract.policy import Policy
from unstale.contract.view import CONTEXT, DECLARATION, METADATA, Reader, View
from unstale.formats import kubeconfig
from unstale.formats.kubeconfig import Kubeconfig, TokenClaims, parse_kubeconfig, render_kubeconfig
from unstale.formats.pem import parse_certificates
from unstale.model import marks
from unstale.model.errors import BadValue, Unavailable
from unstale.model.kinds import INFRASTRUCTURE, SECRET, SERVICE_ACCOUNT, TOKEN_REVIEW
from unstale.model.needs import API_ADDRESS, GET, PATCH, READ, Need
from unstale.model.objects import TOKEN_TYPE, Json, KubeObject
from unstale.model.outcomes import Reason
from unstale.model.refs import OBJECT_PATH, Ref, check_name, is_label_value

NAME = "kubeconfig"
KUBECONFIG = marks.PREFIX + NAME
TOKEN_SECRET = marks.PREFIX + "token-secret"
KUBECONFIG_SECRET = marks.PREFIX + "kubeconfig-secret"
SERVER = marks.PREFIX + "server"
CLUSTER_NAME = marks.PREFIX + "cluster-name"
_OPTIONS = (TOKEN_SECRET, KUBECONFIG_SECRET, SERVER, CLUSTER_NAME)
# Set from taking a rejected token out until a token is accepted, so that one fault causes one new token.
REISSUED = marks.PREFIX + "token-reissued"

ACCOUNT_ANNOTATION = "kubernetes.io/service-account.name"
INVALID_SINCE = "kubernetes.io/legacy-token-invalid-since"
ISSUED_KEYS = ("token", "ca.crt", "namespace")
TOKEN_KEYS = (*ISSUED_KEYS, "service-ca.crt")
# The API server compares a token with its own cached copy of the Secret, which takes a moment to follow.
CACHE_LAG = timedelta(seconds=5)

KUBECONFIG_TYPE = "cluster.x-k8s.io/secret"
CLUSTER_LABEL = "cluster.x-k8s.io/cluster-name"
KUBECONFIG_KEY = "value"
# For each adopted Secret, by namespace and name: its account and its UID.
ADOPTIONS = Ledger("kubeconfigs", dict[Annotated[str, msgspec.Meta(pattern=rf"^{OBJECT_PATH}\Z")], str])
# So that no namespace can fill the ledger. Past this, a kubeconfig is ours only while it holds the token.
MAX_ADOPTIONS_PER_NAMESPACE = 50
MAX_ADOPTIONS = 2000


class Declaration(Struct, frozen=True):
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
    keys = Keys(
        opt_in={KUBECONFIG: (SERVICE_ACCOUNT,)},
        annotations=dict.fromkeys(_OPTIONS, (SERVICE_ACCOUNT,)),
        options={KUBECONFIG: _OPTIONS},
        records=(REISSUED,),
    )

    def dependencies(self, ref: Ref, found: KubeObject | None, policy: Policy) -> Dependencies:
        namespace = ref.namespace if (scope := scope_of(ref, policy)) is None else scope
        ours, accounts = Names(SECRET, namespace, f"{marks.MANAGED}={NAME}"), self.keys.opted_in(namespace)
        if scope is not None:
            return Dependencies(writes=(ours, *accounts))
        if ref.kind == SERVICE_ACCOUNT:
            own = _of_account(found, policy) if found and self.keys.has_opt_in(found) else Dependencies()
            return replace(own, neighbours=(Given(ours, lambda each: [each]),))
        if ref.kind != SECRET:
            return Dependencies(writes=(ours, *accounts) if ref == CLUSTER_INFRASTRUCTURE else ())
        # An adopted kubeconfig carries no mark and may be of any type, but it has this key.
        types = (TOKEN_TYPE, KUBECONFIG_TYPE)
        likely = found is None or found.at("type") in types or found.at("data", KUBECONFIG_KEY)
        mark = own_mark(found, NAME)
        return Dependencies((mark.declared_by,) if mark else (), (ref,) if likely or mark else (), accounts)

    def derive(self, view: View, ref: Ref, target: KubeObject | None) -> Plan | None:
        if ref.kind == SERVICE_ACCOUNT:
            if target and (wanted := _declared(view, target)):
                _check_unclaimed(view, wanted)
            return None
        if declared := _claimant(view, ref):
            view.get(declared.account, DECLARATION)
            if ref == declared.token:
                return _derive_token(view, ref, declared.account, target)
            return _derive_kubeconfig(view, declared, target)
        if target is None:
            forget = Edit(ADOPTIONS, lambda entries: {k: v for k, v in entries.items() if k != ref.path})
            return NO_TARGET.adding(edits=[forget])
        if (mark := own_mark(target, NAME)) is None:
            return None
        for account in (each for each in _accounts(view, ref.namespace) if each.ref == mark.declared_by):
            # Raises if it still asks, but in a way that makes no sense.
            _declared(view, account)
        return orphaned(f"{mark.declared_by} no longer asks for it, so it is not kept up")

    def remembered(self, view: Reader) -> list[Ref]:
        return [Ref(SECRET, *path.split("/")) for path in view.ledger(ADOPTIONS)]


def _of_account(account: KubeObject, policy: Policy) -> Dependencies:
    def secrets(infrastructure: KubeObject | None) -> tuple[Ref, ...]:
        declared = or_none(lambda: _declaration(account, infrastructure))
        return (declared.token, declared.kubeconfig) if declared else ()

    usual, namespace = secrets(None), account.ref.namespace
    # The kubeconfig's usual name starts with the cluster's, which only the functions look up.
    named = Names(SECRET, namespace, test=lambda ref: ref in usual or ref.name.endswith("-kubeconfig"))
    written = usual if policy.scope else (Given(CLUSTER_INFRASTRUCTURE, secrets, otherwise=usual),)
    return Dependencies((named, CLUSTER_INFRASTRUCTURE), (account.ref, *written))


def _accounts(view: Reader, namespace: str) -> list[KubeObject]:
    accounts = view.list(SERVICE_ACCOUNT, namespace, KUBECONFIG, role=METADATA)
    return sorted(accounts, key=lambda account: account.seniority)


def _declared(view: Reader, account: KubeObject) -> Declaration | None:
    return _declaration(account, None if view.policy.scope else view.get(CLUSTER_INFRASTRUCTURE, CONTEXT))


def _declaration(account: KubeObject, infrastructure: KubeObject | None) -> Declaration | None:
    if not opted_in(account, KUBECONFIG) or account.terminating:
        return None
    namespace = account.ref.namespace
    with refusing(account.ref):
        usual = str((infrastructure and infrastructure.at("status", "infrastructureName")) or "cluster")
        cluster = annotation(account, CLUSTER_NAME, _check_cluster_name, None) or _check_cluster_name(usual)
        token = annotation(account, TOKEN_SECRET, check_name, f"{account.ref.name}-token")
        config = annotation(account, KUBECONFIG_SECRET, check_name, f"{cluster}-kubeconfig")
        if token == config:
            raise BadValue("the token Secret and the kubeconfig Secret have the same name")
        server = annotation(account, SERVER, kubeconfig.validate_server, None)
        secrets = Ref(SECRET, namespace, token), Ref(SECRET, namespace, config)
        return Declaration(account, *secrets, cluster, server)


def _check_cluster_name(name: str) -> str:
    if not name or not is_label_value(name):
        raise BadValue("a cluster's name must be a valid label value")
    return name


def _claimant(view: View, secret: Ref) -> Declaration | None:
    for account in _accounts(view, secret.namespace):
        declared = or_none(partial(_declared, view, account))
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
    edits = _adoption(existing, account) if existing else []
    if existing and not edits and not _is_ours(view, existing, account):
        remedy = f"it never held this account's token; name another Secret in {KUBECONFIG_SECRET}"
        raise name_taken(ref, remedy)
    token = _own_token(view, source, account) if source else None
    if source and token and _is_accepted(view, source, token) is False:
        token = None
    authority = source.data.get("ca.crt", b"") if source else b""
    value = existing.data.get(KUBECONFIG_KEY, b"") if existing else b""
    held = parse_kubeconfig(value)
    if not token or not or_none(lambda: parse_certificates(authority)):
        # Not raised, since an adoption has to be recorded even now.
        reason = Reason.TOKEN_PENDING if held else Reason.UPSTREAM_BEHIND
        return Plan(None, reason, f"waiting for {declared.token} to be filled", edits=edits)
    servers = [declared.server] if declared.server else _in_cluster_servers(view)
    # Upstream writes the same content in other bytes and under other entry names, and would undo any change.
    content = (token, authority, ref.namespace)
    if not held or held.server not in servers or (held.token, held.ca, held.namespace) != content:
        wanted = Kubeconfig(declared.cluster, servers[0], authority, account.ref.name, token, ref.namespace)
        value = render_kubeconfig(wanted)
    labels = {CLUSTER_LABEL: declared.cluster}
    fields = {"metadata": {"labels": labels}, **data_fields(SECRET, {KUBECONFIG_KEY: value})}
    message = f"the kubeconfig follows {declared.token}"
    if existing:
        change = Put("KubeconfigUpdated", message, fields, Permit.PLATFORM | Permit.ADOPTION, exclusive=True)
        return Plan(change, edits=edits)
    # Once it exists, it goes into the ledger.
    created = Own("KubeconfigUpdated", message, {"type": KUBECONFIG_TYPE, **fields}, Permit.PLATFORM)
    return Plan(created, wake=[ref])


def _in_cluster_servers(view: View) -> list[str]:
    """The address that we write, then the others under which an operator's own client knows this API server."""
    addresses = [] if view.policy.scope else inputs.api_addresses(view)
    hosts = [f"[{host}]" if ":" in host else host for host in (*addresses, "kubernetes.default.svc")]
    servers = [f"https://{host}{port}" for host in hosts for port in (":443", "")]
    infrastructure = None if view.policy.scope else view.get(CLUSTER_INFRASTRUCTURE, CONTEXT)
    internal = infrastructure.at("status", "apiServerInternalURI") if infrastructure else None
    return [*servers, internal] if internal else servers


def _adoption(secret: KubeObject, account: KubeObject) -> list[Edit]:
    """Upstream and `kubectl replace` strip our mark, so the ledger keeps this too, where no tenant can forge it."""

    def adopt(entries: Json) -> Json:
        neighbours = sum(path.startswith(f"{secret.ref.namespace}/") for path in entries)
        room = neighbours < MAX_ADOPTIONS_PER_NAMESPACE and len(entries) < MAX_ADOPTIONS
        record = {secret.ref.path: f"{account.ref.name} {secret.uid}"}
        return entries | record if room or secret.ref.path in entries else entries

    held = kubeconfig.kubeconfig_tokens(secret.data.get(KUBECONFIG_KEY, b""))
    return [Edit(ADOPTIONS, adopt)] if any(_claims_for(account, token) for token in held) else []


def _is_ours(view: View, secret: KubeObject, account: KubeObject) -> bool:
    mark = own_mark(secret, NAME)
    is_marked = mark is not None and mark.declared_by == account.ref
    return is_marked or view.ledger(ADOPTIONS).get(secret.ref.path) == f"{account.ref.name} {secret.uid}"


def _derive_token(view: View, ref: Ref, account: KubeObject, existing: KubeObject | None) -> Plan:
    """Kubernetes issues the token. Unstale only takes out one that is of no use."""
    if existing is None:
        metadata = {"annotations": {ACCOUNT_ANNOTATION: account.ref.name}}
        message = (
            "created empty for Kubernetes to fill. If it was deleted to revoke its token, that token may now be "
            "valid again: to revoke it, delete the ServiceAccount"
        )
        return Plan(Own("TokenSecretCreated", message, {"type": TOKEN_TYPE, "metadata": metadata}))
    if not _is_token_of(existing, account):
        raise name_taken(ref, f"name another Secret in {TOKEN_SECRET}")
    token = _own_token(view, existing, account)
    wrong = [key for key in existing.data if key not in TOKEN_KEYS]
    if existing.data.get("token") and not token:
        wrong.append("token")
    if existing.data.get("namespace") not in (None, b"", ref.namespace.encode()):
        wrong.append("namespace")
    message = f"removed what is not this account's: {', '.join(sorted(wrong))}"
    repair = Patch("TokenSecretRepaired", message, data_fields(SECRET, dict.fromkeys(wrong)), Permit.ADOPTION)
    if not all(existing.data.get(key) for key in ISSUED_KEYS):
        return Plan(repair, Reason.UPSTREAM_BEHIND, "waiting for Kubernetes to fill it")
    return Plan(repair) if wrong or not token else _by_review(view, existing, token)


def _claims_for(account: KubeObject, token: str) -> TokenClaims | None:
    """None unless it was issued to this account. The UID tells it from one of the same name in another cluster."""
    claims, identity = kubeconfig.token_claims(token), (account.ref.namespace, account.ref.name, account.uid)
    return claims if claims and (claims.namespace, claims.account, claims.account_uid) == identity else None


def _is_token_of(secret: KubeObject, account: KubeObject) -> bool:
    return secret.at("type") == TOKEN_TYPE and secret.annotations.get(ACCOUNT_ANNOTATION) == account.ref.name


def _own_token(view: View, secret: KubeObject, account: KubeObject) -> str | None:
    token = secret.data.get("token", b"").decode(errors="replace")
    claims = _claims_for(account, token) if _is_token_of(secret, account) else None
    return token if claims and not (claims.expires and claims.expires <= view.now) else None


def _by_review(view: View, secret: KubeObject, token: str) -> Plan:
    accepted = _is_accepted(view, secret, token)
    if accepted is None:
        message = (
            "its token is this account's; to tell whether it works takes the right to create tokenreviews"
        )
        return Plan(reason=Reason.TOKEN_UNVERIFIED, message=message)
    if accepted:
        fields: Json = {"metadata": {"annotations": {REISSUED: None}}}
        return Plan(Patch("TokenAccepted", "the API server accepts the new token", fields, Permit.ADOPTION))
    fields = {"metadata": {"annotations": {REISSUED: "true"}}, **data_fields(SECRET, {"token": None})}
    message = "removed a token that the API server no longer accepts, so that Kubernetes issues another"
    return Plan(Patch("TokenReissued", message, fields, Permit.ADOPTION))


def _is_accepted(view: View, secret: KubeObject, token: str) -> bool | None:
    """None if we may not ask. Raises Refusal where a new token would be rejected too."""
    if secret.labels.get(INVALID_SINCE):
        cause = f"its label {INVALID_SINCE} makes the API server reject the token; to use it again, remove the label"
        raise Refusal(secret.ref, Reason.TOKEN_REJECTED, cause)
    if secret.terminating:
        cause = "it is being deleted, which ends its token; see to its finalizers"
        raise Refusal(secret.ref, Reason.TOKEN_REJECTED, cause)
    accepted = secret.once("accepted", lambda: view.accepts_token(token))
    if accepted is False and REISSUED in secret.annotations:
        if abs(view.now - datetime.fromisoformat(secret.last_written)) < CACHE_LAG:
            raise Unavailable(f"the API server does not accept the new token of {secret.ref} yet")
        cause = (
            "the API server rejects its token, also after it was issued again. Check that the API server has the "
            "controller manager's signing key, then delete this Secret"
        )
        raise Refusal(secret.ref, Reason.TOKEN_REJECTED, cause)
    return accepted


HANDLER = KubeconfigHandler()
