"""Counting the rollouts of a Deployment. Without a kubelet, a new ReplicaSet is the proof of one."""

from collections.abc import Iterator
from contextlib import contextmanager

from unstale.handlers.rollout.keys import INPUTS, ROLLOUT
from unstale.local import samples
from unstale.local.stage import Stage
from unstale.local.waiting import wait_for
from unstale.model.kinds import DEPLOYMENT, REPLICA_SET
from unstale.model.objects import Json
from unstale.model.refs import Ref


def deploy(stage: Stage, deployment: Ref, environment: Ref, spec: Json | None = None) -> None:
    stage.given(f"{deployment} is labelled {ROLLOUT} and loads {environment.name} with envFrom")
    stage.admin.apply(
        samples.workload(
            DEPLOYMENT,
            deployment.namespace,
            deployment.name,
            env_from=[samples.env_from(environment.kind, environment.name)],
            spec=spec,
            labels={ROLLOUT: "true"},
        )
    )
    stage.expect(
        "its inputs are recorded, without a restart",
        lambda: INPUTS in stage.read(deployment).annotations and _replica_sets(stage, deployment) == 1,
    )


@contextmanager
def exactly_one_rollout(stage: Stage, deployment: Ref, environment: Ref) -> Iterator[None]:
    before = _replica_sets(stage, deployment)
    yield
    stage.expect(
        f"{deployment.name} rolls out a new ReplicaSet", lambda: _replica_sets(stage, deployment) > before
    )
    template = stage.read(deployment).at("spec", "template")
    stage.edit("send the event three more times, then sweep")
    for _ in range(3):
        stage.reconcile(environment)
    stage.sweep()
    wait_for(lambda: _controller_caught_up(stage, deployment), "the Deployment controller")
    same_template = stage.read(deployment).at("spec", "template") == template
    stage.check(
        "there was exactly one rollout", same_template and _replica_sets(stage, deployment) == before + 1
    )


def _replica_sets(stage: Stage, deployment: Ref) -> int:
    return len(stage.admin.list(REPLICA_SET, deployment.namespace, f"app={deployment.name}"))


def _controller_caught_up(stage: Stage, deployment: Ref) -> bool:
    now = stage.read(deployment)
    return bool(now.at("status", "observedGeneration") == now.at("metadata", "generation"))
