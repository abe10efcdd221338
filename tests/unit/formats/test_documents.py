import json

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from tests.unit.formats.support import MARKER, outcome, quick, refusal, text_from
from unstale.formats import documents
from unstale.formats.documents import load_document, stable_json

ALIAS_BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60))
BAD = {
    "alias bomb": (ALIAS_BOMB, "values"),
    "cycle": ("a: &a [*a]", "alias"),
    "deep": ("a: " + "[" * 100 + "]" * 100, "nested"),
    "bottomless": ("a: " + "[" * 100_000, "the file is"),
    "long": ("#" * (documents.MAX_DOCUMENT_LENGTH + 1), "longer"),
    "syntax": (f"a: b\nc: {MARKER}: d", "not valid YAML at line 2"),
    "repeated key": ("a: 1\na: 2", "repeated"),
    "list as key": ("[a]: b", "not a scalar"),
    "two documents": ("a: 1\n---\nb: 2", "single"),
    "scalar": (MARKER, "single"),
}


@pytest.mark.parametrize("what", BAD)
def test_bad_documents_name_the_cause(what):
    text, cause = BAD[what]
    assert cause in refusal(load_document, text, "the file")


def test_only_null_and_booleans_are_not_strings():
    text = "---\na: &x [1, 2030-13-45, 'null', null, True]\nb: *x\n---\n"
    items = ["1", "2030-13-45", "null", None, True]
    assert load_document(text, "the file") == {"a": items, "b": items}


@quick
@given(text_from("a: ", "- ", "[", "]", "{", "}", "&a ", "*a", "!!int ", '"\\U', "FFFFFFFF", "? ", "---\n"))
def test_any_text_gives_a_map_or_a_refusal(text):
    assert isinstance(outcome(load_document, text, "the file"), dict | None)


@quick
@given(st.text(st.characters(codec="utf-8") | st.sampled_from('\x7f\x85\u2028\ufeff\U0001f600"\\')))
def test_json_and_yaml_readers_agree_on_what_we_write(text):
    written = stable_json({"key": [text]})
    assert json.loads(written) == yaml.safe_load(written) == load_document(written, "it") == {"key": [text]}
