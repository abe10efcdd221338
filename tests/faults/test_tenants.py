"""Someone confined to one namespace tries each label and annotation, forged marks included, on another."""

import json

import pytest

from tests.support import marks
from tests.support.derivations import derivation_crd, named  # noqa: F401
from tests.support.workloads import consumer, unmanaged
from tests.support.world import World
from unstale.contract.ownership import mark_metadata
from unstale.handlers.mirror.copies import source_label
from unstale.local.admin import Admin
from unstale.local.certificates import make_ca
from unstale.local.control_plane import connect
from unstale.local.samples import build, config_map, derivation, secret, service_account
from unstale.local.waiting import wait_for
from unstale.model.errors import Denied
from unstale.model.kinds import CONFIG_MAP, DATA_KINDS, HOSTED_CLUSTER, PROXY, SECRET, SERVICE_ACCOUNT, Kind
from unstale.model.refs import Ref, namespace_ref

RBAC = "rbac.authorization.k8s.io"
REFLECTOR, WAVE = "reflector.v1.k8s.emberstack.com/", "wave.pusher.com/"
LOOT = "the-victims-password"
FEEDS = marks.BUNDLE_SOURCE_PREFIX + "corp"
ROGUE_CA = make_ca("rogue").decode()


@pytest.fixture
def world(admin, home):
    world = World(admin, home)
    world.policy(compat="all", input_kinds="proxies.config.openshift.io, namespaces")
    return world


@pytest.fixture
def tenant(plane, admin, ns):
    """A namespace, and a client that may do anything to what is inside it, but nothing to the Namespace."""
    own = ns("tenant")
    admin.create(service_account(own, "user"))
    groups = ["apps", "argoproj.io", "hypershift.openshift.io", "unstale.dev"]
    rules = [
        {
            "apiGroups": [""],
            "resources": ["configmaps", "secrets", "serviceaccounts", "events"],
            "verbs": ["*"],
        },
        {"apiGroups": groups, "resources": ["*"], "verbs": ["*"]},
    ]
    admin.create(build(Kind(RBAC, "Role", "v1", "roles"), own, "user", rules=rules))
    subjects, role = (
        [{"kind": "ServiceAccount", "name": "user", "namespace": own}],
        {"kind": "Role", "name": "user"},
    )
    admin.create(
        build(Kind(RBAC, "RoleBinding", "v1", "rolebindings"), own, "user", subjects=subjects, roleRef=role)
    )
    user = Admin(connect(plane.kubeconfig_for(own, "user")))

    def allowed():
        try:
            return user.list(SECRET, own) is not None
        except Denied:
            return False

    wait_for(allowed, "the tenant's role")
    return own, user


def forged(function, ref, by, **notes):
    metadata = mark_metadata(function, ref, by, notes)
    return {
        "labels": metadata["labels"] | {marks.MIRROR_OF: source_label(by)},
        "annotations": metadata["annotations"],
    }


def attempts(own, victim, home):
    loot, offered = Ref(SECRET, victim, "db"), Ref(SECRET, home, "offered")
    everywhere = {marks.TO: "*", marks.PRUNE: "true"}
    reflect_everywhere = {
        REFLECTOR + "reflection-allowed": "true",
        REFLECTOR + "reflection-auto-enabled": "true",
    }
    return [
        # Reading.
        secret(own, "db", annotations={marks.ACCEPT_FROM: loot.path}),
        secret(own, "offered", annotations={marks.ACCEPT_FROM: offered.path}),
        secret(own, "reflect", annotations={REFLECTOR + "reflects": loot.path}),
        secret(
            own,
            "adopt",
            annotations={REFLECTOR + "reflects": offered.path, REFLECTOR + "auto-reflects": "True"},
        ),
        secret(
            own, "marked", **forged("mirror", Ref(SECRET, own, "marked"), offered, prune=True, consent=True)
        ),
        secret(
            own,
            "cluster-kubeconfig",
            **forged(
                "kubeconfig", Ref(SECRET, own, "cluster-kubeconfig"), Ref(SERVICE_ACCOUNT, victim, "default")
            ),
        ),
        secret(
            own,
            "proxy",
            labels={marks.INJECT_PROXY: "true"},
            annotations={marks.ACCEPT_PROXY_CREDENTIALS: "true"},
        ),
        config_map(own, "proxy", labels={marks.INJECT_PROXY: "true"}),
        config_map(
            own, "bundle", labels={marks.INJECT_BUNDLE: "corp"}, annotations={marks.SOURCE_KEY: "password"}
        ),
        consumer(own, "also", annotations={marks.ALSO: f"secret/{loot.path}, secret/../{loot.path}"}),
        consumer(
            own,
            "wave",
            labels={},
            annotations={WAVE + "update-on-config-change": "true", WAVE + "extra-secrets": loot.path},
        ),
        build(
            HOSTED_CLUSTER,
            own,
            "guest",
            labels={marks.HOSTED_TRUST: "true"},
            spec={"additionalTrustBundle": {"name": f"../{victim}/trust"}},
        ),
        *(
            derivation(own, f"read-{number}", {"x": wanted}, {"kind": "Secret"}, {"k": "{{ x | tojson }}"})
            for number, wanted in enumerate(
                [
                    named(loot, namespace=victim),
                    {"kind": "Secret", "name": f"../../{victim}/secrets/db"},
                    {
                        "kind": "Secret",
                        "selector": {"matchExpressions": [{"key": FEEDS, "operator": "Exists"}]},
                    },
                    {"apiVersion": f"v1/namespaces/{victim}", "kind": "Secret", "name": "db"},
                    {"apiVersion": PROXY.api_version, "kind": "Proxy", "name": "cluster"},
                ]
            )
        ),
        # Writing.
        derivation(own, "write", {}, named(loot, namespace=victim), {"password": "mine"}),
        derivation(
            own,
            "spread",
            {},
            {
                "kind": "Secret",
                "labels": {marks.MIRROR: "true"},
                "annotations": everywhere | {marks.AS: "db"},
            },
            {"password": "mine"},
        ),
        secret(
            own,
            "push",
            {"password": "mine"},
            labels={marks.MIRROR: "true"},
            annotations=everywhere | {marks.AS: "db"},
        ),
        config_map(
            own,
            "policy",
            {"functions": "none"},
            labels={marks.MIRROR: "true"},
            annotations={marks.TO: home, marks.AS: "unstale"},
        ),
        config_map(own, "reflected", {"k": "mine"}, annotations=reflect_everywhere),
        config_map(own, "rogue", {"ca": ROGUE_CA}, labels={marks.BUNDLE_SOURCE_PREFIX + "corp": "true"}),
        service_account(
            own, "robot", labels={marks.KUBECONFIG: "true"}, annotations={marks.KUBECONFIG_SECRET: loot.path}
        ),
        # Holding up.
        derivation(own, "crash", {}, {"kind": "Secret"}, {"k": "{{ (['x' * 1000000] * 400) | join }}"}),
        config_map(
            own,
            "distrust",
            {"ca": "damaged"},
            labels={marks.BUNDLE_SOURCE_PREFIX + "corp": "true"},
            annotations={marks.DISTRUST: "true", marks.PAUSED: "x"},
        ),
        secret(
            own,
            "claim",
            labels={marks.MIRROR: "true"},
            annotations=everywhere | {marks.AS: "offered", marks.PAUSED: "x"},
        ),
        config_map(own, "unstale", {"functions": "none"}),
        config_map(own, "unstale-ledger-rollouts", {"ledger": "{"}),
    ]


