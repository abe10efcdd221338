"""The manual agrees with the code, and every link to it or from it leads somewhere."""

import re
import subprocess
from urllib.parse import unquote

import pytest
import yaml

from docs import generate
from tests.support.install import ROOT
from unstale.handlers import REGISTRY
from unstale.model import marks

PAGES = sorted(
    {*ROOT.glob("*.md"), *(path for top in ("docs", "charts") for path in (ROOT / top).rglob("*.md"))}
)


def prose(page):
    return re.sub(r"(?ms)^ *```.*?^ *```$", "", page.read_text())


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)$", prose(page))
    return {re.sub(r"[^\w\- ]", "", each.lower()).replace(" ", "-") for each in headings}


def links(page):
    found = re.findall(r"\]\(([^)\s]+)\)", re.sub(r"`[^`\n]*`", "", prose(page)))
    return [each for each in found if not re.match("[a-z]+:", each)]


def resolve(folder, link):
    return (folder / unquote(link.partition("#")[0])).resolve()


def leads_somewhere(target, link):
    anchor = link.partition("#")[2]
    return target.exists() and (not anchor or anchor in anchors(target))


def test_the_reference_is_what_the_code_gives():
    stale = [path.name for path, text in generate.generated_pages().items() if path.read_text() != text]
    assert stale == [], "run `make docs`"


@pytest.mark.parametrize(
    ("names", "complaint"),
    [((*REGISTRY.policy_keys, "colour"), "describe colour"), (REGISTRY.policy_keys[1:], "the code lacks")],
)
def test_the_descriptions_have_the_names_of_the_code_and_no_others(names, complaint):
    with pytest.raises(generate.UndescribedError, match=complaint):
        generate.described("policy", names)


def test_the_manual_names_exactly_the_keys_that_exist():
    descriptions = yaml.safe_load((ROOT / "docs/descriptions.yaml").read_text())
    known = {key for part in ("keys", "records") for key in descriptions[part]}
    shared = {
        each for each in vars(marks).values() if isinstance(each, str) and each.startswith(marks.PREFIX)
    }
    assert shared - {marks.PREFIX} <= known
    named = {
        key for page in PAGES for key in re.findall(r"(?<![\w.])unstale\.dev/[a-z0-9-]*\w", page.read_text())
    }
    # The API version, and the label of the example for writing a function.
    assert named - known == {"unstale.dev/v1", "unstale.dev/defaults"}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_each_relative_link_and_anchor_exists(page):
    targets = {each: page if each.startswith("#") else resolve(page.parent, each) for each in links(page)}
    assert [link for link, target in targets.items() if not leads_somewhere(target, link)] == []


def test_the_index_links_to_every_page():
    index = ROOT / "docs/README.md"
    linked = {resolve(index.parent, each) for each in links(index)}
    assert {*(ROOT / "docs").rglob("*.md")} - linked == {index}


def test_each_path_of_the_manual_that_another_file_names_exists():
    pattern = r"\bdocs/[A-Za-z0-9/_-]+\.md(#[a-z0-9-]+)?"
    found = subprocess.run(["git", "grep", "-IohE", pattern], cwd=ROOT, capture_output=True, text=True)
    if found.returncode > 1:
        pytest.skip("this is not a clone")
    named = set(found.stdout.split())
    assert named
    assert [each for each in named if not leads_somewhere(resolve(ROOT, each), each)] == []
