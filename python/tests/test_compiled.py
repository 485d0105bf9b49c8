"""Models that are compiled ahead of time."""

import pickle
from pathlib import Path

import numpy as np
import pytest
import tosajit

DIGITS = Path(__file__).parents[2] / "examples/digits"
CPUS = ["cortex-a53", "x86-64-v2", "x86-64-v3"]
TOTAL = b"""
func.func @main(%x: tensor<?x2xi32>, %total: tensor<1x2xi32>) -> tensor<1x2xi32> {
  %rows = tosa.reduce_sum %x {axis = 0 : i32} : (tensor<?x2xi32>) -> tensor<1x2xi32>
  %sum = tosa.add %rows, %total : (tensor<1x2xi32>, tensor<1x2xi32>) -> tensor<1x2xi32>
  return %sum : tensor<1x2xi32>
}"""


@pytest.mark.parametrize("mapped", [False, True])
def test_a_saved_model_runs_and_is_pickled(tmp_path, mapped):
    compiler = tosajit.Compiler(CPUS).add(DIGITS / "model.tflite").add(DIGITS / "model.tflite", function="scores")
    compiler.save(path := tmp_path / "digits.tjit")
    assert path.read_bytes() == compiler.to_bytes()
    images = np.load(DIGITS / "input.npy")
    model = tosajit.load_trusted(path, mapped=mapped)
    scores = tosajit.load_trusted(path, mapped=mapped, function="scores", dequantize=True)
    tosajit.Compiler().add(TOTAL, shapes=[[(1, 2), (1, 2)]]).save(path)
    assert model(images)[0].tolist() == list(range(10))
    [expected] = tosajit.load(DIGITS / "model.tflite", function="scores", dequantize=True)(images)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(scores))(images / 16)[0], expected)


def test_states_and_shapes():
    model = tosajit.load_trusted(
        tosajit.Compiler(CPUS).add(TOTAL, states={0: 1}, shapes=[[(1, 2)], [(4, 2)]]).to_bytes()
    )
    assert model.inputs[0].shape == (None, 2)
    for rows in [4, 1]:
        model(np.ones((rows, 2), np.int32))
    assert model.read_state(0).tolist() == [[5, 5]]
    with pytest.raises(tosajit.InputError, match="not compiled for the input shapes"):
        model(np.ones((2, 2), np.int32))


def test_only_a_trusted_load_takes_native_code():
    content = tosajit.Compiler().add(DIGITS / "model.mlir").to_bytes()
    with pytest.raises(tosajit.InvalidModelError, match="native code"):
        tosajit.load(content)
    with pytest.raises(tosajit.InvalidModelError, match="truncated"):
        tosajit.load_trusted(content[:-1])
    with pytest.raises(tosajit.UnsupportedError, match="only for native"):
        tosajit.load_trusted(content, cpu="cortex-a53")


def test_an_object_file(tmp_path):
    compiler = tosajit.Compiler("apple-m1").add(DIGITS / "model.mlir")
    compiler.save_object(path := tmp_path / "digits.o", "digits", "ios")
    assert path.read_bytes().startswith(bytes.fromhex("cffaedfe"))
    with pytest.raises(FileNotFoundError):
        compiler.save_object(tmp_path / "none/digits.o", "digits")
