"""DINOv2 (Oquab et al. 2023) as an ONNX graph, assembled from the weights that `transformers` loads.

The input `pixels` is (rows, 14, columns, 14, 3) uint8 RGB: an image reshaped, with no copy. The outputs
are `tokens`, (1 + rows * columns, 384) with the class token first, and `attention`, (6, 1 + rows * columns):
where each head of the class token looks in the last layer.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from onnx import NodeProto, TensorProto, helper, numpy_helper

from roi_qdrant.models import Array

PATCH, WIDTH, HEADS, LAYERS, TRAINED_GRID = 14, 384, 6, 12, 37
_PIXEL_MEAN = np.float32(255) * np.array([0.485, 0.456, 0.406], np.float32)
_PIXEL_DEVIATION = np.float32(255) * np.array([0.229, 0.224, 0.225], np.float32)
_EPSILON = 1e-6
_RUNTIME = "com.microsoft"
# Seven bits: x86 CPUs without VNNI add pairs of products in 16 bits, which eight-bit weights overflow.
_LARGEST_WEIGHT = 63


def assemble(weights: Mapping[str, Array], quantised: bool) -> bytes:
    """The serialised model. `quantised` makes the blocks' matrix products 8-bit."""
    if weights["embeddings.position_embeddings"].shape != (1, 1 + TRAINED_GRID**2, WIDTH):
        raise ValueError("it is a model of another size")
    graph = _Graph(weights, quantised)
    tokens = graph.embed("pixels")
    for layer in range(LAYERS):
        tokens, attention = graph.attend(tokens, f"encoder.layer.{layer}")
        tokens = graph.feed_forward(tokens, f"encoder.layer.{layer}")
    final = weights["layernorm.weight"], weights["layernorm.bias"]
    graph.add("LayerNormalization", tokens, *final, epsilon=_EPSILON, output="tokens")
    graph.add("Gather", attention, np.array(0), axis=1, output="attention")

    declare = helper.make_tensor_value_info
    inputs = [declare("pixels", TensorProto.UINT8, ["rows", PATCH, "columns", PATCH, 3])]
    outputs = [declare(name, TensorProto.FLOAT, [None, None]) for name in ("tokens", "attention")]
    return helper.make_model(
        helper.make_graph(graph.nodes, "dinov2", inputs, outputs, graph.constants),
        opset_imports=[helper.make_opsetid("", 17), helper.make_opsetid(_RUNTIME, 1)],
        ir_version=8,
    ).SerializeToString()


