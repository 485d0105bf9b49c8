"""Operators that move or pick elements."""

import numpy as np
import pytest
import tosajit
from models import (
    Op,
    Subgraph,
    Tensor,
    alike,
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
    serialize,
    subgraph,
    u8,
)

each = pytest.mark.parametrize

any_type = each("dtype", [f32, i8, u8, i16, i32, i64])


def moved(name, x, *operands, how=None, **more):
    return check(name, [x, *operands], like(x), how, **more)


@any_type
def test_changes_of_shape(dtype):
    x = random(dtype, 2, 1, 3, 1, 5)
    moved("RESHAPE", x, [5, -1, 2])
    moved("RESHAPE", x, how=options("Reshape", new_shape=[-1, 3]))
    moved("SQUEEZE", x, how=options("Squeeze"))
    moved("SQUEEZE", x, how=options("Squeeze", squeeze_dims=[-2]))
    moved("EXPAND_DIMS", x, -2)
    moved("TRANSPOSE", x, [4, 0, 3, -3, 1])
    moved("REVERSE_V2", x, [2])
    moved("REVERSE_V2", x, [3, -1])
    moved("TILE", x, [2, 3, 1, 1, 2])
    moved("BROADCAST_TO", random(dtype, 3, 1), [2, 3, 4])


@any_type
@each("axis", [0, 1, -1])
def test_joining_and_splitting(dtype, axis):
    x = random(dtype, 6, 6, 6)
    moved(
        "CONCATENATION", x, alike(x, 6, 6, 6), alike(x, 6, 6, 6, constant=True), how=options("Concatenation", axis=axis)
    )
    moved("PACK", x, alike(x, 6, 6, 6), how=options("Pack", axis=axis, values_count=2))
    check("SPLIT", [axis, x], [like(x) for _ in range(3)], options("Split", num_splits=3))
    check("SPLIT_V", [x, [1, -1, 2], axis], [like(x) for _ in range(3)], options("SplitV", num_splits=3))
    if dtype is not i64:
        check("UNPACK", [x], [like(x) for _ in range(6)], options("Unpack", axis=axis, num=6))


def test_concatenation_across_scales():
    check(
        "CONCATENATION", [random(u8, 3, size) for size in (500, 700, 1)], result(u8), options("Concatenation", axis=1)
    )


def test_concatenation_of_many_and_of_nothing():
    parts = [random(f32, 2, 1) for _ in range(150)] + [constant(np.zeros((2, 0), f32))]
    check("CONCATENATION", parts, Tensor(f32), options("Concatenation", axis=1))


@any_type
def test_padding(dtype):
    x, sides = random(dtype, 2, 4, 5, 3), [[0, 1], [2, 3], [0, 0], [1, 2]]
    moved("PAD", x, sides)
    moved("PADV2", x, sides, alike(x, 1))
    for mode in range(2):
        moved("MIRROR_PAD", x, sides, how=options("MirrorPad", mode=mode))


@each("dtype", [f32, i8, u8, i32])
def test_blocks(dtype):
    moved("SPACE_TO_DEPTH", random(dtype, 2, 6, 9, 2), how=options("SpaceToDepth", block_size=3))
    moved("DEPTH_TO_SPACE", random(dtype, 2, 3, 5, 12), how=options("DepthToSpace", block_size=2))
    moved("SPACE_TO_BATCH_ND", random(dtype, 2, 5, 7, 3), [2, 3], [[1, 0], [0, 2]])
    moved("SPACE_TO_BATCH_ND", random(dtype, 2, 5, 3), [4], [[1, 2]])
    moved("BATCH_TO_SPACE_ND", random(dtype, 12, 3, 4, 2), [2, 3], [[1, 0], [2, 1]])
    moved("BATCH_TO_SPACE_ND", random(dtype, 6, 3, 2), [3], [[0, 2]])
    moved("DILATE", x := random(dtype, 3, 4, 2), [2, 1, 3], alike(x, constant=True), reference=False)


@each("dtype", [f32, i32, i64])
def test_diagonals(dtype):
    moved("MATRIX_DIAG", random(dtype, 2, 5))
    for shape in [(2, 3, 5), (2, 5, 3)]:
        moved("MATRIX_SET_DIAG", random(dtype, *shape), random(dtype, 2, 3))


