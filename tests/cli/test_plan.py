"""`unstale plan` against the real API server."""

import json

import pytest
import yaml

from tests.cli.terminal import PASSWORD, by_target, ca
from tests.support import marks
from tests.support.browser import chromium
from tests.support.derivations import derivation_crd  # noqa: F401
from tests.support.workloads import consumer, env_key, fleet, unmanaged
from unstale.cluster.connection import Connection
from unstale.local import samples
from unstale.local.admin import Admin
from unstale.local.scenes.openshift import machine_config_pool
from unstale.model.kinds import CRON_JOB, PROXY, SECRET
from unstale.model.refs import Ref


def run_plan(terminal, *manifests, options=()):
    files = ("-f", "-") if manifests else ()
    return terminal.run("plan", *files, *options, input=yaml.safe_dump_all(manifests))


def plan(terminal, *manifests, options=()):
    """The exit code, and the last effect on each Kind/name."""
    result = run_plan(terminal, *manifests, options=("-o", "json", *options))
    return result.exit_code, by_target(json.loads(result.stdout)["effects"])


def actions(terminal, *manifests, options=()):
    code, effects = plan(terminal, *manifests, options=options)
    return code, {name: each["action"] for name, each in effects.items()}


def login(world, to, **data):
    offer = {"labels": {marks.MIRROR: "true"}, "annotations": {marks.TO: to, marks.AS: "db"}}
    return samples.secret(world.home, "login", {"user": "shop", "password": "old"} | data, **offer)


@pytest.fixture
def chain(world, team):
    """A mirrored login, with readers of its password that have opted in or not, and a reader of another key."""
    world.add(login(world, team))
    password = [env_key(SECRET, "db", "password")]
    world.add(consumer(team, "web", env=password))
    world.add(consumer(team, "legacy", env=password, labels={}))
    world.add(consumer(team, "reports", env=[env_key(SECRET, "db", "user")]))
    world.add(consumer(team, "old-reports", env=[env_key(SECRET, "db", "user")], labels={}))


@pytest.mark.usefixtures("chain")
def test_the_tree_goes_from_the_edit_to_the_pods_with_only_get_and_no_value(
    terminal, world, team, monkeypatch
):
    methods, send = set(), Connection.send
    monkeypatch.setattr(
        Connection, "send", lambda self, verb, *rest: methods.add(verb) or send(self, verb, *rest)
    )
    edit = login(world, team, password=PASSWORD)
    assert run_plan(terminal, edit).output.splitlines() == [
        f"secret {world.home}/login  edited: keys ~password",
        f"└── secret {team}/db  updated: keys ~password",
        f"    ├── deployment {team}/legacy  not restarted: it has not opted in; it reads this only at start",
        f"    └── deployment {team}/web  restarted: for a change of secret/db:password",
        "",
        "Nothing would be refused: 1 not restarted, 1 restarted, 1 updated, 1 edited.",
    ]
    for output in ("json", "yaml", "html"):
        text = run_plan(terminal, edit, options=("-o", output)).output
        assert "legacy" in text
        assert PASSWORD not in text
        assert edit["data"]["password"] not in text
    assert methods == {"GET"}


@pytest.mark.usefixtures("chain")
def test_the_page_draws_the_same_tree(terminal, world, team, tmp_path):
    page = tmp_path / "plan.html"
    page.write_text(run_plan(terminal, login(world, team, password="new"), options=("-o", "html")).output)
    with chromium(tmp_path) as browser:
        browser.open(page)
        assert browser.texts("h1") == ["Nothing would be refused"]
        assert [each.rpartition("/")[2] for each in browser.texts("article a")] == [
            "login",
            "db",
            "legacy",
            "web",
        ]
        assert browser.texts("#targets .badge") == ["not restarted", "restarted", "updated", "edited"]


@pytest.mark.usefixtures("chain")
def test_what_is_stale_already_is_not_put_down_to_the_edit(terminal, admin, world, team):
    admin.patch(Ref(SECRET, world.home, "login"), {"data": samples.encoded({"password": "unheard"})})
    assert run_plan(terminal, login(world, team, password="unheard")).output == "Nothing would change.\n"
    _, effects = plan(terminal, login(world, team, password="unheard", note="new"))
    assert effects.keys() == {"Secret/login", "Secret/db"}
    assert effects["Secret/db"]["keys"] == {"added": ["note"], "changed": [], "removed": []}


