"""Loads the C++ backend, which registers itself."""

import ctypes
from pathlib import Path

# The first loads ExecuTorch's runtime. The second has the operators that Arm's int8 flow leaves around its partitions.
import executorch.extension.pybindings.portable_lib
import executorch.kernels.quantized  # noqa: F401
from tosajit import _native

# The backend finds tosajit's C interface in the `tosajit` module.
ctypes.CDLL(_native.__file__, ctypes.RTLD_GLOBAL)
_library = ctypes.CDLL(str(Path(__file__).with_name("libbackend.so")))


def trust_compiled(trusted: bool = True) -> None:
    """Lets the methods that are loaded from now on have partitions that `export` has compiled for its `cpus`.

    Those are native code, and can do whatever your program can: load only a file that you would run as a program.
    """
    _library.tosajit_executorch_trust_compiled(ctypes.c_bool(trusted))