@each("dtype", [i32, i64])
def test_shapes(dtype):
    x = random(f32, 2, 7, 3)
    check("SHAPE", [x], Tensor(dtype), options("Shape", out_type=2 if dtype is i32 else 4))
    check("RANK", [x], Tensor(i32))
    moved("ZEROS_LIKE", random(dtype, 3, 2))
    check("FILL", [constant([3, 1, 5], dtype), random(f32)], Tensor(f32))
    check("BROADCAST_ARGS", [constant([3, 1, 5], dtype), constant([4, 1], dtype)], Tensor(dtype))


@each(("dtype", "ends"), [(i32, (2, 11, 3)), (i64, (5, -5, -2)), (f32, (0.1, 2, 0.3))])
def test_range(dtype, ends):
    check("RANGE", [constant(end, dtype) for end in ends], Tensor(dtype), within=0)


@any_type
def test_slice(dtype):
    x = random(dtype, 4, 7, 9)
    moved("SLICE", x, [1, 0, 3], [2, -1, 5])
    check("SLICE", [x, given([1, 0, 3]), [2, 7, 5]], like(x))
    check("SLICE", [x, given([1, 2, 3]), [2, -1, 5]], like(x, shape=(2, 5, 5)))


def test_a_slice_whose_size_is_not_as_declared_fails_the_run():
    x = random(f32, 9)
    model = tosajit.load(serialize(subgraph(Op("SLICE", [x, given([2]), constant([-1])], [like(x, shape=(7,))]))))
    with pytest.raises(tosajit.IndexOutOfRangeError):
        model(x.value, i32([1]))


@each("seed", range(60))
def test_strided_slice(seed):
    """NumPy says which are empty, as no tensor of TOSA can be."""
    x = random([f32, i8, i32][seed % 3], 5, 6, 7, 4)
    while True:
        count = int(rng.integers(1, 5))
        begin, end, steps = (
            noise(i32, count, -4, 3),
            noise(i32, count, -9, 9),
            rng.choice(i32([1, 1, 2, 3, -1, -2]), count),
        )
        kinds = rng.choice(["begin", "end", "new_axis", "shrink_axis", "ellipsis", "plain"], count)
        steps[kinds == "shrink_axis"] = 1
        keys = {"begin": lambda b, e, s: slice(None, e, s), "end": lambda b, e, s: slice(b, None, s), "plain": slice}
        keys |= {"new_axis": lambda *_: None, "shrink_axis": lambda b, *_: b, "ellipsis": lambda *_: ...}
        key = tuple(keys[kind](*rest) for kind, *rest in zip(kinds, begin, end, steps, strict=True))
        if key.count(...) <= 1 and x.value[key].size and x.value[key].ndim <= 5 and key.count(None) <= 1:
            break
    masks = {f"{kind}_mask": int(((kinds == kind) << np.arange(count)).sum()) for kind in set(kinds) - {"plain"}}
    bounds = [given(bound, constant=seed % 2 == 0) for bound in (begin, end)]
    [y] = check(
        "STRIDED_SLICE", [x, *bounds, steps], like(x, shape=x.value[key].shape), options("StridedSlice", **masks)
    )
    np.testing.assert_array_equal(y, x.value[key])


def test_strided_slice_by_offsets():
    moved("STRIDED_SLICE", random(f32, 9, 8), [1, 2], [4, 3], [2, 1], how=options("StridedSlice", offset=True))


@each("dtype", [f32, i8, i32, bool])
@each(("shape", "start"), [((2, 1, 7), [0, 3, 0]), ((1, 2, 3), [1, 9, -2]), ((2, 5, 7), [0, 0, 0])])
def test_dynamic_update_slice(dtype, shape, start):
    x = random(dtype, 2, 5, 7)
    moved("DYNAMIC_UPDATE_SLICE", x, alike(x, *shape), given(start))


