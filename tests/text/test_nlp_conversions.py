"""Model and treebank conversions that run without Spark NLP. The others are in tests/spark_nlp."""

import gzip
import json

import numpy as np
import pytest
from onnx.reference import ReferenceEvaluator

from sitestack import api
from sitestack.errors import InputError, SetupError
from sitestack.text.nlp.bert_export import export_bert
from sitestack.text.nlp.treebanks import read_treebank
from tests.helpers.bert import write_tiny_bert

CONLLU = """# text = Prix du pain
1\tPrix\tprix\tNOUN\t_
2-3\tdu\t_\t_\t_
2\tde\tde\tADP\t_
3\tle\tle\tDET\t_
3.1\test\têtre\tAUX\t_
4\tpain\tpain\tNOUN\t_

1\t#\t#\tSYM\t_
2\tété\tété\tNOUN\t_"""


@pytest.fixture
def bert_directory(tmp_path):
    write_tiny_bert(tmp_path / "bert")
    return tmp_path / "bert"


@pytest.mark.torch
def test_onnx_logits_match_transformers(bert_directory, tmp_path):
    import torch
    from transformers import BertForTokenClassification

    export_bert(str(bert_directory), tmp_path)
    ids = np.array([[2, 4, 5, 6, 3], [2, 6, 3, 0, 0]])
    is_token = ids > 0
    inputs = {
        "input_ids": ids,
        "attention_mask": is_token.astype(np.int64),
        "token_type_ids": np.zeros_like(ids),
    }
    (actual,) = ReferenceEvaluator(str(tmp_path / "model.onnx")).run(None, inputs)
    reference_model = BertForTokenClassification.from_pretrained(bert_directory).eval()
    tensors = {name: torch.tensor(values) for name, values in inputs.items()}
    expected = reference_model(**tensors).logits.detach().numpy()
    np.testing.assert_allclose(actual[is_token], expected[is_token], atol=1e-4)


def test_model_without_tokenizer_config_is_case_insensitive(bert_directory, tmp_path):
    assert export_bert(str(bert_directory), tmp_path) is False


def test_export_writes_labels_in_id_order(bert_directory, tmp_path):
    export_bert(str(bert_directory), tmp_path)
    assert (tmp_path / "assets/labels.txt").read_text().split() == ["O", "B-ORG", "B-LOC"]


def test_corrupt_weights_are_rejected(bert_directory, tmp_path):
    (bert_directory / "model.safetensors").write_bytes(b"corrupt")
    with pytest.raises(InputError, match="corrupt or incomplete"):
        export_bert(str(bert_directory), tmp_path)


def test_unsupported_architecture_is_rejected(bert_directory, tmp_path):
    config = {"architectures": ["RobertaForTokenClassification"]}
    (bert_directory / "config.json").write_text(json.dumps(config))
    with pytest.raises(InputError, match="not a standard BertForTokenClassification"):
        export_bert(str(bert_directory), tmp_path)


def test_missing_model_file_is_named_in_error(bert_directory, tmp_path):
    (bert_directory / "vocab.txt").unlink()
    with pytest.raises(InputError, match=r"has no vocab\.txt"):
        export_bert(str(bert_directory), tmp_path)


@pytest.mark.parametrize(
    ("file_name", "data"),
    [
        ("a.conllu", CONLLU.encode()),
        ("windows.conllu", CONLLU.replace("\n", "\r\n").encode("utf-8-sig")),
        ("a.conllu.GZ", gzip.compress(CONLLU.encode())),
    ],
)
def test_treebank_is_read_as_surface_forms_with_tags(tmp_path, file_name, data):
    (tmp_path / file_name).write_bytes(data)
    assert read_treebank(tmp_path / file_name) == [
        [("Prix", "NOUN"), ("du", "ADP"), ("pain", "NOUN")],
        [("#", "SYM"), ("été", "NOUN")],
    ]


@pytest.mark.parametrize(
    ("text", "cause"),
    [("site,label\n", "line 1, is not CoNLL-U"), ("1\tpumps\tpump\tNNS\n", "universal tags")],
)
def test_invalid_treebank_is_rejected_with_cause(tmp_path, text, cause):
    (tmp_path / "a.conllu").write_text(text)
    with pytest.raises(InputError, match=cause):
        read_treebank(tmp_path / "a.conllu")


def test_missing_spark_nlp_is_reported_before_workspace_is_created(demo, tmp_path):
    with pytest.raises(SetupError, match=r"needs Spark NLP.*local-nlp"):
        api.run(
            None,
            demo / "crawl",
            workspace=tmp_path / "workspace",
            labels=demo / "labels.csv",
            overrides={"views.text.nlp.phrase.pipeline": "tagger"},
        )
    assert not (tmp_path / "workspace").exists()
