"""The innovation paper's base models as MLlib pipelines: vectorized once, cached, and refitted for each fold.

This does less than `sitestack train`: it has no BM25, inner folds or meta-learner, and stores nothing.
"""

from concurrent.futures import ThreadPoolExecutor
from functools import reduce

import numpy as np
from pyspark.ml import Pipeline
from pyspark.ml.classification import NaiveBayes
from pyspark.ml.feature import IDF, CountVectorizer, NGram, RegexTokenizer, UnivariateFeatureSelector
from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from sitestack.ingest.schema import HTML_ONLY_FIELDS
from sitestack.views.requirements import list_required_columns

LABELS_SCHEMA = "site string, label double, fold int"
# Like CrossValidator's `parallelism`, this uses the cores that are idle between Spark's stages.
CONCURRENT_FOLD_COUNT = 2


def vectorize_sites(pages, labels, config):
    """Return a cached frame of term counts for each base model of `config`. `labels` has `LABELS_SCHEMA`."""
    page_rank = F.row_number().over(Window.partitionBy("site").orderBy(F.length("url")))
    ranked_pages = pages.join(F.broadcast(labels), "site").withColumn("rank", page_rank)
    vectors_by_model = {}
    for name, base_model in config.base_models.items():
        texts = _build_site_texts(ranked_pages, config.views[base_model.view])
        tokenizer = RegexTokenizer(inputCol="text", outputCol="words", pattern=r"[\p{L}\p{N}]+", gaps=False)
        ngrams = NGram(n=2, inputCol="words", outputCol="pairs").transform(tokenizer.transform(texts))
        terms = ngrams.select("site", "label", "fold", F.concat("words", "pairs").alias("terms")).cache()
        vectorizer = CountVectorizer(
            inputCol="terms", outputCol="counts", minDF=2, binary=base_model.weighting == "binary"
        )
        vectors = vectorizer.fit(terms).transform(terms).drop("terms").cache()
        # This action fills the cache of `vectors` while `terms` is still cached.
        vectors.count()
        terms.unpersist()
        vectors_by_model[name] = vectors
    return vectors_by_model


def _build_site_texts(ranked_pages, view):
    # `logos` is not a stored column. The benchmarks configure no logos, so it is empty for sitestack too.
    stored_columns = list_required_columns([view])
    fields = [
        F.array_join(name, " ") if name in HTML_ONLY_FIELDS else F.col(name)
        for name in view.fields
        if name in stored_columns
    ]
    page_text = F.concat_ws(" ", *fields).substr(1, view.max_characters)
    site_text = F.concat_ws(" ", F.collect_list(page_text))
    selected_pages = ranked_pages.where(F.col("rank") <= view.pages)
    return selected_pages.groupBy("site", "label", "fold").agg(site_text.alias("text"))


def predict_fold(vectors, base_model, fold):
    """Fit `base_model` on the other folds of `vectors`, and return a frame of predictions for `fold`."""
    # Every view uses chi-square, which is MLlib's only selector that keeps vectors sparse.
    selector = UnivariateFeatureSelector(featuresCol="counts", outputCol="selected")
    selector.setFeatureType("categorical").setLabelType("categorical")
    selector.setSelectionThreshold(base_model.features)
    if base_model.learner == "bernoulli_nb":
        stages = [NaiveBayes(featuresCol="selected", modelType="bernoulli")]
    else:
        stages = [IDF(inputCol="selected", outputCol="weights"), NaiveBayes(featuresCol="weights")]
    model = Pipeline(stages=[selector, *stages]).fit(vectors.where(F.col("fold") != fold))
    return model.transform(vectors.where(F.col("fold") == fold)).select("site", "label", "prediction")


def cross_validate(pages, labels, config):
    """Return the out-of-fold accuracy of each base model of `config`. `labels` has `LABELS_SCHEMA`."""
    accuracy_by_model = {}
    for name, vectors in vectorize_sites(pages, labels, config).items():
        with ThreadPoolExecutor(CONCURRENT_FOLD_COUNT) as pool:
            futures = [
                pool.submit(predict_fold, vectors, config.base_models[name], fold)
                for fold in range(config.folds)
            ]
        rows = reduce(DataFrame.union, (future.result() for future in futures)).collect()
        accuracy_by_model[name] = np.mean([row.label == row.prediction for row in rows])
        vectors.unpersist()
    return accuracy_by_model
