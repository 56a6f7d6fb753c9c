"""SigLIP 2 at a fixed resolution (Tschannen et al. 2025), in four files that load apart.

`image.onnx` gives a token for each patch. `pooling.onnx` turns those into a vector for each row of `focus`,
which is added to the logits of its attention: zeros give the model's own vector. `text.onnx` takes rows
of `vocabulary.npy`.
"""

from collections.abc import Iterator

import numpy as np

from roi_qdrant.encoders.graphs.builder import Graph
from roi_qdrant.encoders.graphs.transformer import Config, Transformer
from roi_qdrant.encoders.graphs.vocabulary import vocabulary
from roi_qdrant.encoders.graphs.weights import Weights

# A config names only what differs from these.
DEFAULTS = {
    "hidden_size": 768,
    "num_attention_heads": 12,
    "num_hidden_layers": 12,
    "hidden_act": "gelu_pytorch_tanh",
    "layer_norm_eps": 1e-6,
    "patch_size": 16,
    "image_size": 224,
    "vocab_size": 32000,
}
PIXEL_MEAN = PIXEL_DEVIATION = (0.5, 0.5, 0.5)


def build(weights: Weights, config: Config, quantised: bool) -> Iterator[tuple[str, bytes]]:
    vision, text = ({**DEFAULTS, **config[name]} for name in ("vision_config", "text_config"))
    yield "image.onnx", image_tower(weights.under("vision_model"), vision, quantised)
    yield "pooling.onnx", pooling_head(weights.under("vision_model.head"), vision)
    yield "text.onnx", text_tower(weights.under("text_model"), text, quantised)
    yield "vocabulary.npy", vocabulary(weights.under("text_model.embeddings"), text)
    yield "tokenizer.model", weights.path.with_name("tokenizer.model").read_bytes()


def image_tower(weights: Weights, config: Config, quantised: bool) -> bytes:
    graph = Graph(quantised, steps_by_row=True)
    tower, kernel = Transformer(graph, weights, config), weights.under("embeddings.patch_embedding")
    patches = tower.patches(kernel["weight"], kernel["bias"], PIXEL_MEAN, PIXEL_DEVIATION)
    tokens, _ = tower.blocks(tower.placed(patches, weights["embeddings.position_embedding.weight"]))
    tokens = tower.normalised(tokens, *weights.norm("post_layernorm"))
    return graph.serialise(tower.pixels, {"tokens": tokens})


def pooling_head(weights: Weights, config: Config) -> bytes:
    graph = Graph(quantised=False)
    head = Transformer(graph, weights, config)
    width, heads = head.width, head.heads
    to_query, to_key, to_value = np.split(weights["attention.in_proj_weight"], 3)
    query_bias, _, value_bias = np.split(weights["attention.in_proj_bias"], 3)
    # The probe is fixed, so each head's logits are one product with the tokens.
    query = (to_query @ weights["probe"].ravel() + query_bias) * (width // heads) ** -0.5
    probes = (query[:, None] * to_key).reshape(heads, -1, width).sum(axis=1)
    logits = graph.reshape(graph.add("Gemm", probes, "tokens", transB=1), heads, 1, -1)
    attention = graph.add("Softmax", graph.add("Add", logits, "focus"))
    values = graph.reshape(graph.add("Gemm", "tokens", to_value.T, value_bias), -1, heads, width // heads)
    mixed = graph.add("MatMul", attention, graph.add("Transpose", values, perm=[1, 0, 2]))
    mixed = graph.reshape(graph.add("Transpose", mixed, perm=[1, 0, 2]), -1, width)
    pooled = graph.linear(mixed, *weights.dense("attention.out_proj"))
    inputs = {"tokens": (np.float32, ["count", width]), "focus": (np.float32, ["vectors", "count"])}
    outputs = {"vectors": head.feed_forward(pooled, weights, "layernorm"), "attention": attention}
    return graph.serialise(inputs, outputs)


def text_tower(weights: Weights, config: Config, quantised: bool) -> bytes:
    graph = Graph(quantised, steps_by_row=True)
    tower = Transformer(graph, weights, config)
    tokens, _ = tower.blocks(graph.add("Add", "embeddings", weights["embeddings.position_embedding.weight"]))
    last = tower.normalised(graph.add("Gather", tokens, np.array([-1])), *weights.norm("final_layer_norm"))
    inputs = {"embeddings": (np.float32, ["count", tower.width])}
    return graph.serialise(inputs, {"vector": graph.add("Gemm", last, *weights.dense("head"))})
