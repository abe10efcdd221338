"""Which inputs a workload has, by our rules and by the peers'."""

import pytest

from tests.support.objects import stored
from tests.support.workloads import env_key, volume
from unstale.contract.policy import Policy
from unstale.formats.pod_templates import template_uses
from unstale.handlers import REGISTRY
from unstale.handlers.mirror.declarations import mirror_offer
from unstale.handlers.rollout.compat import rollout_request
from unstale.local.samples import config_map, env_from, namespace, secret, workload
from unstale.model.errors import BadValue
from unstale.model.kinds import CONFIG_MAP, DEPLOYMENT, SECRET
from unstale.model.refs import Ref

COMPAT = Policy("home", compat=REGISTRY.compat)
R, REFLECTOR = "reloader.stakater.com", "reflector.v1.k8s.emberstack.com/"


def mounted(source, *sub_paths):
    mounts = [
        {"name": source["name"], "mountPath": f"/{n}", "subPath": path} for n, path in enumerate(sub_paths)
    ]
    return {"volumes": [source], "containers": [{"name": "main", "volumeMounts": mounts}]}


PROJECTED = {
    "name": "all",
    "projected": {
        "sources": [
            {"secret": {"name": "s"}},
            {"configMap": {"name": "c", "items": [{"key": "k", "path": "p"}]}},
            {"downwardAPI": {}},
        ]
    },
}
NESTED = {
    "name": "v",
    "configMap": {"name": "c", "items": [{"key": "a", "path": "dir/a"}, {"key": "b", "path": "dirt"}]},
}


@pytest.mark.parametrize(
    ("pod", "at_start", "live"),
    [
        (
            {"initContainers": [{"env": [env_key(SECRET, "s", "k"), {"name": "X", "value": "1"}]}]},
            {"secret/s:k"},
            set(),
        ),
        ({"containers": [{"envFrom": [env_from(CONFIG_MAP, "c")]}]}, {"configmap/c"}, set()),
        ({"volumes": [PROJECTED, {"name": "tmp", "emptyDir": {}}]}, set(), {"secret/s", "configmap/c:k"}),
        (mounted(volume(SECRET, "s"), "a", "./b"), {"secret/s:a", "secret/s:b"}, set()),
        (mounted(volume(SECRET, "s"), "a", ""), {"secret/s:a"}, {"secret/s"}),
        (mounted(NESTED, "dir"), {"configmap/c:a"}, set()),
        (
            {
                "containers": [{"envFrom": [env_from(CONFIG_MAP, "../x")]}],
                "imagePullSecrets": [{"name": "p"}],
            },
            set(),
            set(),
        ),
    ],
)
def test_what_a_template_reads(pod, at_start, live):
    uses = template_uses(stored(workload(DEPLOYMENT, "ns", "app", pod=pod)))
    assert {use.name for use in uses if use.only_at_start} == at_start
    assert {use.name for use in uses if not use.only_at_start} == live


@pytest.mark.parametrize(
    ("own", "on_template", "restarts_for"),
    [
        ({f"{R}/auto": "T"}, {}, "c s"),
        ({f"{R}/auto": " true"}, {}, ""),
        ({f"{R}/auto": "true", f"secret.{R}/auto": "false"}, {}, "c s"),
        ({f"secret.{R}/auto": "1"}, {}, "s"),
        ({}, {f"{R}/auto": "true"}, "c s"),
        ({f"secret.{R}/auto": "false"}, {f"{R}/auto": "true"}, "c"),
        ({f"{R}/auto": "false", f"configmap.{R}/reload": "unused"}, {}, "unused"),
        ({f"configmap.{R}/reload": "un|hed"}, {}, "matched unused"),
        ({f"configmap.{R}/reload": "nus, u.used"}, {}, "unused"),
        (
            {f"configmap.{R}/reload": ".*", f"configmaps.exclude.{R}/reload": " c ,match.*"},
            {},
            "matched unused",
        ),
        ({f"{R}/auto": "true"}, {f"secrets.exclude.{R}/reload": "s"}, "c s"),
        ({f"{R}/search": "True"}, {}, ""),
        ({f"deployment.{R}/pause-period": "1m"}, {}, ""),
    ],
)
def test_reloaders_rules(own, on_template, restarts_for):
    body = workload(
        DEPLOYMENT, "ns", "app", annotations=own, env_from=[env_from(CONFIG_MAP, "c"), env_from(SECRET, "s")]
    )
    body["spec"]["template"]["metadata"]["annotations"] = on_template
    request = rollout_request(stored(body), COMPAT)
    objects = [
        stored(secret("ns", "s")),
        *(stored(config_map("ns", name)) for name in ("c", "matched", "unused")),
    ]
    used = {use.input for use in request.uses} if request else set()
    counted = [
        each
        for each in objects
        if request and (each.ref in used or request.names(each.ref)) and request.counts(each)
    ]
    assert " ".join(sorted(each.ref.name for each in counted)) == restarts_for


