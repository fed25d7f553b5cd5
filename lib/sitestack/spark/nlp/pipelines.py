"""Locates, loads and runs the Spark NLP pipelines of a config's views."""

import re
import sys
import time
from collections.abc import Iterable, Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F
from xxhash import xxh3_64_hexdigest

from sitestack.config import AnnotatorConfig, Config
from sitestack.errors import InputError
from sitestack.io import storage
from sitestack.spark.nlp.runtime import check_nlp_session, prepare_spark_nlp
from sitestack.spark.workspace import Workspace
from sitestack.utils.progress import log_step

_PRETRAINED = re.compile(r"pretrained:(?P<language>\w+)/(?P<name>[\w.-]+)")
_TIMING_SECONDS = 3


@dataclass(frozen=True)
class Pipeline:
    """A loaded Spark NLP pipeline.

    Attributes:
        model: The `PipelineModel`.
        text_column: The name of its input column.
        chunk_columns: The names of its output columns that hold chunks.
        fingerprint: A hash of its stages and their parameters.
    """

    model: Any
    text_column: str
    chunk_columns: list[str]
    fingerprint: str

    def annotate_texts(self, texts: DataFrame) -> DataFrame:
        """Annotate `texts`, which has the columns `digest` and `text`.

        Returns:
            The columns `digest` and `found`, a list of entity labels and the texts of other chunks.
        """

        def select_term(chunk: Column) -> Column:
            return F.coalesce(F.try_element_at(chunk["metadata"], F.lit("entity")), chunk["result"])

        annotated = self.model.transform(texts.select("digest", F.col("text").alias(self.text_column)))
        return annotated.select(
            "digest", F.transform(F.concat(*self.chunk_columns), select_term).alias("found")
        )

    def measure_throughput(self, texts: Sequence[str]) -> float:
        """Return the characters per second that one core of the driver annotates, measured on `texts`."""
        from sparknlp.base import LightPipeline

        light_pipeline = LightPipeline(self.model)._lightPipeline
        # The first call loads the models, so it is not timed.
        light_pipeline.annotateJava(texts[0][:200])
        start_time = time.perf_counter()
        character_count = 0
        for text in texts:
            light_pipeline.annotateJava(text)
            character_count += len(text)
            if time.perf_counter() - start_time > _TIMING_SECONDS:
                break
        return character_count / (time.perf_counter() - start_time)


def is_saved_pipeline(directory: storage.Location) -> bool:
    """Return whether `directory` holds a saved Spark ML pipeline."""
    return all(storage.is_present(f"{directory}/{part}") for part in ("metadata", "stages"))


def check_pipelines_available(annotators: Iterable[AnnotatorConfig]) -> None:
    """Check, without starting Spark, that Spark NLP is installed and the pipelines of `annotators` exist."""
    for annotator in annotators:
        prepare_spark_nlp()
        if not _PRETRAINED.fullmatch(annotator.pipeline) and not is_saved_pipeline(annotator.pipeline):
            raise InputError(
                f"There is no saved Spark NLP pipeline in {annotator.pipeline}. Create one with "
                "`train_tagger()` or `convert_entity_model()`, or name a pretrained one as "
                "pretrained:LANGUAGE/NAME."
            )


def resolve_pipelines(config: Config, workspace: Workspace, fallback_directory: str | None = None) -> Config:
    """Return `config` with the absolute location and the fingerprint of each pipeline.

    Args:
        config: The config. Views that no base model reads are removed from it.
        workspace: Provides the session that loads the pipelines.
        fallback_directory: Where to look, by name, for a pipeline that is no longer at its location.

    Raises:
        InputError: A pipeline is missing, or differs from the fingerprint that `config` has for it.
    """
    config = config.select_views(config.views)
    views = {}
    for view_name, view in config.views.items():
        annotators = {
            name: _resolve_annotator(annotator, workspace, fallback_directory)
            for name, annotator in view.nlp.items()
        }
        views[view_name] = view.model_copy(update={"nlp": annotators})
    return config.model_copy(update={"views": views})


