"""Which changes `unstale watch` sends for a Derivation."""

import pytest

from unstale.handlers import REGISTRY
from unstale.local.samples import config_map, derivation
from unstale.model.kinds import CONFIG_MAP, DERIVATION, SECRET, SERVICE, Kind
from unstale.model.objects import KubeObject
from unstale.model.refs import Ref
from unstale.source.index import Index

KAFKA = Kind("kafka.strimzi.io", "Kafka", "v1", "kafkas")
INPUTS = {
    "db": {"kind": "ConfigMap", "name": "db"},
    "logins": {"kind": "Secret", "selector": {"matchLabels": {"a": "b"}}},
    "kafka": {"apiVersion": KAFKA.api_version, "kind": "kafka", "name": "main"},
}


@pytest.mark.parametrize(
    ("ref", "is_sent"),
    [
        (Ref(CONFIG_MAP, "shop", "db"), True),
        (Ref(CONFIG_MAP, "shop", "app"), True),
        (Ref(SECRET, "shop", "any"), True),
        (Ref(KAFKA, "shop", "main"), True),
        (Ref(CONFIG_MAP, "shop", "other"), False),
        (Ref(CONFIG_MAP, "other", "db"), False),
        (Ref(SECRET, "other", "any"), False),
        (Ref(KAFKA, "shop", "other"), False),
        (Ref(SERVICE, "shop", "db"), False),
    ],
    ids=str,
)
def test_only_inputs_and_the_target_are_sent(ref, is_sent):
    settings = config_map("home", "unstale", {"input-kinds": f"services, {KAFKA.resource}"})
    index = Index(
        REGISTRY, REGISTRY.read_policy("home", KubeObject(Ref(CONFIG_MAP, "home", "unstale"), settings))
    )
    declared = derivation("shop", "app", INPUTS, {"kind": "ConfigMap"}, {"k": ""})
    index.observe(KubeObject(Ref(DERIVATION, "shop", "app"), declared))
    assert (index.observe(KubeObject(ref, {"metadata": {}}, complete=False)) is not None) == is_sent
