"""The registry of analyzers, by the value of the config key `terms`. Importing it loads no implementation.

To add an analyzer, subclass `Analyzer` or `TokenAnalyzer` in features/analyzers/ and list it in `ANALYZERS`.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class AnalyzerSpec:
    """The location of an analyzer's implementation, and the facts that config validation needs.

    Attributes:
        path: Import path of the `Analyzer` subclass.
        options: The analyzer-specific config keys that it accepts. A key that is listed by any spec must
            keep its default under every analyzer that does not list it.
        name_format: Template of the analyzer's key in the `features` table, formatted with the
            `AnalyzerConfig` as `config`. It must include every setting that changes the output.
        min_ngram_length: Lower bound on `ngrams[0]`.
        is_embedding: Whether the output is a dense vector from `encoder`, with no n-grams, term selection
            or term strings.
        supports_term_statistics: Whether terms can be selected from aggregated term statistics alone, as
            learners with `uses_term_statistics` require.
    """

    path: str
    options: tuple[str, ...] = ()
    name_format: str = "{config.terms}/{config.ngrams[0]}-{config.ngrams[1]}"
    min_ngram_length: int = 1
    is_embedding: bool = False
    supports_term_statistics: bool = True


ANALYZERS = {
    "words": AnalyzerSpec("sitestack.features.analyzers.words.WordAnalyzer"),
    "prefixes": AnalyzerSpec(
        "sitestack.features.analyzers.prefixes.PrefixAnalyzer",
        options=("prefix_length",),
        name_format="{config.terms}{config.prefix_length}/{config.ngrams[0]}-{config.ngrams[1]}",
    ),
    "characters": AnalyzerSpec("sitestack.features.analyzers.characters.CharacterAnalyzer"),
    "phrases": AnalyzerSpec(
        "sitestack.features.analyzers.phrases.PhraseAnalyzer",
        options=("clusters",),
        min_ngram_length=2,
        supports_term_statistics=False,
    ),
    "embedding": AnalyzerSpec(
        "sitestack.features.analyzers.embedding.EmbeddingAnalyzer",
        options=("encoder", "passages"),
        name_format="{config.terms}/{config.encoder}/{config.passages}",
        is_embedding=True,
        supports_term_statistics=False,
    ),
}
