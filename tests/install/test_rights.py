"""The shipped roles grant what the functions declare: no less, and no more."""

import pytest

from tests.install.layouts import read, rights, without_covered
from tests.support.install import OPTIONAL, RIGHTS_ONLY, build
from unstale.handlers import REGISTRY
from unstale.local.accounts import (
    FUNCTIONS_ACCOUNT,
    WATCH_ACCOUNT,
    granted_in,
    granted_rules,
    rbac_from_needs,
)
from unstale.model import kinds
from unstale.model.marks import DEFAULT_HOME
from unstale.model.needs import ENGINE_NEEDS, HOME

FILES_OF = {
    "rollout": ["rollout"],
    "trust": ["inject"],
    "proxy": ["inject", "api-address"],
    "mirror": ["mirror"],
    "kubeconfig": ["kubeconfig", "api-address"],
    "hosted-trust": [],
    "derivation": [],
}


def rights_for(needs):
    return without_covered(
        {
            (granted_in(need).replace(HOME, DEFAULT_HOME), need.kind.group, need.resource, need.name, verb)
            for need in needs
            for verb in need.verbs
        }
    )


def everything(besides=RIGHTS_ONLY):
    return build("knative/rbac", *(f"knative/components/{name}" for name in (*OPTIONAL, *besides)))


def test_the_functions_have_exactly_what_they_need():
    assert rights(everything(), FUNCTIONS_ACCOUNT) == rights_for(REGISTRY.needs())


def test_the_source_reads_exactly_the_watched_kinds():
    assert rights(everything(), WATCH_ACCOUNT) == {
        ("", kind.group, kind.plural, "", verb)
        for kind in REGISTRY.watched_kinds()
        for verb in ("get", "list", "watch")
    }


@pytest.mark.parametrize("account", [FUNCTIONS_ACCOUNT, WATCH_ACCOUNT])
def test_the_demo_has_the_rights_of_an_installation(account):
    assert rights(list(rbac_from_needs()), account) == rights(everything(), account)


def test_nobody_else_is_given_anything_but_the_time_of_the_last_sweep_and_the_pause():
    objects = everything()
    [public] = [
        each for each in objects if any(who["kind"] != "ServiceAccount" for who in each.get("subjects", ()))
    ]
    [[rule, own_namespace]] = [
        each["rules"]
        for each in objects
        if (each["kind"], each["metadata"]["name"]) == ("Role", public["roleRef"]["name"])
    ]
    assert (rule["resourceNames"], rule["verbs"]) == (["unstale-ledger-heartbeat"], ["get"])
    assert own_namespace == {"apiGroups": [""], "resources": ["namespaces"], "verbs": ["get"]}
    subjects = {(who["kind"], who["namespace"], who["name"]) for who, _, _ in granted_rules(objects)}
    assert subjects == {("ServiceAccount", DEFAULT_HOME, name) for name in (FUNCTIONS_ACCOUNT, WATCH_ACCOUNT)}


def test_without_components_nothing_optional_is_granted():
    usual = [
        need
        for need in REGISTRY.needs()
        if not need.component
        and not (need.kind.optional and (need.essential or need.kind in kinds.WORKLOAD_KINDS))
    ]
    assert rights(build("knative/rbac"), FUNCTIONS_ACCOUNT) == rights_for(usual)


@pytest.mark.parametrize("function", REGISTRY.names)
def test_the_files_of_one_function_are_enough_for_it_alone(function):
    files = [f"knative/rbac/{name}.yaml" for name in ("engine", *FILES_OF[function])]
    if function == "hosted-trust":
        files += [f"knative/components/{name}/rbac.yaml" for name in ("hypershift", function)]
    if function == "derivation":
        files.append("knative/components/crds/derivations.yaml")
    granted = rights(read(*files), FUNCTIONS_ACCOUNT)
    usual = [
        need
        for need in (*ENGINE_NEEDS, *REGISTRY[function].needs)
        if not need.kind.optional and need.component in ("", function)
    ]
    assert {right for right in granted if right[1] in ("", "apps")} == rights_for(usual)


def test_the_namespaced_mode_has_the_namespaced_part_of_every_need_and_only_roles():
    objects = build("knative/rbac", "knative/components/proxy-crd", "knative/components/namespaced")
    assert {each["kind"] for each in objects} == {"ServiceAccount", "Role", "RoleBinding", "ConfigMap"}
    assert {each["metadata"]["namespace"] for each in objects} == {DEFAULT_HOME}
    namespaced = {
        (kind.group, kind.plural)
        for kind in (*kinds.KINDS, kinds.EVENT, kinds.POD, kinds.FRESHNESS_REPORT)
        if kind.namespaced
    }
    elsewhere = {("", "namespaces", "", "get"), ("", "services", "kubernetes", "get")}
    for account, besides in ((FUNCTIONS_ACCOUNT, elsewhere), (WATCH_ACCOUNT, set())):
        wanted = {
            right[1:]
            for right in rights(everything(besides=()), account)
            if (right[1], right[2].partition("/")[0]) in namespaced
        }
        assert {right[1:] for right in rights(objects, account)} == wanted | besides
