"""Links as a graph: a tree for a terminal, mermaid, or dot."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence

from rich.text import Text
from rich.tree import Tree

from unstale.cli.freshness.history import Change
from unstale.cli.freshness.links import Link, Status
from unstale.cli.freshness.table import STYLES, is_row
from unstale.cli.text import printable
from unstale.model.refs import Ref

# Fill and outline, by exit code.
_COLOURS = {
    0: ("#dafbe1", "#1a7f37"),
    1: ("#ffebe9", "#cf222e"),
    2: ("#ddf4ff", "#0969da"),
    3: ("#fff8c5", "#9a6700"),
}
_ABSENT = "absent"
_CLASSES = {0: "fresh", 1: "broken", 2: "unknown", 3: "waiting"}


class Graph:
    def __init__(self, links: Sequence[Link], root: Ref | None = None) -> None:
        self.root = root
        # Sources that would count if they existed.
        self.absent: set[Ref] = set()
        self.links: dict[Ref, list[Link]] = defaultdict(list)
        self.above: dict[Ref, list[Ref]] = defaultdict(list)
        self.below: dict[Ref, list[Ref]] = defaultdict(list)
        self.edges: list[tuple[Ref, Ref, Link]] = []
        for link in sorted(filter(is_row, links), key=lambda link: str(link.target)):
            if link.target:
                self.links[link.target].append(link)
                self.edges += [(ref, link.target, link) for ref in link.inputs if ref != link.target]
        for source, target in dict.fromkeys(edge[:2] for edge in self.edges):
            self.above[target].append(source)
            self.below[source].append(target)
        self.nodes = sorted({*self.links, *self.below, *([root] if root else [])}, key=str)

    def status(self, ref: Ref) -> Status | None:
        return min(
            (link.status for link in self.links.get(ref, ())), key=lambda each: each.rank, default=None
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


def _state(status: Status | None) -> list[str | tuple[str, str]]:
    return ["  ", (status.words, STYLES[status])] if status else []


def _label(graph: Graph, ref: Ref, changes: Mapping[Ref, Change]) -> Text:
    label = Text.assemble((str(ref), "bold" if ref == graph.root else ""))
    if ref in graph.absent:
        label.append(f"  {_ABSENT}", "dim")
    for link in graph.links.get(ref, ()):
        label += Text.assemble(*_state(link.status), f" ({link.function})" if link.function else "")
        label.append(f": {printable(link.cause)}" if link.cause else "")
    if change := changes.get(ref):
        what = f": {printable(change.message)}" if change.message else ""
        label.append(f"\nlast changed by Unstale at {change.time}{what}", "dim")
    return label


def mermaid(graph: Graph) -> Iterator[str]:
    names = _names(graph)
    yield "flowchart LR"
    for ref in graph.nodes:
        status = graph.status(ref)
        style = f":::{_CLASSES[status.exit_code]}" if status and status != Status.IGNORED else ""
        yield f'  {names[ref]}["{_caption(graph, ref, _mermaid_text, "<br/>")}"]{style}'
    for source, target, link in graph.edges:
        arrow = "-->" if _carries_data(source, link) else "-.->"
        yield f'  {names[source]} {arrow}|"{_mermaid_text(_edge_text(source, link))}"| {names[target]}'
    used = {status.exit_code for status in map(graph.status, graph.nodes) if status}
    for code in sorted(used):
        yield f"  classDef {_CLASSES[code]} fill:{_COLOURS[code][0]},stroke:{_COLOURS[code][1]},color:#1f2328"


def dot(graph: Graph) -> Iterator[str]:
    names = _names(graph)
    yield "digraph unstale {"
    yield "  rankdir=LR;"
    yield '  node [shape=box, style="rounded,filled", fillcolor=white];'
    for ref in graph.nodes:
        status, style = graph.status(ref), ""
        if status and status != Status.IGNORED:
            style = ', fillcolor="{}", color="{}"'.format(*_COLOURS[status.exit_code])
        caption = _caption(graph, ref, _dot_text, r"\n")
        yield f'  {names[ref]} [label="{caption}"{style}];'
    for source, target, link in graph.edges:
        style = "" if _carries_data(source, link) else ", style=dashed"
        yield f'  {names[source]} -> {names[target]} [label="{_dot_text(_edge_text(source, link))}"{style}];'
    yield "}"


def _names(graph: Graph) -> dict[Ref, str]:
    """Numbers, since an object's name may be a keyword of either language."""
    return {ref: f"n{number}" for number, ref in enumerate(graph.nodes, 1)}


def _caption(graph: Graph, ref: Ref, quoted: Callable[[str], str], line_break: str) -> str:
    status = graph.status(ref)
    state = status.words if status else _ABSENT if ref in graph.absent else ""
    return line_break.join(map(quoted, filter(None, [str(ref), state])))


def _carries_data(source: Ref, link: Link) -> bool:
    return bool(link.function) and source in link.sources


def _edge_text(source: Ref, link: Link) -> str:
    return "asks for" if source not in link.sources else link.function or "not opted in"


def _mermaid_text(text: str) -> str:
    return "".join(each if each.isalnum() or each in " ./-" else f"#{ord(each)};" for each in printable(text))


def _dot_text(text: str) -> str:
    return printable(text).replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;")
