"""Operators that compute each element on its own."""

import numpy as np
import pytest
from models import (
    QUANTIZED,
    Tensor,
    alike,
    check,
    constant,
    f32,
    given,
    i8,
    i16,
    i32,
    i64,
    like,
    noise,
    options,
    quantization,
    random,
    result,
    rng,
    u8,
)

each = pytest.mark.parametrize

BROADCASTS = [((3, 37, 19), (3, 37, 19)), ((2, 1, 5, 33), (7, 1, 1)), ((), (131,))]


def every(dtype, **fields):
    """An input that has each value of a quantized type."""
    if dtype is f32:
        return random(f32, 7, 143)
    limits = np.iinfo(dtype)
    return given(np.arange(limits.min, limits.max + 1), dtype, **{**quantization(dtype), **fields})


@each("dtype", [f32, *QUANTIZED])
@each("name", ["RELU", "RELU6", "RELU_N1_TO_1", "RELU_0_TO_1"])
def test_clamps(name, dtype):
    if dtype is not i16 or name in ("RELU", "RELU6"):
        check(name, [every(dtype)], result(dtype, 7), reference=name != "RELU_0_TO_1")


@each("dtype", [f32, *QUANTIZED])
@each("alpha", [0.2, -0.7, 1.5])
def test_leaky_relu(dtype, alpha):
    check("LEAKY_RELU", [every(dtype)], result(dtype), options("LeakyRelu", alpha=alpha))


@each("dtype", [f32, i8, u8])
@each("shape", [(19,), (5, 1, 19), (1, 1)])
def test_prelu(dtype, shape):
    check("PRELU", [random(dtype, 2, 5, 7, 19), random(dtype, *shape, reach=1, constant=True)], result(dtype))


@each("dtype", [f32, *QUANTIZED])
@each("scale", [None, 2**-12, 2**-11])
def test_sigmoids(dtype, scale):
    x = every(dtype, **({"scale": scale} if scale and dtype is i16 else {}))
    for name, scales in [
        ("LOGISTIC", {i8: (2**-8, -128), u8: (2**-8, 0)}),
        ("TANH", {i8: (2**-7, 0), u8: (2**-7, 128)}),
    ]:
        scale, zero = {f32: (None, 0), i16: (2**-15, 0), **scales}[dtype]
        check(name, [x], Tensor(dtype, scale=scale, zero=zero))


@each("dtype", [f32, i8, u8])
@each("reach", [0.5, 4, 40])
def test_hard_swish(dtype, reach):
    check("HARD_SWISH", [every(dtype, **quantization(dtype, reach))], result(dtype, reach))


@each("dtype", [f32, i8])
def test_elu(dtype):
    check("ELU", [every(dtype)], result(dtype), reference=False)


@each("dtype", [f32, *QUANTIZED])
@each("approximate", [False, True])
def test_gelu(dtype, approximate):
    check(
        "GELU",
        [every(dtype)],
        result(dtype),
        options("Gelu", approximate=approximate),
        within=int(dtype is i16) or None,
    )


@each(("name", "dtype"), [(name, dtype) for name in ["ABS", "EXP"] for dtype in [f32, i8, i16]])
def test_functions_of_any_number(name, dtype):
    check(
        name,
        [every(dtype)],
        result(dtype, 50 if name == "EXP" else 3),
        within=int(name == "EXP" and dtype is i16) or None,
    )


@each("dtype", [f32, i8, i16])
@each("name", ["LOG", "SQRT", "RSQRT"])
def test_functions_of_positive_numbers(name, dtype):
    x = random(dtype, 2000, low={f32: 1e-3, i8: -127, i16: 1}[dtype], **({"zero": -128} if dtype is i8 else {}))
    check(name, [x], result(dtype, 5), within=int(dtype is i16) or None)


@each("name", ["SIN", "COS", "SQUARE", "NEG", "SIGN", "FLOOR", "CEIL", "ROUND"])
def test_functions_of_floats(name):
    values = np.concatenate([noise(f32, 99, -50, 50), np.arange(-8, 9) / 2]).astype(f32)
    check(name, [given(values)], Tensor(f32), reference=name not in ("CEIL", "ROUND"))


