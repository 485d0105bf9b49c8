"""One small graph for each operator that computes or moves data, at the size of a mid-network activation."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

Shape = tuple[int, ...]
ACTIVATION: Shape = (1, 56, 56, 64)
DTYPES = {
    "i1": "bool",
    "i8": "int8",
    "i16": "int16",
    "i32": "int32",
    "i64": "int64",
    "f16": "float16",
    "f32": "float32",
}
RANDOM = np.random.default_rng(0)


@dataclass
class Operand:
    element: str
    data: NDArray[Any]
    is_constant: bool

    def type(self) -> str:
        if self.element == "index":
            return f"!tosa.shape<{self.data.size}>"
        return "tensor<" + "".join(f"{size}x" for size in self.data.shape) + self.element + ">"


@dataclass
class Case:
    operator: str
    variant: str
    operands: list[Operand]
    results: list[str]
    attributes: str = ""
    # "memory" for a map, a reduction or a move, whose time should be near that of a copy.
    kind: str = "memory"
    # The inputs of which only as many bytes are read as the result has.
    partly_read: list[int] = field(default_factory=list)

    def text(self) -> str:
        arguments, lines = [], []
        for index, operand in enumerate(self.operands):
            ty = operand.type()
            if operand.element == "index":
                values = f"dense<{operand.data.tolist()}> : tensor<{operand.data.size}xindex>"
                lines.append(f"%{index} = tosa.const_shape {{values = {values}}} : () -> {ty}")
            elif operand.is_constant:
                values = f'dense<"0x{operand.data.tobytes().hex()}"> : {ty}'
                lines.append(f'%{index} = "tosa.const"() <{{values = {values}}}> : () -> {ty}')
            else:
                arguments.append(f"%{index}: {ty}")
        names = ", ".join(f"%{index}" for index in range(len(self.operands)))
        types = ", ".join(operand.type() for operand in self.operands)
        outputs = ", ".join(f"%r{index}" for index in range(len(self.results)))
        results = ", ".join(f"tensor<*x{element}>" for element in self.results)
        lines.append(f"{outputs} = tosa.{self.operator} {names} {{{self.attributes}}} : ({types}) -> ({results})")
        lines.append(f"return {outputs} : {results}")
        return f"func.func @main({', '.join(arguments)}) -> ({results}) {{\n" + "\n".join(lines) + "\n}\n"


def tensor(element: str, shape: Shape = ACTIVATION, low: int = 1, high: int = 7) -> Operand:
    """The default values break no operator's REQUIRE."""
    values = RANDOM.uniform(0, 2, shape) if element == "i1" else RANDOM.uniform(low, high + 1, shape)
    return Operand(element, (values if element[0] == "f" else np.floor(values)).astype(DTYPES[element]), False)


def weights(element: str, *shape: int) -> Operand:
    return Operand(element, tensor(element, shape).data, True)


def scalar(element: str, value: int = 0) -> Operand:
    return Operand(element, np.array([value], DTYPES[element]), True)


def sizes(*entries: int) -> Operand:
    return Operand("index", np.array(entries), True)


