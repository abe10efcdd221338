import pytest
from hypothesis import given

from tests.unit.formats.support import misshapen, outcome, quick, refusal, text_from
from unstale.formats import selectors
from unstale.formats.selectors import parse_selector, selector_from_object

LABELS = {"env": "prod", "example.com/tier": "3", "empty": ""}
OBJECT = {
    "matchLabels": {"env": "prod"},
    "matchExpressions": [
        {"key": "a", "operator": "NotIn", "values": ["x", "y"]},
        {"key": "b", "operator": "DoesNotExist"},
    ],
}


@pytest.mark.parametrize(
    ("text", "matches"),
    [
        ("env=prod", True),
        (" env == prod\n", True),
        ("env=Prod", False),
        ("env!=prod", False),
        ("other!=prod", True),
        ("env in (dev, prod),!other", True),
        ("env in(dev)", False),
        ("env notin (prod)", False),
        ("other notin (prod)", True),
        ("env,empty=", True),
        ("other=", False),
        ("env,other", False),
        ("! env", False),
        ("example.com/tier>2,example.com/tier<10", True),
        ("example.com/tier>3", False),
        ("env>2", False),
    ],
)
def test_text_selectors(text, matches):
    assert parse_selector(text).matches(LABELS) is matches


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (" ", "empty"),
        ("a=b,", "ends in a comma"),
        *[(bad, "not a requirement") for bad in ["a b", "a in (b", "a=b=c", ",a", "!a=b", "env: prod"]],
        ("-a=b", "not a label key"),
        ("A.com/b", "not a label key"),
        ("a=b*", "not a label value"),
        ("a in (b c)", "not a label value"),
        ("a>b", "whole number"),
    ],
)
def test_bad_text_names_the_cause(text, cause):
    assert cause in refusal(parse_selector, text)


def test_limits():
    assert "longer" in refusal(parse_selector, "a" * (selectors.MAX_SELECTOR_LENGTH + 1))
    assert "requirements" in refusal(parse_selector, "a," * selectors.MAX_REQUIREMENTS + "a")
    assert "values" in refusal(parse_selector, f"a in ({'b,' * selectors.MAX_VALUES}b)")


def test_an_object_means_the_same_as_its_text():
    assert selector_from_object(OBJECT) == parse_selector("env=prod,a notin (y,x),!b")
    assert selector_from_object({}).matches(LABELS)


@pytest.mark.parametrize(
    ("obj", "cause"),
    [
        ({"env": "prod"}, "only matchLabels"),
        ({"matchLabels": []}, "must be a map"),
        ({"matchLabels": {"a": 1}}, "strings"),
        ({"matchExpressions": [{"key": "a", "operator": "in", "values": ["b"]}]}, "needs the operator"),
        ({"matchExpressions": [{"key": "a", "operator": "In"}]}, "a list of values"),
        ({"matchExpressions": [{"key": "a", "operator": "Exists", "values": ["b"]}]}, "no values"),
    ],
)
def test_bad_objects_name_the_cause(obj, cause):
    assert cause in refusal(selector_from_object, obj)


@quick
@given(text_from("env", "=", "!", " in ", "(", ")", ",", ">", "1", "/"), misshapen(OBJECT))
def test_any_input_gives_a_selector_or_a_refusal(text, obj):
    for selector in (outcome(parse_selector, text), outcome(selector_from_object, obj)):
        assert selector is None or selector.matches(LABELS) in (True, False)
