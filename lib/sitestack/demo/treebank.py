"""A synthetic treebank of the demo's English phrases, from which a toy tagger can be trained."""

from random import Random

from sitestack.demo.phrases import LANGUAGES

_WORDS_BY_TAG = {
    "ADJ": "friendly fair free many satisfied wide reliable local spare new innovative scientific",
    "ADP": "of for with",
    "DET": "a the our",
    "PRON": "we",
    "PUNCT": ", .",
    "VERB": "ask visit are hiring guaranteed granted",
}
# The CoNLL-U columns from XPOS to MISC.
_EMPTY_COLUMNS = ["_"] * 6
_TAGS = {word: tag for tag, words in _WORDS_BY_TAG.items() for word in words.split()}


def generate_treebank(seed: int = 0, sentence_count: int = 150) -> str:
    """Return `sentence_count` random sentences in CoNLL-U. A word that is not in _TAGS is a noun."""
    random = Random(seed)
    phrases = LANGUAGES["en"].everyday + LANGUAGES["en"].innovative
    lines = []
    for _ in range(sentence_count):
        sentence = " , ".join(random.sample(phrases, 3)).capitalize() + " ."
        for word_id, word in enumerate(sentence.split(), 1):
            tag = _TAGS.get(word.lower(), "NOUN")
            lines.append("\t".join([str(word_id), word, "_", tag, *_EMPTY_COLUMNS]))
        lines.append("")
    return "\n".join(lines) + "\n"
