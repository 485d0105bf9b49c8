"""Convolutions, products, pools, resizing, reductions and normalizations."""

import struct

import numpy as np
import pytest
import tosajit
from models import (
    QUANTIZED,
    Op,
    Peer,
    Tensor,
    assert_agree,
    check,
    compare,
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
    random,
    result,
    rng,
    schema,
    serialize,
    subgraph,
    u8,
)

each = pytest.mark.parametrize

SAME, VALID = 0, 1
FORMS = ["float", "dynamic range", "int8", "int8 per tensor", "uint8", "int4", "16x8", "16x8 with a narrow bias"]


def layer(form, input_shape, weights_shape, axis=0, has_bias=True):
    """The input, the weights, the bias and the result, and how far that may be from LiteRT's."""
    channels, terms = weights_shape[axis], np.prod(weights_shape) // weights_shape[axis]
    dtype = {"float": f32, "dynamic range": f32, "uint8": u8}.get(form, i16 if "16x8" in form else i8)
    x, out = random(dtype, *input_shape), result(dtype, 3 * terms**0.5)
    scales = rng.uniform(0.5, 1, 1 if form in ("int8 per tensor", "uint8") else channels) / (
        8 if form == "int4" else 128
    )
    if form == "float":
        weights = random(f32, *weights_shape, low=-1, high=1, constant=True)
    elif form == "uint8":
        weights = random(u8, *weights_shape, scale=scales, constant=True)
    else:
        limit, kind = (7, "INT4") if form == "int4" else (127, None)
        weights = constant(noise(i8, weights_shape, -limit, limit), scale=scales, axis=axis, kind=kind)
    if dtype is f32:
        bias = random(f32, channels, constant=True)
    else:
        bias = constant(noise(i64 if form == "16x8" else i32, channels, -9999, 9999), scale=f32(scales) * f32(x.scale))
    return [x, weights, bias if has_bias else None], out, 2e-2 if form == "dynamic range" else None


WINDOWS = [((1, 1), (1, 1), (1, 1)), ((3, 3), (2, 2), (1, 1)), ((2, 5), (3, 1), (1, 1)), ((3, 2), (1, 2), (2, 3))]


def window(table, padding, strides, dilations, **more):
    fields = {
        "dilation_h_factor": dilations[0],
        "dilation_w_factor": dilations[1],
        "fused_activation_function": int(rng.integers(4)),
    }
    return options(table, padding=padding, stride_h=strides[0], stride_w=strides[1], **fields, **more)


@each(("taps", "strides", "dilations"), WINDOWS)
@each("padding", [SAME, VALID])
@each("form", FORMS)
def test_conv_2d(form, padding, taps, strides, dilations):
    operands, out, within = layer(form, (2, 10, 13, 5), (19, *taps, 5))
    how = window("Conv2D", padding, strides, dilations, quantized_bias_type=2 if "narrow" in form else 0)
    how.fusedActivationFunction *= within is None
    check("CONV_2D", operands, out, how, within=within)


@each("depth", [1, 3])
@each("form", ["float", "int8"])
def test_conv_2d_in_groups(form, depth):
    operands, out, _ = layer(form, (1, 7, 6, 4 * depth), (8, 3, 3, depth))
    check("CONV_2D", operands, out, window("Conv2D", SAME, (1, 2), (1, 1)))


@each(("taps", "strides", "dilations"), WINDOWS)
@each("multiplier", [1, 3])
@each("form", FORMS[:-1])
def test_depthwise_conv_2d(form, multiplier, taps, strides, dilations):
    operands, out, within = layer(form, (2, 10, 13, 7), (1, *taps, 7 * multiplier), axis=3)
    how = window("DepthwiseConv2D", int(rng.integers(2)), strides, dilations, depth_multiplier=multiplier)
    how.fusedActivationFunction *= within is None
    check("DEPTHWISE_CONV_2D", operands, out, how, within=within)


@each(("taps", "strides"), [((3, 3), (2, 2)), ((2, 4), (2, 3)), ((1, 3), (2, 1))])
@each("padding", [SAME, VALID])
@each("form", ["float", "int8", "uint8", "16x8"])
def test_transpose_conv(form, padding, taps, strides):
    (x, weights, bias), out, _ = layer(form, (2, 5, 4, 6), (7, *taps, 6), has_bias=padding == SAME)
    sizes = [
        size * s if padding == SAME else (size - 1) * s + k for size, s, k in zip((5, 4), strides, taps, strict=True)
    ]
    how = options(
        "TransposeConv", padding=padding, stride_h=strides[0], stride_w=strides[1], fused_activation_function=1
    )
    check("TRANSPOSE_CONV", [[2, *sizes, 7], weights, x, *([bias] if bias else [])], out, how)


