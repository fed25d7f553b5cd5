"""Runs Spark NLP on texts that have no stored annotations, and joins the required annotations to sites."""

import math
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from sitestack.spark import transfer
from sitestack.spark.nlp.pipelines import load_pipeline
from sitestack.spark.site_joins import SiteJoin
from sitestack.spark.workspace import Workspace
from sitestack.utils.progress import log_progress, log_step
from sitestack.views.annotations import iter_annotator_inputs
from sitestack.views.attachments import ANNOTATIONS
from sitestack.views.site_batches import LimitedView, iter_limited_site_batches

_ANNOTATIONS_TABLE = "annotations"
_INPUTS_SCHEMA = pa.schema(
    [("site", pa.string()), ("pipeline", pa.string()), ("digest", pa.int64()), ("text", pa.string())]
)
# Annotations are committed at about this interval, which bounds the work that a killed run loses.
_COMMIT_INTERVAL_SECONDS = 300
# The sample on which a pipeline's throughput is measured.
_SAMPLE_TEXT_COUNT = 300
_MAX_SAMPLE_TEXT_CHARACTERS = 5000


@contextmanager
def open_annotation_join(
    workspace: Workspace, read_pages: Callable[[], DataFrame], limited_views: Collection[LimitedView]
) -> Iterator[SiteJoin | None]:
    """Yield the annotations that `limited_views` need, or None if no view has `nlp`.

    `read_pages` returns the pages. Missing annotations are computed and stored in `workspace` on entry.
    """
    sources_by_fingerprint = {
        str(annotator.fingerprint): annotator.pipeline
        for _, view in limited_views
        for annotator in view.nlp.values()
    }
    if not sources_by_fingerprint:
        yield None
        return
    inputs = _build_inputs(read_pages(), limited_views).persist()
    try:
        for fingerprint, source in sources_by_fingerprint.items():
            _store_missing_annotations(workspace, inputs.where(F.col("pipeline") == fingerprint), source)
        annotations = _read_stored_annotations(workspace).dropDuplicates(["digest"])
        site_annotations = inputs.select("site", "digest").distinct().join(annotations, "digest")
        yield SiteJoin.from_rows(site_annotations, ANNOTATIONS)
    finally:
        inputs.unpersist()


def _build_inputs(pages: DataFrame, limited_views: Collection[LimitedView]) -> DataFrame:
    def build_rows(batches: transfer.Batches) -> transfer.Batches:
        for site_pages, views in iter_limited_site_batches(batches, limited_views):
            for inputs in iter_annotator_inputs(site_pages, views):
                yield from inputs.select(_INPUTS_SCHEMA.names).to_arrow().cast(_INPUTS_SCHEMA).to_batches()

    return transfer.map_batches(pages, build_rows, _INPUTS_SCHEMA)


def _read_stored_annotations(workspace: Workspace) -> DataFrame:
    table = workspace.find_table(_ANNOTATIONS_TABLE)
    if table is None:
        return transfer.to_frame(workspace.spark, ANNOTATIONS.row_schema.empty_table())
    return table.select(ANNOTATIONS.row_schema.names)


def _store_missing_annotations(workspace: Workspace, inputs: DataFrame, source: str) -> None:
    """Run the pipeline at `source` on the `inputs` that have no annotations, and store the results."""

    def find_pending_inputs() -> DataFrame:
        return inputs.join(_read_stored_annotations(workspace), "digest", "left_anti").dropDuplicates(
            ["digest"]
        )

    text_count, character_count = (
        find_pending_inputs().agg(F.count("*"), F.sum(F.length("text"))).collect()[0]
    )
    if not text_count:
        return
    pipeline = load_pipeline(workspace.spark, source)
    core_count = workspace.spark.sparkContext.defaultParallelism
    sample = find_pending_inputs().select(F.col("text").substr(1, _MAX_SAMPLE_TEXT_CHARACTERS).alias("text"))
    characters_per_second = pipeline.measure_throughput([row.text for row in sample.take(_SAMPLE_TEXT_COUNT)])
    estimated_seconds = character_count / characters_per_second / core_count
    log_progress(
        f"{source} has {character_count:,} characters of {text_count:,} texts to read. Expect about "
        f"{_format_duration(estimated_seconds)} on {core_count} cores. The annotations are stored and reused."
    )
    part_count = math.ceil(estimated_seconds / _COMMIT_INTERVAL_SECONDS)
    for part_index in range(part_count):
        step_name = f"Annotating, part {part_index + 1} of {part_count}" if part_count > 1 else "Annotating"
        with log_step(step_name):
            texts = find_pending_inputs().where(F.pmod("digest", F.lit(part_count)) == part_index)
            # The texts are so small that Spark would otherwise put them all in one task.
            annotations = pipeline.annotate_texts(texts.repartition(core_count))
            workspace.append_rows(
                _ANNOTATIONS_TABLE, annotations.withColumn("pipeline", F.lit(pipeline.fingerprint))
            )


def _format_duration(seconds: float) -> str:
    if seconds < 100:
        return f"{math.ceil(seconds)} s"
    if seconds < 6000:
        return f"{seconds / 60:.0f} minutes"
    return f"{seconds / 3600:.1f} hours"
