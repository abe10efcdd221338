"""Both commands as processes, their metrics, and the alert rules in a real Prometheus."""

import json
import re
import subprocess
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest
import urllib3
import yaml

from tests.support import marks
from tests.support.gateways import web_server
from tests.support.install import ROOT, build, install_rbac
from tests.support.scraping import scrape
from unstale.local import processes, samples
from unstale.local.certificates import make_ca
from unstale.local.children import Child, clean_environment, reserved_port
from unstale.local.programs import Toolset, find_programs
from unstale.local.waiting import wait_for

PROMETHEUS = Toolset("prometheus", ("prometheus",), ("prometheus",))
MANUAL = (ROOT / "docs/operate/monitoring.md").read_text()
METRICS = (ROOT / "docs/reference/metrics.md").read_text()
EXPIRY = (datetime.now(UTC) + timedelta(days=7)).replace(microsecond=0)


@pytest.fixture(scope="module")
def installed(plane, admin):
    """Swept once, with a certificate that expires soon then a target that is refused, and a receiver that is gone."""
    home = "monitoring-home"
    accounts = install_rbac(plane, home)
    authority = {"ca.crt": make_ca("soon", EXPIRY).decode()}
    admin.create(
        samples.config_map(home, "ca", authority, labels={f"{marks.BUNDLE_SOURCE_PREFIX}corp": "true"})
    )
    admin.create(samples.config_map(home, "trust", labels={marks.INJECT_BUNDLE: "corp"}))
    with (
        web_server(lambda request: (404, b"")) as chat,
        processes.serve(accounts.functions, home) as serve,
        processes.watch(accounts.watch, home, serve.url) as watch,
    ):
        receiver = {"url": chat.url, "format": "cloudevent"}
        admin.create(samples.secret(home, "chat", receiver, labels={"unstale.dev/notify": "true"}))
        wait_for(lambda: scrape(watch.url)["unstale_last_sweep_timestamp_seconds"][()], "the first sweep")
        admin.create(samples.config_map(home, "to-nowhere", labels={marks.MIRROR: "true"}))
        wait_for(lambda: scrape(watch.url).get("unstale_target_not_fresh"), "its event to reach the ledger")
        wait_for(lambda: scrape(serve.url).get("unstale_notifications_total"), "the message about it")
        yield SimpleNamespace(home=home, accounts=accounts, serve=serve, watch=watch, chat=chat)


@pytest.fixture(scope="module")
def rules_file():
    command = re.search(r"^(sed .*) > ", MANUAL, re.MULTILINE)[1]
    return subprocess.run(command, shell=True, cwd=ROOT, capture_output=True, text=True, check=True).stdout


def alerts_of(rules_file):
    return [rule for group in yaml.safe_load(rules_file)["groups"] for rule in group["rules"]]


def test_the_plain_rules_are_those_of_the_kustomization(rules_file):
    [shipped] = [each for each in build("knative/monitoring") if each["kind"] == "PrometheusRule"]
    assert yaml.safe_load(rules_file) == shipped["spec"]


def test_the_rules_and_the_manual_name_the_metrics_that_are_exported(installed, rules_file):
    exported = {
        re.sub("_(bucket|count|sum)$", "", name)
        for process in (installed.serve, installed.watch)
        for name in scrape(process.url)
    }
    assert set(re.findall(r"unstale_\w+", rules_file)) <= exported
    assert set(re.findall(r"unstale_\w+", METRICS)) == exported


