"""Converts a BERT entity recognition model from Hugging Face into a directory that Spark NLP imports."""

import json
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from sitestack.errors import InputError
from sitestack.errors.messages import format_truncated_list

_REQUIRED_FILES = ("config.json", "vocab.txt", "model.safetensors")
_TOKENIZER_CONFIG_FILE = "tokenizer_config.json"
_MAX_CAUSE_LENGTH = 200


def export_bert(source: str, output_directory: Path) -> bool:
    """Write `model.onnx` and `assets/` to `output_directory`, and return whether the model is case-sensitive.

    `source` is a local directory or the name of a model on Hugging Face.

    Raises:
        InputError: The model is unavailable, incomplete, or not a standard `BertForTokenClassification`.
    """
    from safetensors import SafetensorError
    from safetensors.numpy import load_file

    from sitestack.text.nlp.bert_graph import build_token_classifier

    model_directory = _resolve_model_directory(source)
    try:
        config = json.loads((model_directory / "config.json").read_bytes())
        if not _is_supported_architecture(config):
            raise InputError(
                f"{source} is not a standard BertForTokenClassification model (GELU activation, absolute "
                "position embeddings). No other architecture can be converted."
            )
        onnx_model = build_token_classifier(config, load_file(model_directory / "model.safetensors"))
        labels = [config["id2label"][str(index)] for index in range(len(config["id2label"]))]
        is_case_sensitive = _is_case_sensitive(model_directory)
    except (ValueError, KeyError, TypeError, SafetensorError) as error:
        raise InputError(
            f"The model {source} is corrupt or incomplete ({type(error).__name__}: {error})."
        ) from None
    (output_directory / "assets").mkdir(parents=True)
    (output_directory / "model.onnx").write_bytes(onnx_model.SerializeToString())
    (output_directory / "assets/labels.txt").write_text("\n".join(labels), encoding="utf-8")
    shutil.copyfile(model_directory / "vocab.txt", output_directory / "assets/vocab.txt")
    return is_case_sensitive


def _is_supported_architecture(config: Mapping[str, Any]) -> bool:
    return (
        "BertForTokenClassification" in config.get("architectures", ())
        and config.get("hidden_act", "gelu") == "gelu"
        and config.get("position_embedding_type", "absolute") == "absolute"
    )


def _is_case_sensitive(model_directory: Path) -> bool:
    path = model_directory / _TOKENIZER_CONFIG_FILE
    tokenizer_config = json.loads(path.read_bytes()) if path.exists() else {}
    return not tokenizer_config.get("do_lower_case", True)


def _resolve_model_directory(source: str) -> Path:
    """Return the local directory of `source`, downloading the model if `source` is not a directory."""
    from huggingface_hub import snapshot_download

    directory = Path(source)
    if not directory.is_dir():
        try:
            file_names = [*_REQUIRED_FILES, _TOKENIZER_CONFIG_FILE]
            directory = Path(snapshot_download(source, allow_patterns=file_names))
        except (OSError, ValueError) as error:
            cause = str(error).strip().partition("\n")[0][:_MAX_CAUSE_LENGTH]
            raise InputError(
                f"'{source}' is not a directory, and downloading it from Hugging Face failed ({cause})."
            ) from None
    if missing_files := [name for name in _REQUIRED_FILES if not (directory / name).is_file()]:
        raise InputError(f"The model {source} has no {format_truncated_list(missing_files)}.")
    return directory
