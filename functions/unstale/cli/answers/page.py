"""`check -o html`: one page that needs nothing else, and asks for nothing."""

import shlex
from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from importlib.resources import files

from minijinja import Environment

from unstale.cli.answers import audit, expiry, findings
from unstale.cli.answers.chains import Chains, badge
from unstale.cli.answers.drawing import TONES
from unstale.cli.answers.findings import Look, all_outcomes, is_row, warning_lines
from unstale.cli.options import Access
from unstale.cli.text import printable
from unstale.model.objects import Json
from unstale.model.outcomes import Outcome, State
from unstale.status.documents import audit_fields, exit_code, exit_code_of, next_command

# A longer list of holders is given only once: 140 public roots in 2,500 bundles would take 20 MB.
MAX_REPEATED_HOLDERS = 10


def render(template: str, **values: object) -> str:
    """Fills a template of the folder `html`. The ending `.html` turns escaping on."""
    environment = Environment(loader=lambda name: (files(__package__) / "html" / name).read_text("utf-8"))
    return environment.render_template(template, **values)


def render_page(looks: Sequence[Look], notes: Sequence[str]) -> str:
    now, outcomes, verdict = datetime.now(UTC), all_outcomes(looks), findings.verdict(looks)
    chains = Chains({look.context: look.outcomes for look in looks})
    rows = [(look, each) for look, each in findings.worst_first(looks) if is_row(each)]
    counts = Counter(each.state for _, each in rows)
    return render(
        "check.html",
        verdict=verdict,
        tone=TONES[exit_code(outcomes)] if verdict != findings.NO_VERDICT else "",
        summary=findings.summary(looks).removeprefix(f"{verdict}: ").removeprefix(f"{verdict}. "),
        alarms=[{"tone": TONES[code], "text": printable(text)} for code, text in expiry.alarms(looks, now)],
        notes=[*audit.audit_note(outcomes), *notes],
        clusters=", ".join(map(_name, looks)),
        time=f"{now:%Y-%m-%d %H:%M} UTC",
        counts=[badge(state) | {"count": counts[state]} for state in State if counts[state]],
        rows=[_row(look, outcome, chains) for look, outcome in rows],
        audits=[
            audit_fields(own) | {"target": chains.link(look.context, target)}
            for look, target, own in audit.audited(looks)
        ],
        audit_total=audit.audit_totals(outcomes),
        warnings=[printable(look.prefix + line) for look in looks for line in warning_lines(look.outcomes)],
        nodes=chains.nodes(),
        certificates=[*_certificates(looks, chains, now)],
    )


def _name(look: Look) -> str:
    return look.access.context or (look.survey.cluster.api.connection.host if look.survey else "")


def _row(look: Look, outcome: Outcome, chains: Chains) -> Json:
    # The page is passed on, so its commands name no file of this machine.
    command = shlex.join([*next_command(outcome), *Access(context=look.context).flags()])
    sources = sorted(outcome.sources or outcome.inputs, key=lambda ref: ref != outcome.culprit)
    return badge(outcome.state) | {
        "context": look.context,
        "function": outcome.function,
        "target": outcome.target and chains.link(look.context, outcome.target),
        "cause": printable(outcome.message),
        "command": command if exit_code_of(outcome.state) else "",
        "sources": [chains.link(look.context, ref) for ref in sources if outcome.target],
    }


def _certificates(looks: Sequence[Look], chains: Chains, now: datetime) -> Iterator[Json]:
    held = [(look, *each) for look in looks for each in look.holdings.holders.items()]
    groups: dict[tuple[object, ...], Json] = {}
    for number, (look, certificate, holders) in enumerate(sorted(held, key=lambda each: each[1].not_after)):
        code, subject = expiry.urgency(certificate, now), printable(certificate.subject)
        group = {"id": number, "size": len(holders), "subject": subject}
        if len(holders) > MAX_REPEATED_HOLDERS:
            group = groups.setdefault((look.context, *holders), group)
        yield {
            "expires": f"{certificate.not_after:%Y-%m-%d}",
            "left": "expired" if code == 1 else expiry.time_left(certificate, now),
            "tone": TONES[code],
            "subject": subject,
            "fingerprint": certificate.fingerprint[:16],
            "group": group,
            "holders": [chains.link(look.context, ref) for ref in holders if group["id"] == number],
        }
