"""What a row found, as text and as JSON."""

import random
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from statistics import median, quantiles

from unstale.model.objects import Json

ROUNDS_FOR_AN_INTERVAL = 5
# Against another release.
MOST_SLOWDOWN = 1.15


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
    # The 95% confidence interval, where there are enough rounds for one.
    interval: tuple[float, float] | None = None

    @property
    def met(self) -> bool:
        return self.value <= self.at_most

    def __str__(self) -> str:
        verdict = f"goal: at most {self.at_most:.4g}, {'met' if self.met else 'MISSED'}"
        if self.interval:
            low, high = self.interval
            doubt = ", but within the noise" if low <= self.at_most < high else ""
            verdict = f"(95%: {_number(low)} to {_number(high)}) {verdict}{doubt}"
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
            totals = [sum(each.values()) for each in rounds]
            methods = sorted({method for each in rounds for method in each})
            usual = (f"{median(each.get(method, 0) for each in rounds):g} {method}" for method in methods)
            yield f"API requests by round, {name}: {min(totals)} to {max(totals)} (median {', '.join(usual)})"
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
    name, value = f"{measured.name} / {reference.name}", measured.median / reference.median
    return Goal(
        name, "x", value, at_most, _interval([*zip(measured.samples, reference.samples, strict=True)])
    )


def slowdown(ours: Figure, theirs: Figure) -> Goal:
    """Of times from rounds in which this release and another took turns."""
    return ratio(ours, replace(theirs, name="other release"), MOST_SLOWDOWN)


def beside(ours: Row, theirs: Row) -> Row:
    """Adds how many times as long as another release each timed figure took, unless taking turns has told that."""
    others = {each.name: each.median for each in theirs.figures}
    told = {each.name for each in ours.goals}
    powers = {"s": 1, "ms": 1, "/s": -1}
    slowdowns = (
        Goal(f"{each.name} / other release", "x", (each.median / other) ** powers[each.unit], MOST_SLOWDOWN)
        for each in ours.figures
        if each.unit in powers and (other := others.get(each.name))
    )
    notes = (f"Other release: {each}" for each in theirs.figures)
    goals = [*ours.goals, *(each for each in slowdowns if each.name not in told)]
    return replace(ours, goals=goals, notes=[*ours.notes, *notes])


def _interval(rounds: Sequence[tuple[float, float]]) -> tuple[float, float] | None:
    """A bootstrap of the ratio of medians. It draws whole rounds, whose two samples met the same machine."""
    if len(rounds) < ROUNDS_FOR_AN_INTERVAL:
        return None
    chance = random.Random(0)
    draws = (chance.choices(rounds, k=len(rounds)) for _ in range(2000))
    cuts = quantiles((median(a for a, _ in draw) / median(b for _, b in draw) for draw in draws), n=40)
    return cuts[0], cuts[-1]


def _number(value: float) -> str:
    return f"{value:.0f}" if value >= 1000 else f"{value:.1f}" if value >= 10 else f"{value:.2f}"
