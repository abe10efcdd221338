"""The bytes that templates give are pinned here: a change would restart users' pods."""

import json
import re
from urllib.parse import unquote

import bcrypt
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from tests.unit.formats.support import quick
from unstale.formats.templates.evaluation import evaluate
from unstale.formats.templates.jobs import WITHHELD, Fault, Job, TemplateFailure

PASSWORD = "hunter2/@:"
INPUTS = {
    "db": {"host": "db.shop", "password": PASSWORD, "blob": b"\xff\x00", "conf": "a\n\nb\n"},
    "obj": {"ports": [{"port": 80}, {"port": 443}], "on": True, "gone": None, "ratio": 0.5},
    "parts": [{"a": "1", "b": "1"}, {"b": "2"}],
    "held": {"key": WITHHELD, "crt": "public"},
    "absent": {},
    "tls": {"ca.crt": ""},
}


def rendered(source, identity="shop/app", **inputs):
    return evaluate(Job({"k.json": source}, "", inputs or INPUTS, identity))["k.json"]


def failure(source, data_from=False):
    with pytest.raises(TemplateFailure) as caught:
        evaluate(Job({}, source, INPUTS, "") if data_from else Job({"k": source}, "", INPUTS, ""))
    assert "hunter2" not in str(caught.value)
    return caught.value


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("a\r\n{{ '<&\"' }}\n", 'a\r\n<&"\n'),
        (
            "{{ obj.on }} {{ obj.ports[1].port }} {{ obj.ratio }} [{{ obj.gone }}{{ 1 if false }}]",
            "true 443 0.5 []",
        ),
        ("{{ true ~ none ~ 1.0 }}", "TrueNone1.0"),
        ("{{ db.password | urlencode }}", "hunter2%2F%40%3A"),
        (
            '{{ "?#[]!$&\'()*+,;= %é-._~" | urlencode }}',
            "%3F%23%5B%5D%21%24%26%27%28%29%2A%2B%2C%3B%3D%20%25%C3%A9-._~",
        ),
        ("{{ {'a b': 1, 'c': true} | urlencode }}", "a%20b=1&c=true"),
        ("{{ db.blob | b64encode }} {{ 'é' | b64encode }}", "/wA= w6k="),
        ("{{ 'aG\nk=\n' | b64decode }} {{ 'Pz8_aGk' | b64decode }}", "hi ???hi"),
        ("{{ 'abc' | sha256 }}", "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"),
        ("{{ obj | tojson }}", '{"gone":null,"on":true,"ports":[{"port":80},{"port":443}],"ratio":0.5}'),
        (
            "{{ {'b': [1, {}], 'a': '<é>\n', 'c': null} | tojson(indent=1) }}",
            '{\n "a": "<é>\\n",\n "b": [\n  1,\n  {}\n ],\n "c": null\n}',
        ),
        ("{{ obj | toyaml }}", 'gone: null\n"on": true\nports:\n  - port: 80\n  - port: 443\nratio: 0.5'),
        ("{{ [['no', '1'], 'a: b', 'a/b.c', []] | toyaml }}", '- - "no"\n  - "1"\n- "a: b"\n- a/b.c\n- []'),
        ("{{ ('\ufeff{\"a\": [1.5]}' | fromjson).a[0] }}", "1.5"),
        (
            "{{ '[12:30, 2030-01-01, 1.10, 7, ~, True]' | fromyaml | tojson }}",
            '["12:30","2030-01-01",1.1,7,null,true]',
        ),
        ("{{ '{a: &a {x: 1}, b: {<<: *a, z: 2}}' | fromyaml | tojson }}", '{"a":{"x":1},"b":{"x":1,"z":2}}'),
        (
            "{{ {'a': {'x': 1, 'l': [1]}} | merge({'a': {'y': 2, 'l': [2]}}) | tojson }}",
            '{"a":{"l":[2],"x":1,"y":2}}',
        ),
        ("{{ parts | merge | tojson }}{{ parts[0].b }}", '{"a":"1","b":"2"}1'),
        ("{{ db.conf | indent(2) }}|{{ db.conf | indent(1, first=true) }}", "a\n\n  b\n| a\n\n b\n"),
        (
            "{{ obj.ports | map(attribute='port') | join(',') }} {{ [true] | join }} {{ parts | length }}",
            "80,443 true 2",
        ),
        ("{{ '<a&>' | e }}", "&lt;a&amp;&gt;"),
        ("{% for k, v in parts[0].items() %}{{ k }}{{ v }}{% endfor %} {{ db.get('x', 'd') }}", "a1b1 d"),
        ("{% for k, v in parts[0] | items %}{{ k }}{% endfor %} {{ parts[0].keys() | join }}", "ab ab"),
        ("{{ db.values | default('d') }} {{ db.items is defined }} {{ db is mapping }}", "d false true"),
        ("{{ absent.x | default('d') }}{% if absent %}!{% endif %} {{ obj.gone is none }}", "d true"),
        ("{{ held.crt }} {{ held | list | join(',') }}", "public key,crt"),
        ("{{ 'pw' | bcrypt(cost=4) }}", "$2a$04$6cGurYylAoyR0L73rntZVe9eHypwsRJrDL/oAk2ieEhKLyO6wH0XO"),
        (
            "{{ 'pw' | htpasswd('ann', cost=4) }}",
            "ann:$2y$04$ovWd1GGCho/WSufA22pAC.KVb2ZMS3urzT0H6eVJnVCltb2qQY7jm",
        ),
    ],
)
def test_exact_bytes(source, expected):
    assert rendered(source).decode() == expected


