import numpy as np
import pytest

from sitestack.config import SearchConfig
from sitestack.ensemble.search.genetic import Gene, GeneticSearch
from sitestack.ensemble.search.space import SearchSpace
from tests.helpers.features import build_text_config

COUNT_GENES = [Gene(100, 20_000, is_count=True)] * 3
MIXED_GENES = [*COUNT_GENES, Gene(0, 1), Gene(7, 7)]
METHODS = ["genetic", "random"]


def run_search(genes, compute_fitness, seed=0, **options):
    """Return the best genome, and all the genomes that the search proposed."""
    search = GeneticSearch(genes, tuple(gene.high for gene in genes), SearchConfig(**options), [seed])
    genomes = []
    while generation := search.generate_genomes():
        genomes += generation
        search.record_fitness({genome: compute_fitness(genome) for genome in generation})
    return search.best_genome, genomes


def compute_unimodal_fitness(genome):
    return -float(np.sum(np.log(np.divide(genome[:3], [3258, 812, 4092])) ** 2))


def list_proposed_genomes(method, seed):
    return run_search(MIXED_GENES, compute_unimodal_fitness, seed, method=method, genomes=110)[1]


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("seed", range(3))
class TestProposedGenomes:
    def test_are_distinct_and_fill_the_budget(self, method, seed):
        genomes = list_proposed_genomes(method, seed)
        assert len(set(genomes)) == len(genomes) == 110

    def test_are_within_bounds(self, method, seed):
        for genome in list_proposed_genomes(method, seed):
            assert all(
                gene.low <= value <= gene.high for gene, value in zip(MIXED_GENES, genome, strict=True)
            )

    def test_are_determined_by_the_seed(self, method, seed):
        genomes = list_proposed_genomes(method, seed)
        assert list_proposed_genomes(method, seed) == genomes
        assert list_proposed_genomes(method, seed + 1) != genomes


def test_genetic_search_gets_closer_to_the_optimum_than_random_search():
    def compute_median_loss(method):
        best_genomes = [
            run_search(COUNT_GENES, compute_unimodal_fitness, seed, method=method)[0] for seed in range(7)
        ]
        return -np.median([compute_unimodal_fitness(genome) for genome in best_genomes])

    assert compute_median_loss("genetic") < 0.01
    assert compute_median_loss("random") > 0.05


def test_search_stops_early_without_improvement():
    _, genomes = run_search(COUNT_GENES, lambda _: 0.5, patience=2, population=10)
    assert len(genomes) == 30


def test_initial_genome_wins_ties():
    best_genome, _ = run_search(COUNT_GENES, lambda _: 0.5, patience=2, population=10)
    assert best_genome == (20_000,) * 3


def test_search_stops_when_the_space_is_exhausted():
    _, genomes = run_search([Gene(0, 1), Gene(0, 1)], sum)
    assert sorted(genomes) == [(0, 0), (0, 1), (1, 0), (1, 1)]


def test_aligned_search_gives_all_models_one_feature_count_within_their_limits():
    base_models = {
        name: {"learner": "bernoulli_nb", "features": count} for name, count in (("a", 900), ("b", 500))
    }
    space = SearchSpace(build_text_config(base_models, search={"aligned": True}))
    rng = np.random.default_rng(0)
    feature_counts = [
        space.decode_genome(tuple(gene.draw_value(rng) for gene in space.genes)).feature_counts
        for _ in range(50)
    ]
    assert all(100 <= counts["a"] == counts["b"] <= 500 for counts in feature_counts)
    assert len({counts["a"] for counts in feature_counts}) > 30
