"""`unstale check --from`: one source, down to the pods and the pools."""

import time
from types import SimpleNamespace

from tests.cli.terminal import LONG_AGO, ca
from tests.support import marks
from tests.support.pods import Kubelet
from unstale.cli import check as command
from unstale.cluster.connection import Connection
from unstale.handlers.trust import MANAGED_BUNDLE, USER_CA_NAMESPACE
from unstale.local import samples
from unstale.local.scenes.openshift import CA_KEY, hosted_cluster, machine_config_pool, node_pool
from unstale.local.waiting import wait_for
from unstale.model import kinds
from unstale.model.errors import Unavailable
from unstale.model.refs import Ref
from unstale.status import chains


def test_a_rotation_is_done_only_when_the_last_old_pod_has_gone(terminal, admin, world, team):
    root, bundle, copy = terminal.bundle_chain(team)
    web = terminal.app(team, "web", copy, mounted=True)
    terminal.app(team, "legacy", copy, opted_in=False)
    terminal.app(team, "excepts", copy, annotations={marks.EXCEPT: "configmap/trust"})
    unrelated, _ = terminal.mirrored(team, "unrelated", {"k": "1"})
    admin.patch(unrelated, {"data": {"k": "2"}})

    def gate():
        code, states = terminal.states("--from", "cm/root-ca", "-n", world.home)
        assert (states.pop("Deployment/legacy"), states.pop("Deployment/excepts")) == ("ignored", "ignored")
        assert set(states) == {"ConfigMap/corp", "ConfigMap/trust", "Deployment/web"}
        return code, states["ConfigMap/corp"], states["ConfigMap/trust"], states["Deployment/web"]

    assert gate() == (0, "fresh", "fresh", "fresh")
    shown = terminal.run("check", "--from", str(root)).stdout
    assert f"label -n {team} deployment/legacy unstale.dev/rollout=true" in shown
    assert "it has opted in, but does not follow this input" in shown

    admin.patch(root, {"data": {"next.crt": ca("Root 2026")}})
    assert gate() == (1, "stale", "waiting", "waiting")
    world.event(root)
    assert gate() == (1, "fresh", "stale", "waiting")
    world.event(bundle)
    assert gate() == (1, "fresh", "fresh", "stale")

    pod = terminal.pod_of(web)
    admin.patch(pod, {"metadata": {"finalizers": ["example.com/slow-shutdown"]}})
    admin.patch(web, {"spec": {"strategy": {"type": "RollingUpdate"}}})
    world.event(copy)
    Kubelet(world).run(web)
    wait_for(
        lambda: terminal.states("-n", team)[1]["Deployment/web"] == "fresh",
        "the status to leave the old pod out",
    )
    wait_for(lambda: admin.get(pod).terminating, "the old pod to shut down")
    assert gate() == (3, "fresh", "fresh", "waiting")
    assert (
        terminal.check("--from", str(root))[1]["Deployment/web"]["cause"] == "1 old pod still shutting down"
    )
    admin.patch(pod, {"metadata": {"finalizers": None}})
    assert terminal.run("check", "--from", str(root), "--wait", "1m").exit_code == 0


def test_a_wide_chain_gives_the_same_answer_as_a_narrow_one(terminal, admin, world, team, monkeypatch):
    root, _, copy = terminal.bundle_chain(team)
    web = terminal.app(team, "web", copy)
    terminal.mirrored(team, "unrelated", {"k": "1"})
    admin.patch(root, {"data": {"next.crt": ca("Root 2026")}})

    def both_ways():
        answers = []
        for width in (1, 1000):
            monkeypatch.setattr(chains, "WIDE_LEVEL", width)
            answers.append(terminal.states("--from", str(root)))
        assert answers[0] == answers[1]
        return answers[0][1]

    assert both_ways() == {
        "ConfigMap/corp": "stale",
        "ConfigMap/trust": "waiting",
        "Deployment/web": "waiting",
    }
    admin.patch(web, {"metadata": {"annotations": {marks.INPUTS: '{"v":99}'}}})
    assert both_ways()["Deployment/web"] == "refused"


