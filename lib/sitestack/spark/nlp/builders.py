"""Builds Spark NLP pipelines that extract noun phrases and named entities."""

import logging
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.types import StringType, StructType

from sitestack.errors import InputError
from sitestack.io import storage
from sitestack.spark.nlp.pipelines import to_spark_path
from sitestack.spark.nlp.runtime import check_nlp_session, prepare_spark_nlp
from sitestack.spark.session import get_session
from sitestack.text.nlp.bert_export import export_bert
from sitestack.text.nlp.treebanks import Sentence, read_treebank
from sitestack.utils.progress import log_step
from sitestack.utils.scratch import get_scratch_directory

logger = logging.getLogger(__name__)

# Nouns with the adjectives before and after them, so that one pattern serves English, French and Polish.
_NOUN_PHRASE_PATTERN = "<ADJ>*<NOUN|PROPN>+<ADJ>*"
# A sentence ends at a line break or at final punctuation. Tokens keep hyphens, and elisions their apostrophe.
_SENTENCE_BOUNDARIES = [r"\n", r"(?<=[.!?])\s+"]
_PUNCTUATION = r"[\p{P}\p{S}&&[^'’-]]"
_AFTER_ELISION = r"(?<=\b(?i:[cdjlmnst]|qu|jusqu|lorsqu|puisqu|dell|all|dall|nell|sull|un)['’])"
_TOKEN_BOUNDARY = rf"\s+|(?={_PUNCTUATION})|(?<={_PUNCTUATION})|{_AFTER_ELISION}|(?=['’]s\b)"
_MAX_SENTENCE_CHARACTERS = 400
_TRAINING_ITERATIONS = 5


def train_tagger(
    spark: SparkSession | None,
    treebanks: storage.Location | Sequence[storage.Location],
    *,
    out: storage.Location,
) -> None:
    """Train a part-of-speech tagger, and save a Spark NLP pipeline that extracts noun phrases.

    Args:
        spark: A classic Spark 3.5 session with Spark NLP, or None to use the active one or start a local one.
        treebanks: One or more CoNLL-U files, plain or gzipped.
        out: The directory for the pipeline. It must not exist.
    """
    _check_output_absent(out)
    files = [treebanks] if isinstance(treebanks, storage.PATH_TYPES) else treebanks
    sentences = [sentence for file in files for sentence in read_treebank(file)]
    spark = _get_nlp_session(spark)
    from sparknlp.annotator import Chunker, PerceptronApproach

    with log_step(f"Training a tagger on {len(sentences):,} sentences"):
        approach = PerceptronApproach().setInputCols("sentence", "token").setOutputCol("tag")
        tagger = (
            approach.setPosColumn("tags")
            .setIterations(_TRAINING_ITERATIONS)
            .fit(_build_training_rows(spark, sentences))
        )
        chunker = Chunker().setInputCols("sentence", "tag").setOutputCol("phrase")
        _save_pipeline(spark, [tagger, chunker.setRegexParsers([_NOUN_PHRASE_PATTERN])], out)


def convert_entity_model(
    spark: SparkSession | None, model: storage.Location, *, out: storage.Location
) -> None:
    """Convert a BERT token classifier into a Spark NLP pipeline that extracts named entities.

    Args:
        spark: A classic Spark 3.5 session with Spark NLP, or None to use the active one or start a local one.
        model: A model name on Hugging Face, or a directory that holds such a model.
        out: The directory for the pipeline. It must not exist.
    """
    _check_output_absent(out)
    prepare_spark_nlp()
    from sparknlp.annotator import BertForTokenClassification, NerConverter

    with tempfile.TemporaryDirectory(dir=get_scratch_directory()) as scratch:
        with log_step(f"Converting {model}"):
            is_cased = export_bert(str(model), Path(scratch))
        spark = _get_nlp_session(spark)
        with log_step("Saving the pipeline"):
            bert = BertForTokenClassification.loadSavedModel(to_spark_path(scratch), spark)
            bert.setInputCols("sentence", "token").setOutputCol("tag").setCaseSensitive(is_cased)
            # A batch is padded to its longest sentence, and a page has lines of every length.
            bert.setBatchSize(1).setMaxSentenceLength(256)
            converter = NerConverter().setInputCols("sentence", "token", "tag").setOutputCol("entity")
            _save_pipeline(spark, [bert, converter], out)


def _check_output_absent(out: storage.Location) -> None:
    if storage.is_present(out):
        raise InputError(f"{out} exists, and models may depend on it. Use a new directory.")


def _get_nlp_session(spark: SparkSession | None) -> SparkSession:
    prepare_spark_nlp()
    spark = spark or get_session()
    check_nlp_session(spark)
    return spark


def _build_training_rows(spark: SparkSession, sentences: list[Sentence]) -> DataFrame:
    """The trainer reads only the column `tags`, but requires its other input columns to exist."""
    from sparknlp.annotation import Annotation

    def build_annotations(sentence: Sentence) -> list[tuple[Any, ...]]:
        annotations: list[tuple[Any, ...]] = []
        start = 0
        for word, tag in sentence:
            annotations.append(("pos", start, start + len(word) - 1, tag, {"word": word}, []))
            start += len(word) + 1
        return annotations

    schema = (
        StructType()
        .add("text", StringType())
        .add("tags", Annotation.arrayType(), metadata={"annotatorType": "pos"})
    )
    rows = spark.createDataFrame([("", build_annotations(sentence)) for sentence in sentences], schema)
    return _fit_pipeline(spark, []).transform(rows)


def _fit_pipeline(spark: SparkSession, stages: list[Any]) -> Any:
    """Return a PipelineModel of sentence detection and tokenization, followed by `stages`."""
    from pyspark.ml import Pipeline
    from sparknlp.annotator import RegexTokenizer, SentenceDetector
    from sparknlp.base import DocumentAssembler

    document = DocumentAssembler().setInputCol("text").setOutputCol("document")
    sentence = SentenceDetector().setInputCols("document").setOutputCol("sentence")
    sentence.setCustomBounds(_SENTENCE_BOUNDARIES).setUseCustomBoundsOnly(True).setSplitLength(
        _MAX_SENTENCE_CHARACTERS
    )
    token = RegexTokenizer().setInputCols("sentence").setOutputCol("token").setPattern(_TOKEN_BOUNDARY)
    return Pipeline(stages=[document, sentence, token, *stages]).fit(spark.createDataFrame([], "text string"))


def _save_pipeline(spark: SparkSession, stages: list[Any], out: storage.Location) -> None:
    _fit_pipeline(spark, stages).save(to_spark_path(out))
    logger.info(f"Pipeline: {out}")
