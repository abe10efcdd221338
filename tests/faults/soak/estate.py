"""The objects of the soak: every function, alone and in chains, and which sources each target follows."""

import itertools

from tests.faults.soak import readers
from tests.faults.soak.editing import (
    Authority,
    DeletedAuthority,
    DeletedKey,
    Identity,
    Key,
    Membership,
    OptingOut,
    Promoted,
    ProxyHost,
    Server,
)
from tests.faults.soak.judge import Source, Target, Workload
from tests.support import marks
from tests.support.workloads import env_key, volume
from unstale.local import samples
from unstale.local.scenes import openshift
from unstale.local.scenes.openshift import CA_KEY
from unstale.model import kinds
from unstale.model.kinds import CONFIG_MAP, SECRET
from unstale.model.marks import DEFAULT_HOME as HOME
from unstale.model.marks import FIRST
from unstale.model.refs import Ref

TEAMS = ("team-a", "team-b", "team-c")
# How often a source is edited, against the others. One that feeds many targets is edited less.
OFTEN, SOMETIMES, RARELY = 8, 2, 1
KUBECONFIG = "soak-kubeconfig"
_BUNDLE = "corporate"


class Estate:
    def __init__(self, admin):
        """Creates all but the workloads."""
        self.weights = {}
        self.targets = []
        self.workloads = []
        # What opts out or is deleted now and then.
        self.leavers = []
        # No rival touches these. An orphan is its user's to edit, and a held copy is repaired with an older version.
        self.orphans = []
        self._admin = admin
        self._uses = []
        for name in (*TEAMS, "clusters", "openshift-config-managed"):
            admin.ensure_namespace(name)
        openshift.describe_cluster(admin)
        self._add_trust()
        self._add_proxy()
        for team, neighbour in itertools.pairwise([*TEAMS, TEAMS[0]]):
            self._add_own_inputs(team)
            self._add_mirror(team, neighbour)
            self._add_leaving_mirror(team)
            self._add_kubeconfig(team)
            self._add_derivations(team)
        self._add_stages()
        self.set_cap(None)
        # Left out of the steady edits, since a fight is about one and the same write.
        self.contested_source = Key(admin, self._mirrored(CONFIG_MAP, "contested", TEAMS[:1]), "value")
        self.contested = self._copy(self.contested_source, TEAMS[0], readers.pairs)

    def deploy(self):
        """Once their inputs are filled. Without pods, the controllers finish each rollout at once."""
        for kind, (team, name, inputs, uses) in zip(itertools.cycle(kinds.WORKLOAD_KINDS), self._uses):
            # Only a Knative Service counts as running without a pod, which a first stage needs.
            kind = kinds.KNATIVE_SERVICE if name == "first" else kind
            spec = {"revisionHistoryLimit": 1} | ({} if kind == kinds.DAEMON_SET else {"replicas": 0})
            body = samples.workload(kind, team, name, spec=spec, labels={marks.ROLLOUT: "true"}, **uses)
            self.workloads.append(Workload(self._admin.create(body), inputs))
            if name == "leaving":
                self.leavers.append(Membership(self._admin, self.workloads[-1]))

    def set_cap(self, cap):
        """Steady edits look like a restart loop, which would be spaced out by up to an hour."""
        policy = {"loop-limit": "none"} | ({"max-rollouts": str(cap)} if cap else {})
        self._admin.apply(samples.config_map(HOME, marks.POLICY_NAME, policy))

    def tokens_are_filled(self):
        """Whether every token Secret that exists has been filled for its present account."""
        for account in (each for each in self.weights if isinstance(each, Identity)):
            secret = self._admin.get(Ref(SECRET, account.ref.namespace, f"{account.ref.name}-token"))
            if secret and secret.annotations.get("kubernetes.io/service-account.uid") != account.edits[-1][1]:
                return False
        return True

    def _add_trust(self):
        supplies = {marks.BUNDLE_SOURCE_PREFIX + _BUNDLE: "true"}
        corporate = tuple(
            self._edited(sort, self._data(kind, HOME, "root", supplies), "ca.crt", RARELY)
            for sort, kind in ((Authority, CONFIG_MAP), (DeletedAuthority, SECRET))
        )
        self.leavers.append(corporate[-1])
        managed = self._data(CONFIG_MAP, "openshift-config-managed", "trusted-ca-bundle")
        cluster_wide = self._edited(Authority, managed, CA_KEY, RARELY)
        injected = {marks.INJECT_BUNDLE: _BUNDLE}
        hub = self._mirrored(CONFIG_MAP, "bundle", TEAMS, injected)
        self._target(hub, corporate, readers.bundle)
        for team in TEAMS:
            copy = Ref(CONFIG_MAP, team, hub.name)
            self._mount("trusting", self._target(copy, corporate, readers.bundle_alone, created=True))
            trusted = self._data(CONFIG_MAP, team, "trusted-ca", {marks.INJECT_TRUSTED_CA: "true"})
            self._target(trusted, (cluster_wide,), readers.bundle)

        own = self._edited(Authority, self._data(CONFIG_MAP, "clusters", "own-ca"), CA_KEY, OFTEN)
        self._add_hosted_cluster("direct", own.ref, (own,))
        derived = self._data(CONFIG_MAP, "clusters", "corporate-ca", injected)
        self._target(derived, corporate, readers.bundle)
        self._add_hosted_cluster("chained", derived, corporate)

    def _add_hosted_cluster(self, name, authorities, sources):
        self._admin.create(openshift.hosted_cluster("clusters", name, authorities.name))
        config = Ref(CONFIG_MAP, "clusters", f"{name}-unstale-trust")
        self._target(config, sources, readers.node_trust, rolls_nodes=True, created=True)
        pool = self._admin.create(openshift.node_pool("clusters", name, name, "InPlace"))
        self._target(
            pool, (Source("its entry", [(0, config.name)]),), readers.listed_configs, rolls_nodes=True
        )

    def _add_proxy(self):
        proxy = self._admin.create(samples.build(kinds.PROXY, "", "cluster", spec={}))
        host = (self._edited(ProxyHost, proxy, "spec", SOMETIMES),)
        for role in ("master", "worker"):
            self._admin.create(openshift.machine_config_pool(role))
            config = Ref(kinds.MACHINE_CONFIG, "", f"99-{role}-unstale-proxy")
            self._target(config, host, readers.node_proxy, rolls_nodes=True, created=True)
        for team, kind in zip(TEAMS, itertools.cycle(kinds.DATA_KINDS)):
            variables = self._data(kind, team, "proxy", {marks.INJECT_PROXY: "true"})
            self._mount("proxied", self._target(variables, host, readers.proxy_keys))

    def _add_own_inputs(self, team):
        settings, login = self._data(CONFIG_MAP, team, "settings"), self._data(SECRET, team, "login")
        used, spare = (self._edited(Key, settings, key, OFTEN) for key in ("used", "spare"))
        password = self._edited(Key, login, "password", OFTEN)
        one_key = [env_key(CONFIG_MAP, settings.name, used.part)]
        self._uses.append((team, "one-key", (used,), {"env": one_key}))
        whole = [samples.env_from(ref.kind, ref.name) for ref in (settings, login)]
        self._uses.append((team, "all-keys", (used, spare, password), {"env_from": whole}))
        self._uses.append((team, "leaving", (used,), {"env": one_key}))
        settling = {"env_from": whole, "annotations": {marks.SETTLE: "2s"}}
        self._uses.append((team, "settling", (used, spare, password), settling))

    def _add_mirror(self, team, neighbour):
        for kind in kinds.DATA_KINDS:
            source = self._edited(Key, self._mirrored(kind, f"for-{team}", (team, neighbour)), "value", OFTEN)
            self._copy(source, neighbour, readers.pairs)
            copy = self._copy(source, team, readers.pairs)
            if kind == SECRET:
                self._mount("mirrored", copy)

    def _add_leaving_mirror(self, team):
        for name, sort, kind in (("opts-out", OptingOut, SECRET), ("deleted", DeletedKey, CONFIG_MAP)):
            source = self._edited(sort, self._mirrored(kind, f"{name}-{team}", [team]), "value", SOMETIMES)
            self.leavers.append(source)
            self.orphans.append(self._copy(source, team, readers.pairs))
            self._mount(name, self.orphans[-1])

    def _add_stages(self):
        first, *others = TEAMS
        staged, held = (
            self._data(kind, HOME, name, {marks.MIRROR: "true"}, {marks.TO: ",".join(TEAMS), FIRST: first})
            for kind, name in ((SECRET, "staged"), (CONFIG_MAP, "held"))
        )
        source = self._edited(Key, staged, "value", SOMETIMES)
        copy = self._copy(source, first, readers.pairs)
        uses = {"volumes": [volume(SECRET, staged.name)], "annotations": {marks.BAKE: "1s"}}
        self._uses.append((first, "first", (copy,), uses))
        self.leavers.append(promoted := Promoted(self._admin, held, "value"))
        self._copy(promoted, first, readers.pairs)
        for team in others:
            later = self._copy(source, team, readers.pairs)
            released = Ref(CONFIG_MAP, team, held.name)
            self.orphans += later, self._target(released, (promoted.released,), readers.pairs, created=True)
            self._mount("later", later)

    def _add_kubeconfig(self, team):
        account = self._admin.create(
            samples.service_account(
                team, "operator", labels={marks.KUBECONFIG: "true"}, annotations={marks.CLUSTER_NAME: "soak"}
            )
        )
        identity = Identity(self._admin, account)
        self.weights[identity] = RARELY
        server = self._edited(Server, account, "server", OFTEN)
        self._target(Ref(SECRET, team, KUBECONFIG), (identity, server), readers.kubeconfig, created=True)

    def _add_derivations(self, team):
        """One joins a ConfigMap with a mirrored Secret, and a second is derived from the first."""
        own = self._edited(Key, self._data(CONFIG_MAP, team, "part"), "own", SOMETIMES)
        lent = self._edited(Key, self._mirrored(SECRET, f"part-of-{team}", [team]), "lent", SOMETIMES)
        inputs = [own.ref, self._copy(lent, team, readers.pairs).ref]
        for name in ("joined", "joined-again"):
            declared = {
                f"input{n}": {"kind": ref.kind.name, "name": ref.name} for n, ref in enumerate(inputs)
            }
            template = "".join(f"{{{{ {alias} }}}}" for alias in declared)
            self._admin.create(
                samples.derivation(team, name, declared, {"kind": "Secret"}, dataFrom=template)
            )
            target = self._target(Ref(SECRET, team, name), (own, lent), readers.pairs, created=True)
            inputs = [target.ref]
        self._mount("derived", target)

    def _data(self, kind, namespace, name, labels=None, annotations=None):
        return self._admin.create(
            samples.build(kind, namespace, name, labels=labels, annotations=annotations)
        )

    def _mirrored(self, kind, name, to, labels=None):
        return self._data(
            kind, HOME, name, {marks.MIRROR: "true", **(labels or {})}, {marks.TO: ",".join(to)}
        )

    def _edited(self, sort, ref, part, weight):
        source = sort(self._admin, ref, part)
        self.weights[source] = weight
        return source

    def _target(self, ref, sources, read, **traits):
        self.targets.append(
            Target(ref, sources, readers.in_secret(read) if ref.kind == SECRET else read, **traits)
        )
        return self.targets[-1]

    def _copy(self, source, team, read):
        return self._target(Ref(source.ref.kind, team, source.ref.name), (source,), read, created=True)

    def _mount(self, name, target):
        ref = target.ref
        self._uses.append((ref.namespace, name, (target,), {"volumes": [volume(ref.kind, ref.name)]}))