@pytest.mark.usefixtures("chain")
def test_a_required_key_that_goes_fails_the_plan_for_every_kind_of_reader(terminal, admin, world, team):
    template = consumer(team, env=[env_key(SECRET, "db", "password")])["spec"]["template"]
    template["spec"]["restartPolicy"] = "Never"
    jobs = {"schedule": "0 0 1 1 *", "jobTemplate": {"spec": {"template": template}}}
    admin.create(samples.build(CRON_JOB, team, "nightly", spec=jobs))
    world.add(consumer(team, "lenient", env=[env_key(SECRET, "db", "password", optional=True)]))
    edit = login(world, team)
    del edit["data"]["password"]
    code, found = actions(terminal, edit)
    assert code == 1
    assert found == {
        "Secret/login": "edit",
        "Secret/db": "update",
        "Deployment/lenient": "restart",
        **dict.fromkeys(["Deployment/web", "Deployment/legacy", "CronJob/nightly"], "lose"),
    }


def test_what_a_first_stage_holds_is_shown_as_coming_after_it(terminal, world, team, ns):
    def staged(**data):
        manifest = login(world, f"{canary},{team}", **data)
        manifest["metadata"]["annotations"][marks.FIRST] = canary
        return manifest

    canary = ns("canary")
    world.event(world.add(staged()), follow=True)
    for space, key in ((canary, "password"), (team, "password"), (team, "user")):
        world.add(consumer(space, key, env=[env_key(SECRET, "db", key)]))
    source = f"secret {world.home}/login"
    assert run_plan(terminal, staged(password="new")).output.splitlines()[:-2] == [
        f"{source}  edited: keys ~password",
        f"├── secret {canary}/db  updated: keys ~password",
        f"│   └── deployment {canary}/password  restarted: for a change of secret/db:password",
        f"└── secret {team}/db  updated: keys ~password; after the first stage of {source}",
        f"    └── deployment {team}/password  restarted: for a change of secret/db:password; "
        f"after the first stage of {source}",
    ]


def test_a_change_that_is_staged_already_is_not_put_down_to_an_edit_of_the_policy(terminal, world, team, ns):
    canary = ns("canary")
    source = world.add(login(world, f"{canary},{team}"))
    world.add(consumer(canary, env=[env_key(SECRET, "db", "password")]))
    world.annotate(source, {marks.FIRST: canary})
    world.put(source, password="new")
    world.sweep()
    assert world.check()[Ref(SECRET, team, "db")].reason == "Staged"
    policy = samples.config_map(world.home, marks.POLICY_NAME, {"loop-limit": "none"})
    assert actions(terminal, policy) == (0, {"ConfigMap/unstale": "edit"})


def test_a_first_stage_without_a_reader_would_hold_the_change(terminal, world, team, ns):
    canary = ns("canary")
    before, edit = (login(world, f"{canary},{team}", password=each) for each in ("old", "new"))
    for each in (before, edit):
        each["metadata"]["annotations"][marks.FIRST] = canary
    world.event(world.add(before), follow=True)
    code, effects = plan(terminal, edit)
    assert (code, effects["Secret/login"]["reason"]) == (1, "StageUnproven")


def test_deletions(terminal, world, team, ns):
    fleet(world, team, 1)
    code, found = actions(terminal, options=("--delete", "cm/settings", "-n", team))
    assert (code, found) == (1, {"ConfigMap/settings": "edit", "Rollout/app-00": "lose"})
    code, found = actions(terminal, options=("--delete", f"namespace/{team}"))
    assert (code, {*found.values()}) == (0, {"edit"})
    result = run_plan(terminal, options=("--delete", "cm/setings", "-n", team))
    assert (result.exit_code, result.stderr) == (2, f"error: configmap {team}/setings does not exist\n")


def test_restarts_say_when_and_an_edit_of_the_policy_lets_them_go(terminal, world, team):
    world.policy(max_rollouts="1")
    source, _ = fleet(world, team, 2)
    edit = samples.config_map(team, "settings", {"a": "2"})
    assert sorted(each["reason"] for each in plan(terminal, edit)[1].values()) == ["", "Queued", "Restarted"]

    world.policy(settle="2h")
    waiting = plan(terminal, edit)[1]["Rollout/app-00"]
    assert (waiting["action"], waiting["reason"]) == ("wait", "Settling")
    assert waiting["until"] in waiting["cause"]

    world.put(source, a="2")
    policy = samples.config_map(world.home, marks.POLICY_NAME)
    restarts = dict.fromkeys(["Rollout/app-00", "Rollout/app-01"], "restart")
    assert actions(terminal, policy) == (0, {"ConfigMap/unstale": "edit"} | restarts)
    code, effects = plan(terminal, policy | {"data": {"setle": "1m"}})
    assert (code, effects["ConfigMap/unstale"]["reason"]) == (1, "BadPolicy")


