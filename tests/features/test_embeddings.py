"""Tests embeddings with a tiny generated encoder, whose random weights suffice to distinguish words."""

import shutil
from types import SimpleNamespace

import numpy as np
import polars as pl
import pyarrow.parquet as pq
import pytest

from sitestack import api
from sitestack.config import AnalyzerConfig
from sitestack.errors import InputError
from sitestack.features.analyzers.embedding import load_encoder
from sitestack.features.embeddings import Encoders
from sitestack.model.persistence import load_model
from sitestack.spark.stages.features import build_features_table, read_stored_embeddings
from sitestack.spark.workspace import Workspace
from tests.helpers.features import build_text_config, generate_corpus

# PyTorch is imported inside the functions, so that this file can be collected without it.
pytestmark = pytest.mark.torch


def save_encoder(directory, seed):
    import torch
    from transformers import BertConfig, BertModel, BertTokenizer

    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *(f"w{index}" for index in range(401))]
    vocabulary = {word: index for index, word in enumerate(words)}
    BertTokenizer(vocabulary, model_max_length=64).save_pretrained(directory)
    torch.manual_seed(seed)
    config = BertConfig(
        vocab_size=len(words), hidden_size=96, intermediate_size=8, num_hidden_layers=1, num_attention_heads=1
    )
    BertModel(config).save_pretrained(directory)
    load_encoder.cache_clear()
    return str(directory)


def test_embedding_is_the_mean_of_evenly_spaced_passages(tmp_path):
    from sentence_transformers import SentenceTransformer

    config = AnalyzerConfig(view="text", terms="embedding", encoder=save_encoder(tmp_path, 0), passages=2)
    texts = pl.Series(["w1 " * 500 + "w2 " * 500, "", "w3 w4"])
    embeddings = Encoders.from_analyzers([config]).compute_features(texts, [config], {})[config]
    first, second, short = SentenceTransformer(config.encoder).encode(
        ["w1 " * 99, "w2 " * 99, "w3 w4"], normalize_embeddings=True
    )
    assert embeddings.offsets.tolist() == [0, 96, 96, 192]
    np.testing.assert_allclose(embeddings.values, np.concatenate([(first + second) / 2, short]), atol=1e-5)


def test_directory_without_an_encoder_raises_input_error(tmp_path):
    with pytest.raises(InputError, match="Can't load the encoder"):
        Encoders.from_analyzers([AnalyzerConfig(view="text", terms="embedding", encoder=str(tmp_path))])


@pytest.fixture(scope="module")
def trained(spark, tmp_path_factory):
    """The result of `api.run` with a linear and a kernel model on embeddings."""
    directory = tmp_path_factory.mktemp("embeddings")
    texts, labels = generate_corpus(120, signal=0.4)
    table = directory / "texts.csv"
    table.write_text("\n".join(["text,label", *map("{},{}".format, texts, labels)]))
    encoder = save_encoder(directory / "encoder", 0)
    linear = {"learner": "linear_svm", "terms": "embedding", "encoder": encoder}
    config = build_text_config({"linear": linear, "kernel": {**linear, "learner": "svm"}}, folds=3)
    workspace = directory / "workspace"
    result = api.run(spark, table, workspace=workspace, labels=table, config=config)
    return SimpleNamespace(result=result, config=config, workspace=workspace, encoder=encoder)


def test_embedding_models_learn(trained):
    assert trained.result.metrics["nested"]["f1"] > 0.8


def test_predictions_match_the_nested_probabilities(trained):
    audit_rows = pq.read_table(f"{trained.result.model}/audit/sites.parquet").to_pylist()
    expected = {row["site"]: row["p_1"] for row in audit_rows}
    actual = {row.site: row.p_1 for row in trained.result.predictions.collect()}
    assert actual == pytest.approx(expected, abs=1e-4)


def test_stored_embeddings_are_reused(spark, trained, tmp_path):
    # The encoder's name cannot be loaded, so the vectors can only come from the workspace.
    missing_encoder = str(tmp_path / "missing")
    config = trained.config.analyzers[0].model_copy(update={"encoder": missing_encoder})
    encoders = Encoders({missing_encoder: load_model(trained.result.model).encoders.probes[trained.encoder]})
    workspace = Workspace(trained.workspace, spark)
    features = build_features_table(
        workspace.read_table("views"), [config], encoders, read_stored_embeddings(workspace)
    )
    expected = dict(workspace.read_table("features").select("site", "values").collect())
    assert dict(features.select("site", "values").collect()) == expected


@pytest.fixture
def replaced_encoder(trained, tmp_path):
    """Replace the weights of the trained model's encoder for the duration of a test."""
    backup = shutil.move(trained.encoder, tmp_path / "backup")
    save_encoder(trained.encoder, 1)
    yield
    shutil.rmtree(trained.encoder)
    shutil.move(backup, trained.encoder)
    load_encoder.cache_clear()


@pytest.mark.usefixtures("replaced_encoder")
def test_prediction_rejects_a_changed_encoder(spark, trained):
    with pytest.raises(InputError, match="not the one that the model was trained with"):
        api.predict(spark, workspace=trained.workspace, model=trained.result.model)
