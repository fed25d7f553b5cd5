"""Maps raw label strings to classes."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from difflib import SequenceMatcher

from sitestack.errors import InputError
from sitestack.errors.messages import format_suggestion, format_truncated_list

_YES_KEYS = frozenset("yes y true t 1 positive tak oui ja si sì sí wahr vrai vero prawda".split())
_NO_KEYS = frozenset("no n false f 0 negative nie non nein nee falsch faux falso fałsz".split())
_BOOLEAN_KEYS = _YES_KEYS | _NO_KEYS
# Missing-value markers of R, Excel, pandas and databases.
_MISSING_KEYS = frozenset(["", "na", "n/a", "#n/a", "nan", "null", "<na>", "\\n"])
_NON_RESPONSE = re.compile(
    r"refus\w*|declined|unknown|missing|(don\W?t|do not) know|dk|no (answer|response|reply)|non\W?response"
    r"|not (answered|applicable|known|stated|sure)|unsure|prefer not to \w+|keine angabe|weiss nicht"
    r"|verweigert|odmowa|nie wiem|brak (danych|odpowiedzi)|ne sait pas|nsp|non so"
    r"|non risponde|no sabe|ns/nc|\W+"
)
_INTEGER = re.compile(r"(0|-?[1-9]\d*)(?:[.,]00?)?")
_NUMBER = re.compile(r"-?\d+([.,]\d+)?")
_NEGATION = re.compile(r"(no|non|not)[\W_]|(other|neg)$")
# A label on fewer rows than this is a possible misspelling, if it is similar enough to the positive class.
_MIN_CONFIRMED_LABEL_ROWS = 3
_MISSPELLING_SIMILARITY_THRESHOLD = 0.65


def _normalize_text(label: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", label).split())


def is_missing(label: str) -> bool:
    """Return whether `label` is empty or a missing-value marker such as `NA` or `null`."""
    return _normalize_text(label).casefold() in _MISSING_KEYS


def check_na_is_missing(labels: Iterable[str], location: str) -> None:
    """Raise `InputError` if `labels` has `NA` among two-letter codes, where it may be a code itself.

    `NA` stands for Namibia, Naples and North America. `location` names the column in the error message.
    """
    distinct_labels = set(labels)
    codes = {label for label in distinct_labels if not is_missing(label)}
    are_codes = all(re.fullmatch("[A-Z]{2}", code) for code in codes)
    if "NA" in distinct_labels and are_codes and not {code.lower() for code in codes} <= _BOOLEAN_KEYS:
        raise InputError(
            f"{location} has NA among the codes {format_truncated_list(sorted(codes), 3)}, so it could be a "
            "code or a missing label. Empty those cells, or give that class another name."
        )


def compute_label_keys(cells: Iterable[str]) -> dict[str, str]:
    """Map each of `cells` to a key that ignores case, spacing and a final period.

    `1` and `1.0` have one key only if every number among the cells is whole. Otherwise the numbers are
    codes, of which `62` and `62.0` differ.
    """
    keys = {cell: re.sub(r"(?<=\w)\.$", "", _normalize_text(cell).casefold()) for cell in set(cells)}
    integer_matches = {key: _INTEGER.fullmatch(key) for key in keys.values() if _NUMBER.fullmatch(key)}
    if not all(integer_matches.values()):
        return keys
    integer_keys = {key: match[1] for key, match in integer_matches.items() if match}
    return {cell: integer_keys.get(key, key) for cell, key in keys.items()}


def _choose_spellings(counts: Mapping[str, int], keys: Mapping[str, str]) -> dict[str, str]:
    """Return the most frequent spelling of each key."""
    spellings: dict[str, Counter[str]] = defaultdict(Counter)
    for cell in sorted(counts):
        spellings[keys[cell]][_normalize_text(cell)] += counts[cell]
    return {key: spelling_counts.most_common(1)[0][0] for key, spelling_counts in spellings.items()}


def normalize_spellings(cells: Sequence[str]) -> list[str]:
    """Replace each of `cells` with the most frequent spelling among the cells that have the same key."""
    keys = compute_label_keys(cells)
    spellings = _choose_spellings(Counter(cells), keys)
    return [spellings[keys[cell]] for cell in cells]


def _are_booleans(keys: Collection[str]) -> bool:
    """Return whether all `keys` mean yes or no.

    F with N, or Y with T, are codes such as NACE sections, unless all four letters occur.
    """
    letters = {key for key in keys if key in ("y", "n", "t", "f")}
    are_codes = len(letters) < 4 and (letters >= {"f", "n"} or letters >= {"y", "t"})
    return set(keys) <= _BOOLEAN_KEYS and not are_codes


def _normalize_boolean(key: str) -> str:
    if key in _YES_KEYS:
        return "yes"
    return "no" if key in _NO_KEYS else key


def _add_boolean_synonyms(class_indexes: dict[str, int]) -> dict[str, int]:
    """Extend `class_indexes`, by key, to all spellings of yes and of no where it has one of them."""
    synonym_indexes: dict[str, int] = {}
    for synonyms in (_YES_KEYS, _NO_KEYS):
        if class_keys := synonyms & class_indexes.keys():
            synonym_indexes.update(dict.fromkeys(synonyms, class_indexes[min(class_keys)]))
    return synonym_indexes | class_indexes


def map_labels_to_classes(
    labels: Iterable[str], class_names: Sequence[str], negative_labels: Iterable[str] = ()
) -> dict[str, int]:
    """Map each label to the index of a trained model's class.

    Args:
        labels: The raw labels.
        class_names: The model's classes.
        negative_labels: Additional labels for the first of two classes.

    Raises:
        InputError: A label matches neither `class_names` nor `negative_labels`.
    """
    labels = set(labels)
    negative_labels = list(negative_labels)
    keys = compute_label_keys([*labels, *class_names, *negative_labels])
    if len({keys[name] for name in class_names}) < len(class_names):
        # A model saved by an earlier release may have both `1` and `1.0` as classes.
        keys = {cell: _normalize_text(cell).casefold() for cell in keys}
    class_indexes = {keys[label]: 0 for label in negative_labels}
    class_indexes.update({keys[name]: index for index, name in enumerate(class_names)})

    boolean_keys = _BOOLEAN_KEYS.intersection(class_indexes)
    has_boolean_classes = (
        len(class_names) == 2 and keys[class_names[1]] in boolean_keys and _are_booleans(boolean_keys)
    )
    if has_boolean_classes and _are_booleans(_BOOLEAN_KEYS.intersection(keys.values())):
        class_indexes = _add_boolean_synonyms(class_indexes)

    if unknown_labels := sorted(label for label in labels if keys[label] not in class_indexes):
        is_one_vs_rest = class_names[0] == f"not {class_names[1]}"
        if is_one_vs_rest:
            remedy = f"If a label does mean '{class_names[0]}', specify it as `columns.negative`."
        else:
            remedy = format_suggestion(unknown_labels[0], class_names)
        quoted_labels = format_truncated_list(f"'{label}'" for label in unknown_labels)
        raise InputError(f"The model has no class {quoted_labels}. {remedy} Leave non-response empty.")
    return {label: class_indexes[keys[label]] for label in labels}


def select_certain_negatives(rest_counts: Mapping[str, int], positive: str) -> list[str]:
    """Return the labels in `rest_counts` that are neither non-response nor misspellings of `positive`.

    `rest_counts` is the training row count of each label in the negative class of a one-vs-rest model.
    """
    is_positive_code = any(map(str.isdigit, positive))

    def is_misspelling(label: str) -> bool:
        if is_positive_code or rest_counts[label] >= _MIN_CONFIRMED_LABEL_ROWS:
            return False
        similarity = SequenceMatcher(None, label.casefold(), positive.casefold()).ratio()
        return similarity > _MISSPELLING_SIMILARITY_THRESHOLD

    return [
        label
        for label in rest_counts
        if not _NON_RESPONSE.fullmatch(label.casefold()) and not is_misspelling(label)
    ]


@dataclass(frozen=True)
class ClassMapping:
    """The classes of a label column.

    Attributes:
        names: The class names. Of two classes, the second is the positive one.
        class_indexes: The index in `names` of each raw label.
        rest_counts: For a one-vs-rest task, the row count of each label in the negative class.
    """

    names: list[str]
    class_indexes: dict[str, int]
    rest_counts: dict[str, int] = field(default_factory=dict)

    @classmethod
    def from_labels(cls, labels: list[str], positive: str | None) -> "ClassMapping":
        """Derive the classes from the non-missing `labels`.

        Labels that have the same key, that all mean yes, or that all mean no form one class. `positive`
        selects the positive class, and makes a task with more than two classes one-vs-rest.
        """
        label_counts = Counter(labels)
        keys = _compute_class_keys(label_counts, positive)
        names = _choose_spellings(label_counts, keys)
        class_sizes = Counter(keys[label] for label in labels)
        class_keys = sorted(names)
        if len(class_keys) < 2:
            raise InputError(f"Every label is '{names[class_keys[0]]}'. Training needs at least two classes.")
        if positive is not None and keys.get(positive) not in names:
            raise InputError(
                f"`columns.positive='{positive}'` is not a label. "
                f"{format_suggestion(positive, names.values())}"
            )
        if positive is not None and len(class_keys) > 2:
            positive_key = keys[positive]
            return cls(
                names=[f"not {names[positive_key]}", names[positive_key]],
                class_indexes={label: int(keys[label] == positive_key) for label in label_counts},
                rest_counts={
                    names[key]: size for key, size in class_sizes.most_common() if key != positive_key
                },
            )
        if len(class_keys) == 2:
            positive_key = keys[positive] if positive else _infer_positive_key(class_keys, class_sizes)
            class_keys.sort(key=lambda key: key == positive_key)
        key_indexes = {key: index for index, key in enumerate(class_keys)}
        return cls(
            names=[names[key] for key in class_keys],
            class_indexes={label: key_indexes[keys[label]] for label in label_counts},
        )


def _compute_class_keys(labels: Collection[str], positive: str | None) -> dict[str, str]:
    """Return the keys of `labels` and `positive`, with the spellings of yes and of no merged if boolean."""
    keys = compute_label_keys(labels if positive is None else [*labels, positive])
    label_keys = {keys[label] for label in labels}
    if positive is not None and keys[positive] in _BOOLEAN_KEYS:
        # With positive="yes", TRUE is positive even if some other labels are not boolean.
        label_keys &= _BOOLEAN_KEYS
    if _are_booleans(label_keys):
        return {cell: _normalize_boolean(key) for cell, key in keys.items()}
    return keys


def _infer_positive_key(class_keys: Sequence[str], class_sizes: Mapping[str, int]) -> str:
    """Return the key that means yes or whose counterpart is a negation ('not a shop'), else the rarer one."""
    first_key, second_key = class_keys
    for key, other_key in ((first_key, second_key), (second_key, first_key)):
        if key in _YES_KEYS or other_key in _NO_KEYS or _NEGATION.match(other_key):
            return key
    return min(second_key, first_key, key=class_sizes.__getitem__)


def check_class_sizes(
    class_names: list[str], rows_by_class: list[list[int]], fold_count: int, item_description: str
) -> None:
    """Raise `InputError` if a class has fewer than `fold_count` row numbers in `rows_by_class`.

    `item_description` is the plural noun for the counted items in the message, such as "sites".
    """
    small_classes = []
    for name, row_numbers in zip(class_names, rows_by_class, strict=True):
        if len(row_numbers) < fold_count:
            location = f" (row {format_truncated_list(row_numbers, 5)})" if row_numbers else ""
            small_classes.append(f"'{name}' has {len(row_numbers)}{location}")
    if small_classes:
        raise InputError(
            f"Each class needs at least {fold_count} {item_description}, one for each fold, but "
            f"{format_truncated_list(small_classes, 5)}. Correct, merge or empty those labels, or use fewer "
            "folds (`overrides=['folds=3']`)."
        )
