"""What an event source knows of where a change matters."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from unstale.model.refs import Ref

# The most changes that one event stands for. So many copies and their readers fill one batch of the engine.
MAX_BATCH = 128
# The most objects that one change names for a function. A list finds more readers in fewer requests.
MAX_HINTS = 16


@dataclass(frozen=True)
class Hints:
    """Hints spare the functions a search. Each does what an event about that object would, and no more."""

    # For each function, the objects to look at in place of the event's own. One that is left out searches.
    look_at: Mapping[str, frozenset[Ref]] = field(default_factory=dict)
    # The objects that changed, if the event stands for several.
    changed: frozenset[Ref] = frozenset()
    # For the sender only: whether no function is left out.
    complete: bool = field(default=False, compare=False)

    def __hash__(self) -> int:
        return hash((frozenset(self.look_at.items()), self.changed))

    def __or__(self, other: "Hints") -> "Hints":
        """The hints for both changes together. A function that has to search for one still has to."""
        both = {
            name: refs | other.look_at[name] for name, refs in self.look_at.items() if name in other.look_at
        }
        complete = self.complete and other.complete and self.look_at.keys() == other.look_at.keys()
        return Hints(both, self.changed | other.changed, complete)

    def cover(self, functions: Iterable[str]) -> bool:
        """Whether no function is left to search."""
        return bool(self.look_at) and all(function in self.look_at for function in functions)

    @property
    def refs(self) -> frozenset[Ref]:
        return frozenset().union(*self.look_at.values())


NO_HINTS = Hints()