def test_a_pattern_that_would_backtrack_for_years_just_does_not_match():
    body = workload(DEPLOYMENT, "ns", "app", annotations={f"secret.{R}/reload": "(a+)+b"})
    assert not rollout_request(stored(body), COMPAT).names(Ref(SECRET, "ns", "a" * 250))


@pytest.mark.parametrize(
    ("settings", "copied_to"),
    [
        ({}, "dev dev-1 prod"),
        ({"allowed-namespaces": "dev|dev-1"}, "dev"),
        ({"allowed-namespaces": " dev-1 , ,dev-*"}, "dev dev-1"),
        ({"allowed-namespaces": ","}, ""),
        ({"allowed-namespaces": "dev", "allowed-namespaces-selector": "tier=gold"}, "dev prod"),
        ({"allowed-namespaces": "dev.*", "auto-namespaces": "dev-1,prod"}, "dev-1"),
        ({"auto-enabled": "1"}, ""),
    ],
)
def test_reflectors_rules(settings, copied_to):
    said = {"allowed": " TRUE ", "auto-enabled": "true"} | settings
    offer = mirror_offer(
        stored(secret("ns", "s", annotations={f"{REFLECTOR}reflection-{k}": v for k, v in said.items()})),
        COMPAT,
    )
    namespaces = [namespace("dev"), namespace("dev-1"), namespace("prod", labels={"tier": "gold"})]
    assert (
        " ".join(each["metadata"]["name"] for each in namespaces if offer.pushes_to(stored(each)))
        == copied_to
    )


def test_a_null_in_a_template_is_read_as_empty():
    nulls = dict.fromkeys(("env", "volumeMounts"))
    pod = {
        "initContainers": None,
        "containers": [
            nulls | {"envFrom": [{"secretRef": None, "configMapRef": {"name": "c", "optional": None}}]}
        ],
        "volumes": [
            {"name": "v", "projected": {"sources": None}, "secret": {"secretName": "s", "items": None}}
        ],
    }
    uses = template_uses(stored(workload(DEPLOYMENT, "ns", "app", pod=pod)))
    assert [use.name for use in uses] == ["configmap/c", "secret/s"]


@pytest.mark.parametrize(
    ("pod", "field"),
    [
        ({"containers": "hidden"}, "containers"),
        ({"containers": [None]}, "containers[0]"),
        (
            {"containers": [{"envFrom": [{"secretRef": {"name": 5}}]}]},
            "containers[0].envFrom[0].secretRef.name",
        ),
        ({"volumes": [{"secret": {"optional": "hidden"}}]}, "volumes[0].secret.optional"),
        ({"volumes": [{"configMap": {"items": [{"key": ""}]}}]}, "volumes[0].configMap.items[0].key"),
        (
            {"volumes": [{}, {"csi": {"volumeAttributes": {"a": "b", "c": None, "d.e": ["hidden"]}}}]},
            "volumes[1].csi.volumeAttributes['d.e']",
        ),
    ],
)
def test_a_malformed_template_is_refused_by_its_field_and_no_value_is_quoted(pod, field):
    with pytest.raises(BadValue) as refusal:
        template_uses(stored(workload(DEPLOYMENT, "ns", "app", pod=pod)))
    assert str(refusal.value).startswith(f"spec.template.spec.{field}: expected ")
    assert "hidden" not in str(refusal.value)


def test_an_annotation_of_the_template_that_is_not_text_is_named():
    manifest = workload(DEPLOYMENT, "ns", "app")
    manifest["spec"]["template"]["metadata"]["annotations"] = {"a": "b", "prometheus.io/scrape": True}
    with pytest.raises(BadValue, match=r"^spec.template.metadata.annotations\['prometheus.io/scrape'\]: "):
        template_uses(stored(manifest))
