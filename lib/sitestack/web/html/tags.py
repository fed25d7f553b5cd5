"""Numba kernels that tokenize HTML in one pass, following the tokenization rules of the HTML standard.

No tree is built: it would cost more than all the extraction that follows, and tree construction takes time
quadratic in the nesting depth. `tokenize_html` returns two int32 arrays instead.

A tag row describes one start tag, end tag or comment, and the text between it and the next tag:

    START, END, SEPARATOR   Span of that text (see `characters`). It is empty if the text is not visible.
    NAME_ID                 Index of the tag name in `NAMES`.
    CONTEXT                 `IN_HTML`, `IN_SVG` or `NO_CONTEXT`.
    RAW_END                 End offset of that text, whether or not it is visible.
    FIRST_ATTRIBUTE         Index of the tag's first attribute row. The next tag row holds the end index.
    END_ROW                 For a link or heading, index of the tag row that ends the element, or
                            `_UNCLOSED`. For any other tag, the row's own index.

An attribute row describes one attribute whose name is in `NAMES`:

    START, END, SEPARATOR   Span of the value, without quotes. The separator is always `ITEM_BREAK`.
    NAME_ID                 Index of the attribute name in `NAMES`.
"""

import numpy as np

from sitestack.utils.jit import compile_kernel, inline_kernel
from sitestack.web.html.characters import (
    END,
    HASH_BASE,
    HASH_MASK,
    ITEM_BREAK,
    LINE_BREAK,
    NO_SEPARATOR,
    SEPARATOR,
    SPAN_COLUMN_COUNT,
    START,
    WORD_BREAK,
    hash_name,
)

_INLINE_ELEMENTS = (
    "a abbr b bdi big cite code del em font i ins mark nobr s small span strong sub sup tt u wbr".split()
)
# The content of a raw text element is text up to its end tag, even if it looks like markup.
_RAW_TEXT_ELEMENTS = "script style title textarea iframe noembed noframes".split()
_HEADING_ELEMENTS = "h1 h2 h3 h4 h5 h6".split()
# In a browser, these start tags close any open <svg> element.
_SVG_BREAKOUT_ELEMENTS = [*_HEADING_ELEMENTS, *"b br div img li p span table ul".split()]
_OTHER_ELEMENTS = "area base form frame frameset html input meta select svg template use".split()
_ATTRIBUTE_NAMES = """action alt aria-label class content data-src height href http-equiv itemtype lang name
    property src type xlink:href""".split()
_KNOWN_NAMES = (
    _INLINE_ELEMENTS + _RAW_TEXT_ELEMENTS + _SVG_BREAKOUT_ELEMENTS + _OTHER_ELEMENTS + _ATTRIBUTE_NAMES
)

# Tag and attribute names, indexed by name ID. The first two stand for a comment and for any unknown name.
NAMES = ["", "?", *dict.fromkeys(_KNOWN_NAMES)]
_COMMENT_ID, _UNKNOWN_ID = range(2)
_ANCHOR_ID = NAMES.index("a")
_SCRIPT_ID = NAMES.index("script")
_SVG_ID = NAMES.index("svg")
_TEMPLATE_ID = NAMES.index("template")
_TEXTAREA_ID = NAMES.index("textarea")

# The columns that follow the span in a tag row. An attribute row has only the first.
NAME_ID, CONTEXT, RAW_END, FIRST_ATTRIBUTE, END_ROW = range(SPAN_COLUMN_COUNT, SPAN_COLUMN_COUNT + 5)
# The context of a start tag. End tags, comments and the contents of a <template> have `NO_CONTEXT`.
NO_CONTEXT, IN_HTML, IN_SVG = range(3)
_UNCLOSED = 2**31 - 1
# Row 0 is the start of the document, so it is never a link or heading.
_NO_ROW = 0

# These bound the row counts: `<a>` is a shortest tag, and ` a` a shortest attribute.
_MIN_TAG_BYTES = 3
_MIN_ATTRIBUTE_BYTES = 2
_MAX_NAME_TABLE_SIZE = 1 << 16

_LESS_THAN, _GREATER_THAN, _SLASH, _EQUALS = b"<>/="
_EXCLAMATION_MARK, _QUESTION_MARK, _HYPHEN, _DOUBLE_QUOTE, _SINGLE_QUOTE = b"!?-\"'"
_SPACE, _TAB, _CARRIAGE_RETURN, _LOWERCASE_A, _LOWERCASE_Z = b" \t\raz"
_LOWERCASE_BIT = 0x20
_END_OF_INPUT = -1
_COMMENT_OPEN_LENGTH = len("<!--")


