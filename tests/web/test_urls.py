from random import Random

import pytest

from sitestack.web.urls import SiteKeys, parse_address


@pytest.mark.parametrize(
    ("raw_url", "expected"),
    [
        ("HTTP://WWW.Firma.PL/", "firma.pl"),
        (" www.firma.pl:443/kontakt ", "firma.pl"),
        ("https://sklep.firma.pl./a?b#c", "firma.pl"),
        ("http//firma.pl", "firma.pl"),
        ("bücher.de", "xn--bcher-kva.de"),
        ("shop.a.co.uk", "a.co.uk"),
        ("www.a.blogspot.com", "a.blogspot.com"),
        ("a.wordpress.com/2020", "a.wordpress.com"),
        ("https://m.facebook.com/Firm/about", "facebook.com/firm"),
        ("linkedin.com/company/firm/jobs", "linkedin.com/company/firm"),
        ("etsy.com/listing/1/mug", "etsy.com"),
        ("http://192.0.2.1:8080/", "192.0.2.1"),
        ("anna@firma.pl", None),
        ("12.5", None),
        ("no website", None),
        ("-", None),
    ],
)
def test_raw_url_maps_to_site_key(raw_url, expected):
    assert SiteKeys().get_site_from_url(raw_url) == expected


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("group.com/steel/x", "group.com/steel"),
        ("group.com/steelworks", "group.com"),
        ("a.paper.group.com", "paper.group.com"),
        ("group.com/glass", "group.com/glass"),
        ("solo.com/en", "solo.com"),
    ],
)
def test_companies_on_one_domain_get_separate_site_keys(url, expected):
    unit_urls = ["group.com/steel", "group.com/glass/en", "paper.group.com", "solo.com/en/about", "solo.com"]
    site_keys = SiteKeys.from_addresses(map(parse_address, unit_urls))
    assert site_keys.get_site_from_url(url) == expected


def generate_url_variants(seed):
    """Yield 300 pairs of a random host and a URL on it, in a random notation."""
    rng = Random(seed)
    for _ in range(300):
        name = "".join(rng.choices("abcółü1", k=rng.randint(3, 8))) + "x"
        host = f"{name}.{rng.choice(['pl', 'co.uk', 'com.pl', 'blogspot.com', 'wordpress.com'])}"
        host_variant = rng.choice([host, host.upper(), host.encode("idna").decode()])
        scheme = rng.choice(["", " ", "http://", "HTTPS://", "//", "https:/"])
        subdomain = rng.choice(["", "www.", "WWW.", "www2.", "sklep."])
        host_suffix = rng.choice(["", ".", ":443", ":8080"])
        path = rng.choice(["", "/", "/kontakt", "/a/b.html?c=d#e", "?x", " "])
        yield host, scheme + subdomain + host_variant + host_suffix + path


@pytest.mark.parametrize("seed", range(3))
def test_site_key_is_independent_of_url_notation(seed):
    site_keys = SiteKeys()
    for host, url in generate_url_variants(seed):
        site = site_keys.get_site_from_url(url)
        assert site == host.encode("idna").decode() == site_keys.get_site_from_url(site), url


@pytest.mark.parametrize("seed", range(3))
def test_distinct_hosts_have_distinct_site_keys(seed):
    host_by_site = {}
    for host, url in generate_url_variants(seed):
        assert host_by_site.setdefault(SiteKeys().get_site_from_url(url), host) == host


def test_arbitrary_text_maps_to_idempotent_site_key_or_none():
    rng = Random(0)
    site_keys = SiteKeys()
    fragments = ["http", "://", "www", ".", ".pl", *"ał/@:[]%\\ \0", "xn--", *"1#\ud800"]
    texts = ["".join(rng.choices(fragments, k=rng.randint(1, 8))) for _ in range(5000)]
    sites = [site_keys.get_site_from_url(text) for text in texts]
    assert all(site_keys.get_site_from_url(site) == site for site in sites if site)
    assert any(sites)
