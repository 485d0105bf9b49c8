"""Loading and calling models."""

import copy
import gc
import multiprocessing
import pickle
import signal
import sys
import threading
import weakref
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import tosajit

EXAMPLES = Path(__file__).parents[2] / "examples"
DIGITS = EXAMPLES / "digits/model.mlir"
IMAGES = np.load(EXAMPLES / "digits/input.npy")

SUBTRACTION = b"""
func.func @main(%a: tensor<?x?xi32>, %b: tensor<1x?xi32>) -> tensor<?x?xi32>
    attributes {tf.entry_function = {inputs = "self,serving:0", outputs = "d"}} {
  %d = tosa.sub %a, %b : (tensor<?x?xi32>, tensor<1x?xi32>) -> tensor<?x?xi32>
  return %d : tensor<?x?xi32>
}"""

SUM = b"""module {
  tosa.variable @sum = dense<100> : tensor<1xi32>
  func.func @main(%x: tensor<1xi32>) -> tensor<1xi32> {
    %old = tosa.variable_read @sum : tensor<1xi32>
    %new = tosa.add %old, %x : (tensor<1xi32>, tensor<1xi32>) -> tensor<1xi32>
    tosa.variable_write @sum, %new : tensor<1xi32>
    return %new : tensor<1xi32>
  }
}"""

CUSTOM = rb"""
func.func @main(%x: tensor<2x2xi32>) -> tensor<2x2xi32> {
  %y = tosa.custom %x {domain_name = "demo", operator_name = "flip", implementation_attrs = "\05"}
    : (tensor<2x2xi32>) -> tensor<2x2xi32>
  return %y : tensor<2x2xi32>
}"""


def i32(*values):
    return np.array(values, np.int32)


def flip(inputs, attributes):
    return [inputs[0].T + attributes[0]]


def with_custom(implementation):
    return tosajit.load(CUSTOM, custom_operators={("demo", "flip"): implementation})


@pytest.fixture(scope="module")
def collatz():
    return tosajit.load(EXAMPLES / "collatz.mlir")


@pytest.mark.parametrize("source", [DIGITS, str(DIGITS), DIGITS.read_bytes(), bytearray(DIGITS.read_bytes())], ids=type)
def test_the_example_reads_its_digits(source):
    model = tosajit.load(source)
    assert model.inputs == (tosajit.TensorInfo("images", np.dtype(np.int8), (10, 8, 8, 1)),)
    outputs = model(IMAGES)
    assert type(outputs) is list
    np.testing.assert_array_equal(outputs[0], np.arange(10, dtype=np.int32), strict=True)
    assert not np.shares_memory(outputs[0], model(IMAGES)[0])


def test_inputs_go_by_position_or_name_in_any_dynamic_shape():
    model = tosajit.load(SUBTRACTION)
    assert [info.shape for info in model.inputs] == [(None, None), (1, None)]
    for rows, columns in [(2, 3), (3, 2), (2, 3)]:
        a, b = np.arange(6, dtype=np.int32).reshape(rows, columns), np.ones((1, columns), np.int32)
        named = {"serving:0": b, "self": a}
        for [d] in [model(a, b), model(**named), model(a, **{"serving:0": b}), model.run(named), model.run([a, b])]:
            np.testing.assert_array_equal(d, a - b, strict=True)


def test_wrong_inputs_are_named():
    model, a = tosajit.load(SUBTRACTION), np.ones((1, 3), np.int32)
    for inputs, named, words in [
        ([a], {}, r"takes \('self', 'serving:0'\), but got 1"),
        ([a], {"self": a}, r"1 by position and \('self'\)"),
        ([a, a], {"c": a}, "'c'"),
        ([a, a[0]], {}, r"given as \[3\]"),
        ([a, a[:, :2]], {}, "do not suit"),
        ([a[:0], a], {}, "'self' is a tensor<0x3xi32>"),
        ([a, a * 2.0], {}, r"must be int32, but is float64.*astype\(np.int32\)"),
        ([a, None], {}, "but is object"),
    ]:
        with pytest.raises(tosajit.InputError, match=words):
            model(*inputs, **named)
    with pytest.raises(tosajit.InputError, match=r"given as \[10, 1, 8, 8\]"):
        tosajit.load(DIGITS)(IMAGES.reshape(10, 1, 8, 8))
    with pytest.raises(TypeError, match="list or a dict"):
        model.run(a)


