"""Extracts all the fields of a page that views use, tokenizing it once."""

import re
from typing import Any

import numpy as np
import pycld2
from xxhash import xxh3_64_intdigest

from sitestack.utils.lines import join_lines, split_lines
from sitestack.web.html.document import HtmlDocument
from sitestack.web.html.markup import extract_markup_terms
from sitestack.web.html.page_types import classify_page
from sitestack.web.text_rows import is_text_row
from sitestack.web.urls import resolve_urls

_REFRESH_CONTENT = re.compile(r"""[\d.\s]*[;,]\s*(?:url\s*=\s*)?['"]?(?P<url>[^'"]+)""", re.IGNORECASE)
_FULL_HEIGHT_STYLE = re.compile(r"height\s*:\s*100(%|vh)", re.IGNORECASE)
# CLD2, the language detector, rejects control characters and noncharacters.
_CLD2_INVALID_CHARACTER = re.compile(r"[^ -~\xa0-\ud7ff\ue000-\ufdcf\ufdf0-\ufffd]")
_LANGUAGE_SAMPLE_LENGTH = 1000
_MAX_LANGUAGE_CODE_LENGTH = 8
_MAX_ICON_NAME_LENGTH = 100

Page = dict[str, Any]


def extract_html_page(html: bytes, url: str = "") -> Page:
    """Return the fields of the page at `url`, keyed by column name. `html` is UTF-8, and may be invalid."""
    document = HtmlDocument(html)
    headings = document.find_by_name("h1", "h2", "h3")
    links = document.find_by_attribute("href", "a", "area")
    images = document.find_by_name("img")
    image_alts = document.get_attribute_values(images, "alt")
    frames = document.find_by_attribute("src", "frame", "iframe")
    frame_urls = _get_urls(document, frames, "src")
    page: Page = {
        "base_url": _get_base_url(document, url),
        "title": "".join(document.get_title_texts(document.find_by_name("title")[:1])),
        "text": document.get_text(),
        "headings": join_lines(filter(None, document.get_inner_texts(headings))),
        "link_labels": join_lines(_extract_link_labels(document, links, images, image_alts)),
        "link_urls": document.get_url_lines(links, "href"),
        "image_alts": join_lines(image_alts),
        "image_urls": join_lines(_extract_image_urls(document, images)),
        "frame_urls": list(filter(None, frame_urls)),
        "markup": extract_markup_terms(document),
        "icons": join_lines(_extract_icon_names(document)),
        **_extract_meta_fields(document),
    }
    full_window_frame_urls = _select_full_window_urls(document, frames, frame_urls)
    page["role"], page["leads_to"] = classify_page(page, url, full_window_frame_urls)
    root = document.find_by_attribute("lang", "html")[:1]
    _add_language_and_digest(page, declared_language="".join(document.get_attribute_values(root, "lang")))
    return page


def extract_text_page(text: str, title: str = "", description: str = "", url: str = "") -> Page:
    """Return the fields of the page at `url`, of which only `text`, `title` and `description` are known."""
    page: Page = {"title": title, "description": description, "text": text.strip()}
    if is_text_row(url.rstrip("/")):
        # In a table of plain texts, a row such as "Not found" is data and not an error page.
        page["role"], page["leads_to"] = None, []
    else:
        page["role"], page["leads_to"] = classify_page(page, url, [])
    _add_language_and_digest(page, declared_language="")
    return page


def _get_urls(document: HtmlDocument, elements: np.ndarray, attribute: str) -> list[str]:
    return split_lines(document.get_url_lines(elements, attribute))


def _get_base_url(document: HtmlDocument, url: str) -> str:
    base = document.find_by_attribute("href", "base")[:1]
    base_urls = resolve_urls(url, _get_urls(document, base, "href"))
    return base_urls[0] if base_urls else url


def _extract_image_urls(document: HtmlDocument, images: np.ndarray) -> list[str]:
    urls = _get_urls(document, images, "src")
    lazy_load_urls = _get_urls(document, images, "data-src")
    return [url or lazy_load_url for url, lazy_load_url in zip(urls, lazy_load_urls, strict=True)]


