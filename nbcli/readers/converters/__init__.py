"""Converting a file in a worker process, under limits on memory and time.

A native library cannot be stopped from within. Here its crash or its hang costs one file.
"""

from __future__ import annotations

import atexit
import gc
import os
import pickle
import resource
import signal
import socket
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from importlib import import_module
from io import BufferedRWPair
from typing import Any, NamedTuple

from nbcli.errors import NbError
from nbcli.parallel import may_fork
from nbcli.readers.streams import DAMAGED, ConversionError

MAX_MEMORY = 1 << 30
# Processor time, so that a busy machine refuses no more than an idle one. One part, such as a page,
# may take the first, and so may the whole file, unless its size earns it more.
MAX_SECONDS, SECONDS_A_MEGABYTE = 6.0, 5.0
_STALLED_SECONDS = 60
# An idle fork holds on to the memory that its parent had.
_LARGEST_FORK = 256 << 20
_TOO_COSTLY = "reading it crashed, or took too much memory or time; split it, or leave it out"
_PART, _END, _REFUSAL, _BROKEN = range(4)


class _Worker(NamedTuple):
    pid: int
    line: BufferedRWPair


# A thread takes a worker for itself, so there is no lock for a fork to copy.
_idle: list[_Worker] = []
os.register_at_fork(after_in_child=_idle.clear)
atexit.register(lambda: list(map(_stop, _idle)))


def convert(
    module: str, source: str, data: bytes, *more: object, scale: float = 1
) -> Iterator[Any]:
    """What the module's `parts_of(source, data, *more)` yields, such as the text of each page.

    Raises ConversionError if that fails in any way. `scale` multiplies the limits.
    """
    worker, kind = _worker(), _PART
    try:
        pickle.dump((module, (source, data, *more), scale), worker.line)
        worker.line.flush()
        while (answer := pickle.load(worker.line))[0] == _PART:
            yield answer[1]
        kind, why = answer
    except (OSError, EOFError, pickle.UnpicklingError):
        raise ConversionError(source, _TOO_COSTLY) from None
    finally:
        _stop(worker) if kind == _PART else _idle.append(worker)
    if kind != _END:
        raise ConversionError(source, why) if kind == _REFUSAL else NbError(f"{source}: {why}")


def _worker() -> _Worker:
    """An idle one, else a fork where that is safe, else a new interpreter, which starts slowly."""
    with suppress(IndexError, ChildProcessError):
        while os.waitpid((worker := _idle.pop()).pid, os.WNOHANG)[0]:
            worker.line.close()
        return worker
    ours, theirs = socket.socketpair()
    with ours, theirs:
        ours.setblocking(True)  # whatever default timeout the program has set
        theirs.setblocking(True)
        if not (may_fork() and 0 < _memory() < _LARGEST_FORK):
            program = f"import sys; sys.path[:] = sys.argv[1:]; import {__name__} as c; c._serve()"
            command = [sys.executable, "-c", program, *map(str, sys.path)]
            actions = [(os.POSIX_SPAWN_DUP2, theirs.fileno(), 0)]
            pid = os.posix_spawn(command[0], command, os.environ, file_actions=actions, setpgroup=0)
        elif not (pid := os.fork()):
            try:
                os.setpgid(0, 0)
                os.dup2(theirs.fileno(), 0)
                # Or it would keep its parent's locks held and its pipes open.
                os.closerange(3, max(map(int, os.listdir("/proc/self/fd"))) + 1)
                _serve()
            finally:
                os._exit(1)
        return _Worker(pid, ours.makefile("rwb"))


def _memory() -> int:
    """The bytes of this process that count towards its limit, or 0 if the system does not say."""
    with suppress(OSError), open("/proc/self/statm") as pages:
        return int(pages.read().split()[5]) * resource.getpagesize()
    return 0


def _stop(worker: _Worker) -> None:
    with suppress(OSError), worker.line:
        os.kill(worker.pid, signal.SIGKILL)
        os.waitpid(worker.pid, 0)


def _serve() -> None:
    """The worker. A timer's signal ends it even in native code, and so does a closed line."""
    gc.freeze()
    gc.set_threshold(1_000_000)  # Searching a growing tree for garbage takes as long as parsing.
    quiet = os.open(os.devnull, os.O_WRONLY)
    os.dup2(quiet, 1)  # A library may print.
    os.dup2(quiet, 2)
    for number in signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP}:
        signal.signal(number, signal.SIG_DFL)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    held = _memory()
    with open(0, "rb", closefd=False) as requests, open(0, "wb", closefd=False) as answers:
        while True:
            module, arguments, scale = pickle.load(requests)
            with suppress(ValueError):  # There is a lower limit already.
                most = resource.getrlimit(resource.RLIMIT_DATA)[1]
                resource.setrlimit(resource.RLIMIT_DATA, (held + int(scale * MAX_MEMORY), most))
            for answer in _answers(module, arguments, scale):
                signal.alarm(0)  # The caller may be slow to take it.
                pickle.dump(answer, answers)
            signal.setitimer(signal.ITIMER_PROF, 0)
            answers.flush()


def _answers(module: str, arguments: Any, scale: float) -> Iterator[tuple[int, Any]]:
    seconds = scale * MAX_SECONDS
    deadline = time.process_time() + max(seconds, SECONDS_A_MEGABYTE * len(arguments[1]) / 1e6)

    def allow_a_part() -> None:
        left = max(deadline - time.process_time(), 1e-6)
        signal.setitimer(signal.ITIMER_PROF, min(seconds, left))
        signal.alarm(int(scale * _STALLED_SECONDS))

    try:
        allow_a_part()
        for part in import_module(module).parts_of(*arguments):
            yield _PART, part
            allow_a_part()
        yield _END, None
    except ConversionError as error:
        yield _REFUSAL, error.why
    except ImportError as error:
        yield _BROKEN, f"{error}; install nb again"
    except (MemoryError, RecursionError):
        sys.exit()
    except Exception:  # Each library has its own for a file that makes no sense.
        yield _REFUSAL, DAMAGED
