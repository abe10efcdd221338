"""The promise, in a form that can be checked after every write. It never asks the engine what is right."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

# As a wanted value: the sources ask for nothing now, so the target has to stay as it is.
AS_IT_IS = "as it is"


class Broken(AssertionError):
    pass


class History(NamedTuple):
    """The values that the sources have given, in order, and the place of the one that was last written."""

    values: tuple = ()
    written: int = 0


@dataclass(frozen=True)
class Link:
    """One target. Values are small and hashable; None is absent or empty."""

    target: object
    # From a Store: what the present sources give.
    wanted: Callable
    # From the target: what it has.
    held: Callable
    # From the target: the part whose change restarts pods or reboots nodes.
    trigger: Callable | None = None
    # Whether the first value is only recorded, with no restart.
    baseline: bool = False
    # From a Store: whether the target has to follow. If not, it still may.
    binding: Callable = lambda store: True

    def value_in(self, store):
        found = store.get(self.target)
        return found and self.held(found)

    def extend(self, history, store):
        wanted = self.wanted(store)
        unchanged = wanted == AS_IT_IS or history.values[-1:] == (wanted,)
        return history if unchanged else history._replace(values=(*history.values, wanted))

    def restarts(self, before, after):
        old, new = (
            self.trigger and (found := each.get(self.target)) and self.trigger(found)
            for each in (before, after)
        )
        return old != new

    def check_write(self, history, before, after, late_creates):
        """Returns the new history. Since each restart needs a later value, there are no more of them than changes."""
        replaced = before.get(self.target)
        old, new, restarts = self.value_in(before), self.value_in(after), self.restarts(before, after)
        recorded = self.baseline and None in (old, new)
        if restarts and (old == new or recorded):
            raise Broken(f"needless restart: {self.target} at {new}")
        # An immutable object can only be deleted and made again.
        if old == new or (new is None and replaced.at("immutable")):
            return history
        if self.trigger and not restarts and not recorded:
            raise Broken(f"missed restart: {self.target} from {old} to {new}")
        if new in history.values[history.written :]:
            return history._replace(written=history.values.index(new, history.written))
        if new not in history.values:
            raise Broken(f"never wanted: {self.target} got {new}, and its sources gave {history.values}")
        if replaced or not late_creates:
            raise Broken(f"went back: {self.target} got {new} after {history.values[: history.written + 1]}")
        return history

    def check_end(self, store):
        wanted, held = self.wanted(store), self.value_in(store)
        if self.binding(store) and wanted not in (AS_IT_IS, held):
            raise Broken(f"stale: {self.target} has {held}, not {wanted}")


@dataclass(frozen=True, eq=False)
class Setting:
    """A small cluster, what people may do to it, and what has to hold."""

    objects: list
    links: list
    # By name. Each takes an Admin and makes one write.
    edits: dict
    kinds: tuple = ()
    # Created once the other objects have settled.
    later: list = field(default_factory=list)
    # The edits for which no event is sent.
    unannounced: tuple = ()
    # The targets that feed others. Our own writes raise no event for any other, since that would hide a miss.
    relayed: tuple = ()
    # Stand-ins for controllers. Each takes a Store and an Admin, and makes one write if it has work.
    controllers: list = field(default_factory=list)
    # Further checks: of each write of ours, given the Stores before and after, and of the last Store.
    always: Callable = lambda before, after: None
    in_the_end: Callable = lambda store: None
    # Whether, once all else is done, the clock moves on to each `due` time and its event is sent.
    timers: bool = False
    # Whether each edit is made in a second of its own. Otherwise the managed fields give all the same time.
    dated: bool = False
