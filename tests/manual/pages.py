"""The manual's pages, and the binary that they describe. SAYSO_TEST_BINARY names it."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
SAYSO = Path(os.environ.get("SAYSO_TEST_BINARY", ROOT / "target/debug/sayso")).resolve()
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
FENCED = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


@dataclass
class Block:
    page: str
    text: str

    def __str__(self):
        return f"{self.page}: {self.text.removeprefix('$ ').splitlines()[0]}"


def blocks(*languages):
    found = ((page, *block) for page in PAGES for block in FENCED.findall(page.read_text()))
    return [Block(page.stem, text) for page, language, text in found if language in languages]


def prose(page):
    return FENCED.sub("", page.read_text())