def build_name_mask(*names: str) -> np.ndarray:
    """Return a boolean array, indexed by name ID, that is true for each of `names`."""
    assert set(names) <= set(NAMES)
    return np.isin(NAMES, names)


def _build_name_table() -> np.ndarray:
    """Return the smallest collision-free hash table of `NAMES`. Row `hash % size` is `(hash, name ID)`."""
    hashes = [hash_name(name) for name in NAMES]
    size = next(
        size
        for size in range(len(NAMES), _MAX_NAME_TABLE_SIZE)
        if len({name_hash % size for name_hash in hashes}) == len(NAMES)
    )
    table = np.zeros((size, 2), np.int64)
    for name_id, name_hash in enumerate(hashes):
        table[name_hash % size] = name_hash, name_id
    return table


_NAME_TABLE = _build_name_table()
_NAME_TABLE_SIZE = len(_NAME_TABLE)
_IS_RAW_TEXT = build_name_mask(*_RAW_TEXT_ELEMENTS)
_IS_HEADING = build_name_mask(*_HEADING_ELEMENTS)
_IS_SVG_BREAKOUT = build_name_mask(*_SVG_BREAKOUT_ELEMENTS)
_IS_BLOCK = ~build_name_mask(NAMES[_COMMENT_ID], *_INLINE_ELEMENTS, *_RAW_TEXT_ELEMENTS, "svg", "template")
_IS_BLOCK[_TEXTAREA_ID] = True


@inline_kernel
def _get_byte(data: np.ndarray, position: int) -> int:
    return data[position] if position < len(data) else _END_OF_INPUT


@inline_kernel
def _is_whitespace(byte: int) -> bool:
    return byte == _SPACE or _TAB <= byte <= _CARRIAGE_RETURN


@inline_kernel
def _is_ascii_letter(byte: int) -> bool:
    return _LOWERCASE_A <= (byte | _LOWERCASE_BIT) <= _LOWERCASE_Z


@inline_kernel
def _is_double_hyphen(data: np.ndarray, position: int) -> bool:
    return _get_byte(data, position) == _HYPHEN and _get_byte(data, position + 1) == _HYPHEN


@inline_kernel
def _is_comment_open(data: np.ndarray, position: int) -> bool:
    """Return whether the `<` at `position` starts `<!--`."""
    return data[position + 1] == _EXCLAMATION_MARK and _is_double_hyphen(data, position + 2)


@inline_kernel
def _find_byte(data: np.ndarray, byte: int, start: int) -> int:
    """Return the offset of the first `byte` at or after `start`, or `len(data)`."""
    # With an unsigned index, Numba omits the wraparound of negative indexes.
    for position in range(np.uint64(start), np.uint64(len(data))):
        if data[position] == byte:
            return int(np.int64(position))
    return len(data)


@inline_kernel
def _skip_whitespace(data: np.ndarray, position: int) -> int:
    while _is_whitespace(_get_byte(data, position)):
        position += 1
    return position


@inline_kernel
def _read_name(data: np.ndarray, start: int, delimiter: int) -> tuple[int, int]:
    """Return the ID and end offset of the case-insensitive name at `start`.

    The name has at least one byte, and ends at whitespace, a control character, `>`, `/` or `delimiter`.
    """
    name_hash = 0
    end = start
    while end < len(data):
        byte = data[end]
        if end > start and (byte <= _SPACE or byte == _GREATER_THAN or byte == _SLASH or byte == delimiter):  # noqa: SIM109
            break
        name_hash = (name_hash * HASH_BASE + (byte | _LOWERCASE_BIT)) & HASH_MASK
        end += 1
    slot = name_hash % _NAME_TABLE_SIZE
    name_id = _NAME_TABLE[slot, 1] if _NAME_TABLE[slot, 0] == name_hash else _UNKNOWN_ID
    return name_id, end


@inline_kernel
def _find_comment_end(data: np.ndarray, start: int) -> int:
    """Return the offset of the `>` that ends the comment at `start`, or `len(data)`.

    `<!--` ends at `-->` or `--!>`. A doctype or a bogus comment, such as `<?php`, ends at the first `>`.
    """
    end = _find_byte(data, _GREATER_THAN, start)
    if _is_comment_open(data, start):
        while end < len(data) and not _is_double_hyphen(data, end - 2):
            # The hyphens of `--!>` must not overlap those of `<!--`.
            is_after_open = end - 3 >= start + _COMMENT_OPEN_LENGTH
            if data[end - 1] == _EXCLAMATION_MARK and is_after_open and _is_double_hyphen(data, end - 3):
                break
            end = _find_byte(data, _GREATER_THAN, end + 1)
    return end


