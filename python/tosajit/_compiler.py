"""Compiling ahead of time."""

import os
from collections.abc import Sequence
from typing import Self

from . import _native
from ._source import Source, States, read, state_pairs


class Compiler:
    """Compiles models for any CPUs, on any machine, into one file for `load_trusted`.

    Weights that are laid out alike for several CPUs, shapes or functions are stored once.

        tosajit.Compiler(["cortex-a53", "neoverse-n1"]).add("model.tflite").save("model.tjit")

    Args:
        cpus: Their LLVM names. Each machine takes the best that it can run.
        threads, memory_limit: As for `load`.
    """

    def __init__(
        self, cpus: str | Sequence[str] = "native", *, threads: int = 1, memory_limit: int | None = None
    ) -> None:
        self._native = _native.Compiler([cpus] if isinstance(cpus, str) else cpus, threads, memory_limit)

    def add(
        self,
        source: Source,
        *,
        function: str | None = None,
        name: str | None = None,
        states: States | None = None,
        shapes: Sequence[Sequence[Sequence[int]]] = (),
    ) -> Self:
        """Compiles a model as a function of the file. The default function is "main", or else the only one.

        Args:
            source, function, states: As for `load`.
            name: The function's name in the file, if not `function` or "main".
            shapes: For a model with dynamic inputs, those that it is to run with. Each entry has a shape for each input
                that is not a state, as in `[[(1, 8)], [(64, 8)]]`.

        Raises:
            What `load` does; InputError if the shapes are missing or do not suit the model.
        """
        graph = _native.Graph(read(source)[0], function)
        self._native.add(name or function or "main", graph, state_pairs(graph, states), shapes)
        return self

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the file, whose name should end in .tjit. An old one is replaced whole."""
        self._native.save(path)

    def save_object(self, path: str | os.PathLike[str], symbol: str, system: str = "linux") -> None:
        """Writes an object file, for "linux", "android", "macos", "ios" or "ios-simulator", that defines `symbol`."""
        self._native.save_object(path, symbol, system)

    def to_bytes(self) -> bytes:
        """What `save` would write."""
        return self._native.to_bytes()
