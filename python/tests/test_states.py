"""Tensors that a model holds from call to call."""

import copy
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tosajit

TOTAL = b"""
func.func @main(%a: tensor<2xi32>, %b: tensor<2xi32>) -> (tensor<2xi32>, tensor<2xi32>, tensor<2xi1>)
    attributes {tf.entry_function = {inputs = "x,total", outputs = "old,new,same"}} {
  %sum = tosa.add %a, %b : (tensor<2xi32>, tensor<2xi32>) -> tensor<2xi32>
  %same = tosa.equal %a, %b : (tensor<2xi32>, tensor<2xi32>) -> tensor<2xi1>
  return %b, %sum, %same : tensor<2xi32>, tensor<2xi32>, tensor<2xi1>
}"""
STEP = np.array([1, 2], np.int32)


@pytest.fixture(params=[{1: 1}, {"new": "total"}])
def model(request):
    return tosajit.load(TOTAL, states=request.param)


def test_a_state_leaves_the_inputs_and_outputs(model):
    names = [[info.name for info in side] for side in (model.inputs, model.outputs, model.states)]
    assert names == [["x"], ["old", "same"], ["total"]]
    assert [model(STEP)[0].tolist() for _ in range(3)] == [[0, 0], [1, 2], [2, 4]]


def test_a_state_is_read_written_and_reset(model):
    model.write_state("total", np.array([10, 0, 20], np.int32)[::2])
    before = model.read_state(0)
    model(STEP)
    assert (before.tolist(), model.read_state("total").tolist()) == ([10, 20], [11, 22])
    model.reset()
    assert model.read_state(0).tolist() == [0, 0]


def test_copies_and_pickles_have_states_of_their_own(model):
    model(STEP)
    for other in copy.copy(model), pickle.loads(pickle.dumps(model)):
        assert other.read_state(0).tolist() == [0, 0]
        other.swap_states(model)
        assert (other(STEP)[0].tolist(), model(STEP)[0].tolist()) == ([1, 2], [0, 0])


def test_opposite_swaps_do_not_wait_for_each_other(model):
    other = copy.copy(model)
    model(STEP)
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(lambda pair: pair[0].swap_states(pair[1]), [(model, other), (other, model)] * 500))
    model.swap_states(model)
    assert model.read_state(0).tolist() == [1, 2]


@pytest.mark.parametrize(
    ("misuse", "words"),
    [
        (lambda _: tosajit.load(TOTAL, states={"same": "total"}), "their types differ"),
        (lambda _: tosajit.load(TOTAL, states={0: 1, 1: 1}), "another state has one of them"),
        (lambda _: tosajit.load(TOTAL, states={-1: 1}), "there is no output -1"),
        (lambda model: model.read_state("x"), "there is no state 'x'"),
        (lambda model: model.write_state(0, np.zeros(2)), "must be int32"),
        (lambda model: model.write_state(0, np.zeros(3, np.int32)), "state 0"),
        (lambda model: model.swap_states(tosajit.load(TOTAL)), "has no states"),
        (lambda model: model.swap_states(tosajit.load(TOTAL, states={0: 0, 1: 1})), "cannot be swapped"),
    ],
)
def test_misuse_names_its_cause(model, misuse, words):
    with pytest.raises(tosajit.InputError, match=words):
        misuse(model)


def test_a_large_file_is_read_again_for_a_pickle(tmp_path):
    path, padding = tmp_path / "model.mlir", b" " * (32 << 20)
    path.write_bytes(TOTAL + padding)
    kept = tosajit.load(path)
    path.unlink()
    path.write_bytes(TOTAL + padding)
    overwritten = tosajit.load(path)
    path.write_bytes(TOTAL.replace(b"tosa.add", b"tosa.sub") + padding)
    assert pickle.loads(pickle.dumps(kept))(STEP, STEP)[1].tolist() == [2, 4]
    assert overwritten(STEP, STEP)[1].tolist() == [2, 4]
    with pytest.raises(OSError, match="was written after it was loaded"):
        pickle.dumps(overwritten)
