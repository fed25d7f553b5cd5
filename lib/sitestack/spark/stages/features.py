"""Builds the `features` table, and runs the distributed jobs that aggregate and resolve its terms."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import polars as pl
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from sitestack.config import AnalyzerConfig, BaseModelConfig
from sitestack.ensemble.folds import TrainingSet
from sitestack.features.analyzers import TextBatch, build_analyzer
from sitestack.features.embeddings import Encoders, get_cached_embeddings
from sitestack.features.feature_rows import iter_feature_rows
from sitestack.features.selection import TermSelection, prune_unselected_terms
from sitestack.features.term_statistics import Postings, TermStatistics
from sitestack.features.vectors import build_term_matrix, compute_coverage
from sitestack.spark import transfer
from sitestack.spark.site_joins import SiteJoin
from sitestack.spark.workspace import Workspace
from sitestack.views.attachments import CACHED_EMBEDDINGS

# `recipe` is `AnalyzerConfig.name`, and `terms` and `values` are `AnalyzerOutput.arrays`.
FEATURES_SCHEMA = pa.schema(
    [
        ("site", pa.string()),
        ("recipe", pa.string()),
        ("terms", pa.list_(pa.int64())),
        ("values", pa.list_(pa.float32())),
        ("digest", pa.int64()),
    ]
)
_TEXT_BYTES_PER_BATCH = 1 << 22
_POSTINGS_PER_BUCKET = 2_000_000
# With more buckets than this, their statistics are merged and pruned again before the driver collects them.
_MAX_COLLECTED_BUCKETS = 8


def _iter_view_batches(batches: transfer.Batches) -> Iterator[tuple[str, pl.DataFrame]]:
    """Yield a view name and rows of that view with about `_TEXT_BYTES_PER_BATCH` of text at most."""
    for batch in batches:
        chunk_index = pl.col("text").str.len_bytes().cast(pl.Int64).cum_sum() // _TEXT_BYTES_PER_BATCH
        for (view_name, _), rows in pl.DataFrame(batch).group_by("view", chunk_index):
            yield str(view_name), rows


def read_stored_embeddings(workspace: Workspace) -> SiteJoin | None:
    """Return the embeddings that training in `workspace` has stored, or None without a `features` table."""
    features = workspace.find_table("features")
    if features is None:
        return None
    vectors = features.where(F.col("digest").isNotNull()).dropDuplicates(["site", "digest"])
    return SiteJoin.from_rows(vectors, CACHED_EMBEDDINGS)


def build_features_table(
    views: DataFrame,
    analyzer_configs: Sequence[AnalyzerConfig],
    encoders: Encoders,
    embedding_join: SiteJoin | None = None,
) -> DataFrame:
    """Return a row of `FEATURES_SCHEMA` for each site in `views` and each of `analyzer_configs`.

    `embedding_join` is the result of `read_stored_embeddings`. Vectors that it has for `encoders` are reused.
    """

    def analyze_partition(batches: transfer.Batches) -> transfer.Batches:
        for view_name, rows in _iter_view_batches(batches):
            batch = TextBatch(rows["text"], encoders.probes, get_cached_embeddings(rows))
            for config in analyzer_configs:
                if config.view == view_name:
                    yield _build_feature_batch(rows["site"], batch, config)

    texts = views.select("site", "view", "text")
    if embedding_join is not None:
        texts = texts.join(embedding_join.frame, "site", "left")
    if encoders.probes:
        # Spark would assign so few bytes to a single task, but embedding them takes minutes.
        texts = texts.repartition(transfer.get_parallelism(views.sparkSession), "site")
    return transfer.map_batches(texts, analyze_partition, FEATURES_SCHEMA)


def _build_feature_batch(sites: pl.Series, batch: TextBatch, config: AnalyzerConfig) -> pa.RecordBatch:
    analyzer = build_analyzer(config)
    output = analyzer.analyze_texts(batch)
    terms, values = (pa.ListArray.from_arrays(output.offsets, array) for array in output.arrays)
    columns = [sites.to_list(), [config.name] * len(sites), terms, values, analyzer.compute_digests(batch)]
    return pa.record_batch(columns, schema=FEATURES_SCHEMA)


def filter_analyzers(features: DataFrame, analyzer_configs: Sequence[AnalyzerConfig]) -> DataFrame:
    """Return the rows of `features` that belong to `analyzer_configs`."""
    return features.where(F.col("recipe").isin([config.name for config in analyzer_configs]))


def aggregate_term_statistics(
    features: DataFrame, base_models: Sequence[BaseModelConfig], training_set: TrainingSet, posting_count: int
) -> dict[AnalyzerConfig, TermStatistics]:
    """Return, by analyzer, the statistics of every term that `base_models` could select on a nested split.

    Terms are partitioned by hash into buckets, and each bucket prunes the terms that it does not select.
    `posting_count`, the estimated number of distinct (site, term) pairs, determines the number of buckets.
    """
    selections_by_analyzer: dict[AnalyzerConfig, set[TermSelection]] = defaultdict(set)
    for base_model in base_models:
        selections_by_analyzer[base_model.analyzer].add(TermSelection.from_config(base_model))
    analyzer_configs = list(selections_by_analyzer)
    selections = list(selections_by_analyzer.values())
    site_indexes = training_set.site_indexes
    site_cells = training_set.cells
    cell_sizes = training_set.cell_sizes
    splits = training_set.nested_splits
    task_count = min(transfer.get_parallelism(features.sparkSession), _MAX_COLLECTED_BUCKETS)
    bucket_count = task_count * (posting_count // (_POSTINGS_PER_BUCKET * task_count) + 1)

    def split_postings(batches: transfer.Batches) -> transfer.KeyedObjects:
        for config, sites, output in iter_feature_rows(batches, analyzer_configs, site_indexes):
            postings = Postings.from_vectors(
                build_analyzer(config).to_feature_vectors(output), site_cells[sites]
            )
            first_key = analyzer_configs.index(config) * bucket_count
            yield from enumerate(postings.split_buckets(bucket_count), first_key)

    def aggregate_bucket(key: int, postings: list[Postings]) -> transfer.KeyedObjects:
        analyzer_index = key // bucket_count
        min_sites = min(selection.min_sites for selection in selections[analyzer_index])
        statistics = TermStatistics.from_postings(postings, cell_sizes, min_sites)
        yield analyzer_index, prune_unselected_terms(statistics, selections[analyzer_index], splits)

    def merge_buckets(analyzer_index: int, buckets: list[TermStatistics]) -> transfer.KeyedObjects:
        statistics = TermStatistics.from_parts(buckets)
        yield analyzer_index, prune_unselected_terms(statistics, selections[analyzer_index], splits)

    keyed_postings = transfer.map_partitions(filter_analyzers(features, analyzer_configs), split_postings)
    results = transfer.reduce_by_key(keyed_postings, len(analyzer_configs) * bucket_count, aggregate_bucket)
    if bucket_count > _MAX_COLLECTED_BUCKETS:
        results = transfer.reduce_by_key(results, len(analyzer_configs), merge_buckets)
    parts_by_analyzer: dict[AnalyzerConfig, list[TermStatistics]] = defaultdict(list)
    for analyzer_index, statistics in transfer.collect_objects(results):
        parts_by_analyzer[analyzer_configs[analyzer_index]].append(statistics)
    return {config: TermStatistics.from_parts(parts) for config, parts in parts_by_analyzer.items()}


def compute_held_out_coverage(
    features: DataFrame,
    analyzer_configs: Sequence[AnalyzerConfig],
    site_indexes: Mapping[str, int],
    folds: np.ndarray,
    vocabularies: Sequence[Mapping[str, np.ndarray]],
) -> dict[str, np.ndarray]:
    """Return, by view name, each site's coverage by the vocabulary that was selected without its fold.

    Args:
        features: Rows of the `features` table.
        analyzer_configs: One analyzer for each view.
        site_indexes: The index of each site in `folds` and in the result.
        folds: The fold of each site.
        vocabularies: For each fold, the ascending terms by view name.
    """

    def compute_partition_coverage(batches: transfer.Batches) -> transfer.KeyedObjects:
        for config, sites, output in iter_feature_rows(batches, analyzer_configs, site_indexes):
            analyzer = build_analyzer(config)
            for fold, terms_by_view in enumerate(vocabularies):
                rows = np.flatnonzero(folds[sites] == fold)
                terms = terms_by_view[config.view]
                term_matrix = build_term_matrix(analyzer.to_feature_vectors(output.select_sites(rows)), terms)
                yield 0, (config.view, sites[rows], compute_coverage(term_matrix, np.ones(len(terms))))

    coverage = {config.view: np.zeros(len(folds)) for config in analyzer_configs}
    results = transfer.map_partitions(
        filter_analyzers(features, analyzer_configs), compute_partition_coverage
    )
    for _, (view_name, sites, site_coverage) in transfer.collect_objects(results):
        coverage[view_name][sites] = site_coverage
    return coverage


def find_widespread_terms(
    features: DataFrame,
    candidates: Mapping[AnalyzerConfig, np.ndarray],
    site_indexes: Mapping[str, int],
    groups: np.ndarray,
    min_groups: int,
) -> dict[AnalyzerConfig, np.ndarray]:
    """Return the terms in `candidates` that occur in sites of at least `min_groups` different `groups`.

    `site_indexes` gives the index of each site in `groups`.
    """
    analyzer_configs = list(candidates)
    vocabularies = {config: np.unique(terms) for config, terms in candidates.items()}

    def merge_occurrences(frames: list[pl.DataFrame]) -> pl.DataFrame:
        """Return the distinct (term, group) rows of `frames`, at most `min_groups` for each term."""
        return pl.concat(frames).unique().filter(pl.int_range(pl.len()).over("term") < min_groups)

    def list_occurrences(batches: transfer.Batches) -> transfer.KeyedObjects:
        occurrences: dict[AnalyzerConfig, pl.DataFrame] = {}
        for config, sites, output in iter_feature_rows(batches, analyzer_configs, site_indexes):
            terms = vocabularies[config]
            entries = build_term_matrix(build_analyzer(config).to_feature_vectors(output), terms).tocoo()
            frames = [pl.DataFrame({"term": terms[entries.col], "group": groups[sites[entries.row]]})]
            if config in occurrences:
                frames.append(occurrences[config])
            occurrences[config] = merge_occurrences(frames)
        for config, frame in occurrences.items():
            yield analyzer_configs.index(config), frame

    results = transfer.map_partitions(filter_analyzers(features, analyzer_configs), list_occurrences)
    keyed_frames = transfer.collect_objects(results)
    widespread_terms = {}
    for index, config in enumerate(analyzer_configs):
        frames = [frame for key, frame in keyed_frames if key == index]
        group_counts = merge_occurrences(frames).group_by("term").len()
        widespread_terms[config] = group_counts.filter(pl.col("len") >= min_groups)["term"].to_numpy()
    return widespread_terms


def collect_term_strings(
    views: DataFrame, terms: Mapping[AnalyzerConfig, np.ndarray]
) -> dict[AnalyzerConfig, dict[int, str]]:
    """Return, by analyzer, the string of each hash in `terms` that occurs in the texts of `views`."""

    def resolve_partition(batches: transfer.Batches) -> transfer.KeyedObjects:
        unresolved = dict(terms)
        for view_name, rows in _iter_view_batches(batches):
            batch = TextBatch(rows["text"])
            for config in terms:
                if config.view == view_name and len(unresolved[config]):
                    strings = build_analyzer(config).resolve_term_strings(batch, unresolved[config])
                    unresolved[config] = np.setdiff1d(unresolved[config], np.fromiter(strings, np.int64))
                    yield 0, (config, strings)

    term_strings: dict[AnalyzerConfig, dict[int, str]] = {config: {} for config in terms}
    results = transfer.map_partitions(views.select("view", "text"), resolve_partition)
    for _, (config, strings) in transfer.collect_objects(results):
        term_strings[config].update(strings)
    return term_strings
