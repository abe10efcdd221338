"""`unstale check` over the whole cluster or one namespace."""

import json
import re
import shlex
import subprocess
from datetime import UTC, datetime, timedelta

import pytest
import yaml

from tests.cli.terminal import PASSWORD, Terminal, ca
from tests.support import marks
from tests.support.world import data_patch
from unstale.cluster.connection import Connection
from unstale.local import samples
from unstale.local.scenes.openshift import machine_config_pool
from unstale.local.waiting import wait_for
from unstale.model import kinds
from unstale.model.kinds import SECRET
from unstale.model.refs import Ref

CONFIG = Ref(kinds.MACHINE_CONFIG, "", "99-worker-unstale-proxy")
CONFIG_ROW = f"MachineConfig/{CONFIG.name}"


def cells(text):
    return [re.split(r"\s{2,}", line) for line in text.splitlines()]


def test_a_cluster_where_nothing_opted_in_points_to_discover(terminal):
    result = terminal.run("check")
    assert result.exit_code == 0
    assert result.stdout.startswith("Nothing has opted in. `unstale check --discover`")


def test_the_table_words_what_is_pending_as_pending(terminal, admin, team):
    settings = admin.create(samples.config_map(team, "settings", {"a": "1"}))
    terminal.app(team, "web", settings)
    source, copy = terminal.mirrored(team, "shared", {"k": "1"})
    fresh = terminal.run("check")
    assert (fresh.exit_code, fresh.stdout) == (0, "Nothing is stale: 2 fresh.\n")

    admin.patch(settings, {"data": {"a": "2"}})
    admin.patch(source, {"data": {"k": "2"}})
    result = terminal.run("check", "-A")
    assert result.exit_code == 1
    assert cells(result.stdout) == [
        ["STATE", "FUNCTION", "TARGET", "CAUSE", "SOURCE"],
        ["stale", "mirror", str(copy), "key k differs", str(source)],
        [
            "stale",
            "rollout",
            f"deployment {team}/web",
            "it has not restarted for a change of configmap/settings",
            str(settings),
        ],
        [""],
        ["Stale or broken: 2 stale."],
    ]
    document = json.loads(terminal.run("check", "-o", "json").stdout)
    assert document == yaml.safe_load(terminal.run("check", "-o", "yaml").stdout)
    head = {key: document[key] for key in ("apiVersion", "kind", "result", "counts")}
    assert head == {
        "apiVersion": "unstale.dev/v1",
        "kind": "Check",
        "result": "stale",
        "counts": {"stale": 2},
    }


def test_paused_orphaned_and_refused_and_a_warning_on_a_fresh_target(terminal, admin, world, team):
    source, copy = terminal.mirrored(team, "shared", {"k": "1"})
    admin.patch(copy, {"metadata": {"annotations": {"unstale.dev/pasued": "true"}}})
    result = terminal.run("check")
    assert result.exit_code == 0
    assert f"warning: {copy}: annotation unstale.dev/pasued is unknown" in result.stdout

    terminal.pause(copy, "[bold]freeze[/] \x1b[2J")
    admin.patch(source, {"data": {"k": "2"}})
    result = terminal.run("check", color=True)
    assert result.exit_code == 3
    assert r"is paused: [bold]freeze[/] \x1b[2J; key k differs" in result.stdout
    assert "\x1b" not in result.stdout

    admin.delete(source)
    admin.create(samples.config_map(team, "empty", labels={marks.INJECT_BUNDLE: "none"}))
    assert terminal.states() == (1, {"ConfigMap/shared": "orphaned", "ConfigMap/empty": "refused"})

    world.policy(max_rollouts="many")
    code, rows = terminal.check()
    assert (code, list(rows), rows["ConfigMap/unstale"]["reason"]) == (1, ["ConfigMap/unstale"], "BadPolicy")


def test_a_restart_that_waits_shows_until_when(terminal, admin, world, team):
    opens = (datetime.now(UTC) + timedelta(hours=3)).replace(minute=0, second=0, microsecond=0)
    window = f"Mon-Sun {opens:%H}:00-{opens:%H}:30 UTC"
    settings = admin.create(samples.config_map(team, "settings", {"a": "1"}))
    terminal.app(team, "web", settings, annotations={marks.WINDOW: window})
    world.put(settings, a="2")
    result = terminal.run("check")
    head, row = cells(result.stdout)[:2]
    assert (result.exit_code, row[0], row[head.index("UNTIL")]) == (
        3,
        "waiting",
        f"{opens:%Y-%m-%dT%H:%M:%SZ}",
    )


