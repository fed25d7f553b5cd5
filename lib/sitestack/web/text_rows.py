"""Tables of plain texts, in which each row stands for a site."""

from collections import Counter

from xxhash import xxh3_64_hexdigest

TEXT_ROW_SUFFIX = "-text.invalid"


class TextRowAddressGenerator:
    """Makes up an address for each row, from its text, so that pages, labels and units all agree on it."""

    def __init__(self) -> None:
        self._seen: Counter[str] = Counter()

    def generate_address(self, text: str) -> str:
        digest = xxh3_64_hexdigest(text.strip().encode())
        self._seen[digest] += 1
        return f"{digest}-{self._seen[digest]}{TEXT_ROW_SUFFIX}"


def is_text_row(site: str) -> bool:
    return site.endswith(TEXT_ROW_SUFFIX)
