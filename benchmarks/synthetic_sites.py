"""Generates any number of one-page sites. Every third site favors some words, and is labeled `yes`."""

from functools import partial
from multiprocessing import Pool

import numpy as np
from isal import igzip

from sitestack.demo.sites import build_html_response, build_warc_record

SITES_PER_FILE = 10_000
_WORDS_PER_SITE = 120
_VOCABULARY = np.array([np.base_repr(1000 + 37 * index, 36).lower() for index in range(500_000)], object)


def get_host(site_index):
    """Return the host name of the site at `site_index`."""
    return f"firm-{site_index}.example"


def write_sites(directory, site_count, sites_per_file=SITES_PER_FILE):
    """Write `site_count` sites as WARC files in `directory`, unless it exists, and return `directory`."""
    if directory.exists():
        return directory
    directory.mkdir(parents=True)
    index_ranges = [
        range(start, min(start + sites_per_file, site_count))
        for start in range(0, site_count, sites_per_file)
    ]
    with Pool() as pool:
        pool.map(partial(_write_archive, directory), index_ranges)
    return directory


def write_labels(path, site_count):
    """Write the labels of the first `site_count` sites to the CSV file `path`, and return `path`."""
    lines = (f"{get_host(index)},{'yes' if _is_positive(index) else 'no'}\n" for index in range(site_count))
    path.write_text("site,label\n" + "".join(lines))
    return path


def _is_positive(site_index):
    return site_index % 3 == 0


def _write_archive(directory, site_indexes):
    path = directory / f"{site_indexes.start:07}.warc.gz"
    path.write_bytes(b"".join(_generate_records(site_indexes)))


def _generate_records(site_indexes):
    rng = np.random.default_rng(site_indexes.start)
    for site_index in site_indexes:
        word_ranks = rng.zipf(1.2, _WORDS_PER_SITE) % len(_VOCABULARY)
        if _is_positive(site_index):
            word_ranks[-6:] = rng.integers(100, 300, 6)
        words = _VOCABULARY[word_ranks].tolist()
        html = (
            f"<title>{' '.join(words[:5])}</title><h1 class='{words[5]}'>{words[6]}</h1>"
            f"<a href=/{words[7]}>{words[7]}</a><p>{' '.join(words[8:])}"
        )
        yield igzip.compress(build_warc_record(f"https://{get_host(site_index)}/", build_html_response(html)))