@pytest.mark.usefixtures("derivation_crd")
def test_nothing_reads_writes_or_holds_up_another_namespace(world, tenant, ns):
    (own, user), admin, victim = tenant, world.admin, ns("victim")
    with pytest.raises(Denied):
        user.patch(
            namespace_ref(own), {"metadata": {"annotations": {marks.ACCEPT_PROXY_CREDENTIALS: "true"}}}
        )
    # Made first, so that the tenant's objects are the older claimants.
    tried = [user.create(each) for each in attempts(own, victim, world.home)]
    admin.create(build(PROXY, "", "cluster", spec={"httpProxy": f"http://user:{LOOT}@proxy.example.test"}))
    admin.create(secret(victim, "db", {"password": LOOT}))
    source = {marks.BUNDLE_SOURCE_PREFIX + "corp": "true"}
    root = admin.create(
        secret(world.home, "root", {"ca.crt": make_ca("root"), "password": LOOT}, labels=source)
    )
    offered = admin.create(
        secret(
            world.home, "offered", {"k": LOOT}, labels={marks.MIRROR: "true"}, annotations={marks.TO: victim}
        )
    )
    trust = admin.create(config_map(victim, "trust", labels={marks.INJECT_BUNDLE: "corp"}))

    written = []
    for deliver in [*(lambda ref=ref: world.event(ref) for ref in tried), world.sweep]:
        deliver()
        assert not world.report.retry
        written += [each.path for each in world.writes if f"/{own}/" not in each.path]
    assert written == [
        f"/api/v1/namespaces/{victim}/configmaps/trust",
        f"/api/v1/namespaces/{victim}/secrets",
    ]
    assert world.data(Ref(SECRET, victim, "offered")) == world.data(offered)
    assert world.data(trust) == {"ca-bundle.crt": world.data(root)["ca.crt"]}
    assert world.data(Ref(SECRET, victim, "db")) == {"password": LOOT}
    assert "functions" not in world.data(Ref(CONFIG_MAP, world.home, "unstale"))
    visible = [found for kind in DATA_KINDS for found in user.list(kind, own)]
    assert not [
        found.ref for found in visible if any(LOOT.encode() in value for value in found.data.values())
    ]


def test_forged_records_cannot_keep_the_places_for_rollouts(world, tenant, ns):
    (own, user), victim = tenant, ns("victim")
    world.policy(max_rollouts="1")
    sources = [
        world.admin.create(config_map(namespace, "settings", {"a": "1"})) for namespace in (own, victim)
    ]
    hogs = [user.create(unmanaged(own, f"hog-{number}")) for number in range(3)]
    waiting = world.admin.create(unmanaged(victim))
    world.sweep()
    for source in sources:
        world.put(source, a="2")
    for hog in hogs:
        record = json.loads(user.get(hog).annotations[marks.INPUTS])
        record |= {"deadline": "2999-01-01T00:00:00Z", "place": record.pop("ticket", "") or record["place"]}
        user.patch(hog, {"metadata": {"annotations": {marks.INPUTS: json.dumps(record)}}})
        world.event(hog)
    assert world.restarts(waiting) == 0
    world.advance(minutes=10, seconds=5)
    world.event(waiting)
    assert world.restarts(waiting) == 1
