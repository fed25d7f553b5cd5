"""Parses web addresses and maps them to site keys, in the same way for pages, labels and units."""

import re
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, lru_cache
from urllib.parse import parse_qs, unquote

from ada_url import join_url, parse_url
from publicsuffixlist import PublicSuffixList

# Platforms that give each customer a subdomain, and that the Public Suffix List may not include.
_HOST_PLATFORMS = frozenset(
    """20m.com 50megs.com 8m.com altervista.org bigcartel.com business.site canalblog.com
    e-monsite.com fc2.com free.fr freeservers.com home.pl homestead.com jimdo.com jimdofree.com
    jimdosite.com livejournal.com medium.com narod.ru ning.com over-blog.com
    pagesperso-orange.fr republika.pl site123.me squarespace.com strikingly.com mystrikingly.com
    substack.com tripod.com tumblr.com typepad.com ucoz.com ucoz.ru webnode.com webnode.page
    webs.com weebly.com wix.com wordpress.com yolasite.com""".split()
)
# Platforms that give each customer a path.
_PATH_PLATFORMS = frozenset(
    """about.me allegro.pl angelfire.com behance.net etsy.com facebook.com flickr.com geocities.com
    github.com instagram.com linkedin.com linktr.ee medium.com myspace.com pinterest.com
    sites.google.com tiktok.com twitter.com vk.com x.com xing.com yelp.com youtube.com""".split()
)
# On path platforms, the segments that precede the customer's name.
_PLATFORM_PATH_PREFIXES = frozenset(
    """a biz c category channel companies company groups in p pages people pg photos profile school
    shop showcase site sklep user uzytkownik view""".split()
)
# On path platforms, the first segments of pages that belong to no customer.
_PLATFORM_SERVICE_PATHS = frozenset(
    """accounts authwall checkpoint embed explore home home.php index.php listing login login.php market
    oferta plugins search share sharer.php signin signup uas unsupportedbrowser watch""".split()
)
_DOMAIN_SELLERS = frozenset(
    """afternic.com aftermarket.pl atom.com bodis.com brandbucket.com buydomains.com dan.com domainmarket.com
    dropcatch.com hugedomains.com parkingcrew.net premium.pl sedo.com sedo.de sedoparking.com undeveloped.com
    forsale.godaddy.com""".split()
)
# Such a segment and the rest of its path identify a page within a site, not a separate company.
_GENERIC_PAGE_SEGMENT = re.compile(
    r"(index|default|home|homepage|main|start|welcome|accueil|inicio|contacts?|contact-?us|kontakt|contatti"
    r"|contacto|about|about-?us|o-nas|o-firmie|chi-siamo|impressum|ueber-uns|über-uns|a-propos|over-ons"
    r"|quienes-somos)(\.\w+)?"
)
_LANGUAGE_SEGMENT = re.compile(
    r"(cs|da|de|el|en|eng|es|fi|fr|hu|it|ja|nl|no|pl|pt|ro|ru|sk|sv|uk|zh)([-_][a-z]{2})?"
)
_SCHEME = re.compile(r"^https?(:/*|//)", re.IGNORECASE)
_WWW_PREFIX = re.compile(r"^www\d*\.(?=.*\.)")
_VALID_HOST = re.compile(r"([a-z0-9_-]+\.)+[a-z][a-z0-9-]+|\d+(\.\d+){3}|\[[0-9a-f:]+\]|localhost")


@dataclass(frozen=True)
class Address:
    """The lowercase `host` and path `segments` of a URL, without the scheme, `www.`, port and query."""

    host: str
    segments: tuple[str, ...]


def _strip_delimiters(text: str) -> str:
    return text.strip().strip("<>\"'").strip()


def to_http_url(text: str) -> str:
    """Return the user-entered address `text` with the scheme `http://`, replacing `https://` if present."""
    return "http://" + _SCHEME.sub("", _strip_delimiters(text)).lstrip("/")


def parse_address(text: str) -> Address | None:
    """Parse `text`, a URL or a user-entered address. Return None if it is not a web address."""
    url = to_http_url(text)
    has_scheme = _SCHEME.match(_strip_delimiters(text))
    try:
        components = parse_url(url, attributes=("hostname", "pathname", "search", "username"))
    except ValueError:
        return None
    host = _WWW_PREFIX.sub("", components["hostname"].rstrip("."))
    is_email = components["username"] and not has_scheme
    # URL parsers read a bare number such as 12.5 as an IP address.
    is_number = host.replace(".", "").isdigit() and not url.startswith(f"http://{host}")
    if is_email or is_number or not _VALID_HOST.fullmatch(host):
        return None
    segments = tuple(unquote(segment).lower() for segment in components["pathname"].split("/") if segment)
    if segments == ("profile.php",):
        # Facebook identifies a profile that has no user name as profile.php?id=123.
        segments = tuple(parse_qs(components["search"][1:]).get("id", segments)[:1])
    return Address(host, segments)


