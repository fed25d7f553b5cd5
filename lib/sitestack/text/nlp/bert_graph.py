"""Builds the ONNX graph that Spark NLP loads from the weights of a BERT token classifier.

PyTorch's exporter does the same, but would add gigabytes of dependencies that nothing else needs.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

# The ONNX Runtime bundled with Spark NLP does not support much newer versions.
_OPSET_VERSION = 17
_IR_VERSION = 8
_DEFAULT_LAYER_NORM_EPSILON = 1e-12
# Added to the attention scores of padding tokens, so that their softmax weight is 0.
_PADDING_SCORE = -1e9


class _GraphBuilder:
    """Accumulates ONNX nodes. Tensors are passed by name, and each `add_` method returns its output's name.

    `module` is the name of a PyTorch module, which is the prefix of its keys in `weights`.
    """

    def __init__(self, config: Mapping[str, Any], weights: Mapping[str, np.ndarray]) -> None:
        self._config = config
        self._weights = weights
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[TensorProto] = []

    def add_node(self, operator: str, *inputs: Any, **attributes: Any) -> str:
        """Add an `operator` node. Each of `inputs` is a tensor name or a constant value."""
        input_names = [value if isinstance(value, str) else self._add_constant(value) for value in inputs]
        output_name = f"v{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, input_names, [output_name], **attributes))
        return output_name

    def add_embeddings(self) -> str:
        """Add the normalized sum of the word, token type and position embeddings."""
        token_count = self.add_node("Gather", self.add_node("Shape", "input_ids"), 1)
        position_ids = self.add_node("Range", 0, token_count, 1)
        embeddings = self._add_lookup("word", "input_ids")
        embeddings = self.add_node("Add", embeddings, self._add_lookup("token_type", "token_type_ids"))
        embeddings = self.add_node("Add", embeddings, self._add_lookup("position", position_ids))
        return self._add_layer_norm("bert.embeddings", embeddings)

    def add_attention_mask(self) -> str:
        """Add the additive padding mask, with shape (batch, 1, 1, tokens)."""
        is_padding = self.add_node("Sub", 1.0, self.add_node("Cast", "attention_mask", to=TensorProto.FLOAT))
        return self.add_node("Unsqueeze", self.add_node("Mul", is_padding, _PADDING_SCORE), [1, 2])

    def add_encoder_layer(self, module: str, hidden_states: str, mask: str) -> str:
        """Add self-attention and the feed-forward network, each with a residual connection."""
        context = self._add_self_attention(f"{module}.attention.self", hidden_states, mask)
        hidden_states = self._add_residual_output(f"{module}.attention.output", context, hidden_states)
        intermediate = self._add_gelu(self.add_dense(f"{module}.intermediate.dense", hidden_states))
        return self._add_residual_output(f"{module}.output", intermediate, hidden_states)

    def add_dense(self, module: str, tensor: str) -> str:
        """Add a linear layer with a bias."""
        product = self.add_node("MatMul", tensor, self._weights[f"{module}.weight"].T)
        return self.add_node("Add", product, self._weights[f"{module}.bias"])

    def _add_constant(self, value: Any) -> str:
        array = np.asarray(value)
        dtype = np.float32 if array.dtype.kind == "f" else np.int64
        name = f"c{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(array.astype(dtype), name))
        return name

    def _add_lookup(self, table_name: str, ids: str) -> str:
        return self.add_node("Gather", self._weights[f"bert.embeddings.{table_name}_embeddings.weight"], ids)

    def _add_layer_norm(self, module: str, tensor: str) -> str:
        scale = self._weights[f"{module}.LayerNorm.weight"]
        bias = self._weights[f"{module}.LayerNorm.bias"]
        epsilon = self._config.get("layer_norm_eps", _DEFAULT_LAYER_NORM_EPSILON)
        return self.add_node("LayerNormalization", tensor, scale, bias, epsilon=epsilon)

    def _add_residual_output(self, module: str, tensor: str, residual: str) -> str:
        projected = self.add_dense(f"{module}.dense", tensor)
        return self._add_layer_norm(module, self.add_node("Add", projected, residual))

    def _add_gelu(self, tensor: str) -> str:
        """Add x * (erf(x / sqrt(2)) + 1) * 0.5."""
        erf = self.add_node("Erf", self.add_node("Div", tensor, 2**0.5))
        product = self.add_node("Mul", tensor, self.add_node("Add", erf, 1.0))
        return self.add_node("Mul", product, 0.5)

    def _add_self_attention(self, module: str, hidden_states: str, mask: str) -> str:
        head_count = self._config["num_attention_heads"]
        head_size = self._config["hidden_size"] // head_count

        def add_projection(name: str, permutation: list[int]) -> str:
            """Project to (batch, tokens, head_count, head_size), and permute the axes."""
            projected = self.add_dense(f"{module}.{name}", hidden_states)
            # In `Reshape`, 0 keeps the input's dimension.
            by_head = self.add_node("Reshape", projected, [0, 0, head_count, head_size])
            return self.add_node("Transpose", by_head, perm=permutation)

        queries = add_projection("query", [0, 2, 1, 3])
        transposed_keys = add_projection("key", [0, 2, 3, 1])
        scores = self.add_node("Div", self.add_node("MatMul", queries, transposed_keys), head_size**0.5)
        attention_weights = self.add_node("Softmax", self.add_node("Add", scores, mask), axis=-1)
        values = add_projection("value", [0, 2, 1, 3])
        context = self.add_node("MatMul", attention_weights, values)
        context = self.add_node("Transpose", context, perm=[0, 2, 1, 3])
        return self.add_node("Reshape", context, [0, 0, head_count * head_size])


def build_token_classifier(config: Mapping[str, Any], weights: Mapping[str, np.ndarray]) -> onnx.ModelProto:
    """Return the ONNX model for the Hugging Face `config` and `weights` of a `BertForTokenClassification`.

    Its inputs are `input_ids`, `attention_mask` and `token_type_ids`, as int64 with shape (batch, tokens).
    Its output is `logits`, with shape (batch, tokens, labels).
    """
    builder = _GraphBuilder(config, weights)
    hidden_states = builder.add_embeddings()
    mask = builder.add_attention_mask()
    for layer_index in range(config["num_hidden_layers"]):
        hidden_states = builder.add_encoder_layer(f"bert.encoder.layer.{layer_index}", hidden_states, mask)
    builder.add_dense("classifier", hidden_states)
    builder.nodes[-1].output[0] = "logits"
    inputs = [
        helper.make_tensor_value_info(name, TensorProto.INT64, ["batch", "tokens"])
        for name in ("input_ids", "attention_mask", "token_type_ids")
    ]
    logits = helper.make_tensor_value_info("logits", TensorProto.FLOAT, ["batch", "tokens", "labels"])
    graph = helper.make_graph(builder.nodes, "bert", inputs, [logits], builder.constants)
    opset = helper.make_opsetid("", _OPSET_VERSION)
    return helper.make_model(graph, opset_imports=[opset], ir_version=_IR_VERSION)
