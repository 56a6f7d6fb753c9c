"""An ONNX graph in the making, with matrix products in floats or in 8 bits."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from onnx import NodeProto, TensorProto, helper, numpy_helper

from roi_qdrant.models import Array

RUNTIME = "com.microsoft"
# Seven bits: x86 CPUs without VNNI add pairs of products in 16 bits, which eight-bit weights overflow.
_LARGEST_WEIGHT = 63

Input = tuple[type, Sequence[int | str]]
"""A NumPy type and a shape, in which a name stands for any length."""


class Graph:
    def __init__(self, quantised: bool, steps_by_row: bool = False) -> None:
        """`steps_by_row` is for a network in which a few huge tokens would leave the rest no precision."""
        self._quantised, self._steps_by_row = quantised, steps_by_row
        self._nodes: list[NodeProto] = []
        self._constants: list[TensorProto] = []

    def add(self, operator: str, *inputs: str | Array, output: str = "", **attributes: Any) -> str:
        """Append a node and return its output's name. Arrays among the inputs become constants."""
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        output = output or f"value{len(self._nodes)}"
        self._nodes.append(helper.make_node(operator, names, [output], **attributes))
        return output

    def reshape(self, value: str, *shape: int) -> str:
        return self.add("Reshape", value, np.array(shape, np.int64))

    def linear(self, value: str, matrix: Array, bias: Array) -> str:
        if not self._quantised:
            return self.add("Gemm", value, matrix, bias)
        if not self._steps_by_row:
            return self._rounded_product(value, matrix, bias)
        peaks = self.add("ReduceMax", self.add("Abs", value), axes=[1])
        product = self._rounded_product(self.add("Div", value, peaks), matrix, "")
        return self.add("Add", self.add("Mul", product, peaks), bias)

    def _rounded_product(self, value: str, matrix: Array, bias: Array | str) -> str:
        steps = np.maximum(np.abs(matrix).max(axis=0), 1e-12) / _LARGEST_WEIGHT
        rounded = np.rint(matrix / steps).astype(np.int8)
        return self.add("DynamicQuantizeMatMul", value, rounded, steps, "", bias, domain=RUNTIME)

    def serialise(self, inputs: Mapping[str, Input], outputs: Mapping[str, str]) -> bytes:
        """`outputs` gives each of the graph's results a name."""
        for name, value in outputs.items():
            self.add("Identity", value, output=name)
        declare = helper.make_tensor_value_info
        given = [
            declare(name, helper.np_dtype_to_tensor_dtype(np.dtype(kind)), shape)
            for name, (kind, shape) in inputs.items()
        ]
        made = [declare(name, TensorProto.FLOAT, None) for name in outputs]
        return helper.make_model(
            helper.make_graph(self._nodes, "roi-qdrant", given, made, self._constants),
            opset_imports=[helper.make_opsetid("", 17), helper.make_opsetid(RUNTIME, 1)],
            ir_version=8,
        ).SerializeToString()

    def _constant(self, value: Array) -> str:
        self._constants.append(numpy_helper.from_array(value, f"constant{len(self._constants)}"))
        return self._constants[-1].name
