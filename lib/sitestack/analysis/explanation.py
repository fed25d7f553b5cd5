"""Breaks one site's score into the contributions of the prior, the base models and their terms."""

from dataclasses import dataclass, field
from typing import Any

import polars as pl
import pyarrow as pa

from sitestack.analysis.attribution import Attribution, compute_attribution, list_term_contributions
from sitestack.errors import InputError
from sitestack.model.prediction import SiteBatch
from sitestack.views.builder import STATUS_OK

CONTRIBUTIONS_SCHEMA = pa.schema(
    [("kind", pa.string()), ("base_model", pa.string()), ("term", pa.string()), ("push", pa.float64())]
)


@dataclass(frozen=True)
class SiteExplanation:
    """The attributes of `sitestack.api.Explanation` that need no Spark, which are documented there."""

    site: str
    label: str
    rival: str
    probabilities: dict[str, float]
    score: float
    in_training: bool
    shares: dict[str, float]
    pages: dict[str, list[str]]
    query_views: list[str]
    parts_table: pa.Table = field(repr=False)


def check_site_status(site: str, status: str) -> None:
    """Raise InputError if `status` means that `site` has no prediction."""
    if status != STATUS_OK:
        raise InputError(f"{site} has no label to explain. Its status is {status}.")


def explain_batch(batch: SiteBatch) -> SiteExplanation:
    """Explain the prediction for the only site in `batch`.

    A training site is explained by the stack that was fitted without its fold.
    """
    model = batch.model
    site, status = batch.sites.select("site", "status").row(0)
    check_site_status(site, status)
    fold = int(model.get_folds([site])[0])
    meta_classifier = model.get_stack(fold).meta_classifier
    meta_features = model.score_base_models(fold, batch.counts).meta_features
    prediction = meta_classifier.predict(meta_features)
    assert prediction.probabilities is not None
    logits = meta_classifier.compute_logits(meta_features)[0]
    attribution = compute_attribution(model, fold, batch.counts)
    label_index = int(prediction.labels[0])
    runner_up_index = int(attribution.runner_up_classes[0])
    used_views = {
        feature_set.view
        for base_model_name in attribution.base_model_contributions
        for feature_set in model.config.base_models[base_model_name].feature_sets
    }
    pages = {name: view["urls"][0].to_list() for name, view in batch.views.items() if name in used_views}
    return SiteExplanation(
        site=site,
        label=model.classes[label_index],
        rival=model.classes[runner_up_index],
        probabilities=dict(zip(model.classes, prediction.probabilities[0].tolist(), strict=True)),
        score=float(logits[label_index] - logits[runner_up_index]),
        in_training=fold >= 0,
        shares={name: float(shares[0]) for name, shares in attribution.base_model_contributions.items()},
        pages=pages,
        query_views=[name for name in pages if model.config.views[name].query],
        parts_table=_build_contributions_table(batch, attribution),
    )


def _build_contributions_table(batch: SiteBatch, attribution: Attribution) -> pa.Table:
    """Return rows for the prior, for each term, and for what the terms leave of each base model's share."""
    texts = {name: view["text"] for name, view in batch.views.items()}
    terms = list_term_contributions(attribution, texts).drop("row")
    rows: list[dict[str, Any]] = [{"kind": "prior", "push": attribution.prior[0]}]
    rows += terms.with_columns(kind=pl.lit("term")).to_dicts()
    for name, shares in attribution.base_model_contributions.items():
        if name in attribution.constants and not batch.model.config.base_models[name].is_embedding:
            rows.append({"kind": "constant", "base_model": name, "push": attribution.constants[name][0]})
        else:
            term_total = terms.filter(pl.col("base_model") == name)["push"].sum()
            rows.append({"kind": "rest", "base_model": name, "push": shares[0] - term_total})
    return pa.Table.from_pylist(rows, CONTRIBUTIONS_SCHEMA)
