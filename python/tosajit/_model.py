"""Loading a model, and calling it."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._custom import CustomOperator, handler
from ._errors import InputError
from ._measures import Benchmark, Profile, ProfileStep
from ._source import Source, States, read, state_pairs
from ._tensors import TensorInfo, as_array, dequantized, index_of, info_of, names_of
from ._turns import SharedSession

# A profiled run keeps each of its calls of a kernel.
_MAX_PROFILED_RUNS = 10_000


def load(
    source: Source,
    *,
    function: str | None = None,
    states: States | None = None,
    dequantize: bool = False,
    threads: int = 1,
    cpu: str = "native",
    memory_limit: int | None = None,
    custom_operators: Mapping[tuple[str, str], CustomOperator] | None = None,
) -> Model:
    """Compiles a TensorFlow Lite file, an ExecuTorch program, a TOSA flatbuffer, MLIR text or MLIR bytecode.

    Args:
        source: A path, or the content of such a file as bytes.
        function: The function, signature or method to take, if not `main`, `forward` or the only one.
        states: For an output, the input that it becomes in the next call, each by index or by name. The model then
            holds that tensor and updates it in place, and a call neither takes nor returns it. It starts as zeros.
        dequantize: Return quantized outputs as the float32 that they stand for.
        threads: The most threads to compile and to run on; 0 is one per big core. Results do not depend on it.
        cpu: Use only the instructions of the CPU with this LLVM name, such as "x86-64-v3".
        memory_limit: Refuse a model whose run, or whose constants, need more bytes. The default is 8 GiB.
        custom_operators: The implementation of each tosa.custom, by its domain_name and operator_name. The
            domain of TensorFlow Lite's custom operators is "tflite".

    Raises:
        OSError, InvalidModelError, UnsupportedError or ResourceError; InputError for a pair that cannot be a state.
    """
    file, on_disk = read(source)
    graph = _native.Graph(file, function)
    pairs = state_pairs(graph, states)
    options = {
        "function": function,
        "states": dict(pairs),
        "dequantize": dequantize,
        "threads": threads,
        "cpu": cpu,
        "memory_limit": memory_limit,
        "custom_operators": dict(custom_operators or {}),
    }
    return Model(_native.Model(graph, pairs, _settings(options)), on_disk or file, options, _unpickle)


def load_trusted(
    source: Source,
    *,
    function: str | None = None,
    mapped: bool = False,
    dequantize: bool = False,
    threads: int = 1,
    cpu: str = "native",
    memory_limit: int | None = None,
    custom_operators: Mapping[tuple[str, str], CustomOperator] | None = None,
) -> Model:
    """Loads a .tjit file, which `tosajit compile` or a `Compiler` has made.

    It is native code, and can do whatever your program can: load only a file that you would run as a program. Its
    checksums find damage, and not forgery. The other arguments and the errors are those of `load`.

    Args:
        mapped: Map the file at the path `source`, which must not change while the model lives. Its weights are then
            used where they lie, all models and processes share them, and only 8 MiB of them are checked.
        cpu: Take the code for the CPU of this name, and not the best that this machine can run.
    """
    if not mapped:
        file, on_disk = read(source)
    elif isinstance(source, str | os.PathLike):
        file, on_disk = _native.File.map(source), None
    else:
        raise TypeError("only a path can be mapped")
    options = {
        "function": function,
        "dequantize": dequantize,
        "threads": threads,
        "cpu": cpu,
        "memory_limit": memory_limit,
        "custom_operators": dict(custom_operators or {}),
    }
    return Model(_native.Model.trusted(file, function, _settings(options)), on_disk or file, options, _unpickle_trusted)


def _settings(options: dict[str, Any]) -> _native.Settings:
    handlers = [(domain, name, handler(name, call)) for (domain, name), call in options["custom_operators"].items()]
    return options["threads"], options["cpu"], options["memory_limit"], handlers


def _unpickle(data: bytes, options: dict[str, Any]) -> Model:
    return load(data, **options)


def _unpickle_trusted(data: bytes, options: dict[str, Any]) -> Model:
    return load_trusted(data, **options)


def _check_count(name: str, count: int, least: int, most: int) -> None:
    if not least <= count <= most:
        raise ValueError(f"{name} must be from {least} to {most}, but is {count}")


class Model:
    """A compiled model, which `load` or `load_trusted` makes.

    Any number of threads may call it at once, and they run side by side, without the GIL. If it has variables or
    states they take turns instead; `copy.copy` gives a model with those of its own, and compiles nothing. A pickle
    holds the model's file and options, from which it is loaded again. In both, they have their initial values.
    """

    def __init__(
        self,
        native: _native.Model,
        file: _native.File | _native.OpenFile,
        options: dict[str, Any],
        unpickle: Callable[[bytes, dict[str, Any]], Model],
    ) -> None:
        self._native, self._file, self._options, self._unpickle = native, file, options, unpickle
        self._inputs = tuple(map(info_of, native.inputs()))
        self._outputs = tuple(map(info_of, native.outputs()))
        self._states = tuple(map(info_of, native.states()))
        # A model with variables has one session. Any other has as many as were ever in use at once.
        self._idle = [self._new_session()]
        self._shared = SharedSession(self._idle.pop()) if native.has_variables() else None

    @property
    def inputs(self) -> tuple[TensorInfo, ...]:
        """The inputs, in the order that a call takes them."""
        return self._inputs

    @property
    def outputs(self) -> tuple[TensorInfo, ...]:
        """The outputs, in the order that a call returns them."""
        return self._outputs

    @property
    def states(self) -> tuple[TensorInfo, ...]:
        """The states, in the order that `load` was given them. Each has the name of its input."""
        return self._states

    def __call__(self, /, *inputs: object, **named: object) -> list[NDArray[Any]]:
        """Runs the model on arrays, by position or by name, and returns a new array for each output.

        An input is a NumPy array, or anything that has `__dlpack__` or that NumPy makes an array of. It must have the
        input's dtype, but an integer may have either sign unless the graph would misread one of its values, and
        floats for a quantized input are quantized. It is otherwise copied only if it is not C-contiguous and in the
        machine's byte order. Dynamic dimensions are compiled for at the first call with each set of shapes.

        Raises:
            InputError, IndexOutOfRangeError, or what a custom operator or a signal's handler raises.
        """
        return self._run(self._arrange(inputs, named) if named else inputs, None)

    def run(
        self, inputs: Sequence[object] | Mapping[str, object], *, timeout: float | None = None
    ) -> list[NDArray[Any]]:
        """Like a call, with the inputs in a list or a dict.

        Raises:
            RunTimeoutError: Before the next kernel, once the run has lasted `timeout` seconds.
        """
        if timeout is not None and not timeout >= 0:
            raise ValueError(f"the timeout must be at least 0, but is {timeout}")
        if not isinstance(inputs, Sequence | Mapping):
            raise TypeError(f"the inputs must be in a list or a dict, but are a {type(inputs).__name__}")
        return self._run(self._arrange((), inputs) if isinstance(inputs, Mapping) else tuple(inputs), timeout)

    def benchmark(
        self,
        /,
        *inputs: object,
        runs: int | None = None,
        seconds: float | None = None,
        warmup: int = 3,
        **named: object,
    ) -> Benchmark:
        """Times runs as `tosajit bench` does: in native code, without the GIL, and on outputs that are made once.

        The runs have a session of their own, whose variables and states start at their initial values. The model's are
        left as they are.

        Args:
            inputs: As for a call. A static one that is None or left out is made up: noise, or zeros for i32 and i64.
            runs: Time this many runs.
            seconds: Or else time runs for this long. The default is 1.
            warmup: Untimed runs to start with.

        Raises:
            ValueError, or what a call raises.
        """
        if runs is not None and seconds is not None:
            raise ValueError("give runs or seconds, not both")
        if runs is not None:
            _check_count("runs", runs, 1, _native.MAX_RUNS)
        if seconds is not None and not seconds >= 0:
            raise ValueError(f"seconds must be at least 0, but is {seconds}")
        _check_count("warmup", warmup, 0, _native.MAX_RUNS)
        values = self._or_made_up(inputs, named)
        return Benchmark(*self._new_session().benchmark(values, warmup, runs, 1 if seconds is None else seconds))

    def profile(self, /, *inputs: object, runs: int = 20, warmup: int = 3, **named: object) -> Profile:
        """Finds each step's median time over `runs` runs, as `tosajit bench --profile` does. See `benchmark`."""
        _check_count("runs", runs, 1, _MAX_PROFILED_RUNS)
        _check_count("warmup", warmup, 0, _native.MAX_RUNS)
        steps, table = self._new_session().profile(self._or_made_up(inputs, named), warmup, runs)
        return Profile(tuple(ProfileStep(*step) for step in steps), table)

    def reset(self) -> None:
        """Gives the model's variables their initial values again, and its states zeros."""
        if self._shared is not None:
            self._shared.reset(self._new_session)

    def read_state(self, state: int | str) -> NDArray[Any]:
        """A copy of a state, by index or by name."""
        index, shared = index_of("state", self._states, state), self._stateful()
        info = self._states[index]
        room = np.empty([size or 0 for size in info.shape or ()], info.dtype)
        with shared.turn:
            shared.intact().read_state(index, room)
        return room

    def write_state(self, state: int | str, value: object) -> None:
        """Copies into a state, by index or by name, what a call would take as its input."""
        index, shared = index_of("state", self._states, state), self._stateful()
        array = as_array(value, self._states[index], self._native.read_as_signed()[len(self._inputs) + index])
        with shared.turn:
            shared.intact().write_state(index, array)

    def swap_states(self, other: Model) -> None:
        """Exchanges all states with those of `other`, and copies nothing: a prefill thus hands its cache to a decode.

        Raises:
            InputError: Unless both have states of the same dtypes and shapes, in the same order.
        """
        self._stateful().swap_states(other._stateful())

    def __copy__(self) -> Model:
        return Model(self._native, self._file, self._options, self._unpickle)

    def __reduce__(self) -> tuple[object, ...]:
        return self._unpickle, (self._file.content(), self._options)

    def __repr__(self) -> str:
        return f"<tosajit.Model ({names_of(self._inputs)}) -> ({names_of(self._outputs)})>"

    def _stateful(self) -> SharedSession:
        if self._shared is None or not self._states:
            raise InputError("the model has no states: `load` makes them of its `states`")
        return self._shared

    def _new_session(self) -> _native.Session:
        described = zip(self._inputs, self._native.read_as_signed(), strict=False)
        inputs = [(info.dtype, partial(as_array, info=info, read_as_signed=signed)) for info, signed in described]
        return self._native.session(inputs, [info.dtype for info in self._outputs])

    def _arrange(self, leading: Sequence[object], named: Mapping[str, object]) -> tuple[object, ...]:
        """All the inputs in order, of which those after the `leading` ones are `named`."""
        rest = self._inputs[len(leading) :]
        if named.keys() != {info.name for info in rest}:
            raise self._mismatch(leading, named)
        return (*leading, *(named[info.name] for info in rest))

    def _or_made_up(self, leading: Sequence[object], named: Mapping[str, object]) -> tuple[object, ...]:
        rest = [info.name for info in self._inputs[len(leading) :]]
        if len(leading) > len(self._inputs) or not named.keys() <= set(rest):
            raise self._mismatch(leading, named)
        inputs = (*leading, *map(named.get, rest))
        return tuple(self._made_up(index) if value is None else value for index, value in enumerate(inputs))

    def _made_up(self, index: int) -> NDArray[Any]:
        info = self._inputs[index]
        if info.shape is None or None in info.shape:
            raise InputError(f"{info.name!r} has a dynamic shape, so it cannot be made up: give an array for it")
        room = np.empty([size or 0 for size in info.shape], info.dtype)
        self._native.make_up(index, room)
        return room

    def _mismatch(self, leading: Sequence[object], named: Mapping[str, object]) -> InputError:
        names = f" and ({', '.join(map(repr, named))})" if named else ""
        return InputError(f"the model takes ({names_of(self._inputs)}), but got {len(leading)} by position{names}")

    def _run(self, inputs: tuple[object, ...], timeout: float | None) -> list[NDArray[Any]]:
        if len(inputs) != len(self._inputs):
            raise self._mismatch(inputs, {})
        outputs = self._run_in_session(inputs, timeout)
        return list(map(dequantized, outputs, self._outputs)) if self._options["dequantize"] else outputs

    def _run_in_session(self, inputs: tuple[object, ...], timeout: float | None) -> list[NDArray[Any]]:
        if self._shared is not None:
            return self._shared.run(inputs, timeout)
        try:
            session = self._idle.pop()
        except IndexError:
            session = self._new_session()
        try:
            return session.run(inputs, timeout)
        finally:
            self._idle.append(session)
