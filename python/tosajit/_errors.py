"""The exceptions. The native module raises them by name."""


class Error(Exception):
    """The base of all that tosajit raises itself."""


class InvalidModelError(Error, ValueError):
    """The model is empty, truncated or malformed, or breaks a rule of TOSA."""


class UnsupportedError(Error):
    """The model uses something that tosajit lacks, or the CPU is unknown or not this machine's."""


class InputError(Error, ValueError):
    """The inputs do not fit the model, in number, name, type or shape."""


class IndexOutOfRangeError(Error, IndexError):
    """A gather or scatter met a bad index."""


class RunTimeoutError(Error, TimeoutError):
    """The run was stopped at its timeout."""


class ResourceError(Error, MemoryError):
    """The system refused memory or a thread, or the model needs more than the memory limit."""
