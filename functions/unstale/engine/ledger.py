"""The ledger: what belongs to no one object, kept in small ConfigMaps ("books") in the home namespace."""

import json
import random
import time

from unstale.cluster.client import Cluster
from unstale.contract.view import LedgerEdit, book_ref
from unstale.model import marks
from unstale.model.errors import Conflict, Denied, Unavailable
from unstale.model.objects import Json, KubeObject
from unstale.model.refs import Ref

VERSION = 1
KEY = "ledger"
ATTEMPTS = 10


def entries_of(book: KubeObject | None) -> Json:
    """A damaged book raises rather than reads as empty, since forgetting could restart or distrust something."""
    if book is None:
        return {}
    try:
        stored = json.loads(book.data[KEY])
        if stored["version"] == VERSION and isinstance(stored["entries"], dict):
            return stored["entries"]
    except (ValueError, LookupError, TypeError, RecursionError):
        pass
    raise Denied(f"{book.ref} is damaged or from a later release; delete it to start it afresh")


def store(cluster: Cluster, ref: Ref, seen: KubeObject | None, entries: Json) -> None:
    """Compare and swap: raises Conflict unless the book is still as it was seen."""
    text = json.dumps({"version": VERSION, "entries": entries}, sort_keys=True, separators=(",", ":"))
    if seen:
        cluster.patch(seen, {"data": {KEY: text}})
    else:
        cluster.create(ref, {"metadata": {"labels": {marks.MANAGED: "ledger"}}, "data": {KEY: text}})


class Ledger:
    """For the engine's own books, whose edits depend on nothing but the book."""

    def __init__(self, cluster: Cluster, home: str, sift: LedgerEdit = lambda entries: entries) -> None:
        """`sift` drops what makes no sense from all that is read."""
        self._cluster = cluster
        self._home = home
        self._sift = sift

    def read(self, book: str) -> Json:
        return self._sift(entries_of(self._cluster.get(book_ref(self._home, book))))

    def update(self, book: str, edit: LedgerEdit) -> Json:
        ref = book_ref(self._home, book)
        for attempt in range(ATTEMPTS):
            seen = self._cluster.get(ref)
            before = self._sift(entries_of(seen))
            try:
                if (after := edit(before)) != before:
                    store(self._cluster, ref, seen, after)
                return after
            except Conflict:
                step_aside(attempt)
        raise Unavailable(f"{ref} kept changing")


def step_aside(attempt: int) -> None:
    """A random pause after a conflict, so that rivals do not collide in step."""
    time.sleep(random.uniform(0, min(0.01 * attempt**2, 0.25)))
