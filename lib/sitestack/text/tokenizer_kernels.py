"""Numba kernels for the tokenizer's loops over every byte and every token of a batch.

A batch of sequences is stored as a flat array and offsets: sequence i is `values[offsets[i]:offsets[i + 1]]`.
"""

import numpy as np

from sitestack.utils.jit import compile_kernel, inline_kernel

# 64-bit FNV-1a, as int64. Like terms, pre-tokens are compared by their hashes alone.
_FNV_OFFSET_BASIS = 0xCBF29CE484222325 - 2**64
_FNV_PRIME = 0x100000001B3

# Lowercases ASCII letters, and maps a line feed to `tokenizer.LINE_BREAK_TOKEN`.
_NORMALIZED_BYTES = np.frombuffer(bytes(range(256)).lower().replace(b"\n", b"\x01"), np.uint8)

# Byte classes. The order matters: `_hash_run` consumes all the classes up to a maximum.
# A `_SYMBOL` is a token by itself, whereas `_PUNCTUATION` only separates tokens.
_ALPHANUMERIC, _NON_ASCII, _PUNCTUATION, _SYMBOL, _SPACE, _LINE_FEED = range(6)
_BYTE_CLASSES = np.full(256, _PUNCTUATION, np.uint8)
_BYTE_CLASSES[[bytes([byte]).isalnum() for byte in range(256)]] = _ALPHANUMERIC
_BYTE_CLASSES[0x80:] = _NON_ASCII
_BYTE_CLASSES[list(b"\x01$")] = _SYMBOL
_BYTE_CLASSES[list(b" \t\v\f\r")] = _SPACE
_BYTE_CLASSES[ord("\n")] = _LINE_FEED

# The columns of the hash table. The second is the pre-token's ID plus 1, so that 0 marks an empty slot.
_HASH, _ID_PLUS_ONE = range(2)


@inline_kernel
def _hash_run(data: np.ndarray, start: int, end: int, max_class: int) -> tuple[int, int]:
    """Return the hash and end offset of the run of bytes at `start` whose class is at most `max_class`."""
    run_hash = _FNV_OFFSET_BASIS
    # With an unsigned index, Numba omits the wraparound of negative indexes.
    for position in range(np.uint64(start), np.uint64(end)):
        if _BYTE_CLASSES[data[position]] > max_class:
            return run_hash, int(np.int64(position))
        run_hash = (run_hash ^ _NORMALIZED_BYTES[data[position]]) * _FNV_PRIME
    return run_hash, end


@compile_kernel
def pretokenize_bytes(data: np.ndarray, text_offsets: np.ndarray, slot_count: int) -> tuple[np.ndarray, ...]:
    """Split a batch of texts into pre-tokens, and dictionary-encode them.

    A pre-token is a lowercase ASCII word, a symbol, a line break, or a whole whitespace-delimited run that
    contains a non-ASCII character. The caller splits such runs by Unicode rules.

    Args:
        data: The concatenated texts, as a uint8 array of UTF-8.
        text_offsets: The offsets of the texts in `data`, with shape (text_count + 1,).
        slot_count: The size of the hash table, a power of 2. The result is incomplete if the vocabulary
            reaches `slot_count // 2` entries, and the caller must then retry with a larger table.

    Returns:
        vocabulary_bytes: The concatenated distinct pre-tokens, as uint8.
        vocabulary_offsets: Their offsets, as int64 with shape (vocabulary_size + 1,).
        ids: The vocabulary index of each pre-token of each text, as int32.
        id_offsets: The offsets of the texts in `ids`, as int64 with shape (text_count + 1,).
    """
    max_vocabulary_size = slot_count // 2
    slot_mask = slot_count - 1
    # A byte can be copied twice: in an ASCII word, and again in the non-ASCII run that contains the word.
    vocabulary_bytes = np.empty(2 * len(data), np.uint8)
    vocabulary_offsets = np.zeros(max_vocabulary_size + 1, np.int64)
    ids = np.empty(len(data), np.int32)
    id_offsets = np.zeros(len(text_offsets), np.int64)
    # Open addressing with linear probing.
    hash_table = np.zeros((slot_count, 2), np.int64)
    vocabulary_size = token_count = 0
    for text_index in range(len(text_offsets) - 1):
        start = text_offsets[text_index]
        text_end = text_offsets[text_index + 1]
        # The state at the start of the current whitespace-delimited run, for backtracking.
        run_start = start
        token_count_before_run = token_count
        while start < text_end and vocabulary_size < max_vocabulary_size:
            byte_class = _BYTE_CLASSES[data[start]]
            if byte_class >= _SPACE:
                run_start = start + 1
                token_count_before_run = token_count + 1 if byte_class == _LINE_FEED else token_count
            if byte_class == _SPACE or byte_class == _PUNCTUATION:  # noqa: SIM109
                start += 1
                continue

            # A symbol or line feed is a single byte.
            max_end = text_end if byte_class <= _NON_ASCII else start + 1
            token_hash, end = _hash_run(data, start, max_end, byte_class)
            if byte_class == _NON_ASCII or (
                byte_class == _ALPHANUMERIC and end < text_end and _BYTE_CLASSES[data[end]] == _NON_ASCII
            ):
                # Replace the pre-tokens of this run by one for the whole run.
                start = run_start
                token_count = token_count_before_run
                token_hash, end = _hash_run(data, start, text_end, _SYMBOL)

            slot = np.uint64((token_hash ^ (token_hash >> 32)) & slot_mask)
            while hash_table[slot, _ID_PLUS_ONE] and hash_table[slot, _HASH] != token_hash:
                slot = np.uint64((np.int64(slot) + 1) & slot_mask)
            if not hash_table[slot, _ID_PLUS_ONE]:
                entry_start = vocabulary_offsets[vocabulary_size]
                for position in range(start, end):
                    vocabulary_bytes[entry_start + position - start] = _NORMALIZED_BYTES[data[position]]
                vocabulary_size += 1
                vocabulary_offsets[vocabulary_size] = entry_start + end - start
                hash_table[slot, _HASH] = token_hash
                hash_table[slot, _ID_PLUS_ONE] = vocabulary_size
            ids[np.uint64(token_count)] = hash_table[slot, _ID_PLUS_ONE] - 1
            token_count += 1
            start = end
        id_offsets[text_index + 1] = token_count
    return (
        vocabulary_bytes[: vocabulary_offsets[vocabulary_size]],
        vocabulary_offsets[: vocabulary_size + 1],
        ids[:token_count],
        id_offsets,
    )


@compile_kernel
def substitute_ids(
    ids: np.ndarray, offsets: np.ndarray, replacements: np.ndarray, replacement_offsets: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Replace each ID i in the batch (`ids`, `offsets`) by sequence i of the batch of `replacements`.

    Return the new values, with the dtype of `replacements`, and their offsets, with the shape of `offsets`.
    """
    total_size = 0
    for token_id in ids:
        total_size += replacement_offsets[token_id + 1] - replacement_offsets[token_id]
    output = np.empty(total_size, replacements.dtype)
    output_offsets = np.zeros(len(offsets), np.int64)
    size = 0
    for text_index in range(len(offsets) - 1):
        for position in range(offsets[text_index], offsets[text_index + 1]):
            token_id = ids[position]
            for index in range(replacement_offsets[token_id], replacement_offsets[token_id + 1]):
                output[size] = replacements[index]
                size += 1
        output_offsets[text_index + 1] = size
    return output, output_offsets