def test_an_opt_in_is_previewed(terminal, admin, world, team):
    supplies = {marks.BUNDLE_SOURCE_PREFIX + "corp": "true"}
    world.add(samples.config_map(world.home, "root", {"ca.crt": ca("Root")}, labels=supplies))
    admin.create(samples.config_map(team, "settings", {"a": "1"}))
    admin.create(consumer(team, labels={}))
    asking = samples.config_map(team, "trust", labels={marks.INJECT_BUNDLE: "corp"})
    _, effects = plan(terminal, asking, consumer(team))
    assert effects["ConfigMap/trust"]["keys"]["added"] == ["ca-bundle.crt"]
    assert effects["Deployment/app"]["reason"] == "BaselineRecorded"
    world.add(asking)
    assert plan(terminal, asking) == (0, {})


@pytest.mark.usefixtures("chain")
def test_a_template_that_is_edited_beside_the_source_of_a_copy_may_roll_twice(terminal, world, team):
    def released(name, key):
        return consumer(team, name, env=[env_key(SECRET, "db", key), {"name": "RELEASE", "value": "2"}])

    edit = login(world, team, password="new"), released("web", "password"), released("reports", "user")
    _, effects = plan(terminal, *edit)
    assert f"a second rollout may follow, since secret {team}/db" in effects["Deployment/web"]["cause"]
    assert "one rollout" in effects["Deployment/reports"]["cause"]


def test_what_a_workload_lacks_already_is_not_lost_by_its_opt_in(terminal, world, team):
    world.add(consumer(team, "web", env=[env_key(SECRET, "absent", "password")], labels={}))
    opted_in = consumer(team, "web", env=[env_key(SECRET, "absent", "password")])
    code, effects = plan(terminal, opted_in)
    assert (code, effects["Deployment/web"]["reason"]) == (0, "InputMissing")


def test_an_opt_in_beside_a_change_promises_no_restart(terminal, world, team):
    world.add(samples.secret(team, "db", {"password": "old"}))
    password = [env_key(SECRET, "db", "password")]
    world.add(consumer(team, "web", env=password, labels={}))
    edit = samples.secret(team, "db", {"password": "new"}), consumer(team, "web", env=password)
    assert "apply the opt-in first" in run_plan(terminal, *edit).output


def test_taking_back_a_change_that_still_waits_leaves_no_reader_behind(terminal, world, team):
    db = world.add(samples.secret(team, "db", {"password": "old"}))
    held = {marks.SETTLE: "1h"}
    world.add(consumer(team, "web", env=[env_key(SECRET, "db", "password")], annotations=held))
    world.put(db, password="new")
    _, planned = actions(terminal, samples.secret(team, "db", {"password": "old"}))
    assert planned == {"Secret/db": "edit", "Deployment/web": "record"}


def test_nodes_that_reboot(terminal, admin, world):
    proxy = terminal.proxy()
    admin.apply(machine_config_pool("worker"))
    world.event(proxy)
    edit = samples.build(
        PROXY, "", "cluster", spec={"httpProxy": f"http://svc:{PASSWORD}@new.example.com:3128"}
    )
    assert actions(terminal, edit)[1]["MachineConfig/99-worker-unstale-proxy"] == "reboot"
    assert PASSWORD not in run_plan(terminal, edit).output


def test_what_the_api_server_would_refuse(terminal, admin, team):
    admin.create(samples.config_map(team, "fixed", {"a": "1"}, immutable=True))
    edits = (
        samples.config_map(team, "fixed", {"a": "2"}, immutable=True),
        samples.secret(team, "big", {"a": "x" * 2**21}),
    )
    assert actions(terminal, *edits) == (1, {"ConfigMap/fixed": "refuse", "Secret/big": "refuse"})


RELEASE = """\
---
# Source: shop/templates/empty.yaml
---
apiVersion: v1
kind: List
items:
- {apiVersion: v1, kind: Secret, metadata: {name: db}, stringData: {password: PASSWORD}}
- {apiVersion: example.com/v1, kind: Widget, metadata: {name: w}}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: fixtures, annotations: {helm.sh/hook: test}}
---
apiVersion: batch/v1
kind: Job
metadata: {generateName: migrate-}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, labels: {unstale.dev/rollout: "true"}}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}, annotations: null}
    spec:
      containers:
      - name: main
        image: app:TAG
        envFrom: [{secretRef: {name: db}}]
        ports: [{containerPort: 80}]
        resources: {requests: {cpu: 0.5, memory: 1024Mi}}
        readinessProbe: {httpGet: {port: 80}}
        env: [{name: POD, valueFrom: {fieldRef: {fieldPath: metadata.name}}}]
"""


