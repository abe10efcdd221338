"""`check -o html` in a real browser, with 5,000 targets."""

import re

import pytest

from tests.support.browser import BACKSPACE, ENTER, TAB, chromium
from unstale.cli.answers.findings import Look
from unstale.cli.answers.page import render_page
from unstale.cli.options import Access
from unstale.model.kinds import CONFIG_MAP, DEPLOYMENT
from unstale.model.outcomes import Outcome, State
from unstale.model.refs import Ref
from unstale.status.questions import Question
from unstale.status.tenants import Answer

MARKUP = '</td></script><img src=x onerror="document.title=1">'
SHOWN = """return [...document.querySelectorAll("#targets .item")]
    .filter(row => row.offsetParent).map(row => row.innerText)"""


def outcomes():
    """One bundle that fans out to 1,000 namespaces, and 3,000 small chains."""
    root = Ref(CONFIG_MAP, "home", "root")
    for number in range(1000):
        copy = Ref(CONFIG_MAP, f"team-{number}", "trust")
        yield Outcome("mirror", copy, State.FRESH, sources=(root,))
        yield Outcome("rollout", Ref(DEPLOYMENT, copy.namespace, "web"), State.FRESH, sources=(copy,))
    for number in range(3000):
        state, cause = (State.REFUSED, MARKUP) if number % 1000 == 999 else (State.FRESH, "")
        source = Ref(CONFIG_MAP, "shop", f"settings-{number}")
        yield Outcome("rollout", Ref(DEPLOYMENT, "shop", f"app-{number}"), state, "", cause, (source,))


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    folder = tmp_path_factory.mktemp("page")
    with chromium(folder) as browser:
        page = render_page([Look(Access(context="east"), Question(), Answer([*outcomes()]), None)], [])
        (folder / "page.html").write_text(page)
        browser.send("/url", {"url": (folder / "page.html").as_uri()})
        yield browser


def test_it_asks_for_nothing_and_a_cause_stays_text(browser):
    assert browser.run("return performance.getEntriesByType('resource').length") == 0
    assert browser.send("/se/log", {"type": "browser"}) == []
    assert browser.run("return [document.title, document.images.length]") == ["Stale or broken - Unstale", 0]
    assert MARKUP in browser.run(SHOWN)[0]


def test_it_is_filtered_by_keyboard(browser):
    assert len(browser.run(SHOWN)) == 100
    browser.press("/team-999 Web")
    assert ["deployment team-999/web" in row for row in browser.run(SHOWN)] == [True]
    [boxes] = browser.run(
        """return [...document.querySelectorAll("details:not([hidden])")]
        .map(each => each.querySelectorAll("rect").length)"""
    )
    assert boxes == 1 + 9 + 9, "the fan-out is found by a name that its picture has no room for"
    browser.press(BACKSPACE * 12 + TAB + ENTER)
    assert [row.split()[0] for row in browser.run(SHOWN)] == ["refused"] * 3
    assert browser.run("return document.querySelector('[role=status]').innerText") == "3 matching, of 5000"
    browser.press(ENTER)


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_text_has_enough_contrast(browser, scheme):
    def brightness(colour):
        parts = [int(each) / 255 for each in re.findall(r"\d+", colour)[:3]]
        linear = [each / 12.92 if each <= 0.04045 else ((each + 0.055) / 1.055) ** 2.4 for each in parts]
        return 0.05 + sum(
            each * weight for each, weight in zip(linear, (0.2126, 0.7152, 0.0722), strict=True)
        )

    browser.prefer(scheme)
    pairs = browser.run("""return ["", "fresh", "broken", "waiting", "unknown"].map(tone => {
        const badge = Object.assign(document.querySelector(".badge"), {className: `badge ${tone}`});
        return [getComputedStyle(badge).color, getComputedStyle(badge).backgroundColor];
    })""")
    for text, ground in ([*map(brightness, pair)] for pair in pairs):
        assert (text / ground if scheme == "dark" else ground / text) >= 4.5
