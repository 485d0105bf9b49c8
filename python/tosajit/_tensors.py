"""TOSA's tensors as NumPy's arrays."""

from __future__ import annotations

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


def info_of(description: _native.Description) -> TensorInfo:
    name, element, shape = description
    dtype = _DTYPES[element.removeprefix("u")]
    if element.startswith("u"):
        dtype = np.dtype(f"u{dtype.itemsize}")
    return TensorInfo(name, dtype, None if shape is None else tuple(shape))


def as_array(value: object, info: TensorInfo) -> NDArray[Any]:
    """`value` as a C-contiguous array with the bits that `info` asks for. One that is such already is not copied."""
    array: NDArray[Any]
    if isinstance(value, np.ndarray) or not hasattr(value, "__dlpack__"):
        array = np.asarray(value, order="C")
    else:
        array = np.asarray(_from_dlpack(value), order="C")
    # Integers are signless, so either sign will do.
    both_integers = array.dtype.kind in "iu" and info.dtype.kind in "iu"
    if array.dtype.type is info.dtype.type or (both_integers and array.itemsize == info.dtype.itemsize):
        return array if array.dtype.isnative else array.byteswap()
    package = "np" if info.dtype.type.__module__ == "numpy" else "ml_dtypes"
    raise InputError(
        f"{info.name!r} must be {info.dtype}, but is {array.dtype}; "
        f"convert it with `np.asarray(array).astype({package}.{info.dtype.type.__name__})`"
    )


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
