"""Spread work over the cores once there is enough of it, and keep the results in order."""

from __future__ import annotations

import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain
from math import ceil
from operator import attrgetter
from typing import TYPE_CHECKING, Any, TypeVar

from nbcli.documents import Batch, Parcel, Receipt, Watcher
from nbcli.errors import InputError, NbError

if TYPE_CHECKING:
    from concurrent.futures import Future


T = TypeVar("T")
R = TypeVar("R")

_WORTH_WORKERS = 1_000_000  # bytes
_CGROUPS, _OWN_CGROUPS = "/sys/fs/cgroup", "/proc/self/cgroup"

# A worker's state.
_work: Callable[[Any], Any]
_is_working = _is_stopped = False


def map_batches(
    work: Callable[[Batch], R], parcels: Iterable[Parcel], jobs: int | None, watch: Watcher
) -> Iterator[R]:
    """Open each parcel and work on its batch. `watch` hears of a batch before its result comes."""

    def opened(parcel: Parcel) -> tuple[Receipt, R]:
        batch = parcel.open()
        result = work(batch)
        return Receipt(parcel.size, len(batch), batch.problems, batch.skipped, batch.unseen), result

    for receipt, result in in_order(opened, parcels, jobs):
        watch(receipt)
        yield result


def in_order(
    work: Callable[[T], R],
    tasks: Iterable[T],
    jobs: int | None,
    size: Callable[[T], int] = attrgetter("size"),
) -> Iterator[R]:
    """`map`, in up to `jobs` forked processes; None is one for each core, where that is safe.

    `size` is a task's work, as so many bytes to classify. Only the tasks and results are pickled,
    so `work` may close over a model.
    """
    if jobs is not None and jobs < 1:
        raise InputError(f"jobs cannot be {jobs}; give 1 or more, or None to use every core")
    if isinstance(tasks, list):  # Workers inherit the list, so only positions need to be sent.
        listed: Sequence[T] = tasks
        positions = range(len(listed))
        yield from in_order(
            lambda at: work(listed[at]), positions, jobs, lambda at: size(listed[at])
        )
        return
    jobs = jobs or (cores() if _is_alone() else 1)
    remaining = iter(tasks)
    held: list[T] = []
    try:
        for task in remaining:
            held.append(task)
            if jobs > 1 and len(held) > 1 and sum(map(size, held)) > _WORTH_WORKERS:
                break
            if jobs == 1 or _is_urgent(task) or len(held) > 64:
                ready, held = held, []
                yield from map(work, ready)
        else:
            jobs = 1
    except NbError:
        yield from map(work, held)  # What came before a bad source is still good.
        raise
    yield from map(work, held) if jobs == 1 else _in_workers(work, chain(held, remaining), jobs)


def _is_urgent(task: object) -> bool:
    """Whether the next task may be long in coming, as from a pipe that has run dry."""
    return getattr(task, "urgent", False)


def may_fork() -> bool:
    """Whether no other thread can be holding a lock. A worker's second thread only waits."""
    return _is_working or _is_alone()


def _is_alone() -> bool:
    """Whether this is a program's only thread, and not itself one of several workers.

    A fork copies the locks that other threads hold, and nothing would ever release them.
    """
    processes = sys.modules.get("multiprocessing")
    is_only_thread = threading.enumerate() == [threading.current_thread()]
    return is_only_thread and not (processes and processes.parent_process())


def cores() -> int:
    """How many the process may keep busy. A container sees them all, whatever its quota."""
    affinity = getattr(os, "sched_getaffinity", None)
    return min([len(affinity(0)) if affinity else os.cpu_count() or 1, *_quotas()])


def _quotas() -> Iterator[int]:
    """In cores, of the process's control group and those above it, in either version of them."""
    for line in _words(_OWN_CGROUPS):
        controllers, _, group = line.partition(":")[2].partition(":")
        if controllers and "cpu" not in controllers.split(","):
            continue
        names = ("cpu.cfs_quota_us", "cpu.cfs_period_us") if controllers else ("cpu.max",)
        steps = group.rstrip("/").split("/")
        for depth in range(len(steps)):
            folder = os.path.join(_CGROUPS, controllers, *steps[: depth + 1])
            match [word for name in names for word in _words(f"{folder}/{name}")]:
                case [quota, period] if quota.isdigit():  # No limit is "max" or -1.
                    yield ceil(int(quota) / int(period))


def _words(path: str) -> list[str]:
    with suppress(OSError), open(path, "rb") as file:
        return os.fsdecode(file.read()).split()
    return []


def _in_workers(work: Callable[[T], R], tasks: Iterator[T], jobs: int) -> Iterator[R]:
    import multiprocessing
    import signal
    from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor

    pool = ProcessPoolExecutor(jobs, multiprocessing.get_context("fork"), _start_worker, (work,))
    pending: deque[Future[R]] = deque()

    def results(leaving: int) -> Iterator[R]:
        while len(pending) > leaving:
            try:
                yield pending.popleft().result()
            except BaseException:
                pending.clear()
                raise

    try:
        for task in tasks:
            # The first task forks the workers, which must not be interrupted until they are ready.
            blocked = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
            try:
                pending.append(pool.submit(_run, task))
            finally:
                signal.pthread_sigmask(signal.SIG_SETMASK, blocked)
            yield from results(0 if _is_urgent(task) else 4 * jobs)
        yield from results(0)
    except NbError:
        yield from results(0)
        raise
    except BrokenProcessPool as error:
        raise NbError("a worker was killed, perhaps for lack of memory; try --jobs 1") from error
    finally:
        # Whatever the workers are still doing is no longer wanted.
        for pid, worker in list(pool._processes.items()):  # The pool has no public list of them.
            with suppress(ProcessLookupError):
                if worker.is_alive():
                    os.kill(pid, signal.SIGINT)
        pool.shutdown(cancel_futures=True)


def _start_worker(work: Callable[[Any], Any]) -> None:
    import multiprocessing
    import signal

    def follow_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
        os._exit(1)

    global _work
    _work = work
    keep_freed_memory()
    # Or an event loop in the parent would take a worker's signals for its own.
    signal.set_wakeup_fd(-1)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    signal.signal(signal.SIGINT, _stop)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGINT])
    threading.Thread(target=follow_parent, daemon=True).start()


def keep_freed_memory() -> None:
    """Or glibc hands each parcel's arrays back to the system, and faults the pages in again."""
    import ctypes

    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        trim_threshold, mmap_threshold = -1, -3
        mallopt(trim_threshold, 256 << 20)
        mallopt(mmap_threshold, 32 << 20)


def _stop(*_: object) -> None:
    """Give up the task in hand, but never a result half sent: the pool would wait for the rest."""
    global _is_stopped
    was_stopped, _is_stopped = _is_stopped, True
    if _is_working and not was_stopped:
        raise KeyboardInterrupt


def _run(task: Any) -> Any:
    global _is_working
    try:
        _is_working = True
        if _is_stopped:
            raise KeyboardInterrupt
        return _work(task)
    finally:
        _is_working = False
