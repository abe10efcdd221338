"""Everything that runs: the control plane, three replicas, the watch, both proxies, and the judge."""

import random
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

from tests.faults.soak.api_proxy import ApiProxy
from tests.faults.soak.controllers import finishing_rollouts
from tests.faults.soak.estate import Estate
from tests.faults.soak.event_proxy import EventProxy
from tests.faults.soak.history import History, OpenPlane
from tests.faults.soak.judge import Judge
from tests.faults.soak.proxy import Tally
from tests.support import marks
from tests.support.scraping import scrape
from unstale.local import processes
from unstale.local.accounts import shipped_accounts
from unstale.local.admin import Admin
from unstale.local.crds import own_crds, small_crds
from unstale.local.waiting import wait_for

REPLICAS = 3
# A token comes from the controller manager, whose work does not show here.
QUIET_SECONDS = 30
# Longer than the watch's longest wait before a retry.
PATIENCE_SECONDS = 300


class Rig(ExitStack):
    """Runs for the length of a `with` block, and starts with everything fresh."""

    def __init__(self, seed):
        super().__init__()
        self.seed = seed
        self.random = random.Random(seed)
        self.fired = Tally()
        # Each target with the tokens that the rival took from it.
        self.undone = set()
        self._unrest = []

    def __enter__(self):
        try:
            self._start()
            self._take_baseline()
        except BaseException:
            self.close()
            raise
        return self

    def _start(self):
        self.plane = self.enter_context(OpenPlane())
        self.history = self.enter_context(History(self.plane))
        self.admin = Admin(self.plane.cluster)
        self.admin.install_crds([*small_crds(), *own_crds()])
        accounts, home, logs = shipped_accounts(self.plane), marks.DEFAULT_HOME, self.plane.folder
        self.estate = Estate(self.admin)
        self.enter_context(finishing_rollouts(self.admin, self.history))
        self.api = self.enter_context(ApiProxy(self.seed, self.fired, self.plane, self.history))
        kubeconfig = self.api.reroute(accounts.functions)
        replicas = [processes.serve(kubeconfig, home, log=logs / f"serve-{n}.log") for n in range(REPLICAS)]
        with ThreadPoolExecutor() as pool:
            self.replicas = list(pool.map(self.enter_context, replicas))
        self.events = self.enter_context(EventProxy(self.seed, self.fired, self.replicas))
        # The soak schedules the sweeps, since one at the wrong moment would hide what the events left stale.
        no_schedule = {"UNSTALE_SWEEP_INTERVAL": "30d"}
        self.watch = self.enter_context(
            processes.watch(accounts.watch, home, self.events.url, log=logs / "watch.log", env=no_schedule)
        )

    def _take_baseline(self):
        """An edit before a workload's first baseline is no restart, so the edits wait for that."""
        estate, versions = self.estate, self.history.versions

        def filled(target):
            return versions[target.ref] and target.read(versions[target.ref][-1].content) == target.wanted()

        for target in estate.targets:
            wait_for(lambda target=target: filled(target), f"{target.ref} to be filled", PATIENCE_SECONDS)
        estate.deploy()
        self.judge = Judge(estate.targets, estate.workloads, versions, self.history.catch_up())
        for ref in (each.ref for each in estate.workloads):
            wait_for(lambda ref=ref: marks.INPUTS in self.admin.get(ref).annotations, f"a baseline of {ref}")

    def watch_figure(self, name):
        return scrape(self.watch.url)[name][()]

    def is_idle(self):
        return self.events.idle and self.api.idle and not self.watch_figure("unstale_watch_queue_depth")

    def settle(self):
        """Waits until no work is under way and all is fresh, or it is clear that it will not be. Sends nothing."""
        began = busy_at = time.monotonic()
        while True:
            idle, now = self.is_idle(), time.monotonic()
            # After a restart of the API server the controllers take a while, and the queue waits for them.
            busy_at = busy_at if idle and not self.history.unobserved else now
            give_up = now - busy_at > QUIET_SECONDS or now - began > PATIENCE_SECONDS
            if give_up and not idle:
                self._unrest.append(f"events were still unanswered {PATIENCE_SECONDS} s after the last edit")
            if idle or give_up:
                verdict = self.verdict()
                if give_up or not verdict.stale:
                    return verdict
            time.sleep(0.2)

    def malfunctions(self):
        """What went wrong in the processes, even if no target suffered."""
        logs = (each.log.read_text(errors="replace") for each in (self.watch, *self.replicas))
        bugs = [line for log in logs for line in log.splitlines() if '"message":"internal error"' in line]
        return [*self._unrest, *bugs[:10]]

    def verdict(self):
        for bug in (*self.events.bugs, *self.api.bugs):
            raise RuntimeError("a proxy of the soak failed") from bug
        self.history.catch_up()
        return self.judge.verdict()
