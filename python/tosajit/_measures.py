"""What `Model.benchmark` and `Model.profile` give."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Benchmark:
    """The times of a model's runs, as `tosajit bench --json` names them."""

    min_ms: float
    median_ms: float
    p90_ms: float
    p99_ms: float
    max_ms: float
    runs: int
    threads: int
    """Those that a run uses, which may be fewer than `load` allows."""


@dataclass(frozen=True, slots=True)
class ProfileStep:
    """One or more operators that run as one kernel. How they are fused may change with the CPU and the release."""

    operators: str
    shapes: str
    kernel: int
    """The kernel's number. Equal steps share one."""
    backend: str
    """What generated its machine code: "direct" or "cranelift"."""
    declined: str | None
    """If the direct back end left the kernel to Cranelift, what it could not take."""
    median_ms: float
    share: float
    """Of the time of all steps, from 0 to 1."""
    macs: int
    """The multiply-accumulates of one pass through the step."""
    bytes: int
    """What one pass reads and writes, each byte counted once."""


@dataclass(frozen=True, slots=True, repr=False)
class Profile:
    """Where the time of a run goes. It prints as the table of `tosajit bench --profile`."""

    steps: tuple[ProfileStep, ...]
    _table: str

    def __repr__(self) -> str:
        return self._table
