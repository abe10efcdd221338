"""A bad edit breaks the first stage alone and is undone, and a good one then reaches all."""

import base64
from collections import Counter
from datetime import datetime, timedelta

from tests.e2e.cluster import eventually, ready_since
from tests.e2e.installation import HOME
from tests.e2e.series.voices import GREEN, RED, Voices, tenant_of
from tests.e2e.workloads import (
    MADE_BY_TESTS,
    await_baselines,
    await_color,
    program,
    revisions,
    service,
    workload,
)
from unstale.local import samples
from unstale.model.kinds import SECRET

WEB = "app=web"
# As any server must, it answers until it has been taken out of its Service.
SERVER = program("web.py") | {"lifecycle": {"preStop": {"exec": {"command": ["sleep", "5"]}}}}


class Shops:
    """Five namespaces, each with a server that reads a mirrored Secret, and a client. The first is the first stage."""

    def __init__(self, cluster, names):
        self._cluster, self._names = cluster, names
        offer = {"unstale.dev/to": ",".join(names), "unstale.dev/first": names[0]}
        labels = MADE_BY_TESTS | {"unstale.dev/mirror": "true"}
        cluster.apply(samples.secret(HOME, "shop", {"COLOR": "red"}, labels=labels, annotations=offer))
        for ns in names:
            web = workload(
                ns, "web", env_from=[samples.env_from(SECRET, "shop")], container=SERVER, spec={"replicas": 2}
            )
            cluster.apply(web, service(ns, "web", 8080), tenant_of(ns))
        for ns in names:
            await_baselines(cluster, ns)
            [pod, _] = cluster.steady_pods(ns, 2)
            eventually(
                lambda pod=pod: cluster.inside(pod, "wget", "-qO-", "http://web:8080", check=False).stdout,
                "the Service",
            )
            cluster.apply(workload(ns, "client", labels={}, container=program("web_client.py", port=None)))
        for ns in names:
            cluster.steady_pods(ns, 3)

    def edit(self, color):
        self._cluster.patch(HOME, "secret/shop", {"stringData": {"COLOR": color}})

    def good(self):
        snapshot = self._cluster.get(HOME, "secret/shop.unstale-good") or {}
        return base64.b64decode(snapshot.get("data", {}).get("COLOR", "")).decode()

    def results(self, ns):
        return Counter(self._cluster.kubectl(ns, "logs", "deployment/client").stdout.split())

    def restarts(self):
        return [revisions(self._cluster, ns)["web"] - 1 for ns in self._names]

    def await_delivery(self):
        self._cluster.unstale("check", "--from", "secret/shop", "-n", HOME, "--strict", "--wait", "5m")


def test_a_bad_edit_breaks_the_first_stage_alone(cluster, reporting, receiver, namespaces):
    def colors(ns):
        return {each.color for each in (voices.at_once([ns])[ns] | voices.checks(ns)).values()}

    staging, *others = names = namespaces(5)
    shops, voices = Shops(cluster, names), Voices(cluster, receiver)
    eventually(lambda: shops.good() == "red", "the first snapshot")
    assert cluster.warnings(HOME, "StageFailed", "shop") == []

    shops.edit("fatal")
    [warning, *_] = eventually(
        lambda: cluster.warnings(HOME, "StageFailed", "shop"), "the Warning on the source"
    )
    print(warning["message"])
    assert f"{staging}/web" in warning["message"]
    assert f"unstale undo -n {HOME} secret/shop" in warning["message"]
    for turn in zip(*(cluster.list(ns, "pods", WEB) for ns in others), strict=True):
        for pod in turn:
            cluster.evict(pod)
        for ns in others:
            cluster.steady_pods(ns, 2, WEB)
    # With the kubelet's back-off, this comes after the minute in which a sound stage would have passed.
    eventually(
        lambda: any(
            pod["status"]["containerStatuses"][0]["restartCount"] >= 3
            for pod in cluster.list(staging, "pods", WEB)
        ),
        "a third restart in the first stage",
    )
    for ns in others:
        await_color(cluster, ns, "red", WEB)
    assert colors(staging) == {RED}
    assert shops.results(staging)["failed"] > 0
    assert (shops.restarts(), shops.good()) == ([1, 0, 0, 0, 0], "red")

    print(cluster.unstale("undo", "secret/shop", "-n", HOME, "--yes").stdout)
    shops.await_delivery()
    for ns in names:
        await_color(cluster, ns, "red", WEB)
        eventually(lambda ns=ns: colors(ns) == {GREEN}, f"every voice on {ns} to be green", 60)
    cluster.unstale("check")
    assert shops.restarts() == [2, 0, 0, 0, 0]

    shops.edit("green")
    shops.await_delivery()
    first, *later = (await_color(cluster, ns, "green", WEB) for ns in names)
    began = min(
        datetime.fromisoformat(pod["metadata"]["creationTimestamp"]) for pods in later for pod in pods
    )
    print(f"The others began {began - max(map(ready_since, first))} after the first stage was ready.")
    assert began - max(map(ready_since, first)) >= timedelta(seconds=59)
    eventually(lambda: shops.good() == "green", "the next snapshot")
    assert shops.restarts() == [3, 1, 1, 1, 1]
    results = [shops.results(ns) for ns in names]
    print(*results, sep="\n")
    assert [each.keys() for each in results[1:]] == [{"red", "green"}] * 4
