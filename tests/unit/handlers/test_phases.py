"""The manual draws the one table of a rollout's phases."""

from pathlib import Path

from unstale.handlers.rollout.phases import TRANSITIONS
from unstale.handlers.rollout.record import Phase

DOCS = Path(__file__).parents[3] / "docs"


def drawn():
    def name(phase):
        return phase.name.title().replace("_", "")

    arrows = (
        f"  {name(phase)} --> {name(following)}: {sign.__name__.replace('_', ' ')}\n"
        for phase, signs in TRANSITIONS.items()
        for sign, following in signs.items()
    )
    return "stateDiagram-v2\n  [*] --> Rolling: a restart, in any phase\n" + "".join(arrows)


def test_the_manual_draws_the_table():
    assert TRANSITIONS.keys() == set(Phase)
    assert any(drawn() in page.read_text() for page in DOCS.rglob("*.md"))
