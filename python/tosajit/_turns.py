"""The one session of a model that has variables, on which threads take turns, and what a fork does to it.

A forked child has only the thread that forked. So a fork first takes a turn on each such session, which gives the child
the variables as they are between two runs, and locks that are free.
"""

from __future__ import annotations

import os
import threading
import time
import weakref
from collections.abc import Callable
from typing import Any

from numpy.typing import NDArray

from . import _native
from ._errors import Error

# How long a fork waits for runs to end, in seconds. One may be endless, or be waiting for the thread that forks.
_PATIENCE = 1.0

# A fork holds this, and a run passes it first. Back-to-back runs would otherwise never give the fork its turn.
_gate = threading.RLock()
_sessions: weakref.WeakSet[SharedSession] = weakref.WeakSet()
# Those whose turn the fork has, and those whose run did not end.
_idle: list[SharedSession] = []
_busy: list[SharedSession] = []


class SharedSession:
    def __init__(self, session: _native.Session) -> None:
        self.turn = threading.RLock()
        # None in a child that was forked in the middle of a run.
        self.session: _native.Session | None = session
        with _gate:
            _sessions.add(self)

    def run(self, inputs: tuple[object, ...], timeout: float | None) -> list[NDArray[Any]]:
        with _gate:
            pass
        with self.turn:
            return self.intact().run(inputs, timeout)

    def intact(self) -> _native.Session:
        """The session, for a thread that has the turn."""
        if self.session is None:
            raise Error(
                "this process was forked during another thread's run, which left the model's variables partly "
                "written; call reset() first"
            )
        return self.session

    def swap_states(self, other: SharedSession) -> None:
        if other is not self:
            # Taking the turns in one order keeps two swaps from waiting for each other.
            first, second = sorted((self, other), key=id)
            with first.turn, second.turn:
                self.intact().swap_states(other.intact())

    def reset(self, new_session: Callable[[], _native.Session]) -> None:
        with self.turn:
            self.session = self.session or new_session()
            self.session.reset()


def _before_fork() -> None:
    _gate.acquire()
    deadline = time.monotonic() + _PATIENCE
    for shared in list(_sessions):
        has_turn = shared.turn.acquire(timeout=max(0, deadline - time.monotonic()))
        (_idle if has_turn else _busy).append(shared)


def _after_fork() -> None:
    for shared in _idle:
        shared.turn.release()
    _idle.clear()
    _busy.clear()
    _gate.release()


def _after_fork_in_child() -> None:
    for shared in _busy:
        shared.turn, shared.session = threading.RLock(), None
    _after_fork()


os.register_at_fork(before=_before_fork, after_in_parent=_after_fork, after_in_child=_after_fork_in_child)