def test_wait_looks_again_until_fresh_and_gives_up_at_its_time(terminal, admin, world, team, monkeypatch):
    source, _ = terminal.mirrored(team, "shared", {"k": "1"})
    admin.patch(source, {"data": {"k": "2"}})
    result = terminal.run("check", "--from", str(source), "--wait", "0s")
    assert (result.exit_code, result.stdout.splitlines()[-1]) == (1, "Gave up after waiting for 0s.")

    def unreachable(*arguments):
        raise Unavailable("cannot reach the API server")

    # One pause each: the API server goes away, comes back, and then the copy is mended.
    send = Connection.send
    steps = [
        lambda: monkeypatch.setattr(Connection, "send", unreachable),
        lambda: monkeypatch.setattr(Connection, "send", send),
        lambda: world.event(source),
    ]
    monkeypatch.setattr("unstale.cluster.api.RETRY_SECONDS", 0)
    clock = SimpleNamespace(monotonic=time.monotonic, sleep=lambda seconds: steps.pop(0)())
    monkeypatch.setattr(command, "time", clock)
    result = terminal.run("check", "--from", str(source), "--wait", "30m")
    assert (result.exit_code, result.output) == (0, f"Nothing is stale from {source}: 1 fresh.\n")


def test_the_gate_stays_shut_for_a_typo_or_a_forgotten_label(terminal, admin, team):
    admin.create(samples.config_map(team, "new-root", {"ca.crt": ca("Root")}))
    result = terminal.run("check", "--from", "cm/new-root", "-n", team, "--wait", "30m")
    assert (result.exit_code, "nothing follows" in result.stdout) == (2, True)
    result = terminal.run("check", "--from", "cm/new-rot", "-n", team, "--wait", "30m")
    assert (result.exit_code, result.stderr) == (2, f"error: configmap {team}/new-rot does not exist\n")
    result = terminal.run("check", "-n", "mistyped")
    assert (result.exit_code, result.stderr) == (2, "error: the namespace mistyped does not exist\n")


def test_a_consumer_that_has_not_opted_in_shuts_the_gate_only_with_discover(terminal, admin, team):
    source, copy = terminal.mirrored(team, "shared", {"k": "1"})
    template = samples.workload(
        kinds.DEPLOYMENT, team, "job", env_from=[samples.env_from(copy.kind, copy.name)]
    )
    wait_for(lambda: admin.get(Ref(kinds.SERVICE_ACCOUNT, team, "default")), "the default account")
    terminal.age(
        admin.create(samples.build(kinds.POD, team, "bare", spec=template["spec"]["template"]["spec"]))
    )
    assert terminal.states("--from", str(source)) == (0, {"ConfigMap/shared": "fresh", "Pod/bare": "ignored"})
    assert terminal.states("--from", str(source), "--discover")[1]["Pod/bare"] == "probably-stale"


def test_the_proxys_ca_is_followed_through_the_network_operators_bundle(terminal, admin, world, team):
    for name in (USER_CA_NAMESPACE, MANAGED_BUNDLE.namespace):
        admin.ensure_namespace(name)
    old, new = ca("Old"), ca("New")
    user = admin.create(samples.config_map(USER_CA_NAMESPACE, "user-ca", {CA_KEY: old + new}))
    admin.create(samples.config_map(MANAGED_BUNDLE.namespace, MANAGED_BUNDLE.name, {CA_KEY: old}))
    admin.create(samples.build(kinds.PROXY, "", "cluster", spec={"trustedCA": {"name": user.name}}))
    world.add(samples.config_map(team, "injected", labels={marks.INJECT_TRUSTED_CA: "true"}))
    names = ("ConfigMap/trusted-ca-bundle", "ConfigMap/injected")
    assert terminal.states("--from", str(user)) == (3, dict.fromkeys(names, "waiting"))
    world.put(MANAGED_BUNDLE, **{CA_KEY: old + new})
    assert terminal.states("--from", str(user)) == (0, dict.fromkeys(names, "fresh"))


