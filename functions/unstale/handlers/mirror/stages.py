"""`unstale.dev/first`: which content a copy gets while a new version is on trial in the first stage."""

from collections.abc import Mapping
from functools import partial
from typing import NamedTuple

from unstale.contract import versions
from unstale.contract.inputs import or_none
from unstale.contract.plans import Plan, Waiting
from unstale.contract.view import View
from unstale.formats.keystores import read_store
from unstale.formats.pem import parse_certificates
from unstale.handlers.mirror import keys, snapshots
from unstale.handlers.mirror.declarations import Offer
from unstale.model.objects import KubeObject
from unstale.model.outcomes import Reason

Data = Mapping[str, bytes]


class Content(NamedTuple):
    # The source, or its snapshot.
    origin: KubeObject
    data: Data
    # Of a staged source: the version of `data`, by which damage to the copy is told from an older version.
    version: str | None = None
    state: Plan = Plan()


def staged(view: View, offer: Offer, new: Content, copy: KubeObject | None, namespace: str) -> Content:
    """Raises Waiting if the copy is to stay as it is."""
    source = new.origin
    if (stage := snapshots.first_stage(source)) is None:
        return new
    new, held = new._replace(version=_version(view, source, new)), _ours(copy)
    if stage.matches(namespace) or versions.is_promoted(source) or held == dict(new.data):
        return new
    snapshot, trial = snapshots.of(view, source.ref)
    if versions.version_of(view, source) in (trial.good, trial.passed):
        return new
    failed = trial.reason == Reason.STAGE_FAILED and trial.latest == versions.version_of(view, source)
    message = (
        f"a new version of {source.ref} "
        + ("has failed in" if failed else "has yet to pass")
        + " its first stage"
    )
    written = copy.annotations.get(keys.VERSION) if copy else None
    if held and written in (None, versions.version_of_data(view, source.ref, held)):
        if _has_distrusted(view, held):
            return new
        raise Waiting(Reason.STAGED, message, source.ref)
    good = offer.data_from(snapshot.data) if snapshot and trial.good else None
    if snapshot is None or good is None or _has_distrusted(view, good):
        # There is nothing better to give.
        return new
    last_good = Content(snapshot, good, None, Plan(None, Reason.STAGED, message, source.ref))
    return last_good._replace(version=_version(view, source, last_good))


def _version(view: View, source: KubeObject, content: Content) -> str:
    if content.data is content.origin.data:
        return versions.version_of(view, content.origin, source.ref)
    return versions.version_of_data(view, source.ref, content.data)


def _ours(copy: KubeObject | None) -> Data:
    """Of an object that someone else made, the keys that we wrote."""
    listed = copy.annotations.get(keys.MIRRORED_KEYS) if copy else None
    return {
        key: raw
        for key, raw in (copy.data.items() if copy else ())
        if listed is None or key in listed.split(",")
    }


def _has_distrusted(view: View, data: Data) -> bool:
    held = (
        or_none(partial(parse_certificates, raw)) or read_store(raw) or ()
        for raw in data.values()
        if view.distrusted
    )
    return any(each.fingerprint in view.distrusted for certificates in held for each in certificates)