def elementwise() -> Iterator[Case]:
    ints, numbers = ("i8", "i16", "i32"), ("i32", "f32", "f16")
    shifts = ("logical_left_shift", "logical_right_shift", "arithmetic_right_shift")
    tests = ("equal", "greater", "greater_equal")
    groups: list[tuple[tuple[str, ...], tuple[str, ...], int, str]] = [
        (("add", "sub", "maximum", "minimum", *tests), (*numbers, "i64"), 2, "memory"),
        (("bitwise_and", "bitwise_or", "bitwise_xor", *shifts), ints, 2, "memory"),
        (("logical_and", "logical_or", "logical_xor"), ("i1",), 2, "memory"),
        (("logical_not",), ("i1",), 1, "memory"),
        (("bitwise_not",), ints, 1, "memory"),
        (("abs",), numbers, 1, "memory"),
        (("clz",), ("i32",), 1, "memory"),
        (("ceil", "floor"), ("f32",), 1, "memory"),
        (("identity",), ("i8", "f32"), 1, "memory"),
        (("intdiv",), ("i32", "i64"), 2, "compute"),
        (("pow",), ("f32",), 2, "compute"),
        (("reciprocal", "rsqrt", "exp", "log", "sin", "cos", "erf", "sigmoid", "tanh"), ("f32",), 1, "compute"),
    ]
    for operators, elements, arity, kind in groups:
        for operator, element in ((operator, element) for operator in operators for element in elements):
            attributes = "round = true" if operator == "arithmetic_right_shift" else ""
            result = "i1" if operator in tests else element
            yield Case(operator, element, [tensor(element) for _ in range(arity)], [result], attributes, kind)
    for element in (*ints, "f32"):
        x, zero = tensor(element), scalar(element)
        yield Case("mul", element, [x, tensor(element), scalar("i8")], ["f32" if element == "f32" else "i32"])
        yield Case("negate", element, [x, zero, zero], [element])
        yield Case("select", element, [tensor("i1"), x, tensor(element)], [element])
    yield Case("mul", "i32, shifted", [tensor("i32"), tensor("i32"), scalar("i8", 3)], ["i32"])
    yield Case("add", "f32, by channel", [tensor("f32"), tensor("f32", (1, 1, 1, 64))], ["f32"])
    yield Case("add", "f32, by pixel", [tensor("f32"), tensor("f32", (1, 56, 56, 1))], ["f32"])
    for element, suffix in (("i8", ""), ("i16", ""), ("f32", ".0")):
        bounds = f"min_val = 2{suffix} : {element}, max_val = 6{suffix} : {element}"
        yield Case("clamp", element, [tensor(element)], [element], bounds)
    yield Case("table", "i8", [tensor("i8", low=-128, high=127), weights("i8", 256)], ["i8"])
    yield Case("table", "i16", [tensor("i16", low=-32768, high=32767), weights("i16", 513)], ["i32"])


def conversions() -> Iterator[Case]:
    pairs = "i8>i32 i32>i8 i16>i8 i8>f32 f32>i8 i32>f32 f32>i32 i1>i8 i32>i1 i32>i64 i64>i32 f32>f16 f16>f32"
    for source, result in (pair.split(">") for pair in pairs.split()):
        yield Case("cast", f"{source} to {result}", [tensor(source)], [result])
    for source, result in (("i32", "i8"), ("i32", "i16"), ("i8", "i32"), ("i8", "i8"), ("i16", "i8")):
        multipliers = Operand("i32", tensor("i32", (64,), 1 << 30, (1 << 31) - 2).data, True)
        shifts = Operand("i8", tensor("i8", (64,), 33, 38).data if source == "i32" else np.full(64, 30, "int8"), True)
        operands = [tensor(source), multipliers, shifts, scalar(source), scalar(result)]
        attributes = "scale32 = true, per_channel = true, rounding_mode = DOUBLE_ROUND"
        yield Case("rescale", f"{source} to {result}", operands, [result], attributes)


def reductions() -> Iterator[Case]:
    groups = [
        (("reduce_max", "reduce_min", "argmax", "argmin"), ("i8", "i16", "f32")),
        (("reduce_sum",), ("i32", "f32")),
        (("reduce_product",), ("f32",)),
        (("reduce_all", "reduce_any"), ("i1",)),
    ]
    for operators, elements in groups:
        for operator, element in ((operator, element) for operator in operators for element in elements):
            for axis in (1, 3):
                result = "i32" if operator.startswith("arg") else element
                x = tensor(element, high=1) if operator == "reduce_product" else tensor(element)
                yield Case(operator, f"{element}, axis {axis}", [x], [result], f"axis = {axis} : i32")


