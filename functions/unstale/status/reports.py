"""FreshnessReports: each namespace's part of the answer, in a form that its own users may read."""

import re
import shlex
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime

from msgspec import Struct

from unstale.cluster.client import Cluster
from unstale.contract.inputs import or_none
from unstale.contract.ledger import Ledger
from unstale.formats.values import format_time, parse_time
from unstale.model import marks
from unstale.model.kinds import FRESHNESS_REPORT, KINDS, NAMESPACE, Kind, kind_of
from unstale.model.objects import Json, KubeObject
from unstale.model.outcomes import Outcome, Reason, State
from unstale.model.refs import Ref
from unstale.status.documents import RESULTS, exit_code, exit_code_of, next_command, ref_fields
from unstale.status.problems import Moment, key_of

NAME = "unstale"
MAX_LISTED = 100
MAX_CAUSE_LENGTH = 500
MAX_SOURCES = 8
ELSEWHERE = "the cause lies outside this namespace"
_KIND_WORDS = "|".join(re.escape(str(kind)) for kind in KINDS if kind.namespaced) + r"|[a-z0-9]+\.[-a-z0-9.]+"
# How an object is printed, with its namespace.
_PRINTED_REF = re.compile(rf"\b(?:{_KIND_WORDS}) ([a-z0-9-]+)/[a-z0-9]")


class _Heartbeat(Struct):
    swept: Moment | None = None
    # The UIDs of the reports that it does not vouch for. A name would tell everyone of a namespace.
    outdated: list[str] = []


# When a sweep last confirmed the reports. It names nothing, so that everyone may read it.
HEARTBEAT = Ledger("heartbeat", _Heartbeat, disposable=True)


def report_ref(namespace: str) -> Ref:
    return Ref(FRESHNESS_REPORT, namespace, NAME)


def status_for(
    outcomes: Sequence[Outcome], since: Mapping[tuple[str, str], datetime], *, confined_to: str = ""
) -> Json:
    """`outcomes` has the worst first. With `confined_to`, nothing is said of any other namespace."""
    problems = [each for each in outcomes if exit_code_of(each.state)]
    return {
        "result": RESULTS[exit_code(outcomes)],
        "counts": dict(Counter(each.state.verdict for each in outcomes)),
        "notFresh": len(problems),
        "targets": [_entry(each, since[key_of(each)], confined_to) for each in problems[:MAX_LISTED]],
    }


def _entry(outcome: Outcome, since: datetime, confined_to: str) -> Json:
    sources = [ref for ref in outcome.inputs if not confined_to or _namespace_of(ref) in ("", confined_to)]
    is_private = bool(confined_to) and _speaks_of_others(outcome, confined_to)
    command = shlex.join(next_command(outcome))
    fields = {
        "function": outcome.function,
        "target": ref_fields(outcome.target),
        "state": outcome.state.verdict,
        "reason": outcome.reason,
        "withheld": outcome.withheld,
        "cause": ELSEWHERE if is_private else outcome.message[:MAX_CAUSE_LENGTH],
        "remedy": f"ask the cluster's administrators to run: {command}" if is_private else command,
        "since": format_time(since),
        "until": outcome.until and format_time(outcome.until),
        "sources": [ref_fields(ref) for ref in sources[:MAX_SOURCES]],
    }
    return {name: value for name, value in fields.items() if value}


def _speaks_of_others(outcome: Outcome, namespace: str) -> bool:
    """In doubt it does. The text is searched as a second guard, for a cause that names no culprit."""
    if outcome.target is None or (
        outcome.state == State.FAILED and outcome.reason not in (Reason.UNDATED, Reason.INTERNAL_ERROR)
    ):
        return True
    named = {*_PRINTED_REF.findall(outcome.message), _namespace_of(outcome.culprit or outcome.target)}
    named |= set(map(_namespace_of, outcome.inputs)) & set(re.findall(r"[a-z0-9-]+", outcome.message))
    return bool(named - {"", namespace})


def _namespace_of(ref: Ref) -> str:
    return ref.name if ref.kind == NAMESPACE else ref.namespace


def differs(report: KubeObject | None, status: Json | None) -> bool:
    if report is None or status is None:
        return (report is None) != (status is None)
    return any(report.at("status", name) != value for name, value in status.items())


def write_report(cluster: Cluster, namespace: str, seen: KubeObject | None, status: Json | None) -> None:
    """Raises Conflict unless the report is still as it was seen. No status deletes it."""
    if seen is None:
        metadata = {"labels": {marks.MANAGED: "report"}}
        cluster.create(report_ref(namespace), {"metadata": metadata, "status": status})
    elif status is None:
        cluster.delete(seen)
    else:
        counts = dict.fromkeys(seen.at("status", "counts") or ()) | status["counts"]
        cluster.patch(seen, {"status": status | {"counts": counts}})


def listed_since(report: KubeObject | None) -> dict[tuple[str, str], datetime]:
    return {key_of(outcome): since for outcome, since in listed_in(report)} if report else {}


def listed_in(report: KubeObject) -> Iterator[tuple[Outcome, datetime]]:
    """The reverse of `status_for`. What a later release wrote and this one does not know is "could not tell"."""
    states = {state.verdict: state for state in State}
    for entry in report.at("status", "targets") or ():
        outcome = Outcome(
            entry.get("function", ""),
            _ref_in(entry.get("target")),
            states.get(entry["state"], State.FAILED),
            entry.get("reason", ""),
            entry.get("cause", ""),
            tuple(filter(None, map(_ref_in, entry.get("sources", ())))),
            withheld=entry.get("withheld", ""),
            until=parse_time(entry["until"]) if "until" in entry else None,
        )
        yield outcome, parse_time(entry["since"])


def _ref_in(fields: Json | None) -> Ref | None:
    if not fields:
        return None
    (group, _, version), namespace = fields["apiVersion"].rpartition("/"), fields.get("namespace", "")
    kind = kind_of(fields["apiVersion"], fields["kind"]) or Kind(
        group, fields["kind"], version, "", bool(namespace)
    )
    return or_none(lambda: Ref(kind, namespace, fields["name"]))
