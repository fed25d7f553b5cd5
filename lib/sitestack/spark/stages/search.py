"""Runs one search for each outer split. All searches advance together, one generation for each Spark job."""

import json
from dataclasses import replace

import numpy as np
import pyarrow as pa
from pyspark.sql import functions as F
from xxhash import xxh3_128_hexdigest

from sitestack.config import Config
from sitestack.config.stored_repr import format_stored_repr
from sitestack.ensemble.folds import TrainingSet
from sitestack.ensemble.meta_classifier import validate_meta_learner
from sitestack.ensemble.metrics import compute_f1
from sitestack.ensemble.nested import OuterSplit, SearchChoice, SearchChoices
from sitestack.ensemble.search.genetic import GeneticSearch, Genome
from sitestack.ensemble.search.space import SearchSpace
from sitestack.features.term_statistics import DenseTermStatistics, HeldOutFolds
from sitestack.spark import transfer
from sitestack.spark.stages.base_models import BaseModelResults
from sitestack.spark.workspace import Workspace
from sitestack.utils.hashing import compute_fingerprint
from sitestack.utils.progress import log_step

SEARCHES_SCHEMA = pa.schema(
    [
        ("model_name", pa.string()),
        ("search", pa.string()),
        ("generation", pa.int32()),
        ("held_out_fold", pa.int32()),
        ("genes", pa.list_(pa.int32())),
        ("choice", pa.string()),
        ("fitness", pa.float64()),
    ]
)

# By outer split, the best fitness after each generation.
SearchProgress = dict[HeldOutFolds, list[float]]
# A genome in the search of one outer split.
GenomeKey = tuple[HeldOutFolds, Genome]


def run_search(
    workspace: Workspace,
    model_name: str,
    base_results: BaseModelResults,
    training_set: TrainingSet,
    config: Config,
) -> tuple[BaseModelResults, SearchChoices, SearchProgress]:
    """Run `config.search` for each outer split of `training_set`.

    Every fitness is appended to the `searches` table of `workspace`, under `model_name`. A rerun proposes
    the same genomes in the same order, so it resumes by reading their fitness from that table.

    Returns:
        `base_results` at the chosen feature counts, each split's best choice, and each split's progress.
    """
    space = SearchSpace(config)
    search_key = compute_fingerprint(
        format_stored_repr(config),
        training_set.sites,
        training_set.cells.tolist(),
        xxh3_128_hexdigest(base_results.scores.tobytes()),
    )
    fitness = _read_stored_fitness(workspace, search_key)
    searches = {
        held_out: GeneticSearch(space.genes, space.default_genome, config.search, [config.seed, index])
        for index, held_out in enumerate(training_set.outer_splits)
    }
    progress: SearchProgress = {held_out: [] for held_out in searches}
    generation = 0
    populations = _generate_populations(searches)
    while populations:
        generation += 1
        new_choices = {
            (held_out, genome): space.decode_genome(genome)
            for held_out, genomes in populations.items()
            for genome in genomes
            if (held_out, genome) not in fitness
        }
        if new_choices:
            with log_step(f"Searching, generation {generation}, {len(new_choices)} genomes"):
                split_choices = [(held_out, choice) for (held_out, _), choice in new_choices.items()]
                new_fitness = compute_fitness(workspace, split_choices, base_results, training_set, config)
                fitness.update(zip(new_choices, new_fitness, strict=True))
                table = _build_searches_table(model_name, search_key, generation, new_choices, fitness)
                workspace.append_rows("searches", transfer.to_frame(workspace.spark, table))
        for held_out, genomes in populations.items():
            search = searches[held_out]
            search.record_fitness({genome: fitness[held_out, genome] for genome in genomes})
            progress[held_out].append(fitness[held_out, search.best_genome])
        populations = _generate_populations({held_out: searches[held_out] for held_out in populations})
    best_choices = {
        held_out: space.decode_genome(search.best_genome) for held_out, search in searches.items()
    }
    return _apply_choices(best_choices, base_results), best_choices, progress


