"""Many processes at once, and processes that die."""

import os
import resource
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from subprocess import DEVNULL, PIPE

import pytest
from conftest import made_up
from support import HAM, SPAM, documents_of, labelled_lines, sample_model, with_model

import nbcli

# Runs nb, which is killed as it comes to the numbered call of those that make up a save.
DYING = """
import itertools, os, signal, sys
from nbcli.__main__ import main

calls, last = itertools.count(), int(sys.argv.pop(1))

def fatal(function):
    def call(*arguments):
        if next(calls) == last:
            os.kill(os.getpid(), signal.SIGKILL)
        return function(*arguments)
    return call

for name in "fchmod", "fsync", "replace", "unlink":
    setattr(os, name, fatal(getattr(os, name)))
main()
"""


def test_the_bytes_are_the_same_whatever_the_jobs(nb):
    pairs = made_up(2000, "abc") * 17
    nb.write("lines.txt", labelled_lines(pairs))
    models, outputs = set(), set()
    for jobs in 1, 3:
        nb("train", "--lines", "lines.txt", "--jobs", jobs)
        models.add((nb.folder / "nb-model.json").read_bytes())
        outputs.add(nb("classify", "--lines", "lines.txt", "-f", "json", "--jobs", jobs).stdout)
    assert len(models) == len(outputs) == 1
    assert outputs.pop().count(b"\n") == len(pairs)


@pytest.mark.parametrize(
    ("send", "signal_number", "status"),
    [
        (os.killpg, signal.SIGINT, 130),
        (os.kill, signal.SIGTERM, -15),
        (os.kill, signal.SIGKILL, -9),
    ],
    ids=["Ctrl-C", "kill", "kill -9"],
)
def test_no_worker_is_left_behind(nb, send, signal_number, status):
    with_model(nb)
    nb.write("big.txt", f"{SPAM}\n" * 100_000)
    process = nb.start(
        *("classify", "--lines", "big.txt", "--jobs", 2),
        stdout=PIPE,
        stderr=PIPE,
        process_group=0,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    try:
        process.stdout.readline()  # It is now held up by the full pipe, with its workers alive.
        send(process.pid, signal_number)
        _, errors = process.communicate(timeout=60)  # The pipes end when their last holder does.
    finally:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
    assert (process.returncode, errors.strip()) == (status, b"")


def test_writers_at_once_all_count_while_readers_see_a_whole_model(nb):
    path = with_model(nb)
    files = [nb.write(f"{number}.txt", f"{SPAM} {number}") for number in range(10)]
    writers = [nb.start("learn", "-q", "spam", file) for file in files]
    seen = [20]
    for writer in writers:
        while writer.returncode is None:
            seen.append(nbcli.load(path).info().classes["spam"].documents)
            with suppress(subprocess.TimeoutExpired):
                writer.wait(0.05)
    assert [writer.returncode for writer in writers] == [0] * 10
    assert seen == sorted(seen)
    assert documents_of(nb.model()) == {"ham": 20, "spam": 30}


def test_readers_do_not_wait_for_a_writer(nb):
    with nbcli.editing(with_model(nb)):
        assert nb("classify", "-f", "label", stdin=SPAM).out == "spam\n"


@pytest.mark.parametrize(
    "command", [["learn", "spam"], ["forget", "--lines"], ["train", "--update", "spam=-"]], ids=str
)
def test_a_stalled_pipe_holds_up_no_other_writer(nb, command):
    with_model(nb)
    with nb.start(*command, stdin=PIPE, stderr=DEVNULL) as stalled:
        stalled.stdin.write(f"{SPAM}\n".encode() * 5000)  # more than a pipe holds, so it is reading
        stalled.stdin.flush()
        nb("learn", "ham", stdin=HAM)
    assert stalled.returncode == 0
    assert documents_of(nb.model()) == {"ham": 21, "spam": 20 + ("forget" not in command)}


def test_a_stalled_named_pipe_holds_up_no_other_writer(nb):
    with_model(nb)
    os.mkfifo(fifo := nb.folder / "fifo")
    with nb.start("learn", "-q", "spam", fifo) as stalled, open(fifo, "w") as pipe:
        nb("learn", "ham", stdin=HAM)
        pipe.write(SPAM)
    assert stalled.returncode == 0
    assert documents_of(nb.model()) == {"ham": 21, "spam": 21}


def test_a_kill_at_any_step_of_a_save_leaves_the_old_model_or_the_new(nb):
    found = []
    for step in range(20):
        path = with_model(nb)
        command = [sys.executable, "-c", DYING, str(step), "learn", "-q", "spam"]
        status = subprocess.run(command, cwd=nb.folder, env=nb.env, input=SPAM.encode()).returncode
        found.append(nbcli.load(path).info().classes["spam"].documents)
        if status != -signal.SIGKILL:
            break
    assert status == 0 and found == sorted(found) and set(found[:-1]) == {20, 21}
    assert os.listdir(nb.folder) == ["nb-model.json"]


def test_a_full_disk_leaves_the_old_model(nb):
    def fill_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, 10_000))

    path = with_model(nb)
    assert "cannot save" in nb.refuses("learn", "spam", stdin=SPAM, preexec_fn=fill_disk)
    assert path.read_bytes() == sample_model()
    assert os.listdir(nb.folder) == ["nb-model.json"]


def test_parcels_from_a_pipe_have_the_size_that_starts_workers(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    data = f"{SPAM}\n".encode() * 30_000
    writer = threading.Thread(target=pipe.write_bytes, args=[data])
    writer.start()
    assert sum(parcel.size for parcel in nbcli.read(pipe, lines=True).parcels()) == len(data)
    writer.join()
