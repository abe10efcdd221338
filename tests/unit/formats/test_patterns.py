from fnmatch import fnmatchcase

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.unit.formats.support import outcome, quick, refusal, text_from
from unstale.formats import patterns
from unstale.formats.patterns import Globs, compile_pattern, compile_with_lookahead, parse_globs


def test_globs_match_whole_names():
    globs = parse_globs("prod, team-*\n?-dev")
    names = ["prod", "prod2", "team-a", "my-team-a", "a-dev", "ab-dev"]
    assert [name for name in names if globs.matches(name)] == ["prod", "team-a", "a-dev"]
    assert globs.literals is None
    assert parse_globs("b a b").literals == ("b", "a")


@pytest.mark.parametrize(
    ("text", "matching", "literals"),
    [
        ("*, !kube-*", ["shop", "team-a", "team-b"], None),
        ("!kube-*\r\n*", ["shop", "team-a", "team-b"], None),
        ("team-*, !team-b", ["team-a"], None),
        ("kube-system, *, !kube-*", ["shop", "team-a", "team-b"], None),
        ("team-b shop team-a !team-?", ["shop"], ("shop",)),
        ("shop, !shop", [], ()),
    ],
)
def test_an_exclusion_wins_wherever_it_stands(text, matching, literals):
    globs = parse_globs(text)
    assert [n for n in ("", "kube-system", "shop", "team-a", "team-b") if globs.matches(n)] == matching
    assert globs.literals == literals
    assert globs
    assert parse_globs(str(globs)) == globs


def test_the_empty_list_matches_nothing():
    assert (bool(Globs()), Globs().matches("shop"), Globs().literals) == (False, False, ())


def test_an_exclusion_that_could_be_misread_is_refused():
    assert "add the item *" in refusal(parse_globs, "!kube-*")
    assert "stands alone" in refusal(parse_globs, "*, ! kube-system")


@pytest.mark.parametrize(
    "item", ["Team", "team-.*", "-a*", "*a-", "a_b", "[ab]", "a" * 64, "*-" + "a" * 62, "!!a", "a!", "!Kube"]
)
def test_an_item_that_no_namespace_could_match_is_refused(item):
    assert "can match no namespace" in refusal(parse_globs, f"ok,{item}")


def test_an_empty_or_huge_list_is_refused():
    assert "names no namespace" in refusal(parse_globs, " , ")
    many = [f"team-{number}-*-?-*" for number in range(patterns.MAX_WILDCARD_ITEMS + 1)]
    assert "wildcard" in refusal(parse_globs, ",".join(many))
    assert parse_globs(",".join(many[1:])).matches("team-7-a-b-c")


@pytest.mark.parametrize(
    ("pattern", "name", "found", "spans"),
    [
        ("dev|dev-1", "dev-1", True, False),
        ("dev-1|dev", "dev-1", True, True),
        ("team-*", "team-a", True, False),
        ("team-.*", "team-a", True, True),
        ("^a|b$", "cab", True, False),
        ("x", "team", False, False),
    ],
)
def test_patterns(pattern, name, found, spans):
    compiled = compile_pattern(pattern)
    assert (compiled.search(name), compile_with_lookahead(pattern)(name)) == (found, spans)


def test_patterns_that_stall_a_backtracking_engine_finish():
    assert not compile_pattern("^(a+)+$").search("a" * 252 + "b")
    assert not parse_globs("*a" * 30 + "*b").matches("a" * 63)


@pytest.mark.parametrize(
    "pattern", ["*", "(", "(?=a)", r"(a)\1", r"\pL{1000}", "a" * 4097, "\ud800"], ids=range(7)
)
def test_a_bad_pattern_is_refused_without_log_noise(pattern, capfd):
    assert "pattern" in refusal(compile_pattern, pattern)
    assert capfd.readouterr() == ("", "")


@quick
@given(st.text("ab-*?", min_size=1, max_size=5), st.from_regex(r"[ab]([ab-]{0,3}[ab])?", fullmatch=True))
def test_globs_agree_with_the_shell(glob, name):
    globs = outcome(parse_globs, glob)
    assert (globs is not None and globs.matches(name)) == fnmatchcase(name, glob)


@quick
@given(text_from("a", "*", "?", "(", ")", "[", "]", "\\", "{9}", "|", ","))
def test_any_text_gives_a_matcher_or_a_refusal(text):
    globs, pattern = outcome(parse_globs, text), outcome(compile_pattern, text)
    assert globs is None or globs.matches(text) in (True, False)
    assert pattern is None or pattern.search("aa") >= compile_with_lookahead(text)("aa")
