"""Spark NLP and `run` on Spark 3.5. `make test` runs these in the second environment."""

import json
import logging
import re
import shutil

import pyarrow.parquet as pq
import pytest
from sklearn.metrics import f1_score

from sitestack import api
from sitestack.demo.sites import make_firm, write_crawl
from sitestack.errors import InputError
from sitestack.spark.nlp.pipelines import load_pipeline
from tests.helpers.bert import write_tiny_bert
from tests.helpers.files import read_csv

FIRMS = [make_firm(number) for number in range(2, 242)]


@pytest.fixture(scope="module")
def nlp_directory(spark, demo, tmp_path_factory):
    directory = tmp_path_factory.mktemp("nlp")
    api.train_tagger(spark, demo / "treebank.conllu", out=directory / "tagger")
    write_tiny_bert(directory / "bert")
    api.convert_entity_model(spark, directory / "bert", out=directory / "entities")
    return directory


@pytest.fixture(scope="module")
def run_result(spark, demo, nlp_directory):
    nlp = {
        "phrase": {"pipeline": str(nlp_directory / "tagger"), "languages": "en"},
        "entity": {"pipeline": str(nlp_directory / "entities"), "characters": 30},
    }
    return api.run(
        spark,
        demo / "crawl",
        workspace=nlp_directory / "w",
        labels=demo / "labels.csv",
        model=nlp_directory / "model",
        out=nlp_directory / "predictions.csv",
        config="innovation",
        overrides={
            "folds": 3,
            "baseline": False,
            "views.big_document": {"nlp": nlp, "lemmas": True},
            # Naive Bayes is weak here, and its score varies with the tagger, whose training has no seed.
            "base_models.big_document": {"learner": "linear_svm", "ngrams": [1, 1], "selector": "frequency"},
            "meta.learner": "pooled",
        },
    )


def annotate_texts(spark, source, *texts):
    frame = spark.createDataFrame(list(enumerate(texts)), "digest long, text string")
    return [row.found for row in sorted(load_pipeline(spark, str(source)).annotate_texts(frame).collect())]


def test_the_tagger_finds_noun_phrases_that_cross_no_line(spark, nlp_directory):
    # Training shuffles with no seed, so only sentences like the treebank's are sure to be tagged right.
    text = "Our research laboratory, spare parts, a new prototype."
    unusual_text = "\0 😀 <NOUN> $1 \\ " + "x" * 3000
    phrases, lines, _ = annotate_texts(
        spark, nlp_directory / "tagger", text, "Family business\nspring offer, fair prices.", unusual_text
    )
    assert phrases == ["research laboratory", "spare parts", "new prototype"]
    assert "fair prices" in lines
    assert not any("business" in phrase and "spring" in phrase for phrase in lines)


def test_run_classifies_new_sites_on_spark_3(spark, run_result, nlp_directory):
    assert spark.version.startswith("3.5")
    rows = {row["site"]: row for row in read_csv(nlp_directory / "predictions.csv")}
    new_firms = [firm for firm in FIRMS[160:] if len(firm.pages) > 1]
    y_true = [firm.innovative for firm in new_firms]
    y_pred = [rows[firm.host]["label"] == "yes" for firm in new_firms]
    assert f1_score(y_true, y_pred) > 0.7


def test_training_sites_get_their_nested_predictions(run_result, nlp_directory):
    rows = {row["site"]: row for row in read_csv(nlp_directory / "predictions.csv")}
    for site in pq.read_table(nlp_directory / "model/audit/sites.parquet").to_pylist():
        assert float(rows[site["site"]]["p_yes"]) == pytest.approx(site["p_yes"], abs=1e-4)


@pytest.fixture(scope="module")
def annotated_views(spark, run_result, nlp_directory):
    return api.export(spark, "views", workspace=nlp_directory / "w").where("view = 'big_document'").collect()


def test_only_pages_in_the_annotators_language_get_phrases(annotated_views):
    english_sites = {firm.host for firm in FIRMS if len(firm.pages) > 1 and 'lang="en"' in str(firm.pages)}
    sites_with_phrases = {row.site for row in annotated_views if "⟨phrase:" in row.text}
    assert len(sites_with_phrases) > 20
    assert sites_with_phrases - english_sites <= {firm.host for firm in FIRMS if len(firm.pages) == 1}


