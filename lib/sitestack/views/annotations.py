"""Builds the texts that Spark NLP annotates, and converts the stored annotations to special terms."""

from collections.abc import Collection, Iterator

import polars as pl
from xxhash import xxh3_64_intdigest

from sitestack.config import AnnotatorConfig, ViewConfig
from sitestack.errors import InputError
from sitestack.text.tokenizer import format_special_terms
from sitestack.views.attachments import IMAGE_READINGS
from sitestack.views.fields.base import FieldContext, load_fields
from sitestack.views.page_selection import clean_pages, select_view_pages
from sitestack.views.page_texts import add_field_texts, add_shared_columns, build_body_text


def iter_annotator_inputs(pages: pl.DataFrame, views: Collection[ViewConfig]) -> Iterator[pl.DataFrame]:
    """Yield, for each annotator of `views`, its non-empty input texts from the batch `pages`.

    Each frame has the columns `site`, `text`, its `digest`, and `pipeline`, the annotator's fingerprint.
    """
    annotated_views = [view for view in views if view.nlp]
    body_fields = {
        view: [field for field in load_fields([view]) if not field.is_appended] for view in annotated_views
    }
    image_readings = IMAGE_READINGS.read_rows(pages)
    pages = clean_pages(pages, annotated_views, with_images=False)
    pages = add_shared_columns(pages, (field for fields in body_fields.values() for field in fields))
    for view, view_pages in select_view_pages(pages, annotated_views).items():
        view_pages = add_field_texts(view_pages, body_fields[view], FieldContext(view, image_readings))
        view_pages = view_pages.with_columns(text=build_body_text(view))
        for annotator in view.nlp.values():
            inputs = _build_annotator_inputs(view_pages, annotator).filter(pl.col("text") != "")
            yield inputs.with_columns(pipeline=pl.lit(annotator.fingerprint))


def build_annotation_terms(
    pages: pl.DataFrame, name: str, annotator: AnnotatorConfig, annotations: pl.DataFrame
) -> pl.Series:
    """Return each site's annotations as special terms, one per line so that no n-gram spans two.

    Args:
        pages: A view's pages, with their body in `text`.
        name: The annotator's key in `nlp`, which prefixes its terms.
        annotator: The annotator.
        annotations: The rows of the attachment `ANNOTATIONS`.

    Raises:
        InputError: A site's text has no stored annotations.
    """
    inputs = _build_annotator_inputs(pages, annotator)
    annotated = inputs.join(annotations.unique("digest"), "digest", "left", maintain_order="left")
    is_missing = pl.col("found").is_null() & (pl.col("text") != "")
    if annotated.select(is_missing.any()).item():
        raise InputError("The crawl changed while its pages were being annotated. Run the command again.")
    terms = annotated["found"].list.eval(format_special_terms(name, pl.element()))
    return terms.list.join("\n").fill_null("")


def _build_annotator_inputs(pages: pl.DataFrame, annotator: AnnotatorConfig) -> pl.DataFrame:
    """Return `site`, `text` and `digest`. The text is `annotator.characters` of the pages, in rank order."""
    max_characters = annotator.characters
    page_text = pl.col("text").str.head(max_characters)
    if annotator.languages:
        page_text = pl.when(pl.col("language").is_in(annotator.languages)).then(page_text)
    site_text = pl.col("text").sort_by("rank").str.join("\n").str.head(max_characters).str.strip_chars()
    inputs = pages.with_columns(text=page_text).group_by("site", maintain_order=True).agg(site_text)
    seed = int(str(annotator.fingerprint), 16)
    # Spark has no unsigned integers, so the hash is shifted into the range of int64.
    digests = [xxh3_64_intdigest(text.encode(), seed) - 2**63 for text in inputs["text"]]
    return inputs.with_columns(digest=pl.Series(digests, dtype=pl.Int64))