@inline_kernel
def _find_raw_text_end(data: np.ndarray, name_id: int, start: int) -> int:
    """Return the offset of the end tag of the raw text element `name_id`, or `len(data)`.

    In a script, `<!--` enters the standard's "escaped" state and a following `<script` its "double escaped"
    state, in which `</script>` does not end the element. `-->` leaves both states.
    """
    is_escaped = is_double_escaped = False
    position = _find_byte(data, _LESS_THAN, start)
    while position + 2 < len(data):
        next_position = _find_byte(data, _LESS_THAN, position + 1)
        if data[position + 1] == _SLASH and _read_name(data, position + 2, _LESS_THAN)[0] == name_id:
            if not is_double_escaped:
                return position
            is_double_escaped = False
        elif is_escaped:
            is_double_escaped = is_double_escaped or _read_name(data, position + 1, _LESS_THAN)[0] == name_id
        else:
            is_escaped = name_id == _SCRIPT_ID and _is_comment_open(data, position)
        if is_escaped:
            for offset in range(position + 2, next_position):
                if data[offset] == _GREATER_THAN and _is_double_hyphen(data, offset - 2):
                    is_escaped = is_double_escaped = False
        position = next_position
    return len(data)


@inline_kernel
def _read_attribute_value(data: np.ndarray, start: int) -> tuple[int, int, int]:
    """Return the start and end of the value at `start`, without quotes, and the offset that follows it."""
    first_byte = _get_byte(data, start)
    if first_byte == _DOUBLE_QUOTE or first_byte == _SINGLE_QUOTE:  # noqa: SIM109
        end = _find_byte(data, data[start], start + 1)
        return start + 1, end, end + 1
    end = start
    while end < len(data) and data[end] != _GREATER_THAN and not _is_whitespace(data[end]):
        end += 1
    return start, end, end


@inline_kernel
def _read_attributes(
    data: np.ndarray, position: int, attributes: np.ndarray, attribute_count: int
) -> tuple[int, int, bool]:
    """Append a row to `attributes` for each known attribute from `position` to the end of the tag.

    Return the offset of the tag's `>`, the new `attribute_count`, and whether the tag is self-closing.
    """
    is_self_closing = False
    while position < len(data) and data[position] != _GREATER_THAN:
        is_self_closing = data[position] == _SLASH
        if is_self_closing or _is_whitespace(data[position]):
            position += 1
            continue
        name_id, position = _read_name(data, position, _EQUALS)
        position = _skip_whitespace(data, position)
        value_start = value_end = position
        if _get_byte(data, position) == _EQUALS:
            position = _skip_whitespace(data, position + 1)
            value_start, value_end, position = _read_attribute_value(data, position)
        if name_id != _UNKNOWN_ID:
            attributes[attribute_count, START] = value_start
            attributes[attribute_count, END] = value_end
            attributes[attribute_count, SEPARATOR] = ITEM_BREAK
            attributes[attribute_count, NAME_ID] = name_id
            attribute_count += 1
    return position, attribute_count, is_self_closing


@inline_kernel
def _find_next_tag(data: np.ndarray, start: int) -> int:
    """Return the offset of the next `<` that starts a tag or comment, or `len(data)`."""
    position = _find_byte(data, _LESS_THAN, start)
    while position + 1 < len(data):
        byte = data[position + 1]
        if _is_ascii_letter(byte) or byte == _SLASH or byte == _EXCLAMATION_MARK or byte == _QUESTION_MARK:  # noqa: SIM109
            return position
        position = _find_byte(data, _LESS_THAN, position + 1)
    return len(data)


@inline_kernel
def _update_depth(depth: int, is_end_tag: bool, is_self_closing: bool) -> int:
    """Return an element's nesting depth after one of its tags."""
    if is_end_tag:
        return max(depth - 1, 0)
    return depth if is_self_closing else depth + 1


