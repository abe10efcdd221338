"""`check -o html` in a real browser."""

import dataclasses
import io
import re
from datetime import UTC, datetime, timedelta

import pytest
from msgspec.structs import replace
from pypdf import PdfReader

from tests.support.browser import BACKSPACE, ENTER, TAB, chromium
from unstale.cli.answers.findings import Look
from unstale.cli.answers.page import render_page
from unstale.cli.options import Access
from unstale.formats.pem import parse_certificates
from unstale.local.certificates import make_ca
from unstale.local.waiting import wait_for
from unstale.model.kinds import CONFIG_MAP, DEPLOYMENT, DERIVATION, NETWORK, NETWORK_OPERATOR, SECRET
from unstale.model.outcomes import AuditCounts, Outcome, Reason, State
from unstale.model.refs import Ref
from unstale.status.certificates import Holdings
from unstale.status.questions import Question
from unstale.status.tenants import Answer

MARKUP = '</td></script><!--<script><img src=x onerror="document.title=1">'
TEAMS = ("billing", "search", "shop")
LOGIN, ROOT = Ref(SECRET, "unstale-system", "db-login"), Ref(CONFIG_MAP, "unstale-system", "root")
ROWS, HEADINGS = "#targets .item", "#chains h3"
PAPER = {"A4": (21.0, 29.7), "Letter": (21.59, 27.94)}
# Each parent and child that the trees show, in the direction in which the data flows.
LINKS = """return [...document.querySelectorAll("article li > div > a")].map(link => {
    const parent = link.closest("li").parentNode.closest("li:has(> div), article").querySelector("div > a");
    const pair = [parent.innerText, link.innerText];
    return link.closest(".up") ? pair.reverse() : pair;
})"""


def estate():
    """A login mirrored to three namespaces, each with a URL made from it, a bundle, and a reader of both."""
    for team in TEAMS:
        copy, url = Ref(SECRET, team, "db-login"), Ref(SECRET, team, "db-url")
        trust, asker = Ref(CONFIG_MAP, team, "trust"), Ref(DERIVATION, team, "db-url")
        yield Outcome("mirror", copy, State.FRESH, sources=(LOGIN,))
        yield Outcome("derivation", url, State.FRESH, sources=(copy,), declared_by=asker)
        yield Outcome("trust", trust, State.FRESH, sources=(ROOT,))
        yield Outcome("rollout", Ref(DEPLOYMENT, team, "web"), State.FRESH, sources=(url, trust))


def troubled():
    causes = {
        "secret billing/db-url": (Reason.OUTDATED, "key url differs"),
        "configmap shop/trust": (Reason.PAUSED, "it is paused; key ca-bundle.crt differs"),
        "deployment shop/web": (
            Reason.UPSTREAM_BEHIND,
            "its bundle is behind",
            Ref(CONFIG_MAP, "shop", "trust"),
        ),
    }
    return [each.becomes(*cause) if (cause := causes.get(str(each.target))) else each for each in estate()]


def bundles(count):
    return [
        Outcome("trust", Ref(CONFIG_MAP, f"team-{number}", "trust"), State.FRESH, sources=(ROOT,))
        for number in range(count)
    ]


def small_chains(count):
    for number in range(count):
        source = Ref(CONFIG_MAP, "shop", f"settings-{number}")
        yield Outcome("rollout", Ref(DEPLOYMENT, "shop", f"app-{number}"), State.FRESH, sources=(source,))


def certificate(name, **left):
    return parse_certificates(make_ca(name, datetime.now(UTC) + timedelta(**left)))[0]


def look_at(outcomes, holders=None, context=""):
    access, holdings = Access(context=context or "east"), Holdings(holders or {})
    return Look(access, Question(), Answer([*outcomes]), None, context, holdings)


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    with chromium(tmp_path_factory.mktemp("browser")) as browser:
        yield browser


@pytest.fixture
def show(browser, tmp_path):
    """Opens the page of these looks. No script of it may fail."""

    def show(*looks, width=1280):
        (tmp_path / "page.html").write_text(render_page(looks, []))
        browser.open(tmp_path / "page.html", width)

    yield show
    assert browser.send("/se/log", {"type": "browser"}) == []


