"""`check -o html`: one page that needs nothing else, and asks for nothing."""

import shlex
from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from importlib.resources import files

from minijinja import Environment

from unstale.cli.answers import findings
from unstale.cli.answers.drawing import TONES, Graph
from unstale.cli.answers.findings import Look, all_outcomes, is_row, warning_lines, words_for
from unstale.cli.answers.layout import pictures
from unstale.cli.answers.table import main_source
from unstale.cli.options import Access
from unstale.cli.output import printable
from unstale.formats.words import counted
from unstale.model.objects import Json
from unstale.model.outcomes import Outcome, State
from unstale.status.certificates import held_certificates
from unstale.status.documents import exit_code, exit_code_of, next_command
from unstale.status.publishing import EXPIRY_NOTICE

_TEMPLATE = "page.html"


def render_page(looks: Sequence[Look], notes: Sequence[str]) -> str:
    now, outcomes, is_fleet = datetime.now(UTC), all_outcomes(looks), len(looks) > 1
    rows = [(look, each) for look in looks for each in look.outcomes if is_row(each)]
    rows.sort(key=lambda row: row[1].state.rank)
    counts = Counter(each.state for _, each in rows)
    chains = [(look, picture) for look in looks for picture in pictures(Graph(look.outcomes))]
    chains.sort(key=lambda chain: chain[1]["rank"])
    verdict = findings.VERDICTS[exit_code(outcomes)]
    # The name's ending turns escaping on.
    environment = Environment(templates={_TEMPLATE: (files(__package__) / _TEMPLATE).read_text("utf-8")})
    return environment.render_template(
        _TEMPLATE,
        verdict=verdict,
        tone=TONES[exit_code(outcomes)],
        summary=findings.summary(looks).removeprefix(f"{verdict}: "),
        notes=list(notes),
        clusters=", ".join(map(_name, looks)),
        time=f"{now:%Y-%m-%d %H:%M} UTC",
        is_fleet=is_fleet,
        counts=[_state(state) | {"count": counts[state]} for state in State if counts[state]],
        rows=[_row(look, outcome, is_fleet) for look, outcome in rows],
        warnings=[
            printable(f"{look.context}: " * is_fleet + line)
            for look in looks
            for line in warning_lines(look.outcomes)
        ],
        chains=[picture | {"context": look.context} for look, picture in chains],
        certificates=sorted(
            (each for look in looks for each in _certificates(look, now)), key=lambda each: each["expires"]
        ),
    )


def _name(look: Look) -> str:
    return look.access.context or (look.survey.cluster.api.connection.host if look.survey else "")


def _state(state: State) -> Json:
    return {"state": words_for(state), "tone": "" if state == State.IGNORED else TONES[exit_code_of(state)]}


def _row(look: Look, outcome: Outcome, is_fleet: bool) -> Json:
    # The page is passed on, so its commands name no file of this machine.
    program, *arguments = next_command(outcome)
    command = shlex.join([program, *arguments, *Access(context=look.context if is_fleet else None).flags()])
    return _state(outcome.state) | {
        "context": look.context,
        "function": outcome.function,
        "target": str(outcome.target or ""),
        "cause": printable(outcome.message),
        "command": command if exit_code_of(outcome.state) else "",
        "sources": main_source(outcome),
    }


def _certificates(look: Look, now: datetime) -> Iterator[Json]:
    for each in held_certificates(look.survey.cluster, look.outcomes) if look.survey else ():
        left = each.expires - now
        yield {
            "context": look.context,
            "expires": f"{each.expires:%Y-%m-%d}",
            "left": "expired" if left.days < 0 else counted(left.days, "day"),
            "tone": TONES[1 if left.days < 0 else 3 if left < EXPIRY_NOTICE else 0],
            "subject": printable(each.subject),
            "bundle": each.bundle,
            "fingerprint": each.fingerprint[:16],
        }