@any_type
@each(("axis", "shared", "shape"), [(0, 0, ()), (1, 0, (2, 3)), (-1, 1, (4, 6)), (2, -1, (4, 5, 2))])
def test_gather(dtype, axis, shared, shape):
    indices = random(i64 if axis else i32, *shape, low=0, high=3)
    moved("GATHER", random(dtype, 4, 5, 6), indices, how=options("Gather", axis=axis, batch_dims=shared))


@any_type
@each("depth", [1, 2, 3])
def test_gather_nd(dtype, depth):
    moved("GATHER_ND", random(dtype, 4, 5, 6), random(i32, 2, 7, depth, low=0, high=3))


@each("form", ["float", "per tensor", "per row", "int4"])
def test_embedding_lookup(form):
    scales, limit = rng.uniform(0.01, 0.1, 1 if form == "per tensor" else 50), 7 if form == "int4" else 127
    table = constant(noise(i8, (50, 32), -limit, limit), scale=scales, kind="INT4" if form == "int4" else None)
    check(
        "EMBEDDING_LOOKUP",
        [random(i32, 9, low=0, high=49), random(f32, 50, 32) if form == "float" else table],
        Tensor(f32),
    )


@each("combiner", range(3))
def test_embedding_lookup_sparse(combiner):
    operands = [
        given([1, 3, 0, 3]),
        given([[0, 0], [0, 1], [2, 0], [2, 1]]),
        [3, 2],
        random(f32, 4, low=1),
        random(f32, 4, 3, 2),
    ]
    check("EMBEDDING_LOOKUP_SPARSE", operands, Tensor(f32), options("EmbeddingLookupSparse", combiner=combiner))


def test_hashtable_lookup():
    check("HASHTABLE_LOOKUP", [given([7, -3, 5, 40]), [-3, 7, 40], random(f32, 3, 4)], [Tensor(f32), Tensor(u8)])


@each("dtype", [f32, i32, i64])
@each(("count", "depth"), [(3, 1), (9, 1), (9, 2), (40, 3)])
def test_scatter_nd(dtype, count, depth):
    operands = [random(i32, count, depth, low=0, high=2), random(dtype, count, *(4, 5, 3)[depth:]), [4, 5, 3]]
    check("SCATTER_ND", operands, Tensor(dtype))


def test_a_scatter_outside_its_tensor_fails_the_run():
    model = tosajit.load(
        serialize(subgraph(Op("SCATTER_ND", [given([[0, 0]]), random(f32, 1), constant([3, 3])], [Tensor(f32)])))
    )
    with pytest.raises(tosajit.IndexOutOfRangeError):
        model(i32([[0, 3]]), f32([1]))


@each("dtype", [f32, i32, i8])
def test_sparse_to_dense(dtype):
    values, how = random(dtype, 3), options("SparseToDense")
    check("SPARSE_TO_DENSE", [given([[0, 1], [2, 0], [2, 3]]), [3, 4], values, alike(values)], like(values), how)
    check("SPARSE_TO_DENSE", [given([1, 5, 6]), [9], alike(values), alike(values)], like(values), how)


@each("dtype", [f32, i32])
def test_segments(dtype):
    check("SEGMENT_SUM", [random(dtype, 5, 3), [0, 0, 1, 2, 2]], Tensor(dtype), reference=False)
    for name in ["UNSORTED_SEGMENT_SUM", "UNSORTED_SEGMENT_PROD", "UNSORTED_SEGMENT_MAX", "UNSORTED_SEGMENT_MIN"]:
        for count in [4, 9]:
            check(
                name,
                [random(dtype, 6, 3, low=-4, high=4), given([3, 0, -1, 3, 1, 3]), count],
                Tensor(dtype),
                within=1e-44 if "_M" in name else None,
            )


@each("dtype", [f32, i32, bool])
@each("axis", [-1, 0, 1])
def test_one_hot(dtype, axis):
    operands = [random(i64 if axis else i32, 3, 4, low=-1, high=5), 5, constant(1, dtype), constant(0, dtype)]
    check("ONE_HOT", operands, Tensor(dtype), options("OneHot", axis=axis))


