"""What the scenarios of Argo Events and of Knative's ApiServerSource have in common."""

import json
from contextlib import contextmanager

import yaml

from tests.e2e.cluster import eventually
from tests.e2e.installation import HOME, ROOT, split_image
from unstale.local.certificates import make_ca

# A schedule under which no sweep stands in for an event.
LEAP_DAY = "0 0 29 2 *"


@contextmanager
def release(cluster, image, *values):
    """The chart in the usual home namespace, with ClusterTrustBundles if the cluster has them."""
    repository, tag = split_image(image)
    if _bundle_version(cluster):
        values += ("components.cluster-trust-bundles=true",)
    settings = "--set", ",".join(values), "--set-string", f"image.repository={repository},image.tag={tag}"
    try:
        cluster.helm("install", "unstale", ROOT / "charts/unstale", "--namespace", HOME, *settings)
        yield
    finally:
        cluster.helm("uninstall", "unstale", "--ignore-not-found", "--namespace", HOME)
        # Uninstalling keeps the CRDs.
        crds = (each["metadata"]["name"] for each in yaml.safe_load_all(cluster.unstale("crds").stdout))
        cluster.kubectl("", "delete", "crds", *crds, "--ignore-not-found")


def sweep_record(cluster):
    ledger = cluster.get(HOME, "configmap/unstale-ledger-sweep")
    return json.loads(ledger["data"]["ledger"])["entries"] if ledger else {}


def bundle_in(cluster, ns):
    return cluster.get(ns, "configmap/trust").get("data", {}).get("ca-bundle.crt", "")


def assert_trust_bundles_are_watched(cluster, ns):
    """In the version that the cluster serves, if any. It goes on from `existing_estate`."""
    if not (version := _bundle_version(cluster)):
        return
    root, metadata = make_ca("Bundled").decode(), {"name": ns, "labels": {"bundle.unstale.dev/corp": "true"}}
    cluster.apply(
        {
            "apiVersion": version,
            "kind": "ClusterTrustBundle",
            "metadata": metadata,
            "spec": {"trustBundle": root},
        }
    )
    try:
        eventually(lambda: root in bundle_in(cluster, ns), "the ClusterTrustBundle's root", 60)
    finally:
        cluster.kubectl("", "delete", "clustertrustbundle", ns)
    eventually(lambda: root not in bundle_in(cluster, ns), "that root to go again", 60)
    print(f"ClusterTrustBundles are watched as {version}")


def _bundle_version(cluster):
    rows = cluster.kubectl("", "api-resources", "--api-group=certificates.k8s.io").stdout.splitlines()
    return next((row.split()[-3] for row in rows if row.startswith("clustertrustbundles")), None)
