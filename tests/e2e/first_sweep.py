"""Objects that opted in before Unstale could hear of them. No event follows, so only a sweep finds them."""

from tests.e2e.cluster import eventually
from tests.e2e.workloads import await_baselines, await_color, reader, recolor, revisions, settings
from unstale.local import samples
from unstale.local.certificates import make_ca


def existing_estate(cluster, ns, at_home):
    """Returns the root that the bundle has to get."""
    root = make_ca("Root").decode()
    at_home("root", {"root.pem": root}, {"bundle.unstale.dev/corp": "true"})
    trust = samples.config_map(ns, "trust", labels={"unstale.dev/inject-bundle": "corp"})
    cluster.apply(settings(ns), trust, reader(ns, "web"))
    cluster.steady_pods(ns, 1)
    return root


def assert_first_sweep_arrives(cluster, ns, root, seconds=120):
    """The scheduled sweep is ten minutes away, so it cannot stand in for the first."""
    bundle = eventually(lambda: cluster.get(ns, "configmap/trust").get("data"), "the bundle", seconds)
    assert root in bundle["ca-bundle.crt"]
    await_baselines(cluster, ns)
    assert revisions(cluster, ns) == {"web": 1}
    recolor(cluster, ns, "blue")
    await_color(cluster, ns, "blue")
    cluster.unstale("doctor")
