"""What `plan` prints: a tree from the edit outwards, a document for programs, or a page."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from datetime import UTC, datetime

import click
from msgspec.structs import replace

from unstale.cli.answers.chains import Chains, badge
from unstale.cli.answers.drawing import TONES
from unstale.cli.answers.findings import warning_lines
from unstale.cli.output import make_console
from unstale.cli.text import printable
from unstale.formats.values import format_time
from unstale.model.objects import Json
from unstale.model.outcomes import State
from unstale.model.refs import Ref
from unstale.status.documents import outcome_fields, ref_fields
from unstale.status.planning.effects import SIGNS, Action, Effect
from unstale.status.planning.forecast import Forecast

# By exit code.
_VERDICTS = {0: "Nothing would be refused", 1: "Something would break", 2: "Could not tell"}
_RESULTS = {0: "ok", 1: "broken", 2: "unknown"}
_COLOURS = {State.REFUSED: "red", State.FAILED: "blue", State.WAITING: "yellow"}
_SHARED_FIELDS = ("function", "target", "reason", "cause", "sources", "until", "warnings")


def print_forecast(forecast: Forecast) -> None:
    remarks = [*warning_lines([each.outcome for each in forecast.effects]), *forecast.notes]
    tree = [*_tree(forecast), ""] if forecast.effects else []
    lines = [*tree, *map(printable, remarks), f"{_verdict(forecast)}{_tally(forecast)}."]
    click.echo("\n".join(lines), color=False if make_console().no_color else None)


def forecast_fields(forecast: Forecast) -> Json:
    return {
        "result": _RESULTS[forecast.exit_code],
        "counts": _counts(forecast),
        "edits": [*map(ref_fields, forecast.edits)],
        "effects": [*map(_fields, forecast.effects)],
        "notes": forecast.notes,
    }


def forecast_page(forecast: Forecast, cluster: str) -> str:
    # Only this format needs a template engine.
    from unstale.cli.answers.page import render

    effects = sorted(forecast.effects, key=lambda each: _rank(each.action))
    chains = Chains({"": [replace(each.outcome, function="") for each in effects]})
    nodes: list[Json] = [each | {"findings": []} for each in chains.nodes()]
    rows = []
    for each in effects:
        target = each.outcome.target and chains.link("", each.outcome.target)
        finding = _badge(each.action) | {"rank": _rank(each.action), "cause": _detail(each)}
        rows.append(
            finding | {"target": target, "sources": [chains.link("", ref) for ref in each.outcome.sources]}
        )
        if target:
            nodes[target["id"]]["findings"].append(finding)
    return render(
        "plan.html",
        verdict=_verdict(forecast),
        tone=TONES[forecast.exit_code],
        summary=_tally(forecast).removeprefix(": "),
        notes=[*map(printable, [*warning_lines([each.outcome for each in effects]), *forecast.notes])],
        cluster=cluster,
        time=f"{datetime.now(UTC):%Y-%m-%d %H:%M} UTC",
        counts=[_badge(action) | {"count": count} for action, count in _counts(forecast).items()],
        rows=rows,
        nodes=nodes,
    )


def _rank(action: Action) -> int:
    return list(Action).index(action)


def _badge(action: Action) -> Json:
    return badge(action.state) | {"state": action.words}


def _counts(forecast: Forecast) -> dict[Action, int]:
    counts = Counter(each.action for each in forecast.effects)
    return {action: counts[action] for action in Action if counts[action]}


def _verdict(forecast: Forecast) -> str:
    return _VERDICTS[forecast.exit_code] if forecast.effects else "Nothing would change"


def _tally(forecast: Forecast) -> str:
    tally = ", ".join(f"{count} {action.words}" for action, count in _counts(forecast).items())
    return tally and f": {tally}"


def _fields(effect: Effect) -> Json:
    shared = outcome_fields(effect.outcome)
    return {
        "action": effect.action,
        **{name: shared[name] for name in _SHARED_FIELDS},
        "keys": {how: effect.keys.get(how, []) for how in SIGNS},
        "afterStageOf": ref_fields(effect.after_stage),
    }


def _detail(effect: Effect) -> str:
    outcome = effect.outcome
    keys = " ".join(SIGNS[how] + key for how, names in effect.keys.items() for key in names)
    until = format_time(outcome.until) if outcome.until else ""
    parts = (
        keys and f"keys {keys}",
        # For a plain write, the keys say more than the words of its Event.
        "" if keys and effect.action in (Action.CREATE, Action.UPDATE) else outcome.message,
        "" if until in outcome.message else f"until {until}",
        f"after the first stage of {effect.after_stage}" if effect.after_stage else "",
    )
    return printable("; ".join(filter(None, parts)))


def _tree(forecast: Forecast) -> Iterator[str]:
    """Each object is shown in full once, below the first of its changed inputs."""
    effects: dict[Ref | None, list[Effect]] = defaultdict(list)
    below: dict[Ref, dict[Ref, None]] = defaultdict(dict)
    for each in sorted(forecast.effects, key=lambda each: str(each.outcome.target)):
        effects[target := each.outcome.target].append(each)
        for source in each.outcome.sources if target else ():
            below[source] |= {target: None} if target else {}
    unseen, shown = effects.pop(None, []), set[Ref]()

    def said(effect: Effect) -> str:
        words = click.style(effect.action.words, _COLOURS.get(effect.action.state), bold=True)
        return ": ".join(filter(None, [words, _detail(effect)]))

    def grow(ref: Ref, branch: str, trunk: str) -> Iterator[str]:
        if ref in shown:
            yield f"{branch}{ref}  (shown above)"
            return
        shown.add(ref)
        yield f"{branch}{printable(str(ref))}  {'; '.join(map(said, effects[ref]))}"
        for left, child in enumerate(below[ref], 1 - len(below[ref])):
            yield from grow(child, trunk + ("├── " if left else "└── "), trunk + ("│   " if left else "    "))

    fed = {child for children in below.values() for child in children}
    for ref in sorted(filter(None, effects), key=lambda ref: (ref in fed, ref not in forecast.edits)):
        yield from () if ref in shown else grow(ref, "", "")
    yield from dict.fromkeys(map(said, unseen))
