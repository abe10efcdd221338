"""The manual's recipes for cert-manager, External Secrets, Flagger and the Secrets Store CSI driver."""

from datetime import UTC, datetime, timedelta

import pytest

from tests.e2e.cluster import eventually, is_leaving
from tests.e2e.workloads import (
    await_baselines,
    await_color,
    await_rollouts,
    checked,
    identities,
    our_events,
    revisions,
    workload,
)
from unstale.local import samples
from unstale.model.kinds import SECRET


def custom(api_version, kind, ns, name, **spec):
    return {
        "apiVersion": api_version,
        "kind": kind,
        "metadata": {"namespace": ns, "name": name},
        "spec": spec,
    }


def secret_reader(ns, *names, **options):
    return workload(ns, "web", env_from=[samples.env_from(SECRET, name) for name in names], **options)


def test_a_renewed_certificate_reaches_its_copy_and_waits_for_the_window(cluster, request, ns, namespaces):
    def issued_for(host):
        template = {"labels": {"unstale.dev/mirror": "true"}, "annotations": {"unstale.dev/to": shop}}
        spec = {"secretName": "tls", "dnsNames": [host], "issuerRef": {"name": "own"}}
        return custom("cert-manager.io/v1", "Certificate", ns, "tls", secretTemplate=template, **spec)

    def server(namespace, **options):
        return workload(
            namespace, "web", volumes=[{"name": "tls", "secret": {"secretName": "tls"}}], **options
        )

    cluster.require("certificates.cert-manager.io")
    request.getfixturevalue("standalone")
    (shop,) = namespaces(1)
    later = datetime.now(UTC) + timedelta(days=3)
    cluster.kubectl("", "annotate", "namespace", shop, f"unstale.dev/accept-from={ns}")
    cluster.apply(custom("cert-manager.io/v1", "Issuer", ns, "own", selfSigned={}), issued_for("a.example"))
    first = eventually(lambda: cluster.get(shop, "secret/tls"), "the copy")
    closed = {"unstale.dev/window": f"{later:%a} 02:00-04:00 Europe/Berlin"}
    cluster.apply(server(ns, annotations=closed), server(shop))
    for each in (ns, shop):
        await_baselines(cluster, each)
        await_rollouts(cluster, each)

    cluster.apply(issued_for("b.example"))
    eventually(lambda: revisions(cluster, shop) == {"web": 2}, "the reader of the copy to restart")
    source, copy = (cluster.get(each, "secret/tls") for each in (ns, shop))
    assert (copy["type"], copy["data"]) == ("kubernetes.io/tls", source["data"])
    assert copy["data"]["tls.crt"] != first["data"]["tls.crt"]
    assert checked(cluster, ns)[1]["web"]["reason"] == "OutsideWindow"
    assert revisions(cluster, ns) == {"web": 1}

    cluster.kubectl(ns, "annotate", "deployment/web", "unstale.dev/window-")
    cluster.unstale("check", "--from", "secret/tls", "-n", ns, "--strict", "--wait", "3m")
    cluster.unstale("replay", "--all")
    assert revisions(cluster, ns) == revisions(cluster, shop) == {"web": 2}
    assert cluster.get(ns, "certificate.cert-manager.io/tls")["status"]["revision"] == 2
    assert not our_events(cluster, ns, "type=Warning") + our_events(cluster, shop, "type=Warning")


def test_a_refresh_restarts_nothing_and_a_rotation_of_two_external_secrets_once(cluster, request, ns):
    group = "external-secrets.io/v1"

    def store(**values):
        data = [{"key": key, "value": value} for key, value in values.items()]
        return custom(group, "SecretStore", ns, "store", provider={"fake": {"data": data}})

    def external(name):
        data = [{"secretKey": name.upper(), "remoteRef": {"key": name}}]
        spec = {"refreshInterval": "2s", "secretStoreRef": {"name": "store"}, "data": data}
        return custom(group, "ExternalSecret", ns, name, **spec)

    def await_refresh(name):
        def refreshed_at():
            return cluster.get(ns, f"externalsecret/{name}")["status"]["refreshTime"]

        before = refreshed_at()
        eventually(lambda: refreshed_at() != before, f"a refresh of {name}")

    cluster.require("externalsecrets.external-secrets.io")
    request.getfixturevalue("standalone")
    cluster.apply(store(color="red", shape="round"), external("color"), external("shape"))
    eventually(lambda: len(cluster.list(ns, "secrets")) == 2, "both Secrets")
    cluster.apply(secret_reader(ns, "color", "shape", annotations={"unstale.dev/settle": "30s"}))
    await_baselines(cluster, ns)
    pods = await_color(cluster, ns, "red")

    await_refresh("color")
    await_refresh("color")
    cluster.unstale("replay", "--all")
    assert checked(cluster, ns, "--strict")[0] == 0
    assert identities(cluster.list(ns, "pods")) == identities(pods)

    cluster.apply(store(color="red", shape="square"))
    eventually(lambda: checked(cluster, ns)[1]["web"]["state"] == "waiting", "the first half to be noticed")
    cluster.apply(store(color="blue", shape="square"))
    (pod,) = await_color(cluster, ns, "blue")
    assert cluster.inside(pod, "sh", "-c", "echo $SHAPE").stdout.strip() == "square"
    cluster.unstale("check", "-n", ns, "--strict", "--wait", "2m")
    assert revisions(cluster, ns) == {"web": 2}


