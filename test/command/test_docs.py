"""The manual's links lead somewhere, and it lists what the command has."""

import re

import pytest
from harness import ROOT, graphir

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/*.md"))]


def prose_of(page):
    """Without its fenced code."""
    return re.sub(r"(?s)```.*?```", "", page.read_text())


def anchors_of(page):
    """As GitHub makes them from headings."""
    headings = re.findall(r"(?m)^#+ (.*)", prose_of(page))
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links_of(page):
    """The file and the anchor of each link within the project."""
    text = re.sub("`[^`]*`", "", prose_of(page))
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
        yield (page.parent / path).resolve() if path else page, anchor


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    broken = [
        f"{file.relative_to(ROOT)}#{anchor}"
        for file, anchor in links_of(page)
        if not file.exists() or (anchor and anchor not in anchors_of(file))
    ]
    assert broken == []


def test_the_readme_links_to_every_page():
    readme, *pages = PAGES
    assert set(pages) <= {file for file, _ in links_of(readme)}


def test_public_headers_name_pages_that_exist():
    headers = "".join(path.read_text() for path in ROOT.glob("include/**/*.h"))
    named = {ROOT / name for name in re.findall(r"docs/[\w-]+\.md", headers)}
    assert named
    assert named <= set(PAGES)


def test_the_command_has_the_options_that_its_page_names():
    def options_in(text):
        return set(re.findall(r"--[a-z][a-z-]*", text)) - {"--help"}

    commands = "opt", "verify", "run", "print", "passes"
    usage = "".join(graphir(command, "--help").stdout for command in commands)
    assert options_in((ROOT / "docs/command.md").read_text()) == options_in(usage)


def test_every_pass_and_its_options_are_described():
    manual = "".join(page.read_text() for page in PAGES)
    listing = graphir("passes").stdout
    for name in re.findall(r"(?m)^(?:    \{)?([\w-]+)", listing):
        assert re.search(rf"[`{{]{name}[`=]", manual), name
