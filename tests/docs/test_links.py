"""Every relative link in the documentation leads to an existing file and heading."""

import re
from collections import Counter
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]

CODE_BLOCK_PATTERN = re.compile(r"^ *```.*?^ *```", re.MULTILINE | re.DOTALL)
CODE_SPAN_PATTERN = re.compile(r"(`+).+?\1")
# The target of an inline link or image, or of a link reference definition.
TARGET_PATTERN = re.compile(r"(?:\]\(|^\[[^\]\n]+\]: +)([^)\s]+)", re.MULTILINE)


def read_prose(page):
    """Return the text of `page` without its fenced code blocks."""
    return CODE_BLOCK_PATTERN.sub("", page.read_text(encoding="utf-8"))


def list_anchors(page):
    """Return the anchors that GitHub generates for the headings of `page`. Repeats get -1, -2 and so on."""
    anchors = []
    slug_counts = Counter()
    for heading in re.findall(r"^#+ +(.+?) *$", read_prose(page), re.MULTILINE):
        slug = re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")
        anchors.append(f"{slug}-{slug_counts[slug]}" if slug_counts[slug] else slug)
        slug_counts[slug] += 1
    return anchors


def is_broken_link(page, target):
    """Return whether `target` is relative to `page`, and names a missing file or Markdown heading."""
    url = urlsplit(target)
    if url.scheme or url.netloc:
        return False
    path = page.parent / unquote(url.path) if url.path else page
    if not path.exists():
        return True
    if url.fragment and path.suffix == ".md":
        return unquote(url.fragment) not in list_anchors(path)
    return False


def find_broken_links(page):
    targets = TARGET_PATTERN.findall(CODE_SPAN_PATTERN.sub("", read_prose(page)))
    return [target for target in targets if is_broken_link(page, target)]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_relative_links_resolve(page):
    assert find_broken_links(page) == []


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("[a](#drift) [b](page.md#drift-1) [c](#--sample-random)", []),
        ("[a](https://a.example/missing.md) `[b](missing.md)`", []),
        ("[`a`](missing.md) ![b](missing.png)", ["missing.md", "missing.png"]),
        ("[a](#drift-2) [b](page.md#comment)", ["#drift-2", "page.md#comment"]),
        ("[a]: missing.md", ["missing.md"]),
    ],
)
def test_only_missing_files_and_headings_are_reported(tmp_path, text, expected):
    page = tmp_path / "page.md"
    page.write_text(f"# drift\n## Drift\n## `--sample random`\n```sh\n# comment\n```\n{text}\n")
    assert find_broken_links(page) == expected
