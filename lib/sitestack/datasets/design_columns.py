"""Parses sampling weights, and detects weights and strata under names that are not the default ones."""

import re
import unicodedata
from collections.abc import Sequence

import numpy as np

from sitestack.errors import InputError
from sitestack.io.cells import NumberText
from sitestack.io.string_table import StringTable

_WEIGHT_NAME = re.compile(
    r"weig?ht|w(ei?)?gh?t|wt\b|gewicht|hochrech|ponder|pondér|poids|\bpes[oi]|\bwag[ai]\b|\bv[aá]ha\b|vikt|vekt|vægt"
    r"|paino|weging|grossing|raising|expansion|elevaci|\b(p?w|wg|dw|hrf|coef\w*|factor|faktor)\b"
)
_STRATUM_NAME = re.compile(r"\b(e?strat(um|a|o|os|e|es|i)?|schicht\w*|warstw\w+)(id)?\b")
# Sampling weights sum to about the population size, less non-response. These are bounds on the ratio.
_WEIGHT_SUM_RANGE = 0.8, 1.05
_MIN_ROWS_FOR_SUM = 30
_DECIMAL_MARKS = {"point": ".", ".": ".", "comma": ",", ",": ","}
_THOUSANDS_SEPARATORS = {".": ",", ",": "."}  # by decimal mark
_NUMERIC_CELL = re.compile(r"[\d\s.,'eE+-]+")
_UNSIGNED_NUMBER = re.compile(r"\+?\d*[.,]?\d+([eE][+-]?\d{1,2})?")
_THREE_DIGIT_GROUP = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")


def _split_column_name(name: str) -> str:
    """Split `name` into lower-case words: `finalWgt_2` becomes `final wgt`."""
    return re.sub(r"[\W\d_]+|(?<=[a-z])(?=[A-Z])", " ", name).casefold()


def find_stratum_columns(table: StringTable) -> list[str]:
    """Return the columns of `table` whose names suggest strata."""
    return [name for name in table.columns if _STRATUM_NAME.search(_split_column_name(name))]


def find_weight_columns(table: StringTable, row_indexes: Sequence[int], population_size: int) -> list[str]:
    """Return the columns whose values at the sampled `row_indexes` could be unequal sampling weights.

    A column qualifies by its name, or by summing to `population_size` unless that is 0.
    """
    candidates = []
    for name, cells in table.columns.items():
        sampled_cells = [cells[index] for index in row_indexes]
        if len(set(sampled_cells)) < 2:
            continue
        if _WEIGHT_NAME.search(_split_column_name(name)):
            numeric_count = sum(bool(_NUMERIC_CELL.fullmatch(cell)) for cell in sampled_cells)
            is_candidate = 2 * numeric_count > len(sampled_cells)
        else:
            is_candidate = population_size > 0 and _has_population_sum(sampled_cells, population_size)
        if is_candidate:
            candidates.append(name)
    return candidates


def _has_population_sum(cells: Sequence[str], population_size: int) -> bool:
    """Return whether `cells` sum to about `population_size`, excluding size classes and ids."""
    try:
        values = parse_weights(cells, "")
    except InputError:
        return False
    min_ratio, max_ratio = _WEIGHT_SUM_RANGE
    # Small integers and unique integers can reach the sum by chance.
    are_codes = (values == values.round()).all() and (values.max() < 10 or len(set(cells)) == len(cells))
    return bool(
        len(cells) >= _MIN_ROWS_FOR_SUM
        and not are_codes
        and min_ratio <= values.sum() / population_size <= max_ratio
    )


def _infer_decimal_mark(texts: Sequence[str], location: str) -> str:
    """Infer the decimal mark of a column. Values such as `1.250` and `1,250` are ambiguous."""
    marked_texts = [text for text in texts if re.search("[.,]", text)]
    for text in marked_texts:
        if not _THREE_DIGIT_GROUP.fullmatch(text):
            last_mark = re.findall("[.,]", text)[-1]
            is_repeated = text.count(last_mark) > 1
            return _THOUSANDS_SEPARATORS[last_mark] if is_repeated else last_mark
    marks = {text[-4] for text in marked_texts}
    # Weights are rescaled, so if all have the same ambiguous mark, it does not affect the estimate.
    if not marked_texts or (len(marked_texts) == len(texts) and len(marks) == 1):
        return min(marks, default=".")
    example = marked_texts[0]
    raise InputError(
        f"{location} has {example}, which could be {re.sub('[.,]', '', example)} or "
        f"{float(example.replace(',', '.')):g}: the mark may separate decimals or thousands. "
        "Specify `design.decimal='point'` or `design.decimal='comma'`."
    )


def _parse_weight(text: str, decimal_mark: str) -> float | None:
    """Return `text` as a number, or None if it is not an unsigned number."""
    separator = _THOUSANDS_SEPARATORS[decimal_mark]
    if re.fullmatch(rf"[1-9]\d{{0,2}}([{separator}]\d{{3}})+([{decimal_mark}]\d+)?", text):
        text = text.replace(separator, "")
    return float(text.replace(",", ".")) if _UNSIGNED_NUMBER.fullmatch(text) else None


def parse_weights(cells: Sequence[str], location: str, decimal: str | None = None) -> np.ndarray:
    """Parse sampling weights, which may have thousands separators.

    Args:
        cells: The weights as text.
        location: A description of the column, for error messages.
        decimal: The decimal mark, "point" or "comma". None infers it from `cells`.

    Returns:
        The weights, of shape (len(cells),).

    Raises:
        InputError: A cell is not a positive number, or the decimal mark is invalid or ambiguous.
    """
    if decimal is not None and decimal not in _DECIMAL_MARKS:
        raise InputError(f"`design.decimal` takes point or comma, not '{decimal}'.")
    texts = [re.sub(r"[\s'’]", "", unicodedata.normalize("NFKC", cell)) for cell in cells]
    if decimal is None:
        # A cell stored as a number is unambiguous, and is no evidence for the mark of the text cells.
        locale_texts = [
            "1" if isinstance(cell, NumberText) else text for text, cell in zip(texts, cells, strict=True)
        ]
        decimal_mark = _infer_decimal_mark(locale_texts, location)
    else:
        decimal_mark = _DECIMAL_MARKS[decimal]
    weights = []
    for text, cell in zip(texts, cells, strict=True):
        weight = _parse_weight(text, "." if isinstance(cell, NumberText) else decimal_mark)
        if not weight:
            raise InputError(f"{location} must give each labeled unit a number above 0, and it has '{cell}'.")
        weights.append(weight)
    return np.array(weights)
