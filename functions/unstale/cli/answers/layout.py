"""Lays each chain out from left to right, as boxes and arrows for an SVG picture."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from unstale.cli.answers.drawing import TONES, Graph
from unstale.cli.answers.findings import words_for
from unstale.model.objects import Json
from unstale.model.outcomes import State
from unstale.model.refs import Ref
from unstale.status.documents import exit_code_of

WIDTH, HEIGHT = 250, 46
STEP_X, STEP_Y = WIDTH + 48, HEIGHT + 10
# One more box stands for the rest of a column, so that a fan-out stays readable.
MAX_BOXES = 8
MAX_CHARACTERS = 30


def pictures(graph: Graph) -> Iterator[Json]:
    """One for each set of objects that are connected."""
    seen: set[Ref] = set()
    for first in graph.nodes:
        chain, todo = [], [first]
        while todo:
            if (ref := todo.pop()) not in seen:
                seen.add(ref)
                chain.append(ref)
                todo += *graph.above.get(ref, ()), *graph.below.get(ref, ())
        if len(chain) > 1:
            yield _picture(graph, chain)


def _columns(graph: Graph, chain: list[Ref]) -> list[list[Ref]]:
    """Each object comes after all its sources. What a cycle leaves over goes into the last column."""
    waits = {ref: len(graph.above.get(ref, ())) for ref in chain}
    columns = []
    column = [ref for ref in chain if not waits[ref]]
    while column:
        columns.append(column)
        fed = Counter(below for ref in column for below in graph.below.get(ref, ()))
        waits |= {ref: waits[ref] - count for ref, count in fed.items()}
        column = [ref for ref in fed if not waits[ref]]
    return [each for each in (*columns, [ref for ref in chain if waits[ref]]) if each]


def _picture(graph: Graph, chain: list[Ref]) -> Json:
    states = {ref: graph.status(ref) for ref in chain}
    ranks = defaultdict(lambda: len(State), {ref: state.rank for ref, state in states.items() if state})
    columns = [sorted(each, key=lambda ref: (ranks[ref], ref)) for each in _columns(graph, chain)]
    tallest = min(MAX_BOXES + 1, max(map(len, columns)))
    boxes: list[Json] = []
    places: dict[Ref, tuple[int, int]] = {}
    for number, column in enumerate(columns):
        room = MAX_BOXES if len(column) > MAX_BOXES + 1 else len(column)
        # In the order of their sources, so that few arrows cross.
        shown = sorted(
            column[:room],
            key=lambda ref: [places[each][1] for each in graph.above.get(ref, ()) if each in places],
        )
        groups = [*([ref] for ref in shown), *filter(None, [column[room:]])]
        for index, group in enumerate(groups):
            x, y = number * STEP_X, (2 * index + tallest - len(groups)) * STEP_Y // 2
            places |= dict.fromkeys(group, (x, y))
            boxes.append({"x": x, "y": y, **_box(group, states[group[0]])})
    arrows = {(places[ref], places[below]) for ref in chain for below in graph.below.get(ref, ())}
    worst = min(chain, key=ranks.__getitem__)
    return {
        "title": str(columns[0][0]),
        "size": len(chain),
        "rank": ranks[worst],
        **_look(states[worst]),
        # What a filter can find it by.
        "names": " ".join(map(str, chain)),
        "width": len(columns) * STEP_X - STEP_X + WIDTH,
        "height": tallest * STEP_Y - STEP_Y + HEIGHT,
        "box": {"width": WIDTH, "height": HEIGHT},
        "boxes": boxes,
        "arrows": [_curve(*each) for each in sorted(arrows)],
    }


def _look(state: State | None) -> Json:
    tone = TONES[exit_code_of(state)] if state and state != State.IGNORED else ""
    return {"state": words_for(state) if state else "source", "tone": tone}


def _box(group: list[Ref], worst: State | None) -> Json:
    if len(group) > 1:
        return _look(worst) | {"kind": "at worst", "name": f"and {len(group)} more", "title": ""}
    path = group[0].path
    name = path if len(path) <= MAX_CHARACTERS else f"\u2026{path[1 - MAX_CHARACTERS :]}"
    return _look(worst) | {"kind": group[0].kind.name, "name": name, "title": str(group[0])}


def _curve(start: tuple[int, int], end: tuple[int, int]) -> str:
    left, right = start[0] + WIDTH, end[0]
    top, bottom, middle = start[1] + HEIGHT // 2, end[1] + HEIGHT // 2, (left + right) // 2
    return f"M{left} {top}C{middle} {top} {middle} {bottom} {right - 6} {bottom}h6l-6 -4m6 4l-6 4"
