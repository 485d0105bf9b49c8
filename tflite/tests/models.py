"""Builds small TensorFlow Lite models, and compares what tosajit makes of them with LiteRT's reference kernels."""

from dataclasses import dataclass, field

import flatbuffers
import numpy as np
import tosajit
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType

f32, i8, u8, i16, i32, i64 = np.float32, np.int8, np.uint8, np.int16, np.int32, np.int64
QUANTIZED = [i8, u8, i16]
rng = np.random.default_rng()


def reseed(seed):
    rng.bit_generator.state = np.random.default_rng(seed).bit_generator.state


@dataclass(eq=False)
class Tensor:
    """An input of the model if it has `value` and is not `constant`; a result if it has none."""

    dtype: type
    shape: tuple | None = None
    value: np.ndarray | None = None
    scale: object = None
    zero: object = 0
    axis: int = 0
    constant: bool = False
    variable: bool = False
    kind: str | None = None
    name: str = ""
    extra: dict = field(default_factory=dict)


def noise(dtype, shape, low=None, high=None):
    if np.dtype(dtype).kind == "b":
        return rng.random(shape) < 0.5
    if np.dtype(dtype).kind == "f":
        return np.asarray(rng.uniform(-4 if low is None else low, 4 if high is None else high, shape), dtype)
    limits = np.iinfo(dtype)
    low, high = max(limits.min, -40000) if low is None else low, min(limits.max, 40000) if high is None else high
    return rng.integers(low, high, shape, dtype, endpoint=True)


def quantization(dtype, reach=4.0):
    """A random scale and zero point that cover about `-reach` to `reach`."""
    if dtype not in QUANTIZED:
        return {}
    zero = {i8: rng.integers(-30, 30), u8: rng.integers(98, 158), i16: 0}[dtype]
    return {"scale": reach * rng.uniform(0.6, 1.4) / (32768 if dtype is i16 else 128), "zero": int(zero)}


def given(value, dtype=None, **fields):
    value = np.asarray(
        value, dtype or (i32 if np.asarray(value).dtype == i64 and not hasattr(value, "dtype") else None)
    )
    return Tensor(value.dtype.type, value.shape, value, **fields)


def constant(value, dtype=None, **fields):
    return given(value, dtype, constant=True, **fields)


def random(dtype, *shape, low=None, high=None, reach=4.0, **fields):
    """An input, which is quantized if its type can be."""
    return given(noise(dtype, shape, low, high), **{**quantization(dtype, reach), **fields})


def result(dtype, reach=4.0, **fields):
    return Tensor(dtype, **{**quantization(dtype, reach), **fields})


def like(tensor, **fields):
    return Tensor(tensor.dtype, **{"scale": tensor.scale, "zero": tensor.zero, **fields})


def alike(tensor, *shape, **fields):
    """Another input of the same type and quantization."""
    return random(tensor.dtype, *shape, scale=tensor.scale, zero=tensor.zero, **fields)


def variable(dtype, *shape, **fields):
    return Tensor(dtype, shape, variable=True, **fields)


def options(table, **fields):
    made = getattr(schema, table + "OptionsT")()
    for name, value in fields.items():
        first, *rest = name.split("_")
        attribute = first + "".join(map(str.capitalize, rest))
        assert hasattr(made, attribute), name
        setattr(made, attribute, value)
    return made


@dataclass
class Op:
    name: str
    inputs: list
    outputs: list
    options: object = None
    intermediates: list = field(default_factory=list)


@dataclass
class Subgraph:
    inputs: list
    ops: list
    outputs: list


def subgraph(*ops):
    """Its inputs are the tensors that are given, and its outputs the last operator's."""
    inputs = [x for op in ops for x in op.inputs if x is not None and x.value is not None and not x.constant]
    return Subgraph(list(dict.fromkeys(inputs)), list(ops), ops[-1].outputs)


def _tensor(model, x):
    made = schema.TensorT()
    made.name, made.shape, made.isVariable = x.name, list(x.shape or ()), x.variable
    made.type = getattr(schema.TensorType, x.kind or np.dtype(x.dtype).name.upper())
    if x.scale is not None:
        made.quantization = schema.QuantizationParametersT()
        made.quantization.scale = np.atleast_1d(x.scale).astype(f32)
        made.quantization.zeroPoint = np.broadcast_to(x.zero, made.quantization.scale.shape).astype(i64)
        made.quantization.quantizedDimension = x.axis
    if x.constant:
        data = x.value.ravel()
        if x.kind == "INT4":
            data = np.resize(data, data.size + data.size % 2).view(u8)
            data = data[::2] & 15 | data[1::2] << 4
        made.buffer = len(model.buffers)
        model.buffers.append(schema.BufferT())
        model.buffers[-1].data = data.view(u8)
    for name, value in x.extra.items():
        setattr(made, name, value)
    return made


