"""Reads the manual's pages, and the fenced examples in them."""

import re
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
# The commands of the benchmarks take hours, and belong to their own scripts.
MANUAL = [ROOT / "README.md", *(page for page in sorted(ROOT.glob("docs/*.md")) if page.name != "benchmarks.md")]

FENCE = re.compile(r"^( *)```(\w*) *(.*)\n((?:.*\n)*?)\1```$", re.MULTILINE)


@dataclass(frozen=True)
class Example:
    page: Path
    line: int
    language: str
    note: str
    """What follows the language on the opening fence."""
    code: str

    def __str__(self):
        return f"{self.page.name}:{self.line}"


def examples(page):
    text = page.read_text()
    return [
        Example(page, text.count("\n", 0, fence.start()) + 1, *fence.group(2, 3, 4)) for fence in FENCE.finditer(text)
    ]


def prose(page):
    return FENCE.sub("", page.read_text())
