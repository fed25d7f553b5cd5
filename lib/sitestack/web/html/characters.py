"""Numba kernels that decode spans of HTML: they resolve character references and collapse whitespace.

A span is a row of an int32 array. Any further columns are ignored.

    START, END   Byte offsets of a half-open range of the page.
    SEPARATOR    What separates the span from the preceding text: `NO_SEPARATOR`, `WORD_BREAK`, `LINE_BREAK`
                 or `ITEM_BREAK`.

An item is one string of a list that is decoded in a single call, such as the label of one link.
"""

import html
from html.entities import html5

import numpy as np

from sitestack.utils.jit import compile_kernel, inline_kernel

SPAN_COLUMN_COUNT = 3
START, END, SEPARATOR = range(SPAN_COLUMN_COUNT)
# In ascending precedence: consecutive separators collapse to their maximum.
NO_SEPARATOR, WORD_BREAK, LINE_BREAK, ITEM_BREAK = range(4)
_SEPARATOR_BYTES = np.frombuffer(b"\0 \n\0", np.uint8)

# Polynomial hash of names. With 55 bits, the multiplication cannot overflow int64.
HASH_BASE = 131
HASH_MASK = (1 << 55) - 1
_FNV_PRIME = 0x100000001B3

_AMPERSAND, _NUMBER_SIGN, _SEMICOLON, _EQUALS = b"&#;="
_NUL, _TAB, _LINE_FEED, _CARRIAGE_RETURN, _SPACE = b"\0\t\n\r "
_DIGIT_ZERO, _DIGIT_NINE, _LOWERCASE_A, _LOWERCASE_X, _LOWERCASE_Z = b"09axz"
_LOWERCASE_BIT = 0x20
_NOT_ALPHANUMERIC = 36

_REPLACEMENT_CHARACTER = 0xFFFD
_MAX_CODE_POINT = 0x10FFFF
_MIN_SURROGATE, _MAX_SURROGATE = 0xD800, 0xDFFF
_MIN_C1_CONTROL, _MAX_C1_CONTROL = 0x80, 0x9F
_MAX_WHITESPACE = 0x3000

# A UTF-8 continuation byte is 10xxxxxx.
_CONTINUATION_PREFIX = 0x80
_CONTINUATION_PREFIX_MASK = 0xC0
_CONTINUATION_PAYLOAD_MASK = 0x3F
_CONTINUATION_BITS = 6
# An invalid input byte becomes U+FFFD, which has 3 bytes.
_MAX_EXPANSION = 3

_DATA_SCHEME = np.frombuffer(b"data:", np.uint8)
_MAX_URL_BYTES = 500


def hash_name(name: str) -> int:
    """Return the hash that the kernels compute for the tag, attribute or character reference `name`."""
    name_hash = 0
    for byte in name.encode():
        name_hash = (name_hash * HASH_BASE + byte) & HASH_MASK
    return name_hash


# Rows of (name hash, first code point, second code point or 0), sorted by hash.
_NAMED_REFERENCES = np.array(
    sorted((hash_name(name), *map(ord, text.ljust(2, "\0"))) for name, text in html5.items())
)
_MAX_REFERENCE_NAME_LENGTH = max(map(len, html5))
# A numeric reference to a C1 control, such as &#150;, means the Windows-1252 character with that code.
_C1_REPLACEMENTS = np.array(
    [ord(html.unescape(f"&#{code_point};")) for code_point in range(_MIN_C1_CONTROL, _MAX_C1_CONTROL + 1)]
)
_IS_WHITESPACE = np.array([chr(code_point).isspace() for code_point in range(_MAX_WHITESPACE + 1)])
# A literal byte is copied without decoding: it is not NUL, and starts neither whitespace nor a reference.
_IS_LITERAL_BYTE = np.ones(256, bool)
_IS_LITERAL_BYTE[[chr(code_point).encode()[0] for code_point in np.flatnonzero(_IS_WHITESPACE)]] = False
_IS_LITERAL_BYTE[[_NUL, _AMPERSAND]] = False


@inline_kernel
def _get_digit_value(byte: int) -> int:
    """Return the value of `byte` as a base-36 digit, or `_NOT_ALPHANUMERIC`."""
    if _DIGIT_ZERO <= byte <= _DIGIT_NINE:
        return byte - _DIGIT_ZERO
    lowercase = byte | _LOWERCASE_BIT
    if _LOWERCASE_A <= lowercase <= _LOWERCASE_Z:
        return lowercase - _LOWERCASE_A + 10
    return _NOT_ALPHANUMERIC


