"""What every network here is made of: patches, positions, and blocks of attention and feed-forward layers."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from onnx import TensorProto

from roi_qdrant.encoders.graphs.builder import RUNTIME, Graph, Input
from roi_qdrant.encoders.graphs.weights import Weights
from roi_qdrant.models import Array

Config = Mapping[str, Any]
"""One tower's part of `config.json`."""

_ACTIVATIONS = {"gelu": "Gelu", "gelu_pytorch_tanh": "FastGelu", "quick_gelu": "QuickGelu"}


class BlockNames(NamedTuple):
    """What a family of models calls the weights of a block. The defaults are CLIP's, which many share."""

    block: str = "encoder.layers.{}"
    norms: tuple[str, str] = ("layer_norm1", "layer_norm2")
    query_key_value: tuple[str, ...] = ("self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj")
    mixer: str = "self_attn.out_proj"
    layer_scales: tuple[str, str] = ("", "")


class Transformer:
    """Adds one tower's layers to a graph. Tokens are (count, width): one picture or one text at a time."""

    def __init__(self, graph: Graph, weights: Weights, config: Config, names: BlockNames | None = None):
        self.graph, self.weights, self._config, self._names = graph, weights, config, names or BlockNames()
        self.width, self.heads = config["hidden_size"], config["num_attention_heads"]

    @property
    def pixels(self) -> dict[str, Input]:
        """The input of `patches`: an RGB image reshaped, with no copy."""
        side = self._config["patch_size"]
        return {"pixels": (np.uint8, ["rows", side, "columns", side, 3])}

    def patches(self, kernel: Array, bias: Array | float, mean: ArrayLike, deviation: ArrayLike) -> str:
        """A token for each patch. The channels' `mean` and `deviation` are for pixels from 0 to 1."""
        graph, side = self.graph, self._config["patch_size"]
        if kernel.shape != (self.width, 3, side, side):
            raise ValueError("its config is that of a model of another size")
        patches = graph.reshape(graph.add("Transpose", "pixels", perm=[0, 2, 1, 3, 4]), -1, side * side * 3)
        mean, deviation = (np.float32(255) * np.array(one, np.float32) for one in (mean, deviation))
        kernel = kernel.transpose(0, 2, 3, 1) / deviation
        bias = bias - (kernel * mean).sum(axis=(1, 2, 3))
        patches = graph.add("Cast", patches, to=TensorProto.FLOAT)
        return graph.add("Gemm", patches, kernel.reshape(self.width, -1), bias, transB=1)

    def placed(self, patches: str, positions: Array) -> str:
        """Adds the square grid of positions that the model learnt, resized to the picture's grid."""
        graph, side = self.graph, self._config["image_size"] // self._config["patch_size"]

        def resized(grid: str | Array, axis: int) -> str:
            # By a matrix for one axis, which is quicker than resizing hundreds of planes.
            length = graph.add("Shape", "pixels", start=axis, end=axis + 1)
            shape = graph.add("Concat", length, np.array([side], np.int64), axis=0)
            matrix = graph.add("Resize", np.eye(side, dtype=np.float32), "", "", shape, mode="cubic")
            return graph.add("MatMul", matrix, grid)

        grid = graph.reshape(resized(positions.reshape(side, side * self.width), 0), -1, side, self.width)
        return graph.add("Add", patches, graph.reshape(resized(grid, 2), -1, self.width))

    def blocks(self, tokens: str, mask: str = "") -> tuple[str, str]:
        """The tokens after every block, and the last one's (heads, count, count) attention.

        `mask` is (count, count), and is added to the logits of every attention.
        """
        names = self._names
        for layer in range(self._config["num_hidden_layers"]):
            block = self.weights.under(names.block.format(layer))
            mixed, attention = self._attend(tokens, block, mask)
            tokens = self._residual(tokens, mixed, block, names.mixer, names.layer_scales[0])
            tokens = self.feed_forward(tokens, block, names.norms[1])
        return tokens, attention

    def feed_forward(self, tokens: str, block: Weights, norm: str) -> str:
        hidden = self._normalised_linear(tokens, *block.norm(norm), *block.dense("mlp.fc1"))
        hidden = self.graph.add(_ACTIVATIONS[self._config["hidden_act"]], hidden, domain=RUNTIME)
        return self._residual(tokens, hidden, block, "mlp.fc2", self._names.layer_scales[1])

    def normalised(self, tokens: str, *gain_and_shift: Array) -> str:
        epsilon = self._config["layer_norm_eps"]
        return self.graph.add("LayerNormalization", tokens, *gain_and_shift, epsilon=epsilon)

    def _attend(self, tokens: str, block: Weights, mask: str) -> tuple[str, str]:
        graph, head_width = self.graph, self.width // self.heads
        parts = [block.dense(name) for name in self._names.query_key_value]
        matrix, bias = (np.concatenate(columns, axis=-1) for columns in zip(*parts, strict=True))
        joined = self._normalised_linear(tokens, *block.norm(self._names.norms[0]), matrix, bias)
        joined = graph.add(
            "Transpose", graph.reshape(joined, -1, 3, self.heads, head_width), perm=[1, 2, 0, 3]
        )
        query, key, value = (graph.add("Gather", joined, np.array(part)) for part in range(3))
        logits = graph.add("FusedMatMul", query, key, domain=RUNTIME, transB=1, alpha=head_width**-0.5)
        attention = graph.add("Softmax", graph.add("Add", logits, mask) if mask else logits)
        mixed = graph.add("Transpose", graph.add("MatMul", attention, value), perm=[1, 0, 2])
        return graph.reshape(mixed, -1, self.width), attention

    def _residual(self, tokens: str, branch: str, block: Weights, dense: str, layer_scale: str) -> str:
        (matrix, bias), scale = block.dense(dense), block[layer_scale] if layer_scale else 1
        return self.graph.add("Add", tokens, self.graph.linear(branch, matrix * scale, bias * scale))

    def _normalised_linear(self, tokens: str, gain: Array, shift: Array, matrix: Array, bias: Array) -> str:
        # The norm's uneven gains are shared between activations and weights, so both round well.
        root = np.sqrt(np.abs(gain))
        normalised = self.normalised(tokens, root)
        return self.graph.linear(normalised, matrix * (np.sign(gain) * root)[:, None], bias + shift @ matrix)
