"""Numba kernels that query the tag rows and attribute rows of a page. `tags` documents their layout."""

import numpy as np

from sitestack.utils.jit import compile_kernel, inline_kernel
from sitestack.web.html.characters import END, ITEM_BREAK, SEPARATOR, SPAN_COLUMN_COUNT, START, WORD_BREAK
from sitestack.web.html.tags import CONTEXT, END_ROW, FIRST_ATTRIBUTE, NAME_ID, NO_CONTEXT

_NO_ATTRIBUTE = -1


@inline_kernel
def _find_attribute(tags: np.ndarray, attributes: np.ndarray, row: int, name_id: int) -> int:
    """Return the index of the first attribute row of tag `row` that has `name_id`, or `_NO_ATTRIBUTE`."""
    for attribute_row in range(tags[row, FIRST_ATTRIBUTE], tags[row + 1, FIRST_ATTRIBUTE]):
        if attributes[attribute_row, NAME_ID] == name_id:
            return attribute_row
    return _NO_ATTRIBUTE


@compile_kernel
def select_by_name(tags: np.ndarray, name_mask: np.ndarray, context: int) -> np.ndarray:
    """Return the row indexes of the start tags in `context` whose name ID is true in `name_mask`."""
    rows = np.empty(len(tags), np.int32)
    row_count = 0
    for row in range(len(tags) - 1):
        if name_mask[tags[row, NAME_ID]] and tags[row, CONTEXT] == context:
            rows[row_count] = row
            row_count += 1
    return rows[:row_count]


@compile_kernel
def select_by_attribute(
    tags: np.ndarray, attributes: np.ndarray, name_mask: np.ndarray, attribute_id: int
) -> np.ndarray:
    """Return the row indexes of the HTML and SVG start tags in `name_mask` that have `attribute_id`."""
    rows = np.empty(len(tags), np.int32)
    row_count = 0
    for row in range(len(tags) - 1):
        is_candidate = name_mask[tags[row, NAME_ID]] and tags[row, CONTEXT] != NO_CONTEXT
        if is_candidate and _find_attribute(tags, attributes, row, attribute_id) != _NO_ATTRIBUTE:
            rows[row_count] = row
            row_count += 1
    return rows[:row_count]


@compile_kernel
def get_attribute_spans(
    tags: np.ndarray, attributes: np.ndarray, rows: np.ndarray, attribute_ids: np.ndarray
) -> np.ndarray:
    """Return the value span of each of `attribute_ids` for each tag in `rows`, in row-major order.

    The result has shape (len(rows) * len(attribute_ids), 3), and each span is one item. A missing attribute
    has an empty span. If an attribute is repeated, its first value is used.
    """
    spans = np.zeros((len(rows) * len(attribute_ids), SPAN_COLUMN_COUNT), np.int32)
    span_count = 0
    for row in rows:
        for attribute_id in attribute_ids:
            spans[span_count, SEPARATOR] = ITEM_BREAK
            attribute_row = _find_attribute(tags, attributes, row, attribute_id)
            if attribute_row != _NO_ATTRIBUTE:
                spans[span_count, START] = attributes[attribute_row, START]
                spans[span_count, END] = attributes[attribute_row, END]
            span_count += 1
    return spans


@compile_kernel
def get_content_spans(tags: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Return the text spans, with shape (n, 3), of the elements at `rows`: all links, or all headings.

    The spans of each element form one item, in which line breaks are reduced to word breaks.
    """
    spans = np.zeros((len(tags) + len(rows), SPAN_COLUMN_COUNT), np.int32)
    span_count = 0
    for row in rows:
        spans[span_count, SEPARATOR] = ITEM_BREAK
        span_count += 1
        for inner_row in range(row, min(tags[row, END_ROW], len(tags) - 1)):
            spans[span_count, START] = tags[inner_row, START]
            spans[span_count, END] = tags[inner_row, END]
            spans[span_count, SEPARATOR] = min(tags[inner_row, SEPARATOR], WORD_BREAK)
            span_count += 1
    return spans[:span_count]
