"""What `check` prints for programs."""

from collections import Counter
from collections.abc import Sequence
from datetime import UTC, datetime

from unstale.cli.answers.audit import audit_totals
from unstale.cli.answers.expiry import expiring_fields
from unstale.cli.answers.findings import Look, all_outcomes, is_row
from unstale.formats.values import format_time
from unstale.model.objects import Json
from unstale.status.documents import RESULTS, exit_code, outcome_fields, ref_fields


def document(looks: Sequence[Look]) -> Json:
    question = looks[0].question
    fields = {
        **_verdict_fields(looks),
        "from": ref_fields(question.source),
        "object": ref_fields(question.subject),
        "namespace": None if question.root else question.namespace or None,
        "targets": [
            ({"context": look.context} if look.context else {})
            | outcome_fields(each)
            | {"remedies": look.remedies(each)}
            for look in looks
            for each in look.outcomes
        ],
    }
    if expiring := [*expiring_fields(looks, datetime.now(UTC))]:
        fields["expiringCertificates"] = expiring
    if len(looks) > 1:
        return fields | {"contexts": [{"context": look.context, **_verdict_fields([look])} for look in looks]}
    return fields


def _verdict_fields(looks: Sequence[Look]) -> Json:
    outcomes, answer = all_outcomes(looks), looks[0].answer
    fields: Json = {
        "result": RESULTS[exit_code(outcomes)],
        "counts": Counter(each.state.verdict for each in outcomes if is_row(each)),
    }
    if total := audit_totals(outcomes):
        fields["audit"] = total
    if answer.report and len(looks) == 1:
        fields["report"] = {"confirmed": answer.confirmed and format_time(answer.confirmed)}
    return fields
