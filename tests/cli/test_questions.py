"""`check` for one object, a selector or a fleet, and what it says of keys that have no effect."""

import json

import yaml

from tests.cli.terminal import PASSWORD, run
from tests.support import marks
from unstale.local import samples
from unstale.model import kinds
from unstale.model.refs import namespace_ref


def test_one_object_or_a_selector_narrows_the_answer(terminal, admin, team):
    source, copy = terminal.mirrored(team, "shared", {"k": "1"})
    web = terminal.app(team, "web", copy)
    terminal.app(team, "other", admin.create(samples.config_map(team, "settings", {"a": "1"})))
    admin.patch(web, {"metadata": {"labels": {"tier": "front"}}})
    admin.patch(source, {"data": {"k": "2"}})
    assert terminal.states("deploy/web", "-n", team) == (
        1,
        {"ConfigMap/shared": "stale", "Deployment/web": "waiting"},
    )
    assert terminal.states("deploy", f"{team}/other") == (0, {"Deployment/other": "fresh"})
    assert set(terminal.states("-l", "tier=front")[1]) == {"Deployment/web"}
    for arguments, words in (
        (["-l", "tier=frnot"], "no target has the labels tier"),
        (["deploy/wbe", "-n", team], "does not exist"),
        (["deploy/web", "--from", "cm/shared"], "either KIND/NAME or --from"),
    ):
        result = terminal.run("check", *arguments)
        assert (result.exit_code, words in result.output) == (2, True)


def test_a_fleet_is_one_table_and_a_cluster_that_is_away_hides_no_other(
    terminal, admin, plane, team, tmp_path
):
    source, copy = terminal.mirrored(team, "login", {"k": PASSWORD}, kinds.SECRET)
    terminal.bundle_chain(team)
    config = yaml.safe_load(plane.kubeconfig.read_text())
    config["contexts"] = [config["contexts"][0] | {"name": name} for name in ("east", "west")]
    (tmp_path / "config").write_text(yaml.safe_dump(config | {"current-context": "east"}))
    options = ["--kubeconfig", tmp_path / "config", "--home-namespace", terminal.world.home]
    fleet = ["check", *options, "--context", "east", "--context", "west"]
    assert run(*fleet).stdout.startswith(
        "Nothing is stale in 2 clusters: 6 fresh.\neast: Nothing is stale: 3 fresh."
    )
    assert run(*fleet, "--context", "gone").exit_code == 2

    admin.patch(source, {"data": samples.encoded({"k": f"{PASSWORD}-2"})})
    assert run(*fleet).stdout.splitlines()[2].split()[:5] == ["stale", "west", "mirror", "secret", copy.path]
    document = json.loads(run(*fleet, "--context", "gone", "-o", "json").stdout)
    assert [each["result"] for each in document["contexts"]] == ["stale", "stale", "unknown"]
    page = run(*fleet, "--diff", "-o", "html")
    assert (page.exit_code, page.stdout.count("CN=Root 2025"), "hunter2" in page.stdout) == (1, 2, False)


def test_what_a_move_would_lose_is_a_row_in_the_preview_and_a_warning_after_it(terminal, admin, world, team):
    key = "reflector.v1.k8s.emberstack.com/reflection-labels"
    admin.create(samples.secret(team, "login", {"k": "v"}, annotations={key: "true"}))
    assert terminal.check("--compat", "wave") == (0, {})
    code, rows = terminal.check("--compat", "reflector")
    assert (code, rows["Secret/login"]["reason"]) == (1, "NotHonoured")
    world.policy(compat="reflector")
    result = terminal.run("check")
    assert (result.exit_code, f"{key} is not honoured" in result.stdout) == (0, True)


def test_our_label_in_a_pod_template_gets_a_warning(terminal, admin, team):
    workload = samples.workload(kinds.DEPLOYMENT, team, "web", spec={"replicas": 0})
    workload["spec"]["template"]["metadata"]["labels"][marks.ROLLOUT] = "true"
    admin.create(workload)
    assert (
        f"warning: deployment {team}/web: label {marks.ROLLOUT} has no effect" in terminal.run("check").stdout
    )


def test_an_option_on_a_workload_that_has_not_opted_in_gets_a_warning(terminal, admin, team):
    tuned = {"annotations": {marks.SETTLE: "30s"}, "spec": {"replicas": 0}}
    for name, labels in {"forgotten": {}, "out": {marks.ROLLOUT: "false"}}.items():
        admin.create(samples.workload(kinds.DEPLOYMENT, team, name, labels=labels, **tuned))
    result = terminal.run("check")
    assert (result.exit_code, result.stdout.count("has not opted in")) == (0, 1)
    assert f"warning: deployment {team}/forgotten: it has not opted in" in result.stdout

    admin.patch(namespace_ref(team), {"metadata": {"labels": {marks.ROLLOUT: "true"}}})
    assert "has not opted in" not in terminal.run("check").stdout
