import math

import numpy as np
import polars as pl
import pytest
from rank_bm25 import BM25Okapi
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.model_selection import cross_val_score
from sklearn.naive_bayes import ComplementNB
from sklearn.pipeline import make_pipeline

from sitestack.config.loader import load_config
from sitestack.demo.sites import make_firm
from sitestack.text.bm25 import K1, B, compute_bm25_scores
from sitestack.views.builder import build_views
from tests.helpers.features import generate_corpus
from tests.helpers.pages import build_site_pages


class ReferenceBM25(BM25Okapi):
    """The implementation of `rank_bm25`, with the non-negative variant of IDF."""

    def _calc_idf(self, document_frequency):
        self.idf = {
            word: math.log(1 + (self.corpus_size - count + 0.5) / (count + 0.5))
            for word, count in document_frequency.items()
        }


@pytest.mark.parametrize("seed", range(5))
def test_scores_match_rank_bm25_on_each_site(seed):
    texts, _ = generate_corpus(60, seed=seed)
    site_ids = np.sort(np.random.default_rng(seed).integers(0, 12, 60))
    _, site_indexes = np.unique(site_ids, return_inverse=True)
    query = ["w1", "w3", "w22", "w27", "absent"]
    scores = compute_bm25_scores(pl.Series(texts), site_indexes, query)
    for site_index in np.unique(site_indexes):
        pages = [texts[row].split() for row in np.flatnonzero(site_indexes == site_index)]
        expected = ReferenceBM25(pages, k1=K1, b=B).get_scores(query)
        np.testing.assert_allclose(scores[site_indexes == site_index], expected)


def test_trailing_asterisk_matches_by_prefix():
    pages = pl.Series(["Innovative firm", "innovazione firm", "renovation firm"])
    first, second, third = compute_bm25_scores(pages, np.zeros(3, int), ["INNOVA*"])
    assert first == second > third == 0


def test_bm25_selection_outperforms_depth_order_when_deep_pages_are_predictive():
    firms = [make_firm(index) for index in range(400)]
    ranked_view = load_config("innovation", {"views.big_document.pages": 2}).views["big_document"]
    views = {"ranked": ranked_view, "shallowest": ranked_view.model_copy(update={"query": ()})}
    view_batch = build_views(build_site_pages({firm.host: firm.pages for firm in firms}), views)
    model = make_pipeline(TfidfVectorizer(), ComplementNB())
    y_true = [firm.innovative for firm in firms]
    auc = {
        name: cross_val_score(model, view["text"].to_list(), y_true, scoring="roc_auc").mean()
        for name, view in view_batch.views.items()
    }
    assert auc["ranked"] > auc["shallowest"] + 0.1
