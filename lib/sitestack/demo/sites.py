"""Generates the sites of invented companies, and writes them as a crawl with a company list and labels."""

import csv
import gzip
import uuid
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from html import escape
from pathlib import Path
from random import Random

from sitestack.demo.phrases import LANGUAGES, Language
from sitestack.demo.treebank import generate_treebank

_SECTIONS = ("", "about", "offer", "news", "contact")
_INNOVATIVE_SHARE = 0.3
# As on real sites, the evidence is spread over several views, and none is conclusive. Each trait is drawn
# independently, with these probabilities for an ordinary and for an innovative company.
_TRAIT_PROBABILITIES = {
    "describes_research_on_home_page": (0.04, 0.55),
    "describes_research_in_archive": (0.02, 0.85),
    "links_to_projects": (0.25, 0.8),
    "has_lab_page": (0.04, 0.85),
    "uses_app_framework": (0.07, 0.85),
}
# The probability that a phrase is about research, on a page that describes none.
_BACKGROUND_RESEARCH_RATE = 0.02
_FRAMEWORK_MARKUP = '<script src="/static/app.bundle.js"></script></head><body class="app-shell">'
_TEMPLATE_MARKUP = '<script src="/theme/slider.js"></script></head><body class="site-theme">'
# One site in this many has too little text to classify.
_EMPTY_SITE_INTERVAL = 40
_UNCRAWLED_COMPANY_COUNT = 2
# The probability that an ordinary and an innovative company is large.
_LARGE_PROBABILITIES = (0.25, 0.5)


@dataclass(frozen=True)
class Firm:
    """An invented company: its `host`, whether it is `innovative`, and its `pages` as HTML by URL."""

    host: str
    innovative: bool
    pages: dict[str, str]


def build_warc_record(
    url: str, block: bytes, kind: str = "response", date: str = "2026-03-01T12:00:00Z"
) -> bytes:
    """Return a WARC record of the type `kind` that holds `block`, as fetched from `url` at `date`."""
    header = (
        f"WARC/1.1\r\nWARC-Type: {kind}\r\nWARC-Target-URI: {url}\r\nWARC-Date: {date}\r\n"
        f"WARC-Record-ID: <{uuid.uuid5(uuid.NAMESPACE_URL, url + date).urn}>\r\n"
        f"Content-Type: application/http; msgtype=response\r\nContent-Length: {len(block)}\r\n\r\n"
    )
    return header.encode() + block + b"\r\n\r\n"


def build_html_response(html: str) -> bytes:
    """Return an HTTP 200 response whose body is `html`."""
    return b"HTTP/1.1 200 OK\r\nContent-Type: text/html; charset=utf-8\r\n\r\n" + html.encode()


def make_firm(index: int, seed: int = 0) -> Firm:
    """Return the company with this `index`. Its class and pages depend only on `index` and `seed`."""
    random = Random(f"{seed}/{index}")
    language_code = sorted(LANGUAGES)[index % len(LANGUAGES)]
    language = LANGUAGES[language_code]
    host = f"synthetic-{index:04}.example"
    is_innovative = random.random() < _INNOVATIVE_SHARE
    name = f"{random.choice(language.trades).title()} {index}"
    if (index + 1) % _EMPTY_SITE_INTERVAL == 0:
        return Firm(host, is_innovative, {f"https://www.{host}/": f"<title>{name}</title><p>...</p>"})

    traits = {
        trait
        for trait, probabilities in _TRAIT_PROBABILITIES.items()
        if random.random() < probabilities[is_innovative]
    }
    sections = (*_SECTIONS, "projects") if "links_to_projects" in traits else _SECTIONS
    menu = "".join(
        f'<li><a href="/{path}">{label}</a></li>'
        for path, label in zip(sections, language.menu, strict=False)
    )
    if "has_lab_page" in traits:
        menu += '<li><a href="/about/lab"><img src="/lab.svg" alt="R&amp;D innovation lab"></a></li>'
    markup = _FRAMEWORK_MARKUP if "uses_app_framework" in traits else _TEMPLATE_MARKUP
    pages = {}
    for path, research_rate in _draw_research_rates(random, sections, traits).items():
        description = _generate_sentence(random, language, research_rate)
        sentences = [_generate_sentence(random, language, research_rate) for _ in range(random.randint(3, 6))]
        paragraphs = "".join(f"<p>{sentence}</p>" for sentence in sentences)
        pages[f"https://www.{host}/{path}"] = (
            f'<!doctype html><html lang="{language_code}"><head><title>{name}</title>'
            f'<meta name="description" content="{description}">{markup}<ul class="menu">{menu}</ul>'
            f"<h1>{name}</h1>{paragraphs}<footer>Synthetic site</footer></body></html>"
        )
    return Firm(host, is_innovative, pages)


