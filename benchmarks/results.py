"""What a row found, as text and as JSON."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from statistics import median

from unstale.model.objects import Json


@dataclass(frozen=True)
class Figure:
    name: str
    unit: str
    # One for each round.
    samples: Sequence[float]

    @property
    def median(self) -> float:
        return median(self.samples)

    def __str__(self) -> str:
        spread = f"{_number(min(self.samples))} to {_number(max(self.samples))}, n={len(self.samples)}"
        return f"{self.name:<46}{_number(self.median):>8} {self.unit:<4} ({spread})"


@dataclass(frozen=True)
class Goal:
    name: str
    unit: str
    value: float
    at_most: float

    @property
    def met(self) -> bool:
        return self.value <= self.at_most

    def __str__(self) -> str:
        verdict = f"goal: at most {self.at_most:.4g}, {'met' if self.met else 'MISSED'}"
        return f"{self.name:<46}{_number(self.value):>8} {self.unit:<4} {verdict}"


@dataclass(frozen=True)
class Row:
    title: str
    figures: Sequence[Figure]
    goals: Sequence[Goal] = ()
    # For each series, what `unstale serve` asked of the API server in each round, by method.
    requests: Mapping[str, Sequence[Mapping[str, int]]] = field(default_factory=dict)
    notes: Sequence[str] = ()

    def lines(self) -> Iterator[str]:
        yield from map(str, [*self.figures, *self.goals])
        for name, rounds in self.requests.items():
            totals = " ".join(str(sum(each.values())) for each in rounds)
            methods = sorted({method for each in rounds for method in each})
            usual = (f"{median(each.get(method, 0) for each in rounds):g} {method}" for method in methods)
            yield f"API requests by round, {name}: {totals} (median {', '.join(usual)})"
        yield from self.notes

    def as_json(self) -> Json:
        return {
            "title": self.title,
            "figures": [asdict(figure) | {"median": figure.median} for figure in self.figures],
            "goals": [asdict(goal) | {"met": goal.met} for goal in self.goals],
            "requests": {name: [dict(each) for each in rounds] for name, rounds in self.requests.items()},
            "notes": self.notes,
        }


def ratio(measured: Figure, reference: Figure, at_most: float) -> Goal:
    return Goal(f"{measured.name} / {reference.name}", "x", measured.median / reference.median, at_most)


def _number(value: float) -> str:
    return f"{value:.0f}" if value >= 1000 else f"{value:.1f}" if value >= 10 else f"{value:.2f}"
