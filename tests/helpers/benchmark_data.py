"""Writes a tiny synthetic data directory with the layout and the label columns that the benchmarks read."""

import gzip
import re
from dataclasses import replace

import polars as pl

from sitestack.demo.sites import make_firm, write_crawl
from sitestack.demo.treebank import generate_treebank

SITE_COUNT = 36
PAGES_PER_SITE = 2
FOLD_COUNT = 3
# Each class has a sentence on all pages of its sites, so that every task can be learned.
_TOPIC_SENTENCES = {
    "sport": "Football tickets and tennis rackets at a low price.",
    "music": "Guitar strings and piano lessons at a fair price.",
    "garden": "Tulip bulbs and garden tools at half price.",
}
_BINARY_SENTENCES = {
    "yes": "Add products to your basket and pay at the checkout.",
    "no": "Read the stories that our volunteers wrote last winter.",
}


def write_benchmark_data(directory):
    """Write three data sets of `SITE_COUNT` sites each, and two treebanks, in `directory`."""
    homepages = _write_labels(directory / "homepages", 0, ["topic", "subtopic"], "company")
    write_crawl(homepages, directory / "homepages/crawl")
    shops = _write_labels(directory / "shops", 120, ["kind"], "shop")
    write_crawl(shops, directory / "shops/crawl")
    french_sites = _write_labels(directory / "french-sites", 240, ["sector"], "business")
    pages = [
        {"url": url, "text": re.sub("<[^>]*>", " ", html)}
        for firm in french_sites
        for url, html in firm.pages.items()
    ]
    pl.DataFrame(pages).write_parquet(directory / "french-sites/pages.parquet")

    (directory / "treebanks").mkdir()
    treebank = gzip.compress(generate_treebank().encode())
    for language in ("en", "fr"):
        (directory / f"treebanks/{language}_synthetic.conllu.gz").write_bytes(treebank)


def _write_labels(directory, first_index, topic_columns, binary_column):
    """Create `directory` with labels.csv, and return the labeled firms."""
    firms = []
    rows = []
    for index in range(SITE_COUNT):
        topic = list(_TOPIC_SENTENCES)[index // 2 % len(_TOPIC_SENTENCES)]
        binary_label = list(_BINARY_SENTENCES)[index % 2]
        paragraph = f"<p>{_TOPIC_SENTENCES[topic]} {_BINARY_SENTENCES[binary_label]}</p>"
        firm = make_firm(first_index + index)
        pages = {
            url: html.replace("</h1>", f"</h1>{paragraph}")
            for url, html in list(firm.pages.items())[:PAGES_PER_SITE]
        }
        firms.append(replace(firm, pages=pages))
        rows.append({"site": firm.host, **dict.fromkeys(topic_columns, topic), binary_column: binary_label})
    directory.mkdir()
    pl.DataFrame(rows).write_csv(directory / "labels.csv")
    return firms
