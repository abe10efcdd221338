"""Whatever is typed into our labels, annotations and policy gives a result or a clear refusal, never a crash."""

import contextlib
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import asdict, replace

from tests.support import marks
from tests.support.objects import stored
from unstale.contract.inputs import pause_on
from unstale.contract.ownership import mark_metadata, read_mark
from unstale.contract.plans import Refusal
from unstale.contract.policy import Policy
from unstale.formats.patterns import Globs
from unstale.handlers import REGISTRY
from unstale.handlers.mirror import declarations
from unstale.handlers.mirror.declarations import accepted_namespaces, mirror_acceptance, mirror_offer
from unstale.handlers.rollout import reloader, wave
from unstale.handlers.rollout.compat import rollout_request
from unstale.handlers.rollout.record import VERSION, Record, inputs_id, read_record
from unstale.handlers.rollout.slots import Queue
from unstale.local.samples import config_map, namespace, secret, workload
from unstale.model.errors import BadValue
from unstale.model.kinds import DEPLOYMENT, KINDS, SECRET, kind_named
from unstale.model.refs import Ref

quick = settings(derandomize=True, max_examples=300, deadline=None)
PIECES = [
    *"/,;=*?([| \n\t\0é",
    "a",
    "secret",
    "cm",
    "true",
    "1",
    "9" * 30,
    "m",
    "d",
    "Mon",
    "02:00-04:00",
    "UTC",
    "..",
    "in",
]
typed = st.lists(st.sampled_from(PIECES), max_size=8).map("".join) | st.text(max_size=20)
PEER_KEYS = [
    reloader.AUTO,
    reloader.PAUSE_PERIOD,
    f"secret.{reloader.DOMAIN}/reload",
    f"secrets.exclude.{reloader.DOMAIN}/reload",
    f"{wave.PREFIX}extra-secrets",
    declarations.REFLECTS,
    f"{declarations.ALLOWED}-namespaces",
    f"{declarations.ALLOWED}-namespaces-selector",
]
annotations = st.dictionaries(
    st.sampled_from([*sorted(REGISTRY.annotations), marks.PAUSED, *PEER_KEYS]), typed, max_size=3
)
documents = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | typed
    | st.sampled_from(["\ud800", "0001-01-01T00:00:00Z", "2030-01-01T00:00:00Z"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(typed, inner, max_size=2),
    max_leaves=4,
)


@quick
@given(annotations, st.booleans())
def test_declarations(said, native):
    policy = Policy("home", compat=REGISTRY.compat)
    said = {wave.OPT_IN: "true", declarations.ALLOWED: "true", marks.TO: "a"} | said
    app = stored(
        workload(DEPLOYMENT, "ns", "app", labels={marks.ROLLOUT: "true"} if native else {}, annotations=said)
    )
    source = stored(secret("ns", "s", labels={marks.MIRROR: "true"} if native else {}, annotations=said))
    request = rollout_request(app, policy)
    assert all(use.input.namespace == "ns" for use in request.uses)
    assert not request.problem or request.problem.startswith("annotation ")
    assert (pause_on(app) is None) == (said.get(marks.PAUSED, "false").strip().lower() == "false")
    REGISTRY.misplaced_keys(app)
    for read in (
        lambda: mirror_offer(source, policy),
        lambda: mirror_acceptance(source, policy),
        lambda: accepted_namespaces(stored(namespace("n", annotations=said))),
    ):
        with refusal_naming("annotation "):
            read()


@contextlib.contextmanager
def refusal_naming(place):
    try:
        yield
    except BadValue as error:
        message = str(error)
    else:
        return
    assert message.startswith(place)
    assert len(message) < 400


@quick
@given(
    st.dictionaries(
        st.sampled_from(["functions", "only-namespaces", "compat", "max-rollouts", "proxy-from", "x"]),
        typed | st.binary(max_size=6),
    )
)
def test_the_policy(data):
    with refusal_naming("key "):
        REGISTRY.read_policy("home", stored(config_map("home", "unstale", data)))


def test_a_policy_as_people_type_it():
    data = {
        "functions": "Rollout,\r\n trust ,",
        "max-rollouts": " 3\n",
        "compat": "",
        "proxy-from": "\ufeffSpec",
    }
    data |= {"only-namespaces": "Everywhere", "mirror-namespaces": "none"}
    expected = Policy(
        "home",
        ("trust", "rollout"),
        settings=(("max-rollouts", 3), ("mirror-namespaces", Globs()), ("proxy-from", "spec")),
    )
    assert vars(REGISTRY.read_policy("home", stored(config_map("home", "unstale", data)))) == vars(expected)


@quick
@given(st.dictionaries(st.sampled_from(["v", "other", *asdict(Record())]), documents, max_size=3))
def test_a_workloads_record_edited_by_hand(edits):
    text = json.dumps({"v": 1, "uid": "uid-1"} | edits)
    app = stored(workload(DEPLOYMENT, "ns", "app", annotations={marks.INPUTS: text}))
    with refusal_naming("annotation "), contextlib.suppress(Refusal):
        if record := read_record(app):
            again = stored(workload(DEPLOYMENT, "ns", "app", annotations={marks.INPUTS: record.render()}))
            assert read_record(again) == replace(record, version=VERSION)
            assert len(inputs_id(record.uid, record.inputs)) <= 63
            queue = Queue()
            queue.follow(str(app.ref), record, 2e9)
            assert len(json.dumps(queue.entries())) < 4000


@quick
@given(st.dictionaries(st.sampled_from(["v", "by", "self", "prune"]), documents, max_size=2) | documents)
def test_an_ownership_mark_edited_by_hand(edits):
    ref = Ref(SECRET, "ns", "s")
    metadata = mark_metadata("mirror", ref, Ref(SECRET, "home", "s"), {})
    record = json.loads(metadata["annotations"][marks.OWNER]) | edits if isinstance(edits, dict) else edits
    mark = read_mark(
        stored(secret("ns", "s", labels=metadata["labels"], annotations={marks.OWNER: json.dumps(record)}))
    )
    assert mark is None or record["self"] == str(ref)


@pytest.mark.parametrize("text", ["[" * 100_000, "1" * 100_000], ids=["nested", "huge number"])
def test_extreme_records_are_refused(text):
    app = stored(
        workload(
            DEPLOYMENT,
            "ns",
            "app",
            labels={marks.MANAGED: "x"},
            annotations={marks.INPUTS: text, marks.OWNER: text},
        )
    )
    assert read_mark(app) is None
    with pytest.raises(BadValue, match="damaged"):
        read_record(app)


@pytest.mark.parametrize("kind", KINDS, ids=str)
def test_every_kind_is_found_under_the_name_that_we_print(kind):
    assert kind_named(str(kind)) is kind_named(f" {kind} ".upper()) is kind


@pytest.mark.parametrize(
    ("where", "name"),
    [("ns", ".."), ("ns", "a/b"), ("ns", "a\n"), ("ns", "a%2f"), ("a.b", "x"), ("", "x"), ("ns", "a" * 254)],
)
def test_a_reference_cannot_hold_what_would_change_an_api_path(where, name):
    with pytest.raises(BadValue):
        Ref(SECRET, where, name)
