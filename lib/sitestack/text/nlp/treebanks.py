"""Reads tagged sentences from CoNLL-U, the format of Universal Dependencies."""

from collections.abc import Iterator

import pyarrow as pa

from sitestack.errors import InputError
from sitestack.io import storage
from sitestack.io.text_files import decode_text

# The word form and universal part-of-speech tag of each token.
Sentence = list[tuple[str, str]]

# ID, FORM, LEMMA and UPOS.
_REQUIRED_FIELD_COUNT = 4


def read_treebank(location: storage.Location) -> list[Sentence]:
    """Return the non-empty sentences of the CoNLL-U file at `location`, which may be gzipped.

    Raises:
        InputError: The file is not CoNLL-U, or does not use universal part-of-speech tags.
    """
    file_name = str(location)
    data = storage.read_bytes(location)
    if file_name.lower().endswith(".gz"):
        try:
            data = pa.input_stream(pa.py_buffer(data), compression="gzip").read()
        except OSError as error:
            raise InputError(f"{location} is not a complete gzip file ({error}).") from None
    text = decode_text(data, file_name)
    sentences = [sentence for sentence in _iter_sentences(text, file_name) if sentence]
    if not any(tag == "NOUN" for sentence in sentences for _, tag in sentence):
        raise InputError(f"{location} tags no word as NOUN. Its fourth column must contain universal tags.")
    return sentences


def _iter_sentences(text: str, file_name: str) -> Iterator[Sentence]:
    """Yield the sentences of `text`.

    A multiword token, such as French "du" for "de le", keeps its surface form and gets its first word's tag.
    """
    sentence: Sentence = []
    multiword_form = None
    multiword_last_id = 0
    for line_number, line in enumerate(text.split("\n"), 1):
        if not line.strip():
            yield sentence
            sentence = []
            multiword_last_id = 0
            continue
        fields = line.strip().split("\t")
        token_id = fields[0]
        has_required_fields = len(fields) >= _REQUIRED_FIELD_COUNT
        is_empty_node = "." in token_id and has_required_fields
        if line.startswith("#") or is_empty_node:
            continue
        is_valid_id = token_id.replace("-", "", 1).isdecimal() and not token_id.endswith("-")
        if not (has_required_fields and is_valid_id):
            raise InputError(
                f"{file_name}, line {line_number}, is not CoNLL-U. Expected an ID, a word, a lemma and a "
                "tag, separated by tabs."
            )
        _, form, _, tag = fields[:_REQUIRED_FIELD_COUNT]
        if "-" in token_id:
            multiword_form = form
            multiword_last_id = int(token_id.partition("-")[2])
        elif multiword_form or int(token_id) > multiword_last_id:
            sentence.append((multiword_form or form, tag.upper()))
            multiword_form = None
    yield sentence
