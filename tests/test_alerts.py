"""Each alert rule under `promtool test rules`: series that must raise it, and series that must not."""

import re
import shutil
import subprocess

import pytest
import yaml

from tests.install.layouts import of_kind
from tests.support.chart import render
from tests.support.install import ROOT

RULES = yaml.safe_load((ROOT / "knative/monitoring/rules.yaml").read_text())["spec"]
SINCE = "unstale_target_not_fresh_since_timestamp_seconds"
WEB = {"namespace": "shop", "kind": "deployment", "name": "web"}


def braced(labels):
    return "{" + ",".join(f'{name}="{value}"' for name, value in labels.items()) + "}"


def target(state, reason, metric="unstale_target_not_fresh"):
    return metric + braced(WEB | {"function": "rollout", "state": state, "reason": reason})


# With one value a minute, looked at after 90 minutes: the alert's labels, what raises it, and what does not.
CASES = {
    "UnstaleNotMonitored": (
        {},
        {"unstale_sweep_record_readable": "0x90"},
        {"unstale_sweep_record_readable": "1x90"},
    ),
    "UnstaleSweepOverdue": (
        {},
        {"unstale_last_sweep_timestamp_seconds": "2000x90"},
        {"unstale_last_sweep_timestamp_seconds": "0+60x90"},
    ),
    "UnstaleTargetsBroken": (
        WEB | {"function": "rollout", "state": "refused", "reason": "BadValue"},
        {target("refused", "BadValue"): "1x90"},
        {
            target("waiting", "Queued"): "1x90",
            target("stale", "Audit"): "1x90",
            target("stale", "RestartDue"): "_x80 1x10",
        },
    ),
    "UnstaleRestartUndone": (
        WEB,
        {target("refused", "RolledBack"): "1x90"},
        {target("waiting", "Baking"): "1x90"},
    ),
    "UnstaleTargetWaitingLong": (
        WEB | {"reason": "PodsNotReplaced"},
        {target("waiting", "PodsNotReplaced", SINCE): "-20000x90"},
        {target("waiting", "OutsideWindow", SINCE): "-20000x90", target("waiting", "Queued", SINCE): "0x90"},
    ),
    "UnstaleTargetsUnnamed": ({}, {"unstale_unnamed_targets": "3x90"}, {"unstale_unnamed_targets": "0x90"}),
    "UnstaleCertificateExpiresSoon": (
        {"bundle": "corp"},
        {'unstale_bundle_expiry_timestamp_seconds{bundle="corp"}': f"{29 * 86400}x90"},
        {'unstale_bundle_expiry_timestamp_seconds{bundle="corp"}': f"{31 * 86400}x90"},
    ),
    "UnstaleEventsUndelivered": (
        {},
        {"unstale_watch_oldest_event_seconds": "700x90"},
        {"unstale_watch_oldest_event_seconds": "30x90"},
    ),
    "UnstaleWatchFailing": (
        {"kind": "secret"},
        {'unstale_watch_watches{kind="secret",phase="forbidden"}': "1x90"},
        {'unstale_watch_watches{kind="secret",phase="watching"}': "1x90"},
    ),
    "UnstaleQueueOverflowing": (
        {},
        {"unstale_watch_overflows_total": "0+1x90"},
        {"unstale_watch_overflows_total": "0x70 1x20"},
    ),
    "UnstaleEventsFailing": (
        {},
        {'unstale_events_total{code="503"}': "0+1x90", 'unstale_events_total{code="204"}': "0+2x90"},
        {'unstale_events_total{code="503"}': "0+1x90", 'unstale_events_total{code="204"}': "0+9x90"},
    ),
    "UnstaleEventsLost": (
        {"function": "mirror"},
        {'unstale_sweep_caught_total{function="mirror"}': "0+1x90"},
        {'unstale_sweep_caught_total{function="mirror"}': "0x70 5x20"},
    ),
    "UnstaleNotificationsFailing": (
        {"receiver": "chat"},
        # The functions fail once, and are scaled to zero.
        {'unstale_notifications_total{receiver="chat",result="failed"}': "_x75 1 stale"},
        {
            'unstale_notifications_total{receiver="chat",result="failed"}': "1x90",
            'unstale_notifications_total{receiver="chat",result="sent"}': "0+1x90",
        },
    ),
}


ALERTS = [rule for group in RULES["groups"] for rule in group["rules"]]
RUNBOOKS = "docs/operate/runbooks.md"


def test_each_alert_links_to_its_runbook_below_the_address_that_the_chart_is_given():
    given = "https://wiki.example.com/unstale/runbooks"
    (elsewhere,) = of_kind(render({"monitoring": {"enabled": True, "runbookUrl": given}}), "PrometheusRule")
    for base, rules in ((RUNBOOKS, RULES), (given, elsewhere["spec"])):
        links = [rule["annotations"]["runbook_url"] for group in rules["groups"] for rule in group["rules"]]
        assert links == [f"{base}#{rule['alert'].lower()}" for rule in ALERTS]


def test_the_runbooks_have_a_heading_for_each_alert():
    headings = re.findall(r"(?m)^#+ `?(Unstale\w+)`?$", (ROOT / RUNBOOKS).read_text())
    assert sorted(headings) == sorted(rule["alert"] for rule in ALERTS)


def test_each_rule_fires_when_it_should_and_only_then(tmp_path):
    rules = {rule["alert"]: rule for group in RULES["groups"] for rule in group["rules"]}
    assert rules.keys() == CASES.keys()
    if not (promtool := shutil.which("promtool")):
        pytest.skip("promtool is not on the PATH")

    def scenario(is_raised):
        series = [
            each for _, raising, calm in CASES.values() for each in (raising if is_raised else calm).items()
        ]
        alerts = [{"alertname": name, **case[0], **rules[name]["labels"]} for name, case in CASES.items()]
        firing = {
            "expr": 'sum without (alertstate) (ALERTS{alertstate="firing"})',
            "eval_time": "90m",
            "exp_samples": [{"labels": braced(each), "value": 1} for each in alerts if is_raised],
        }
        given = [{"series": name, "values": values} for name, values in series]
        return {"interval": "1m", "input_series": given, "promql_expr_test": [firing]}

    tests = [scenario(True), scenario(False)]
    (tmp_path / "rules.yaml").write_text(yaml.safe_dump(RULES))
    (tmp_path / "tests.yaml").write_text(yaml.safe_dump({"rule_files": ["rules.yaml"], "tests": tests}))
    done = subprocess.run(
        [promtool, "test", "rules", "tests.yaml"], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
