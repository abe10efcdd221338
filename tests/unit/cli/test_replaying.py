"""Reading saved events, and what is sent for them."""

import json
import shlex
import textwrap
from collections import Counter

import pytest

from tests.cli.terminal import run
from tests.support.sink import RecordingSink
from unstale.cli import replay
from unstale.cli.saved_events import Saved
from unstale.model.kinds import SECRET
from unstale.model.outcomes import Report, State
from unstale.model.refs import Ref

REFS = [Ref(SECRET, "team", name) for name in ("one", "two")]


def event(name, **changes):
    whole = {"apiVersion": "v1", "kind": "Secret", "metadata": {"namespace": "team", "name": name}}
    context = {"specversion": "1.0", "id": "hunter2", "source": "hunter2", "knativeerrordata": "hunter2"}
    data = whole | {"data": {"k": "hunter2"}}
    return context | {"type": "dev.knative.apiserver.resource.update", "data": data} | changes


def displayed(each):
    context = "".join(f"  {name}: {each[name]}\n" for name in ("specversion", "type", "source", "id"))
    data = textwrap.indent(json.dumps(each["data"], indent=2), "  ")
    return f"☁️  cloudevents.Event\nContext Attributes,\n{context}Extensions,\n  kind: Secret\nData,\n{data}\n"


EVENTS = [event("one"), event("two"), event("one")]
LINES = "\n".join(map(json.dumps, EVENTS))
LAYOUTS = {
    "lines": LINES,
    "blank lines": "\n  " + LINES.replace("\n", "  \n\n") + "\n\n",
    "array": json.dumps(EVENTS, indent="\t"),
    "jq": "\n".join(json.dumps(each, indent=2) for each in EVENTS),
    "joined files": LINES.replace("\n", "\n\ufeff"),
    "event_display": "2026/01/01 started\n" + "".join(map(displayed, EVENTS)),
}


def read(raw):
    saved = Saved()
    saved.read("file", raw)
    return saved


@pytest.mark.parametrize("layout", LAYOUTS)
def test_files_as_people_save_them(layout):
    for encoding in ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"):
        for newline in ("\n", "\r\n", "\r"):
            saved = read(LAYOUTS[layout].replace("\n", newline).encode(encoding))
            assert (list(saved.subjects), saved.problems) == (REFS, [])


def test_captured_requests(shared):
    captured = sorted((shared / "eventing/events").glob("knative-*.json"))
    assert captured
    for path in captured:
        saved = read(path.read_bytes())
        assert (len(saved.subjects), saved.problems) == (1, []), path.name


def test_a_damaged_event_is_named_and_stops_no_other():
    lines = [event("one"), event("BAD hunter2"), event("x", type="other"), "hunter2", event("two")]
    texts = [json.dumps(each) for each in lines]
    texts.insert(1, texts[0][:-3])
    result = run("replay", "--print", "--url", "http://127.0.0.1/", "-f", "-", input="\n".join(texts))
    assert (result.exit_code, len(result.stdout.splitlines())) == (2, 2)
    assert result.stderr.splitlines() == [
        "error: -, line 2: what starts here is not valid JSON",
        "error: -, line 3: the data's name is not one that Kubernetes accepts",
        "error: -, line 5: a structured event must be one JSON object",
        "Skipped 1 event of a type or kind that Unstale ignores.",
    ]
    assert "hunter2" not in result.output


@pytest.mark.parametrize(
    "raw", [b"", b" \r\n", b"[]", b"[" * 100_000, b"\xff\xfe\xfd", b"kind: Secret\n"], ids=len
)
def test_a_file_without_events_is_a_problem(raw):
    saved = read(raw)
    assert (saved.subjects, len(saved.problems)) == ({}, 1)


def test_the_printed_command_keeps_the_url_as_one_word():
    url = "http://127.0.0.1/a'b;$(x)&c"
    words = shlex.split(run("replay", "secret/one", "--print", "--url", url).stdout)
    assert words[-2:] == ['{"apiVersion":"v1","kind":"Secret","namespace":"default","name":"one"}', url]


def test_only_the_reference_is_sent_and_a_retry_keeps_its_id(monkeypatch):
    monkeypatch.setattr(replay, "FIRST_PAUSE", 0.001)
    with RecordingSink() as sink:
        answers = iter([503, None, 202])
        sink.answer = lambda event: next(answers)
        result = run("replay", "--url", sink.url, "-f", "-", input=LINES)
    assert result.exit_code == 2
    assert "answered 202 without a report" in result.stderr
    assert "(2 of 2 not done)" in result.stderr
    assert len(sink.deliveries) == 3
    [sent] = {each.event for each in sink.deliveries}
    assert (sent.type, sent.ref) == ("dev.unstale.reconcile", REFS[0])
    assert "hunter2" not in repr(sink.deliveries)


def test_retries_end():
    with RecordingSink() as sink:
        sink.answer = lambda event: 503
        result = run("replay", "--url", sink.url, "--all", "--timeout", "0s")
    assert (result.exit_code, result.stderr) == (
        2,
        "error: not finished within --timeout: the server answered 503\n",
    )


def test_what_an_earlier_attempt_changed_is_reported_as_changed(monkeypatch):
    monkeypatch.setattr(replay, "FIRST_PAUSE", 0.001)
    changed, fresh = ("mirror", State.CHANGED), ("mirror", State.FRESH)
    reports = iter([Report(Counter({changed: 2}), "out of time"), Report(Counter({changed: 1, fresh: 2}))])
    report = replay.until_done(lambda request: next(reports), replay.Request(REFS[0]), 60)
    assert report.by_function() == {"mirror": {"changed": 3}}