def test_the_sweep_record_is_served_without_the_functions(installed):
    settings = {"KUBECONFIG": str(installed.accounts.watch), "UNSTALE_METRICS_ONLY": "true"}
    with processes.run(
        "watch", {**settings, "UNSTALE_HOME_NAMESPACE": installed.home}, None, "/readyz"
    ) as alone:
        figures = scrape(alone.url)
        assert alone.stop() == 0
    assert figures["unstale_bundle_expiry_timestamp_seconds"] == {("corp",): EXPIRY.timestamp()}
    assert (
        figures["unstale_last_sweep_targets"]["trust", "changed"]
        + figures["unstale_last_sweep_targets"]["trust", "fresh"]
        == 1
    )
    [(function, kind, name, namespace, _, state)] = figures["unstale_target_not_fresh"]
    assert (function, kind, name, namespace, state) == (
        "mirror",
        "configmap",
        "to-nowhere",
        installed.home,
        "refused",
    )
    assert figures["unstale_last_sweep_timestamp_seconds"][()] > 0
    assert not [name for name in figures if name.startswith("unstale_watch_")]


def test_watch_tells_the_receivers_when_sweeps_are_overdue(installed):
    settings = {
        "KUBECONFIG": str(installed.accounts.watch),
        "UNSTALE_METRICS_ONLY": "true",
        "UNSTALE_HOME_NAMESPACE": installed.home,
        "UNSTALE_SWEEP_INTERVAL": "1s",
    }
    with processes.run("watch", settings, None, "/readyz") as alone:
        wait_for(lambda: scrape(alone.url).get("unstale_notifications_total"), "the message")
    assert [each.headers["ce-type"] for each in installed.chat.seen].count("dev.unstale.sweep.overdue") == 1


def dashboard_queries():
    command = re.search(r"^(sed .*dashboard.yaml) > ", MANUAL, re.MULTILINE)[1]
    dashboard = json.loads(
        subprocess.run(command, shell=True, cwd=ROOT, capture_output=True, check=True).stdout
    )
    queries = [target["expr"] for panel in dashboard["panels"] for target in panel["targets"]]
    return [each.replace("$namespace", ".*").replace("$__rate_interval", "1m") for each in queries]


def test_prometheus_raises_the_alerts_that_apply_and_answers_the_dashboard(installed, rules_file, tmp_path):
    (tmp_path / "rules.yaml").write_text(rules_file)
    targets = [each.url.removeprefix("http://") for each in (installed.serve, installed.watch)]
    config = {
        "global": {"scrape_interval": "1s", "evaluation_interval": "500ms"},
        "rule_files": ["rules.yaml"],
        "scrape_configs": [{"job_name": "unstale", "static_configs": [{"targets": targets}]}],
    }
    (tmp_path / "prometheus.yml").write_text(yaml.safe_dump(config))

    def rules():
        try:
            answer = urllib3.request(
                "GET", f"http://127.0.0.1:{port}/api/v1/rules", retries=False, timeout=10
            )
        except urllib3.exceptions.HTTPError:
            return []
        groups = answer.json()["data"]["groups"] if answer.status == 200 else []
        return [rule for group in groups for rule in group["rules"]]

    def has_answer(query):
        answer = urllib3.request(
            "GET", f"http://127.0.0.1:{port}/api/v1/query", fields={"query": query}
        ).json()
        assert answer["status"] == "success", query
        return bool(answer["data"]["result"])

    def raised():
        return {rule["name"] for rule in rules() if rule["alerts"]}

    with reserved_port() as port:
        command = [find_programs(PROMETHEUS) / "prometheus", f"--web.listen-address=127.0.0.1:{port}"]
        prometheus = Child("prometheus", command, tmp_path / "log", clean_environment())
        try:
            # Prometheus evaluates for some seconds before its first scrape.
            prometheus.wait_until(lambda: "UnstaleNotMonitored" in raised(), 30)
            prometheus.wait_until(
                lambda: (
                    raised()
                    == {
                        "UnstaleTargetsBroken",
                        "UnstaleCertificateExpiresSoon",
                        "UnstaleNotificationsFailing",
                    }
                ),
                30,
            )
            assert [rule["health"] for rule in rules()] == ["ok"] * len(alerts_of(rules_file))
            prometheus.wait_until(lambda: all(map(has_answer, dashboard_queries())), 30)
        finally:
            prometheus.kill()
