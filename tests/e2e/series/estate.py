"""The sources and workloads of the series, and what the series last wrote to each source.

The right value for a pod comes from this record alone, never from a copy or a bundle in the cluster.
"""

from dataclasses import dataclass

from tests.e2e.installation import HOME
from tests.e2e.workloads import OPTED_IN, workload
from tests.support.workloads import env_key, volume
from unstale.local import samples
from unstale.local.certificates import make_ca
from unstale.model.kinds import CONFIG_MAP, DAEMON_SET, DEPLOYMENT, SECRET, STATEFUL_SET, Kind

# A pod takes a moment to stop, as real ones do, and holds its old values meanwhile.
LINGERING = {"command": ["sh", "-c", "trap 'sleep 2; exit 0' TERM; sleep infinity & wait"]}


@dataclass(frozen=True)
class Source:
    """One key that the series edits. `via` is the object that pods name, if Unstale derives one from it."""

    kind: Kind
    name: str
    key: str
    via: str = ""


COLOR = Source(CONFIG_MAP, "settings", "COLOR")
SHAPE = Source(CONFIG_MAP, "settings", "SHAPE")
PASSWORD = Source(SECRET, "private", "password")
REGION = Source(CONFIG_MAP, "shared", "REGION", via="shared")
ROOT = Source(CONFIG_MAP, "root", "root.pem", via="trust")
SOURCES = (COLOR, SHAPE, PASSWORD, REGION, ROOT)


@dataclass(frozen=True)
class Reader:
    """`holds` says where a pod has each source: in a variable, or in a file if it starts with a slash."""

    kind: Kind
    name: str
    holds: dict[Source, str]
    inputs: dict

    def __str__(self):
        return f"{self.kind.name.lower()}/{self.name}"


READERS = (
    Reader(
        DEPLOYMENT,
        "web",
        {COLOR: "COLOR", SHAPE: "SHAPE", REGION: "REGION"},
        {
            "env_from": [samples.env_from(CONFIG_MAP, name) for name in ("settings", "shared")],
            "spec": {"replicas": 2},
        },
    ),
    Reader(
        DEPLOYMENT,
        "proxy",
        {ROOT: "/etc/roots.pem"},
        {
            "volumes": [volume(CONFIG_MAP, "trust")],
            "container": {
                "volumeMounts": [
                    {"name": "configmap-trust", "mountPath": "/etc/roots.pem", "subPath": "ca-bundle.crt"}
                ]
            },
        },
    ),
    Reader(
        STATEFUL_SET,
        "db",
        {PASSWORD: "PASSWORD", SHAPE: "/mnt/configmap-settings/SHAPE"},
        {
            "env": [env_key(SECRET, "private", "password")],
            "volumes": [volume(CONFIG_MAP, "settings", "SHAPE")],
        },
    ),
    Reader(
        DAEMON_SET,
        "agent",
        {ROOT: "/mnt/configmap-trust/ca-bundle.crt", PASSWORD: "/mnt/secret-private/password"},
        {"volumes": [volume(CONFIG_MAP, "trust"), volume(SECRET, "private")]},
    ),
)


class Estate:
    def __init__(self, cluster, ns, at_home):
        self.cluster, self.ns = cluster, ns
        self.history = {source: [] for source in SOURCES}
        for source in SOURCES:
            self.history[source].append(self.new_value(source))
        at_home("shared", self._data("shared"), {"unstale.dev/mirror": "true"}, {"unstale.dev/to": ns})
        at_home("root", self._data("root"), {"bundle.unstale.dev/corp": "true"})
        cluster.apply(
            samples.config_map(ns, "settings", self._data("settings")),
            samples.secret(ns, "private", self._data("private")),
            samples.config_map(ns, "trust"),
        )
        # Created empty and labelled afterwards, as the manual has it. Such an object has no managed fields.
        cluster.kubectl(ns, "label", "configmap/trust", "unstale.dev/inject-bundle=corp")

    def start_workloads(self):
        for reader in READERS:
            options = reader.inputs | {"container": LINGERING | reader.inputs.get("container", {})}
            self.cluster.apply(workload(self.ns, reader.name, kind=reader.kind, labels=OPTED_IN, **options))

    def present(self, source):
        return self.history[source][-1]

    def new_value(self, source):
        name = f"{source.key.lower()}-{len(self.history[source])}"
        return make_ca(name).decode() if source == ROOT else name

    def write(self, source, value):
        data = {"stringData" if source.kind == SECRET else "data": {source.key: value}}
        self.cluster.patch(HOME if source.via else self.ns, f"{source.kind.name.lower()}/{source.name}", data)
        self.history[source].append(value)

    def _data(self, name):
        return {source.key: self.present(source) for source in SOURCES if source.name == name}
