"""The table of answers, with an engine that only takes notes."""

import json
import logging
from collections import Counter
from datetime import UTC, datetime

import pytest
from cloudevents.core.bindings.http import HTTPMessage, from_binary_event

from tests.support.scraping import parse_metrics
from unstale.model.errors import BadValue
from unstale.model.kinds import SECRET
from unstale.model.outcomes import Outcome, Report, State
from unstale.model.refs import Ref
from unstale.server.events import MAX_EVENT_BYTES
from unstale.server.metrics import MAX_BUNDLES, OTHER_BUNDLES, Metrics
from unstale.server.worker import create_app

REF = Ref(SECRET, "shop", "login")
REFERENCE = {"apiVersion": "v1", "kind": "Secret", "namespace": "shop", "name": "login"}
MARKER = "Hunter2_marker"


class NotingEngine:
    def __init__(self):
        self.calls = []
        self.work = lambda: Report(Counter({("rollout", State.CHANGED): 2}))

    def reconcile(self, changed, *, seconds, follow, hints):
        self.calls.append((changed, seconds, follow))
        return self.work()

    def sweep(self, asked_by, *, seconds, by_hand):
        self.calls.append((asked_by, seconds))
        return self.work()


@pytest.fixture
def engine():
    return NotingEngine()


@pytest.fixture
def metrics():
    return Metrics()


@pytest.fixture
def client(engine, metrics):
    return create_app(engine, metrics, events_at_once=1, seconds=9).test_client()


def post(client, type="dev.unstale.changed", data=REFERENCE, **headers):
    context = {"ce-specversion": "1.0", "ce-id": "7", "ce-source": "/test", "ce-type": type}
    return client.post(
        "/", data=data if isinstance(data, bytes) else json.dumps(data), headers=context | headers
    )


@pytest.mark.parametrize(
    ("type", "data", "calls"),
    [
        ("dev.unstale.changed", REFERENCE, [(REF, 9, False)]),
        ("dev.knative.apiserver.ref.delete", REFERENCE, [(REF, 9, False)]),
        ("dev.knative.sources.ping", b"", [("7", 9)]),
        ("dev.unstale.report", b"{}", []),
        ("dev.unstale.changed", REFERENCE | {"kind": "No such kind"}, []),
    ],
)
def test_success_has_no_body(client, engine, type, data, calls):
    answer = post(client, type, data)
    assert (answer.status_code, answer.data, engine.calls) == (204, b"", calls)


@pytest.mark.parametrize(("type", "call"), [("reconcile", (REF, 9, True)), ("sweep", ("7", 9))])
def test_a_person_gets_a_report(client, engine, type, call):
    answer = post(client, f"dev.unstale.{type}")
    report = from_binary_event(HTTPMessage(dict(answer.headers), answer.data))
    assert (answer.status_code, report.get_type(), engine.calls) == (200, "dev.unstale.report", [call])
    assert report.get_data() == {"counts": {"rollout": {"changed": 2}}}


@pytest.mark.parametrize(
    ("code", "data", "headers"),
    [
        (400, REFERENCE | {"name": "../x" * 1000}, {}),
        (413, b" " * (MAX_EVENT_BYTES + 1), {}),
        (415, [], {"Content-Type": "application/cloudevents-batch+json"}),
        (415, b"", {"Content-Type": "application/cloudevents+protobuf"}),
    ],
    ids=["name", "size", "batch", "format"],
)
def test_a_refusal_is_short_and_reaches_no_engine(client, engine, code, data, headers):
    answer = post(client, data=data, **headers)
    assert (answer.status_code, engine.calls) == (code, [])
    assert 0 < len(answer.data) < 512
    assert post(client).status_code == 204


def test_an_event_of_the_largest_size_is_taken(client):
    assert post(client, data=json.dumps(REFERENCE).encode().ljust(MAX_EVENT_BYTES)).status_code == 204


@pytest.mark.parametrize("type", ["dev.unstale.changed", "dev.unstale.reconcile", "dev.unstale.sweep"])
def test_unfinished_work_is_503_and_names_no_object(client, engine, caplog, type):
    engine.work = lambda: Report(retry="secret shop/login could not be read")
    answer = post(client, type, traceparent=f"00-{'a' * 32}-{'b' * 16}-01")
    assert (answer.status_code, answer.headers["Retry-After"]) == (503, "1")
    assert b"login" not in answer.data
    fields = caplog.records[-1].fields
    assert (fields["cause"], fields["event_id"], fields["trace_id"]) == (engine.work().retry, "7", "a" * 32)


@pytest.mark.parametrize("kind", [KeyError, BadValue, TimeoutError])
def test_our_own_bug_is_503_and_its_text_goes_nowhere(client, engine, caplog, kind):
    def fail():
        raise kind(MARKER)

    engine.work = fail
    answer = post(client)
    [record] = caplog.records
    assert (answer.status_code, record.levelno, record.fields["event_id"]) == (503, logging.ERROR, "7")
    assert MARKER not in answer.text + repr(vars(record))


def test_an_event_beyond_the_bound_is_turned_away_while_probes_answer(client, engine):
    meanwhile = []

    def work():
        answers = post(client), client.get("/healthz"), client.get("/readyz")
        meanwhile.extend(answer.status_code for answer in answers)
        return Report()

    engine.work = work
    assert (post(client).status_code, meanwhile) == (204, [503, 200, 200])


def test_other_paths_and_methods(client):
    assert (client.get("/").status_code, client.post("/x").status_code) == (405, 404)
    assert "POST" in client.get("/").headers["Allow"]


def test_senders_cannot_add_label_values(client):
    for number in range(3):
        post(client, f"com.example.{number}")
    post(client)
    client.post("/", data="hello")
    figures = parse_metrics(client.get("/metrics").text)
    assert figures["unstale_events_total"] == {
        ("204", "other"): 3,
        ("204", "dev.unstale.changed"): 1,
        ("400", "unread"): 1,
    }
    assert figures["unstale_reconcile_seconds_count"] == {("object",): 1}
    assert figures["unstale_events_in_flight"] == {(): 0}


def test_only_a_change_in_a_sweep_counts_as_caught(metrics):
    for state, in_sweep in ((State.CHANGED, True), (State.CHANGED, False), (State.FRESH, True)):
        metrics.on_outcome(Outcome("mirror", REF, state), in_sweep)
    figures = parse_metrics(metrics.expose().decode())
    assert figures["unstale_targets_total"] == {("mirror", "changed"): 2, ("mirror", "fresh"): 1}
    assert figures["unstale_sweep_caught_total"]["mirror",] == 1


def test_bundles_beyond_the_bound_share_their_earliest_expiry(metrics):
    for number in range(MAX_BUNDLES + 50):
        expiry = f"bundle-{number}", datetime.fromtimestamp(number, UTC)
        metrics.on_outcome(Outcome("trust", REF, State.FRESH, expiry=expiry), False)
    series = parse_metrics(metrics.expose().decode())["unstale_seen_expiry_timestamp_seconds"]
    assert (len(series), series[OTHER_BUNDLES,]) == (MAX_BUNDLES + 1, MAX_BUNDLES)
