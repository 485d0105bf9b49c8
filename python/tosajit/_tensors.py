"""TOSA's tensors as NumPy's arrays."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

from . import _native
from ._errors import InputError

_DTYPES: dict[str, np.dtype[Any]] = {
    "i1": np.dtype(np.bool_),
    "i4": np.dtype(np.int8),
    "i8": np.dtype(np.int8),
    "i16": np.dtype(np.int16),
    "i32": np.dtype(np.int32),
    "i48": np.dtype(np.int64),
    "i64": np.dtype(np.int64),
    "f8E4M3FN": np.dtype(ml_dtypes.float8_e4m3fn),
    "f8E5M2": np.dtype(ml_dtypes.float8_e5m2),
    "f16": np.dtype(np.float16),
    "bf16": np.dtype(ml_dtypes.bfloat16),
    "f32": np.dtype(np.float32),
    "f64": np.dtype(np.float64),
    "f8E8M0FNU": np.dtype(ml_dtypes.float8_e8m0fnu),
    "f6E2M3FN": np.dtype(ml_dtypes.float6_e2m3fn),
    "f6E3M2FN": np.dtype(ml_dtypes.float6_e3m2fn),
    "f4E2M1FN": np.dtype(ml_dtypes.float4_e2m1fn),
    "!tosa.mxint8": np.dtype(np.int8),
}

# By DLDataTypeCode, the types that numpy.from_dlpack refuses.
_DLPACK_DTYPES = {4: _DTYPES["bf16"], 10: _DTYPES["f8E4M3FN"], 12: _DTYPES["f8E5M2"], 14: _DTYPES["f8E8M0FNU"]}


@dataclass(frozen=True, slots=True)
class TensorInfo:
    """An input or output of a model."""

    name: str
    dtype: np.dtype[Any]
    """An i4 or an mxint8 is held in an int8, and an i48 in an int64."""
    shape: tuple[int | None, ...] | None
    """A dynamic dimension is None, and so is the whole shape if the rank is unknown."""
    scale: float | None = None
    """An integer `q` of a quantized tensor stands for `scale * (q - zero_point)`. Other tensors have None."""
    zero_point: int | None = None


def info_of(description: _native.Description) -> TensorInfo:
    name, element, shape, quantization = description
    dtype = _DTYPES[element.removeprefix("u")]
    if element.startswith("u"):
        dtype = np.dtype(f"u{dtype.itemsize}")
    return TensorInfo(name, dtype, None if shape is None else tuple(shape), *(quantization or (None, None)))


def as_array(value: object, info: TensorInfo, read_as_signed: bool = False) -> NDArray[Any]:
    """`value` as a C-contiguous array with the bits that `info` asks for. One that is such already is not copied."""
    array: NDArray[Any]
    if isinstance(value, np.ndarray) or not hasattr(value, "__dlpack__"):
        array = np.asarray(value, order="C")
    else:
        array = np.asarray(_from_dlpack(value), order="C")
    if array.dtype.kind == "f" and info.scale is not None:
        return _quantized(array, info)
    # Integers are signless, so either sign will do, as long as the graph reads each value as it is meant.
    both_integers = array.dtype.kind in "iu" and info.dtype.kind in "iu"
    if array.dtype.type is info.dtype.type or (both_integers and array.itemsize == info.dtype.itemsize):
        if read_as_signed and array.dtype.kind == "u":
            _check_unsigned(array, info)
        return array if array.dtype.isnative else array.byteswap()
    raise InputError(f"{info.name!r} must be {info.dtype}, but is {array.dtype}{_advice(array, info.dtype)}")


def _quantized(array: NDArray[Any], info: TensorInfo) -> NDArray[Any]:
    """As TensorFlow Lite rounds: in float32, with ties away from 0."""
    if np.isnan(array).any():
        raise InputError(f"{info.name!r} has no integer for the NaN at position {np.isnan(array).argmax()}")
    with np.errstate(all="ignore"):
        steps = (array.astype(np.float32) / np.float32(info.scale)).astype(np.float64)
    limits = np.iinfo(info.dtype)
    whole = np.trunc(steps + np.copysign(0.5, steps)) + (info.zero_point or 0)
    return np.asarray(np.clip(whole, limits.min, limits.max), info.dtype, order="C")


def dequantized(array: NDArray[Any], info: TensorInfo) -> NDArray[Any]:
    """The floats that `array` stands for, if it is quantized."""
    if info.scale is None:
        return array
    return np.asarray((array.astype(np.int64) - (info.zero_point or 0)).astype(np.float32) * np.float32(info.scale))


def _check_unsigned(array: NDArray[Any], info: TensorInfo) -> None:
    greatest = int(array.max(initial=0))
    if greatest > np.iinfo(info.dtype).max:
        raise InputError(
            f"{info.name!r} has the unsigned {greatest} at position {array.argmax()}, which the graph would read as "
            f"the signed {greatest - 256**array.itemsize}: shift or quantize the values as the model expects"
        )


def _advice(array: NDArray[Any], dtype: np.dtype[Any]) -> str:
    """How to give `array` the `dtype`, if it holds numbers. No advice may change what the values mean."""
    if array.dtype.kind not in "biuf" and array.dtype not in _DTYPES.values():
        return ""
    with np.errstate(all="ignore"):
        # Through float64, since ml_dtypes lacks some casts among its own types.
        values = array.astype(np.float64)
        both_integers = array.dtype.kind in "iu" and dtype.kind in "iu"
        converted = (array if both_integers else values).astype(dtype)
        kept = converted.astype(np.float64)
        is_exact = np.array_equal(kept, values, equal_nan=True)
        if array.dtype.kind in "iu":
            # A float64 itself rounds the largest.
            is_exact = is_exact and np.array_equal((converted if both_integers else kept).astype(array.dtype), array)
    package = "np" if dtype.type.__module__ == "numpy" else "ml_dtypes"
    call = f"`np.asarray(array).astype({package}.{dtype.type.__name__})`"
    if is_exact:
        return f"; convert it with {call}"
    both_floats = array.dtype.kind not in "biu" and dtype.kind not in "biu"
    if both_floats and dtype.itemsize >= 2 and np.array_equal(np.isfinite(kept), np.isfinite(values)):
        return f"; round it with {call}"
    return "; a cast would change its values, so scale or quantize them as the model expects"


class _Relabelled:
    """Hands on a DLPack producer's tensor, with small floats labelled as unsigned integers."""

    def __init__(self, producer: Any) -> None:
        self.producer = producer
        self.code: int | None = None

    def __dlpack__(self, **options: Any) -> Any:
        capsule = self.producer.__dlpack__(**options)
        self.code = _native.relabel_as_unsigned(capsule, list(_DLPACK_DTYPES))
        return capsule

    def __dlpack_device__(self) -> Any:
        return self.producer.__dlpack_device__()


def _from_dlpack(producer: object) -> NDArray[Any]:
    relabelled = _Relabelled(producer)
    array: NDArray[Any] = np.from_dlpack(relabelled)
    return array if relabelled.code is None else array.view(_DLPACK_DTYPES[relabelled.code])


def index_of(kind: str, tensors: Sequence[TensorInfo], key: int | str) -> int:
    for index, info in enumerate(tensors):
        if key in (index, info.name):
            return index
    raise InputError(f"there is no {kind} {key!r}: the model has ({names_of(tensors)})")


def names_of(tensors: Iterable[TensorInfo]) -> str:
    return ", ".join(repr(info.name) for info in tensors)
