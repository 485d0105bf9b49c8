"""Python functions as implementations of tosa.custom."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _native
from ._errors import Error, InputError
from ._tensors import as_array, info_of

CustomOperator: TypeAlias = Callable[[list[NDArray[Any]], bytes], Sequence[ArrayLike]]
"""Takes the operands and the implementation_attrs, and returns a list of the results."""


def handler(name: str, implementation: CustomOperator) -> _native.Handler:
    """`implementation` in the native module's terms. Its results are checked against what the graph declares."""

    def call(
        data: list[bytearray], inputs: list[_native.Description], outputs: list[_native.Description], attributes: bytes
    ) -> list[bytes]:
        results = implementation(list(map(operand, data, inputs)), attributes)
        if not isinstance(results, list | tuple) or len(results) != len(outputs):
            raise Error(f"the custom operator {name!r} must return a list of length {len(outputs)}")
        try:
            return list(map(result, results, outputs))
        except InputError as error:
            raise Error(f"the custom operator {name!r} returned a wrong result: {error}") from None

    return call


def operand(data: bytearray, description: _native.Description) -> NDArray[Any]:
    info = info_of(description)
    shape: Any = info.shape
    return np.frombuffer(data, info.dtype).reshape(shape)


def result(value: object, description: _native.Description) -> bytes:
    info = info_of(description)
    array = as_array(value, info)
    if array.shape != info.shape:
        raise InputError(f"{info.name!r} must have the shape {info.shape}, but has {array.shape}")
    return array.tobytes()
