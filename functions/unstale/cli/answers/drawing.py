"""Outcomes as a graph: a tree for a terminal, mermaid, or dot."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from rich.text import Text
from rich.tree import Tree

from unstale.cli.answers.findings import is_row, words_for
from unstale.cli.answers.table import STYLES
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
        refs = sorted({*self.outcomes, *self.below, *([root] if root else [])}, key=str)
        # Each has a number for the pictures, since an object's name may be a keyword of their languages.
        self.nodes = {ref: f"n{number}" for number, ref in enumerate(refs, 1)}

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
    boxes = list(_boxes(graph))
    yield "flowchart LR"
    for name, lines, code in boxes:
        style = "" if code is None else f":::{TONES[code]}"
        yield f'  {name}["{"<br/>".join(map(_mermaid_text, lines))}"]{style}'
    for source, target, text, is_solid in _arrows(graph):
        yield f'  {source} {"-->" if is_solid else "-.->"}|"{_mermaid_text(text)}"| {target}'
    for code in sorted({code for _, _, code in boxes if code is not None}):
        yield f"  classDef {TONES[code]} fill:{_COLOURS[code][0]},stroke:{_COLOURS[code][1]},color:#1f2328"


def dot(graph: Graph) -> Iterator[str]:
    yield "digraph unstale {"
    yield "  rankdir=LR;"
    yield '  node [shape=box, style="rounded,filled", fillcolor=white];'
    for name, lines, code in _boxes(graph):
        style = "" if code is None else ', fillcolor="{}", color="{}"'.format(*_COLOURS[code])
        caption = r"\n".join(map(_dot_text, lines))
        yield f'  {name} [label="{caption}"{style}];'
    for source, target, text, is_solid in _arrows(graph):
        yield f'  {source} -> {target} [label="{_dot_text(text)}"{"" if is_solid else ", style=dashed"}];'
    yield "}"


def _boxes(graph: Graph) -> Iterator[tuple[str, list[str], int | None]]:
    """The name, the lines of the caption, and the exit code that gives the colour."""
    for ref, name in graph.nodes.items():
        status = graph.status(ref)
        state = [words_for(status)] if status else [_ABSENT] if ref in graph.absent else []
        yield name, [str(ref), *state], exit_code_of(status) if status and status != State.IGNORED else None


def _arrows(graph: Graph) -> Iterator[tuple[str, str, str, bool]]:
    """The names of both ends, the label, and whether it carries data that Unstale keeps up."""
    for source, target, outcome in graph.edges:
        is_data = source in outcome.sources
        text = (outcome.function or "not opted in") if is_data else "asks for"
        yield graph.nodes[source], graph.nodes[target], text, is_data and bool(outcome.function)


def _mermaid_text(text: str) -> str:
    return "".join(each if each.isalnum() or each in " ./-" else f"#{ord(each)};" for each in printable(text))


def _dot_text(text: str) -> str:
    return printable(text).replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;")
