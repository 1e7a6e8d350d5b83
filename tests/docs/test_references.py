"""What the pages name exists: files, headings, flags and HTTP calls."""

import json
import re
import subprocess

import pytest
from manual import MANUAL, PAGES, ROOT, examples, prose

FLAG = re.compile(r"(?<![\w-])--[a-z][a-z-]*")


def each(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


def links(page):
    return [link for link in re.findall(r"\]\(([^)\s]+)\)", prose(page)) if not re.match(r"\w+:", link)]


def anchors(page):
    """As GitHub makes them."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def spans(page):
    return re.findall(r"`([^`\n]+)`", prose(page))


@pytest.fixture(scope="module")
def flags(binary):
    """Those of each command."""

    def help_of(*command):
        return subprocess.run([binary, *command, "--help"], capture_output=True, text=True, check=True).stdout

    commands = set(re.findall(r"^  ([a-z]+)  ", help_of(), re.MULTILINE)) - {"help"}
    return {command: set(FLAG.findall(help_of(command))) for command in commands}


@each(PAGES)
def test_links_lead_to_a_file_and_a_heading(page):
    def resolves(link):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        return target.exists() and (not anchor or anchor in anchors(target))

    assert [link for link in links(page) if not resolves(link)] == []


def test_the_readme_lists_every_page_and_command(flags):
    readme = ROOT / "README.md"
    assert set(ROOT.glob("docs/*.md")) - {ROOT / link for link in links(readme)} == set()
    assert set(flags) - set(re.findall(r"\w+", readme.read_text())) == set()


@each(MANUAL)
def test_flags_are_in_the_help(page, flags):
    """A flag is held to the command that it follows, and to any command if it stands alone."""
    commands = [found for example in examples(page) for found in re.findall(r"(?m)^masthead [^#|\n]*", example.code)]
    every = set().union(*flags.values())
    unknown = []
    for text in spans(page) + commands:
        command = text.removeprefix("masthead ").partition(" ")[0]
        unknown += [f"{flag} in `{text}`" for flag in FLAG.findall(text) if flag not in flags.get(command, every)]
    assert unknown == []


@each(MANUAL)
def test_calls_are_in_the_api(page):
    paths = json.loads((ROOT / "crates/server/src/assets/openapi.json").read_text())["paths"]

    def exists(method, path):
        return any(
            (not method or method.lower() in methods)
            and (known.endswith(path[1:]) if path.startswith("…") else known == path)
            for known, methods in paths.items()
        )

    calls = filter(None, (re.match(r"(?:([A-Z]+) )?((?:/v1|…)/[^? ]*)", span) for span in spans(page)))
    assert [call[0] for call in calls if not exists(*call.groups())] == []