def _operator(model, op, index_of):
    code, made = schema.OperatorCodeT(), schema.OperatorT()
    code.builtinCode = getattr(schema.BuiltinOperator, op.name, schema.BuiltinOperator.CUSTOM)
    code.deprecatedBuiltinCode = min(code.builtinCode, 127)
    code.version = 2 if op.name == "BROADCAST_TO" else 1
    made.opcodeIndex = len(model.operatorCodes)
    model.operatorCodes.append(code)
    made.inputs, made.outputs, made.intermediates = (
        list(map(index_of, xs)) for xs in (op.inputs, op.outputs, op.intermediates)
    )
    table = type(op.options).__name__.removesuffix("T")
    if code.builtinCode == schema.BuiltinOperator.CUSTOM:
        code.customCode, made.customOptions = op.name, np.frombuffer(op.options or b"", u8)
    elif hasattr(schema.BuiltinOptions, table):
        made.builtinOptionsType, made.builtinOptions = getattr(schema.BuiltinOptions, table), op.options
    elif op.options is not None:
        made.builtinOptions2Type, made.builtinOptions2 = getattr(schema.BuiltinOptions2, table), op.options
    return made


def _subgraph(model, graph):
    made, indices = schema.SubGraphT(), {None: -1}
    made.tensors = []

    def index_of(x):
        if x not in indices:
            parts = [index_of(part) for part in x.extra.pop("blocks", [])]
            indices[x] = len(made.tensors)
            made.tensors.append(_tensor(model, x))
            if parts:
                blocks, quantization = schema.BlockwiseQuantizationT(), schema.QuantizationParametersT()
                blocks.scales, blocks.zeroPoints = parts[0], -1
                blocks.blockSize = x.value.size // np.prod(made.tensors[parts[0]].shape)
                quantization.detailsType, quantization.details = (
                    schema.QuantizationDetails.BlockwiseQuantization,
                    blocks,
                )
                made.tensors[-1].quantization = quantization
        return indices[x]

    made.inputs, made.outputs = list(map(index_of, graph.inputs)), list(map(index_of, graph.outputs))
    made.operators = [_operator(model, op, index_of) for op in graph.ops]
    return made


def serialize(*subgraphs, signatures=()):
    """A signature is a key, the index of a subgraph, and the names of its inputs and of its outputs."""
    model, builder = schema.ModelT(), flatbuffers.Builder()
    model.version, model.buffers, model.operatorCodes, model.signatureDefs = 3, [schema.BufferT()], [], []
    model.subgraphs = [_subgraph(model, graph) for graph in subgraphs]

    def named(name, index):
        entry = schema.TensorMapT()
        entry.name, entry.tensorIndex = name, index
        return entry

    for key, index, inputs, outputs in signatures:
        made = schema.SignatureDefT()
        made.signatureKey, made.subgraphIndex = key, index
        made.inputs = list(map(named, inputs, model.subgraphs[index].inputs))
        made.outputs = list(map(named, outputs, model.subgraphs[index].outputs))
        model.signatureDefs.append(made)
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())


class Peer:
    """LiteRT's reference kernels, or its plain ones for an operator that has none."""

    def __init__(self, file, reference=True):
        kernels = OpResolverType.BUILTIN_REF if reference else OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
        self.interpreter = Interpreter(model_content=file, experimental_op_resolver_type=kernels)
        self.shapes = None

    def __call__(self, *values):
        peer, slots = self.interpreter, [slot["index"] for slot in self.interpreter.get_input_details()]
        if self.shapes != (shapes := [value.shape for value in values]):
            for slot, shape in zip(slots, shapes, strict=True):
                peer.resize_tensor_input(slot, shape)
            peer.allocate_tensors()
            self.shapes = shapes
        for slot, value in zip(slots, values, strict=True):
            peer.set_tensor(slot, value)
        peer.invoke()
        return [peer.get_tensor(slot["index"]) for slot in peer.get_output_details()]


def assert_agree(ours, theirs, within=None):
    """Integers may be `within` so many steps, and floats within that share of their largest."""
    for got, want in zip(ours, theirs, strict=True):
        assert (got.dtype, got.shape) == (want.dtype, want.shape)
        if want.dtype.kind == "f":
            share = (4e-3 if want.dtype == np.float16 else 1e-5) if within is None else within
            largest = float(np.abs(want[np.isfinite(want)]).max(initial=0))
            np.testing.assert_allclose(got.astype(float), want.astype(float), rtol=0, atol=share * largest)
        elif within:
            np.testing.assert_allclose(got.astype(i64), want.astype(i64), rtol=0, atol=within)
        else:
            np.testing.assert_array_equal(got, want)


def compare(main, *others, within=None, reference=True, steps=1):
    """After the first of the `steps`, the inputs are shuffled."""
    file = serialize(main, *others)
    peer, model = Peer(file, reference), tosajit.load(file)
    values = [x.value for x in main.inputs]
    for _ in range(steps):
        theirs = peer(*values)
        assert_agree(model(*values), theirs, within)
        values = [rng.permutation(value.ravel()).reshape(value.shape) for value in values]
    return theirs


def check(name, inputs, outputs, options=None, intermediates=(), **how):
    """One operator. An operand that is no `Tensor` is a constant."""
    inputs = [x if x is None or isinstance(x, Tensor) else constant(x) for x in inputs]
    outputs = outputs if isinstance(outputs, list) else [outputs]
    return compare(subgraph(Op(name, inputs, outputs, options, list(intermediates))), **how)
