"""Which changes are sent, and with which hints."""

import pytest

from tests.support import marks
from unstale.contract.handler import Handler
from unstale.contract.keys import Keys
from unstale.contract.registry import Registry
from unstale.handlers import REGISTRY
from unstale.local import samples
from unstale.local.samples import config_map, env_from, secret, service_account
from unstale.model import kinds
from unstale.model.hints import MAX_HINTS
from unstale.model.kinds import CONFIG_MAP, DEPLOYMENT, SECRET, kind_of
from unstale.model.needs import READ, Need
from unstale.model.objects import KubeObject
from unstale.model.refs import Ref
from unstale.source.index import Index

HOME, ON = "home", {marks.ROLLOUT: "true"}
RELOADER = {"reloader.stakater.com/auto": "true"}
REFLECTOR = "reflector.v1.k8s.emberstack.com/"
ALL_PEERS = {"compat": "all"}
SETTINGS = config_map("shop", "settings")


def seen(body):
    metadata = {"uid": "1", "resourceVersion": "1", **body["metadata"]}
    ref = Ref(kind_of(body["apiVersion"], body["kind"]), metadata.get("namespace", ""), metadata["name"])
    return KubeObject(ref, body | {"metadata": metadata})


def web(name="web", reads="settings", **options):
    return samples.workload(DEPLOYMENT, "shop", name, env_from=[env_from(CONFIG_MAP, reads)], **options)


def index_of(*objects, policy=None, registry=REGISTRY):
    index = Index(registry, registry.read_policy(HOME, seen(config_map(HOME, "unstale", policy))))
    for each in objects:
        index.observe(seen(each))
    return index


def looks(index, body, **options):
    """None if no event is sent. Otherwise the names that each function is to look at."""
    hints = index.observe(seen(body), **options)
    return hints and {name: {ref.name for ref in refs} for name, refs in hints.look_at.items() if refs}


def searching(index, namespace):
    """The functions that the event about this Namespace leaves to search."""
    return set(REGISTRY.names) - index.observe(seen(samples.namespace(namespace))).look_at.keys()


@pytest.mark.parametrize("policy", [None, ALL_PEERS])
@pytest.mark.parametrize(
    "unused",
    [
        config_map("kube-system", "cluster-autoscaler-status"),
        config_map("other", "settings"),
        config_map(HOME, "unstale-ledger-sweep", labels={marks.MANAGED: "ledger"}),
        secret("shop", "sh.helm.release.v1.web.v2", labels={"owner": "helm"}),
        secret("shop", "settings"),
        service_account("shop", "default"),
        web("bystander"),
        config_map("shop", "of-the-bystander"),
    ],
    ids=lambda each: each["metadata"]["name"],
)
def test_what_nothing_uses_is_not_sent(unused, policy):
    source = secret(HOME, "pull", labels={marks.MIRROR: "true"}, annotations={marks.TO: "*"})
    index = index_of(web(labels=ON), web("other", "of-the-bystander"), source, policy=policy)
    assert [looks(index, unused), looks(index, unused, deleted=True)] == [None, None]


def test_the_scaling_of_a_restarted_knative_service_is_not_sent():
    """Knative copies the annotations of the template onto the Deployment of each Revision."""
    deployment = web("shop-00002-deployment", annotations={marks.RESTARTED_FOR: "1-9ab7f458b78c8584"})
    revision = {"apiVersion": "serving.knative.dev/v1", "kind": "Revision", "name": "shop-00002"}
    deployment["metadata"]["ownerReferences"] = [revision | {"controller": True}]
    assert looks(index_of(samples.namespace("shop", labels=ON)), deployment) is None


def on_the_template(workload, annotations):
    workload["spec"]["template"]["metadata"]["annotations"] = annotations
    return workload


@pytest.mark.parametrize(
    ("objects", "policy"),
    [
        ([web(labels=ON)], None),
        ([web(reads="other", labels=ON, annotations={marks.ALSO: "cm/settings"})], None),
        ([web(annotations=RELOADER)], ALL_PEERS),
        ([on_the_template(web(), RELOADER)], ALL_PEERS),
        ([web(reads="other", annotations={"configmap.reloader.stakater.com/reload": "set.*"})], ALL_PEERS),
        ([web(annotations={"wave.pusher.com/update-on-config-change": "true"})], ALL_PEERS),
        ([web(), samples.namespace("shop", labels=ON)], None),
        ([web()], {"rollout-namespaces": "s*"}),
        ([web()], {"only-namespaces": "shop"}),
    ],
)
def test_each_way_of_opting_in_makes_a_workload_the_hint_of_its_input(objects, policy):
    index = index_of(*objects, policy=policy)
    assert looks(index, SETTINGS) == looks(index, objects[0]) == {"rollout": {"web"}}


def test_a_namespace_that_opts_out_takes_its_workloads_along():
    index = index_of(web(), samples.namespace("shop", labels=ON))
    assert searching(index, "shop") == {"rollout"}
    assert looks(index, SETTINGS) is None


MIRRORED = secret(
    HOME,
    "pull",
    labels={marks.MIRROR: "true"},
    annotations={marks.TO: "*", marks.AS: "copy", "unstale.dev/pull-secret-for": "default"},
)
ACCOUNT = service_account("shop", "capi", labels={marks.KUBECONFIG: "true"})
HOSTED = samples.build(
    kinds.HOSTED_CLUSTER,
    "shop",
    "one",
    labels={marks.HOSTED_TRUST: "true"},
    spec={"additionalTrustBundle": {"name": "settings"}},
)


