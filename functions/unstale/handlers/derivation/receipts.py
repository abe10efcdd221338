"""Lets a new process see that a target is current without running its slow templates again.

Otherwise each process would spend a namespace's quota on the same first Derivations, and never reach the others.
"""

import marshal
from collections.abc import Mapping

from unstale.contract.plans import Refusal
from unstale.contract.view import View
from unstale.formats.templates.jobs import REVISION, Job
from unstale.handlers.derivation import keys
from unstale.handlers.derivation.rendering import Found, is_costly, job_of, run
from unstale.handlers.derivation.spec import Derivation
from unstale.model.errors import Denied
from unstale.model.objects import KubeObject


def data_and_receipt(
    view: View, derivation: Derivation, found: Found, target: KubeObject | None
) -> tuple[Mapping[str, bytes], str | None]:
    """A target gets its first receipt only when its namespace's templates become costly."""
    job, known = job_of(derivation, found), target.annotations.get(keys.RECEIPT) if target else None
    if target and known:
        listed = target.annotations.get(keys.DERIVED_KEYS)
        ours = target.data.keys() if listed is None else target.data.keys() & listed.split(",")
        held = {key: target.data[key] for key in ours}
        if _receipt(view, derivation, job, held) == known:
            return held, known
    data = run(derivation, job)
    if known or is_costly(derivation.ref.namespace):
        return data, _receipt(view, derivation, job, data) or known
    return data, None


def _receipt(view: View, derivation: Derivation, job: Job, data: Mapping[str, bytes]) -> str | None:
    """None for someone who cannot use the digest key, such as a tenant who runs `check`."""
    content = (part for key in sorted(data) for part in (key, data[key]))
    try:
        return view.secret_digest(REVISION, derivation.target.type, marshal.dumps(tuple(job), 2), *content)
    except (Denied, Refusal):
        return None
