"""Converting a file in a worker process, under limits on memory and time.

A native library cannot be stopped from within. Here its crash or its hang costs one file.
"""

from __future__ import annotations

import atexit
import os
import pickle
import resource
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from importlib import import_module
from typing import Any

from nbcli.errors import NbError
from nbcli.readers.streams import DAMAGED, ConversionError

MAX_MEMORY = 1 << 30
# Processor time, so that a busy machine refuses no more than an idle one.
MAX_SECONDS = 4.0
# Each page earns more time, up to so much for each megabyte of the file.
SECONDS_A_PART, SECONDS_A_MEGABYTE = 0.02, 3.0
_STALLED_SECONDS = 60
_TOO_COSTLY = "reading it crashed, or took too much memory or time; split it, or leave it out"
_PART, _END, _REFUSAL, _BROKEN = range(4)

# A thread takes a worker for itself, so there is no lock for a fork to copy.
_idle: list[subprocess.Popen[bytes]] = []
os.register_at_fork(after_in_child=_idle.clear)
atexit.register(lambda: list(map(_stop, _idle)))


def convert(
    module: str, source: str, data: bytes, *more: object, scale: float = 1
) -> Iterator[Any]:
    """What the module's `parts_of(source, data, *more)` yields, such as the text of each page.

    Raises ConversionError if that fails in any way. `scale` multiplies the limits.
    """
    worker, kind = _worker(), _PART
    assert worker.stdin and worker.stdout
    try:
        pickle.dump((module, (source, data, *more), scale), worker.stdin)
        worker.stdin.flush()
        while (answer := pickle.load(worker.stdout))[0] == _PART:
            yield answer[1]
        kind, why = answer
    except (OSError, EOFError, pickle.UnpicklingError):
        raise ConversionError(source, _TOO_COSTLY) from None
    finally:
        _stop(worker) if kind == _PART else _idle.append(worker)
    if kind != _END:
        raise ConversionError(source, why) if kind == _REFUSAL else NbError(f"{source}: {why}")


def _worker() -> subprocess.Popen[bytes]:
    with suppress(IndexError):
        while (worker := _idle.pop()).poll() is not None:
            _stop(worker)
        return worker
    # A new interpreter and not a fork, which would copy the caller's locks, files and memory.
    program = f"import sys; sys.path[:] = sys.argv[1:]; import {__name__} as c; c._serve()"
    command = [sys.executable, "-c", program, *map(str, sys.path)]
    pipe, quiet = subprocess.PIPE, subprocess.DEVNULL
    return subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=quiet, process_group=0)


def _stop(worker: subprocess.Popen[bytes]) -> None:
    with suppress(OSError), worker:
        worker.kill()


def _serve() -> None:
    """The worker. A timer's signal ends it even in native code, and so does a closed pipe."""
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # A library may print.
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    while True:
        for answer in _answers(*pickle.load(sys.stdin.buffer)):
            signal.alarm(0)  # The caller may be slow to take it.
            pickle.dump(answer, answers)
        answers.flush()


def _answers(module: str, arguments: Any, scale: float) -> Iterator[tuple[int, Any]]:
    with suppress(ValueError):  # There is a lower limit already.
        most = resource.getrlimit(resource.RLIMIT_DATA)[1]
        resource.setrlimit(resource.RLIMIT_DATA, (int(scale * MAX_MEMORY), most))
    deadline = time.process_time() + scale * MAX_SECONDS
    latest = deadline + SECONDS_A_MEGABYTE * len(arguments[1]) / 1e6
    try:
        _allow(deadline, scale)
        for count, part in enumerate(import_module(module).parts_of(*arguments), 1):
            yield _PART, part
            _allow(min(deadline + count * SECONDS_A_PART, latest), scale)
        yield _END, None
    except ConversionError as error:
        yield _REFUSAL, error.why
    except ImportError as error:
        yield _BROKEN, f"{error}; install nb again"
    except (MemoryError, RecursionError):
        sys.exit()
    except Exception:  # Each library has its own for a file that makes no sense.
        yield _REFUSAL, DAMAGED


def _allow(deadline: float, scale: float) -> None:
    """End the worker once it has used this much processor time, or has stalled."""
    signal.setitimer(signal.ITIMER_PROF, max(deadline - time.process_time(), 1e-6))
    signal.alarm(int(scale * _STALLED_SECONDS))