def _extract_link_labels(
    document: HtmlDocument, links: np.ndarray, images: np.ndarray, image_alts: list[str]
) -> list[str]:
    """Return each link's text, or else its first non-empty label attribute or nested image `alt`."""
    labels = document.get_inner_texts(links)
    unlabeled_indexes = [index for index, label in enumerate(labels) if not label]
    if not unlabeled_indexes:
        return labels
    unlabeled_links = links[unlabeled_indexes]
    label_attributes = document.iter_attribute_values(unlabeled_links, "aria-label", "title", "alt")
    image_starts = images.searchsorted(unlabeled_links).tolist()
    image_ends = images.searchsorted(document.get_end_rows(unlabeled_links)).tolist()
    for index, attribute_values, start, end in zip(
        unlabeled_indexes, label_attributes, image_starts, image_ends, strict=True
    ):
        candidates = [*attribute_values, *image_alts[start:end]]
        labels[index] = next(filter(None, candidates), "")
    return labels


def _extract_icon_names(document: HtmlDocument) -> list[str]:
    """Return the distinct names of inline SVG images, which many shops use for payment card logos."""
    titles = document.get_title_texts(document.find_by_name("title", in_svg=True))
    hrefs = document.get_attribute_values(document.find_by_name("use", in_svg=True), "href", "xlink:href")
    names = (
        identifier.rpartition("#")[2][:_MAX_ICON_NAME_LENGTH].strip()
        for identifier in dict.fromkeys(titles + hrefs)
    )
    return list(dict.fromkeys(filter(None, names)))


def _extract_meta_fields(document: HtmlDocument) -> Page:
    meta_tags = document.find_by_attribute("content", "meta")
    attribute_values = document.iter_attribute_values(meta_tags, "name", "property", "http-equiv", "content")
    content_by_name: dict[str, str] = {}
    for name, property_name, header_name, content in attribute_values:
        content_by_name.setdefault((name or property_name or header_name).lower(), content)
    description = content_by_name.get("description") or content_by_name.get("og:description", "")
    keywords = content_by_name.get("keywords", "")
    refresh_match = _REFRESH_CONTENT.match(content_by_name.get("refresh", ""))
    return {
        "description": "\n".join(filter(None, (description, keywords))),
        "refresh_url": refresh_match["url"].strip() if refresh_match else None,
    }


def _select_full_window_urls(document: HtmlDocument, frames: np.ndarray, frame_urls: list[str]) -> list[str]:
    """Return the URLs of each <frame> and full-height <iframe>, which excludes maps, videos and trackers."""
    tag_names = document.get_tag_names(frames)
    attribute_values = document.iter_attribute_values(frames, "height", "style")
    return [
        url
        for url, tag_name, (height, style) in zip(frame_urls, tag_names, attribute_values, strict=True)
        if tag_name == "frame" or _FULL_HEIGHT_STYLE.search(f"height:{height};{style}")
    ]


def _add_language_and_digest(page: Page, declared_language: str) -> None:
    content = f"{page['title']}\n{page['description']}\n{page['text']}"
    page["language"] = _detect_language(content, declared_language)
    # The offset maps the unsigned hash to the range of int64.
    page["digest"] = xxh3_64_intdigest(content.encode()) - 2**63


def _detect_language(text: str, declared_language: str) -> str | None:
    """Return the primary language subtag of `text`.

    `declared_language` is only a fallback, because templates often declare English regardless of the text.
    """
    sample = _CLD2_INVALID_CHARACTER.sub(" ", text[:_LANGUAGE_SAMPLE_LENGTH])
    is_reliable, _, candidates = pycld2.detect(sample, isPlainText=True)
    language_tag = candidates[0][1] if is_reliable else declared_language
    primary_subtag = re.split("[-_]", language_tag.strip().lower())[0]
    return primary_subtag[:_MAX_LANGUAGE_CODE_LENGTH] or None
