"""Outcomes as the numbered objects from which a page's script, `html/chains.js`, grows its trees."""

from collections import Counter
from collections.abc import Mapping, Sequence

from unstale.cli.answers.drawing import TONES, Graph
from unstale.cli.answers.findings import words_for
from unstale.cli.text import printable
from unstale.model.objects import Json
from unstale.model.outcomes import Outcome, State
from unstale.model.refs import Ref
from unstale.status.documents import exit_code_of


def badge(state: State) -> Json:
    return {"state": words_for(state), "tone": "" if state == State.IGNORED else TONES[exit_code_of(state)]}


class Chains:
    def __init__(self, outcomes: Mapping[str, Sequence[Outcome]]) -> None:
        """The outcomes are by cluster. A cluster's name may be empty if there is no other."""
        self._graphs = {cluster: Graph(own) for cluster, own in outcomes.items()}
        self._links: dict[tuple[str, Ref], Json] = {}
        for cluster, graph in self._graphs.items():
            namesakes = Counter(map(str, graph.nodes))
            for ref in graph.nodes:
                # Two groups may have a kind of the same name.
                name = str(ref) if namesakes[str(ref)] == 1 else f"{ref.kind.resource} {ref.path}"
                name = printable(f"{cluster}: {name}" if cluster else name)
                self._links[cluster, ref] = {"id": len(self._links), "name": name}

    def link(self, cluster: str, ref: Ref) -> Json:
        """The object's number, and a name that no other has."""
        return self._links[cluster, ref]

    def nodes(self) -> list[Json]:
        return [link | self._node(*key) for key, link in self._links.items()]

    def _node(self, cluster: str, ref: Ref) -> Json:
        outcomes = sorted(self._graphs[cluster].outcomes.get(ref, ()), key=lambda each: each.state.rank)
        inputs = self._graphs[cluster].above.get(ref, ())
        sources = {source for each in outcomes for source in each.sources}

        def number(other: Ref | None) -> int | None:
            return self._links.get((cluster, other), {}).get("id") if other else None

        return {
            "sources": [number(each) for each in inputs if each in sources],
            "askers": [number(each) for each in inputs if each not in sources],
            # Several functions may keep one object up.
            "findings": [
                badge(each.state)
                | {"rank": each.state.rank, "cause": printable(each.message), "culprit": number(each.culprit)}
                for each in outcomes
            ],
        }