@each(("taps", "padding"), [(2, 1), (2, 2), (3, 2), (4, 2)])
def test_mediapipes_transposed_convolution(taps, padding):
    """Only LiteRT's delegate has it, so it is compared with the builtin."""
    (x, weights, bias), out, _ = layer("float", (1, 5 + (padding == 1), 4, 6), (3, taps, taps, 6))
    custom = subgraph(Op("Convolution2DTransposeBias", [x, weights, bias], [out], struct.pack("<3i", padding, 2, 2)))
    shape = [1, 8 + taps, 6 + taps, 3] if padding == 2 else [1, 12, 8, 3]
    how = options("TransposeConv", padding=padding - 1, stride_h=2, stride_w=2)
    assert_agree(tosajit.load(serialize(custom))(x.value), check("TRANSPOSE_CONV", [shape, weights, x, bias], out, how))


@each("padding", [SAME, VALID])
@each(("strides", "dilations"), [((1, 1, 1), (1, 2, 1)), ((2, 1, 3), (1, 1, 1))])
def test_conv_3d(padding, strides, dilations):
    fields = {f"stride_{a}": s for a, s in zip("dhw", strides, strict=True)}
    fields |= {f"dilation_{a}_factor": d for a, d in zip("dhw", dilations, strict=True)}
    how = options("Conv3D", padding=padding, fused_activation_function=1, **fields)
    operands, out, _ = layer("float", (2, 5, 6, 7, 3), (2, 3, 2, 3, 4), axis=4)
    [y] = check("CONV_3D", operands, out, how)
    (x, weights, bias), out, _ = layer("float", y.shape, (2, 3, 2, 3, 4), axis=3)
    check("CONV_3D_TRANSPOSE", [[2, 5, 6, 7, 3], weights, x, bias], out, how)


@each(("shape", "keeps"), [((1, 70), False), ((300, 70), False), ((2, 3, 70), True), ((2, 3, 35), False)])
@each("has_bias", [False, True])
@each("form", FORMS)
def test_fully_connected(form, has_bias, shape, keeps):
    operands, out, within = layer(form, shape, (37, 70), has_bias=has_bias)
    fields = {"asymmetric_quantize_inputs": has_bias, "quantized_bias_type": 2 if "narrow" in form else 0}
    how = options("FullyConnected", keep_num_dims=keeps, fused_activation_function=int(has_bias), **fields)
    check("FULLY_CONNECTED", operands, out, how, within=1 if "16x8" in form else within and 2e-3)


def test_fully_connected_on_weights_that_arrive_at_run_time():
    check(
        "FULLY_CONNECTED",
        [random(f32, 3, 9), random(f32, 5, 9), random(f32, 5)],
        Tensor(f32),
        options("FullyConnected"),
    )


@each("rows", [1, 9])
def test_fully_connected_on_blocks_of_four_bits(rows):
    scales, x = constant(rng.uniform(0.05, 0.1, (16, 4)), np.float16), random(f32, rows, 128)
    weights = constant(noise(i8, (16, 128), -8, 7), kind="INT4", extra={"blocks": [scales]})
    file = serialize(subgraph(Op("FULLY_CONNECTED", [x, weights, None], [Tensor(f32)], options("FullyConnected"))))
    ours = tosajit.load(file)(x.value)
    assert_agree(ours, [x.value @ (weights.value * scales.value.astype(f32).repeat(32, axis=1)).T])
    assert_agree(ours, Peer(file, reference=False)(x.value), within=2e-2)


def test_sparse_weights():
    dense = noise(f32, (8, 12)) * (rng.random((8, 3)) < 0.5).repeat(4, axis=1)
    rows, blocks = np.nonzero(dense[:, ::4])
    sparsity, axes = schema.SparsityParametersT(), [schema.DimensionMetadataT() for _ in range(3)]
    sparsity.traversalOrder, sparsity.blockMap, sparsity.dimMetadata = [0, 1, 2], [1], axes
    axes[0].denseSize, axes[1].format, axes[2].denseSize = 8, schema.DimensionType.SPARSE_CSR, 4
    axes[1].arraySegmentsType, axes[1].arraySegments = schema.SparseIndexVector.Int32Vector, schema.Int32VectorT()
    axes[1].arrayIndicesType, axes[1].arrayIndices = schema.SparseIndexVector.Uint8Vector, schema.Uint8VectorT()
    axes[1].arraySegments.values, axes[1].arrayIndices.values = (
        np.searchsorted(rows, range(9)).astype(i32),
        blocks.astype(u8),
    )
    stored, full = constant(dense[dense != 0], extra={"sparsity": sparsity, "shape": [8, 12]}), Tensor(f32, (8, 12))
    product = Op("FULLY_CONNECTED", [random(f32, 3, 12), full, None], [Tensor(f32)], options("FullyConnected"))
    compare(subgraph(Op("DENSIFY", [stored], [full]), product))


