"""The benchmark harness still runs, and still notices a wrong result. Nothing here depends on a time."""

from contextlib import nullcontext

import orjson
import pytest

from benchmarks.contenders import floor
from benchmarks.lab import QUICK, Lab
from benchmarks.results import Figure, ratio
from benchmarks.rounds import Lane
from benchmarks.rows import ROWS
from benchmarks.workloads import Bundles, Deployments
from unstale.local.control_plane import ControlPlane
from unstale.local.waiting import LocalError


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


def test_a_goal_compares_medians():
    reference, measured = Figure("floor", "ms", [1, 2, 90]), Figure("unstale", "ms", [5, 6, 7])

    assert ratio(measured, reference, 3).met
    assert "MISSED" in str(ratio(measured, reference, 2.9))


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
