"""Time whole commands: the least times of several runs, and the peak memory of the first."""

import resource
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
import psutil


class Measure(NamedTuple):
    seconds: float
    cpu_seconds: float  # of the command and its workers
    megabytes: float


class Command(NamedTuple):
    line: str
    prepare: str = ""  # run before each timing, and not timed
    mix: str = ""  # a folder whose files take turns as `{}`; the time is their mean

    def each(self):
        files = sorted(Path(self.mix).iterdir()) if self.mix else []
        return [Command(self.line.format(file), self.prepare) for file in files] or [self]


def side_by_side(commands, runs):
    """The commands take turns, so that a busy moment slows them all."""
    cases = [command.each() for command in commands]
    rounds = [[[_run(case, n == 0) for case in each] for each in cases] for n in range(runs)]
    return [
        Measure(*own[..., :2].min(axis=0).mean(axis=0).tolist(), float(own[..., 2].max()))
        for own in map(np.array, zip(*rounds, strict=True))
    ]


def shell(line):
    subprocess.run(line, shell=True, check=True)


def _start(command):
    """Without a shell in between, which would be a large part of the quickest commands."""
    if command.prepare:
        shell(command.prepare)
    line, _, source = command.line.partition(" < ")
    arguments = ["sh", "-c", command.line] if ";" in command.line else line.split()
    with open(source if source and ";" not in command.line else "/dev/null", "rb") as stdin:
        began = time.perf_counter()
        return subprocess.Popen(arguments, stdin=stdin, stdout=subprocess.DEVNULL), began


def _finish(process):
    # bogofilter and spamc give their verdict as a status of 0 to 2.
    if process.wait() > (2 if process.args[0] in ("bogofilter", "spamc") else 0):
        raise SystemExit(f"failed: {' '.join(process.args)}")


def _run(command, with_memory):
    with ThreadPoolExecutor(1) as watcher:
        process, began = _start(command)
        before = _children_cpu_seconds()
        peak = with_memory and watcher.submit(_megabytes, process, began)
        _finish(process)
        seconds = time.perf_counter() - began
        return Measure(seconds, _children_cpu_seconds() - before, peak and peak.result())


def _children_cpu_seconds():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def _megabytes(process, began):
    """Of all the command's processes together, counting shared pages once where the system can."""
    peak = 0
    while process.returncode is None:
        with suppress(psutil.Error):
            root = psutil.Process(process.pid)
            sizes = [member.memory_full_info() for member in (root, *root.children(True))]
            shared_once = sum(getattr(size, "pss", size.uss) for size in sizes)
            peak = max(peak, shared_once, *(size.rss for size in sizes))
        # Looking takes time too, so a long command is looked at seldom.
        time.sleep(0.005 + min(time.perf_counter() - began, 10) / 20)
    return peak / 1e6
