"""Reads ledgers, all validated in one way, and writes them by compare-and-swap."""

import json
import random
import time

import msgspec
from msgspec import Struct

from unstale.cluster.client import Cluster
from unstale.contract.ledger import Ledger, LedgerEdit
from unstale.model import marks
from unstale.model.errors import Conflict, Denied, Unavailable
from unstale.model.objects import Json, KubeObject
from unstale.model.refs import Ref

VERSION = 1
KEY = "ledger"
ATTEMPTS = 10


class _Stored(Struct):
    """The JSON under a ledger's key."""

    version: int
    entries: Json


def entries_of(ledger: Ledger, found: KubeObject | None) -> Json:
    """Unless the ledger is disposable, damage raises: forgetting could restart or distrust something."""
    return found.once("entries", lambda: _validated(ledger, found)) if found else {}


def _validated(ledger: Ledger, found: KubeObject) -> Json:
    try:
        stored = msgspec.json.decode(found.data.get(KEY, b""), type=_Stored)
        if stored.version == VERSION and _fits(ledger, stored.entries):
            return stored.entries
        if stored.version == VERSION and ledger.disposable:
            kept = {name: entry for name, entry in stored.entries.items() if _fits(ledger, {name: entry})}
            return kept if _fits(ledger, kept) else {}
    except (ValueError, msgspec.DecodeError, RecursionError):
        pass
    raise Denied(f"{found.ref} is damaged or from a later release; delete it to start it afresh")


def _fits(ledger: Ledger, entries: Json) -> bool:
    try:
        msgspec.convert(entries, ledger.shape)
    except msgspec.ValidationError:
        return False
    return True


def store(cluster: Cluster, ref: Ref, seen: KubeObject | None, entries: Json, due: str | None = None) -> None:
    """Compare and swap: raises Conflict unless the ledger is still as it was seen."""
    text = json.dumps({"version": VERSION, "entries": entries}, sort_keys=True, separators=(",", ":"))
    if seen:
        cluster.patch(seen, {"metadata": {"annotations": {marks.DUE: due}}, "data": {KEY: text}})
    else:
        metadata = {"labels": {marks.MANAGED: "ledger"}, "annotations": {marks.DUE: due} if due else {}}
        cluster.create(ref, {"metadata": metadata, "data": {KEY: text}})


class Ledgers:
    """For the engine's own ledgers, whose edits depend on nothing but their entries."""

    def __init__(self, cluster: Cluster, home: str) -> None:
        self._cluster = cluster
        self._home = home

    def read(self, ledger: Ledger) -> Json:
        return entries_of(ledger, self._cluster.get(ledger.ref(self._home)))

    def update(self, ledger: Ledger, edit: LedgerEdit) -> Json:
        ref = ledger.ref(self._home)
        for attempt in range(ATTEMPTS):
            seen = self._cluster.get(ref)
            before = entries_of(ledger, seen)
            try:
                if (after := edit(before)) != before:
                    store(self._cluster, ref, seen, after, ledger.due(after) if ledger.due else None)
                return after
            except Conflict:
                step_aside(attempt)
        raise Unavailable(f"{ref} kept changing")


def step_aside(attempt: int) -> None:
    """A random pause after a conflict, so that rivals do not collide in step."""
    time.sleep(random.uniform(0, min(0.01 * attempt**2, 0.25)))
