import re
import runpy
from collections import Counter
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]


def parse(page):
    return MarkdownIt("commonmark").enable("table").parse(page.read_text(encoding="utf-8"))


def links(page):
    children = [child for token in parse(page) for child in token.children or ()]
    return [target for child in children if (target := child.attrs.get("href") or child.attrs.get("src"))]


def anchors(page):
    """Yield the headings' anchors as GitHub makes them, with a number after one that repeats."""
    tokens, seen = parse(page), Counter()
    for heading in (tokens[at + 1] for at, token in enumerate(tokens) if token.type == "heading_open"):
        text = "".join(child.content for child in heading.children)
        anchor = re.sub(r"[^\w\- ]", "", text.lower()).replace(" ", "-")
        yield f"{anchor}-{seen[anchor]}" if seen[anchor] else anchor
        seen[anchor] += 1


def broken_links(page):
    broken, known = [], {}
    for link in links(page):
        address = urlsplit(link)
        target = page.parent / unquote(address.path) if address.path else page
        if address.scheme:
            continue
        if address.fragment and target.is_file() and target not in known:
            known[target] = set(anchors(target))
        if not target.exists() or (address.fragment and unquote(address.fragment) not in known.get(target, ())):
            broken.append(link)
    return broken


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_relative_link_and_anchor_resolves(page):
    assert broken_links(page) == []


def test_a_missing_file_or_heading_counts_as_broken(tmp_path):
    (tmp_path / "other.md").write_text("# The paper's `fit`: 0.4\n## Twice\n## Twice\n```sh\n# comment\n```\n")
    good = ["other.md#the-papers-fit-04", "other.md#twice-1", "#own", "https://example.org/#any"]
    bad = ["gone.md", "gone.md#own", "other.md#own", "other.md#comment", "#twice"]
    page = tmp_path / "page.md"
    page.write_text("# Own\n" + " ".join(f"[a]({link})" for link in good + bad) + " ![a](gone.png) `[a](code.md)`")
    assert broken_links(page) == [*bad, "gone.png"]


def test_the_readme_links_to_every_page():
    assert {f"docs/{page.name}" for page in ROOT.glob("docs/*.md")} <= set(links(ROOT / "README.md"))


def test_the_reference_is_current():
    script = runpy.run_path(str(ROOT / "scripts/reference.py"))
    assert script["PAGE"].read_text(encoding="utf-8") == script["build"](), "run `make reference`"
