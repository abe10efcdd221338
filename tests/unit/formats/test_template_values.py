"""A template gives the right value or a refusal, whatever its inputs look like."""

import pytest

from unstale.formats.templates.evaluation import evaluate
from unstale.formats.templates.jobs import Job, TemplateFailure


def rendered(expression, value):
    return evaluate(Job({"k": f"{{{{ {expression} }}}}"}, "", {"v": value}, ""))["k"].decode()


def auths(**login):
    return {"auths": {"r": login}}


@pytest.mark.parametrize(
    ("expression", "value", "expected"),
    [
        *(("v | bool", word, "false") for word in ("false", "no", "0", "Off", "\ufeffFALSE\r\n", 0, [])),
        *(("v | bool", word, "true") for word in ("true", "yes", "1", "On\n", 2)),
        ("v | int", "\ufeff8080\r\n", "8080"),
        ("v | int", "12345678901234567890123.0", "12345678901234567890123"),
        ("v | int(5)", "nan", "5"),
        ("v | int(base=16)", "ff\n", "255"),
        ("(v / 2) | int", 7, "3"),
        ("v | float | int", "1.9\n", "1"),
        ("v | trim", "\ufeff a\r\n", "a"),
        ("v | lines | join(',')", "\ufeffa\r\nb\r\n", "a,b"),
        ("v | split(',', 1) | last | upper | replace('B', '$1\\\\')", "a,b,é", "$1\\,É"),
        ("'%s:%05d%%' | format(v, 12)", "a", "a:00012%"),
        ("'%(a)s' | format(a=v)", "x", "x"),
        ("v | unique | sort(reverse=true) | join", ["a", "b", "a"], "ba"),
        ("v | unique(case_sensitive=false) | join", ["a", "A"], "a"),
        ("v | unique(case_sensitive=true) | join", ["a", "A"], "aA"),
        ("v | groupby('a') | map('first') | join", [{"a": "y"}, {"a": "x"}], "xy"),
        ("(v | sort(attribute='a.b') | first).c", [{"a": {"b": 2}}, {"a": {"b": 1}, "c": "x"}], "x"),
        ("(v | groupby('a'))[0].grouper ~ (v | groupby('a'))[0].list[0].b", [{"a": "x", "b": 1}], "x1"),
        ("v | split(null, 1) | last", "a  b c", "b c"),
        ("v | map('int') | max", ["9", "10"], "10"),
        ("v | sum(attribute='a')", [{"a": 1}, {"a": 2}], "3"),
        ("v | indent(2)", "a\r\nb\r\n", "a\r\n  b\r\n"),
        # Documents keep what was not touched.
        (
            "v | fromyaml | merge({'host': 'no'}) | toyaml",
            "{a: no, b: 0440, c: 0o440, d: 0xFF, e: 1e-3, f: .5, g: 1.10, i: '0440', j: 100m, on: +49}",
            'a: no\nb: 0440\nc: 0o440\nd: 0xFF\ne: 1e-3\nf: .5\ng: 1.10\nhost: "no"\ni: "0440"\nj: "100m"\non: +49',
        ),
        ("v | fromyaml | merge({'a': 1}) | toyaml", "# nothing yet\n", "a: 1"),
        ("v | fromyaml | toyaml", "{a: &a {x: 1, <<: {x: 2}}, b: {<<: *a, x: 3}}", "a:\n  x: 1\nb:\n  x: 3"),
        (
            "v | fromjson | tojson",
            f"[{10**50}, 0.12345678901234567890, 1.0]",
            f"[{10**50},0.12345678901234567890,1.0]",
        ),
        ("v | fromjson | urlencode", '{"version": 1.10}', "version=1.10"),
        # And what is taken out of them can be used.
        ("(v | fromyaml).a ~ (v | fromyaml).b", "{a: 0440, b: 1.5}", "04401.5"),
        ("(v | fromyaml).a | bool", "a: no", "false"),
        ("(v | fromyaml).a | string | tojson", "a: 0440", '"0440"'),
        ("(v | fromyaml).a * 2", "a: 1.50", "3"),
        ("(v | fromjson).a | float", '{"a": 1.50}', "1.5"),
        ("'%.2f' | format((v | fromjson).a)", '{"a": 1.50}', "1.50"),
        ("'x' ~ v.a if v.a is not none else 'no'", {"a": None}, "no"),
        ("'x' ~ v.a if v.a != none else 'no'", {"a": None}, "no"),
        # Methods and tests take what is there, and what has a default.
        ("'{}:{}'.format(v.a, v.b | default('(,)'),)", {"a": "x"}, "x:(,)"),
        ("v.a.split(',')[0].upper().strip( )", {"a": "x,y"}, "X"),
        ("v.get('a', v.b) ~ v.get('b', 'y')", {"a": "x"}, "xy"),
        ("v.get('b')", {}, ""),
        ("v.get('b', none) is none", {}, "true"),
        ("v.b is string or v.b is true", {}, "false"),
        ("v | selectattr('a', 'defined') | selectattr('a') | list | length", [{"a": 1}, {"a": 0}, {}], "1"),
        ("v | selectattr('a') | selectattr('a', '==', 1) | list | length", [{"a": 1}, {"a": None}], "1"),
        ("v | rejectattr('a', 'in', [1, 2]) | list | length", [{"a": 1}, {"a": None}], "1"),
        ("['a' if v, 'b'] | select | join", False, "b"),
        # A login is one value.
        (
            "v | merge | tojson",
            [auths(auth="old", email="a"), auths(username="u", password="new")],
            '{"auths":{"r":{"password":"new","username":"u"}}}',
        ),
        (
            "v | merge | tojson",
            [auths(identitytoken="old"), auths(auth="new")],
            '{"auths":{"r":{"auth":"new"}}}',
        ),
        (
            "v | merge | tojson",
            [auths(auth="a"), auths(email="b")],
            '{"auths":{"r":{"auth":"a","email":"b"}}}',
        ),
    ],
)
def test_the_right_value(expression, value, expected):
    assert rendered(expression, value) == expected


