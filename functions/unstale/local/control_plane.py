"""A real etcd, API server and controller manager on loopback. There is no kubelet, so pods stay Pending."""

import base64
import secrets
import shutil
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Self

import orjson

from unstale.cluster.api import Api
from unstale.cluster.client import Cluster, object_path
from unstale.cluster.transport import HttpClient, TransportError
from unstale.local.children import LOOPBACK, Child, clean_environment, reserved_port, scratch_folder
from unstale.local.errors import LocalError
from unstale.local.keys import write_keys
from unstale.local.programs import find_programs
from unstale.model.errors import ClusterError
from unstale.model.kinds import SERVICE_ACCOUNT
from unstale.model.objects import Json
from unstale.model.refs import Ref

TOKEN_SECONDS = 7 * 24 * 3600
_CLUSTER_TRUST_BUNDLES = (
    "--feature-gates=ClusterTrustBundle=true,ClusterTrustBundleProjection=true",
    "--runtime-config=certificates.k8s.io/v1beta1/clustertrustbundles=true",
)
CONTROLLERS = (
    "serviceaccount",
    "serviceaccount-token",
    "root-ca-cert-publisher",
    "clusterrole-aggregation",
    "garbagecollector",
    "namespace",
    "resourcequota",
    "deployment",
    "replicaset",
    "statefulset",
    "daemonset",
)


def connect(kubeconfig: Path) -> Cluster:
    return Cluster.connect(str(kubeconfig))