@inline_kernel
def _decode_numeric_reference(data: np.ndarray, start: int, end: int) -> tuple[int, int, int]:
    """Decode the `&#` reference at `start`. The result is as for `_decode_character`."""
    is_hexadecimal = (data[start + 2] | _LOWERCASE_BIT) == _LOWERCASE_X
    base = 16 if is_hexadecimal else 10
    digits_start = start + 3 if is_hexadecimal else start + 2
    code_point = 0
    position = digits_start
    while position < end and _get_digit_value(data[position]) < base:
        code_point = min(code_point * base + _get_digit_value(data[position]), _MAX_CODE_POINT + 1)
        position += 1
    if position == digits_start:
        return _AMPERSAND, 0, start + 1
    if code_point == 0 or code_point > _MAX_CODE_POINT or _MIN_SURROGATE <= code_point <= _MAX_SURROGATE:
        code_point = _REPLACEMENT_CHARACTER
    elif _MIN_C1_CONTROL <= code_point <= _MAX_C1_CONTROL:
        code_point = _C1_REPLACEMENTS[code_point - _MIN_C1_CONTROL]
    if position < end and data[position] == _SEMICOLON:
        position += 1
    return code_point, 0, position


@inline_kernel
def _search_named_references(name_hash: int) -> int:
    """Return the first row of `_NAMED_REFERENCES` whose hash is at least `name_hash`, or the last row."""
    low = 0
    high = len(_NAMED_REFERENCES) - 1
    while low < high:
        middle = (low + high) // 2
        if _NAMED_REFERENCES[middle, 0] < name_hash:
            low = middle + 1
        else:
            high = middle
    return low


@inline_kernel
def _decode_named_reference(
    data: np.ndarray, start: int, end: int, in_attribute: bool
) -> tuple[int, int, int]:
    """Decode the longest named reference at `start`. The result is as for `_decode_character`.

    Legacy names need no semicolon, unless they are in an attribute value and precede `=`, a letter or a
    digit: in a URL, `&copy=1` is a query parameter.
    """
    longest_match = (_AMPERSAND, 0, start + 1)
    name_hash = 0
    for position in range(start + 1, min(start + 1 + _MAX_REFERENCE_NAME_LENGTH, end)):
        is_semicolon = data[position] == _SEMICOLON
        if not is_semicolon and _get_digit_value(data[position]) == _NOT_ALPHANUMERIC:
            break
        name_hash = (name_hash * HASH_BASE + data[position]) & HASH_MASK
        next_byte = data[position + 1] if position + 1 < end else _NUL
        is_parameter_name = in_attribute and (
            next_byte == _EQUALS or _get_digit_value(next_byte) != _NOT_ALPHANUMERIC
        )
        if is_semicolon or not is_parameter_name:
            row = _search_named_references(name_hash)
            if _NAMED_REFERENCES[row, 0] == name_hash:
                longest_match = (_NAMED_REFERENCES[row, 1], _NAMED_REFERENCES[row, 2], position + 1)
        if is_semicolon:
            break
    return longest_match


@inline_kernel
def _decode_character(data: np.ndarray, start: int, end: int, in_attribute: bool) -> tuple[int, int, int]:
    """Decode the character reference, or the UTF-8 sequence of up to 3 bytes, at `start`.

    Return its code point, the second code point that a few named references have (else 0), and its end
    offset. An `&` that starts no reference decodes to itself.
    """
    lead_byte = int(np.int64(data[start]))
    if lead_byte == _AMPERSAND and start + 2 < end:
        if data[start + 1] == _NUMBER_SIGN:
            return _decode_numeric_reference(data, start, end)
        return _decode_named_reference(data, start, end, in_attribute)
    if lead_byte < 0b1000_0000:  # 0xxxxxxx
        return lead_byte, 0, start + 1
    if lead_byte < 0b1110_0000:  # 110xxxxx
        code_point = lead_byte & 0b0001_1111
        sequence_end = start + 2
    else:  # 1110xxxx
        code_point = lead_byte & 0b0000_1111
        sequence_end = start + 3
    for position in range(start + 1, sequence_end):
        if position >= end or (data[position] & _CONTINUATION_PREFIX_MASK) != _CONTINUATION_PREFIX:
            return _REPLACEMENT_CHARACTER, 0, position
        code_point = (code_point << _CONTINUATION_BITS) | (data[position] & _CONTINUATION_PAYLOAD_MASK)
    return code_point, 0, sequence_end


@inline_kernel
def _write_utf8(output: np.ndarray, size: int, code_point: int) -> int:
    """Write `code_point` as UTF-8 at `output[size]`, and return the new size."""
    if code_point < 0x80:
        output[size] = code_point
        return size + 1
    if code_point < 0x800:
        lead_prefix, continuation_count = 0b1100_0000, 1
    elif code_point < 0x10000:
        lead_prefix, continuation_count = 0b1110_0000, 2
    else:
        lead_prefix, continuation_count = 0b1111_0000, 3
    for index in range(continuation_count, 0, -1):
        output[size + index] = _CONTINUATION_PREFIX | (code_point & _CONTINUATION_PAYLOAD_MASK)
        code_point >>= _CONTINUATION_BITS
    output[size] = lead_prefix | code_point
    return size + 1 + continuation_count