@pytest.mark.parametrize(
    ("expression", "value", "cause"),
    [
        *(("v | bool", word, "bool: the text is none of") for word in ("", "nope", "2")),
        *(("v | int", word, "int: the value is not a number") for word in ("", "nan", "inf", "0x10", "٣")),
        ("v | int", "1.9", "not a whole number"),
        ("v | int", "9" * 45, "too large"),
        ("v.a | int", {"a": None}, "int: undefined value"),
        ("v | float", "9007199254740993", "more digits"),
        ("v | float", "1e999", "more digits"),
        ("v | upper", ["a"], "upper: it takes text"),
        ("v | split(',') | trim", "a,b", "trim: it takes text"),
        ("v | split(nope)", "a b", "split: undefined value"),
        ("'%s' | format(v, v)", "a", "more values than places"),
        ("v | join(',')", "host", "not a list"),
        ("v | unique | join", ["pw", "PW"], "letter case"),
        ("v | groupby('a') | length", [{"a": "x"}, {"a": "X"}], "letter case"),
        *(
            (f"v | {name}(attribute='b') | tojson", [{"a": 1}], "lacks")
            for name in ("unique", "sort", "max", "sum")
        ),
        ("v | max", ["9", "10"], "9 comes after 10"),
        ("v | max", [], "the list is empty"),
        ("v | sort | join", [10, "9"], "cannot be compared"),
        *(("v | indent", f"a{end}b: c", "line break") for end in ("\r", "\x85", "\u2028")),
        ("v | e", "\x1b", "XML cannot hold"),
        *(("v | bcrypt(4)", word, "use trim") for word in ("pw\n", "pw\r\n", "\ufeffpw")),
        ("v | htpasswd('#ann', 4)", "pw", "a comment"),
        ("'x' ~ v.a", {"a": None}, "null cannot be joined"),
        ("v.a | string", {"a": None}, "null cannot be joined"),
        *(
            (expression, "a: 1.10", "1.10 becomes 1.1")
            for expression in (
                "(v | fromyaml).a",
                "'app:' ~ (v | fromyaml).a",
                "(v | fromyaml).a | replace('.', '-')",
                "dict(v | fromyaml, b=1) | toyaml",
            )
        ),
        ("(v | fromjson).a", '{"a": 1.0}', "1.10 becomes 1.1"),
        ("v | fromjson | sort | join", "[1.10, 1.2]", "1.10 becomes 1.1"),
        ("(v | fromjson)[0]", f"[{10**50}]", "too many digits"),
        ("(v | fromjson)[0]", "[0.12345678901234567890]", "too many digits"),
        ("v | fromyaml | tojson", "a: no", "readers of YAML disagree"),
        ("dict(v | fromyaml, b=1) | toyaml", "a: 0440", "readers of YAML disagree"),
        ("v | fromyaml | toyaml", "a: {b: 1}\na: {c: 2}", "same key twice"),
        ("v | fromyaml | toyaml", "1: a\ntrue: b", "same key twice"),
        ("v | fromjson | tojson", '{"a": 1, "a": 2}', "same key twice"),
        ("v | fromyaml | merge({'80': 'b'}) | toyaml", "80: a", "as a number and as text"),
        ("{v: 1} | toyaml", "k" * 1025, "a key is longer"),
        ("v | fromjson | tojson", '["\\ud800"]', "not valid JSON"),
        ("v | merge | tojson", [auths(auth="old"), auths(password="new")], "both username and password"),
    ],
    ids=lambda value: ascii(value)[:40],
)
def test_a_refusal(expression, value, cause):
    with pytest.raises(TemplateFailure) as caught:
        rendered(expression, value)
    assert cause in caught.value.cause


