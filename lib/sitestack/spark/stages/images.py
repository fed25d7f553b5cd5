"""Computes the image readings that the workspace lacks, and joins all required readings to sites."""

import logging
import uuid
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from sitestack.errors import InputError
from sitestack.errors.messages import format_truncated_list
from sitestack.ingest import schema
from sitestack.io import storage
from sitestack.spark import transfer
from sitestack.spark.crawl_context import CrawlContext
from sitestack.spark.site_joins import SiteJoin
from sitestack.spark.stages.pages import read_current_records
from sitestack.spark.workspace import Workspace
from sitestack.utils.progress import log_step
from sitestack.views.attachments import IMAGE_READINGS
from sitestack.views.images.decoding import check_ocr
from sitestack.views.images.readings import (
    IMAGE_BYTES_SCHEMA,
    IMAGE_REQUESTS_SCHEMA,
    READINGS_SCHEMA,
    compute_readings,
    group_files,
    iter_image_requests,
    load_image_bytes,
)
from sitestack.views.site_batches import LimitedView, iter_limited_site_batches

logger = logging.getLogger(__name__)

_READINGS_TABLE = "images"
_REQUESTS_TABLE = "images_wanted"
_READING_KEY = ["digest", "reader"]
_MAX_IMAGE_REDIRECTS = 3
# Readings are committed after about this many images per task, which bounds the work that a killed run loses.
_TASK_IMAGES_PER_COMMIT = 1000


@contextmanager
def open_image_join(
    context: CrawlContext, read_pages: Callable[[], DataFrame], limited_views: Collection[LimitedView]
) -> Iterator[SiteJoin | None]:
    """Yield the image readings that `limited_views` need, or None if they need none or there are no images.

    `read_pages` returns the pages in `context`. Missing readings are computed and stored on entry.

    Raises:
        InputError: A view uses OCR and the crawl has no images, or a file that holds an image has changed.
    """
    workspace = context.workspace
    crawls = context.crawls
    ocr_languages = sorted({view.images.ocr for _, view in limited_views if view.images.ocr})
    if ocr_languages and not crawls.has_images:
        raise InputError(
            f"A view reads text from images, and the crawl '{crawls.key}' has no images. `crawl()` stores "
            "them if the config sets crawl.images and crawl.screenshots to true."
        )
    if not crawls.has_images or not any(view.images.readers for _, view in limited_views):
        yield None
        return
    if ocr_languages:
        transfer.run_tasks(workspace.spark, ocr_languages, check_ocr)
    records = read_current_records(workspace, crawls)
    requests = _build_image_requests(read_pages(), limited_views).join(
        _resolve_image_digests(records), "source"
    )
    with workspace.materialize_rows(_REQUESTS_TABLE, requests) as stored_requests:
        _store_missing_readings(workspace, stored_requests.select(_READING_KEY).distinct(), records)
        readings = _read_stored_readings(workspace).dropDuplicates(_READING_KEY).dropna(subset="value")
        yield SiteJoin.from_rows(stored_requests.join(readings, _READING_KEY), IMAGE_READINGS)


def _build_image_requests(pages: DataFrame, limited_views: Collection[LimitedView]) -> DataFrame:
    def build_rows(batches: transfer.Batches) -> transfer.Batches:
        for site_pages, views in iter_limited_site_batches(batches, limited_views):
            for requests in iter_image_requests(site_pages, views):
                table = requests.select(IMAGE_REQUESTS_SCHEMA.names).to_arrow()
                yield from table.cast(IMAGE_REQUESTS_SCHEMA).to_batches()

    return transfer.map_batches(pages, build_rows, IMAGE_REQUESTS_SCHEMA).distinct()