def compute_fitness(
    workspace: Workspace,
    choices: list[tuple[HeldOutFolds, SearchChoice]],
    base_results: BaseModelResults,
    training_set: TrainingSet,
    config: Config,
) -> list[float]:
    """Return the F1 of each of `choices`, cross-validated within the training folds of its outer split."""
    tasks = []
    for (held_out, choice), scores in zip(
        choices, _compute_choice_scores(choices, base_results), strict=True
    ):
        model_names = list(choice.candidate_indexes)
        included_positions = [model_names.index(name) for name in choice.included_models]
        split = OuterSplit.from_scores(
            scores[:, included_positions], training_set, held_out, base_results.get_originals(held_out)
        )
        tasks.append((split, choice.meta_learner))

    def evaluate_split(task: tuple[OuterSplit, str]) -> float:
        split, learner = task
        meta_config = config.meta.with_learner(learner)
        result, rule = validate_meta_learner(split.training, split.labels, split.folds, meta_config, config)
        y_pred = rule.predict_labels(result.probabilities)
        return compute_f1(y_pred, split.labels, result.probabilities.shape[1])

    return transfer.run_tasks(workspace.spark, tasks, evaluate_split)


def _generate_populations(searches: dict[HeldOutFolds, GeneticSearch]) -> dict[HeldOutFolds, list[Genome]]:
    """Return the next generation of each of `searches` that has not ended."""
    populations = {held_out: search.generate_genomes() for held_out, search in searches.items()}
    return {held_out: genomes for held_out, genomes in populations.items() if genomes}


def _build_searches_table(
    model_name: str,
    search_key: str,
    generation: int,
    choices: dict[GenomeKey, SearchChoice],
    fitness: dict[GenomeKey, float],
) -> pa.Table:
    rows = [
        {
            "model_name": model_name,
            "search": search_key,
            "generation": generation,
            "held_out_fold": held_out[0] if held_out else None,
            "genes": genome,
            "choice": json.dumps(choice.to_record()),
            "fitness": fitness[held_out, genome],
        }
        for (held_out, genome), choice in choices.items()
    ]
    return pa.Table.from_pylist(rows, schema=SEARCHES_SCHEMA)


def _read_stored_fitness(workspace: Workspace, search_key: str) -> dict[GenomeKey, float]:
    table = workspace.find_table("searches")
    if table is None:
        return {}
    fitness: dict[GenomeKey, float] = {}
    for row in table.where(F.col("search") == search_key).collect():
        held_out = () if row.held_out_fold is None else (row.held_out_fold,)
        fitness[held_out, tuple(row.genes)] = row.fitness
    return fitness


def _compute_choice_scores(
    choices: list[tuple[HeldOutFolds, SearchChoice]], base_results: BaseModelResults
) -> list[np.ndarray]:
    """Return scores of shape (sites, base models, classes) at the feature counts of each of `choices`."""
    requested_counts: dict[tuple[HeldOutFolds, int], list[int]] = {}
    for held_out, choice in choices:
        for name, feature_count in choice.feature_counts.items():
            counts = requested_counts.setdefault((held_out, choice.candidate_indexes[name]), [])
            if feature_count not in counts:
                counts.append(feature_count)
    prefix_scores = base_results.prefix_scorer.compute_scores(requested_counts)
    choice_scores = []
    for held_out, choice in choices:
        scores = base_results.get_scores(held_out)[:, list(choice.candidate_indexes.values())]
        for position, (name, index) in enumerate(choice.candidate_indexes.items()):
            if name in choice.feature_counts:
                count_index = requested_counts[held_out, index].index(choice.feature_counts[name])
                scores[:, position] = prefix_scores[held_out, index][:, count_index]
        choice_scores.append(scores)
    return choice_scores


def _apply_choices(choices: SearchChoices, base_results: BaseModelResults) -> BaseModelResults:
    """Return a copy of `base_results` with the scores and models at the feature counts of `choices`."""
    results = replace(base_results, scores=base_results.scores.copy(), models=dict(base_results.models))
    choice_scores = _compute_choice_scores(list(choices.items()), base_results)
    for (held_out, choice), scores in zip(choices.items(), choice_scores, strict=True):
        results.get_scores(held_out)[:, list(choice.candidate_indexes.values())] = scores
        for name, feature_count in choice.feature_counts.items():
            index = choice.candidate_indexes[name]
            trainer = base_results.prefix_scorer.trainers[index]
            statistics = DenseTermStatistics(trainer.ranked_terms.statistics)
            results.models[held_out, index] = trainer.build_linear_model(statistics, held_out, feature_count)
    return results