def test_a_machine_config_is_fresh_when_every_pool_that_selects_it_runs_its_files(terminal, admin, world):
    proxy = terminal.proxy()
    worker = world.add(machine_config_pool("worker"))
    inheriting = admin.create(
        samples.build(kinds.MACHINE_CONFIG_POOL, "", "infra", spec=admin.get(worker).at("spec"))
    )
    config = Ref(kinds.MACHINE_CONFIG, "", "99-worker-unstale-proxy")

    def render(name):
        admin.create(samples.build(kinds.MACHINE_CONFIG, "", name, spec=admin.get(config).at("spec")))

    def report(pool, rendered, updated):
        configuration = {"name": rendered, "source": [{"name": config.name}]}
        admin.set_status(
            pool, {"machineCount": 3, "updatedMachineCount": updated, "configuration": configuration}
        )

    def gate():
        code, rows = terminal.check("--from", "proxy/cluster")
        return code, rows[f"MachineConfig/{config.name}"]["cause"]

    render("rendered-1")
    for pool in (worker, inheriting):
        report(pool, "rendered-1", 3)
    assert gate() == (0, "")
    terminal.proxy("new")
    world.event(proxy)
    report(inheriting, "rendered-1", 1)
    assert gate() == (3, f"{inheriting} has updated 1 of 3 nodes; {worker} does not run these files yet")
    render("rendered-2")
    for pool in (worker, inheriting):
        report(pool, "rendered-2", 3)
    assert gate() == (0, "")


def test_a_node_pool_is_fresh_when_an_update_has_ended_since_the_last_edit(terminal, admin, world, team):
    source = admin.create(samples.config_map(team, "ca", {CA_KEY: ca("Old")}))
    pool = admin.create(node_pool(team, "workers", "guest", "InPlace"))
    world.event(admin.create(hosted_cluster(team, "guest", source.name)), follow=True)
    config = Ref(kinds.CONFIG_MAP, team, "guest-unstale-trust")

    def gate(status, since):
        condition = {"type": "UpdatingConfig", "status": status, "lastTransitionTime": since}
        admin.set_status(pool, {"replicas": 2, "conditions": [condition]})
        code, rows = terminal.check("--from", str(source))
        return code, rows["NodePool/workers"]["cause"]

    assert gate("True", LONG_AGO) == (3, "its nodes are being updated")

    def edited():
        world.put(source, **{CA_KEY: ca("New")})
        return admin.get(config).last_written > admin.get(config).seniority[0]

    wait_for(edited, "an edit in a later second than the creation")
    assert gate("False", LONG_AGO) == (3, "its update has not begun yet")
    assert gate("False", admin.get(config).last_written) == (0, "")

    terminal.pause(config)
    admin.patch(source, {"data": {CA_KEY: ca("Newest")}})
    code, rows = terminal.check("--from", str(source), "--diff")
    assert (code, rows[f"ConfigMap/{config.name}"]["state"], rows["NodePool/workers"]["state"]) == (
        1,
        "frozen",
        "paused",
    )
    assert any(line.startswith("        + CN=Newest") for line in rows[f"ConfigMap/{config.name}"]["diff"])


def test_pods_are_found_for_every_kind_of_workload(terminal, admin, team):
    settings = admin.create(samples.config_map(team, "settings", {"a": "1"}))
    wait_for(lambda: admin.get(Ref(kinds.SERVICE_ACCOUNT, team, "default")), "the default account")
    # The labels of a pod, and its owner.
    made_by = {
        kinds.STATEFUL_SET: ({}, kinds.STATEFUL_SET, "x"),
        kinds.DAEMON_SET: ({}, kinds.DAEMON_SET, "x"),
        kinds.ARGO_ROLLOUT: ({"rollouts-pod-template-hash": "abc"}, kinds.REPLICA_SET, "x-abc"),
        kinds.KNATIVE_SERVICE: ({"serving.knative.dev/service": "x"}, None, ""),
        kinds.DEPLOYMENT_CONFIG: ({"deploymentconfig": "x"}, None, ""),
    }
    reads = [samples.env_from(settings.kind, settings.name)]
    for kind, (labels, owner_kind, owner_name) in made_by.items():
        workload = samples.workload(kind, team, "x", env_from=reads)
        admin.create(workload)
        pod = samples.build(
            kinds.POD, team, kind.name.lower(), labels=labels, spec=workload["spec"]["template"]["spec"]
        )
        if owner_kind == kinds.REPLICA_SET:
            admin.create(samples.workload(owner_kind, team, owner_name, spec={"replicas": 0}))
        if owner_kind:
            uid = admin.get(Ref(owner_kind, team, owner_name)).uid
            owner = {"apiVersion": owner_kind.api_version, "kind": owner_kind.name, "name": owner_name}
            pod["metadata"]["ownerReferences"] = [owner | {"uid": uid}]
        terminal.age(admin.create(pod))
    assert terminal.states("--discover", "-n", team) == (
        1,
        {f"{kind.name}/x": "probably-stale" for kind in made_by},
    )
