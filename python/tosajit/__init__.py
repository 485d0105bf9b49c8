"""A bit-exact JIT compiler and runtime for TOSA graphs.

import numpy as np
import tosajit

model = tosajit.load("examples/digits/model.mlir")
[digits] = model(np.load("examples/digits/input.npy"))
"""

from . import _native
from ._compiler import Compiler
from ._custom import CustomOperator
from ._errors import (
    Error,
    IndexOutOfRangeError,
    InputError,
    InvalidModelError,
    ResourceError,
    RunTimeoutError,
    UnsupportedError,
)
from ._measures import Benchmark, Profile, ProfileStep
from ._model import Model, load, load_trusted
from ._tensors import TensorInfo

__version__: str = _native.VERSION

__all__ = [
    "Benchmark",
    "Compiler",
    "CustomOperator",
    "Error",
    "IndexOutOfRangeError",
    "InputError",
    "InvalidModelError",
    "Model",
    "Profile",
    "ProfileStep",
    "ResourceError",
    "RunTimeoutError",
    "TensorInfo",
    "UnsupportedError",
    "load",
    "load_trusted",
]

# Tracebacks and pickles name a class by its module, which must be the public one.
for _name in __all__:
    if isinstance(globals()[_name], type):
        globals()[_name].__module__ = __name__
