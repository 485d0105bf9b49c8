"""Writes a chain of TensorFlow Lite operators as a file, with LiteRT's schema."""

from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from numpy.typing import ArrayLike, DTypeLike, NDArray


class Chain:
    """Each operator takes the result of the one before it, and constants."""

    def __init__(self, name: str, shape: tuple[int, ...], scale: float) -> None:
        self.model = schema.ModelT(version=3, buffers=[schema.BufferT()], operatorCodes=[], subgraphs=[])
        self.model.signatureDefs = []
        self.input_name = name
        self.tensors: list[Any] = []
        self.operators: list[Any] = []
        self.last = self.tensor(shape, np.int8, scale)

    def tensor(
        self, shape: tuple[int, ...], dtype: DTypeLike, scale: ArrayLike | None = None, zero: int = 0, axis: int = 0
    ) -> int:
        made = schema.TensorT(shape=list(shape), type=getattr(schema.TensorType, np.dtype(dtype).name.upper()))
        made.name = f"tensor_{len(self.tensors)}"
        if scale is not None:
            scales = np.atleast_1d(scale).astype(np.float32)
            made.quantization = schema.QuantizationParametersT(
                scale=scales, zeroPoint=np.full(len(scales), zero), quantizedDimension=axis
            )
        self.tensors.append(made)
        return len(self.tensors) - 1

    def constant(self, values: NDArray[Any], scale: ArrayLike | None = None, axis: int = 0) -> int:
        index = self.tensor(values.shape, values.dtype, scale, axis=axis)
        self.tensors[index].buffer = len(self.model.buffers)
        self.model.buffers.append(schema.BufferT(data=np.frombuffer(values.tobytes(), np.uint8)))
        return index

    def op(self, name: str, constants: list[int], result: int, table: str, **fields: Any) -> None:
        code = getattr(schema.BuiltinOperator, name)
        made = schema.OperatorT(len(self.model.operatorCodes), [self.last, *constants], [result])
        made.builtinOptionsType = getattr(schema.BuiltinOptions, f"{table}Options")
        made.builtinOptions = getattr(schema, f"{table}OptionsT")(**fields)
        self.model.operatorCodes.append(schema.OperatorCodeT(deprecatedBuiltinCode=code, builtinCode=code))
        self.operators.append(made)
        self.last = result

    def sign(self, key: str) -> None:
        """Makes the chain so far the default signature, whose output has its name."""
        self.model.subgraphs.insert(0, schema.SubGraphT(list(self.tensors), [0], [self.last], list(self.operators)))
        for earlier in self.model.signatureDefs:
            earlier.subgraphIndex += 1
        ports = [schema.TensorMapT(self.input_name, 0)], [schema.TensorMapT(key, self.last)]
        self.model.signatureDefs.insert(0, schema.SignatureDefT(*ports, key))

    def serialized(self) -> bytes:
        builder = flatbuffers.Builder()
        builder.Finish(self.model.Pack(builder), b"TFL3")
        return bytes(builder.Output())