@pytest.mark.parametrize("source", ["{{ db.blob }}", "{{ db.blob }}\n", "{{ '/wA=' | b64decode }}"])
def test_a_binary_value_passes_through(source):
    assert rendered(source) == b"\xff\x00"


def test_one_template_gives_many_keys_and_named_keys_win():
    many = "{% for part in parts %}\n{{ part }}\n{% endfor %}{{ {'bin': db.blob, 'n': 1} }}"
    assert evaluate(Job({"a": "own"}, many, INPUTS, "")) == {
        "a": b"own",
        "b": b"2",
        "bin": b"\xff\0",
        "n": b"1",
    }


@pytest.mark.parametrize(
    "expression",
    [
        *(
            "nope",
            "db.nope",
            "db.values",
            "db['items']",
            "db.nope ~ ''",
            "[db.nope] | join",
            "{'a': db.nope} | tojson",
        ),
        *("db | merge(nope)", "parts | map(attribute='a') | join", "db.password | bcrypt(salt=nope)"),
        *(
            f"db.nope | {name}"
            for name in ("tojson", "toyaml", "urlencode", "b64encode", "sha256", "indent", "length")
        ),
    ],
)
def test_an_undefined_name_is_an_error(expression):
    assert str(failure(f"ok\n{{{{ db.host | b64encode }}}}\n{{{{ {expression} }}}}\nok")).startswith(
        "data.k, line 3, column "
    )
    assert "undefined" in failure(f"{{{{ {expression} }}}}").cause


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("é\n{{ db.pasword }}", "data.k, line 2: undefined value db.pasword"),
        ("{{ db.pasword | trim }}", "data.k, line 1: trim: undefined value, or none in place of null"),
        ("\n{{ 1 +", "data.k, line 2: syntax error"),
        ("{{ db.password | int }}", "data.k, line 1: int: the value is not a number"),
        ("{{ db[db.password] }}", "data.k, line 1: undefined value"),
        ("{{ 1 | random }}", "data.k, line 1: unknown filter random"),
        ("{{ now() }}", "data.k, line 1: unknown function"),
        ("{{ debug() }}", "data.k, line 1: unknown function"),
        ("{% include db.password %}", "data.k, line 1: templates cannot include or extend others"),
        ("{{ db.clear() }}", "data.k, line 1: unknown method, or wrong arguments for it"),
        ("{{ db.blob.decode() }}", "data.k, line 1: unknown method, or wrong arguments for it"),
        (
            "{{ '{}' | fromjson | length }}\n{{ db.password | fromjson }}",
            "data.k, line 2: fromjson: the value is not valid JSON at its line 1",
        ),
        (
            "{{ ('[' ~ db.password) | fromyaml }}",
            "data.k, line 1: fromyaml: the value is not one valid YAML document at its line 2",
        ),
        (
            "{{ '!!set {a}' | fromyaml }}",
            "data.k, line 1: fromyaml: the value is not one valid YAML document at its line 1",
        ),
        ("{{ db.password | b64decode }}", "data.k, line 1: b64decode: the value is not base64"),
        ("{{ db.password | merge }}", "data.k, line 1: merge: only maps can be merged"),
        (
            "{{ db.password | sha256(1) }}",
            "data.k, line 1: sha256: wrong arguments, or a value of the wrong type",
        ),
        ("{{ 1 | tojson(indent=99) }}", "data.k, line 1: tojson: indent must be a number from 0 to 8"),
        (
            "{{ (db.password * 9) | bcrypt }}",
            "data.k, line 1: bcrypt: the password is longer than 72 bytes, or holds a zero byte",
        ),
        (
            "{{ 'a' | htpasswd(db.password) }}",
            "data.k, line 1: htpasswd: the user's name is empty, or holds a colon or a line break",
        ),
        (
            "\n{{ db }}",
            "data.k, line 2: a map or a list cannot be printed as it is; use tojson, toyaml or join",
        ),
        (
            "\n{{ db ~ '' }}",
            "data.k, line 2: a map or a list cannot be printed as it is; use tojson, toyaml or join",
        ),
        ("{{ db.blob ~ '' }}", "data.k, line 1: a binary value must be printed alone, or through b64encode"),
        ("a{{ db.blob }}", "data.k: a binary value must be printed alone, or through b64encode"),
        (
            "{% for a in range(999) %}{% for b in range(999) %}{% endfor %}{% endfor %}",
            "data.k, line 1: it takes more than 100,000 steps",
        ),
        ("{{ 'x' * 1048576 }}", "data.k: the result is larger than 1 MiB"),
    ],
)
def test_an_error_names_key_line_and_kind(source, message):
    assert re.sub(r", column \d+", "", str(failure(source))) == message


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("é\né {{ db.host | round }}", "line 2, column 16: round: invalid operation"),
        ("é {{ db.host | upper | b64decode }}", "line 1, column 24: b64decode: the value is not base64"),
        ("{{ db.host | b64enc }}", "line 1, column 14: unknown filter b64enc; write b64encode"),
        ("{{ db.db-user }}", "line 1, column 4: invalid operation; for db.db-user, write db['db-user']"),
        ("{{ db.db-user | urlencode }}", "; for db.db-user, write db['db-user']"),
        ("{{ db.db-user | default('a.b-c') }}", "; for db.db-user, write db['db-user']"),
        ("{{ obj.labels.a-b }}", "; for obj.labels.a-b, write obj.labels['a-b']"),
        ("{{ tls.ca.crt }}", "; for tls.ca.crt, write tls['ca.crt']"),
        ("{{ .db }}", "line 1, column 4: syntax error; for .db, write db"),
        ("{{ .db.db-user | quote }}", "; for .db.db-user, write db['db-user']"),
        ("a.b-c {{ nope ~ 'a.b-c' }}", "undefined value"),
    ],
)
def test_an_error_gives_the_column_the_filter_and_what_to_write(source, message):
    assert str(failure(source)).endswith(message)


