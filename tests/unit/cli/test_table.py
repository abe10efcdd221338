import io

import pytest
from rich.console import Console

from unstale.cli.answers.findings import Look
from unstale.cli.answers.table import print_answer
from unstale.cli.options import Access
from unstale.model.kinds import CONFIG_MAP, DEPLOYMENT
from unstale.model.outcomes import Outcome, State
from unstale.model.refs import Ref
from unstale.status.questions import Question
from unstale.status.tenants import Answer

TARGET, SOURCE = Ref(DEPLOYMENT, "payments", "checkout-api"), Ref(CONFIG_MAP, "payments", "checkout-settings")
CAUSE = "3 pods started before the last write to configmap/checkout-settings at 2026-12-25T09:06:29Z"


@pytest.mark.parametrize(("width", "is_table"), [(60, False), (80, False), (140, True), (10_000, True)])
def test_rows_fit_the_terminal_and_no_name_is_broken(width, is_table):
    console = Console(file=io.StringIO(), width=width)
    answer = Answer([Outcome("rollout", TARGET, State.STALE, "", CAUSE, (SOURCE,))])
    print_answer(console, [Look(Access(), Question(), answer, None)], [], False)
    text = console.file.getvalue()
    assert max(map(len, text.splitlines())) <= width
    assert (text.startswith("STATE"), str(TARGET) in text, str(SOURCE) in text) == (is_table, True, True)
    assert set(CAUSE.split()) <= set(text.split())