class _Graph:
    def __init__(self, weights: Mapping[str, Array], quantised: bool) -> None:
        self.weights, self.quantised = weights, quantised
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []

    def add(self, operator: str, *inputs: str | Array, output: str = "", **attributes: Any) -> str:
        """Append a node and return its output's name. Arrays among the inputs become constants."""
        names = [value if isinstance(value, str) else self.constant(value) for value in inputs]
        output = output or f"value{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, names, [output], **attributes))
        return output

    def constant(self, value: Array) -> str:
        self.constants.append(numpy_helper.from_array(value, f"constant{len(self.constants)}"))
        return self.constants[-1].name

    def reshape(self, value: str, *shape: int) -> str:
        return self.add("Reshape", value, np.array(shape, np.int64))

    def embed(self, pixels: str) -> str:
        patches = self.reshape(self.add("Transpose", pixels, perm=[0, 2, 1, 3, 4]), -1, PATCH * PATCH * 3)
        kernel = self.weights["embeddings.patch_embeddings.projection.weight"].transpose(0, 2, 3, 1)
        kernel = kernel / _PIXEL_DEVIATION
        bias = self.weights["embeddings.patch_embeddings.projection.bias"]
        bias = bias - (kernel * _PIXEL_MEAN).sum(axis=(1, 2, 3))
        patches = self.add("Cast", patches, to=TensorProto.FLOAT)
        patches = self.add("Gemm", patches, kernel.reshape(WIDTH, -1), bias, transB=1)

        positions = self.weights["embeddings.position_embeddings"][0]
        grid = positions[1:].reshape(TRAINED_GRID, -1)
        grid = self.reshape(self.add("MatMul", self.interpolation(pixels, 0), grid), -1, TRAINED_GRID, WIDTH)
        grid = self.reshape(self.add("MatMul", self.interpolation(pixels, 2), grid), -1, WIDTH)
        first = self.weights["embeddings.cls_token"][0] + positions[:1]
        return self.add("Concat", first, self.add("Add", patches, grid), axis=0)

    def interpolation(self, pixels: str, axis: int) -> str:
        """The matrix that resizes one axis of the position grid: quicker than resizing 384 planes."""
        length = self.add("Shape", pixels, start=axis, end=axis + 1)
        shape = self.add("Concat", length, np.array([TRAINED_GRID], np.int64), axis=0)
        return self.add("Resize", np.eye(TRAINED_GRID, dtype=np.float32), "", "", shape, mode="cubic")

    def attend(self, tokens: str, layer: str) -> tuple[str, str]:
        parts = [self.dense(f"{layer}.attention.attention.{part}") for part in ("query", "key", "value")]
        matrix, bias = (np.concatenate(columns, axis=-1) for columns in zip(*parts, strict=True))
        joined = self.normalised_linear(tokens, f"{layer}.norm1", matrix, bias)
        joined = self.add("Transpose", self.reshape(joined, -1, 3, HEADS, WIDTH // HEADS), perm=[1, 2, 0, 3])
        query, key, value = (self.add("Gather", joined, np.array(part)) for part in range(3))
        logits = self.add("FusedMatMul", query, key, domain=_RUNTIME, transB=1, alpha=(WIDTH / HEADS) ** -0.5)
        attention = self.add("Softmax", logits)
        mixed = self.add("Transpose", self.add("MatMul", attention, value), perm=[1, 0, 2])
        mixed = self.reshape(mixed, -1, WIDTH)
        tokens = self.residual(tokens, mixed, f"{layer}.attention.output.dense", f"{layer}.layer_scale1")
        return tokens, attention

    def feed_forward(self, tokens: str, layer: str) -> str:
        hidden = self.normalised_linear(tokens, f"{layer}.norm2", *self.dense(f"{layer}.mlp.fc1"))
        hidden = self.add("Gelu", hidden, domain=_RUNTIME)
        return self.residual(tokens, hidden, f"{layer}.mlp.fc2", f"{layer}.layer_scale2")

    def dense(self, name: str) -> tuple[Array, Array]:
        return self.weights[f"{name}.weight"].T, self.weights[f"{name}.bias"]

    def residual(self, tokens: str, branch: str, dense: str, layer_scale: str) -> str:
        (matrix, bias), scale = self.dense(dense), self.weights[f"{layer_scale}.lambda1"]
        return self.add("Add", tokens, self.linear(branch, matrix * scale, bias * scale))

    def normalised_linear(self, tokens: str, norm: str, matrix: Array, bias: Array) -> str:
        # The norm's uneven gains are shared between activations and weights, so both round well.
        gain, shift = self.weights[f"{norm}.weight"], self.weights[f"{norm}.bias"]
        root = np.sqrt(np.abs(gain))
        normalised = self.add("LayerNormalization", tokens, root, epsilon=_EPSILON)
        return self.linear(normalised, matrix * (np.sign(gain) * root)[:, None], bias + shift @ matrix)

    def linear(self, value: str, matrix: Array, bias: Array) -> str:
        if not self.quantised:
            return self.add("Gemm", value, matrix, bias)
        steps = np.maximum(np.abs(matrix).max(axis=0), 1e-12) / _LARGEST_WEIGHT
        rounded = np.rint(matrix / steps).astype(np.int8)
        return self.add("DynamicQuantizeMatMul", value, rounded, steps, "", bias, domain=_RUNTIME)
