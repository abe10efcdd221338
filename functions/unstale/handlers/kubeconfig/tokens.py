"""An account's token Secret. Kubernetes issues the token; Unstale only takes out one that is of no use."""

from datetime import datetime, timedelta

from unstale.contract.ownership import name_taken
from unstale.contract.plans import Own, Patch, Permit, Plan, Refusal, data_fields
from unstale.contract.view import View
from unstale.formats.kubeconfig import TokenClaims, token_claims
from unstale.model import marks
from unstale.model.errors import Unavailable
from unstale.model.kinds import SECRET
from unstale.model.objects import TOKEN_TYPE, Json, KubeObject
from unstale.model.outcomes import Reason
from unstale.model.refs import Ref

TOKEN_SECRET = marks.PREFIX + "token-secret"
# Set from taking a rejected token out until a token is accepted, so that one fault causes one new token.
REISSUED = marks.PREFIX + "token-reissued"

ACCOUNT_ANNOTATION = "kubernetes.io/service-account.name"
INVALID_SINCE = "kubernetes.io/legacy-token-invalid-since"
ISSUED_KEYS = ("token", "ca.crt", "namespace")
TOKEN_KEYS = (*ISSUED_KEYS, "service-ca.crt")
# The API server compares a token with its own cached copy of the Secret, which takes a moment to follow.
CACHE_LAG = timedelta(seconds=5)


def derive(view: View, ref: Ref, account: KubeObject, existing: KubeObject | None) -> Plan:
    if existing is None:
        metadata = {"annotations": {ACCOUNT_ANNOTATION: account.ref.name}}
        message = (
            "created empty for Kubernetes to fill. If it was deleted to revoke its token, that token may now be "
            "valid again: to revoke it, delete the ServiceAccount"
        )
        return Plan(Own("TokenSecretCreated", message, {"type": TOKEN_TYPE, "metadata": metadata}))
    if not _is_token_of(existing, account):
        raise name_taken(ref, f"name another Secret in {TOKEN_SECRET}")
    token, wrong = (
        _own_token(view, existing, account),
        [key for key in existing.data if key not in TOKEN_KEYS],
    )
    if existing.data.get("token") and not token:
        wrong.append("token")
    if existing.data.get("namespace") not in (None, b"", ref.namespace.encode()):
        wrong.append("namespace")
    message = f"removed what is not this account's: {', '.join(sorted(wrong))}"
    repair = Patch("TokenSecretRepaired", message, data_fields(SECRET, dict.fromkeys(wrong)), Permit.ADOPTION)
    if not all(existing.data.get(key) for key in ISSUED_KEYS):
        return Plan(repair, Reason.UPSTREAM_BEHIND, "waiting for Kubernetes to fill it")
    return Plan(repair) if wrong or not token else _by_review(view, existing, token)


def working_token(view: View, secret: KubeObject, account: KubeObject) -> str | None:
    """None while a token is yet to be issued. Raises Refusal if none that works is coming."""
    token = _own_token(view, secret, account) if _is_token_of(secret, account) else None
    return token if token and _is_accepted(view, secret, token) is not False else None


def issued_to(claims: TokenClaims | None, account: KubeObject) -> bool:
    """The UID tells this account from one of the same name in another cluster."""
    identity = (account.ref.namespace, account.ref.name, account.uid)
    return claims is not None and (claims.namespace, claims.account, claims.account_uid) == identity


def _is_token_of(secret: KubeObject, account: KubeObject) -> bool:
    return secret.at("type") == TOKEN_TYPE and secret.annotations.get(ACCOUNT_ANNOTATION) == account.ref.name


def _own_token(view: View, secret: KubeObject, account: KubeObject) -> str | None:
    token = secret.data.get("token", b"").decode(errors="replace")
    claims = token_claims(token)
    expired = claims is not None and claims.expires is not None and claims.expires <= view.now
    return token if issued_to(claims, account) and not expired else None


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
        raise Refusal(
            secret.ref,
            Reason.TOKEN_REJECTED,
            "it is being deleted, which ends its token; see to its finalizers",
        )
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