class ControlPlane:
    """Runs for the length of a `with` block. Each program logs to a file in `folder`."""

    def __init__(self, controllers: bool = True, *, cluster_trust_bundles: bool = False) -> None:
        self._features = _CLUSTER_TRUST_BUNDLES if cluster_trust_bundles else ()
        self._controllers = controllers
        self._children: dict[str, Child] = {}

    def __enter__(self) -> Self:
        self.programs = find_programs()
        with ExitStack() as stack:
            self.folder = stack.enter_context(scratch_folder())
            self.url = f"https://{LOOPBACK}:{stack.enter_context(reserved_port())}"
            self._etcd_url = f"http://{LOOPBACK}:{stack.enter_context(reserved_port())}"
            stack.callback(self._kill_all)
            self._peer_url = f"http://{LOOPBACK}:{stack.enter_context(reserved_port())}"
            self._start_etcd()
            self._keys = write_keys(self.folder)
            token = secrets.token_urlsafe()
            (self.folder / "tokens.csv").write_text(f"{token},admin,admin,system:masters\n")
            self.kubeconfig = self._write_kubeconfig("admin", token, "default")
            self.cluster = connect(self.kubeconfig)
            self._probe = Api(self.cluster.api.connection, attempts=1)
            self.start_api_server()
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *error: object) -> None:
        self._stack.close()

    @property
    def pids(self) -> dict[str, int]:
        return {name: child.pid for name, child in self._children.items()}

    def start_api_server(self) -> None:
        """Starts the controllers too: ones that lived through an outage would back off for many seconds."""
        self._start(
            "kube-apiserver",
            f"--etcd-servers={self._etcd_url}",
            f"--bind-address={LOOPBACK}",
            f"--advertise-address={LOOPBACK}",
            f"--secure-port={self.url.rpartition(':')[2]}",
            "--permit-address-sharing",
            f"--tls-cert-file={self._keys.certificate}",
            f"--tls-private-key-file={self._keys.key}",
            f"--token-auth-file={self.folder / 'tokens.csv'}",
            "--authorization-mode=RBAC",
            "--service-account-issuer=https://kubernetes.default.svc",
            f"--service-account-key-file={self._keys.signing_key}",
            f"--service-account-signing-key-file={self._keys.signing_key}",
            "--service-cluster-ip-range=10.96.0.0/16",
            "--endpoint-reconciler-type=none",
            "--enable-priority-and-fairness=false",
            "--profiling=false",
            *self._features,
        ).wait_until(lambda: self._answers("/readyz") and self._answers("/api/v1/namespaces/default"))
        if self._controllers:
            self._start_controllers()

    def stop_api_server(self) -> None:
        """As in a crash: connections break. The data stays."""
        for name in ("kube-controller-manager", "kube-apiserver"):
            if child := self._children.pop(name, None):
                child.kill()

    def restart_api_server(self) -> None:
        self.stop_api_server()
        self.start_api_server()

    def compact(self) -> None:
        """Expires every version seen so far. A running API server is restarted, since it caches history."""
        was_running = "kube-apiserver" in self._children
        self.stop_api_server()
        # A watch resumes after the version that it names, so it takes two more to leave that one behind.
        for _ in range(2):
            written = self._ask_etcd("put", {"key": base64.b64encode(b"/compacted").decode()})
        self._ask_etcd("compaction", {"revision": written["header"]["revision"], "physical": True})
        if was_running:
            self.start_api_server()

    def back_up(self) -> None:
        """Copies etcd's data, for `restore`."""
        shutil.copytree(self.folder / "etcd", self.folder / "backup", dirs_exist_ok=True)

    def restore(self) -> None:
        """Takes the cluster back to the backup. Its versions go back too."""
        self.stop_api_server()
        self._children.pop("etcd").kill()
        shutil.rmtree(self.folder / "etcd")
        (self.folder / "backup").rename(self.folder / "etcd")
        self._start_etcd()
        self.start_api_server()

    def kubeconfig_for(self, namespace: str, account: str) -> Path:
        """A kubeconfig with a token of this service account, which must exist."""
        path = f"{object_path(Ref(SERVICE_ACCOUNT, namespace, account))}/token"
        answer = self.cluster.api.request("POST", path, body={"spec": {"expirationSeconds": TOKEN_SECONDS}})
        return self._write_kubeconfig(f"{namespace}_{account}", answer.body["status"]["token"], namespace)

    def _start(self, name: str, *flags: str) -> Child:
        if name in self._children:
            raise LocalError(f"{name} is already running")
        # Collecting garbage less often halves the processor time of a start. The soft limit holds for large objects.
        environment = clean_environment() | {"GOGC": "400", "GOMEMLIMIT": "2GiB"}
        child = Child(name, [self.programs / name, *flags], self.folder / f"{name}.log", environment)
        self._children[name] = child
        return child

    def _start_etcd(self) -> None:
        self._start(
            "etcd",
            f"--data-dir={self.folder / 'etcd'}",
            f"--listen-client-urls={self._etcd_url}",
            f"--advertise-client-urls={self._etcd_url}",
            f"--listen-peer-urls={self._peer_url}",
            f"--initial-advertise-peer-urls={self._peer_url}",
            f"--initial-cluster=default={self._peer_url}",
            "--heartbeat-interval=20",
            "--election-timeout=100",
            "--unsafe-no-fsync",
        ).wait_until(self._etcd_answers)

    def _start_controllers(self) -> None:
        # Its return shows that the controllers are at work.
        proof = "/api/v1/namespaces/kube-node-lease/serviceaccounts/default"
        self.cluster.api.request("DELETE", proof, expect=(404,))
        self._start(
            "kube-controller-manager",
            f"--kubeconfig={self.kubeconfig}",
            f"--controllers={','.join(CONTROLLERS)}",
            f"--service-account-private-key-file={self._keys.signing_key}",
            f"--root-ca-file={self._keys.certificate}",
            "--leader-elect=false",
            "--secure-port=0",
            "--kube-api-qps=1000",
            "--kube-api-burst=2000",
        ).wait_until(lambda: self._answers(proof))

    def _kill_all(self) -> None:
        while self._children:
            self._children.popitem()[1].kill()

    def _answers(self, path: str) -> bool:
        try:
            return self._probe.request("GET", path, expect=(200,)).code == 200
        except ClusterError:
            return False

    def _etcd_answers(self) -> bool:
        try:
            return HttpClient(self._etcd_url).request("GET", "/version", {}, None, 5).status == 200
        except TransportError:
            return False

    def _ask_etcd(self, action: str, body: Json) -> Any:
        answer = HttpClient(self._etcd_url).request("POST", f"/v3/kv/{action}", {}, orjson.dumps(body), 30)
        if answer.status != 200:
            raise LocalError(f"etcd refused the {action}: {answer.body.decode(errors='replace')}")
        return orjson.loads(answer.body)

    def _write_kubeconfig(self, user: str, token: str, namespace: str) -> Path:
        authority = base64.b64encode(self._keys.certificate.read_bytes()).decode()
        name = "unstale-local"
        content = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [
                {"name": name, "cluster": {"server": self.url, "certificate-authority-data": authority}}
            ],
            "users": [{"name": user, "user": {"token": token}}],
            "contexts": [{"name": name, "context": {"cluster": name, "user": user, "namespace": namespace}}],
            "current-context": name,
        }
        path = self.folder / f"{user}.kubeconfig"
        path.touch(mode=0o600)
        path.write_bytes(orjson.dumps(content, option=orjson.OPT_INDENT_2))
        return path
