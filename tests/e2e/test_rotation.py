"""The rotation of a CA in docs/guides/ca-bundles.md, between a real TLS client and server."""

from collections import Counter

from tests.e2e.authority import authority
from tests.e2e.cluster import eventually
from tests.e2e.installation import HOME
from tests.e2e.workloads import await_baselines, program, revisions, service, workload
from tests.support.workloads import volume
from unstale.local import samples
from unstale.model.kinds import CONFIG_MAP, SECRET

SOURCE = {"bundle.unstale.dev/corp": "true"}


def test_a_rotation_fails_no_request(cluster, standalone, ns, at_home):
    def results():
        return Counter(cluster.kubectl(ns, "logs", "deployment/tally").stdout.split())

    def await_more(result):
        before = results()[result]
        eventually(lambda: results()[result] >= before + 10, f"ten more requests to end in {result}")

    def gate(namespace, source):
        cluster.unstale("check", "--from", source, "-n", namespace, "--strict", "--wait", "5m")

    (old_root, old_issue), (new_root, new_issue) = authority("old"), authority("new")
    at_home("old-root", {"root.pem": old_root}, SOURCE)
    serving = [volume(SECRET, "serving")]
    cluster.apply(
        samples.config_map(ns, "trust", labels={"unstale.dev/inject-bundle": "corp"}),
        samples.secret(ns, "serving", old_issue),
        workload(ns, "server", volumes=serving, container=program("tls_server.py", port=8443)),
        workload(ns, "tally", labels={}, container=program("web.py")),
        service(ns, "server", 8443),
        service(ns, "tally", 8080),
    )
    cluster.steady_pods(ns, 2)
    gate(HOME, "configmap/old-root")
    trusting = [volume(CONFIG_MAP, "trust")]
    cluster.apply(workload(ns, "client", volumes=trusting, container=program("tls_client.py", port=None)))
    await_baselines(cluster, ns)
    await_more("/ok/old")

    at_home("new-root", {"root.pem": new_root}, SOURCE)
    gate(HOME, "configmap/new-root")
    cluster.patch(ns, "secret/serving", {"data": samples.encoded(new_issue)})
    gate(ns, "secret/serving")
    cluster.kubectl(HOME, "delete", "configmap/old-root")
    eventually(
        lambda: old_root not in cluster.get(ns, "configmap/trust")["data"]["ca-bundle.crt"],
        "its removal",
    )
    gate(ns, "configmap/trust")
    await_more("/ok/new")

    assert results().keys() == {"/ok/old", "/ok/new"}, results()
    assert revisions(cluster, ns) == {"client": 3, "server": 2, "tally": 1}
    print(results())

    # The client does notice a failure, and it has really stopped trusting the old root.
    cluster.patch(ns, "secret/serving", {"data": samples.encoded(old_issue)})
    await_more("/failed/SSLCertVerificationError")
