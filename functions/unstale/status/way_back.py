"""Whether a ConfigMap or Secret can go back to its last good content, and who would object."""

from collections.abc import Mapping

from unstale.cluster.client import Cluster
from unstale.contract import versions
from unstale.contract.dating import GITOPS_TOOLS, data_writers, deploy_tool
from unstale.contract.ownership import own_mark, read_mark
from unstale.engine.engine import Engine
from unstale.engine.view import ScanningView
from unstale.formats.words import some
from unstale.model import marks
from unstale.model.errors import BadValue, Denied
from unstale.model.objects import KubeObject, dig
from unstale.status.planning.effects import changed_keys
from unstale.status.survey import Survey

_RELEASE = "meta.helm.sh/release-name"


def way_back(cluster: Cluster, home: str, found: KubeObject) -> tuple[Mapping[str, bytes], list[str]]:
    """The last good content, and what a person should know of it. Raises BadValue if it cannot be put back."""
    ref, engine = found.ref, Engine(cluster, home)
    snapshot = cluster.get(versions.snapshot_ref(ref))
    _refuse_derived(engine, found, snapshot)
    if snapshot is None:
        how = f"label it {marks.KEEP_GOOD}=true to have one kept from now on"
        raise BadValue(
            f"{ref} has no snapshot; {'see `unstale doctor`' if versions.keeps_good(found) else how}"
        )
    mark, trial = own_mark(snapshot, "mirror"), versions.trial_on(snapshot)
    if not (mark and mark.declared_by == ref and marks.SNAPSHOT in snapshot.labels):
        raise BadValue(f"{snapshot.ref} is not a snapshot that Unstale made of {ref}")
    if not trial.good:
        raise BadValue(f"the snapshot of {ref} is empty, since no version has been seen to be good yet")
    remarks = [f"The snapshot has been the last good content since {trial.since}."] if trial.since else []
    view = ScanningView(engine.new_context())
    try:
        if versions.version_of(view, snapshot, ref) != trial.good:
            cause = "someone has edited it, or the digest key was replaced"
            raise BadValue(f"{snapshot.ref} does not match the version that was good: {cause}")
    except Denied:
        remarks.append(
            "You may not read the digest key, so it was not checked that nobody has edited the snapshot."
        )
    if dict(snapshot.data) == dict(found.data):
        raise BadValue(f"there is nothing to undo: {ref} holds its last good content")
    if found.at("immutable"):
        raise BadValue(f"{ref} is immutable; delete it, and make it again with the data of {snapshot.ref}")
    return snapshot.data, remarks


def deployed_by(found: KubeObject, good: Mapping[str, bytes]) -> str | None:
    """If a tool wrote the bad data, and so would bring it back: says so, and what to do instead."""
    bad = (key for key, value in found.data.items() if value != good.get(key))
    # Who removed a key is not on record, so then every writer counts.
    for entry in [each for key in bad for each in data_writers(found, key)] or data_writers(found):
        manager, wrote = str(entry.get("manager")), f"wrote the data of {found.ref}, and would bring it back"
        if (tool := deploy_tool(entry)) in GITOPS_TOOLS:
            return f"{tool} {wrote}; revert the commit in Git instead"
        if (
            manager == "helm"
            or dig(entry, "fieldsV1", "f:metadata", "f:annotations", f"f:{_RELEASE}") is not None
        ):
            space = found.annotations.get("meta.helm.sh/release-namespace", found.ref.namespace)
            return f"Helm {wrote}; run `helm rollback -n {space} {found.annotations.get(_RELEASE, 'RELEASE')}` instead"
    return None


def _refuse_derived(engine: Engine, found: KubeObject, snapshot: KubeObject | None) -> None:
    """Unstale would repair the write at once. An object in which it only keeps other keys can go back."""
    keys = changed_keys(found, snapshot) if snapshot and versions.trial_on(snapshot).good else found.data
    writers = (entry.get("manager") for key in keys for entry in data_writers(found, key))
    mark = read_mark(found)
    if not (mark or marks.FIELD_MANAGER in writers):
        return
    survey = Survey(engine)
    outcomes = [] if survey.begin() else survey.writers_of(found.ref)
    sources = [ref for each in outcomes for ref in each.inputs if ref != found.ref]
    if sources := sources or ([mark.declared_by] if mark else []):
        raise BadValue(f"Unstale writes the data of {found.ref} from {some(sources)}; undo the change there")