@cache
def _load_public_suffix_list() -> PublicSuffixList:
    return PublicSuffixList()


@lru_cache(maxsize=100_000)
def _get_site_from_host(host: str) -> str:
    is_ip_address = host.endswith("]") or host.replace(".", "").isdigit()
    if is_ip_address:
        return host
    domain = _load_public_suffix_list().privatesuffix(host) or host
    if domain in _HOST_PLATFORMS:
        # Keep one more label than the platform's domain has: the customer's subdomain.
        label_count = len(domain.split(".")) + 1
        return ".".join(host.split(".")[-label_count:])
    return host if host in _PATH_PLATFORMS else domain


def has_known_suffix(host: str) -> bool:
    """Return whether `host` is a name under a listed public suffix, or under one reserved for examples."""
    is_reserved = host.endswith((".example", ".invalid", ".test"))
    return is_reserved or _load_public_suffix_list().privatesuffix(host, accept_unknown=False) is not None


def get_default_site(address: Address) -> str:
    """Return the site key of `address`: its registered domain, or its subdomain or path on a platform."""
    site = _get_site_from_host(address.host)
    if site not in _PATH_PLATFORMS or not _PLATFORM_SERVICE_PATHS.isdisjoint(address.segments[:1]):
        return site
    length = 0
    while length < len(address.segments) and address.segments[length] in _PLATFORM_PATH_PREFIXES:
        length += 1
    return "/".join((site, *address.segments[: length + 1]))


def is_path_platform(address: Address) -> bool:
    """Return whether `address` is on a platform that gives each customer a path."""
    return _get_site_from_host(address.host) in _PATH_PLATFORMS


def get_platform_type(address: Address) -> str | None:
    """Classify an `address` that belongs to no company's site.

    Return "seller" for a domain marketplace, "service" for a page of a platform itself, and otherwise None.
    """
    site = get_default_site(address)
    if _DOMAIN_SELLERS & {site, address.host}:
        return "seller"
    return "service" if site in _PATH_PLATFORMS or site in _HOST_PLATFORMS else None


def get_company_name(site: str) -> str:
    """Return the name in `site` without suffix, platform or hyphens, such as `myfirm` for `my-firm.pl`."""
    name = site.rpartition("/")[2] if "/" in site else site.partition(".")[0]
    return name.replace("-", "")


def _get_company_prefix(address: Address) -> str:
    """Return the host and the leading path segments of `address` that could identify a company."""
    segments: list[str] = []
    for segment in address.segments:
        if _GENERIC_PAGE_SEGMENT.fullmatch(segment):
            break
        segments.append(segment)
    while segments and _LANGUAGE_SEGMENT.fullmatch(segments[-1]):
        segments.pop()
    return "/".join((address.host, *segments))


@dataclass(frozen=True)
class SiteKeys:
    """Maps addresses to site keys. `prefixes` are subdomains and paths that count as separate sites."""

    prefixes: frozenset[str] = frozenset()

    @classmethod
    def from_addresses(cls, addresses: Iterable[Address]) -> "SiteKeys":
        """Return keys that split each domain on which `addresses` identify several companies."""
        prefixes_by_site: dict[str, set[str]] = defaultdict(set)
        for address in addresses:
            site = get_default_site(address)
            if "/" not in site:
                prefixes_by_site[site].add(_get_company_prefix(address))
        separate_sites: set[str] = set()
        for site, prefixes in prefixes_by_site.items():
            if len(prefixes) > 1:
                separate_sites |= prefixes - {site}
        return cls(frozenset(separate_sites))

    def __or__(self, other: "SiteKeys") -> "SiteKeys":
        return SiteKeys(self.prefixes | other.prefixes)

    def get_site(self, address: Address) -> str:
        """Return the most specific of `prefixes` that contains `address`, or else its default site."""
        site = get_default_site(address)
        if not self.prefixes:
            return site
        for length in range(len(address.segments), 0, -1):
            prefix = "/".join((address.host, *address.segments[:length]))
            if prefix in self.prefixes:
                return prefix
        host = address.host
        while len(host) > len(site):
            if host in self.prefixes:
                return host
            host = host.partition(".")[2]
        return site

    def get_site_from_url(self, url: str) -> str | None:
        """Return the site key of `url`, or None if it is not a web address."""
        address = parse_address(url)
        return self.get_site(address) if address else None


def resolve_urls(base_url: str, references: Iterable[str | None]) -> list[str]:
    """Resolve `references` against `base_url`, and return the distinct HTTP(S) URLs without fragments.

    Empty and invalid references are skipped.
    """
    urls = []
    for reference in filter(None, references):
        with suppress(ValueError):
            urls.append(join_url(base_url, reference).partition("#")[0])
    return [url for url in dict.fromkeys(urls) if url.startswith(("http:", "https:"))]