@pytest.mark.parametrize(
    "expression",
    [
        "'{}'.format(v.nope)",
        "'{} {}'.format(nope, v.a)",
        "'{:>5}'.format(v.a[9])",
        "','.join([v.a, v.nope])",
        "','.join(v.nope)",
        "v.a.split(v.nope) | first",
        "v.a.strip(v.nope)",
        "v.get(v.nope, 'x')",
        "v.get('nope', v.nope)",
        "1.55 | round(v.nope)",
        "range(1, v.nope) | join",
        "dict(v.nope) | tojson",
        "[1, 2, 3] | batch(2, v.nope) | tojson",
        "v.nope is eq('a')",
        "v.nope is not in(['a'])",
        "v.list | selectattr('nope') | list | length",
        "v.list | rejectattr('nope', '==', 1) | list | length",
        "v.list | selectattr('a', 'equalto', v.nope) | list | length",
        "v.list | map(attribute='nope') | select('odd') | list | length",
    ],
)
def test_no_method_test_or_optional_argument_swallows_an_undefined_value(expression):
    with pytest.raises(TemplateFailure, match="undefined value"):
        rendered(expression, {"a": "x,y", "list": [{"a": 1}]})


@pytest.mark.parametrize(
    "holder",
    [
        "[v.nope]",
        "(1, v.nope)",
        "{'k': {'l': v.nope}}",
        "{v.nope: 1}",
        "namespace(a=v.nope)",
        "([1] + [v.nope])",
        "v.list | map(attribute='nope') | list",
    ],
)
@pytest.mark.parametrize(
    "template",
    [
        "{{ @ | string }}",
        "{{ @ | safe }}",
        "{{ [@] | map('string') | join }}",
        "{{ @ ~ '' }}",
        "{{- '' ~ @ -}}",
        "{{ ('a' ~ @ ~ 'b') | sha256 }}",
        "{{ 'a' ~ @ if v.a else 'b' }}",
        "{{ 'a' ~ @ + 'b' }}",
        "{{ 'a' ~ [@] * 2 }}",
        "{{ '{}'.format(@) }}",
        "{% set text = 'a' ~ @ %}{{ text }}",
        "{% set held = @ %}{{ 'a' ~\n held }}",
    ],
)
def test_an_undefined_value_inside_another_never_becomes_text(template, holder):
    with pytest.raises(TemplateFailure, match="undefined value"):
        evaluate(Job({"k": template.replace("@", holder)}, "", {"v": {"a": "x", "list": [{"a": 1}]}}, ""))


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("[1, 'undefined'] | string", "[1, 'undefined']"),
        ("'a' ~ (v.a if false) ~ (v.a if false) | string", "a"),
        ("'a' ~ v.nope | default('b')", "ab"),
        ("'a' ~ v.nope is defined", "aFalse"),
        ("[v.nope, v.a] | select('defined') | first ~ 'b'", "xb"),
        ("[v.nope] | map('default', 'q') | list | string", "['q']"),
        ("'a~b' ~ -1 ~ 2 * -3 ~ 1e-3 ~ v.if", "a~b-1-60.001y"),
        ("'{}'.format(v.host) if v.mode != 'none' else 'off'", "off"),
        ("{'a': {'b': 'x'}}.a.b.strip() if v.get('b', none) is none else ''", "x"),
        ("'{}{}'.format(v.none, v['none'])", "nn"),
    ],
)
def test_the_search_for_undefined_values_refuses_no_sound_template(expression, expected):
    values = {"a": "x", "if": "y", "mode": "none", "none": "n"}
    assert rendered(expression, values) == expected
    # A guard that broke the syntax would hide what follows it.
    with pytest.raises(TemplateFailure, match="undefined value"):
        rendered(f"({expression}) ~ [v.nope]", values)


def test_a_swallowed_value_is_placed_in_the_template_as_it_was_written():
    with pytest.raises(TemplateFailure) as failure:
        rendered("v.a.strip('x').strip('y') ~ '{}'.format(v.db-user)", {"a": "x", "db-user": "u"})
    assert "write v['db-user']" in failure.value.cause
    with pytest.raises(TemplateFailure) as failure:
        rendered("v.a.strip('x').strip('y') ~ '{}'.format(v.nope)", {"a": "x"})
    assert failure.value.place == "line 1, column 50"


def test_what_get_does_not_find_is_a_null():
    with pytest.raises(TemplateFailure, match="null cannot be joined"):
        rendered("'x' ~ v.get('nope')", {})
