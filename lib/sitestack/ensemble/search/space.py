"""The encoding of a config's search space as genes."""

from sitestack.config import Config
from sitestack.config.learners import LEARNERS
from sitestack.ensemble.nested import SearchChoice
from sitestack.ensemble.search.genetic import Gene, Genome

# The offset of each of a base model's genes. The `searches` table stores genomes in this layout.
_CANDIDATE_OFFSET, _FEATURE_COUNT_OFFSET, _INCLUDED_OFFSET = range(3)
_GENES_PER_MODEL = 3


class SearchSpace:
    """The `genes` that `config` searches, and their decoding.

    Each base model has three genes: its grid point, its feature count, and whether it is included. The last
    gene is the meta-learner. A gene that is not searched has a single value.
    """

    def __init__(self, config: Config) -> None:
        search = config.search
        candidate_names = [name for name, _ in config.candidates]
        self._model_names = list(config.base_models)
        self._naive_bayes_names = [
            name
            for name, base_model in config.base_models.items()
            if LEARNERS[base_model.learner].uses_term_statistics
        ]
        self._meta_learners = list(dict.fromkeys(search.meta_learners or [config.meta.learner]))
        # Without naive Bayes models there are no feature counts to search, so the search selects models.
        selects_models = search.base_models or config.meta.select or not self._naive_bayes_names
        self.genes: list[Gene] = []
        for name, base_model in config.base_models.items():
            first_candidate = candidate_names.index(name)
            max_features = max(candidate.features for candidate in base_model.candidates)
            min_features = max_features
            if name in self._naive_bayes_names:
                min_features = min(search.min_features, max_features)
            self.genes += [
                Gene(first_candidate, first_candidate + candidate_names.count(name) - 1),
                Gene(min_features, max_features, is_count=True),
                Gene(0 if selects_models else 1, 1),
            ]
        self.genes.append(Gene(0, len(self._meta_learners) - 1))
        self._is_aligned = search.aligned and bool(self._naive_bayes_names)
        if self._is_aligned:
            self._align_feature_counts(search.min_features)

    def _align_feature_counts(self, min_features: int) -> None:
        """Search only the first naive Bayes model's feature count, within a range that all of them have."""
        positions = [
            self._model_names.index(name) * _GENES_PER_MODEL + _FEATURE_COUNT_OFFSET
            for name in self._naive_bayes_names
        ]
        max_features = min(self.genes[position].high for position in positions)
        self.genes[positions[0]] = Gene(min(min_features, max_features), max_features, is_count=True)
        for position in positions[1:]:
            self.genes[position] = Gene(max_features, max_features)

    @property
    def default_genome(self) -> Genome:
        """Every base model with all its features, under the first meta-learner."""
        return (*(gene.high for gene in self.genes[:-1]), 0)

    def decode_genome(self, genome: Genome) -> SearchChoice:
        """Return the choice that `genome` encodes. A genome that includes no base model includes them all."""

        def get_model_genes(offset: int) -> dict[str, int]:
            return dict(zip(self._model_names, genome[offset:-1:_GENES_PER_MODEL], strict=True))

        count_genes = get_model_genes(_FEATURE_COUNT_OFFSET)
        feature_counts = {name: count_genes[name] for name in self._naive_bayes_names}
        if self._is_aligned:
            feature_counts = dict.fromkeys(feature_counts, count_genes[self._naive_bayes_names[0]])
        included_models = [
            name for name, is_included in get_model_genes(_INCLUDED_OFFSET).items() if is_included
        ]
        return SearchChoice(
            get_model_genes(_CANDIDATE_OFFSET),
            feature_counts,
            included_models or self._model_names,
            self._meta_learners[genome[-1]],
        )
