"""`kubeconfig`, with a stand-in for Kubernetes' token controller."""

import base64
import json
from functools import cache

import yaml

from tests.faults.clusters import parts
from tests.faults.clusters.parts import CAS, VALUES, cas_in, text_in
from tests.support import marks
from tests.support.promise import AS_IT_IS, Broken, Link, Setting
from unstale.local import samples
from unstale.model.kinds import SECRET, SERVICE_ACCOUNT
from unstale.model.refs import Ref

ACCOUNT = Ref(SERVICE_ACCOUNT, "capi", "operator")
TOKEN, KUBECONFIG = Ref(SECRET, "capi", "operator-token"), Ref(SECRET, "capi", "cluster-kubeconfig")


def _token_of(account):
    bound = {"namespace": "capi", "serviceaccount": {"name": account.ref.name, "uid": account.uid}}
    claims = {"sub": f"system:serviceaccount:capi:{account.ref.name}", "kubernetes.io": bound}
    encoded = (
        base64.urlsafe_b64encode(json.dumps(each).encode()) for each in ({"alg": "RS256"}, claims, "signed")
    )
    return ".".join(each.decode().rstrip("=") for each in encoded)


def token_controller(store, admin):
    account, secret = store.get(ACCOUNT), store.get(TOKEN)
    if secret and (not account or secret.annotations.get("uid", account.uid) != account.uid):
        admin.delete(TOKEN)
    elif secret and "token" not in secret.data:
        data = samples.encoded({"token": _token_of(account), "ca.crt": CAS["A"], "namespace": "capi"})
        admin.patch(TOKEN, {"metadata": {"annotations": {"uid": account.uid}}, "data": data})


def _opted_in(store):
    account = store.get(ACCOUNT)
    return account if account and marks.KUBECONFIG in account.labels else None


def _wanted(store):
    account, secret = store.get(ACCOUNT), store.get(TOKEN)
    if not account or text_in(secret, "token") != _token_of(account):
        return AS_IT_IS
    return _token_of(account)[-40:], cas_in(secret, "ca.crt")


@cache
def _credentials(kubeconfig):
    if kubeconfig == "damaged":
        return None
    document = yaml.safe_load(kubeconfig)
    authority = base64.b64decode(document["clusters"][0]["cluster"]["certificate-authority-data"])
    return document["users"][0]["user"]["token"][-40:], parts.ca_names(authority)


def _token_is_whole(store):
    if _opted_in(store) and (_wanted(store) == AS_IT_IS or "stray" in store.get(TOKEN).data):
        raise Broken(f"stale: {TOKEN} is absent, or holds what is not the account's")


def kubeconfig():
    annotations = {marks.SERVER: "https://api.example.test"}
    account = samples.service_account(
        "capi", ACCOUNT.name, labels={marks.KUBECONFIG: "true"}, annotations=annotations
    )
    edits = {
        **{value: parts.put(TOKEN, {"ca.crt": CAS[value]}) for value in VALUES},
        **parts.opting(ACCOUNT, marks.KUBECONFIG),
        "delete": parts.delete(ACCOUNT),
        "create": parts.create(account),
        "revoke": parts.delete(TOKEN),
        "garble": parts.put(TOKEN, {"token": "damaged"}),
        "stray": parts.put(TOKEN, {"stray": "value"}),
        "damage": parts.put(KUBECONFIG, {"value": "damaged"}),
        "remove": parts.delete(KUBECONFIG),
    }
    return Setting(
        [*parts.namespaces("capi"), account],
        [Link(KUBECONFIG, _wanted, lambda found: _credentials(text_in(found)), binding=_opted_in)],
        edits,
        controllers=[token_controller],
        in_the_end=_token_is_whole,
    )


SETTINGS = {"kubeconfig": kubeconfig()}
