"""Writes a tiny BERT token classifier with random weights."""

import json

import numpy as np

LABELS = ["O", "B-ORG", "B-LOC"]
HIDDEN_SIZE = 16
INTERMEDIATE_SIZE = 24
LAYER_COUNT = 2


def write_tiny_bert(directory, words=("acme", "makes", "pumps"), seed=0):
    """Create `directory` with a model in Hugging Face format, whose vocabulary contains `words`."""
    from safetensors.numpy import save_file

    vocabulary = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", *words]
    config = {
        "architectures": ["BertForTokenClassification"],
        "model_type": "bert",
        "vocab_size": len(vocabulary),
        "hidden_size": HIDDEN_SIZE,
        "intermediate_size": INTERMEDIATE_SIZE,
        "num_hidden_layers": LAYER_COUNT,
        "num_attention_heads": 4,
        "id2label": dict(enumerate(LABELS)),
    }
    directory.mkdir()
    save_file(_generate_weights(len(vocabulary), seed), directory / "model.safetensors", {"format": "pt"})
    (directory / "config.json").write_text(json.dumps(config))
    (directory / "vocab.txt").write_text("\n".join(vocabulary))


def _generate_weights(vocabulary_size, seed):
    shapes = _get_weight_shapes(vocabulary_size)
    rng = np.random.default_rng(seed)
    weights = {f"{module}.weight": rng.normal(0, 0.5, shape) for module, shape in shapes.items()}
    for module, shape in shapes.items():
        if not module.endswith("_embeddings"):
            weights[f"{module}.bias"] = rng.normal(0, 0.1, shape[0])
    return {name: array.astype(np.float32) for name, array in weights.items()}


def _get_weight_shapes(vocabulary_size):
    shapes = {
        "bert.embeddings.word_embeddings": (vocabulary_size, HIDDEN_SIZE),
        "bert.embeddings.position_embeddings": (512, HIDDEN_SIZE),
        "bert.embeddings.token_type_embeddings": (2, HIDDEN_SIZE),
        "bert.embeddings.LayerNorm": (HIDDEN_SIZE,),
        "classifier": (len(LABELS), HIDDEN_SIZE),
    }
    for layer_index in range(LAYER_COUNT):
        layer = f"bert.encoder.layer.{layer_index}"
        for module in ("self.query", "self.key", "self.value", "output.dense"):
            shapes[f"{layer}.attention.{module}"] = (HIDDEN_SIZE, HIDDEN_SIZE)
        shapes[f"{layer}.attention.output.LayerNorm"] = (HIDDEN_SIZE,)
        shapes[f"{layer}.output.LayerNorm"] = (HIDDEN_SIZE,)
        shapes[f"{layer}.intermediate.dense"] = (INTERMEDIATE_SIZE, HIDDEN_SIZE)
        shapes[f"{layer}.output.dense"] = (HIDDEN_SIZE, INTERMEDIATE_SIZE)
    return shapes