@each("batches", [((), ()), ((3,), (3,)), ((2, 3), ()), ((2, 1), (1, 3)), ((), (4,)), ((2, 3), (2, 1))])
@each("adjoint", [(False, False), (True, False), (False, True)])
@each("dtype", [f32, i8, i16])
def test_batch_matmul(dtype, adjoint, batches):
    a, b = (
        random(dtype, *batch, *sizes[:: -1 if flip else 1])
        for batch, sizes, flip in zip(batches, [(5, 19), (19, 7)], adjoint, strict=True)
    )
    check("BATCH_MATMUL", [a, b], result(dtype, 60), options("BatchMatMul", adj_x=adjoint[0], adj_y=adjoint[1]))


@each("seed", range(3))
def test_enough_sums_to_show_the_last_bit_of_a_multiplier(seed):
    check("BATCH_MATMUL", [random(i8, 900, 8), random(i8, 8, 900)], result(i8, 40), options("BatchMatMul"))
    for form in ["int8", "uint8"]:
        operands, out, _ = layer(form, (1, 300, 300, 3), (9, 1, 1, 3))
        check("CONV_2D", operands, out, options("Conv2D", stride_h=1, stride_w=1))
        check("FULLY_CONNECTED", *layer(form, (9000, 9), (90, 9))[:2], options("FullyConnected"))
    for name in ["ADD", "SUB", "MUL"]:
        check(name, [random(i16, 900, 1), random(i16, 900)], result(i16, 9), options(name.capitalize()))


@each(("taps", "strides"), [((2, 2), (2, 2)), ((3, 4), (2, 1)), ((9, 11), (1, 1)), ((1, 2), (3, 4))])
@each("padding", [SAME, VALID])
@each(
    ("name", "dtype"),
    [(name, dtype) for name in ["AVERAGE_POOL_2D", "MAX_POOL_2D"] for dtype in [f32, *QUANTIZED]]
    + [("L2_POOL_2D", f32)],
)
def test_pools(name, dtype, padding, taps, strides):
    fields = {"filter_height": taps[0], "filter_width": taps[1], "stride_h": strides[0], "stride_w": strides[1]}
    x = random(dtype, 2, 9, 11, 19)
    check(
        name, [x], like(x), options("Pool2D", padding=padding, fused_activation_function=int(rng.integers(2)), **fields)
    )


@each("sizes", [(10, 14), (20, 28), (13, 3), (1, 1), (5, 7), (97, 61), (2, 200)])
@each(("corners", "centers"), [(False, False), (True, False), (False, True)])
@each("dtype", [f32, *QUANTIZED])
@each("name", ["RESIZE_NEAREST_NEIGHBOR", "RESIZE_BILINEAR"])
def test_resize(name, dtype, corners, centers, sizes):
    x, table = random(dtype, 2, 5, 7, 3), name.title().replace("_", "")
    within = 1 if (name, dtype) == ("RESIZE_BILINEAR", u8) and (corners or sizes[0] % 5) else None
    check(
        name,
        [x, list(sizes)],
        like(x),
        options(table, align_corners=corners, half_pixel_centers=centers),
        within=within,
    )


@each("dtype", [f32, i8])
@each("name", ["RESIZE_NEAREST_NEIGHBOR", "RESIZE_BILINEAR"])
def test_resize_to_far_less(name, dtype):
    x = random(dtype, 1, 70, 90, 2)
    check(name, [x, [3, 4]], like(x), options(name.title().replace("_", ""), half_pixel_centers=True))


AXES = [([1, 2], True), ([-1], False), ([0, 2, 2], False), ([0, 1, 2, 3], False), ([], False)]