def test_a_rendered_release_is_one_rollout_and_none_if_it_is_the_same(terminal, admin, world, team):
    def effects(text):
        document = json.loads(terminal.run("plan", "-f", "-", "-n", team, "-o", "json", input=text).stdout)
        assert document["notes"] == [
            "Nothing is derived from these kinds here, so they are left out: Widget."
        ]
        return [(each["target"]["name"], each["action"], each["reason"]) for each in document["effects"]]

    assert effects(RELEASE) == [
        ("db", "edit", ""),
        ("web", "edit", ""),
        ("web", "record", "BaselineRecorded"),
    ]
    _, listed, _, _, web = yaml.safe_load_all(RELEASE)
    for each in (listed["items"][0], web):
        each["metadata"]["namespace"] = team
        world.event(ref := Admin(admin.cluster, "helm").create(each))
    sidecar = {"name": "agent", "image": "agent:1"}
    Admin(admin.cluster, "injector").apply(
        samples.build(ref.kind, team, "web", spec={"template": {"spec": {"containers": [sidecar]}}})
    )
    world.event(ref)
    assert effects(RELEASE) == []
    rotated = RELEASE.replace("PASSWORD", "new")
    assert effects(rotated) == [("db", "edit", ""), ("web", "restart", "Restarted")]
    assert effects(rotated.replace("TAG", "2")) == [("db", "edit", ""), ("web", "restart", "")]
    assert effects(RELEASE.replace("readinessProbe", "# ")) == [("web", "restart", "")]


@pytest.mark.usefixtures("derivation_crd")
def test_a_key_that_a_template_computes_is_not_named(terminal, admin, world, team):
    world.add(samples.secret(team, "login", {"password": "earlier-value"}))
    inputs = {"login": {"kind": "Secret", "name": "login"}}
    world.add(
        samples.derivation(team, "keyed", inputs, {"kind": "Secret"}, dataFrom="{{ {login.password: 'x'} }}")
    )
    assert world.data(Ref(SECRET, team, "keyed")) == {"earlier-value": "x"}
    edited = run_plan(terminal, samples.secret(team, "login", {"password": PASSWORD})).output
    assert "keys +(hidden) -(hidden)" in edited
    deleted = run_plan(terminal, options=("--delete", f"secret/{team}/keyed")).output
    assert "keys -(hidden)" in deleted
    assert not [value for value in (PASSWORD, "earlier-value") if value in edited + deleted]


def test_many_namespaces_cost_no_request_each(terminal, admin, world, ns, monkeypatch):
    def requests_with(count):
        for team in [ns("many") for _ in range(count)]:
            admin.create(unmanaged(team, env=[env_key(SECRET, "db", "password")]))
        world.event(admin.apply(login(world, "many-*")), follow=True)
        sent, send = [], Connection.send
        with monkeypatch.context() as patch:
            patch.setattr(Connection, "send", lambda self, *rest: sent.append(rest[1]) or send(self, *rest))
            counts = json.loads(
                run_plan(terminal, login(world, "many-*", password="new"), options=("-o", "json")).stdout
            )
        return counts["counts"]["restart"], len([url for url in sent if "/many-" in url])

    (few, first), (many, second) = requests_with(12), requests_with(12)
    assert (few, many, first) == (12, 24, second)


def test_a_user_without_the_digest_key_gets_a_plan_and_one_without_secrets_does_not(
    terminal, world, team, limited
):
    world.add(samples.secret(team, "db", {"password": "old", "user": "shop"}))
    for key in ("password", "user"):
        world.add(consumer(team, key, env=[env_key(SECRET, "db", key)]))
    edit = samples.secret(team, "db", {"password": "new", "user": "shop"})
    assert actions(terminal, edit, options=limited()) == (2, {"Secret/db": "unknown"})
    as_user = limited("get", "list")
    assert actions(terminal, edit, options=as_user) == (
        2,
        {"Secret/db": "edit", "Deployment/password": "restart"},
    )
    text = run_plan(terminal, edit, options=as_user).output
    assert "You may not read secret" in text
    assert "could not tell: cannot list secrets" in text, "it may have copies elsewhere"
    stranger = run_plan(terminal, edit, options=("--as", "stranger"))
    assert (stranger.exit_code, "restarted" in stranger.output) == (2, False)


@pytest.mark.parametrize(
    ("arguments", "text", "error"),
    [
        ((), "", "name the edit with -f FILE or --delete KIND/NAME"),
        (("-f", "-"), "# nothing\n", "the files hold no object"),
        (
            ("-f", "-"),
            "{apiVersion: v1, kind: Secrt, metadata: {name: a}}",
            "the cluster has no kind 'Secrt' in 'v1'",
        ),
        (("-f", "-"), "a: [", "-: not valid YAML at line 2"),
    ],
)
def test_no_edit_is_no_pass(terminal, arguments, text, error):
    result = terminal.run("plan", *arguments, input=text)
    assert (result.exit_code, result.stderr) == (2, f"error: {error}\n")
