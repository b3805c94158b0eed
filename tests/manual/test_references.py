"""Every link leads somewhere, and every command and flag that a page names exists."""

import functools
import re
import subprocess

from pages import PAGES, ROOT, SAYSO, prose


def anchors(page):
    headings = re.findall(r"^#+ (.*)$", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_every_link_leads_to_a_file_and_a_heading():
    links = [(page, link) for page in PAGES for link in re.findall(r"\]\((?!https?:)([^)]+)\)", prose(page))]
    assert links
    for page, link in links:
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists() and (not anchor or anchor in anchors(target)), f"{page.name}: {link}"


def test_the_readme_leads_to_every_page():
    linked = set(re.findall(r"\]\((docs/[\w-]+\.md)", prose(ROOT / "README.md")))
    assert linked == {f"docs/{page.name}" for page in ROOT.glob("docs/*.md")}


@functools.cache
def help_of(*command):
    return subprocess.run([SAYSO, *command, "--help"], capture_output=True, text=True, check=True).stdout


def subcommands(*command):
    listed = re.search(r"^(?:Commands|Hosts):\n((?:  .*\n)+)", help_of(*command), re.MULTILINE)
    return re.findall(r"^  (\S+)", listed[1], re.MULTILINE) if listed else []


def test_every_command_and_flag_exists():
    named = re.compile(r"(?:^|`|\$\(|\$ |\| |-- |=\S+ )sayso ((?:(?! -- )[^`|#)&;>\n])*)", re.MULTILINE)
    lines = [(page, line) for page in PAGES for line in named.findall(page.read_text().replace("\\\n", ""))]
    assert lines
    for page, line in lines:
        command, words = [], [word for word in line.split() if word != "--json"]
        while words and words[0] in subcommands(*command):
            command.append(words.pop(0))
        if words and "<COMMAND>" in help_of(*command):
            assert not words[0][0].islower(), f"{page.name}: sayso {line}"
            # A placeholder stands for any of them.
            command += subcommands(*command)[-2:-1] if words[0].isupper() else []
        for flag in re.findall(r"(?<!\S)\[?(--[a-z-]+)", " ".join(words)):
            assert re.search(rf"{flag}\b", help_of(*command)), f"{page.name}: sayso {line}"


def test_the_page_on_the_command_line_names_every_command():
    page = (ROOT / "docs/cli.md").read_text()
    for command in set(subcommands()) - {"help"}:
        assert re.search(rf"[`(](sayso )?{command}\b", page), command
