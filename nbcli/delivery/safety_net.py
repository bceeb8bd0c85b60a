"""Whatever becomes of `nb filter`, the message comes out.

This process holds the message while a child does the work, so that not even a crash in a library
can lose it. It imports nothing that could be missing.
"""

from __future__ import annotations

import io
import os
import signal
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain
from typing import NoReturn

_STDIN, _STDOUT, _STDERR = range(3)
_BLOCK_BYTES = 1 << 16
# More than a document may have. Past it the message streams through.
_HELD_BYTES = 65 << 20
_STOPS = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP)


def is_filtering(arguments: Sequence[str]) -> bool:
    """Whether `filter` is the command, even behind options that have no place there."""
    return "filter" in arguments and (arguments[0] == "filter" or not arguments[0].isalpha())


def guarded(run: Callable[[], int]) -> int:
    """Run a filter. Unless all goes well, its output is its input, and its status 75."""
    if os.isatty(_STDIN):
        return os.EX_TEMPFAIL if run() else 0
    worker = _FilterProcess(run)
    held: list[bytes] = []
    rest = _blocks(_STDIN)
    output = None
    try:
        is_whole = _hold(rest, held)
        output = worker.output_for(held)
    except (OSError, MemoryError) as error:
        is_whole = False
        _complain(f"cannot filter the message: {str(error) or 'out of memory'}")
    try:
        if is_whole and output is not None:
            _write(_STDOUT, output)
            return 0
        _write(_STDOUT, chain(held, rest))
    except OSError as error:
        _complain(f"cannot pass the message on: {error.strerror}")
        with suppress(OSError):
            for _ in rest:  # Mail systems expect their input to be read.
                pass
    return os.EX_TEMPFAIL


class _FilterProcess:
    """From its creation on, a signal to stop ends the work, but not this process."""

    def __init__(self, run: Callable[[], int]) -> None:
        self._run = run
        self._pid = 0
        self._is_stopped = False
        for number in _STOPS:
            signal.signal(number, self._stop)
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)  # If it is ignored, wait gets no status.

    def output_for(self, message: Sequence[bytes]) -> list[bytes] | None:
        """What the filter makes of the message, or None if it fails."""
        reading, writing = os.pipe()
        self._pid = pid = os.fork()
        if not pid:
            os.close(reading)
            self._work(message, writing)
        os.close(writing)
        try:
            output = list(_blocks(reading))
        finally:
            os.close(reading)
            self._pid = 0
            status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
        if self._is_stopped or status < 0:
            _complain("interrupted by a signal, so the message passes unchanged")
        elif status == 0:
            return output
        elif status == os.EX_USAGE:
            with suppress(OSError):
                _write(_STDERR, output)
        return None

    def _work(self, message: Sequence[bytes], output: int) -> NoReturn:
        status = os.EX_SOFTWARE
        try:
            os.dup2(output, _STDOUT)
            given = io.BytesIO(b"".join(message))
            sys.stdin = io.TextIOWrapper(given)
            # A run that leaves the message unread has printed help, which must not replace it.
            status = self._run() or (os.EX_USAGE if given.read(1) else 0)
        except BaseException as error:
            _complain(f"cannot filter the message: {error!r}; check how nb is installed")
            if os.environ.get("NB_DEBUG"):
                sys.excepthook(type(error), error, error.__traceback__)
        finally:
            os._exit(status)

    def _stop(self, *_: object) -> None:
        self._is_stopped = True
        if self._pid:
            os.kill(self._pid, signal.SIGKILL)


def _hold(blocks: Iterator[bytes], held: list[bytes]) -> bool:
    """Returns whether that was all of them."""
    size = 0
    for block in blocks:
        held.append(block)
        size += len(block)
        if size > _HELD_BYTES:
            return False
    return True


def _blocks(descriptor: int) -> Iterator[bytes]:
    os.set_blocking(descriptor, True)
    while block := os.read(descriptor, _BLOCK_BYTES):
        yield block


def _write(descriptor: int, blocks: Iterable[bytes]) -> None:
    os.set_blocking(descriptor, True)
    for block in blocks:
        while block:
            block = block[os.write(descriptor, block) :]


def _complain(message: str) -> None:
    with suppress(OSError):
        _write(_STDERR, [f"nb: {message}\n".encode(errors="backslashreplace")])
