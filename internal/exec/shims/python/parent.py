"""Forks a process for each step of a run, so that only the first waits for an interpreter.

The parent runs none of the user's code. When a step has ended well, the parent stops itself. The sandbox's first
process then checks that nothing is left of the step, and the supervisor lets the parent go on. Any other end of a step
is the parent's end too.
"""

from __future__ import annotations

import _signal  # type: ignore[import-not-found] # the module signal imports enum, which slows a cold start
import gc
import os

from .shim import SOCKET, late, warm_up

PR_SET_DUMPABLE = 4
SIGNALS = {_signal.SIGTERM, _signal.SIGQUIT, _signal.SIGCHLD}


def await_end(child: int) -> None:
    """Passes signals on to a step. It returns only if the step was asked to end, and has done so with status 0."""
    asked = False
    while True:
        number = _signal.sigwait(SIGNALS)
        if number != _signal.SIGCHLD:
            asked = asked or number == _signal.SIGTERM
            os.kill(child, number)
            continue
        ended, status = os.waitpid(child, os.WNOHANG)
        if not ended:
            continue
        if status == 0 and asked:
            return
        if os.WIFSIGNALED(status):
            number = os.WTERMSIG(status)
            if number != _signal.SIGKILL:
                _signal.signal(number, _signal.SIG_DFL)
            _signal.pthread_sigmask(_signal.SIG_SETMASK, ())
            os.kill(os.getpid(), number)
        os._exit(os.WEXITSTATUS(status))


def fork_steps() -> int:
    """Returns in each step's process, with its number from 1. It returns 0 if this Python cannot be a parent."""
    try:
        prctl = late("ctypes").CDLL(None).prctl
    except (ImportError, OSError):
        return 0
    # A step has the same user, and must not reach the parent's memory through /proc.
    if prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) != 0:
        return 0
    warm_up()
    gc.freeze()  # or a step's first collection would copy all of the parent's pages
    mask = _signal.pthread_sigmask(_signal.SIG_BLOCK, SIGNALS)
    number = 1
    while child := os.fork():
        await_end(child)
        os.kill(os.getpid(), _signal.SIGSTOP)
        for shared in (0, 1, SOCKET):
            os.set_blocking(shared, True)
        number += 1
    prctl(PR_SET_DUMPABLE, 1, 0, 0, 0)
    os.setpgid(0, 0)
    _signal.pthread_sigmask(_signal.SIG_SETMASK, mask)
    return number