def _resolve_image_digests(records: DataFrame) -> DataFrame:
    """Return each URL, as `source`, with the `digest` of the image that it leads to after redirects."""
    newest = F.max(F.struct("fetched_at", "digest", "location"))
    captures = (
        records.where(F.col("kind").isin(schema.IMAGE, schema.REDIRECT))
        .groupBy("url")
        .agg(newest["digest"].alias("digest"), newest["location"].alias("location"))
    )
    sources = captures.withColumnRenamed("url", "source")
    targets = captures.toDF("location", "next_digest", "next_location")
    for _ in range(_MAX_IMAGE_REDIRECTS):
        sources = sources.join(targets, "location", "left").select(
            "source",
            F.coalesce("digest", "next_digest").alias("digest"),
            F.col("next_location").alias("location"),
        )
    return sources.select("source", "digest").dropna()


def _read_stored_readings(workspace: Workspace) -> DataFrame:
    table = workspace.find_table(_READINGS_TABLE)
    return transfer.to_frame(workspace.spark, READINGS_SCHEMA.empty_table()) if table is None else table


def _store_missing_readings(workspace: Workspace, reading_keys: DataFrame, records: DataFrame) -> None:
    """Compute and store a reading for each `digest` and `reader` in `reading_keys` that has none."""
    image_files = records.where(F.col("kind") == schema.IMAGE).select("digest", "file").distinct()
    task_count = transfer.get_parallelism(workspace.spark)

    def find_pending_keys() -> DataFrame:
        return reading_keys.join(_read_stored_readings(workspace), _READING_KEY, "left_anti")

    def count_pending_by_file() -> dict[str, int]:
        rows = find_pending_keys().join(image_files, "digest").groupBy("file").count().collect()
        return dict(sorted(map(tuple, rows)))

    pending_counts = count_pending_by_file()
    if not pending_counts:
        return
    # Stored in the column `work`, to select the readings of this call for the summary.
    run_id = uuid.uuid4().hex
    accessible_counts = {path: count for path, count in pending_counts.items() if _is_accessible(path)}
    file_groups = group_files(accessible_counts, task_count * _TASK_IMAGES_PER_COMMIT)
    for group_index, paths in enumerate(file_groups):
        with log_step(f"Reading images, part {group_index + 1} of {len(file_groups)}"):
            group_images = image_files.where(F.col("file").isin(paths))
            readings = _build_readings(group_images, find_pending_keys, task_count)
            workspace.append_rows(_READINGS_TABLE, readings.withColumn("work", F.lit(run_id)))
    if unread_files := count_pending_by_file():
        raise InputError(
            "Images are read from the crawl's original files, and these are missing or changed: "
            f"{format_truncated_list(unread_files, 3)}. Restore them, or ingest them from their current "
            "location. A URL's password or signature is not stored, so download such a file first."
        )
    new_readings = workspace.read_table(_READINGS_TABLE).where(F.col("work") == run_id)
    outcome_counts = sorted(new_readings.groupBy("outcome").count().collect())
    logger.info(f"Images: {', '.join(f'{outcome} {count:,}' for outcome, count in outcome_counts)}.")


def _build_readings(
    image_files: DataFrame, find_pending_keys: Callable[[], DataFrame], task_count: int
) -> DataFrame:
    """Return the pending readings of the images in `image_files`, loading each image from one file only."""
    digests_by_file = (
        image_files.join(find_pending_keys(), "digest", "left_semi")
        .groupBy("digest")
        .agg(F.min("file").alias("file"))
        .groupBy("file")
        .agg(F.collect_list("digest").alias("digests"))
    )
    images = transfer.map_batches(
        digests_by_file.repartition(task_count), load_image_bytes, IMAGE_BYTES_SCHEMA
    )
    # Repartitioned again, so that the images of a single file are spread over all cores.
    inputs = images.join(find_pending_keys(), "digest").repartition(task_count)
    return transfer.map_batches(inputs, compute_readings, READINGS_SCHEMA)


def _is_accessible(path: str) -> bool:
    try:
        return storage.is_present(path)
    except (InputError, OSError):
        return False
