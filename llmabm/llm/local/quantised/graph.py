"""Quantised layers as ONNX files: a few layers to a file, each with an input and an output of its own.

A session runs one file, and a layer that is not wanted is given no rows. A session for each layer would mean
hundreds of thread pools, and ONNX Runtime's one global pool breaks every other session in the process.
"""

from pathlib import Path

import onnx
import torch
from onnx import TensorProto, helper

from llmabm.llm.local.quantised import rounding

LAYERS_PER_FILE = 7  # One block of most transformers.
_WEIGHTS = "weights"
_PAGE = 4096
_ROUND_INPUTS_TO_INT8 = 4


class GraphWriter:
    """Each layer's weights go to ``folder`` as it is added, so that only one layer is ever in memory."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._layers: dict[str, onnx.GraphProto] = {}

    def __contains__(self, name: str) -> bool:
        return name in self._layers

    def add(self, name: str, weights: torch.Tensor, gains: torch.Tensor, bits: int) -> None:
        """The layer's input is called ``name``."""
        codes, scales, zeros = rounding.rounded(weights, gains, bits)
        stored = [
            self._store(f"{name}/gains", 1 / gains),
            self._store(f"{name}/codes", rounding.packed(codes, bits)),
            self._store(f"{name}/scales", scales),
            self._store(f"{name}/zeros", rounding.packed(zeros, bits)),
        ]
        even = helper.make_node("Mul", [name, stored[0].name], [f"{name}/even"])
        product = helper.make_node(
            "MatMulNBits",
            [*even.output, *(tensor.name for tensor in stored[1:])],
            [f"{name}/product"],
            domain="com.microsoft",
            N=weights.shape[0],
            K=weights.shape[1],
            bits=bits,
            block_size=codes.shape[-1],
            accuracy_level=_ROUND_INPUTS_TO_INT8,
        )
        rows = helper.make_tensor_value_info(name, TensorProto.FLOAT, [None, weights.shape[1]])
        result = helper.make_tensor_value_info(product.output[0], TensorProto.FLOAT, [None, weights.shape[0]])
        self._layers[name] = helper.make_graph([even, product], name, [rows], [result], stored)

    def finish(self) -> None:
        layers = list(self._layers.values())
        versions = [helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
        starts = range(0, len(layers), LAYERS_PER_FILE)
        for number, start in enumerate(starts, 1):
            graph = onnx.GraphProto()
            for layer in layers[start : start + LAYERS_PER_FILE]:
                graph.MergeFrom(layer)
            model = helper.make_model(graph, opset_imports=versions, ir_version=10)
            (self._folder / f"{number}-of-{len(starts)}.onnx").write_bytes(model.SerializeToString())

    def _store(self, name: str, values: torch.Tensor) -> TensorProto:
        array = values.contiguous().numpy()
        with (self._folder / _WEIGHTS).open("ab") as file:
            file.write(bytes(-file.tell() % _PAGE))
            place = {"location": _WEIGHTS, "offset": file.tell(), "length": file.write(array.data)}
        return TensorProto(
            name=name,
            dims=array.shape,
            data_type=helper.np_dtype_to_tensor_dtype(array.dtype),
            data_location=TensorProto.EXTERNAL,
            external_data=[onnx.StringStringEntryProto(key=key, value=str(value)) for key, value in place.items()],
        )
