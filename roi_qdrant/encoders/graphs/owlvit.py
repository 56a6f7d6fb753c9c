"""OWL-ViT (Minderer et al. 2022), in which every patch proposes a box.

The outputs of `image.onnx` have a row for each patch. `offsets` are the logits of the box's centre and sides,
less those of the patch's own. `classes` is the box's embedding, and then the shift and the raw scale of its
logits. `text.onnx` takes rows of `vocabulary.npy`, with no padding.
"""

from collections.abc import Iterator

import numpy as np

from roi_qdrant.encoders.graphs.builder import RUNTIME, Graph
from roi_qdrant.encoders.graphs.transformer import Config, Transformer
from roi_qdrant.encoders.graphs.vocabulary import vocabulary
from roi_qdrant.encoders.graphs.weights import Weights

PIXEL_MEAN, PIXEL_DEVIATION = (0.48145466, 0.4578275, 0.40821073), (0.26862954, 0.26130258, 0.27577711)


def build(weights: Weights, config: Config, quantised: bool) -> Iterator[tuple[str, bytes]]:
    yield "image.onnx", image_tower(weights, config, quantised)
    text = config["text_config"]
    yield "text.onnx", text_tower(weights.under("owlvit"), text, quantised)
    yield "vocabulary.npy", vocabulary(weights.under("owlvit.text_model.embeddings"), text)
    yield "merges.txt", weights.path.with_name("merges.txt").read_bytes()


def image_tower(weights: Weights, config: Config, quantised: bool) -> bytes:
    graph, vision = Graph(quantised, steps_by_row=True), weights.under("owlvit.vision_model")
    tower, embeddings = Transformer(graph, vision, config["vision_config"]), vision.under("embeddings")
    positions = embeddings["position_embedding.weight"]
    patches = tower.patches(embeddings["patch_embedding.weight"], 0, PIXEL_MEAN, PIXEL_DEVIATION)
    first = embeddings["class_embedding"] + positions[:1]
    tokens = graph.add("Concat", first, tower.placed(patches, positions[1:]), axis=0)
    tokens, _ = tower.blocks(tower.normalised(tokens, *vision.norm("pre_layernorm")))
    tokens = tower.normalised(tokens, *vision.norm("post_layernorm"))

    patches = graph.add("Slice", tokens, np.array([1]), np.array([np.iinfo(np.int64).max]))
    merged = graph.add("Mul", patches, graph.add("Gather", tokens, np.array(0)))
    features = hidden = tower.normalised(merged, *weights.norm("layer_norm"))
    for name in ("box_head.dense0", "box_head.dense1"):
        hidden = graph.add("Gelu", graph.add("Gemm", hidden, *weights.dense(name)), domain=RUNTIME)
    heads = [weights.dense(f"class_head.{name}") for name in ("dense0", "logit_shift", "logit_scale")]
    joined = (np.concatenate(columns, axis=-1) for columns in zip(*heads, strict=True))
    outputs = {
        "offsets": graph.add("Gemm", hidden, *weights.dense("box_head.dense2")),
        "classes": graph.add("Gemm", features, *joined),
    }
    return graph.serialise(tower.pixels, outputs)


def text_tower(weights: Weights, config: Config, quantised: bool) -> bytes:
    graph, text = Graph(quantised, steps_by_row=True), weights.under("text_model")
    tower, positions = Transformer(graph, text, config), text["embeddings.position_embedding.weight"]
    count, start = graph.add("Shape", "embeddings", end=1), np.array([0])
    later = np.triu(np.full((len(positions),) * 2, -1e9, np.float32), 1)  # a token sees only those before it
    mask = graph.add("Slice", graph.add("Slice", later, start, count), start, count, np.array([1]))
    tokens, _ = tower.blocks(
        graph.add("Add", "embeddings", graph.add("Slice", positions, start, count)), mask
    )
    last = tower.normalised(graph.add("Gather", tokens, np.array([-1])), *text.norm("final_layer_norm"))
    vector = graph.add("Gemm", last, weights["text_projection.weight"], transB=1)
    return graph.serialise({"embeddings": (np.float32, ["count", tower.width])}, {"vector": vector})