def _resolve_annotator(
    annotator: AnnotatorConfig, workspace: Workspace, fallback_directory: str | None
) -> AnnotatorConfig:
    source = annotator.pipeline
    if not _PRETRAINED.fullmatch(source):
        source = storage.make_absolute(source)
        fallback_source = f"{fallback_directory}/{source.rpartition('/')[2]}"
        if fallback_directory and not is_saved_pipeline(source) and is_saved_pipeline(fallback_source):
            source = fallback_source
    resolved = annotator.model_copy(update={"pipeline": source})
    check_pipelines_available([resolved])
    fingerprint = load_pipeline(workspace.spark, source).fingerprint
    if annotator.fingerprint not in (None, fingerprint):
        raise InputError(f"The pipeline {source} is not the one that the model was trained with.")
    return resolved.model_copy(update={"fingerprint": fingerprint})


def load_pipeline(spark: SparkSession, source: str) -> Pipeline:
    """Return the pipeline at `source`, a directory or `pretrained:LANGUAGE/NAME`, cached for `spark`."""
    modified_at = None
    if not _PRETRAINED.fullmatch(source):
        modified_at = storage.get_file_info(f"{source}/metadata/part-00000").mtime_ns
    return _load_cached_pipeline(spark, source, modified_at)


@lru_cache(maxsize=8)
def _load_cached_pipeline(spark: SparkSession, source: str, modified_at: int | None) -> Pipeline:
    """`modified_at` is part of the cache key only, so that a rewritten directory is loaded again."""
    check_nlp_session(spark)
    from py4j.protocol import Py4JError
    from pyspark.errors import PySparkException
    from pyspark.ml import PipelineModel
    from sparknlp.base import DocumentAssembler, Finisher
    from sparknlp.pretrained import ResourceDownloader

    try:
        with log_step(f"Loading the pipeline {source}"), redirect_stdout(sys.stderr):
            if match := _PRETRAINED.fullmatch(source):
                model = ResourceDownloader.downloadPipeline(match["name"], match["language"])
            else:
                model = PipelineModel.load(to_spark_path(source))
    except (Py4JError, PySparkException, ValueError, ImportError, AttributeError) as error:
        cause = str(getattr(error, "java_exception", None) or error).partition("\n")[0][:200]
        raise InputError(f"Cannot load the Spark NLP pipeline {source} ({cause}).") from None
    if model is None:
        raise InputError(f"John Snow Labs has no pipeline {source.removeprefix('pretrained:')}.")
    # A Finisher discards the metadata that holds an entity's label.
    stages = [stage for stage in model.stages if not isinstance(stage, Finisher)]
    chunk_columns = [
        stage.getOutputCol() for stage in stages if getattr(stage, "outputAnnotatorType", "") == "chunk"
    ]
    if not chunk_columns or not isinstance(stages[0], DocumentAssembler):
        raise InputError(
            f"The pipeline {source} must start with a DocumentAssembler, and have a stage that gives chunks, "
            "such as a Chunker or a NerConverter."
        )
    text_column = stages[0].getOrDefault("inputCol")
    return Pipeline(PipelineModel(stages), text_column, chunk_columns, _hash_stages(stages))


def to_spark_path(location: storage.Location) -> str:
    """Return `location` with a scheme, without which a cluster would use its default filesystem."""
    path = storage.make_absolute(location)
    return f"file://{path}" if storage.is_local(location) else path


def _hash_stages(stages: Sequence[Any]) -> str:
    """A stage gets a new `uid` whenever it is trained or imported, and keeps it when saved or copied."""
    descriptions = []
    for stage in stages:
        parameters = sorted(
            (parameter.name, repr(value))
            for parameter, value in stage.extractParamMap().items()
            if isinstance(value, str | int | float | list)
        )
        descriptions.append((stage.uid, parameters))
    return xxh3_64_hexdigest(repr(descriptions).encode())