@each(("axes", "keeps"), AXES)
@each("dtype", [f32, i32, i64, *QUANTIZED])
@each("name", ["SUM", "MEAN", "REDUCE_MAX", "REDUCE_MIN"])
def test_reductions(name, dtype, axes, keeps):
    x = random(dtype, 2, 5, 7, 19)
    out = like(x) if "REDUCE" in name or not axes else result(dtype, 40 if name == "SUM" else 1)
    check(
        name, [x, constant(axes, i32)], out, options("Reducer", keep_dims=keeps), within=1e-4 if dtype is f32 else None
    )


@each("axes", [[0], [2], [0, 2]])
@each("dtype", [f32, i32, i64, i8, i16])
def test_reduce_prod(dtype, axes):
    x = random(dtype, 2, 50, 3, reach=2, **({"low": -9, "high": 9} if dtype in (i32, i64) else {}))
    check("REDUCE_PROD", [x, axes], result(dtype), options("Reducer"))


@each("name", ["REDUCE_ANY", "REDUCE_ALL"])
def test_reductions_of_truths(name):
    check(name, [random(bool, 2, 30, 2), [0, 2]], Tensor(bool), options("Reducer", keep_dims=True))


@each("axis", [0, -1, 1])
@each("dtype", [f32, i8, u8, i32, bool])
@each("name", ["ARG_MAX", "ARG_MIN"])
def test_positions(name, dtype, axis):
    x, out = given(noise(i32, (4, 9, 33), 0, 5), dtype), i64 if axis else i32
    check(name, [x, [axis]], Tensor(out), options(name.title().replace("_", ""), output_type=4 if axis else 2))


@each("exclusive", [False, True])
@each("reverse", [False, True])
@each("dtype", [f32, i32, i64])
def test_cumsum(dtype, exclusive, reverse):
    for axis in range(3):
        check(
            "CUMSUM",
            [random(dtype, 1, 13, 8), axis],
            Tensor(dtype),
            options("Cumsum", exclusive=exclusive, reverse=reverse),
        )


@each("reach", [0.3, 4, 60])
@each("width", [1, 10, 333])
@each(("source", "target"), [(f32, f32), (i8, i8), (u8, u8), (i8, i16), (i16, i16)])
def test_softmax(source, target, width, reach):
    scale, zero = {
        f32: (None, 0),
        i8: (2**-8, -128),
        u8: (2**-8, 0),
        i16: (2**-15, 0) if source is i16 else (2**-16, -32768),
    }[target]
    how = options("Softmax", beta=1.0 if reach == 4 else 0.6)
    check("SOFTMAX", [random(source, 3, 20, width, reach=reach)], Tensor(target, scale=scale, zero=zero), how)


@each("reach", [0.3, 4, 60])
@each("width", [1, 10, 333])
@each("dtype", [f32, i8, u8])
def test_log_softmax(dtype, width, reach):
    out = Tensor(f32) if dtype is f32 else Tensor(dtype, scale=1 / 16, zero=np.iinfo(dtype).max)
    check("LOG_SOFTMAX", [random(dtype, 60, width, reach=reach)], out)


@each("width", [1, 5, 200])
@each("dtype", [f32, i8, u8])
def test_l2_normalization(dtype, width):
    x = random(dtype, 3, 40, width)
    x.value[0, 0] = x.zero
    check(
        "L2_NORMALIZATION",
        [x],
        Tensor(f32) if dtype is f32 else Tensor(dtype, scale=2**-7, zero=128 * (dtype is u8)),
        options("L2Norm"),
    )


@each("radius", [0, 2, 30])
def test_local_response_normalization(radius):
    """The reference kernel leaves out the last element of each window, unlike the others and the definition."""
    how = options("LocalResponseNormalization", radius=radius, bias=1.5, alpha=0.3, beta=0.75)
    check("LOCAL_RESPONSE_NORMALIZATION", [random(f32, 2, 3, 4, 11)], Tensor(f32), how, reference=False)


@each(("shape", "lengths"), [((2, 4, 8), [4, 8]), ((3, 1, 1, 100), [1, 128]), ((9, 20), [8, 16])])
@each("name", ["REAL", "IMAG", "COMPLEX_ABS"])
def test_spectra(name, shape, lengths):
    spectrum, squared, flat = (Tensor(np.complex64) for _ in range(3))
    ops = [
        Op("RFFT2D", [random(f32, *shape), constant(lengths)], [spectrum]),
        Op("MUL", [spectrum] * 2, [squared], options("Mul")),
    ]
    compare(subgraph(*ops, Op("RESHAPE", [squared, constant([-1])], [flat]), Op(name, [flat], [Tensor(f32)])))
