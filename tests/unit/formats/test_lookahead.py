import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.unit.formats.support import outcome, quick, refusal, text_from
from unstale.formats.patterns import compile_with_lookahead

NAMES = ["default", "kube-system", "my-kube-app", "shop", "shop-prod", "vault", "vault-2"]


def backtracking(pattern, name):
    """Reflector's rule, on an engine that backtracks as .NET's does."""
    found = re.search(pattern, name)
    return found is not None and found[0] == name


@pytest.mark.parametrize(
    ("pattern", "left_out"),
    [
        ("^(?!kube-|vault$).+", ["kube-system", "vault"]),
        ("^(?!(?:default|kube-system)$).*", ["default", "kube-system"]),
        ("(?!kube-).*", ["kube-system"]),
        ("(?!kube-)^.*$", ["kube-system"]),
        (r"\A(?!kube-)(?!.*-prod$)[a-z0-9-]+", ["kube-system", "shop-prod"]),
        ("^(?=.*-)(?!shop).*", ["default", "shop", "shop-prod", "vault"]),
        ("(?i)^(?!KUBE-).*", ["kube-system"]),
        ("^((?!kube).)*$", ["kube-system", "my-kube-app"]),
        ("^(?:(?!kube|-2).)+$", ["kube-system", "my-kube-app", "vault-2"]),
        ("^(?!kube-|vault).*|vault", ["kube-system", "vault-2"]),
        ("vault|(?!kube-).*", ["kube-system", "vault-2"]),
        (r"^(?![)|(d]|\(|\|).*", ["default"]),
    ],
)
def test_a_leading_look_ahead_excludes_what_it_does_in_reflector(pattern, left_out):
    compiled = compile_with_lookahead(pattern)
    assert [name for name in NAMES if not compiled(name)] == left_out
    assert [name for name in NAMES if not backtracking(pattern, name)] == left_out


@pytest.mark.parametrize(
    "pattern", ["team-(?!x).*", ".*(?<!-prod)", "^(?!a(?!b)).*", "^(?!a", "^((?!a)(?!b).)*$", "^((?!a).)*"]
)
def test_any_other_look_around_is_refused(pattern):
    assert "only a look-ahead at its start" in refusal(compile_with_lookahead, pattern)


@pytest.mark.parametrize("pattern", ["(?!a)*b", "(?!*).*", "(?!a).*)", "(?!a)" * 32, "(?!a)" + "a" * 4096])
def test_a_bad_or_huge_pattern_is_refused(pattern):
    assert "pattern" in refusal(compile_with_lookahead, pattern)


def test_a_look_ahead_that_stalls_a_backtracking_engine_finishes():
    assert compile_with_lookahead("^(?!(a+)+$).*")("a" * 62 + "b")


plain = st.lists(
    st.sampled_from(["a", "b", "a+", "b?", ".", ".*", "(a|ab)", "[ab]"]), min_size=1, max_size=3
).map("".join)
lookahead = st.builds("(?{}{}{})".format, st.sampled_from("!="), plain, st.sampled_from(["", "$", "|b"]))
alternative = st.builds(
    "{}{}{}".format, st.sampled_from(["", "^"]), st.lists(lookahead, max_size=2).map("".join), plain
)


@quick
@given(st.lists(alternative, min_size=1, max_size=3).map("|".join))
def test_it_agrees_with_a_backtracking_engine(pattern):
    for name in ("a", "b", "aa", "ab", "ba", "bb", "aab", "aba", "bab"):
        assert compile_with_lookahead(pattern)(name) == backtracking(pattern, name)


@quick
@given(text_from("(?!", "(?=", "(", ")", "a", ".", "*", "|", "^", "$", "[", "]", "\\"))
def test_any_text_gives_a_matcher_or_a_refusal(text):
    pattern = outcome(compile_with_lookahead, text)
    assert pattern is None or pattern("aa") == backtracking(text, "aa")