def test_a_restarted_workload_is_not_fresh_while_old_pods_remain(terminal, admin, world, team):
    settings = admin.create(samples.config_map(team, "settings", {"a": "1"}))
    web = terminal.app(team, "web", settings)
    admin.patch(web, {"spec": {"strategy": {"type": "RollingUpdate"}}})
    world.put(settings, a="2")
    wait_for(lambda: admin.get(web).at("status", "replicas") == 2, "the new pod")
    assert terminal.states() == (3, {"Deployment/web": "waiting"})


def test_a_machine_config_that_stands_still_is_a_failure(terminal, admin, world, team):
    proxy = terminal.proxy()
    pool = admin.create(machine_config_pool("worker"))
    world.policy(functions="rollout")
    assert terminal.states() == (3, {CONFIG_ROW: "paused"}), "one that does not exist holds no node"
    world.policy()
    world.event(pool)
    assert "has no status, so nothing is known of its nodes" in terminal.run("check").stdout

    terminal.pause(pool)
    assert terminal.states() == (3, {CONFIG_ROW: "paused"})
    terminal.proxy("new")
    assert terminal.states() == (1, {CONFIG_ROW: "frozen"})
    assert (
        "cluster-scoped targets, such as MachineConfigs, were not looked at"
        in terminal.run("check", "-n", team).stdout
    )

    terminal.proxy("old")
    world.policy(proxy_from="status")
    assert terminal.states() == (1, {CONFIG_ROW: "frozen"}), "paused, and waiting for the Proxy's status"
    terminal.pause(pool, "false")
    code, rows = terminal.check()
    assert (code, rows[CONFIG_ROW]["state"]) == (1, "frozen")
    assert f"the status of {proxy} has not been computed" in rows[CONFIG_ROW]["cause"]

    for settings in ({"functions": "rollout"}, {"only_namespaces": team}):
        world.policy(**settings)
        assert terminal.states() == (1, {CONFIG_ROW: "frozen"})


def test_diff_shows_text_files_and_certificates_but_nothing_secret(terminal, admin, world, team):
    terminal.proxy()
    terminal.proxy_secret(team)
    world.add(machine_config_pool("worker"))
    root, _, _ = terminal.bundle_chain(team)
    text, _ = terminal.mirrored(team, "text", {"app.ini": "a=1\nb=2\n"})
    secret, _ = terminal.mirrored(team, "login", {"password": f"{PASSWORD}-1", "gone": "x"}, SECRET)
    terminal.proxy("new")
    admin.patch(root, {"data": {"next.crt": ca("Root 2026")}})
    admin.patch(text, {"data": {"app.ini": "a=1\nb=3\n"}})
    admin.patch(secret, data_patch(secret, {"password": f"{PASSWORD}-2", "gone": None}))

    shown = terminal.run("check", "--diff").stdout
    assert "  ~ key app.ini\n        a=1\n      - b=2\n      + b=3\n" in shown
    assert f"secret {team}/login (mirror)\n  - key gone\n  ~ key password\n\n" in shown
    assert re.search(r"\+ CN=Root 2026  expires \d{4}-\d\d-\d\d", shown)
    assert "~ file /etc/unstale/proxy.env" in shown
    for output in (
        shown,
        terminal.run("check", "--diff", "-o", "json").stdout,
        terminal.run("explain", "-o", "yaml").stdout,
    ):
        assert "hunter2" not in output
        assert "base64" not in output
        assert samples.encoded({"k": PASSWORD})["k"][:12] not in output


def test_discover_finds_pods_older_than_what_they_read_at_start(terminal, admin, plane, team):
    settings = admin.create(samples.config_map(team, "settings", {"a": "1"}))
    apps = [
        terminal.app(team, "old", settings, opted_in=False),
        terminal.app(team, "mounts", settings, opted_in=False, mounted=True),
        terminal.app(team, "joined-late", settings),
    ]
    terminal.app(team, "young", settings, opted_in=False)
    assert terminal.states("--discover") == (0, {"Deployment/joined-late": "fresh"})
    for app in apps:
        terminal.age(terminal.pod_of(app))
    assert terminal.states() == (1, {"Deployment/joined-late": "probably-stale"})

    suspects = {"Deployment/old": "probably-stale", "Deployment/joined-late": "probably-stale"}
    assert terminal.states("--discover") == (1, suspects)
    printed = terminal.run("check", "--discover", "-n", team).stdout.splitlines()
    [opt_in] = [shlex.split(line) for line in printed if " label " in line]
    subprocess.run([plane.programs / opt_in[0], f"--cache-dir={plane.folder}/cache", *opt_in[1:]], check=True)
    assert admin.get(apps[0]).labels[marks.ROLLOUT] == "true"


