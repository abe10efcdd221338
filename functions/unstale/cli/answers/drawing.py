"""Outcomes as a graph: a tree for a terminal, mermaid, or dot."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence

from rich.text import Text
from rich.tree import Tree

from unstale.cli.answers.table import STYLES, is_row, words_for
from unstale.cli.text import printable
from unstale.model.outcomes import Outcome, State
from unstale.model.refs import Ref
from unstale.status.documents import exit_code_of
from unstale.status.history import Change

# Fill and outline, by exit code.
_COLOURS = {
    0: ("#dafbe1", "#1a7f37"),
    1: ("#ffebe9", "#cf222e"),
    2: ("#ddf4ff", "#0969da"),
    3: ("#fff8c5", "#9a6700"),
}
_ABSENT = "absent"
# The names of styles, by exit code.
TONES = {0: "fresh", 1: "broken", 2: "unknown", 3: "waiting"}


class Graph:
    def __init__(self, outcomes: Sequence[Outcome], root: Ref | None = None) -> None:
        self.root = root
        # Sources that would count if they existed.
        self.absent: set[Ref] = set()
        self.outcomes: dict[Ref, list[Outcome]] = defaultdict(list)
        self.above: dict[Ref, list[Ref]] = defaultdict(list)
        self.below: dict[Ref, list[Ref]] = defaultdict(list)
        self.edges: list[tuple[Ref, Ref, Outcome]] = []
        for outcome in sorted(filter(is_row, outcomes), key=lambda outcome: str(outcome.target)):
            if outcome.target:
                self.outcomes[outcome.target].append(outcome)
                self.edges += [
                    (ref, outcome.target, outcome) for ref in outcome.inputs if ref != outcome.target
                ]
        for source, target in dict.fromkeys(edge[:2] for edge in self.edges):
            self.above[target].append(source)
            self.below[source].append(target)
        self.nodes = sorted({*self.outcomes, *self.below, *([root] if root else [])}, key=str)

    def status(self, ref: Ref) -> State | None:
        return min(
            (outcome.state for outcome in self.outcomes.get(ref, ())),
            key=lambda each: each.rank,
            default=None,
        )


def trees(graph: Graph, changes: Mapping[Ref, Change]) -> Iterator[Tree]:
    """One for the root, or else one for each source that is itself derived from nothing."""
    shown: set[Ref] = set()

    def grow(tree: Tree, refs: Sequence[Ref], onward: Mapping[Ref, list[Ref]]) -> None:
        for ref in refs:
            if ref in shown:
                status = graph.status(ref)
                tree.add(Text.assemble(str(ref), *_state(status), ("  (shown above)", "dim")))
            else:
                shown.add(ref)
                grow(tree.add(_label(graph, ref, changes)), onward.get(ref, ()), onward)

    # After the true sources come objects that only feed each other.
    tops = [graph.root] if graph.root else sorted(graph.nodes, key=lambda ref: ref in graph.above)
    for top in tops:
        if top in shown:
            continue
        shown.add(top)
        tree = Tree(_label(graph, top, changes), guide_style="dim")
        if not graph.root:
            grow(tree, graph.below.get(top, ()), graph.below)
        for title, onward in (("comes from", graph.above), ("feeds", graph.below)) if graph.root else ():
            if top in onward:
                grow(tree.add(Text(title, "dim")), onward[top], onward)
        yield tree


def _state(status: State | None) -> list[str | tuple[str, str]]:
    return ["  ", (words_for(status), STYLES[status])] if status else []


def _label(graph: Graph, ref: Ref, changes: Mapping[Ref, Change]) -> Text:
    label = Text.assemble((str(ref), "bold" if ref == graph.root else ""))
    if ref in graph.absent:
        label.append(f"  {_ABSENT}", "dim")
    for outcome in graph.outcomes.get(ref, ()):
        label += Text.assemble(*_state(outcome.state), f" ({outcome.function})" if outcome.function else "")
        label.append(f": {printable(outcome.message)}" if outcome.message else "")
    if change := changes.get(ref):
        what = f": {printable(change.message)}" if change.message else ""
        label.append(f"\nlast changed by Unstale at {change.time}{what}", "dim")
        label.append(f"\n{printable(str(change.origin))}" if change.origin else "", "dim")
    return label


def mermaid(graph: Graph) -> Iterator[str]:
    names = _names(graph)
    yield "flowchart LR"
    for ref in graph.nodes:
        status = graph.status(ref)
        style = f":::{TONES[exit_code_of(status)]}" if status and status != State.IGNORED else ""
        yield f'  {names[ref]}["{_caption(graph, ref, _mermaid_text, "<br/>")}"]{style}'
    for source, target, outcome in graph.edges:
        arrow = "-->" if _carries_data(source, outcome) else "-.->"
        yield f'  {names[source]} {arrow}|"{_mermaid_text(_edge_text(source, outcome))}"| {names[target]}'
    used = {exit_code_of(status) for status in map(graph.status, graph.nodes) if status}
    for code in sorted(used):
        yield f"  classDef {TONES[code]} fill:{_COLOURS[code][0]},stroke:{_COLOURS[code][1]},color:#1f2328"


def dot(graph: Graph) -> Iterator[str]:
    names = _names(graph)
    yield "digraph unstale {"
    yield "  rankdir=LR;"
    yield '  node [shape=box, style="rounded,filled", fillcolor=white];'
    for ref in graph.nodes:
        status, style = graph.status(ref), ""
        if status and status != State.IGNORED:
            style = ', fillcolor="{}", color="{}"'.format(*_COLOURS[exit_code_of(status)])
        caption = _caption(graph, ref, _dot_text, r"\n")
        yield f'  {names[ref]} [label="{caption}"{style}];'
    for source, target, outcome in graph.edges:
        style = "" if _carries_data(source, outcome) else ", style=dashed"
        yield f'  {names[source]} -> {names[target]} [label="{_dot_text(_edge_text(source, outcome))}"{style}];'
    yield "}"


def _names(graph: Graph) -> dict[Ref, str]:
    """Numbers, since an object's name may be a keyword of either language."""
    return {ref: f"n{number}" for number, ref in enumerate(graph.nodes, 1)}


def _caption(graph: Graph, ref: Ref, quoted: Callable[[str], str], line_break: str) -> str:
    status = graph.status(ref)
    state = words_for(status) if status else _ABSENT if ref in graph.absent else ""
    return line_break.join(map(quoted, filter(None, [str(ref), state])))


def _carries_data(source: Ref, outcome: Outcome) -> bool:
    return bool(outcome.function) and source in outcome.sources


def _edge_text(source: Ref, outcome: Outcome) -> str:
    return "asks for" if source not in outcome.sources else outcome.function or "not opted in"


def _mermaid_text(text: str) -> str:
    return "".join(each if each.isalnum() or each in " ./-" else f"#{ord(each)};" for each in printable(text))


def _dot_text(text: str) -> str:
    return printable(text).replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;")