@inline_kernel
def _trim_url(data: np.ndarray, start: int, end: int) -> tuple[int, int]:
    """Return the range without surrounding spaces and control characters, truncated to `_MAX_URL_BYTES`.

    A `data:` URL embeds a whole file, so its range is empty.
    """
    while start < end and data[start] <= _SPACE:
        start += 1
    while start < end and data[end - 1] <= _SPACE:
        end -= 1
    max_length = min(len(_DATA_SCHEME), end - start)
    match_length = 0
    while match_length < max_length and data[start + match_length] == _DATA_SCHEME[match_length]:
        match_length += 1
    if match_length == len(_DATA_SCHEME):
        return start, start
    return start, min(end, start + _MAX_URL_BYTES)


@compile_kernel
def decode_spans(data: np.ndarray, spans: np.ndarray, in_attribute: bool, is_url: bool) -> np.ndarray:
    """Decode and concatenate the text of `spans`.

    Args:
        data: The page, as a uint8 array of UTF-8.
        spans: Non-overlapping spans of `data`, with shape (n, 3) or more columns.
        in_attribute: Whether the spans are attribute values, which affects named references.
        is_url: Whether the spans are URLs, in which whitespace is trimmed but not collapsed.

    Returns:
        A uint8 array of UTF-8, with a NUL before each item.
    """
    output = np.empty(_MAX_EXPANSION * len(data) + len(spans) + 1, np.uint8)
    size = 0
    pending_separator = NO_SEPARATOR
    for row in range(len(spans)):
        position = int(np.int64(spans[row, START]))
        end = int(np.int64(spans[row, END]))
        if is_url:
            position, end = _trim_url(data, position, end)
        pending_separator = max(pending_separator, spans[row, SEPARATOR])
        if pending_separator == ITEM_BREAK:
            output[size] = _SEPARATOR_BYTES[ITEM_BREAK]
            size += 1
            pending_separator = NO_SEPARATOR
        while position < end:
            code_point = int(np.int64(data[position]))
            second_code_point = 0
            next_position = position + 1
            is_literal = _IS_LITERAL_BYTE[code_point]
            if not is_literal:
                if code_point > _SPACE:
                    code_point, second_code_point, next_position = _decode_character(
                        data, position, end, in_attribute
                    )
                # Browsers remove tabs and line breaks from URLs.
                if code_point == _NUL or (is_url and code_point in (_TAB, _LINE_FEED, _CARRIAGE_RETURN)):
                    position = next_position
                    continue
                if code_point <= _MAX_WHITESPACE and _IS_WHITESPACE[code_point] and not is_url:
                    pending_separator = max(pending_separator, WORD_BREAK)
                    position = next_position
                    continue
            # No separator is written at the start of the output or of an item.
            if pending_separator != NO_SEPARATOR and size > 0 and output[size - 1] != _NUL:
                output[size] = _SEPARATOR_BYTES[pending_separator]
                size += 1
            pending_separator = NO_SEPARATOR
            if is_literal:
                while position < end and _IS_LITERAL_BYTE[data[position]]:
                    output[size] = data[position]
                    size += 1
                    position += 1
            else:
                size = _write_utf8(output, size, code_point)
                if second_code_point:
                    size = _write_utf8(output, size, second_code_point)
                position = next_position
    return output[:size]


@compile_kernel
def extract_distinct_words(text: np.ndarray, max_word_count: int, max_word_bytes: int) -> np.ndarray:
    """Return the first `max_word_count` distinct words of `text`, as uint8 with a NUL before each word.

    `text` is a result of `decode_spans`, in which spaces and NULs separate words. Words are truncated to
    `max_word_bytes`, and compared by their 64-bit hashes alone.
    """
    output = np.empty(len(text) + 1, np.uint8)
    # A hash set with open addressing and linear probing. It is at most half full, and 0 is an empty slot.
    hash_table = np.zeros(2 * max_word_count + 1, np.int64)
    size = word_count = position = 0
    while position < len(text) and word_count < max_word_count:
        # Copy the word to the end of `output`. It is overwritten later unless `size` advances.
        output[size] = _NUL
        word_end = size + 1
        word_hash = 1
        while position < len(text) and text[position] and text[position] != _SPACE:
            if word_end - size <= max_word_bytes:
                output[word_end] = text[position]
                word_end += 1
                word_hash = (word_hash * _FNV_PRIME) ^ text[position]
            position += 1
        position += 1
        slot = word_hash % len(hash_table)
        while hash_table[slot] and hash_table[slot] != word_hash:
            slot = (slot + 1) % len(hash_table)
        if word_end > size + 1 and not hash_table[slot]:
            hash_table[slot] = word_hash
            size = word_end
            word_count += 1
    return output[:size]