def test_compat_previews_a_migration(terminal, admin, team):
    settings = admin.create(samples.config_map(team, "settings", {"a": "1"}))
    terminal.app(team, "web", settings, opted_in=False, annotations={"reloader.stakater.com/auto": "true"})
    assert terminal.states() == (0, {})
    assert terminal.states("--compat", "wave") == (0, {})
    result = terminal.run("check", "--compat", "Reloader, wave,reflector")
    assert result.exit_code == 0
    assert cells(result.stdout)[1][:4] == [
        "fresh",
        "rollout",
        f"deployment {team}/web",
        "its baseline is yet to be taken, which restarts nothing",
    ]
    assert "as if the policy had compat: reloader, wave, reflector" in result.stdout
    assert "preview with --compat reloader" in terminal.run("explain", "deploy/web", "-n", team).stdout


def test_compat_shows_where_reflector_copied_without_consent(terminal, admin, world, team):
    prefix = "reflector.v1.k8s.emberstack.com/reflection-"
    offer = {
        prefix + "allowed": "true",
        prefix + "auto-enabled": "true",
        prefix + "auto-namespaces": world.home,
    }
    admin.create(samples.secret(team, "login", {"k": "v"}, annotations=offer))
    assert terminal.states() == (0, {})
    code, rows = terminal.check("--compat", "reflector")
    assert (code, rows["Secret/login"]["reason"]) == (1, "NoConsent")


def test_check_and_explain_make_no_write_at_all(terminal, admin, team, monkeypatch):
    """Not even the digest key, a baseline, the ledger or an Event."""
    terminal.proxy()
    admin.create(machine_config_pool("worker"))
    marked = {"labels": {marks.MIRROR: "true", "unstale.dev/typo": "x"}, "annotations": {marks.TO: team}}
    source = admin.create(samples.secret(terminal.world.home, "login", {"k": "v"}, **marked))
    admin.create(samples.config_map(team, "refused", labels={marks.INJECT_BUNDLE: "none"}))
    reads = [samples.env_from(SECRET, "own")]
    admin.create(samples.secret(team, "own", {"k": "v"}))
    admin.create(
        samples.workload(kinds.DEPLOYMENT, team, "web", env_from=reads, labels={marks.ROLLOUT: "true"})
    )

    methods, send = [], Connection.send

    def recording(self, method, *rest):
        methods.append(method)
        return send(self, method, *rest)

    with monkeypatch.context() as patch:
        patch.setattr(Connection, "send", recording)
        assert terminal.run("check", "--diff", "--discover", "--compat", "all").exit_code == 1
        assert terminal.run("check", "--from", str(source)).exit_code == 1
        assert terminal.run("explain").exit_code == 0
        assert terminal.run("explain", "deploy/web", "-n", team).exit_code == 0
    assert set(methods) == {"GET"}


@pytest.fixture
def tenant(admin, plane, world, team):
    """A terminal for someone who may read nothing yet, and a function that grants more."""
    admin.create(samples.service_account(team, "tenant"))
    terminal = Terminal(world, plane.kubeconfig_for(team, "tenant"))
    rbac = "rbac.authorization.k8s.io"

    def grant(namespace, *resources):
        metadata = {"namespace": namespace, "name": resources[0]}
        common = {"apiVersion": f"{rbac}/v1", "metadata": metadata}
        rules = [{"apiGroups": ["*"], "resources": resources, "verbs": ["get", "list"]}]
        admin.create(common | {"kind": "Role", "rules": rules})
        account = {"kind": "ServiceAccount", "namespace": team, "name": "tenant"}
        role = {"apiGroup": rbac, "kind": "Role", "name": resources[0]}
        admin.create(common | {"kind": "RoleBinding", "subjects": [account], "roleRef": role})

    return terminal, grant


def test_what_the_user_may_not_read_is_never_fresh(terminal, tenant, admin, world, team):
    limited, grant = tenant
    settings = admin.create(samples.config_map(team, "settings", {"a": "1"}))
    terminal.app(team, "web", settings)
    terminal.app(team, "db", admin.create(samples.secret(team, "login", {"k": "v"})))

    for command in (["check"], ["check", "--from", "cm/settings"], ["explain", "cm/settings"], ["explain"]):
        result = limited.run(*command)
        assert result.exit_code == 2
        assert "unstale, cannot be read: the API server answered 403" in result.output
        assert "opted in" not in result.output

    grant(world.home, "configmaps", "namespaces")
    grant(team, "configmaps", "namespaces", "deployments")
    expected = (2, {"Deployment/web": "fresh", "Deployment/db": "unknown"})
    wait_for(lambda: limited.states("-n", team) == expected, "the rights to take effect", 10)
    assert limited.states() == (2, {})
    assert limited.states("--from", "cm/settings") == (2, {"Deployment/web": "unknown"}), "pods are unseen"

    admin.patch(settings, {"data": {"a": "2"}})
    assert limited.states("-n", team) == (1, {"Deployment/web": "stale", "Deployment/db": "unknown"})