def choose(browser, name):
    browser.click(name)
    wait_for(lambda: f"chain of {name} is" in "".join(browser.texts("#filter")), f"the chain of {name}")


def links(browser):
    return {tuple(pair) for pair in browser.run(LINKS)}


def test_it_asks_for_nothing_and_a_cause_stays_text(browser, show):
    refused = Outcome("rollout", Ref(DEPLOYMENT, "shop", "api"), State.REFUSED, "", MARKUP, (LOGIN,))
    show(look_at([*estate(), refused], {certificate("<img src=y>", days=1): [refused.target]}))
    assert browser.run("return performance.getEntriesByType('resource').length") == 0
    assert browser.run("return [document.title, document.images.length]") == ["Stale or broken - Unstale", 0]
    assert MARKUP in browser.texts(ROWS)[0]
    assert MARKUP in browser.texts(HEADINGS)[0]


def test_a_source_is_followed_to_its_deployments_by_true_links_alone(browser, show):
    show(look_at(estate()))
    choose(browser, str(LOGIN))
    paths = [[str(LOGIN), f"secret {t}/db-login", f"secret {t}/db-url", f"deployment {t}/web"] for t in TEAMS]
    assert links(browser) == {(path[step], path[step + 1]) for path in paths for step in range(3)}
    browser.send("/back", {})
    wait_for(lambda: len(browser.texts(HEADINGS)) == 2, "the chains of both sources")


def test_a_target_among_thousands_shows_only_its_own_chain(browser, show):
    show(look_at([*estate(), *bundles(2500), *small_chains(2500)]))
    assert len(browser.texts(ROWS)) == 100
    browser.press("/team-1234/")
    assert links(browser) == {(str(ROOT), "configmap team-1234/trust")}
    browser.press(BACKSPACE * 10 + "search/trust")
    middle = "configmap search/trust"
    assert links(browser) == {(str(ROOT), middle), (middle, "deployment search/web")}
    choose(browser, str(ROOT))
    browser.click("Show 2491 more")
    assert len(links(browser)) == 2503 + 3


def test_a_heading_names_the_cause_and_a_state_filter_keeps_the_chains_that_hold_it(browser, show):
    show(look_at(troubled()))
    assert browser.texts(f"{HEADINGS} .cause") == [
        "stale secret billing/db-url: key url differs (and 1 more not fresh)",
        "paused configmap shop/trust: it is paused; key ca-bundle.crt differs (and 1 more not fresh)",
    ]
    for button, sources in (("1 paused", [ROOT]), ("1 waiting", [LOGIN, ROOT]), ("9 fresh", [LOGIN, ROOT])):
        browser.click(button)
        assert browser.texts("article > div") == [*map(str, sources)]
        browser.click(button)


def test_a_heading_prefers_a_cause_in_its_own_chain(browser, show):
    url = Ref(SECRET, "billing", "db-url")
    waits = Outcome("rollout", Ref(DEPLOYMENT, "ops", "job"), State.WAITING, "", "", (url, ROOT), culprit=url)
    show(look_at([*troubled(), waits]))
    choose(browser, str(ROOT))
    assert browser.texts(f"{HEADINGS} .cause")[0].startswith("paused configmap shop/trust: it is paused")


def test_objects_that_feed_each_other_have_a_chain_too(browser, show):
    one, other = (Ref(CONFIG_MAP, "shop", name) for name in ("one", "other"))
    pairs = [(one, other), (other, one)]
    show(look_at(Outcome("derivation", a, State.REFUSED, "", "a cycle", (b,), culprit=b) for a, b in pairs))
    assert links(browser) == {(str(a), str(b)) for a, b in pairs}