def test_errors_are_typed():
    for source, options, kind in [
        ("none.tosa", {}, FileNotFoundError),
        (b"", {}, tosajit.InvalidModelError),
        (SUM, {"function": "other"}, tosajit.InvalidModelError),
        (CUSTOM, {}, tosajit.UnsupportedError),
        (SUM, {"cpu": "pentium"}, tosajit.UnsupportedError),
        (DIGITS, {"memory_limit": 10}, tosajit.ResourceError),
        (7, {}, TypeError),
    ]:
        with pytest.raises(kind):
            tosajit.load(source, **options)
    with pytest.raises(tosajit.IndexOutOfRangeError, match="index 99 at position 2") as raised:
        tosajit.load(EXAMPLES / "embedding/model.mlir")(i32([0, 1, 99, 3, 4, 5]))
    assert type(pickle.loads(pickle.dumps(raised.value))) is tosajit.IndexOutOfRangeError


def test_variables_last_until_a_reset_and_belong_to_one_model():
    model = tosajit.load(SUM)
    with ThreadPoolExecutor(8) as threads:
        sums = [int(total[0]) for [total] in threads.map(model, [i32(1)] * 200)]
    assert sorted(sums) == list(range(101, 301))
    assert copy.copy(model)(i32(5))[0] == 105
    assert pickle.loads(pickle.dumps(model))(i32(5))[0] == 105
    assert model(i32(0))[0] == 300
    model.reset()
    assert model(i32(0))[0] == 100


def test_a_custom_operator_is_a_function_of_arrays():
    model = pickle.loads(pickle.dumps(with_custom(flip)))
    assert model(i32([1, 2], [3, 4]))[0].tolist() == [[6, 8], [7, 9]]


@pytest.mark.parametrize(
    ("implementation", "kind", "words"),
    [
        (lambda inputs, _: 1 / 0, ZeroDivisionError, "division"),
        (lambda inputs, _: inputs[0][:1], tosajit.Error, "'flip' must return a list of length 1"),
        (lambda inputs, _: [inputs[0].ravel()], tosajit.Error, r"shape \(2, 2\), but has \(4,\)"),
        (lambda inputs, _: [inputs[0] / 2], tosajit.Error, "must be int32"),
    ],
)
def test_a_custom_operators_failure_reaches_the_caller(implementation, kind, words):
    with pytest.raises(kind, match=words):
        with_custom(implementation)(i32([1, 2], [3, 4]))


def test_a_timeout_ends_an_endless_loop(collatz):
    with pytest.raises(tosajit.RunTimeoutError):
        collatz.run([i32(0)], timeout=0.01)
    assert collatz.run([i32(27)], timeout=float("inf"))[0] == 111
    with pytest.raises(ValueError, match="at least 0"):
        collatz.run([i32(27)], timeout=float("nan"))


def test_other_threads_run_during_a_loop_and_ctrl_c_ends_it(collatz):
    answers = []

    def interrupt():
        answers.extend(collatz(i32(27)))
        signal.raise_signal(signal.SIGINT)

    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    timer = threading.Timer(0.05, interrupt)
    with pytest.raises(KeyboardInterrupt):
        timer.start()
        collatz.run([i32(0)], timeout=60)
    timer.join()
    signal.signal(signal.SIGINT, previous)
    assert answers == [111]


def test_eight_threads_share_a_model():
    model = tosajit.load(DIGITS)
    with ThreadPoolExecutor(8) as threads:
        results = list(threads.map(model, [np.roll(IMAGES, turn, axis=0) for turn in range(40)]))
    assert [digits.tolist() for [digits] in results] == [np.roll(range(10), turn).tolist() for turn in range(40)]


def test_a_model_is_sent_to_a_worker_without_its_file(tmp_path):
    path = tmp_path / "model.mlir"
    path.write_bytes(DIGITS.read_bytes())
    model = tosajit.load(path)
    path.unlink()
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as workers:
        assert workers.submit(model, IMAGES).result()[0].tolist() == list(range(10))


