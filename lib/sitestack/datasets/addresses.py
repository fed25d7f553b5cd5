"""Repairs manually entered web addresses."""

import re
from collections import defaultdict
from collections.abc import Sequence

from sitestack.web.urls import (
    get_company_name,
    get_default_site,
    get_platform_type,
    has_known_suffix,
    parse_address,
)

# Mailbox providers and internet providers that use one name under many suffixes.
_MAIL_PROVIDER_NAMES = frozenset(
    "aol bluewin btinternet gmail gmx googlemail hotmail icloud live msn outlook proton protonmail "
    "yahoo yandex ymail".split()
)
_MAIL_PROVIDER_DOMAINS = frozenset(
    """126.com 163.com a1.net abv.bg alice.it aon.at arcor.de arubapec.it att.net atlas.cz azet.sk bbox.fr
    bigpond.com bk.ru centrum.cz centrum.sk chello.at citromail.hu comcast.net daum.net eircom.net email.cz
    email.it fastmail.com fastwebnet.it free.fr freemail.hu freenet.de gazeta.pl hetnet.nl home.nl hot.ee
    inbox.lt inbox.lv inbox.ru interia.eu interia.pl inwind.it iol.it kolumbus.fi kpnmail.nl laposte.net
    legalmail.it libero.it list.ru luukku.com mac.com mail.com mail.dk mail.ee mail.ru mailbox.org me.com
    naver.com neostrada.pl net.hr neuf.fr o2.pl onet.eu onet.pl online.de online.no op.pl orange.fr otenet.gr
    pec.it planet.nl pm.me poczta.fm post.cz posteo.de qq.com rambler.ru rediffmail.com sapo.pt sbcglobal.net
    seznam.cz sfr.fr siol.net sky.com skynet.be t-com.hr t-online.de t-online.hu talktalk.net telefonica.net
    telenet.be telia.com terra.es tim.it tin.it tiscali.it tlen.pl tutanota.com ukr.net uol.com.br verizon.net
    virgilio.it volny.cz vp.pl wanadoo.fr web.de wp.pl xs4all.nl ziggo.nl zoho.com zoznam.sk""".split()
)
# A domain with at least this many distinct mailboxes in one column is treated as a mail provider.
MIN_PROVIDER_MAILBOXES = 3
MAX_ADDRESS_LENGTH = 2000
_MAX_PLACEHOLDER_LENGTH = 39
_PLACEHOLDER = re.compile(
    r"\W*(0|x+|n\W?[ad]|nan|null|nil|none|no|unknown|tb[ad]|missing|not (available|applicable|known)"
    r"|no (web ?)?(site|page|url)|brak( \w+)*|nie ma|b\W?d|keine?( \w+)?|k\W? ?a|unbekannt|aucune?"
    r"|néant|nessuno|ninguna|no tiene|geen|nvt|nemá|нет|https?|www|http\W+www)?\W*",
    re.IGNORECASE,
)
_EMAIL = re.compile(r"(?:mailto:)?[^\s@/:]+@(?P<domain>[^\s@/?]+)(?:\?.*)?", re.IGNORECASE)
_MISTYPED_SCHEME = re.compile(r"^(?:h{0,2}t{1,3}p{1,2}s?(?:[:;]+ ?[/\\]*|[/\\]{2}:?) ?)+", re.IGNORECASE)
_SPACED_DOT = re.compile(r"(?<=www)[., ]+|\s+\.\s*|\.\s+(?=\w+$)", re.IGNORECASE)
_LIST_SEPARATOR = re.compile(r"[\s;|]+|,(?=\s|www\.|https?:)")
_PLAIN_ADDRESS = re.compile(r"(https?://)?[\w.-]+\w(:\d+)?(/[^\s;|,]*)?", re.IGNORECASE)


def repair_addresses(cells: Sequence[str]) -> list[str]:
    """Return the web address that each of a column's `cells` denotes.

    The result is empty for a placeholder such as `n/a` and for a mailbox at a provider. A cell that cannot
    be repaired is returned unchanged, and `parse_address` rejects it.
    """
    mailboxes = defaultdict(set)
    for cell in cells:
        if "@" in cell and (email := _EMAIL.fullmatch(cell)):
            mailboxes[email["domain"].lower()].add(cell.lower())
    providers = {domain for domain, names in mailboxes.items() if len(names) >= MIN_PROVIDER_MAILBOXES}
    return [_repair_cell(cell, providers) for cell in cells]


def _repair_cell(cell: str, providers: set[str]) -> str:
    # Use a hyperlink's target, unless its text is an address: in that case the target is often stale.
    if (target := getattr(cell, "target", None)) and not _is_registrable(cell):
        cell = target
    if len(cell) <= _MAX_PLACEHOLDER_LENGTH and _PLACEHOLDER.fullmatch(cell):
        return ""
    if _PLAIN_ADDRESS.fullmatch(cell) or len(cell) > MAX_ADDRESS_LENGTH:
        return cell
    normalized_cell = _SPACED_DOT.sub(".", _MISTYPED_SCHEME.sub(_repair_scheme, cell.strip()))
    tokens = [token.strip("()[]<>\"',") for token in _LIST_SEPARATOR.split(normalized_cell) if token]
    addresses = [address for token in tokens for address in _repair_token(token)]
    if len(addresses) < 2 and not _MISTYPED_SCHEME.match(cell) and parse_address(cell):
        return cell
    if addresses:
        # Prefer a company's own domain to its page on a platform.
        return min(addresses, key=_is_on_platform)
    email_domains = _extract_email_domains(tokens)
    if not email_domains:
        return cell
    return next((domain for domain in email_domains if not _is_mail_provider(domain, providers)), "")


def _extract_email_domains(tokens: list[str]) -> list[str]:
    emails = filter(None, map(_EMAIL.fullmatch, tokens))
    domains = (email["domain"].lower() for email in emails)
    return list(filter(_is_registrable, domains))


def _repair_scheme(match: re.Match[str]) -> str:
    return "https://" if "s" in match[0].lower() else "http://"


def _repair_token(token: str) -> list[str]:
    """Return the addresses in `token`, where a comma is either a separator or a mistyped dot."""
    token = _MISTYPED_SCHEME.sub(_repair_scheme, token)
    if _is_registrable(token):
        return [token]
    parts = token.split(",")
    if all(map(_is_registrable, parts)):
        return parts
    dotted_token = ".".join(parts)
    return [dotted_token] if _is_registrable(dotted_token) else []


def _is_registrable(text: str) -> bool:
    """Return whether `text` is an address with a known public suffix, unlike the abbreviation `Sp.zo.o`."""
    address = parse_address(text)
    return address is not None and has_known_suffix(address.host)


def _is_on_platform(text: str) -> bool:
    address = parse_address(text)
    return address is None or "/" in get_default_site(address) or get_platform_type(address) is not None


def _is_mail_provider(domain: str, providers: set[str]) -> bool:
    address = parse_address(domain)
    site = get_default_site(address) if address else domain
    is_known_provider = site in _MAIL_PROVIDER_DOMAINS or domain in _MAIL_PROVIDER_DOMAINS
    return is_known_provider or domain in providers or get_company_name(site) in _MAIL_PROVIDER_NAMES
