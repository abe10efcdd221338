import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from unstale.contract.plans import data_fields
from unstale.engine.writes import data_size, merge_patch
from unstale.formats.documents import patched
from unstale.model.kinds import DATA_KINDS
from unstale.model.objects import DATA_FIELDS, Data


@pytest.mark.parametrize(
    ("actual", "wanted", "whole", "patch"),
    [
        ({"data": {"a": "1", "b": "2"}}, {"data": {"a": "1"}}, (), {}),
        ({"data": {"a": "1", "b": ""}}, {"data": {"a": "1"}}, ("data",), {"data": {"b": None}}),
        ({"data": {"a": "1"}}, {"data": {"a": None, "b": None}}, (), {"data": {"a": None}}),
        ({}, {"data": {}, "binaryData": {"a": None}}, DATA_FIELDS, {}),
        ({"spec": {"list": [1, 2]}}, {"spec": {"list": [1]}}, (), {"spec": {"list": [1]}}),
        (
            {"spec": {"a": {"b": 1, "c": 2}, "blank": ""}},
            {"spec": {"a": {"b": 1}}},
            ("spec",),
            {"spec": {"a": {"c": None}}},
        ),
    ],
)
def test_the_patch_holds_only_what_differs(actual, wanted, whole, patch):
    assert merge_patch(actual, wanted, whole) == patch


content = st.dictionaries(st.sampled_from("abcd"), st.sampled_from([b"", b"x", "é".encode(), b"\xff\xfe"]))


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.sampled_from(DATA_KINDS), content, content, st.booleans())
def test_one_patch_reaches_the_wanted_content_and_then_nothing_differs(kind, before, wanted, owned_whole):
    actual, fields = patched({}, data_fields(kind, before)), data_fields(kind, wanted)
    whole = DATA_FIELDS if owned_whole else ()
    after = patched(actual, merge_patch(actual, fields, whole))
    expected = wanted if owned_whole else before | wanted
    assert Data(kind, after) == expected
    assert not after.get("data", {}).keys() & after.get("binaryData", {}).keys()
    assert data_size(kind, after) == sum(map(len, expected.values()))
    assert merge_patch(after, fields, whole) == {}