def test_the_released_pickle_opens():
    model = pickle.loads((Path(__file__).parent / "released/digits-5305323.pickle").read_bytes())
    assert model(IMAGES)[0].tolist() == list(range(10))


def test_an_owner_whose_method_is_a_custom_operator_is_collected():
    class Owner:
        def __init__(self):
            self.model = with_custom(self.flip)

        def flip(self, inputs, attributes):
            return flip(inputs, attributes)

    owner = Owner()
    alive, twin = weakref.ref(owner), copy.copy(owner.model)
    del owner
    gc.collect()
    assert twin(i32([1, 2], [3, 4]))[0].tolist() == [[6, 8], [7, 9]]
    del twin
    gc.collect()
    assert alive() is None


def in_forked_child(work):
    def child():
        # A panic in a destructor is only reported.
        unraisable = []
        sys.unraisablehook = unraisable.append
        work()
        assert not unraisable

    process = multiprocessing.get_context("fork").Process(target=child, daemon=True)
    process.start()
    process.join(20)
    process.kill()
    assert process.exitcode == 0


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("loads_another", [False, True])
@pytest.mark.parametrize("runs", [False, True])
def test_a_forked_child_drops_a_model_whose_threads_it_lacks(loads_another, runs):
    a, b = np.ones((1024, 1024), np.int32), np.ones((1, 1024), np.int32)

    def running():
        model = tosajit.load(SUBTRACTION, threads=2)
        model(a, b)
        return model

    def work():
        another = running() if loads_another else None
        assert not (runs and models[0](a, b)[0].any())
        models.clear()
        assert not (another and another(a, b)[0].any())

    models = [running()]
    in_forked_child(work)


# Adds to a variable before and after a custom operator, so that it is even between runs.
TWICE = b"""module {
  tosa.variable @sum = dense<0> : tensor<1xi32>
  func.func @main(%x: tensor<1xi32>) -> tensor<1xi32> {
    %old = tosa.variable_read @sum : tensor<1xi32>
    %half = tosa.add %old, %x : (tensor<1xi32>, tensor<1xi32>) -> tensor<1xi32>
    tosa.variable_write @sum, %half : tensor<1xi32>
    %y = tosa.custom %x {domain_name = "demo", operator_name = "pause", implementation_attrs = ""}
      : (tensor<1xi32>) -> tensor<1xi32>
    %new = tosa.add %half, %y : (tensor<1xi32>, tensor<1xi32>) -> tensor<1xi32>
    tosa.variable_write @sum, %new : tensor<1xi32>
    return %new : tensor<1xi32>
  }
}"""


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("run_ends", [True, False])
def test_a_fork_during_another_threads_run_never_tears_the_variables(run_ends):
    running, forked = threading.Event(), threading.Event()

    def pause(inputs, _):
        if inputs[0].any():
            running.set()
            forked.wait(0.001 if run_ends else None)
        return inputs

    def keep_running():
        while not forked.is_set():
            model(i32(1))

    def work():
        if run_ends:
            [total] = model(i32(0))[0]
            assert total > 0 and total % 2 == 0
        else:
            with pytest.raises(tosajit.Error, match="call reset"):
                model(i32(0))
        model.reset()
        assert model(i32(0))[0] == 0

    model = tosajit.load(TWICE, custom_operators={("demo", "pause"): pause})
    thread = threading.Thread(target=keep_running)
    thread.start()
    running.wait()
    try:
        in_forked_child(work)
    finally:
        forked.set()
        thread.join()
    assert model(i32(0))[0] % 2 == 0


def test_an_executorch_program_is_loaded():
    folder = EXAMPLES.parent / "tests/executorch"
    [y] = tosajit.load(folder / "int8.pte")(*np.load(folder / "int8.inputs.npz").values())
    assert np.array_equal(y, np.load(folder / "int8.outputs.npz")["arr_0"])
    with pytest.raises(tosajit.UnsupportedError, match="2 x aten::sort"):
        tosajit.load(folder / "mixed.pte")
