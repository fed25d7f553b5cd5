"""Runs the benchmark of the innovation paper's claims on a tiny input."""

import pytest

from benchmarks import innovation_claims
from sitestack.config.loader import load_config
from tests.helpers.benchmark_data import FOLD_COUNT, write_benchmark_data
from tests.helpers.bert import write_tiny_bert


def test_claims_benchmark_reports_every_variant_and_search(spark, tmp_path):
    write_benchmark_data(tmp_path)
    write_tiny_bert(tmp_path / "bert")
    sizes = innovation_claims.Sizes(
        tasks=("company",), fold_count=FOLD_COUNT, genome_count=2, aligned_genome_count=2, warmup_count=0
    )
    rows = innovation_claims.main(tmp_path, tmp_path / "work", sizes, entity_model=tmp_path / "bert")
    f1_by_model = {row["model"]: float(row["company"].split()[0].rstrip(",")) for row in rows}
    searches = ("best aligned count", "genetic search", "random search")
    assert f1_by_model.keys() >= {
        *("description", "links", "big_document", "vote"),
        *("with lemmas", "with lemmas, without stop words", "with noun phrases", "with entity labels"),
        *(f"{learner}, {search}" for learner in ("svm", "vote") for search in searches),
    }
    assert all(0 <= f1 <= 1 for f1 in f1_by_model.values())
    assert f1_by_model[innovation_claims.REFERENCE_NAME] > 0.7


@pytest.mark.parametrize("task", innovation_claims.DEFAULT_SIZES.tasks)
def test_each_variant_changes_the_preset(task, tmp_path):
    preset = load_config("innovation")
    for overrides in innovation_claims.build_linguistic_variants(task, tmp_path).values():
        assert load_config(preset, overrides) != preset
