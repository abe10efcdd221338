"""Lets a sweep that ran out of time go on in the middle of its lists."""

from collections.abc import Iterator, Mapping
from weakref import WeakKeyDictionary

from unstale.cluster.client import Cluster, Page, Query
from unstale.model.objects import KubeObject


class Bookmarks:
    """For each list of subjects, the API server's token for the page that was reached. Other requests have none."""

    def __init__(self) -> None:
        self.start_at({})

    def start_at(self, tokens: Mapping[str, str]) -> None:
        self._tokens = tokens
        self._origins: WeakKeyDictionary[KubeObject, tuple[str, str]] = WeakKeyDictionary()
        # The lists whose first pages were left out.
        self.shortened: list[Query] = []

    def pages(self, cluster: Cluster, query: Query) -> Iterator[Page]:
        name = f"{query.kind} {query.namespace} {query.labels}"
        if start := "" if query.metadata_only else self._tokens.get(name, ""):
            self.shortened.append(query)
        for page in cluster.pages(query, start):
            if page.token and not query.metadata_only:
                self._origins.update(dict.fromkeys(page.items, (name, page.token)))
            yield page

    def moved_to(self, tokens: Mapping[str, str], subject: KubeObject | None) -> Mapping[str, str]:
        """The tokens from which this subject would be listed again."""
        origin = self._origins.get(subject) if subject else None
        return {**tokens, origin[0]: origin[1]} if origin and tokens.get(origin[0]) != origin[1] else tokens