def test_check_waits_until_flagger_has_promoted_a_change(cluster, request, ns):
    def await_phase(phase):
        eventually(lambda: cluster.get(ns, "canary/web").get("status", {}).get("phase") == phase, phase)

    def check(*options):
        return cluster.unstale("check", "--from", "secret/db", "-n", ns, "--strict", *options, check=False)

    cluster.require("canaries.flagger.app")
    request.getfixturevalue("standalone")
    spec = {
        "provider": "kubernetes",
        "targetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"},
        "service": {"port": 8080},
        "analysis": {"interval": "10s", "threshold": 2, "iterations": 1},
    }
    cluster.apply(
        samples.secret(ns, "db", {"COLOR": "red"}),
        secret_reader(ns, "db", labels={}),
        custom("flagger.app/v1beta1", "Canary", ns, "web", **spec),
    )
    await_phase("Initialized")
    cluster.steady_pods(ns, 1)
    assert check().returncode == 0

    cluster.patch(ns, "canary/web", {"spec": {"suspend": True}})
    cluster.patch(ns, "secret/db", {"stringData": {"COLOR": "blue"}})
    held = check()
    assert held.returncode
    assert "Flagger's copy" in held.stdout

    cluster.patch(ns, "canary/web", {"spec": {"suspend": False}})
    promoted = check("--wait", "5m")
    assert promoted.returncode == 0, promoted.stdout
    serving = [pod for pod in cluster.list(ns, "pods", "app=web-primary") if not is_leaving(pod)]
    assert {cluster.inside(pod, "sh", "-c", "echo $COLOR").stdout.strip() for pod in serving} == {"blue"}
    await_phase("Succeeded")
    assert not our_events(cluster, ns, "reason=Restarted")


def test_a_rotation_by_the_csi_driver_restarts_once_and_a_new_pods_own_value_does_not(
    cluster, installation, ns
):
    """The driver's test provider gives each new pod `secret`. While it rotates, a running pod gets `rotated`."""

    def rotate(pod, value):
        url = f"http://{provider['status']['podIP']}:8080/rotation?rotated={value}"
        cluster.inside(pod, "python", "-c", f"import urllib.request as r; r.urlopen({url!r})")

    def synced():
        return cluster.get(ns, "secret/synced")["data"]

    cluster.require("secretproviderclasses.secrets-store.csi.x-k8s.io")
    if not (providers := cluster.list("kube-system", "pods", "app=csi-secrets-store-e2e-provider")):
        pytest.skip("the CSI driver's e2e-provider does not run in kube-system")
    (provider,) = providers
    installation.ensure_standalone_with("secrets-store-csi")
    spec = {
        "provider": "e2e-provider",
        "parameters": {"objects": "array:\n- |\n  objectName: foo\n"},
        "secretObjects": [
            {"secretName": "synced", "type": "Opaque", "data": [{"objectName": "foo", "key": "COLOR"}]}
        ],
    }
    mount = {"driver": "secrets-store.csi.k8s.io", "readOnly": True}
    volume = {"name": "store", "csi": mount | {"volumeAttributes": {"secretProviderClass": "store"}}}
    cluster.apply(
        custom("secrets-store.csi.x-k8s.io/v1", "SecretProviderClass", ns, "store", **spec),
        secret_reader(ns, "synced", volumes=[volume]),
        workload(ns, "switch", labels={}),
    )
    await_baselines(cluster, ns)
    await_color(cluster, ns, "secret", "app=web")
    (switch,) = cluster.steady_pods(ns, 1, "app=switch")
    cluster.unstale("replay", "--all")
    assert revisions(cluster, ns)["web"] == 1

    rotate(switch, "true")
    try:
        eventually(lambda: revisions(cluster, ns)["web"] > 1, "a restart for the rotation")
    finally:
        rotate(switch, "false")
    await_rollouts(cluster, ns)
    eventually(lambda: synced() == samples.encoded({"COLOR": "secret"}), "the new pod's value to be synced")
    cluster.unstale("replay", "--all")
    cluster.unstale("check", "-n", ns, "--wait", "2m")
    assert revisions(cluster, ns)["web"] == 2
