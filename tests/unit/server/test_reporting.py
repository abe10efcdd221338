"""What the reporter is told of an event."""

from unittest.mock import Mock, call

from unstale.model.hints import Hints
from unstale.model.kinds import SECRET
from unstale.model.refs import Ref, namespace_ref
from unstale.server.worker import ReportingEngine


def test_a_batch_counts_as_its_members_and_not_as_a_change_of_the_home_namespace():
    home, copy, reporter = namespace_ref("home"), Ref(SECRET, "shop", "copy"), Mock()
    engine = ReportingEngine(Mock(), reporter)
    engine.reconcile(home, hints=Hints({"mirror": frozenset({copy})}, frozenset({copy})))
    engine.reconcile(home)
    engine.close()
    assert reporter.on_event.mock_calls == [call(copy), call(home)]
