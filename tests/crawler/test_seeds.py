from sitestack.crawler.seeds import build_seeds

RAW_ADDRESSES = [
    "Firma.PL/kontakt",
    "www.firma.pl",
    "http://me:secret@www.b.pl:8080",
    "g.com/Steel/about",
    "g.com/glass",
    "",
    "?",
]


def test_each_site_has_one_seed_at_its_home_page():
    seeds, _, _ = build_seeds(RAW_ADDRESSES)
    assert [(seed.site, seed.home_urls[0], seed.unit_path) for seed in seeds] == [
        ("firma.pl", "https://firma.pl/", "/kontakt"),
        ("b.pl", "http://www.b.pl:8080/", "/"),
        ("g.com/steel", "https://g.com/Steel", "/Steel/about"),
        ("g.com/glass", "https://g.com/glass", "/glass"),
    ]


def test_fallback_urls_vary_scheme_and_www_prefix():
    seeds, _, _ = build_seeds(RAW_ADDRESSES)
    assert seeds[0].home_urls[1:] == ("http://firma.pl/", "https://www.firma.pl/", "http://www.firma.pl/")


def test_skipped_rows_are_counted_by_reason():
    _, _, skipped_row_counts = build_seeds(RAW_ADDRESSES)
    assert skipped_row_counts == {"repeated_site": 1, "no_address": 1, "malformed_address": 1}