@inline_kernel
def _update_open_element(
    tags: np.ndarray, open_row: int, row: int, is_same_type: bool, is_end_tag: bool, is_block: bool
) -> int:
    """Set `END_ROW` of the link or heading at `open_row` if the tag at `row` ends it.

    The element ends at its end tag. If that is missing, it ends at the first end tag of a block or the next
    start tag of the same type (link or heading). Return the row of the element that is open after the tag.
    """
    if open_row != _NO_ROW:
        is_explicit_end = is_same_type and is_end_tag
        is_implied_end = is_same_type or (is_block and is_end_tag)
        if is_explicit_end or (is_implied_end and tags[open_row, END_ROW] == _UNCLOSED):
            tags[open_row, END_ROW] = row
    if not is_same_type:
        return open_row
    return _NO_ROW if is_end_tag else row


@compile_kernel
def tokenize_html(data: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the tag rows and attribute rows of `data`, a uint8 array of UTF-8 HTML.

    The first tag row stands for the start of the document and holds the text before any tag. The last is a
    sentinel in which only `FIRST_ATTRIBUTE` is set. A tag that is truncated by the end of `data` is dropped.
    """
    tags = np.empty((len(data) // _MIN_TAG_BYTES + 3, END_ROW + 1), np.int32)
    attributes = np.empty((len(data) // _MIN_ATTRIBUTE_BYTES + 1, NAME_ID + 1), np.int32)
    row = attribute_count = first_attribute = position = 0
    svg_depth = template_depth = 0
    open_link_row = open_heading_row = _NO_ROW
    name_id = _COMMENT_ID
    is_end_tag = is_self_closing = False
    while True:
        # The current tag has been read, and `position` is the offset that follows it.
        is_start_tag = not is_end_tag
        if is_start_tag and _IS_SVG_BREAKOUT[name_id]:
            svg_depth = 0
        if template_depth:
            context = NO_CONTEXT
        elif svg_depth:
            context = IN_SVG
        else:
            context = IN_HTML
        if name_id == _SVG_ID:
            svg_depth = _update_depth(svg_depth, is_end_tag, is_self_closing)
        elif name_id == _TEMPLATE_ID:
            template_depth = _update_depth(template_depth, is_end_tag, is_self_closing)

        # A browser reads the rest of the page as the content of <title/>. In XHTML and SVG it is empty.
        is_raw_text = is_start_tag and _IS_RAW_TEXT[name_id] and not is_self_closing
        if is_raw_text:
            text_end = _find_raw_text_end(data, name_id, position)
        else:
            text_end = _find_next_tag(data, position)
        is_hidden = svg_depth > 0 or template_depth > 0 or (is_raw_text and name_id != _TEXTAREA_ID)
        is_link_or_heading = context == IN_HTML and (name_id == _ANCHOR_ID or _IS_HEADING[name_id])
        is_block = context == IN_HTML and _IS_BLOCK[name_id]
        if is_block:
            separator = LINE_BREAK
        elif name_id == _SVG_ID or (name_id == _ANCHOR_ID and is_end_tag and text_end == position):
            # Menus often consist of adjacent links that only CSS separates.
            separator = WORD_BREAK
        else:
            separator = NO_SEPARATOR

        tags[row, START] = position
        tags[row, END] = position if is_hidden else text_end
        tags[row, SEPARATOR] = separator
        tags[row, NAME_ID] = name_id
        tags[row, CONTEXT] = context if is_start_tag else NO_CONTEXT
        tags[row, RAW_END] = text_end
        tags[row, FIRST_ATTRIBUTE] = first_attribute
        tags[row, END_ROW] = _UNCLOSED if is_link_or_heading else row
        if context == IN_HTML:
            open_link_row = _update_open_element(
                tags, open_link_row, row, name_id == _ANCHOR_ID, is_end_tag, is_block
            )
            open_heading_row = _update_open_element(
                tags, open_heading_row, row, _IS_HEADING[name_id], is_end_tag, is_block
            )
        row += 1
        if text_end >= len(data):
            break

        # Read the next tag, whose `<` is at `text_end`.
        first_attribute = attribute_count
        is_end_tag = data[text_end + 1] == _SLASH
        name_start = text_end + 2 if is_end_tag else text_end + 1
        if _is_ascii_letter(_get_byte(data, name_start)):
            name_id, position = _read_name(data, name_start, _GREATER_THAN)
            position, attribute_count, is_self_closing = _read_attributes(
                data, position, attributes, attribute_count
            )
        else:
            name_id = _COMMENT_ID
            position = _find_comment_end(data, text_end)
            is_end_tag = True  # Like an end tag, a comment opens no element.
        if position >= len(data):
            attribute_count = first_attribute
            break
        position += 1
    tags[row, FIRST_ATTRIBUTE] = attribute_count
    return tags[: row + 1], attributes[:attribute_count]