@pytest.mark.parametrize(
    ("holder", "changed", "expected"),
    [
        (MIRRORED, secret("shop", "copy"), {"mirror": {"copy"}}),
        (MIRRORED, service_account("shop", "default"), {"mirror": {"default"}}),
        (
            config_map("a", "b", annotations={f"{REFLECTOR}reflects": "shop/settings"}),
            SETTINGS,
            {"mirror": {"b"}},
        ),
        (ACCOUNT, secret("shop", "capi-token"), {"kubeconfig": {"capi"}}),
        (ACCOUNT, secret("shop", "east-x7-kubeconfig"), {"kubeconfig": {"capi"}}),
        (HOSTED, SETTINGS, {"hosted-trust": {"one"}}),
    ],
)
def test_what_is_named_matters_for_as_long_as_it_is(holder, changed, expected):
    index = index_of(holder, policy=ALL_PEERS)
    assert looks(index, changed) == expected
    assert looks(index, holder, deleted=True)
    assert (looks(index, changed), index.size) == (None, 0)


@pytest.mark.parametrize(
    ("function", "label"),
    [
        ("trust", f"{marks.BUNDLE_SOURCE_PREFIX}corp"),
        ("trust", marks.INJECT_TRUSTED_CA),
        ("proxy", marks.INJECT_PROXY),
    ],
)
def test_the_change_that_ends_an_objects_part_is_the_last_that_is_sent(function, label):
    index = index_of(config_map("shop", "settings", labels={label: "true"}))
    assert [looks(index, SETTINGS), looks(index, SETTINGS)] == [{function: {"settings"}}, None]


def test_a_mistyped_key_is_sent_for_its_warning():
    assert looks(index_of(), config_map("shop", "a", labels={"unstale.dev/miror": "true"})) == {}


def test_many_readers_are_left_to_a_search():
    readers = [web(f"web-{number}", labels=ON) for number in range(MAX_HINTS + 1)]
    assert len(looks(index_of(*readers[1:]), SETTINGS)["rollout"]) == MAX_HINTS
    hints = index_of(*readers).observe(seen(SETTINGS))
    assert (set(REGISTRY.names) - set(hints.look_at), hints.complete) == ({"rollout"}, False)


def test_a_copy_that_has_stopped_being_a_source_leads_to_its_own_copies():
    middle = config_map("shop", "settings", annotations={marks.ACCEPT_FROM: "home/settings"})
    last = config_map("other", "settings", annotations={marks.ACCEPT_FROM: "shop/settings"})
    assert looks(index_of(), middle) == {"mirror": {"settings"}}
    assert index_of(last).observe(seen(middle)).refs == {seen(middle).ref, seen(last).ref}


def test_a_status_is_sent_only_if_it_is_waited_for():
    plain, due = web(labels=ON), web("due", labels=ON, annotations={marks.DUE: "any"})
    first, second = (
        web("first", labels=ON),
        web("second", labels=ON, annotations={"unstale.dev/after": "deploy/first"}),
    )
    index = index_of(plain, due, first, second)
    sent = [
        index.observe(seen(each | {"status": {"observedGeneration": 1}}), status_only=True)
        for each in (plain, due, first)
    ]
    assert [each and {ref.name for ref in each.refs} for each in sent] == [None, {"due"}, {"second"}]


class Undeclared(Handler):
    name, needs, keys = "small", (Need(SECRET, READ),), Keys(opt_in={"unstale.dev/small": (SECRET,)})

    def derive(self, view, ref, target):
        return None


class Faulty(Undeclared):
    def dependencies(self, ref, found, policy):
        return found.body["no such field"]


@pytest.mark.parametrize("handler", [Undeclared(), Faulty()])
def test_in_doubt_a_target_hears_of_every_change_to_its_kinds_in_its_namespace(handler):
    index = index_of(
        secret("shop", "own", labels={"unstale.dev/small": "true"}), registry=Registry([handler])
    )
    assert "own" in looks(index, secret("shop", "any"))["small"]


def test_other_labels_beside_a_bundles_sources_concern_no_target():
    source = config_map(HOME, "root", labels={f"{marks.BUNDLE_SOURCE_PREFIX}corp": "true"})
    index = index_of(config_map("shop", "trust", labels={marks.INJECT_BUNDLE: "corp"}), source)
    assert looks(index, config_map(HOME, "other", labels={"a": "b"})) is None
    assert "trust" in looks(index, config_map(HOME, "root"))["trust"]


@pytest.mark.parametrize(
    ("taking_part", "namespace", "functions"),
    [
        (web(), "shop", {"rollout"}),
        (web(labels=ON), "other", set()),
        (web(labels=ON), HOME, set(REGISTRY.names)),
        (MIRRORED, "other", {"mirror"}),
        (ACCOUNT, "shop", {"kubeconfig"}),
        (HOSTED, "shop", {"hosted-trust"}),
        (config_map("shop", "ca", labels={marks.INJECT_TRUSTED_CA: "true"}), "openshift-config", {"trust"}),
        (config_map("shop", "ca", labels={marks.INJECT_TRUSTED_CA: "true"}), "other", set()),
        (config_map("shop", "env", labels={marks.INJECT_PROXY: "true"}), "kube-system", {"proxy"}),
    ],
)
def test_a_namespace_is_searched_by_the_functions_that_could_find_something(
    taking_part, namespace, functions
):
    index = index_of(taking_part)
    assert searching(index, namespace) == functions
    index.observe(seen(taking_part), deleted=True)
    assert searching(index, namespace) == searching(index_of(), namespace)