def _draw_research_rates(random: Random, sections: Sequence[str], traits: set[str]) -> dict[str, float]:
    """Return the site's paths, each with the probability that a phrase on that page is about research."""
    news_paths = [f"news/2025/{item}" for item in range(random.randint(1, 5))]
    archive_paths = [f"news/2025/archive/{item}" for item in range(3)]
    rates = dict.fromkeys([*sections, *news_paths, *archive_paths], _BACKGROUND_RESEARCH_RATE)
    if "has_lab_page" in traits:
        rates["about/lab"] = _BACKGROUND_RESEARCH_RATE
    if "describes_research_on_home_page" in traits:
        rates[""] = random.uniform(0.2, 0.5)
    if "describes_research_in_archive" in traits:
        rates.update({path: random.uniform(0.3, 0.9) for path in archive_paths})
    return rates


def _generate_sentence(random: Random, language: Language, research_rate: float) -> str:
    phrases = [
        random.choice(language.innovative if random.random() < research_rate else language.everyday)
        for _ in range(3)
    ]
    return escape(", ".join(phrases).capitalize() + ".")


def write_crawl(firms: list[Firm], directory: Path, files: int = 4) -> None:
    """Write the pages of `firms` to `directory`, with each site spread over `files` WARC files."""
    directory.mkdir(parents=True, exist_ok=True)
    records = [
        build_warc_record(url, build_html_response(html))
        for firm in firms
        for url, html in firm.pages.items()
    ]
    for file_index in range(files):
        members = (gzip.compress(record, mtime=0) for record in records[file_index::files])
        (directory / f"synthetic-{file_index}.warc.gz").write_bytes(b"".join(members))


def write_demo(directory: Path, sites: int = 600, noise: float = 0.05, seed: int = 0) -> list[Firm]:
    """Write `crawl/`, `companies.csv`, `labels.csv` and `treebank.conllu`.

    Args:
        directory: The directory to write into.
        sites: The number of crawled companies. The list has two more, which are labeled but not crawled.
        noise: The probability that a label is wrong. Two thirds of the companies are labeled.
        seed: The random seed.

    Returns:
        The crawled companies.
    """
    firms = [make_firm(index, seed) for index in range(_UNCRAWLED_COMPANY_COUNT + sites)]
    crawled_firms = firms[_UNCRAWLED_COMPANY_COUNT:]
    write_crawl(crawled_firms, directory / "crawl")
    random = Random(seed)
    label_rows = []
    for firm in firms[: _UNCRAWLED_COMPANY_COUNT + sites * 2 // 3]:
        is_flipped = random.random() < noise
        label_rows.append((firm.host, "yes" if firm.innovative != is_flipped else "no"))
    company_rows = []
    for company_id, firm in enumerate(firms, 1):
        is_large = random.random() < _LARGE_PROBABILITIES[firm.innovative]
        company_rows.append((company_id, f"www.{firm.host}", "large" if is_large else "small"))
    _write_csv(directory / "labels.csv", [("site", "innovative"), *label_rows])
    _write_csv(directory / "companies.csv", [("id", "website", "size"), *company_rows])
    (directory / "treebank.conllu").write_text(generate_treebank(seed))
    return crawled_firms


def _write_csv(path: Path, rows: Iterable[Sequence[object]]) -> None:
    with path.open("w", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows(rows)
