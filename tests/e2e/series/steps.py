"""What happens to the estate. Each step returns a line for the log."""

import time

from tests.e2e.cluster import eventually
from tests.e2e.installation import HOME
from tests.e2e.series.estate import READERS, REGION, ROOT, SOURCES
from tests.e2e.series.judge import is_present

LABEL = "unstale.dev/rollout"


class Steps:
    """Also keeps `excused`: the workloads that Unstale does not promise to mend, and that a person must restart."""

    def __init__(self, estate, installation, random):
        self._estate, self._installation, self._random = estate, installation, random
        self._cluster, self._ns = estate.cluster, estate.ns
        self._opted_out, self._stopped, self._edited = set(), set(), set()
        self.excused = set()

    def take_one(self):
        """Returns the step's kind and its line."""
        weights = {
            self.edit: 8,
            self.take_back: 2,
            self.opt_in_or_out: 3,
            self.roll_back: 2,
            self.outage: 3,
            self.lose_pods: 1,
        }
        (step,) = self._random.choices([*weights], [*weights.values()])
        # A step that is not possible yet gives way to an edit.
        line = step()
        return (step.__name__, line) if line else ("edit", self.edit())

    def edit(self):
        source = self._random.choice(SOURCES)
        self._write(source, self._estate.new_value(source))
        return f"edit {source.key}"

    def take_back(self):
        source = self._random.choice(SOURCES)
        if len(self._estate.history[source]) == 1:
            return None
        if source in self._edited:
            # A pod that starts during a brief edit keeps that content: see the limits in docs/operate/limits.md.
            self.excused |= {str(reader) for reader in READERS if source in reader.holds}
        self._write(source, self._estate.history[source][-2])
        return f"give {source.key} its previous value"

    def opt_in_or_out(self):
        back_in = self._opted_out and self._random.random() < 0.7
        name = self._random.choice(sorted(self._opted_out) if back_in else [*map(str, READERS)])
        self._opted_out ^= {name}
        self.excused.add(name)
        self._cluster.kubectl(
            self._ns, "label", name, f"{LABEL}-" if name in self._opted_out else f"{LABEL}=true"
        )
        return f"opt {name} {'out' if name in self._opted_out else 'in'}"

    def roll_back(self):
        name = str(self._random.choice(READERS))
        if self._cluster.kubectl(self._ns, "rollout", "undo", name, check=False).returncode:
            return None
        self.excused.add(name)
        return f"undo the rollout of {name}"

    def outage(self):
        name = self._random.choice(("unstale", "unstale-watch"))
        self._stopped ^= {name}
        self._installation.scale(name, 0 if name in self._stopped else 1)
        return f"{'stop' if name in self._stopped else 'start'} {name}"

    def lose_pods(self):
        name = self._random.choice(READERS).name
        self._cluster.kubectl(self._ns, "delete", "pods", "--selector", f"app={name}", "--wait=false")
        return f"delete the pods of {name}"

    def calm_down(self):
        """Ends the outages, and waits until the copy and the bundle are right."""
        while self._stopped:
            self._installation.scale(self._stopped.pop(), 1)
        self._installation.await_ready()

        def derived():
            data = {
                each["metadata"]["name"]: each.get("data", {})
                for each in self._cluster.list(self._ns, "configmaps")
            }
            keys = {REGION: REGION.key, ROOT: "ca-bundle.crt"}
            return all(
                is_present(self._estate, source, data.get(source.via, {}).get(key, ""))
                for source, key in keys.items()
            )

        eventually(derived, f"the copy and the bundle to follow their sources in {HOME}")

    def restart_one_excused(self):
        name = min(self.excused)
        self.excused.remove(name)
        # The API dates writes and pods in whole seconds, so a pod of the write's own second proves nothing.
        time.sleep(1)
        self._cluster.kubectl(self._ns, "rollout", "restart", name)
        return f"restart {name} by hand"

    def begin_round(self):
        self._edited, self.excused = set(), set()

    def _write(self, source, value):
        self._estate.write(source, value)
        self._edited.add(source)
        # Without key-level dates, a write to any key of an object puts its readers in doubt.
        touched = {str(each) for each in READERS if any(held.name == source.name for held in each.holds)}
        self.excused |= touched & self._opted_out