@each(("name", "dtype"), [("NEG", i32), ("NEG", i64), ("ABS", i32), ("SIGN", i32), ("LOGICAL_NOT", bool)])
def test_functions_of_integers(name, dtype):
    check(name, [random(dtype, 3, 35)], Tensor(dtype))


@each("activation", [0, 1, 2, 3])
@each("shapes", BROADCASTS)
@each("dtype", [f32, i32, i64, *QUANTIZED])
@each("name", ["ADD", "SUB", "MUL"])
def test_arithmetic(name, dtype, shapes, activation):
    operands = [random(dtype, *shape, reach=rng.choice([1, 4])) for shape in shapes]
    check(name, operands, result(dtype, 6), options(name.capitalize(), fused_activation_function=activation))


@each("name", ["ADD", "SUB"])
@each("powers", [(-12, -12), (-15, -12), (-12, -13)])
def test_sums_of_halves_whose_scales_are_powers_of_two(name, powers):
    operands = [random(i16, 999, scale=2.0**power) for power in powers]
    check(name, operands, Tensor(i16, scale=2.0**-12), options(name.capitalize(), pot_scale_int16=True))


def nonzero(x):
    x.value = np.where(x.value == x.zero, x.zero + 3, x.value).astype(x.dtype)
    return x


@each("shapes", BROADCASTS)
@each("dtype", [f32, i32, *QUANTIZED])
def test_div(dtype, shapes):
    operands = [
        random(dtype, *shapes[0]),
        nonzero(random(dtype, *shapes[1], **({"low": -9, "high": 9} if dtype is i32 else {}))),
    ]
    if dtype in QUANTIZED:
        # For a quotient near 0, LiteRT shifts by more than 31, which is undefined.
        x = operands[0]
        x.value = np.where(
            abs(x.value.astype(i32) - x.zero) < np.iinfo(dtype).max // 8, x.zero + np.iinfo(dtype).max // 3, x.value
        ).astype(dtype)
    check("DIV", operands, result(dtype, 8), options("Div", fused_activation_function=int(dtype is f32)))


@each("shapes", BROADCASTS)
@each("dtype", [f32, i32, i16, i8])
@each("name", ["FLOOR_DIV", "FLOOR_MOD"])
def test_floor_division(name, dtype, shapes):
    operands = [given(noise(i32, shapes[0], -120, 120), dtype), nonzero(given(noise(i32, shapes[1], -49, 49), dtype))]
    check(name, operands, Tensor(dtype))


@each("shapes", BROADCASTS)
@each("dtype", [f32, i32, i8])
def test_squared_difference(dtype, shapes):
    limits = {"low": -9999, "high": 9999} if dtype is i32 else {}
    check("SQUARED_DIFFERENCE", [random(dtype, *shape, **limits) for shape in shapes], result(dtype, 30))


@each("shapes", BROADCASTS)
@each("dtype", [f32, i32, i64, *QUANTIZED])
@each("name", ["MAXIMUM", "MINIMUM"])
def test_extremes(name, dtype, shapes):
    a = random(dtype, *shapes[0])
    check(name, [a, alike(a, *shapes[1])], like(a))


@each("exponent", [2.0, 3.0, 0.5, -1.0, 0.0, 1.7, 5.0])
def test_pow_of_floats(exponent):
    for y in [constant(exponent, f32), given([exponent], f32)]:
        check("POW", [random(f32, 3, 41), y], Tensor(f32))


def test_pow_of_integers():
    check("POW", [random(i32, 3, 41, low=-5, high=5), random(i32, 41, low=0, high=12)], Tensor(i32))


def test_atan2():
    y, x = np.meshgrid(*[np.concatenate([noise(f32, 40), f32([0, -0.0, 1, -1, np.inf])])] * 2)
    check("ATAN2", [given(y), given(x)], Tensor(f32))


@each("dtype", [f32, i32])
def test_add_n(dtype):
    check("ADD_N", [random(dtype, 3, 11) for _ in range(4)], Tensor(dtype))


@each("dtype", [i8, u8, i16, np.uint16, i32, np.uint32])
def test_bits(dtype):
    x = given(noise(i64, (3, 50), -(2**40), 2**40).astype(dtype))
    check("BITWISE_XOR", [x, given(noise(dtype, 50))], Tensor(dtype))
    check("RIGHT_SHIFT", [x, given(noise(i32, 50, 0, 8 * np.dtype(dtype).itemsize - 1), dtype)], Tensor(dtype))


