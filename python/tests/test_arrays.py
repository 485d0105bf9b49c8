"""The types and layouts that an input may have."""

import ctypes
import tracemalloc

import ml_dtypes
import numpy as np
import pytest
import tosajit


def unary(operator, shape, element, result):
    x, y = f"tensor<{shape}{element}>", f"tensor<{shape}{result}>"
    return tosajit.load(
        f"func.func @main(%x: {x}) -> {y} {{ %y = tosa.{operator} %x : ({x}) -> {y} return %y : {y} }}".encode()
    )


class Producer:
    """Offers an array through DLPack alone. With a `code`, its bits are labelled as that type, as PyTorch's are."""

    def __init__(self, array, code=None, versioned=True):
        self.array, self.code, self.versioned = array, code, versioned

    def __dlpack__(self, **options):
        capsule = self.array.__dlpack__(**options) if self.versioned else self.array.__dlpack__()
        if self.code is not None:
            signature = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
            name, offset = (b"dltensor_versioned", 52) if self.versioned else (b"dltensor", 20)
            address = signature(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, name)
            ctypes.c_uint8.from_address(address + offset).value = self.code
        return capsule

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()


@pytest.mark.parametrize(
    ("element", "dtype"),
    [
        ("i1", np.bool_),
        ("i4", np.int8),
        ("ui8", np.uint8),
        ("i16", np.int16),
        ("i48", np.int64),
        ("i64", np.longlong),
        ("f8E4M3FN", ml_dtypes.float8_e4m3fn),
        ("f8E5M2", ml_dtypes.float8_e5m2),
        ("f16", np.float16),
        ("bf16", ml_dtypes.bfloat16),
        ("f64", np.float64),
    ],
)
def test_each_type_has_its_dtype(element, dtype):
    x = np.array([0, 1, 6]).astype(dtype)
    [y] = unary("identity", "3x", element, element)(x)
    assert y.dtype == x.dtype and y.tobytes() == x.tobytes()


@pytest.mark.parametrize("versioned", [False, True])
@pytest.mark.parametrize(
    ("element", "dtype", "code"),
    [("bf16", ml_dtypes.bfloat16, 4), ("f8E4M3FN", ml_dtypes.float8_e4m3fn, 10), ("f8E5M2", ml_dtypes.float8_e5m2, 12)],
)
def test_small_floats_come_as_ml_dtypes_or_through_dlpack(element, dtype, code, versioned):
    model, x = unary("cast", "3x", element, "f32"), np.array([-1.5, 0.25, 96], dtype)
    bits = x.view(f"u{x.itemsize}")
    assert model(x)[0].tolist() == model(Producer(bits, code, versioned))[0].tolist() == [-1.5, 0.25, 96]
    with pytest.raises(tosajit.InputError, match=rf"astype\(ml_dtypes.{dtype.__name__}\)"):
        model(x.astype(np.float32))
    with pytest.raises(tosajit.InputError, match=f"but is {bits.dtype}; a cast would change"):
        model(Producer(bits | 1))


def test_a_scalar_is_an_array_of_rank_0():
    [y] = unary("abs", "", "f32", "f32")(np.float32(-2))
    assert y.shape == () and y == 2


def test_every_layout_gives_the_same_result():
    model, x = unary("cast", "3x4x", "i16", "i32"), np.arange(-6, 6, dtype=np.int16).reshape(3, 4) * 300
    misaligned = np.frombuffer(b"\0" + x.tobytes(), np.int16, offset=1).reshape(3, 4)
    strided, backwards = np.repeat(x, 2, axis=1)[:, ::2], x[::-1].copy()[::-1]
    swapped = [x.astype(">i2"), np.asfortranarray(x.astype(">i2"))]
    for layout in [np.asfortranarray(x), strided, backwards, misaligned, *swapped, Producer(strided), memoryview(x)]:
        assert model(layout)[0].tolist() == x.tolist()
    assert model(np.broadcast_to(x[0], (3, 4)))[0].tolist() == [x[0].tolist()] * 3


def test_only_an_input_that_is_not_contiguous_is_copied():
    x, y = "tensor<1024x1024xf32>", "tensor<1x1024xf32>"
    body = f"%y = tosa.reduce_max %x {{axis = 0 : i32}} : ({x}) -> {y} return %y : {y}"
    model, array = (
        tosajit.load(f"func.func @main(%x: {x}) -> {y} {{ {body} }}".encode()),
        np.eye(1024, dtype=np.float32),
    )

    def copies(value):
        tracemalloc.start()
        assert model(value)[0].all()
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return peak // array.nbytes

    assert [copies(array), copies(Producer(array)), copies(array.T)] == [0, 0, 1]


def test_a_block_scaled_tensor_is_two_arrays():
    blocks = "!tosa.block_scaled<BLOCK_SHAPE_32:f8E8M0FNU:f4E2M1FN>"
    numbers = np.tile(np.float32([[0.5, -6], [8, 48]]), 16)
    values, scales = unary("cast", "2x32x", "f32", blocks)(numbers)
    assert (values.dtype, scales.dtype) == (ml_dtypes.float4_e2m1fn, ml_dtypes.float8_e8m0fnu)
    assert np.array_equal(values.astype(np.float32) * scales.astype(np.float32), numbers)
    assert np.array_equal(unary("cast", "2x32x", blocks, "f32")(values, scales)[0], numbers)


def test_unsigned_values_are_refused_only_where_they_would_be_misread():
    widen, picture = unary("cast", "3x", "i8", "i32"), np.uint8([0, 200, 127])
    for value in [picture, Producer(picture)]:
        with pytest.raises(tosajit.InputError, match=r"unsigned 200 at position 1.*signed -56"):
            widen(value)
    assert widen(picture // 2)[0].tolist() == [0, 100, 63]
    assert unary("cast", "2x", "i16", "i32")(np.array([255, 32767], ">u2"))[0].tolist() == [255, 32767]
    for either in [picture, picture.view(np.int8)]:
        assert unary("identity", "3x", "i8", "i8")(either)[0].tobytes() == picture.tobytes()
        assert unary("cast", "3x", "ui8", "i32")(either)[0].tolist() == [0, 200, 127]


@pytest.mark.parametrize(
    ("element", "array", "advice"),
    [
        ("ui8", np.float32([0.25, 0.5]), "a cast would change"),
        ("ui8", np.float32([0, 255]), r"convert it with .*astype\(np.uint8\)"),
        ("i8", np.int64([0, 200]), "a cast would change"),
        ("i32", np.int64([-5, 200]), r"convert it with .*astype\(np.int32\)"),
        ("f32", np.float64([0.1, 1]), r"round it with .*astype\(np.float32\)"),
        ("f16", np.float64([0.1, 1e9]), "a cast would change"),
        ("f64", np.int64([0, 2**53 + 1]), "a cast would change"),
    ],
)
def test_no_advice_loses_values(element, array, advice):
    with pytest.raises(tosajit.InputError, match=advice):
        unary("identity", "2x", element, element)(array)
