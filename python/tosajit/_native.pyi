import os
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias, final

import numpy as np
from numpy.typing import NDArray

Description: TypeAlias = tuple[str, str, list[int | None] | None]
Handler: TypeAlias = Callable[[list[bytearray], list[Description], list[Description], bytes], list[bytes]]
InputType: TypeAlias = tuple[np.dtype[Any], Callable[[object], NDArray[Any]]]

VERSION: str

@final
class File:
    @staticmethod
    def read(path: str | os.PathLike[str]) -> File: ...
    @staticmethod
    def copy(data: bytes) -> File: ...
    def content(self) -> bytes: ...

@final
class Model:
    def __new__(
        cls,
        file: File,
        function: str | None,
        threads: int,
        cpu: str,
        memory_limit: int | None,
        custom_operators: Sequence[tuple[str, str, Handler]],
    ) -> Model: ...
    def inputs(self) -> list[Description]: ...
    def outputs(self) -> list[Description]: ...
    def read_as_signed(self) -> list[bool]: ...
    def has_variables(self) -> bool: ...
    def session(self, inputs: Sequence[InputType], output_dtypes: Sequence[np.dtype[Any]]) -> Session: ...

@final
class Session:
    def run(self, values: tuple[object, ...], timeout: float | None) -> list[NDArray[Any]]: ...
    def reset(self) -> None: ...

def relabel_as_unsigned(capsule: object, codes: Sequence[int]) -> int | None: ...
