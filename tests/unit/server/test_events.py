"""Decoding: every shape that senders use, and a clear refusal for the rest."""

import base64
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from unstale.formats.events import hint_fields
from unstale.model.errors import BadValue
from unstale.model.hints import Hints
from unstale.model.kinds import CONFIG_MAP, PROXY
from unstale.model.refs import Ref
from unstale.server.events import STRUCTURED, Event, decode_envelope, decode_request

REF = Ref(CONFIG_MAP, "shop", "settings")
REFERENCE = {"apiVersion": "v1", "kind": "ConfigMap", "namespace": "shop", "name": "settings"}
WHOLE = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"namespace": "shop", "name": "settings"}}
CONTEXT = {"specversion": "1.0", "id": "7", "source": "/test", "type": "dev.unstale.changed"}
TEXT = json.dumps(REFERENCE)
BASE64 = base64.b64encode(TEXT.encode()).decode()
TRACE = f"00-{'a' * 32}-{'b' * 16}-01"
MARKER = "Hunter2_marker"


def binary(data=REFERENCE, headers=None, **attributes):
    given = {f"Ce-{name}": value for name, value in (CONTEXT | attributes).items() if value is not None}
    return decode_request(
        given | (headers or {}), data if isinstance(data, bytes) else json.dumps(data).encode()
    )


def structured(data=REFERENCE, headers=None, **attributes):
    body = json.dumps({**CONTEXT, "data": data, **attributes}).encode()
    return decode_request({"Content-Type": STRUCTURED, **(headers or {})}, body)


both_modes = pytest.mark.parametrize("decode", [binary, structured])


@both_modes
@pytest.mark.parametrize(
    "data",
    [
        REFERENCE,
        WHOLE,
        {"type": "UPDATE", "body": WHOLE, "oldBody": None, "metadata": {"name": "of-the-source"}},
        {"type": "DELETE", "body": {"Key": "shop/settings", "Obj": WHOLE}},
    ],
)
def test_every_shape_of_data_gives_the_reference(decode, data):
    assert decode(data) == Event("7", "dev.unstale.changed", REF)


@pytest.mark.parametrize("namespace", [{}, {"namespace": ""}, {"namespace": None}])
def test_a_cluster_scoped_object_needs_no_namespace(namespace):
    data = {"apiVersion": "config.openshift.io/v1", "kind": "Proxy", "name": "cluster", **namespace}
    assert binary(data).ref == Ref(PROXY, "", "cluster")


@pytest.mark.parametrize(
    "media_type",
    ["Application/JSON", "application/json ; charset=utf-8", "application/x-www-form-urlencoded"],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
def test_data_as_people_save_and_send_it(media_type, encoding):
    assert binary(f" {TEXT}\r\n".encode(encoding), {"Content-Type": media_type}).ref == REF


@pytest.mark.parametrize(
    "fields",
    [
        {"data": TEXT},
        {"data": None, "data_base64": BASE64},
        {"data": BASE64, "specversion": "0.3", "datacontentencoding": "base64"},
        {"time": None, "subject": "", "Odd-Name": {}},
        {"time": "2030-01-01T00:00:00.123456789Z"},
        {"headers": {"ce-id": "stray", "Content-Type": "Application/CloudEvents+JSON ; charset=UTF-8"}},
    ],
)
def test_envelopes_that_the_sdk_alone_would_misread(fields):
    assert structured(**fields) == Event("7", "dev.unstale.changed", REF)


def test_header_values_are_unquoted_and_percent_decoded():
    assert binary(id='"a%20b"', **{"a-b": "odd", "subject": ""}).id == "a b"


@both_modes
def test_what_we_do_not_know_has_no_reference(decode):
    assert decode("not JSON", type="com.example.other").ref is None
    assert decode({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "Role", "name": "a:b"}).ref is None
    assert decode("not JSON", type="dev.knative.sources.ping").is_sweep


@both_modes
def test_only_a_valid_trace_context_is_kept(decode):
    fields = {"event_id": "7", "trace_id": "a" * 32, "span_id": "b" * 16}
    assert decode(headers={"Traceparent": TRACE}).log_fields == fields
    assert decode(traceparent=TRACE).log_fields == fields
    assert decode(traceparent=MARKER).log_fields == {"event_id": "7"}


@both_modes
@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        *(({name: None}, f"{name} is missing") for name in CONTEXT),
        ({"id": ""}, "id is missing"),
        ({"id": "x" * 1025}, "id must be text"),
        ({"id": "a\nb"}, "id must be text"),
        ({"specversion": MARKER}, "specversion must be"),
        ({"time": MARKER}, "time is not"),
        ({"time": "2030-01-01T00:00:00"}, "time is not"),
        ({"data": None}, "must be a JSON object"),
        ({"data": [MARKER]}, "must be a JSON object"),
        ({"data": {MARKER: MARKER}}, "apiVersion is missing"),
        ({"data": REFERENCE | {"kind": [MARKER]}}, "kind is missing"),
        ({"data": REFERENCE | {"namespace": ""}}, "namespace is missing"),
        ({"data": REFERENCE | {"namespace": MARKER}}, "namespace is not one"),
        ({"data": REFERENCE | {"kind": "Namespace"}}, "has no namespace"),
        *(
            ({"data": REFERENCE | {"name": name}}, "name is not one")
            for name in (MARKER, "../secrets/x", "a?watch=1", "a%2fb", "a\n", "..", "a" * 254)
        ),
    ],
)
def test_a_refusal_names_the_cause_and_quotes_nothing(decode, fields, cause):
    with pytest.raises(BadValue, match=cause) as refusal:
        decode(**fields)
    assert MARKER not in str(refusal.value)


