"""The benchmark harness still runs, and still notices a wrong result. Nothing here depends on a time."""

import sys
from contextlib import nullcontext
from dataclasses import replace

import orjson
import pytest

from benchmarks.contenders import floor, kopf
from benchmarks.lab import QUICK, REPOSITORY, Lab
from benchmarks.results import Figure, Row, beside, ratio, slowdown
from benchmarks.rounds import Lane
from benchmarks.rows import PEER_ROWS, ROWS
from benchmarks.workloads import AnnotatedDeployments, Bundles, Deployments
from unstale.local.control_plane import ControlPlane
from unstale.local.waiting import LocalError

# Restarts the annotated Deployments in the namespace of each ConfigMap that changes.
PEER = """
import os
from unstale.cluster.client import Cluster, Query
from unstale.local.admin import Admin
from unstale.model.kinds import CONFIG_MAP, DEPLOYMENT

cluster, query = Cluster.connect(os.environ["KUBECONFIG"]), Query(CONFIG_MAP)
for event in cluster.watch(query, next(cluster.pages(query)).version, 600):
    for each in cluster.list(Query(DEPLOYMENT, event.object.ref.namespace)) if event.object else ():
        if "reloader.stakater.com/auto" in each.annotations:
            Admin(cluster).patch(each.ref, {"spec": {"template": {"metadata": {"labels": {"at": event.version}}}}})
"""


@pytest.fixture(scope="module")
def lab():
    """One cluster serves for all, to save time. Unstale would undo the floor's writes to Deployments in it."""
    with ControlPlane(controllers=False) as shared:
        yield Lab(QUICK, 1, crds=False, kopf=False, new_plane=lambda: nullcontext(shared))


@pytest.mark.parametrize(
    ("name", "writes"), [("bundle", True), ("memory", True), ("events", False), ("derivations", True)]
)
@pytest.mark.slow
def test_a_row_reports_its_figures_and_requests(lab, name, writes):
    row = ROWS[name](lab)

    saved = orjson.loads(orjson.dumps(row.as_json()))
    assert {len(figure["samples"]) for figure in saved["figures"]} == {1}
    [requests] = next(iter(saved["requests"].values()))
    assert requests["GET"] > 0
    assert ("PATCH" in requests) == writes
    assert any(line.startswith("API requests by round") for line in row.lines())


@pytest.mark.parametrize(
    "make", [Deployments, lambda site, count, **more: Bundles(site, count, 2000, **more)]
)
def test_one_stale_target_is_noticed(lab, make):
    with lab.site() as site, floor(site) as client:
        workload = make(site, 3, opted_in=False)
        played = Lane(workload, client).play()
        assert played.writes == [1, 1, 1]
        assert {name for name, spent in played.processor.items() if spent} == {
            "etcd",
            "kube-apiserver",
            "benchmark",
        }

        data = workload.new_data()
        for target, patch in [*workload.patches(data).items()][1:]:
            site.admin.patch(target, patch)
        with pytest.raises(LocalError, match="1 of 3 targets are stale"):
            workload.verify(data)


@pytest.mark.parametrize("name", ["deployments", "memory"])
@pytest.mark.slow
def test_another_controllers_program_takes_turns_with_unstale(lab, tmp_path, name):
    program = tmp_path / "restarter"
    program.write_text(f"#!{sys.executable}{PEER}")
    program.chmod(0o755)

    ours, theirs, both = PEER_ROWS[name](replace(lab, peer=program)).figures[-3:]
    assert both.samples == [theirs.median / ours.median]


@pytest.mark.slow
def test_the_kopf_operator_restarts_its_targets(lab):
    pytest.importorskip("kopf", reason="only `make bench` installs it")
    with lab.site() as site:
        workload = Deployments(site, 2)
        with kopf(site) as operator:
            assert Lane(workload, operator).play().writes == [1, 1]


def test_a_peer_that_only_touches_a_deployment_has_not_restarted_it(lab):
    with lab.site() as site:
        workload = AnnotatedDeployments(site, 2)
        restarted, touched = workload.targets
        site.admin.patch(restarted, {"spec": {"template": {"metadata": {"annotations": {"at": "1"}}}}})
        site.admin.patch(touched, {"metadata": {"annotations": {"at": "1"}}})
        with pytest.raises(LocalError, match="1 of 2 targets are stale"):
            workload.verify({})


def test_a_goal_compares_medians():
    reference, measured = Figure("floor", "ms", [1, 2, 90]), Figure("unstale", "ms", [5, 6, 7])

    assert ratio(measured, reference, 3).met
    assert "MISSED" in str(ratio(measured, reference, 2.9))


def test_only_times_and_rates_are_compared_with_another_release():
    def row(seconds, rate, size, *more):
        figures = Figure("sweep", "s", [seconds]), Figure("events", "/s", [rate]), Figure("RSS", "MB", [size])
        return Row("a row", [*figures, *more])

    goals = beside(row(3, 100, 90, Figure("plan", "s", [1])), row(2, 50, 10)).goals

    assert [(each.name, each.value, each.met) for each in goals] == [
        ("sweep / other release", 1.5, False),
        ("events / other release", 0.5, True),
    ]


def test_a_ratio_from_taking_turns_is_not_replaced_by_one_that_includes_drift():
    turns = slowdown(Figure("edit", "ms", [11, 22]), Figure("theirs", "ms", [10, 20]))
    ours, theirs = (
        Row("a row", [Figure("edit", "ms", [30])], [turns]),
        Row("a row", [Figure("edit", "ms", [10])]),
    )

    assert [(each.name, each.value) for each in beside(ours, theirs).goals] == [("edit / other release", 1.1)]


@pytest.mark.slow
def test_two_releases_take_turns_at_events(lab):
    row = ROWS["events"](replace(lab, against=REPOSITORY / "functions"))

    rates = {each.name: each.median for each in row.figures}
    assert [each.value for each in row.goals] == [
        pytest.approx(rates[f"events {name}, other release"] / rates[f"events {name}"])
        for name in ("without compat", "with compat")
    ]


@pytest.mark.parametrize(
    ("samples", "verdict"),
    [
        ([20, 40, 60, 80, 100], "(95%: 2.00 to 2.00) goal: at most 3, met"),
        ([40, 80, 120, 160, 200], "(95%: 4.00 to 4.00) goal: at most 3, MISSED"),
        ([10, 20, 60, 160, 200], "(95%: 1.00 to 4.00) goal: at most 3, met, but within the noise"),
    ],
)
def test_a_drift_that_reaches_both_is_no_noise_but_a_ratio_that_varies_is(samples, verdict):
    reference = Figure("floor", "ms", [10, 20, 30, 40, 50])

    assert str(ratio(Figure("unstale", "ms", samples), reference, 3)).endswith(verdict)