@each(("batch", "time"), [(0, 1), (1, 0), (2, 1)])
def test_reverse_sequence(batch, time):
    moved(
        "REVERSE_SEQUENCE",
        random(f32, 4, 4, 4),
        given([0, 4, 2, 3]),
        how=options("ReverseSequence", batch_dim=batch, seq_dim=time),
    )


@any_type
@each(("width", "wanted"), [(1, 1), (40, 1), (40, 5), (300, 200), (256, 256)])
def test_top_k(dtype, width, wanted):
    x = random(dtype, 2, 3, width)
    check("TOPK_V2", [x, wanted], [like(x), Tensor(i32)])


@each("softness", [None, 0.0, 0.5])
@each("wanted", [1, 8, 70])
def test_non_max_suppression(softness, wanted):
    operands = [random(f32, 60, 4), random(f32, 60, low=0, high=1), wanted, f32(0.3), f32(0.2)]
    if softness is None:
        check("NON_MAX_SUPPRESSION_V4", operands, [Tensor(i32), Tensor(i32)])
    else:
        check("NON_MAX_SUPPRESSION_V5", [*operands, f32(softness)], [Tensor(i32), Tensor(f32), Tensor(i32)])


@each(
    "name",
    [
        "STABLEHLO_ADD",
        "STABLEHLO_MULTIPLY",
        "STABLEHLO_MAXIMUM",
        "STABLEHLO_MINIMUM",
        "STABLEHLO_AND",
        "STABLEHLO_SHIFT_LEFT",
    ],
)
def test_stablehlo_arithmetic(name):
    moved(name, random(i32, 3, 9), random(i32, 3, 9, low=0, high=12), reference=False)


def test_stablehlo_pad():
    how = options("StablehloPad", edge_padding_low=[1, -1], edge_padding_high=[-2, 3], interior_padding=[2, 0])
    moved("STABLEHLO_PAD", random(f32, 4, 5), random(f32), how=how, reference=False)


def body(name):
    a, b = random(f32), random(f32)
    return Subgraph([a, b], [], [b]) if name is None else subgraph(Op(name, [a, b], [Tensor(f32, ())]))


@each(("name", "initial"), [("STABLEHLO_ADD", 0.5), ("STABLEHLO_MAXIMUM", -np.inf)])
def test_stablehlo_reduce_window(name, initial):
    fields = {
        "window_dimensions": [1, 3, 2],
        "window_strides": [1, 2, 3],
        "base_dilations": [1, 1, 2],
        "window_dilations": [1, 2, 1],
    }
    how = options("StablehloReduceWindow", padding=[0, 0, 1, 2, -1, 1], body_subgraph_index=1, **fields)
    compare(
        subgraph(Op("STABLEHLO_REDUCE_WINDOW", [random(f32, 2, 9, 7), constant(initial, f32)], [Tensor(f32)], how)),
        body(name),
        reference=False,
    )


@each(("sizes", "offsets"), [([1, 2, 2], [2, 3]), ([1, 4, 2], [2, 3]), ([1, 2, 1], [1, 3])])
def test_stablehlo_gather(sizes, offsets):
    fields = {"offset_dims": offsets, "collapsed_slice_dims": [0], "start_index_map": [1, 0], "index_vector_dim": 2}
    how = options("StablehloGather", slice_sizes=sizes, **fields)
    operands = [random(f32, 3, 4, 2), random(i64, 2, 3, 2, low=0, high=2)]
    check("STABLEHLO_GATHER", operands, Tensor(f32, (1, 1, 1, 1)), how, reference=False)


@each("name", [None, "STABLEHLO_ADD", "STABLEHLO_MINIMUM"])
def test_stablehlo_scatter(name):
    fields = {
        "update_window_dims": [2, 3],
        "inserted_window_dims": [0],
        "scatter_dims_to_operand_dims": [1, 0],
        "index_vector_dim": 2,
    }
    how = options("StablehloScatter", update_computation_subgraph_index=1, **fields)
    operands = [random(f32, 3, 4, 2), random(i64, 2, 3, 2, low=0, high=2), random(f32, 2, 3, 2, 2)]
    compare(subgraph(Op("STABLEHLO_SCATTER", operands, [Tensor(f32)], how)), body(name), reference=False)
