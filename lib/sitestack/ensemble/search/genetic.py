"""A genetic algorithm over integers. It is deterministic, given its seed and the fitness values."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from sitestack.config import SearchConfig

Genome = tuple[int, ...]

_TOURNAMENT_SIZE = 2
# Mutation multiplies a count by a log-normal variate with this standard deviation of its logarithm.
_MUTATION_SIGMA = 0.5
_MAX_ATTEMPTS_PER_CHILD = 20


@dataclass(frozen=True)
class Gene:
    """An integer from `low` to `high`, inclusive. With `is_count`, it varies on a logarithmic scale."""

    low: int
    high: int
    is_count: bool = False

    def draw_value(self, rng: np.random.Generator) -> int:
        """Return a random value from `rng`: log-uniform for a count, and otherwise uniform."""
        if self.is_count:
            # The step from 200 to 400 features matters more than that from 9,000 to 9,200.
            value = np.exp(rng.uniform(np.log(self.low), np.log(self.high + 1)))
            return int(np.clip(value, self.low, self.high))
        return int(rng.integers(self.low, self.high + 1))

    def mutate_value(self, value: int, rng: np.random.Generator) -> int:
        """Return `value` scaled by a random factor for a count, and otherwise a new random value."""
        if not self.is_count:
            return self.draw_value(rng)
        return int(np.clip(round(value * np.exp(rng.normal(0, _MUTATION_SIGMA))), self.low, self.high))


class GeneticSearch:
    """A search with an ask-and-tell interface, which proposes no genome twice.

    Alternate `generate_genomes` and `record_fitness` until a generation is empty.

    Args:
        genes: The range of each position of a genome.
        initial_genome: The first genome of the first generation.
        config: The method, population size, budget and early stopping.
        seed: The seed of the random number generator.
    """

    def __init__(
        self, genes: Sequence[Gene], initial_genome: Genome, config: SearchConfig, seed: Sequence[int]
    ) -> None:
        self._genes = genes
        self._initial_genome = initial_genome
        self._config = config
        self._rng = np.random.default_rng(seed)
        self._stale_generation_count = 0
        self.fitness: dict[Genome, float] = {}

    @property
    def best_genome(self) -> Genome:
        """The genome with the highest fitness. A tie goes to the one that was evaluated first."""
        return max(self.fitness, key=self.fitness.__getitem__)

    def generate_genomes(self) -> list[Genome]:
        """Return the next generation, which is empty when the search has ended."""
        config = self._config
        parents = []
        if config.method == "genetic":
            if self._stale_generation_count >= config.patience:
                return []
            parents = sorted(self.fitness, key=self.fitness.__getitem__, reverse=True)[: config.population]
        generation_size = min(config.population, config.genomes - len(self.fitness))
        # The dict serves as an ordered set.
        children = {} if self.fitness else {self._initial_genome: None}
        for _ in range(generation_size * _MAX_ATTEMPTS_PER_CHILD):
            if len(children) == generation_size:
                break
            child = self._generate_child(parents)
            if child not in self.fitness:
                children[child] = None
        return list(children)

    def record_fitness(self, fitness: Mapping[Genome, float]) -> None:
        """Record the `fitness` of each genome of the last generation."""
        has_improved = max(fitness.values()) > max(self.fitness.values(), default=-np.inf)
        self._stale_generation_count = 0 if has_improved else self._stale_generation_count + 1
        self.fitness.update(fitness)

    def _generate_child(self, parents: list[Genome]) -> Genome:
        """Apply two tournaments, uniform crossover and on average one mutation. `parents` is best first."""
        rng = self._rng
        if not parents:
            return tuple(gene.draw_value(rng) for gene in self._genes)
        parent_pair = [parents[rng.integers(len(parents), size=_TOURNAMENT_SIZE).min()] for _ in range(2)]
        mutation_rate = 1 / max(sum(gene.low < gene.high for gene in self._genes), 1)
        child = []
        for position, gene in enumerate(self._genes):
            value = parent_pair[rng.integers(2)][position]
            if rng.random() < mutation_rate:
                value = gene.mutate_value(value, rng)
            child.append(value)
        return tuple(child)
