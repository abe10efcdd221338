"""Flux and Argo CD as a user drives them: by commits to a repository, which a pod serves."""

import json
import secrets
from abc import ABC, abstractmethod

from tests.e2e.cluster import eventually
from tests.e2e.workloads import program, service, workload
from unstale.local import samples

HEALTHY, WAITING, FAILED = "healthy", "waiting", "failed"
ARGO_CD = "argocd"


class Git:
    """In a namespace of its own, which also holds Flux's objects."""

    def __init__(self, cluster):
        self.cluster, self.ns = cluster, f"e2e-git-{secrets.token_hex(3)}"
        server = workload(self.ns, "git", labels={}, container=program("git_server.py"))
        cluster.apply(samples.namespace(self.ns), server, service(self.ns, "git", 8080))
        (self._pod,) = cluster.steady_pods(self.ns, 1)
        # A controller that runs beside the cluster cannot look its name up.
        self.url = f"http://{cluster.get(self.ns, 'service/git')['spec']['clusterIP']}:8080"

    def commit(self, repository, files):
        pod = f"/api/v1/namespaces/{self.ns}/pods/{self._pod['metadata']['name']}:8080"
        post = "create", "--raw", f"{pod}/proxy/{repository}/commit", "--filename", "-"
        return self.cluster.kubectl("", *post, given=json.dumps(files)).stdout


class App(ABC):
    """A repository that a tool deploys to the namespace `target`, with pruning and the correction of drift."""

    kind: str

    def __init__(self, git, name, target, **spec):
        self.git, self.cluster, self.name, self.target, self.spec = git, git.cluster, name, target, spec
        self.ns, self.commit = git.ns, ""

    def push(self, *objects):
        self.push_files(self.files("\n---\n".join(map(json.dumps, objects))))

    def push_files(self, files):
        self.commit = self.git.commit(self.name, files)
        self.cluster.apply(*self.declarations())

    def deploy(self, *objects):
        self.push(*objects)
        self.await_health(HEALTHY)

    def await_health(self, health):
        eventually(lambda: self.health() == health, f"{self.kind} {self.name} to be {health}")

    def get(self):
        return self.cluster.get(self.ns, f"{self.kind}/{self.name}")

    def remove(self):
        self.cluster.kubectl(self.ns, "delete", f"{self.kind}/{self.name}", "--ignore-not-found")

    def files(self, manifests):
        return {"objects.yaml": manifests}

    def declare(self, api_version, kind, spec, **metadata):
        metadata |= {"namespace": self.ns, "name": self.name}
        return {"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": spec}

    @abstractmethod
    def declarations(self):
        """The tool's objects, with what makes it fetch the last commit at once."""

    @abstractmethod
    def health(self):
        """None until the tool has got to the last commit."""

    @abstractmethod
    def correct_drift(self):
        """Returns when the tool has compared the cluster with Git afresh, and is content."""


class FluxApp(App):
    REQUEST = "reconcile.fluxcd.io/requestedAt"

    def source(self):
        spec = {"url": f"{self.git.url}/{self.name}", "ref": {"branch": "main"}, "interval": "1h"}
        asked = {self.REQUEST: self.commit}
        return self.declare("source.toolkit.fluxcd.io/v1", "GitRepository", spec, annotations=asked)

    def health(self):
        status = self.get().get("status", {})
        ready = next((each for each in status.get("conditions", ()) if each["type"] == "Ready"), None)
        if not ready or self.commit[:12] not in ready["message"] + status.get("lastAttemptedRevision", ""):
            return None
        if ready["status"] == "True":
            return HEALTHY if self.commit[:12] in ready["message"] else None
        return FAILED if ready["status"] == "False" else WAITING

    def correct_drift(self):
        token = secrets.token_hex(4)
        self.cluster.patch(
            self.ns, f"{self.kind}/{self.name}", {"metadata": {"annotations": {self.REQUEST: token}}}
        )
        eventually(lambda: self.get()["status"].get("lastHandledReconcileAt") == token, "Flux to look")
        self.await_health(HEALTHY)

    def remove(self):
        super().remove()
        self.cluster.kubectl(self.ns, "delete", f"gitrepository/{self.name}", "--ignore-not-found")


class Kustomization(FluxApp):
    kind = "kustomization"

    def declarations(self):
        source = {"kind": "GitRepository", "name": self.name}
        spec = {"sourceRef": source, "interval": "1h", "timeout": "4m", "prune": True, "wait": True}
        return self.source(), self.declare(
            "kustomize.toolkit.fluxcd.io/v1", "Kustomization", spec | self.spec
        )


class HelmRelease(FluxApp):
    kind = "helmrelease"

    def files(self, manifests):
        """Helm must not take a Derivation's templates for its own."""
        return super().files(manifests) | {
            "Chart.yaml": "{apiVersion: v2, name: app, version: 1.0.0}",
            "templates/all.yaml": '{{ .Files.Get "objects.yaml" }}',
        }

    def declarations(self):
        source = {"kind": "GitRepository", "name": self.name}
        spec = {
            "chart": {"spec": {"chart": ".", "sourceRef": source, "reconcileStrategy": "Revision"}},
            "interval": "1h",
            "releaseName": self.name,
            "targetNamespace": self.target,
            "driftDetection": {"mode": "enabled"},
        }
        return self.source(), self.declare("helm.toolkit.fluxcd.io/v2", "HelmRelease", spec | self.spec)


class Application(App):
    kind = "application.argoproj.io"
    REFRESH = "argocd.argoproj.io/refresh"

    def __init__(self, git, name, target, values=None, options=(), **spec):
        super().__init__(git, name, target, **spec)
        self.ns, self.options = ARGO_CD, options
        self.helm = {"helm": {"valuesObject": values}} if values else {}

    def declarations(self):
        anything = {"group": "*", "kind": "*"}
        destination = {"server": "https://kubernetes.default.svc", "namespace": self.target}
        allowed = {
            "sourceRepos": ["*"],
            "destinations": [destination | {"namespace": "*"}],
            "clusterResourceWhitelist": [anything],
        }
        spec = {
            "project": self.name,
            "source": {"repoURL": f"{self.git.url}/{self.name}", "path": ".", **self.helm},
            "destination": destination,
            "syncPolicy": {"automated": {"prune": True, "selfHeal": True}, "syncOptions": self.options},
        }
        metadata = {
            "annotations": {self.REFRESH: "normal"},
            "finalizers": ["resources-finalizer.argocd.argoproj.io"],
        }
        return (
            self.declare("argoproj.io/v1alpha1", "AppProject", allowed),
            self.declare("argoproj.io/v1alpha1", "Application", spec | self.spec, **metadata),
        )

    def health(self):
        status = self.get().get("status", {})
        sync, phase = status.get("sync", {}), status.get("operationState", {}).get("phase")
        if (sync.get("revision"), sync.get("status"), phase) != (self.commit, "Synced", "Succeeded"):
            return None
        return {"Healthy": HEALTHY, "Degraded": FAILED}.get(status["health"]["status"], WAITING)

    def correct_drift(self):
        self.cluster.patch(
            self.ns, f"{self.kind}/{self.name}", {"metadata": {"annotations": {self.REFRESH: "normal"}}}
        )
        eventually(lambda: self.REFRESH not in self.get()["metadata"]["annotations"], "Argo CD to look")
        self.await_health(HEALTHY)

    def remove(self):
        super().remove()
        self.cluster.kubectl(self.ns, "delete", f"appproject/{self.name}", "--ignore-not-found")
