"""Recurrent layers, variables and control flow. What has a state is compared over ten steps."""

import pytest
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
    like,
    noise,
    options,
    random,
    result,
    rng,
    subgraph,
    u8,
    variable,
)

each = pytest.mark.parametrize

TANH, RELU = 4, 1
BATCH, STEPS, FEATURES, CELLS = 3, 5, 7, 9


def weights(*shape, hybrid=False):
    if hybrid:
        return constant(noise(i8, shape, -127, 127), scale=0.5 / 127)
    return random(f32, *shape, low=-0.5, high=0.5, constant=True)


def sequence(is_time_major, features=FEATURES):
    return random(f32, *((STEPS, BATCH) if is_time_major else (BATCH, STEPS)), features, low=-1, high=1)


def stateful(name, inputs, outputs, how, hybrid=False, **more):
    """LiteRT rounds the activations of a layer whose weights are bytes, and tosajit does not."""
    check(name, inputs, outputs, how, steps=10, within=5e-2 if hybrid else more.pop("within", 1e-4), **more)


def rnn(hybrid=False):
    return [
        weights(CELLS, FEATURES, hybrid=hybrid),
        weights(CELLS, CELLS, hybrid=hybrid),
        weights(CELLS),
        variable(f32, BATCH, CELLS),
    ]


@each("hybrid", [False, True])
@each("activation", [TANH, RELU])
def test_rnn(activation, hybrid):
    how = {"fused_activation_function": activation}
    stateful(
        "RNN", [random(f32, BATCH, FEATURES, low=-1, high=1), *rnn(hybrid)], Tensor(f32), options("RNN", **how), hybrid
    )
    for major in [False, True]:
        how["time_major"] = major
        stateful(
            "UNIDIRECTIONAL_SEQUENCE_RNN",
            [sequence(major), *rnn(hybrid)],
            Tensor(f32),
            options("SequenceRNN", **how),
            hybrid,
        )


@each(("major", "second"), [(False, "none"), (True, "none"), (False, "beside"), (True, "beside"), (True, "backward")])
@each("merges", [False, True])
def test_bidirectional_rnn(major, merges, second):
    """LiteRT overlooks the backward direction's own input unless time comes first."""
    more = [
        sequence(major) if second != "none" else None,
        *(weights(CELLS, FEATURES) if second == "beside" else None for _ in range(2)),
    ]
    how = options("BidirectionalSequenceRNN", time_major=major, merge_outputs=merges, fused_activation_function=TANH)
    stateful(
        "BIDIRECTIONAL_SEQUENCE_RNN",
        [sequence(major), *rnn(), *rnn(), *more],
        [Tensor(f32) for _ in range(2 - merges)],
        how,
    )


VARIANTS = ["", "coupled", "peephole", "projection", "norm", "coupled peephole projection norm"]


def lstm(variant, matrix, vector, bias, norm):
    """The seventeen weights, the four of the norms, and the width of the output."""
    # LiteRT's integer peepholes take the cell to be as wide as the output.
    width = 4 if variant == "projection" else CELLS

    def gates(make, present=True, count=4):
        return [make() if present and (index or "coupled" not in variant) else None for index in range(count)]

    projection = [matrix(width, CELLS), bias(width)] if "projection" in variant else [None, None]
    matrices = [*gates(lambda: matrix(CELLS, FEATURES)), *gates(lambda: matrix(CELLS, width))]
    rest = [*gates(vector, "peephole" in variant, 3), *gates(lambda: bias(CELLS)), *projection]
    return matrices + rest, gates(norm, "norm" in variant), width


def float_lstm(variant, hybrid=False):
    def matrix(*shape):
        return weights(*shape, hybrid=hybrid)

    own, norms, width = lstm(variant, matrix, lambda: matrix(CELLS), weights, lambda: weights(CELLS))
    return own, [variable(f32, BATCH, width), variable(f32, BATCH, CELLS)], norms


def clips(variant):
    return {"fused_activation_function": TANH, "cell_clip": 0.9 * bool(variant), "proj_clip": 0.3 * ("norm" in variant)}


@each("hybrid", [False, True])
@each("variant", VARIANTS)
def test_lstm(variant, hybrid):
    operands = [x for part in float_lstm(variant, hybrid) for x in part]
    stateful(
        "LSTM",
        [random(f32, BATCH, FEATURES, low=-1, high=1), *operands],
        Tensor(f32),
        options("LSTM", **clips(variant)),
        hybrid,
    )
    for major in [False, True]:
        how = options("UnidirectionalSequenceLSTM", time_major=major, **clips(variant))
        stateful("UNIDIRECTIONAL_SEQUENCE_LSTM", [sequence(major), *operands], Tensor(f32), how, hybrid)


