"""The sizes of a run, and the clusters on which it takes place.

Whatever is compared gets a new cluster of its own, and all are made alike. So nobody reacts to another's
writes, and no API server spends one contender's time on feeding another's watches. They take turns, round by
round, so that a drift of the machine reaches them all.

No controller manager runs, for the floor or anyone else. On a real cluster it has other processors; here its
ReplicaSets and pods would take most of ours and hide the differences.
"""

import re
import subprocess
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path

from unstale.local.accounts import Accounts, shipped_accounts
from unstale.local.admin import Admin
from unstale.local.control_plane import ControlPlane
from unstale.local.crds import small_crds
from unstale.local.programs import find_programs
from unstale.model.objects import Json
from unstale.model.refs import Ref

REPOSITORY = Path(__file__).resolve().parents[1]
CONNECTIONS = 8


@dataclass(frozen=True)
class Sizes:
    # Of a fan-out.
    targets: int
    bundle_bytes: int
    # Unrelated ones, in the memory row.
    secrets: int
    # The targets of each kind in the rows that are not about fan-out.
    few_targets: int
    # The scale row's base, which it multiplies by ten.
    base_deployments: int
    base_bundles: int
    base_secrets: int
    events: int
    edits: int
    # One row has as many, and one ten times as many.
    namespaces: int
    # Of a large Secret. With the embedded etcd, 256 of them take the control plane past 8 GB.
    large_copies: int


FULL = Sizes(
    targets=200,
    bundle_bytes=220_000,
    secrets=5000,
    few_targets=20,
    base_deployments=50,
    base_bundles=20,
    base_secrets=500,
    events=400,
    edits=100,
    namespaces=100,
    large_copies=80,
)
QUICK = Sizes(
    targets=3,
    bundle_bytes=5000,
    secrets=10,
    few_targets=2,
    base_deployments=1,
    base_bundles=1,
    base_secrets=1,
    events=16,
    edits=10,
    namespaces=2,
    large_copies=2,
)


@dataclass(frozen=True)
class Site:
    """One cluster, with the shipped accounts and every function on."""

    plane: ControlPlane
    admin: Admin
    accounts: Accounts
    # For Unstale's processes.
    settings: Mapping[str, str]

    @property
    def runs_other_release(self) -> bool:
        return "PYTHONPATH" in self.settings

    def create_all(self, objects: Iterable[Json]) -> list[Ref]:
        with ThreadPoolExecutor(CONNECTIONS) as pool:
            return list(pool.map(self.admin.create, objects))


def _version(program: str) -> str:
    said = subprocess.run([find_programs() / program, "--version"], capture_output=True, text=True).stdout
    return " ".join([program, *re.findall(r"\d+\.\d+\.\d+", said)[:1]])


def _without_controllers() -> ControlPlane:
    return ControlPlane(controllers=False)


@dataclass(frozen=True)
class Lab:
    sizes: Sizes
    # None leaves the number to each row.
    rounds: int | None
    crds: bool
    kopf: bool
    new_plane: Callable[[], AbstractContextManager[ControlPlane]] = _without_controllers
    # None leaves Unstale its default.
    concurrency: int | None = None
    # Another release. It joins the cold start, and takes kopf's turn in the fan-out rows.
    against: Path | None = None
    # The other rows are played a second time, with that release in the place of this one.
    instead: Path | None = None
    # The program of another controller, for the rows that compare with one.
    peer: Path | None = None

    @property
    def description(self) -> str:
        kinds = "with the optional CRDs" if self.crds else "without optional CRDs"
        etcd, api_server = map(_version, ("etcd", "kube-apiserver"))
        return f"{etcd} (no fsync) and {api_server} {kinds}; no controllers; one for each thing compared"

    @contextmanager
    def site(self) -> Iterator[Site]:
        with self.new_plane() as plane:
            admin = Admin(plane.cluster)
            if self.crds:
                admin.install_crds(small_crds())
            settings = {"UNSTALE_CONCURRENCY": str(self.concurrency)} if self.concurrency else {}
            settings |= {"PYTHONPATH": str(self.instead)} if self.instead else {}
            yield Site(plane, admin, shipped_accounts(plane), settings)
