"""The writes of the floor and of the kopf operator: the same fields as Unstale's, of the same sizes."""

from collections.abc import Mapping

from unstale.contract.inputs import BUNDLE_KEY
from unstale.handlers.rollout.keys import INPUTS, INPUTS_ID, RESTARTED_FOR
from unstale.handlers.rollout.record import Record, inputs_id
from unstale.model.digests import digest
from unstale.model.objects import Json

# As Unstale sends them.
PATCH_TYPE = "application/strategic-merge-patch+json"


def input_digests(config_map: str, data: Mapping[str, str]) -> dict[str, str]:
    """As the annotation of a workload that reads the whole ConfigMap has them."""
    return {f"configmap/{config_map}": digest(*(part for item in sorted(data.items()) for part in item))}


def restart_patch(uid: str, inputs: dict[str, str]) -> Json:
    marker = digest(*inputs.values(), length=16)
    record = Record(uid, inputs, marker=marker, restarted=marker)
    return {
        "metadata": {
            "labels": {INPUTS_ID: inputs_id(uid, inputs)},
            "annotations": {INPUTS: record.render()},
        },
        "spec": {"template": {"metadata": {"annotations": {RESTARTED_FOR: marker}}}},
    }


def bundle_patch(data: Mapping[str, str]) -> Json:
    return {"data": {BUNDLE_KEY: data[BUNDLE_KEY]}}