def moves() -> Iterator[Case]:
    for element in ("i8", "f32"):
        x, result = tensor(element), [element]
        yield Case("reshape", element, [x, sizes(56 * 56, 64)], result)
        yield Case("pad", element, [x, sizes(0, 0, 1, 1, 1, 1, 0, 0), scalar(element)], result)
        yield Case("slice", element, [x, sizes(0, 1, 1, 8), sizes(1, 54, 54, 48)], result, partly_read=[0])
        yield Case("tile", element, [tensor(element, (1, 28, 56, 32)), sizes(1, 2, 1, 2)], result)
        for axis in (1, 3):
            yield Case("concat", f"{element}, axis {axis}", [x, tensor(element)], result, f"axis = {axis} : i32")
            yield Case("reverse", f"{element}, axis {axis}", [x], result, f"axis = {axis} : i32")
        for shape, perms in ((ACTIVATION, "0, 3, 1, 2"), (ACTIVATION, "0, 2, 1, 3"), ((1, 3, 224, 224), "0, 2, 3, 1")):
            variant = f"{element}, {shape[1:]} by {perms}"
            yield Case("transpose", variant, [tensor(element, shape)], result, f"perms = array<i32: {perms}>")
        rows, indices = tensor(element, (1, 3136, 64)), tensor("i32", (1, 3136), 0, 3134)
        yield Case("gather", f"{element}, rows of 64", [rows, indices], result)
        half = tensor("i32", (1, 1568), 0, 3134)
        yield Case("row_gather", f"{element}, 2 rows of 64", [rows, half, scalar("i32", 2)], result)
        distinct = Operand("i32", RANDOM.permutation(3136)[None, :1568].astype("int32"), False)
        yield Case("scatter", f"{element}, rows of 64", [rows, distinct, tensor(element, (1, 1568, 64))], result)
        for mode in ("NEAREST_NEIGHBOR", "BILINEAR"):
            operands = [tensor(element, (1, 28, 28, 64)), sizes(4, 2, 4, 2), sizes(-1, -1), sizes(1, 1)]
            wide = ["i32"] if (element, mode) == ("i8", "BILINEAR") else result
            yield Case("resize", f"{element}, {mode.lower()}", operands, wide, f"mode = {mode}")


def windows() -> Iterator[Case]:
    for element, sums in (("i8", "i32"), ("f32", "f32"), ("f16", "f16")):
        x, zero, bias = tensor(element, (1, 28, 28, 64)), scalar(element), weights(sums, 64)
        acc, steps = f"acc_type = {sums}", "stride = array<i64: 1, 1>, pad = array<i64: 1, 1, 1, 1>"
        plane = f"{acc}, {steps}, dilation = array<i64: 1, 1>"
        volume = (
            f"{acc}, stride = array<i64: 1, 1, 1>, pad = array<i64: 1, 1, 1, 1, 1, 1>, dilation = array<i64: 1, 1, 1>"
        )
        doubling = f"{acc}, stride = array<i64: 2, 2>, out_pad = array<i64: 0, 0, 0, 0>"
        pool, adaptive = f"{steps}, kernel = array<i64: 3, 3>", [sizes(3, 3), sizes(1, 1), sizes(1, 1, 1, 1)]
        matrix = tensor(element, (1, 128, 384))
        graphs = [
            ("conv2d", [x, weights(element, 64, 3, 3, 64), bias, zero, zero], sums, plane),
            (
                "conv3d",
                [tensor(element, (1, 8, 14, 14, 32)), weights(element, 64, 3, 3, 3, 32), bias, zero, zero],
                sums,
                volume,
            ),
            ("depthwise_conv2d", [tensor(element), weights(element, 3, 3, 64, 1), bias, zero, zero], sums, plane),
            ("transpose_conv2d", [x, weights(element, 64, 2, 2, 64), bias, zero, zero], sums, doubling),
            ("matmul", [matrix, weights(element, 1, 384, 384), zero, zero], sums, ""),
            ("matmul_t", [matrix, weights(element, 1, 384, 384), zero, zero], sums, ""),
            ("max_pool2d", [tensor(element)], element, pool),
            ("max_pool2d_adaptive", [tensor(element), *adaptive], element, ""),
            ("avg_pool2d", [tensor(element), zero, zero], element, f"{acc}, {pool}"),
            ("avg_pool2d_adaptive", [tensor(element), zero, zero, *adaptive], element, acc),
        ]
        for operator, operands, result, attributes in graphs:
            yield Case(operator, element, operands, [result], attributes, "compute")
    planes = [tensor("f32", (2, 32, 64)) for _ in range(2)]
    yield Case("fft2d", "f32", planes, ["f32", "f32"], "inverse = false", "compute")
    yield Case("rfft2d", "f32", planes[:1], ["f32", "f32"], "", "compute")


def cases() -> Iterator[Case]:
    for group in (elementwise, conversions, reductions, moves, windows):
        yield from group()