@each("name", ["LOGICAL_AND", "LOGICAL_OR", "EQUAL", "NOT_EQUAL"])
def test_logic(name):
    check(name, [random(bool, 5, 1, 9), random(bool, 7, 1)], Tensor(bool))


@each("dtype", [f32, i32, i64, i8, u8])
@each("name", ["EQUAL", "NOT_EQUAL", "GREATER", "GREATER_EQUAL", "LESS", "LESS_EQUAL"])
def test_comparisons(name, dtype):
    a, b = random(dtype, 300, 1), random(dtype, 300)
    b.value[:9] = a.value[:9, 0]
    check(name, [a, b], Tensor(bool))


@each("dtype", [f32, i32, i64, bool, *QUANTIZED])
def test_select(dtype):
    a = random(dtype, 4, 3, 5)
    for shape in [(4, 3, 5), (4,), ()]:
        check("SELECT", [random(bool, *shape), a, alike(a, 4, 3, 5)], like(a))
    check("SELECT_V2", [random(bool, 3, 1), a, alike(a, 5)], like(a))


@each("dtype", [f32, i32, i64])
def test_bucketize(dtype):
    check(
        "BUCKETIZE",
        [given(noise(i32, (3, 20), -9, 9), dtype)],
        Tensor(i32),
        options("Bucketize", boundaries=[-3, 0, 0.5, 4]),
    )


@each("dtype", QUANTIZED)
def test_quantize_at_every_tie(dtype):
    out = result(dtype)
    ties = ((np.arange(-300, 300) + 0.5) * f32(out.scale)).astype(f32)
    values = np.concatenate(
        [np.nextafter(ties, f32(-np.inf)), ties, np.nextafter(ties, f32(np.inf)), noise(f32, 500, -9, 9)]
    )
    check("QUANTIZE", [given(values)], out, within=int(dtype is i16))


def test_quantize_and_dequantize_by_channel():
    fields = {"scale": rng.uniform(0.02, 0.05, 5), "zero": rng.integers(-9, 9, 5), "axis": 1, "shape": (3, 5, 7)}
    check("QUANTIZE", [random(f32, 3, 5, 7)], Tensor(i8, **fields), within=1)
    del fields["shape"]
    check("DEQUANTIZE", [random(i8, 3, 5, 7, **fields)], Tensor(f32), within=0)


@each(("source", "target"), [(i8, i8), (i8, u8), (u8, i8), (u8, u8), (i8, i16), (u8, i16), (i16, i8), (i16, i16)])
def test_requantize(source, target):
    check("QUANTIZE", [every(source)], result(target, 3))


@each("dtype", [*QUANTIZED, np.float16])
def test_dequantize(dtype):
    check("DEQUANTIZE", [random(dtype, 5, 77)], Tensor(f32), within=0)


@each(("low", "high", "bits"), [(-1.0, 2.0, 8), (0.1, 3.0, 4), (-3.0, 3.0, 16)])
def test_fake_quant(low, high, bits):
    check(
        "FAKE_QUANT",
        [random(f32, 99)],
        Tensor(f32),
        options("FakeQuant", min=low, max=high, num_bits=bits),
        within=1e-4,
    )


CASTS = [f32, np.float16, bool, i8, u8, i16, np.uint16, i32, np.uint32, i64]


@each("target", CASTS)
@each("source", CASTS)
def test_cast(source, target):
    if np.dtype(source).kind == "f":
        reach = 4 if target in CASTS[:3] else min(np.iinfo(target).max, float(np.finfo(source).max)) * 0.99
        values = noise(source, 70, 0 if np.dtype(target).kind == "u" else -reach, reach) * (rng.random(70) ** 9).astype(
            source
        )
    else:
        values = (noise(i64, 70, -(2**62), 2**62) >> noise(i64, 70, 0, 63)).astype(source)
    check("CAST", [given(values)], Tensor(target))


@each(("source", "target"), [(i32, np.uint32), (np.uint32, i16), (i32, u8), (u8, i32), (i16, np.uint32)])
def test_bitcast(source, target):
    parts = max(np.dtype(target).itemsize // np.dtype(source).itemsize, 1)
    check("BITCAST", [given(noise(i64, (9, parts), -(2**40), 2**40).astype(source))], Tensor(target))
