"""Queries for the text, elements and attributes of one HTML page."""

from collections.abc import Iterator
from functools import cache

import numpy as np

from sitestack.web.html import tag_queries, tags
from sitestack.web.html.characters import (
    END,
    ITEM_BREAK,
    SEPARATOR,
    START,
    decode_spans,
    extract_distinct_words,
)

MAX_ELEMENTS = 5_000


@cache
def _get_name_mask(*names: str) -> np.ndarray:
    return tags.build_name_mask(*names)


@cache
def _get_name_ids(*names: str) -> np.ndarray:
    return np.array([tags.NAMES.index(name) for name in names])


def _decode_utf8(data: np.ndarray) -> str:
    return str(data.data, "utf-8", "replace")


def _split_items(text: str) -> list[str]:
    """Split `text`, which has a NUL before each item."""
    return text.split("\0")[1:]


class HtmlDocument:
    """A tokenized page, built from the UTF-8 bytes `html`.

    An element is identified by the index of its start tag's row, and `elements` is an array of such indexes.
    The `find_` methods return at most `MAX_ELEMENTS` of them, in document order. Every tag name and attribute
    name must be in `tags.NAMES`.
    """

    def __init__(self, html: bytes) -> None:
        self._html = html
        self._data = np.frombuffer(html, np.uint8)
        self._tags, self._attributes = tags.tokenize_html(self._data)

    def find_by_name(self, *tag_names: str, in_svg: bool = False) -> np.ndarray:
        """Return the elements that have one of `tag_names`: inside <svg> if `in_svg`, and else outside."""
        context = tags.IN_SVG if in_svg else tags.IN_HTML
        return tag_queries.select_by_name(self._tags, _get_name_mask(*tag_names), context)[:MAX_ELEMENTS]

    def find_by_attribute(self, attribute: str, *tag_names: str) -> np.ndarray:
        """Return the elements that have `attribute` and, unless it is empty, one of `tag_names`."""
        name_mask = _get_name_mask(*(tag_names or tags.NAMES))
        attribute_id = tags.NAMES.index(attribute)
        elements = tag_queries.select_by_attribute(self._tags, self._attributes, name_mask, attribute_id)
        return elements[:MAX_ELEMENTS]

    def get_text(self) -> str:
        """Return the visible text, with one line per block. It is empty if a <frameset> precedes all text."""
        framesets = self.find_by_name("frameset")
        if len(framesets) and not self._decode_text(self._tags[: framesets[0]]):
            return ""
        return self._decode_text(self._tags[:-1])

    def get_tag_names(self, elements: np.ndarray) -> list[str]:
        """Return the tag name of each of `elements`."""
        return [tags.NAMES[name_id] for name_id in self._tags[elements, tags.NAME_ID].tolist()]

    def get_end_rows(self, links: np.ndarray) -> np.ndarray:
        """Return the index of the tag row that ends each of `links`. It exceeds every index if none does."""
        return self._tags[links, tags.END_ROW]

    def get_attribute_values(self, elements: np.ndarray, *attributes: str) -> list[str]:
        """Return the values of `attributes` for each of `elements` in turn. A missing one is empty."""
        if not len(elements):
            return []
        return _split_items(_decode_utf8(self._decode_attributes(elements, attributes)))

    def iter_attribute_values(self, elements: np.ndarray, *attributes: str) -> Iterator[tuple[str, ...]]:
        """Return an iterator with one tuple of the values of `attributes` for each of `elements`."""
        values = iter(self.get_attribute_values(elements, *attributes))
        # `zip` advances the same iterator once per attribute, like `itertools.batched`.
        return zip(*[values] * len(attributes), strict=True)

    def get_url_lines(self, elements: np.ndarray, attribute: str) -> str:
        """Return the URL in `attribute` for each of `elements`, one per line.

        Relative URLs are not resolved, which would cost more than tokenizing the page.
        """
        if not len(elements):
            return ""
        urls = _decode_utf8(self._decode_attributes(elements, (attribute,), is_url=True))
        return urls[1:].replace("\0", "\n") + "\n"

    def get_distinct_words(self, attribute: str, max_word_count: int, max_word_bytes: int) -> str:
        """Return the first `max_word_count` distinct words in the page's values of `attribute`.

        Each word is truncated to `max_word_bytes` and preceded by a NUL.
        """
        values = self._decode_attributes(self.find_by_attribute(attribute), (attribute,))
        return _decode_utf8(extract_distinct_words(values, max_word_count, max_word_bytes))

    def get_inner_texts(self, elements: np.ndarray) -> list[str]:
        """Return the visible text of each of `elements`, which are either all links or all headings."""
        return _split_items(self._decode_text(tag_queries.get_content_spans(self._tags, elements)))

    def get_title_texts(self, titles: np.ndarray) -> list[str]:
        """Return the text of each <title> element in `titles`."""
        spans = self._tags[titles]
        spans[:, END] = spans[:, tags.RAW_END]
        spans[:, SEPARATOR] = ITEM_BREAK
        return _split_items(self._decode_text(spans))

    def get_script_source(self, script: int) -> str:
        """Return the content of the element `script`, without resolving character references."""
        tag_row = self._tags[script]
        return self._html[tag_row[START] : tag_row[tags.RAW_END]].decode(errors="replace")

    def _decode_text(self, spans: np.ndarray) -> str:
        in_attribute = is_url = False
        return _decode_utf8(decode_spans(self._data, spans, in_attribute, is_url))

    def _decode_attributes(
        self, elements: np.ndarray, attributes: tuple[str, ...], is_url: bool = False
    ) -> np.ndarray:
        attribute_ids = _get_name_ids(*attributes)
        spans = tag_queries.get_attribute_spans(self._tags, self._attributes, elements, attribute_ids)
        # Numba dispatches positional arguments faster than keyword arguments.
        in_attribute = True
        return decode_spans(self._data, spans, in_attribute, is_url)
