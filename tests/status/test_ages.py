"""Dating the pods of a namespace must not hold all of its inputs."""

from unstale.cluster.client import Cluster
from unstale.local.samples import secret
from unstale.status import ages


def test_inputs_are_read_once_but_only_the_latest_are_kept(admin, world, team, monkeypatch):
    size = 100_000
    monkeypatch.setattr(ages, "KEPT_BYTES", 4 * size)
    inputs = [admin.create(secret(team, f"large-{number}", {"k": "x" * size})) for number in range(6)]
    dating = ages.Ages(Cluster(world.api), strict=False)
    world.api.requests = []
    times = [dating.written(ref) for ref in inputs]
    assert (dating.written(inputs[-1]), len(world.requests)) == (times[-1], 6)
    assert (dating.written(inputs[0]), len(world.requests)) == (times[0], 7)
