"""The manual leads nowhere that is missing, and leaves out no command, option, setting or job."""

import re
from pathlib import Path

import pytest
from django.core.management import get_commands, load_command_class

from retention.handlers import HANDLERS

ROOT = Path(__file__).resolve().parents[1]
DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", *sorted(DOCS.glob("*.md"))]
COMMANDS = sorted(name for name, app in get_commands().items() if app == "retention")
# A name given to `Environment` or `os.environ`, or one of ours that is kept in a variable first.
SETTING = re.compile(
    r'(?:env\.\w+|self\.text|self\.items|os\.environ\.get)\(\s*"([A-Z_]{4,})"'
    r'|"((?:RETENTION|CLOUD_RUN)_[A-Z_]+)"'
)


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def resolves(page, link):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_relative_link_and_anchor_resolves(page):
    links = re.findall(r"\]\((?!\w+:)([^)\s]+)\)", prose(page))
    assert [link for link in links if not resolves(page, link)] == []


def test_the_readme_leads_to_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []


@pytest.mark.parametrize("name", COMMANDS)
def test_the_reference_gives_a_command_with_exactly_its_options(name):
    usage = re.search(rf"### {name}\n\n((?:    .*\n)+)", (DOCS / "commands.md").read_text())
    assert usage, f"docs/commands.md has no section for {name}"
    real = load_command_class("retention", name).create_parser("", name).format_usage()
    documented, parsed = (set(re.findall(r"--[\w-]+", text)) for text in (usage[1], real))
    assert documented - {"--noinput"} == parsed - {"--noinput"}


def test_the_reference_gives_every_setting():
    sources = [*ROOT.glob("retention/**/*.py"), *ROOT.glob("retention_console/**/*.py")]
    read = {"".join(found) for source in sources for found in SETTING.findall(source.read_text())}
    page = (DOCS / "settings.md").read_text()
    first_cells = " ".join(re.findall(r"^\| (`.*?) \|", page, re.MULTILINE))
    assert read == set(re.findall(r"\w+", first_cells))


def test_the_manual_gives_every_kind_of_job():
    page = (DOCS / "jobs.md").read_text()
    assert [kind for kind in HANDLERS if f"`{kind}`" not in page] == []
