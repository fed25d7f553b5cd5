import re
from itertools import pairwise
from random import Random

import polars as pl
import pytest

from sitestack.text.tokenizer import LINE_BREAK_TOKEN, tokenize_texts


def tokenize_to_lists(texts):
    tokens = tokenize_texts(pl.Series(texts, dtype=pl.String))
    words = tokens.vocabulary.gather(tokens.ids).to_list()
    return [words[start:end] for start, end in pairwise(tokens.offsets)]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Zażółć GĘŚLĄ", ["zażółć", "gęślą"]),
        ("cafe\u0301 ｓｈｏｐ ﬁrm", ["café", "shop", "firm"]),
        ("e-commerce,24h", ["e", "commerce", "24h"]),
        ("inno\u00advation\u00a0now", ["innovation", "now"]),
        ("株式会社abc", ["株式", "式会", "会社", "abc"]),
        ("one\ntwo", ["one", LINE_BREAK_TOKEN, "two"]),
        ("a ⟨phrase:株式会社_x⟩ ⟨b, c⟩", ["a", "⟨phrase:株式会社_x⟩", "b", "c"]),
        ("", []),
        ("?!", []),
        ("€9.50", ["€", "9", "50"]),
    ],
)
def test_text_is_split_into_normalized_tokens(text, expected):
    assert tokenize_to_lists([text]) == [expected]


def test_batch_matches_per_text_regular_expression():
    rng = Random(0)
    texts = ["".join(rng.choices("abCŁé1 .-$\t\n", k=rng.randrange(40))) for _ in range(300)]
    assert tokenize_to_lists(texts) == [
        re.findall(rf"\w+|\$|{LINE_BREAK_TOKEN}", text.lower().replace("\n", LINE_BREAK_TOKEN))
        for text in texts
    ]
