"""Reading a model's file."""

import os
from collections.abc import Mapping
from typing import TypeAlias

from . import _native
from ._tensors import index_of, info_of

Source: TypeAlias = str | os.PathLike[str] | bytes | bytearray | memoryview
States: TypeAlias = Mapping[int | str, int | str]


def read(source: Source) -> tuple[_native.File, _native.OpenFile | None]:
    """The content, and the file on disk if that is too large to keep."""
    if isinstance(source, str | os.PathLike):
        return _native.File.read(source)
    return _native.File.copy(source if isinstance(source, bytes) else bytes(memoryview(source))), None


def state_pairs(graph: _native.Graph, states: States | None) -> list[tuple[int, int]]:
    inputs, outputs = (tuple(map(info_of, side)) for side in (graph.inputs(), graph.outputs()))
    return [(index_of("output", outputs, out), index_of("input", inputs, to)) for out, to in (states or {}).items()]
