"""Under `fitting_pages` (the paper's n_p and n_n), text depends on the label and must never be scored."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest

from sitestack import api
from sitestack.config.loader import load_config
from sitestack.errors import InputError
from sitestack.features.embeddings import Encoders
from sitestack.ingest.schema import PAGE_FIELDS, RECORDS_SCHEMA
from sitestack.spark import transfer
from sitestack.spark.stages.base_models import fit_base_models
from sitestack.spark.stages.features import build_features_table
from sitestack.spark.stages.views import build_views_table
from tests.helpers.features import build_labeled_training_set, build_text_config, generate_corpus
from tests.helpers.pages import build_page_rows

PLAIN_CONFIG = build_text_config({"bayes": {"learner": "multinomial_nb"}, "svm": {"learner": "linear_svm"}})
FITTING_CONFIG = load_config(PLAIN_CONFIG, {"views.text.fitting_pages": {"positive": 3, "negative": 2}})
SCORING_TEXTS, LABELS = generate_corpus(90)
FITTING_TEXTS, _ = generate_corpus(90, signal=0.4)
TRAINING_SET = build_labeled_training_set(LABELS, folds=3)
HELD_OUT_FOLD = 1
IS_HELD_OUT = TRAINING_SET.folds == HELD_OUT_FOLD


def test_label_sets_the_page_count_of_the_fitting_view_only(spark):
    sites = {
        site: {f"http://{site}/{index}": f"<p>page{index}" for index in range(4)}
        for site in ("no.example", "yes.example")
    }
    schema = pa.schema(
        [
            ("site", pa.string()),
            ("content", pa.int64()),
            *map(RECORDS_SCHEMA.field, ["url", "fetched_at", *PAGE_FIELDS.names]),
        ]
    )
    pages = build_page_rows(sites).select(schema.names).to_arrow().cast(schema)
    rows = build_views_table(transfer.to_frame(spark, pages), FITTING_CONFIG, ["yes.example"]).collect()
    assert {(row.site, row.view): len(row.urls) for row in rows} == {
        ("no.example", "text"): 1,
        ("yes.example", "text"): 1,
        ("no.example", "text/fitting"): 2,
        ("yes.example", "text/fitting"): 3,
    }


def compute_outer_scores(spark, config, training_set, texts_by_view):
    """Return all sites' base model scores for the outer split that excludes `HELD_OUT_FOLD`."""
    views = pa.concat_tables(
        pa.table({"site": training_set.sites, "view": [view_name] * len(texts), "text": list(texts)})
        for view_name, texts in texts_by_view.items()
    )
    features = build_features_table(transfer.to_frame(spark, views), config.training_analyzers, Encoders({}))
    return fit_base_models(features, config, training_set, posting_count=0).get_scores((HELD_OUT_FOLD,))


@pytest.fixture(scope="module")
def scores(spark):
    texts_by_view = {"text": SCORING_TEXTS, "text/fitting": FITTING_TEXTS}
    return compute_outer_scores(spark, FITTING_CONFIG, TRAINING_SET, texts_by_view)


def test_models_are_fitted_on_fitting_texts_and_score_ordinary_texts(spark, scores):
    texts_by_view = {"text": np.where(IS_HELD_OUT, SCORING_TEXTS, FITTING_TEXTS)}
    expected = compute_outer_scores(spark, PLAIN_CONFIG, TRAINING_SET, texts_by_view)
    np.testing.assert_allclose(scores[IS_HELD_OUT], expected[IS_HELD_OUT], atol=1e-6)


def test_scores_are_independent_of_held_out_labels_and_fitting_texts(spark, scores):
    flipped_set = replace(TRAINING_SET, labels=np.where(IS_HELD_OUT, 1 - LABELS, LABELS))
    texts_by_view = {"text": SCORING_TEXTS, "text/fitting": np.where(IS_HELD_OUT, "w1 w2 w21", FITTING_TEXTS)}
    flipped_scores = compute_outer_scores(spark, FITTING_CONFIG, flipped_set, texts_by_view)
    np.testing.assert_allclose(scores, flipped_scores, atol=1e-9)


def test_more_than_two_classes_are_rejected(tmp_path):
    labels = tmp_path / "labels.csv"
    labels.write_text("site,label\n" + "".join(f"s{index}.example,c{index % 3}\n" for index in range(30)))
    with pytest.raises(InputError, match="fitting_pages needs two classes"):
        api.train(
            None,
            workspace=tmp_path / "workspace",
            labels=labels,
            model=tmp_path / "model",
            config=FITTING_CONFIG,
        )