@each("second", ["none", "beside", "backward"])
@each(("variant", "major", "merges"), [("", False, False), ("coupled peephole projection", True, True)])
def test_bidirectional_lstm(variant, major, merges, second):
    (forward, first, _), (backward, last, _) = float_lstm(variant), float_lstm(variant)
    beside = [x and weights(CELLS, FEATURES) if second == "beside" else None for x in forward[:4] * 2]
    operands = [
        sequence(major),
        *forward,
        *backward,
        *first,
        *last,
        sequence(major) if second != "none" else None,
        *beside,
    ]
    how = options("BidirectionalSequenceLSTM", time_major=major, merge_outputs=merges, **clips(variant))
    stateful("BIDIRECTIONAL_SEQUENCE_LSTM", operands, [Tensor(f32) for _ in range(2 - merges)], how)


@each("name", ["LSTM", "UNIDIRECTIONAL_SEQUENCE_LSTM"])
@each("power", [-11, -13])
@each("variant", VARIANTS)
def test_integer_lstm(variant, power, name):
    def matrix(*shape):
        return constant(noise(i8, shape, -127, 127), scale=rng.uniform(0.003, 0.006))

    def halves():
        return constant(noise(i16, CELLS), scale=rng.uniform(2e-5, 4e-5))

    own, norms, width = lstm(
        variant, matrix, halves, lambda count: constant(noise(i32, count, -9999, 9999), scale=1e-5), halves
    )
    batch, out = 200, result(i8, 1)
    x = random(i8, *([] if name == "LSTM" else [STEPS]), batch, FEATURES, reach=2)
    state = [variable(i8, batch, width, scale=out.scale, zero=out.zero), variable(i16, batch, CELLS, scale=2.0**power)]
    between = [
        *(Tensor(i16, scale=rng.uniform(2e-4, 3e-4)) for _ in range(4)),
        result(i8, 1) if "projection" in variant else like(out),
    ]
    how = (
        options("LSTM", **clips(variant))
        if name == "LSTM"
        else options("UnidirectionalSequenceLSTM", time_major=True, **clips(variant))
    )
    stateful(name, [x, *own, *state, *norms], out, how, intermediates=between, within=0)


@each("dtype", [f32, u8])
def test_basic_lstm(dtype):
    if dtype is f32:
        operands = [
            random(f32, BATCH, FEATURES),
            random(f32, BATCH, CELLS),
            weights(4 * CELLS, FEATURES + CELLS),
            weights(4 * CELLS),
        ]
        operands, outputs = [*operands, random(f32, BATCH, CELLS)], [Tensor(f32) for _ in range(4)]
    else:
        x, matrix = (
            random(u8, 99, FEATURES, scale=2**-7, zero=128),
            random(u8, 4 * CELLS, FEATURES + CELLS, reach=1, constant=True),
        )
        bias, cell = (
            constant(noise(i32, 4 * CELLS, -9999, 9999), scale=matrix.scale / 128),
            random(i16, 99, CELLS, scale=2**-11),
        )
        operands, outputs = (
            [x, alike(x, 99, CELLS), matrix, bias, cell],
            [like(x), like(cell), like(x), Tensor(i16, scale=2**-12)],
        )
    cell = Op("LSTM", operands, outputs, options("LSTM", kernel_type=1, fused_activation_function=TANH))
    # On bytes it has no reference kernel, and LiteRT's rounds its sums in a way that depends on the CPU.
    compare(
        subgraph(cell) if dtype is f32 else Subgraph(subgraph(cell).inputs, [cell], outputs[:1]),
        within=int(dtype is u8) or None,
    )


@each("rank", [1, 3])
@each("form", ["float", "hybrid", "int8"])
def test_svdf(form, rank):
    features, how = 4 * rank, options("SVDF", rank=rank, fused_activation_function=RELU)
    if form == "int8":
        filters, state = (
            constant(noise(i16, (features, 6), -3000, 3000), scale=1e-4),
            variable(i16, 99, features * 6, scale=3e-4),
        )
        operands = [
            random(i8, 99, FEATURES),
            weights(features, FEATURES, hybrid=True),
            filters,
            constant(noise(i32, 4), scale=3e-8),
            state,
        ]
        stateful("SVDF", operands, result(i8, zero=-128), how, within=0)
    else:
        matrices = [weights(features, size, hybrid=form == "hybrid") for size in (FEATURES, 6)]
        operands = [random(f32, BATCH, FEATURES), *matrices, weights(4), variable(f32, BATCH, features * 6)]
        stateful("SVDF", operands, Tensor(f32), how, form == "hybrid")