def test_entity_labels_come_from_the_first_characters_only(annotated_views):
    entities = [re.findall("⟨entity:(.*)⟩", row.text) for row in annotated_views]
    assert {"org", "loc"} >= {label for labels in entities for label in labels} != set()
    assert max(map(len, entities)) <= 10


def test_a_phrase_is_selected_as_a_term(run_result, nlp_directory):
    spellings = pq.read_table(nlp_directory / "model/terms.parquet")["spelling"].to_pylist()
    assert "⟨phrase:research_laboratory⟩" in spellings


def test_only_new_texts_are_annotated_after_a_time_estimate(
    spark, run_result, nlp_directory, tmp_path, caplog
):
    caplog.set_level(logging.INFO, "sitestack")
    write_crawl([*FIRMS[:20], make_firm(301)], tmp_path / "crawl")
    api.ingest(spark, tmp_path / "crawl", workspace=nlp_directory / "w", crawl="later")
    assert api.predict(spark, workspace=nlp_directory / "w", model=run_result.model).count() == 21
    assert re.search(
        r"tagger has [\d,]+ characters of 1 texts to read. Expect about \d+ s.*\nAnnotating",
        "\n".join(caplog.messages),
    )


@pytest.fixture
def moved_model(run_result, nlp_directory, tmp_path):
    """A copy of the model whose tagger is no longer at the location in its manifest."""
    model = shutil.copytree(nlp_directory / "model", tmp_path / "model")
    manifest = json.loads((model / "manifest.json").read_text())
    manifest["config"]["views"]["big_document"]["nlp"]["phrase"]["pipeline"] = str(tmp_path / "absent/tagger")
    (model / "manifest.json").write_text(json.dumps(manifest))
    return model


def test_a_model_finds_a_pipeline_in_its_parent_directory(spark, nlp_directory, moved_model):
    shutil.copytree(nlp_directory / "tagger", moved_model.parent / "tagger")
    rows = api.predict(spark, workspace=nlp_directory / "w", model=moved_model, crawl="main").collect()
    expected = {row["site"]: row["label"] or None for row in read_csv(nlp_directory / "predictions.csv")}
    assert {row.site: row.label for row in rows} == expected


def test_a_model_without_its_pipeline_is_rejected(spark, nlp_directory, moved_model):
    with pytest.raises(InputError, match="no saved Spark NLP pipeline"):
        api.predict(spark, workspace=nlp_directory / "w", model=moved_model)


def test_another_pipeline_of_the_same_name_is_rejected(spark, nlp_directory, moved_model):
    shutil.copytree(nlp_directory / "entities", moved_model.parent / "tagger")
    with pytest.raises(InputError, match="not the one that the model was trained with"):
        api.predict(spark, workspace=nlp_directory / "w", model=moved_model)


@pytest.fixture
def mock_model_hub(nlp_directory, monkeypatch):
    """Serves the pipelines en/chunks and en/tags, of which the second has no chunker."""
    from pyspark.ml import PipelineModel
    from sparknlp.base import Finisher
    from sparknlp.pretrained import ResourceDownloader

    stages = PipelineModel.load(str(nlp_directory / "tagger")).stages
    pipelines = {
        ("chunks", "en"): PipelineModel([*stages, Finisher().setInputCols("phrase")]),
        ("tags", "en"): PipelineModel(stages[:-1]),
    }
    monkeypatch.setattr(ResourceDownloader, "downloadPipeline", lambda *key: pipelines.get(key))


def test_a_pretrained_pipeline_is_requested_by_language_and_name(spark, mock_model_hub):
    assert annotate_texts(spark, "pretrained:en/chunks", "Spare parts.") == [["Spare parts"]]


@pytest.mark.parametrize(
    ("name", "message"),
    [("en/tags", "a stage that gives chunks"), ("pl/chunks", "has no pipeline pl/chunks")],
)
def test_an_unusable_pretrained_pipeline_is_rejected(spark, mock_model_hub, name, message):
    with pytest.raises(InputError, match=message):
        load_pipeline(spark, f"pretrained:{name}")


def test_a_pipeline_is_never_overwritten(spark, demo, nlp_directory):
    with pytest.raises(InputError, match="Use a new directory"):
        api.train_tagger(spark, demo / "treebank.conllu", out=nlp_directory / "tagger")