def test_each_certificate_has_its_holders_and_an_urgent_one_is_beside_the_verdict(browser, show):
    billing, search, shop = (Ref(CONFIG_MAP, team, "trust") for team in TEAMS)
    holders = {
        certificate("Gone", days=-3): [search],
        certificate("Old", days=2, hours=1): [shop],
        certificate("New", days=900, hours=1): [billing, search],
    }
    show(look_at(estate(), holders))
    assert browser.texts("#certificates .badge") == ["expired", "2 days", "900 days"]
    assert browser.texts("#certificates .names") == [str(search), str(shop), f"{billing} {search}"]
    [expired], [expiring] = browser.texts("header .broken"), browser.texts("header .waiting")
    assert re.fullmatch(rf"The certificate CN=Gone has expired \(.*\)\. It is held by {search}\.", expired)
    assert re.fullmatch(rf"The certificate CN=Old expires in 2 days .* held by {shop}\.", expiring)


def test_certificates_with_the_same_many_holders_list_them_once(browser, show):
    targets = [each.target for each in bundles(40)]
    holders = {certificate(name, days=days): targets for name, days in (("First", 50), ("Second", 60))}
    show(look_at(bundles(41), holders | {certificate("Third", days=70): targets[1:]}))
    assert browser.texts("#certificates td:last-child")[1] == "the same 40 targets as CN=First"
    browser.press("/team-0/")
    assert browser.texts("#certificates h2") == ["Certificates 2 matching, of 3"]


@pytest.mark.parametrize("paper", PAPER)
def test_paper_has_whole_rows_every_tree_and_the_filter_in_words(browser, show, paper):
    held = {certificate("Root", days=900): [each.target for each in bundles(30)]}
    show(look_at([*troubled(), *bundles(30), *small_chains(120)], held))
    browser.click("159 fresh")
    pages = PdfReader(io.BytesIO(browser.pdf(*PAPER[paper]))).pages
    # What is cut off at the edge of the paper is not in the text either.
    text = "".join("".join(page.extract_text() for page in pages).replace("\ufb01", "fi").split())
    assert "Onlytargetsthatarefreshareshown" in text
    for number in range(120):
        assert f"deploymentshop/app-{number}rolloutconfigmapshop/settings-{number}" in text
        assert f"settings-{number}feedsdeploymentshop/app-{number}fresh" in text
    assert text.count("configmapteam-29/trust") == 3, "as a row, as a branch and as a holder"
    assert len(browser.texts(ROWS)) == 100


def test_a_phone_shows_all_at_a_readable_size(browser, show):
    long = Ref(CONFIG_MAP, "n" * 63, "x" * 253)
    audit = AuditCounts(datetime.now(UTC), 3, 2, 1)
    wide = Outcome(
        "rollout", Ref(DEPLOYMENT, "shop", "y" * 200), State.STALE, "", "z" * 99, (long,), audit=audit
    )
    show(look_at([*troubled(), wide], {certificate("Old", days=2): [wide.target]}), width=390)
    right, smallest = browser.run("""const shown = [...document.body.querySelectorAll("*")]
        .filter(each => each.checkVisibility());
    return [Math.max(...shown.map(each => each.getBoundingClientRect().right)),
        Math.min(...shown.map(each => parseFloat(getComputedStyle(each).fontSize)))]""")
    assert (right <= 390, smallest >= 12) == (True, True), (right, smallest)
    assert "key url differs" in browser.texts(ROWS)[0]


def test_it_is_neutral_where_nothing_has_opted_in(browser, show):
    show(look_at([]))
    assert browser.texts("h1, h2, search, code") == ["Nothing has opted in", "unstale check --discover"]
    assert browser.run("return document.querySelector('header').className") == ""


def test_different_objects_have_different_names(browser, show):
    sources = [Ref(CONFIG_MAP, team, "a-name-" + "that-goes-on-" * 9 + "x") for team in TEAMS]
    sources += [
        Ref(kind, "", "cluster")
        for kind in (NETWORK, dataclasses.replace(NETWORK_OPERATOR, name=NETWORK.name))
    ]
    outcome = Outcome("derivation", Ref(CONFIG_MAP, "shop", "all"), State.FRESH, sources=(*sources,))
    show(look_at([outcome], context="east"), look_at([outcome], context="west"))
    assert len(set(browser.texts("article > div"))) == 10
    choose(browser, "west: configmap shop/all")
    assert [source.split(":")[0] for source, _ in links(browser)] == ["west"] * 5


