"""What a user sees of a file: its signatures, its tensors, its custom operators, and its errors."""

import pickle
import re
from pathlib import Path

import numpy as np
import pytest
import tosajit
from flatbuffers import flexbuffers
from models import (
    QUANTIZED,
    Op,
    Peer,
    Subgraph,
    Tensor,
    assert_agree,
    check,
    constant,
    f32,
    given,
    i8,
    i32,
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


def doubling(dtype, shape=(2, 3), **fields):
    x = random(dtype, *shape, name="x", **fields)
    return subgraph(Op("ADD", [x, x], [result(dtype, 8, shape=shape, name="y", **fields)], options("Add")))


def test_signatures_are_functions_and_name_their_tensors():
    x = random(f32, 3)
    both = subgraph(
        Op("SPLIT", [constant(0), x], [Tensor(f32, (1,)) for _ in range(3)], options("Split", num_splits=3))
    )
    file = serialize(
        doubling(f32), both, signatures=[("parts", 1, ["whole"], "cab"), ("twice", 0, ["once"], ["doubled"])]
    )
    assert repr(tosajit.load(file)) == "<tosajit.Model ('once') -> ('doubled')>"
    parts = tosajit.load(file, function="parts")
    assert [info.name for info in parts.outputs] == ["c", "a", "b"]
    assert_agree(parts(whole=x.value), np.split(x.value, 3))
    with pytest.raises(tosajit.InvalidModelError, match="'parts', 'twice'"):
        tosajit.load(file, function="main")


@each("dtype", QUANTIZED)
def test_floats_go_in_and_come_out(dtype):
    graph = doubling(dtype, (50, 3))
    [x], [y], file, floats = graph.inputs, graph.outputs, serialize(graph), noise(f32, (50, 3), -6, 6)
    model = tosajit.load(file)
    assert model.inputs == (tosajit.TensorInfo("x", np.dtype(dtype), (50, 3), float(f32(x.scale)), x.zero),)
    [steps] = check("QUANTIZE", [given(floats)], like(x), within=1)
    [sums] = Peer(file)(steps)
    assert_agree(model(floats), [sums])
    assert_agree(model(floats.astype(np.float64)), [sums])
    reals = check("DEQUANTIZE", [given(sums, scale=y.scale, zero=y.zero)], Tensor(f32))
    assert_agree(pickle.loads(pickle.dumps(tosajit.load(file, dequantize=True)))(floats), reals, within=0)
    floats[1, 1] = np.nan
    with pytest.raises(tosajit.InputError, match="NaN at position 4"):
        model(floats)


def test_shape_arithmetic_on_dynamic_dimensions():
    """It folds pairs of columns into rows, and adds each row's number."""
    x = random(f32, 1, 2, extra={"shapeSignature": [-1, -1]})
    shape, rows, half, target, numbers, column = (Tensor(i32) for _ in range(6))
    folded, floats, out = Tensor(f32), Tensor(f32), Tensor(f32, (1, 2), extra={"shapeSignature": [-1, 2]})
    ops = [
        Op("SHAPE", [x], [shape], options("Shape", out_type=2)),
        Op("REDUCE_PROD", [shape, constant([0])], [rows], options("Reducer")),
        Op("FLOOR_DIV", [rows, constant(2)], [half]),
        Op("PACK", [half, constant(2)], [target], options("Pack", values_count=2)),
        Op("RESHAPE", [x, target], [folded]),
        Op("RANGE", [constant(0), half, constant(1)], [numbers]),
        Op("EXPAND_DIMS", [numbers, constant(1)], [column]),
        Op("CAST", [column], [floats]),
        Op("ADD", [folded, floats], [out], options("Add")),
    ]
    file = serialize(subgraph(*ops))
    model, peer = tosajit.load(file), Peer(file)
    assert (model.inputs[0].shape, model.outputs[0].shape) == ((None, None), (None, 2))
    for value in [noise(f32, shape) for shape in [(1, 2), (3, 8), (700, 6), (3, 8)]]:
        assert_agree(model(value), peer(value))
    with pytest.raises(tosajit.InputError, match="RESHAPE"):
        model(noise(f32, (3, 3)))


def test_a_state_beside_a_dynamic_input():
    x, total, sums = random(f32, 1, 3, extra={"shapeSignature": [-1, 3]}), random(f32, 3), Tensor(f32, (3,))
    ops = [
        Op("SUM", [x, constant([0])], [sums], options("Reducer")),
        Op("ADD", [total, sums], [Tensor(f32, (3,))], options("Add")),
    ]
    model = tosajit.load(serialize(subgraph(*ops)), states={0: 1})
    for rows in [2, 5]:
        assert model(np.ones((rows, 3), f32)) == []
    assert model.read_state(0).tolist() == [7, 7, 7]


@each("dtype", [f32, u8])
@each(("regular", "each_box"), [(False, 1), (False, 2), (True, 1)])
def test_detection(dtype, regular, each_box):
    fields = {
        "max_detections": 6,
        "max_classes_per_detection": each_box,
        "use_regular_nms": regular,
        "detections_per_class": 2,
    }
    fields |= {"nms_score_threshold": 0.2, "nms_iou_threshold": 0.3, "num_classes": 11}
    fields |= {"y_scale": 10.0, "x_scale": 9.0, "h_scale": 5.0, "w_scale": 4.0}
    anchors = random(f32, 20, 4, low=0.2, high=1) if dtype is f32 else random(u8, 20, 4, low=50, scale=2**-8, zero=0)
    # Scores that differ, since LiteRT orders equal ones as it likes.
    scores = given(rng.permutation(240).reshape(1, 20, 12), dtype, **({"scale": 2**-8} if dtype is u8 else {}))
    outputs = [Tensor(f32) for _ in range(4)]
    check(
        "TFLite_Detection_PostProcess",
        [random(dtype, 1, 20, 4), scores, anchors],
        outputs,
        bytes(flexbuffers.Dumps(fields)),
    )


def detection_with(attributes):
    operands = [random(f32, 1, 3, 4), random(f32, 1, 3, 2), random(f32, 3, 4)]
    op = Op("TFLite_Detection_PostProcess", operands, [Tensor(f32) for _ in range(4)], bytes(attributes))
    return tosajit.load(serialize(subgraph(op)))


def test_detection_options_in_any_encoding_and_with_any_damage():
    builder = flexbuffers.Builder()
    with builder.Map():
        for name, add, value in [
            ("max_detections", builder.IndirectInt, 300),
            ("max_classes_per_detection", builder.UInt, 2),
            ("num_classes", builder.IndirectFloat, 2.0),
            ("num_classes_too", builder.String, "x"),
        ]:
            builder.Key(name)
            add(value)
    good = builder.Finish()
    assert detection_with(good).outputs[0].shape == (1, 600, 4)
    with pytest.raises(tosajit.InvalidModelError, match="max_detections cannot be -5"):
        detection_with(flexbuffers.Dumps({"num_classes": 2, "max_detections": -5}))
    with pytest.raises(tosajit.InvalidModelError, match="num_classes is not a number"):
        detection_with(flexbuffers.Dumps({"num_classes": "2"}))

    refused = 0
    for position in range(len(good)):
        for byte in [0, 3, 39, 255]:
            try:
                detection_with(good[:position] + bytes([byte]) + good[position + 1 :])
            except tosajit.InvalidModelError:
                refused += 1
    assert refused > len(good)


def test_other_custom_operators_go_to_their_handlers():
    x, middle = random(u8, 5), Tensor(u8, (5,))
    file = serialize(subgraph(Op("Reverse", [x], [middle], b"why"), Op("Count", [middle], [Tensor(i32, (1,))])))
    with pytest.raises(tosajit.UnsupportedError, match=r"'Count' of 'tflite', 'Reverse' of 'tflite'"):
        tosajit.load(file)
    seen = []

    def reverse(inputs, attributes):
        seen.append(attributes)
        return [inputs[0][::-1]]

    operators = {("tflite", "Reverse"): reverse, ("tflite", "Count"): lambda inputs, *_: [i32([inputs[0].view(u8)[0]])]}
    assert tosajit.load(file, custom_operators=operators)(x.value)[0].tolist() == [x.value[-1]]
    assert seen == [b"why"]


def test_one_error_lists_every_unsupported_operator():
    x = random(f32, 3)
    ops = [Op(name, [x], [Tensor(f32)]) for name in ["WHERE", "ABS", "UNIQUE", "WHERE", "MULTINOMIAL"]]
    with pytest.raises(tosajit.UnsupportedError, match=r"not supported: MULTINOMIAL, UNIQUE, WHERE$"):
        tosajit.load(serialize(subgraph(*ops)))


@each("name", sorted(name for name in vars(schema.BuiltinOperator) if name.isupper() and name != "CUSTOM"))
def test_each_operator_is_refused_or_else_tested_and_documented(name):
    with pytest.raises(tosajit.Error) as error:
        tosajit.load(serialize(Subgraph([], [Op(name, [], [Tensor(f32)] * 9)], [])))
    here, is_refused = Path(__file__).parent, "are not supported" in str(error.value)
    table = (here / "../../docs/tflite.md").read_text().partition("## Operators")[2].partition("### Not supported")[0]
    assert bool(re.search(rf"\b{name}\b", table)) != is_refused
    assert is_refused or any(f'"{name}"' in path.read_text() for path in here.glob("test_*.py"))


def test_a_damaged_file_gives_an_error_or_a_model():
    x = random(i8, 1, 4, 4, 2)
    weights, bias = constant(noise(i8, (3, 2, 2, 2)), scale=[0.01] * 3), constant([1, 2, 3], scale=[1e-4] * 3)
    file = serialize(
        subgraph(Op("CONV_2D", [x, weights, bias], [result(i8)], options("Conv2D", stride_h=1, stride_w=1)))
    )
    damaged = [file[:length] for length in range(8, len(file), 4)]
    damaged += [file[:at] + bytes([byte]) + file[at + 1 :] for at in range(8, len(file)) for byte in (0, 255)]
    refusals = 0
    for content in damaged:
        try:
            tosajit.load(content, memory_limit=1 << 24)
        except tosajit.Error:
            refusals += 1
    assert refusals > len(damaged) / 4
