"""A world whose events and sweeps are followed by the reporter, at once rather than in the background."""

from tests.support.world import World
from unstale.cluster.client import Cluster
from unstale.model.kinds import FRESHNESS_REPORT
from unstale.model.refs import Ref
from unstale.status.notifications.notifier import Notifier
from unstale.status.reporter import Reporter


class ReportingWorld(World):
    """`reporting` holds the requests that the reporter made after the last event or sweep."""

    def __init__(self, admin, home):
        super().__init__(admin, home)
        self.results = []
        self.notifier = Notifier(Cluster(self.api), home, lambda *result: self.results.append(result))
        self.reporter = Reporter(self.notifier, self.now)

    def event(self, ref, **options):
        outcomes = super().event(ref, **options)
        self.reporter.on_event(ref)
        self._report(in_sweep=False)
        return outcomes

    def sweep(self):
        outcomes = super().sweep()
        if self.report.swept:
            self.reporter.on_sweep()
        self._report(in_sweep=True)
        return outcomes

    def status(self, namespace):
        found = self.admin.get(Ref(FRESHNESS_REPORT, namespace, "unstale"))
        return found and found.at("status")

    def _report(self, in_sweep):
        for outcome in self._outcomes:
            self.reporter.on_outcome(outcome, in_sweep)
        before = len(self.requests)
        self.reporter.update(self.engine)
        self.reporting = self.requests[before:]


def told(world, heard):
    """By the end of each event's type, the names of the targets."""
    world.reporter.close()
    return {
        kind.removeprefix("dev.unstale."): [
            item["target"] and item["target"]["name"] for item in data["items"]
        ]
        for kind, data in heard()
    }