def binary(name, shape=(2, 3)):
    return subgraph(
        Op(name, [random(f32, *shape), random(f32, *shape)], [Tensor(f32, shape)], options(name.capitalize()))
    )


@each("holds", [False, True])
@each("is_known", [False, True])
def test_if(is_known, holds):
    operands, how = (
        [given([holds], constant=is_known), random(f32, 2, 3), random(f32, 2, 3)],
        options("If", then_subgraph_index=1, else_subgraph_index=2),
    )
    compare(subgraph(Op("IF", operands, [Tensor(f32)], how)), binary("ADD"), binary("MUL"))


@each("index", [-1, 0, 1, 2, 3])
def test_case(index):
    operands, how = (
        [given(index), random(f32, 2, 3), random(f32, 2, 3)],
        options("StablehloCase", branch_subgraph_indices=[1, 2, 3]),
    )
    compare(
        subgraph(Op("STABLEHLO_CASE", operands, [Tensor(f32)], how)),
        *map(binary, ["ADD", "SUB", "MUL"]),
        reference=False,
    )


def test_composite():
    how = options(
        "StableHLOComposite",
        name="test.difference",
        decomposition_subgraph_index=1,
        composite_attributes=[0, 0, 0, 36, 1],
    )
    compare(
        subgraph(Op("STABLEHLO_COMPOSITE", [random(f32, 2, 3), random(f32, 2, 3)], [Tensor(f32)], how)),
        binary("SUB"),
        reference=False,
    )


@each("turns", [0, 1, 6])
def test_while(turns):
    """It adds up the first rows of a matrix, which it only passes on."""

    def state():
        return [given(0), given(turns), random(f32, 4), random(f32, 6, 4)]

    initial, (at, end, total, rows), tested = state(), state(), state()
    row, added, following = Tensor(f32, (4,)), Tensor(f32, (4,)), Tensor(i32, ())
    ops = [Op("GATHER", [rows, at], [row], options("Gather")), Op("ADD", [total, row], [added], options("Add"))]
    turn = Subgraph(
        [at, end, total, rows],
        [*ops, Op("ADD", [at, constant(1)], [following], options("Add"))],
        [following, end, added, rows],
    )
    test = Op("LESS", tested[:2], [Tensor(bool, ())])
    loop = Op(
        "WHILE",
        initial,
        [Tensor(x.dtype, x.shape) for x in initial],
        options("While", cond_subgraph_index=1, body_subgraph_index=2),
    )
    compare(subgraph(loop), Subgraph(tested, [test], test.outputs), turn)


def handle(name):
    return Op(
        "VAR_HANDLE", [], [Tensor(i32, (), kind="RESOURCE")], options("VarHandle", container="", shared_name=name)
    )


@each("dtype", [f32, i8])
@each("is_computed", [False, True])
def test_variables(dtype, is_computed):
    """A window that slides over the inputs, as streaming models have."""
    x, first, own = random(dtype, 2, 3), handle("window"), handle("window")
    start, half = alike(x, 4, 3, constant=True), alike(x, 2, 3, constant=True)
    setup = [first]
    if is_computed:
        other, read = handle("half"), like(x, shape=(2, 3))
        setup += [other, Op("ASSIGN_VARIABLE", [*other.outputs, half], []), Op("READ_VARIABLE", other.outputs, [read])]
        setup += [Op("TILE", [read, constant([2, 1])], [start := like(x, shape=(4, 3))])]
    old, both, new = like(x, shape=(4, 3)), like(x, shape=(6, 3)), like(x, shape=(4, 3))
    ops = [
        Op("CALL_ONCE", [], [], options("CallOnce", init_subgraph_index=1)),
        own,
        Op("READ_VARIABLE", own.outputs, [old]),
        Op("CONCATENATION", [old, x], [both], options("Concatenation")),
        Op("SLICE", [both, constant([2, 0]), constant([4, 3])], [new]),
        Op("ASSIGN_VARIABLE", [*own.outputs, new], []),
    ]
    compare(
        Subgraph([x], ops, [both]),
        Subgraph([], [*setup, Op("ASSIGN_VARIABLE", [*first.outputs, start], [])], []),
        steps=10,
    )
