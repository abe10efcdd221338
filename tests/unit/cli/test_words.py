"""Arguments, exit codes, and text that comes from the cluster."""

import pytest

from tests.cli.terminal import run
from unstale.cli.answers import drawing
from unstale.cli.arguments import Named
from unstale.cli.text import printable
from unstale.model.kinds import CONFIG_MAP, DEPLOYMENT, PROXY
from unstale.model.outcomes import Outcome, State
from unstale.model.refs import Ref
from unstale.status.chains import held_by_upstream
from unstale.status.documents import exit_code

A, B, C = (Ref(CONFIG_MAP, "team", name) for name in "abc")


@pytest.mark.parametrize(
    ("words", "namespace", "ref"),
    [
        (["cm/a"], "team", A),
        ([" ConfigMaps/a\r\n"], "team", A),
        (["configmap", "team/a"], "", A),
        (["cm/team/a"], "team", A),
        (["deployments.apps", "web"], "", Ref(DEPLOYMENT, "usual", "web")),
        (["proxy/cluster"], "team", Ref(PROXY, "", "cluster")),
    ],
)
def test_ways_to_name_an_object(words, namespace, ref):
    assert Named(words, namespace).ref("usual") == ref


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["explain", "confgmap/x"], "unknown kind 'confgmap'"),
        (["explain", "settings"], "'settings' is not KIND/NAME"),
        (["explain", "cm/UPPER"], "not a valid object name"),
        (["explain", "cm/one/x", "-n", "other"], "-n other is not the namespace"),
        (["check", "--from", ""], "is not KIND/NAME"),
        (["check", "-n", ""], "not a valid namespace name"),
        (["check", "-n", "a", "-A"], "either -n or -A"),
        (["check", "--wait", "soon"], "--wait: "),
        (["check", "--compat", "reload"], "--compat takes some of reloader, wave, reflector"),
        (["check"], "no cluster is configured"),
        (["replay", "--local"], "give one of KIND/NAME, --all and -f FILE"),
        (["replay", "--all"], "no cluster is configured"),
        (["replay", "--all", "--print"], "--print needs --url"),
        (["replay", "--all", "--local", "--print"], "neither --url nor --print"),
        (["replay", "--all", "--local", "-n", "team"], "-n goes only with KIND/NAME"),
        (["replay", "--all", "--print", "--url", "localhost:8080"], "starts with http:// or https://"),
        (["replay", "--all", "--print", "--url", "http://u:p@localhost"], "must not hold a user"),
        (["replay", "--local", "-f", "/nonexistent/\x1b"], r"/nonexistent/\x1b cannot be read"),
    ],
)
def test_a_mistake_gives_one_line(arguments, cause):
    result = run(*arguments)
    [line] = result.stderr.splitlines()
    assert (result.exit_code, result.stdout) == (2, "")
    assert cause in line


@pytest.mark.parametrize(
    ("states", "code"),
    [
        ("", 0),
        ("fresh ignored", 0),
        ("fresh waiting paused", 3),
        ("waiting unknown", 2),
        *(
            (f"unknown waiting {each}", 1)
            for each in ("stale", "refused", "orphaned", "frozen", "probably-stale")
        ),
    ],
)
def test_exit_codes(states, code):
    assert (
        exit_code(Outcome("f", A, State(each.replace("unknown", "failed"))) for each in states.split())
        == code
    )


def test_what_is_behind_holds_all_below_it_in_any_order_but_a_mere_pause_does_not():
    below = [Outcome("f", C, State.FRESH, sources=(B,)), Outcome("f", B, State.FRESH, sources=(A,))]
    held = held_by_upstream([*below, Outcome("f", A, State.PAUSED, "Paused", differs=True)])
    assert [link.message for link in held[:2]] == [f"waiting for {A}, which is not fresh"] * 2
    assert held_by_upstream([*below, Outcome("f", A, State.PAUSED, "Paused")])[:2] == below


def test_terminal_controls_become_visible():
    assert printable("é \x1b]0;x\x07\r\n\x9b\u202e") == r"é \x1b]0;x\x07\r\n\x9b\u202e"


def test_pictures_quote_their_text_and_a_cycle_ends():
    links = [Outcome('a"|<b>\\\n', A, State.STALE, sources=(B,)), Outcome("f", B, State.FRESH, sources=(A,))]
    graph = drawing.Graph(links)
    assert '  n2 -->|"a#34;#124;#60;b#62;#92;#92;n"| n1' in drawing.mermaid(graph)
    assert r'  n2 -> n1 [label="a\"|<b>\\\\n"];' in drawing.dot(graph)
    [tree] = drawing.trees(graph, {})
    assert tree.children[0].children[0].label.plain == f"{A}  stale  (shown above)"