def test_every_source_can_be_opened_and_searched_for(browser, show):
    sources = tuple(Ref(SECRET, "shop", f"part-{number}") for number in range(6))
    show(
        look_at([*estate(), Outcome("rollout", Ref(DEPLOYMENT, "shop", "api"), State.FRESH, sources=sources)])
    )
    browser.click("3 more")
    assert set(map(str, sources)) <= set(browser.texts(f"{ROWS} a"))
    browser.click("3 more")
    browser.press("/part-5")
    assert browser.texts(f"{ROWS} a") == ["deployment shop/api", *map(str, sources)]


@pytest.mark.parametrize(
    ("typed", "targets"),
    [
        ("stale", ["secret billing/db-url"]),
        ("explain", []),
        ("URL sear", ["secret search/db-url", "deployment search/web"]),
        ("paused", ["configmap shop/trust"]),
        ("ca-bundle.crt", ["configmap shop/trust"]),
        (".*(", []),
    ],
)
def test_words_match_where_a_word_begins(browser, show, typed, targets):
    show(look_at(troubled()))
    browser.press(f"/{typed}")
    assert browser.texts(f"{ROWS} td:nth-child(2)") == targets


def test_it_is_filtered_by_keyboard_and_one_control_clears_all(browser, show):
    show(look_at(troubled()))
    browser.press(f"/billing{TAB}{ENTER}")
    assert browser.texts("#targets h2") == ["Targets 1 matching, of 12"]
    choose(browser, "secret billing/db-url")
    browser.click("Clear filters")
    assert browser.texts("h2, #filter, [aria-pressed=true]") == ["", "Targets 12", "Chains 2"]
    assert browser.run("return document.querySelector('input').value") == ""


@pytest.mark.parametrize("has_clipboard", [True, False])
def test_a_command_is_copied(browser, show, has_clipboard):
    context = f"east-{has_clipboard}"
    show(look_at(troubled(), context=context), look_at([], context="west"))
    if not has_clipboard:
        browser.run("Object.defineProperty(navigator, 'clipboard', {value: undefined})")
    browser.click("Copy")
    wait_for(lambda: "Copied" in browser.texts(".copy"), "the button's answer")
    browser.press("/")
    browser.devtools("Input.dispatchKeyEvent", type="keyDown", commands=["paste"])
    pasted = browser.run("return document.querySelector('input').value")
    assert pasted == f"unstale explain -n billing secret/db-url --context={context}"


def test_an_audit_has_a_row_for_each_workload_and_totals(browser, show):
    audits = {
        "deployment search/web": AuditCounts(datetime(2026, 12, 20, tzinfo=UTC), 4, 4, 0),
        "deployment shop/web": AuditCounts(datetime(2026, 12, 22, tzinfo=UTC), 3, 1, 2),
    }
    show(look_at(replace(each, audit=audits.get(str(each.target))) for each in estate()))
    assert browser.texts("#audit tbody tr") == [
        "Total of 2 workloads 2026-12-20T00:00:00Z 7 5 2",
        "deployment shop/web 2026-12-22T00:00:00Z 3 1 2",
        "deployment search/web 2026-12-20T00:00:00Z 4 4 0",
    ]
    assert "Unstale would have made 7 restarts" in browser.texts("header")[0]


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_text_has_enough_contrast(browser, show, scheme):
    def brightness(colour):
        parts = [int(each) / 255 for each in re.findall(r"\d+", colour)[:3]]
        linear = [each / 12.92 if each <= 0.04045 else ((each + 0.055) / 1.055) ** 2.4 for each in parts]
        return 0.05 + sum(
            each * weight for each, weight in zip(linear, (0.2126, 0.7152, 0.0722), strict=True)
        )

    show(look_at(estate()))
    browser.prefer(scheme)
    pairs = browser.run("""return ["", "fresh", "broken", "waiting", "unknown"].map(tone => {
        const badge = Object.assign(document.querySelector(".badge"), {className: `badge ${tone}`});
        return [getComputedStyle(badge).color, getComputedStyle(badge).backgroundColor];
    })""")
    for text, ground in ([*map(brightness, pair)] for pair in pairs):
        assert (text / ground if scheme == "dark" else ground / text) >= 4.5
