"""Detects forwarding pages, splash pages, parked domains and error pages."""

import re
from collections.abc import Iterable
from typing import Any

from sitestack.utils.lines import split_lines
from sitestack.web.urls import resolve_urls

REFRESH = "refresh"
FRAMES = "frames"
SPLASH = "splash"
PARKED = "parked"
ERROR_PAGE = "error_page"
# A browser loads the targets of these pages automatically, even from another site.
FORWARDING_PAGE_TYPES = (REFRESH, FRAMES)
# The text of these pages comes from a registrar or a server, not from the company.
NOTICE_PAGE_TYPES = (PARKED, ERROR_PAGE)

# Exclusive limits in characters. A longer page that mentions domains or errors is treated as content.
_PARKED_TEXT_LIMIT = 2500
_ERROR_TEXT_LIMIT = 1500
_FORWARDING_TEXT_LIMIT = 1000
_SPLASH_TEXT_LIMIT = 200
_ERROR_LINE_LIMIT = 200
_MAX_TARGET_URLS = 10

_DOMAIN_NAME = r"[\w-]{1,63}(?:\.[\w-]{1,63}){1,3}"
# NAME is a placeholder for `_DOMAIN_NAME`.
_PARKED_PHRASES = [
    "(this|the) domain( name)?( NAME)? (is|may be|might be) (available )?for sale",
    r"\bNAME (is|may be) for sale|^domain (name )?(is )?for sale|(buy|purchase) this domain",
    "(this|the) (domain( name)?|web ?page|page|site) (is|has been|was) (currently )?parked",
    "^parked domain|^domain (is )?parked|this domain( name)? (has )?expired",
    "this domain( name)? (has (just|recently) been|was recently) registered",
    "domena( NAME)? (jest |może być )?(na sprzedaż|zaparkowana|wygasła)|kup tę domenę",
    "dominio( NAME)? (è |potrebbe essere )?(in vendita|parcheggiato)|acquista questo dominio",
    "domain( NAME)? (steht zum verkauf|ist zu verkaufen|ist geparkt)|diese domain kaufen",
    "(ce|le) nom de domaine( NAME)? est (à vendre|en vente|parqué)|achete[rz] ce nom de domaine",
    "ce domaine est (à vendre|parqué)",
    "dominio( NAME)? (está|puede estar) (en venta|a la venta|aparcado)|comprar este dominio",
    "domein(naam)?( NAME)? is (te koop|geparkeerd|gereserveerd)",
]
_PARKED_PATTERN = re.compile("|".join(_PARKED_PHRASES).replace("NAME", _DOMAIN_NAME), re.MULTILINE)
# Every phrase contains one of these substrings, which are much faster to search for.
_PARKED_PREFILTER = re.compile("dom[aei]|for sale|parked")
# These must match a whole title, title segment or first line, since "404" may also be a street number.
_ERROR_PHRASES = [
    "((page|file|object|site|website) )?not found|forbidden|access denied|bad gateway|bad request",
    "internal server error|service (temporarily )?unavailable|gateway time-?out|database error",
    "nie znaleziono strony|strona nie (istnieje|została znaleziona)|pagina non trovata",
    "seite nicht gefunden|page (introuvable|non trouvée)|página no encontrada|pagina niet gevonden",
    "(this )?(account|site|website) (has been |is )?suspended|error establishing a database connection",
    r"welcome to nginx|it works|apache2? (\w+ )?default page\W*(it works)?|iis(\d+| windows( server)?)",
    r"test page for (the )?apache.*|default web ?site page|web server's default page|index of /\S*",
    r"just a moment|attention required\W*cloudflare",
]
_ERROR_WORD = r"(http )?(error|błąd|errore|fehler|erreur)"
_ERROR_LINE = re.compile(
    rf"(({_ERROR_WORD}\W*)?[45]\d\d\W*(error\W*)?)?({'|'.join(_ERROR_PHRASES)})\W*"
    rf"|{_ERROR_WORD}\W*[45]\d\d\W*|40[34]( error)?"
)
_TITLE_SEPARATOR = re.compile(r" [|–—·-] ")


def classify_page(
    page: dict[str, Any], url: str, full_window_frame_urls: list[str]
) -> tuple[str | None, list[str]]:
    """Detect the type of a page.

    Args:
        page: The extracted fields. Only `text` and `title` are required.
        url: The URL of the page.
        full_window_frame_urls: The unresolved URLs of the frames that fill the browser window.

    Returns:
        The page type, or None for a content page, and the absolute URLs that the page leads to.
    """

    def resolve_targets(references: Iterable[str | None]) -> list[str]:
        return [target for target in resolve_urls(page.get("base_url", url), references) if target != url]

    text = page["text"]
    title = page["title"].lower()
    if len(text) < _PARKED_TEXT_LIMIT and _is_parking_notice(title, text):
        return PARKED, []
    if len(text) < _FORWARDING_TEXT_LIMIT:
        if target_urls := resolve_targets([page.get("refresh_url")]):
            return REFRESH, target_urls
        if target_urls := resolve_targets(full_window_frame_urls):
            return FRAMES, target_urls[:_MAX_TARGET_URLS]
    if len(text) < _ERROR_TEXT_LIMIT and _is_error_notice(title, text):
        return ERROR_PAGE, []
    if len(text) < _SPLASH_TEXT_LIMIT:
        target_urls = resolve_targets(split_lines(page.get("link_urls")))
        if 0 < len(target_urls) <= _MAX_TARGET_URLS:
            return SPLASH, target_urls
    return None, []


def _is_parking_notice(lowercase_title: str, text: str) -> bool:
    content = f"{lowercase_title[:_PARKED_TEXT_LIMIT]}\n{text.lower()}"
    return bool(_PARKED_PREFILTER.search(content) and _PARKED_PATTERN.search(content))


def _is_error_notice(lowercase_title: str, text: str) -> bool:
    first_line = text.partition("\n")[0].lower()
    lines = [lowercase_title, *_TITLE_SEPARATOR.split(lowercase_title), first_line]
    return any(len(line) < _ERROR_LINE_LIMIT and _ERROR_LINE.fullmatch(line) for line in lines)
