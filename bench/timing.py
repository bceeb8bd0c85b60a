"""Time whole commands: the least wall time of several runs, and the peak memory of one more."""

import subprocess
import time
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import psutil


class Measure(NamedTuple):
    seconds: float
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
    times = [[list(map(_seconds, each)) for each in cases] for _ in range(runs)]
    return [
        Measure(fmean(map(min, zip(*own, strict=True))), max(map(_megabytes, each[:5])))
        for each, own in zip(cases, zip(*times, strict=True), strict=True)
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


def _seconds(command):
    process, began = _start(command)
    _finish(process)
    return time.perf_counter() - began


def _megabytes(command):
    """Of all the command's processes together, counting shared pages once where the system can."""
    process, _ = _start(command)
    root, peak = psutil.Process(process.pid), 0
    while process.poll() is None:
        try:
            sizes = [member.memory_full_info() for member in (root, *root.children(True))]
        except psutil.Error:
            continue
        shared_once = sum(getattr(size, "pss", size.uss) for size in sizes)
        peak = max(peak, shared_once, *(size.rss for size in sizes))
        time.sleep(0.002)
    _finish(process)
    return peak / 1e6
