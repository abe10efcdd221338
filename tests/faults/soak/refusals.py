"""The API server itself refuses: RBAC, a quota, an admission policy. Each ends only once its lifting shows."""

from contextlib import contextmanager

from tests.faults.soak import rivals
from tests.faults.soak.api_proxy import FORBIDDEN, NOT_ADMITTED, OVER_QUOTA
from tests.faults.soak.editing import patch
from unstale.cluster.client import collection_path
from unstale.local import samples
from unstale.local.accounts import FUNCTIONS_ACCOUNT, rbac_from_needs
from unstale.local.waiting import wait_for
from unstale.model.kinds import CONFIG_MAP, DEPLOYMENT, MACHINE_CONFIG, SECRET
from unstale.model.marks import DEFAULT_HOME

_DRY_RUN = {"dryRun": "All"}
_ADMISSION = "admissionregistration.k8s.io/v1"


@contextmanager
def permission_withdrawn(rig):
    """For one kind: the right to write it, or to read it too."""
    kind = rig.random.choice([CONFIG_MAP, SECRET, DEPLOYMENT, MACHINE_CONFIG])
    kept = rig.random.choice([["get", "list"], ["watch"]])
    role = next(each for each in rbac_from_needs() if each["kind"] == "ClusterRole")
    rules = [rule | {"verbs": kept} if kind.plural in rule["resources"] else rule for rule in role["rules"]]
    rig.admin.apply(role | {"rules": rules})
    with rig.api.injecting(FORBIDDEN, 1):
        yield
    rig.admin.apply(role)
    review = {
        "user": f"system:serviceaccount:{DEFAULT_HOME}:{FUNCTIONS_ACCOUNT}",
        "resourceAttributes": {"group": kind.group, "resource": kind.plural, "verb": "patch"},
    }
    path, api = "/apis/authorization.k8s.io/v1/subjectaccessreviews", rig.plane.cluster.api
    wait_for(lambda: api.request("POST", path, body={"spec": review}).body["status"]["allowed"], "the right")


@contextmanager
def quota_exhausted(rig):
    """A deleted copy cannot be made again."""
    copy = rig.random.choice(_copies(rig, SECRET))
    namespace = copy.ref.namespace

    def allow(count):
        quota = {"metadata": {"namespace": namespace, "name": "soak"}, "spec": {"hard": {"secrets": count}}}
        rig.admin.apply({"apiVersion": "v1", "kind": "ResourceQuota", **quota})

    def has_room():
        path, probe = collection_path(SECRET, namespace), samples.secret(namespace, "probe")
        return rig.plane.cluster.api.request("POST", path, _DRY_RUN, probe, expect=(403, 409)).code < 300

    allow("0")
    wait_for(lambda: not has_room(), "the quota to hold")
    with rig.api.injecting(OVER_QUOTA, 1):
        yield lambda: rivals.delete(rig, copy, rig.history.versions[copy.ref][-1])
    allow("1000")
    wait_for(has_room, "the quota to be raised")


@contextmanager
def admission_refusing(rig):
    """One copy cannot be updated."""
    ref = rig.random.choice(_copies(rig, CONFIG_MAP)).ref
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["UPDATE"], "resources": ["configmaps"]}
    policy = {
        "matchConstraints": {"resourceRules": [rule | {"resourceNames": [ref.name]}]},
        "validations": [{"expression": f"object.metadata.namespace != '{ref.namespace}'"}],
    }
    binding = {"policyName": "soak", "validationActions": ["Deny"]}
    made = [
        rig.admin.apply({"apiVersion": _ADMISSION, "kind": kind, "metadata": {"name": "soak"}, "spec": spec})
        for kind, spec in (
            ("ValidatingAdmissionPolicy", policy),
            ("ValidatingAdmissionPolicyBinding", binding),
        )
    ]
    with rig.api.injecting(NOT_ADMITTED, 1):
        yield
    for each in reversed(made):
        rig.admin.delete(each)
    probe = {"data": {"probe": ""}}
    wait_for(lambda: patch(rig.admin, ref, probe, _DRY_RUN, (404, 422)).code != 422, "the policy to go")


def _copies(rig, kind):
    return [each for each in rig.estate.targets if each.ref.kind == kind and each.ref.name.startswith("for-")]
