"""Installs and removes Unstale with the commands of the manual."""

import shutil
from functools import partial
from pathlib import Path

import yaml

from tests.e2e.cluster import eventually, is_leaving, ready_since
from unstale.local import samples

ROOT = Path(__file__).resolve().parents[2]
HOME = "unstale-system"
FUNCTIONS = "app.kubernetes.io/component=functions"
WATCH = "app.kubernetes.io/component=watch"
STANDALONE = ("standalone",)
# The same with the component `crds`, and so with FreshnessReports.
REPORTING = ("reporting",)
KNATIVE = ("knative", "eventsources/watch")
API_SERVER_SOURCE = ("knative", "eventsources/apiserversource")
# The first is `standalone` without `unstale watch`.
ARGO = ("unwatched", "eventsources/argo")


def split_image(image):
    repository, _, tag = image.rpartition(":")
    return repository, tag


class Manifests:
    """A copy of a checkout's kustomizations, edited as a user would."""

    def __init__(self, checkout, folder, image, with_knative):
        self.folder = folder
        for part in ("knative", "standalone", "eventsources", "functions/unstale/crds"):
            # The first release had no CRDs.
            if (checkout / part).exists():
                shutil.copytree(checkout / part, folder / part)
        component = folder / "knative/components/image/kustomization.yaml"
        content = yaml.safe_load(component.read_text())
        content["images"][0] |= dict(zip(("newName", "newTag"), split_image(image), strict=True))
        component.write_text(yaml.safe_dump(content))
        if with_knative:
            standalone, line = (
                folder / "standalone/kustomization.yaml",
                "- ../knative/components/knative-services",
            )
            standalone.write_text(standalone.read_text().replace(f"# {line}", line))
        reporting, line = (
            shutil.copytree(folder / "standalone", folder / "reporting") / "kustomization.yaml",
            "- ../knative/components/crds",
        )
        reporting.write_text(reporting.read_text().replace(f"# {line}", line))
        unwatched = shutil.copytree(folder / "standalone", folder / "unwatched") / "kustomization.yaml"
        unwatched.write_text(unwatched.read_text().replace("  - watch.yaml\n", ""))


class Installation:
    """Remembers what is applied, so that a test which needs the same as the last one starts at once."""

    def __init__(self, cluster, manifests):
        self._cluster = cluster
        self._checkout = manifests
        self._applied = {}

    def has(self, kustomizations):
        return self._applied == dict.fromkeys(kustomizations, self._checkout)

    def ensure(self, kustomizations):
        if not self.has(kustomizations):
            self.remove()
            self.apply(*kustomizations)
        self.await_ready()

    def ensure_standalone_with(self, component):
        name, folder = f"with-{component}", self._checkout.folder
        file = (
            shutil.copytree(folder / "standalone", folder / name, dirs_exist_ok=True) / "kustomization.yaml"
        )
        line = f"- ../knative/components/{component}"
        file.write_text(file.read_text().replace(f"# {line}", line))
        self.ensure((name,))

    def set_policy(self, **settings):
        """With no settings it is emptied, since a policy that is gone stops all writes."""
        self._cluster.apply(samples.config_map(HOME, "unstale", settings))

    def apply(self, *kustomizations, manifests=None):
        manifests = manifests or self._checkout
        self._cluster.kubectl("", "apply", "--filename", manifests.folder / "knative/namespace.yaml")
        for name in kustomizations:
            self._applied[name] = manifests
            self._cluster.kubectl("", "apply", "--kustomize", manifests.folder / name)

    def remove(self):
        """The home namespace stays, with the ledger and the key."""
        while self._applied:
            name, manifests = self._applied.popitem()
            self._cluster.kubectl("", "delete", "--ignore-not-found", "--kustomize", manifests.folder / name)
        eventually(
            lambda: not self._cluster.list(HOME, "pods", "app.kubernetes.io/name=unstale"), "its pods to go"
        )

    def leave_layout(self):
        """What the manual has one delete before the other layout is applied. The accounts and rights stay."""
        delete = partial(self._cluster.kubectl, HOME, "delete")
        if "knative" in self._applied:
            delete("--kustomize", self._checkout.folder / "eventsources/watch")
            delete("--filename", self._checkout.folder / "knative/broker.yaml")
            delete("ksvc/unstale", "--cascade=foreground")
        else:
            delete("service/unstale", "deployment/unstale", "deployment/unstale-watch")
        self._applied.clear()

    def forget(self):
        """Leaves the cluster as if Unstale had never been there."""
        self.remove()
        self._cluster.kubectl(HOME, "delete", "configmaps,secrets", "--selector", "unstale.dev/managed")

    def await_ready(self):
        def ready():
            pods = self._cluster.list(HOME, "pods", "app.kubernetes.io/name=unstale")
            if "knative" in self._applied:
                pods = [
                    pod for pod in pods if pod["metadata"]["labels"]["app.kubernetes.io/component"] == "watch"
                ]
                parts = self._cluster.list(HOME, "ksvc,brokers,triggers")
                return len(pods) == 1 and all(map(ready_since, pods + parts))
            return len(pods) == 2 and all(ready_since(pod) and not is_leaving(pod) for pod in pods)

        eventually(ready, "Unstale to be Ready")

    def scale(self, deployment, replicas):
        self._cluster.kubectl(HOME, "scale", f"deployment/{deployment}", f"--replicas={replicas}")
