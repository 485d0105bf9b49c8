"""tosajit as a backend of ExecuTorch. Importing this registers it.

import tosajit_executorch
from executorch.runtime import Runtime

tosajit_executorch.export(module, example_inputs, "model.pte")
outputs = Runtime.get().load_program("model.pte").load_method("forward").execute(example_inputs)
"""

from typing import TYPE_CHECKING

from ._backend import trust_compiled

if TYPE_CHECKING:
    from ._export import Report, export

__all__ = ["Report", "export", "trust_compiled"]


def __getattr__(name: str) -> object:
    """The exporter takes seconds to import, and running a program does not need it."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from . import _export

    return getattr(_export, name)