@pytest.mark.parametrize(
    "body", [b"{" + MARKER.encode(), b"\xff\xfe\xfd", b"[" * 100_000 + b"]" * 100_000], ids=len
)
def test_broken_json_is_refused(body):
    with pytest.raises(BadValue, match="the data is not valid JSON"):
        binary(body)
    with pytest.raises(BadValue, match="the body is not valid JSON"):
        decode_request({"Content-Type": STRUCTURED}, body)


def test_stray_characters_in_base64_are_refused():
    with pytest.raises(BadValue, match="base64"):
        structured(None, data_base64=f"!{BASE64}")


WORDS = st.sampled_from(
    [*REFERENCE, *REFERENCE.values(), *CONTEXT.values(), "metadata", "body", "Obj", "0.3"]
)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | WORDS | st.text(max_size=12),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(WORDS, inner, max_size=4),
    max_leaves=6,
)
NAMES = st.sampled_from([*CONTEXT, "time", "data", "data_base64", "datacontentencoding", "traceparent"])


@settings(derandomize=True, deadline=None, max_examples=150)
@given(st.dictionaries(NAMES, VALUES, max_size=2), st.dictionaries(WORDS, VALUES, max_size=2))
def test_any_event_gives_a_result_or_a_short_refusal(attributes, data):
    envelope = {**CONTEXT, "data": REFERENCE | data, **attributes}
    headers = {f"ce-{name}": str(value) for name, value in envelope.items()}
    for decode in (
        lambda: decode_envelope(envelope),
        lambda: decode_request(headers, json.dumps(envelope["data"]).encode()),
    ):
        try:
            result = decode().id
        except BadValue as error:
            result = str(error)
        assert 0 < len(result) < 500
        assert result.isprintable()


@both_modes
def test_hints_arrive_as_they_were_sent(decode):
    hints = Hints(
        {"rollout": frozenset({REF, Ref(PROXY, "", "cluster")}), "trust": frozenset()}, frozenset({REF})
    )
    assert decode(REFERENCE | hint_fields(hints)).hints == hints


@pytest.mark.parametrize(
    "hints",
    [
        "text",
        {"lookAt": [REFERENCE]},
        {"lookAt": {"trust": [], "rollout": REFERENCE}},
        {"lookAt": {"trust": [], "rollout": [REFERENCE | {"name": "../x"}]}},
        {"lookAt": {"trust": [], "rollout": [REFERENCE | {"kind": "Unknown"}]}},
        {"lookAt": {"rollout": [REFERENCE] * 17}},
        {"lookAt": {"rollout": []}, "changed": [REFERENCE] * 129},
    ],
)
def test_hints_that_make_no_sense_cost_only_themselves(hints):
    assert binary(REFERENCE | {"hints": hints}) == Event("7", "dev.unstale.changed", REF)
