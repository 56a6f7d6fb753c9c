"""DINOv2 (Oquab et al. 2023).

The outputs are `tokens`, (1 + rows * columns, width) with the class token first, and `attention`,
(heads, 1 + rows * columns): where each head of the class token looks in the last layer.
"""

from collections.abc import Iterator

import numpy as np

from roi_qdrant.encoders.graphs.builder import Graph
from roi_qdrant.encoders.graphs.transformer import BlockNames, Config, Transformer
from roi_qdrant.encoders.graphs.weights import Weights

# Those of dinov2-small, whose folder need hold no config.
DEFAULTS = {
    "hidden_size": 384,
    "num_attention_heads": 6,
    "num_hidden_layers": 12,
    "hidden_act": "gelu",
    "layer_norm_eps": 1e-6,
    "patch_size": 14,
    "image_size": 518,
}
PIXEL_MEAN, PIXEL_DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
_NAMES = BlockNames(
    block="encoder.layer.{}",
    norms=("norm1", "norm2"),
    query_key_value=tuple(f"attention.attention.{part}" for part in ("query", "key", "value")),
    mixer="attention.output.dense",
    layer_scales=("layer_scale1.lambda1", "layer_scale2.lambda1"),
)


def build(weights: Weights, config: Config, quantised: bool) -> Iterator[tuple[str, bytes]]:
    yield "image.onnx", image_tower(weights, config, quantised)


def image_tower(weights: Weights, config: Config, quantised: bool) -> bytes:
    config = {**DEFAULTS, **config}
    # The larger models have a few huge tokens, and the small one is quicker without the remedy.
    graph = Graph(quantised, steps_by_row=config["hidden_size"] > DEFAULTS["hidden_size"])
    tower, embeddings = Transformer(graph, weights, config, _NAMES), weights.under("embeddings")
    kernel, positions = embeddings.under("patch_embeddings.projection"), embeddings["position_embeddings"][0]
    patches = tower.patches(kernel["weight"], kernel["bias"], PIXEL_MEAN, PIXEL_DEVIATION)
    first = embeddings["cls_token"][0] + positions[:1]
    tokens, attention = tower.blocks(graph.add("Concat", first, tower.placed(patches, positions[1:]), axis=0))
    outputs = {
        "tokens": tower.normalised(tokens, *weights.norm("layernorm")),
        "attention": graph.add("Gather", attention, np.array(0), axis=1),
    }
    return graph.serialise(tower.pixels, outputs)
