"""Benchmarks and profiles."""

import signal
import threading

import numpy as np
import pytest
import tosajit
from test_model import DIGITS, EXAMPLES, IMAGES, SUBTRACTION, SUM
from test_states import STEP, TOTAL


def recording():
    """A model, and the input of each of its runs."""
    seen = []

    def record(inputs, _):
        seen.append(inputs[0].copy())
        return inputs

    text = b"""func.func @main(%x: tensor<64xf32>) -> tensor<64xf32> {
      %y = tosa.custom %x {domain_name = "test", operator_name = "record", implementation_attrs = ""}
        : (tensor<64xf32>) -> tensor<64xf32>
      return %y : tensor<64xf32>
    }"""
    return tosajit.load(text, custom_operators={("test", "record"): record}), seen


def test_a_benchmark_has_the_statistics_of_its_runs():
    times = tosajit.load(DIGITS).benchmark(IMAGES, runs=200)
    assert 0 < times.min_ms <= times.median_ms <= times.p90_ms <= times.p99_ms <= times.max_ms
    assert (times.runs, times.threads) == (200, 1)
    assert tosajit.load(DIGITS).benchmark(seconds=0).runs == 1


def test_inputs_are_given_or_made_up():
    model, seen = recording()
    model.benchmark(runs=2, warmup=3)
    assert len(seen) == 5 and len(set(seen[0])) > 32 and np.abs(seen[0]).max() <= 1
    seen.clear()
    model.profile(input_0=np.ones(64, np.float32), runs=4, warmup=0)
    assert np.array_equal(seen, np.ones((4, 64)))


def test_a_profile_describes_each_step():
    profile = tosajit.load(DIGITS).profile(IMAGES, runs=3)
    first = next(step for step in profile.steps if step.operators.startswith("conv2d"))
    assert first.shapes == "10x8x8x1 * 3x3 -> 10x8x8x16"
    assert first.macs == 10 * 8 * 8 * 16 * 9 and first.bytes > 10 * 8 * 8 * 16 and first.median_ms > 0
    assert first.backend in ("direct", "cranelift") and first.declined is None
    assert sum(step.share for step in profile.steps) == pytest.approx(1)
    heading, *lines = str(profile).split("\n")
    assert heading.split()[:4] == ["step", "kernel", "time/us", "share"]
    for index, (line, step) in enumerate(zip(lines, profile.steps, strict=True)):
        assert line.split()[:2] == [str(index), str(step.kernel)] and line.endswith(step.shapes)


def test_a_dynamic_input_must_be_given():
    model = tosajit.load(SUBTRACTION)
    a, b = np.ones((5, 3), np.int32), np.ones((1, 3), np.int32)
    assert model.profile(a, b).steps[0].shapes == "5x3"
    with pytest.raises(tosajit.InputError, match="'serving:0' has a dynamic shape"):
        model.benchmark(a)


def test_variables_and_states_are_left_alone():
    summing, totalling, one = tosajit.load(SUM), tosajit.load(TOTAL, states={1: 1}), np.ones(1, np.int32)
    for model, x in (summing, one), (totalling, STEP):
        model(x)
        model.benchmark(x, runs=5)
        model.profile(x, runs=5)
    assert summing(one)[0].tolist() == [102]
    assert totalling.read_state(0).tolist() == STEP.tolist()


@pytest.mark.parametrize(
    "measure",
    [
        lambda: tosajit.load(DIGITS).benchmark(seconds=1e9),
        lambda: tosajit.load(DIGITS).profile(warmup=10_000_000),
        # The made-up 0 never reaches 1.
        lambda: tosajit.load(EXAMPLES / "collatz.mlir").benchmark(warmup=0),
        lambda: tosajit.load(EXAMPLES / "collatz.mlir").profile(warmup=0),
    ],
)
def test_ctrl_c_ends_a_measurement(measure):
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    # The timer needs the GIL.
    timer = threading.Timer(0.5, signal.raise_signal, [signal.SIGINT])
    with pytest.raises(KeyboardInterrupt):
        timer.start()
        measure()
    timer.join()
    signal.signal(signal.SIGINT, previous)


def test_bad_arguments_are_named():
    model = tosajit.load(DIGITS)
    for name, value in ("runs", 0), ("runs", 10**9), ("warmup", -1), ("seconds", -1), ("seconds", float("nan")):
        with pytest.raises(ValueError, match=name):
            model.benchmark(**{name: value})
    with pytest.raises(ValueError, match="not both"):
        model.benchmark(runs=1, seconds=1)
    with pytest.raises(ValueError, match="runs"):
        model.profile(runs=0)
    for inputs, named in ((IMAGES, IMAGES), {}), ((), {"pictures": IMAGES}), ((IMAGES[1:],), {}):
        with pytest.raises(tosajit.InputError):
            model.benchmark(*inputs, **named)
