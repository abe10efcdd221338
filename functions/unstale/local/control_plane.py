"""A real etcd, API server and controller manager on loopback. There is no kubelet, so pods stay Pending."""

import secrets
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Self

import trustme

from unstale.cluster.api import Api
from unstale.cluster.client import Cluster, object_path
from unstale.formats.kubeconfig import Kubeconfig, render_kubeconfig
from unstale.local.children import LOOPBACK, Child, answers, clean_environment, reserved_port, scratch_folder
from unstale.local.programs import find_programs
from unstale.local.waiting import LocalError
from unstale.model.errors import ClusterError
from unstale.model.kinds import SERVICE_ACCOUNT
from unstale.model.refs import Ref

TOKEN_SECONDS = 7 * 24 * 3600
_IDENTITY = ("serviceaccount", "serviceaccount-token", "root-ca-cert-publisher", "clusterrole-aggregation")
_HOUSEKEEPING = ("garbagecollector", "namespace", "resourcequota")
_WORKLOADS = ("deployment", "replicaset", "statefulset", "daemonset")
CONTROLLERS = (*_IDENTITY, *_HOUSEKEEPING, *_WORKLOADS)


def connect(kubeconfig: Path) -> Cluster:
    return Cluster.connect(str(kubeconfig))


class ControlPlane:
    """Runs for the length of a `with` block. Each program works in `folder`, and logs to a file there."""

    def __init__(self, controllers: bool = True, *, api_server_flags: Sequence[str] = ()) -> None:
        self._api_server_flags = api_server_flags
        self._controllers = controllers
        self.children: dict[str, Child] = {}

    def __enter__(self) -> Self:
        self.programs = find_programs()
        with ExitStack() as self._stack:
            self.folder = self._stack.enter_context(scratch_folder())
            self._port, etcd_port = (self._stack.enter_context(reserved_port()) for _ in range(2))
            self.url, self.etcd_url = f"https://{LOOPBACK}:{self._port}", f"http://{LOOPBACK}:{etcd_port}"
            self._start_etcd()
            self.kubeconfig = self._write_kubeconfig("admin", self._write_credentials(), "default")
            self.cluster = connect(self.kubeconfig)
            self.start_api_server()
            self._stack = self._stack.pop_all()
        return self

    def __exit__(self, *error: object) -> None:
        self._stack.close()

    def start_api_server(self) -> None:
        """Starts the controllers too: ones that lived through an outage would back off for many seconds."""
        self._start(
            "kube-apiserver",
            f"--etcd-servers={self.etcd_url}",
            f"--bind-address={LOOPBACK}",
            f"--advertise-address={LOOPBACK}",
            f"--secure-port={self._port}",
            "--permit-address-sharing",
            "--tls-cert-file=server.pem",
            "--tls-private-key-file=server.pem",
            "--token-auth-file=tokens.csv",
            "--authorization-mode=RBAC",
            "--service-account-issuer=https://kubernetes.default.svc",
            "--service-account-key-file=ca.key",
            "--service-account-signing-key-file=ca.key",
            "--service-cluster-ip-range=10.96.0.0/16",
            "--endpoint-reconciler-type=none",
            "--enable-priority-and-fairness=false",
            "--profiling=false",
            *self._api_server_flags,
            ready=lambda: self._serves("/readyz") and self._serves("/api/v1/namespaces/default"),
        )
        if self._controllers:
            self._start_controllers()

    def stop_api_server(self) -> None:
        """As in a crash: connections break. The data stays."""
        for name in ("kube-controller-manager", "kube-apiserver"):
            if child := self.children.pop(name, None):
                child.kill()

    def restart_api_server(self) -> None:
        self.stop_api_server()
        self.start_api_server()

    def kubeconfig_for(self, namespace: str, account: str) -> Path:
        """A kubeconfig with a token of this service account, which must exist."""
        path = f"{object_path(Ref(SERVICE_ACCOUNT, namespace, account))}/token"
        answer = self.cluster.api.request("POST", path, body={"spec": {"expirationSeconds": TOKEN_SECONDS}})
        return self._write_kubeconfig(f"{namespace}_{account}", answer.body["status"]["token"], namespace)

    def _start(self, name: str, *flags: str, ready: Callable[[], bool]) -> None:
        if name in self.children:
            raise LocalError(f"{name} is already running")
        # Collecting garbage less often halves the processor time of a start. The soft limit holds for large objects.
        environment = clean_environment() | {"GOGC": "400", "GOMEMLIMIT": "2GiB"}
        child = Child(name, [self.programs / name, *flags], self.folder / f"{name}.log", environment, ready)
        self.children[name] = child
        self._stack.callback(child.kill)

    def _start_etcd(self) -> None:
        self._start(
            "etcd",
            "--data-dir=etcd",
            f"--listen-client-urls={self.etcd_url}",
            f"--advertise-client-urls={self.etcd_url}",
            f"--listen-peer-urls=http://{LOOPBACK}:0",
            "--heartbeat-interval=20",
            "--election-timeout=100",
            "--unsafe-no-fsync",
            ready=lambda: answers(self.etcd_url, "/version"),
        )

    def _start_controllers(self) -> None:
        # Its return shows that the controllers are at work.
        proof = "/api/v1/namespaces/kube-node-lease/serviceaccounts/default"
        self.cluster.api.request("DELETE", proof, expect=(404,))
        self._start(
            "kube-controller-manager",
            f"--kubeconfig={self.kubeconfig}",
            f"--controllers={','.join(CONTROLLERS)}",
            "--service-account-private-key-file=ca.key",
            "--root-ca-file=ca.crt",
            "--leader-elect=false",
            "--secure-port=0",
            "--kube-api-qps=1000",
            "--kube-api-burst=2000",
            ready=lambda: self._serves(proof),
        )

    def _serves(self, path: str) -> bool:
        api = Api(self.cluster.api.connection, attempts=1)
        try:
            return api.request("GET", path, expect=(200,)).code == 200
        except ClusterError:
            return False

    def _write_credentials(self) -> str:
        """Returns the admin's token. The CA's key signs the tokens of service accounts too."""
        # RSA, as on real clusters: with it, a token that is issued again is the same token.
        authority = trustme.CA(key_type=trustme.KeyType.RSA)
        authority.cert_pem.write_to_path(self.folder / "ca.crt")
        authority.private_key_pem.write_to_path(self.folder / "ca.key")
        server = authority.issue_cert(LOOPBACK, "localhost", "kubernetes.default.svc")
        server.private_key_and_cert_chain_pem.write_to_path(self.folder / "server.pem")
        token = secrets.token_urlsafe()
        (self.folder / "tokens.csv").write_text(f"{token},admin,admin,system:masters\n")
        return token

    def _write_kubeconfig(self, user: str, token: str, namespace: str) -> Path:
        authority, path = (self.folder / "ca.crt").read_bytes(), self.folder / f"{user}.kubeconfig"
        config = Kubeconfig("unstale-local", self.url, authority, user, token, namespace)
        path.touch(mode=0o600)
        path.write_bytes(render_kubeconfig(config))
        return path