@pytest.mark.parametrize(
    "source", ["a: b", "{{ db.blob }}", "{{ {db.password: 1} }}", "{{ obj }}", "{{ parts }}"]
)
def test_many_keys_take_only_flat_maps_with_valid_keys(source):
    assert failure(source, data_from=True).field == "dataFrom"


@pytest.mark.parametrize(
    "expression",
    [
        "held.key",
        "held.key | default('')",
        "held | tojson",
        "[held] | merge | length",
        "held.values() | first",
    ],
)
def test_a_withheld_value_cannot_be_used_or_passed_over(expression):
    assert failure(f"{{{{ {expression} }}}}").fault == Fault.WITHHELD


def test_bcrypt_verifies_and_its_salt_differs_by_author_user_and_choice():
    hashed = rendered("{{ db.password | bcrypt }}")
    assert hashed.startswith(b"$2a$10$")
    assert bcrypt.checkpw(PASSWORD.encode(), hashed)
    cases = [("'a'", "x"), ("'a'", "y"), ("'b'", "x"), ("'a', salt='s'", "x")]
    salts = {
        rendered(f"{{{{ 'pw' | htpasswd({arguments}, cost=4) }}}}", who)[9:31] for arguments, who in cases
    }
    assert len(salts) == len(cases)


def test_the_work_of_bcrypt_is_counted(monkeypatch):
    monkeypatch.setattr("unstale.formats.templates.filters.DEFAULT_COST", 4)
    assert rendered("{% for n in range(20) %}{{ n | bcrypt(cost=4) }}{% endfor %}")
    assert (
        "more work than 20 hashes"
        in failure("{% for n in range(21) %}{{ n | bcrypt(cost=4) }}{% endfor %}").cause
    )


texts = st.text(max_size=8) | st.sampled_from(
    ["no", "1e3", "0x1", "~", "a: b", "- a", "<<", "=", "\x85", ".inf"]
)
scalars = (
    st.none()
    | st.booleans()
    | st.integers(-(2**63), 2**63)
    | st.floats(allow_nan=False, allow_infinity=False)
)
documents = st.recursive(
    scalars | texts, lambda each: st.lists(each) | st.dictionaries(texts, each), max_leaves=8
)


@quick
@given(documents, texts)
def test_other_readers_get_back_what_was_written(document, text):
    value = [document]
    assert json.loads(rendered("{{ v | tojson(indent=2) }}", v=value)) == value
    for writer in ("tojson", "toyaml"):
        assert yaml.safe_load(rendered(f"{{{{ v | {writer} }}}}", v=value)) == value
        assert json.loads(rendered(f"{{{{ v | {writer} | fromyaml | tojson }}}}", v=value)) == value
    assert unquote(rendered("{{ v | urlencode }}", v=text)) == text
    assert rendered("{{ v | b64encode | b64decode }}", v=text) == text.encode()
