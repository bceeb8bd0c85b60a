"""nb as a library inside someone else's program: threads, children, copies and containers."""

import copy
import errno
import fcntl
import gc
import json
import os
import pickle
import stat
import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor

import pytest
from conftest import ROOT, made_up
from support import large_model, made_up_rows, saved

import nbcli
from nbcli import parallel
from nbcli.methods import METHODS

PRELUDE = """
import multiprocessing, os, threading, time
import nbcli
from conftest import made_up

nbcli.train  # imports nbcli.parallel
nbcli.parallel.cores = lambda: 2
forks = []
os.register_at_fork(before=lambda: forks.append(1))
model = nbcli.train(made_up(200))
texts = [text for _, text in made_up(400, seed=1)]
expected = model.classify_many(texts).verdicts * 45
texts *= 45
"""


def program(code):
    """Run it in a process of its own, since pytest's may have threads. Returns what it prints."""
    command = [sys.executable, "-c", PRELUDE + textwrap.dedent(code)]
    run = subprocess.run(command, cwd=ROOT / "tests", capture_output=True, text=True, timeout=120)
    assert (run.returncode, run.stderr) == (0, "")
    return run.stdout.split()


def test_a_plain_script_gets_workers_every_time():
    assert program("""
        for _ in range(2):
            print(model.classify_many(texts).verdicts == expected, len(forks))
    """) == ["True", "2", "True", "4"]


def test_a_program_with_threads_is_never_forked():
    assert program("""
        from concurrent.futures import ThreadPoolExecutor
        with ThreadPoolExecutor(3) as pool:
            found = list(pool.map(lambda _: model.classify_many(texts).verdicts, range(3)))
            found.append(model.classify_many(texts).verdicts)
        print(found == [expected] * 4, len(forks))
    """) == ["True", "0"]


def test_the_callers_own_workers_start_none():
    assert program("""
        def work(_):
            return model.classify_many(texts).verdicts == expected
        with multiprocessing.get_context("fork").Pool(1) as pool:
            print(*pool.map(work, [0]))
    """) == ["True"]


def test_the_callers_children_get_no_signal():
    assert program("""
        context = multiprocessing.get_context("fork")
        go = context.Event()
        child = context.Process(target=go.wait)
        def documents():
            yield from texts * 2
            child.start()  # while nb's workers run
        model.classify_many(documents())
        go.set()
        child.join()
        print(child.exitcode, len(forks))
    """) == ["0", "3"]


def test_an_event_loop_does_not_hear_the_workers_signals():
    assert program("""
        import asyncio, signal
        async def serve():
            heard = []
            asyncio.get_running_loop().add_signal_handler(signal.SIGINT, heard.append, 1)
            model.classify_many(texts)
            for _ in range(5):
                await asyncio.sleep(0)
            print(len(heard), len(forks))
        asyncio.run(serve())
    """) == ["0", "2"]


TEXTS = [text for _, text in made_up(30, seed=1)]
COPIERS = [copy.copy, copy.deepcopy, lambda model: pickle.loads(pickle.dumps(model))]


def scores(model):
    return model.classify_many(TEXTS).log_scores.tolist()


@pytest.mark.parametrize("method", METHODS)
def test_a_pickled_model_is_the_same_model(method):
    for pairs in made_up(60), made_up_rows(60):
        model = nbcli.train(pairs, method)
        again = pickle.loads(pickle.dumps(model))
        assert json.loads(saved(again)) == json.loads(saved(model))
        assert again.classify(pairs[0][1]) == model.classify(pairs[0][1])


@pytest.mark.parametrize("copier", COPIERS)
def test_a_copy_outlives_its_file_and_its_original_and_learns_alone(nb, copier):
    path = nb.write("model.json", large_model())
    expected, model = scores(nbcli.load(path)), nbcli.load(path)
    nbcli.train(made_up(4)).save(path, force=True)
    dropped, kept = copier(model), copier(model)
    dropped.learn("spam", TEXTS)
    del dropped
    gc.collect()
    assert scores(model) == expected
    del model
    gc.collect()
    assert scores(kept) == expected


def test_dropping_a_copy_of_a_models_parts_closes_nothing(nb):
    model = nbcli.load(nb.write("model.json", large_model()))
    copy.deepcopy(model.data)
    gc.collect()
    assert model.classify(TEXTS[0]).label == "ham"


def test_a_file_that_is_written_over_is_never_mixed_with_the_old(nb):
    small = nbcli.load(nb.write("small.json", saved(nbcli.train(made_up(20)))))
    os.utime(path := nb.write("large.json", large_model()), (0, 0))
    large = nbcli.load(path)
    nb.write("small.json", large_model())
    nb.write("large.json", large_model()[::-1])
    assert scores(small) == scores(nbcli.train(made_up(20)))
    with pytest.raises(nbcli.ModelError, match="written over while in use"):
        scores(large)


def test_threads_that_share_a_freshly_loaded_model_get_the_same_answers(nb):
    def ask(model, text):
        weights = [part.weight for part in model.explain(text).contributions]
        return model.classify(text), model.classify_many([text, text])[1], weights

    path = nb.write("model.json", large_model())
    texts = [f"{text} {chr(0x4E00 + number)}" for number, text in enumerate(TEXTS)]
    with ThreadPoolExecutor(6) as pool:
        found = list(pool.map(ask, [nbcli.load(path)] * len(texts), texts))
    assert found == list(map(ask, [nbcli.load(path)] * len(texts), texts))


def test_what_threads_learn_at_once_all_counts():
    def work(number):
        model.learn(f"class {number % 4}", TEXTS[number], new_class=True)
        return model.classify_many(TEXTS)[0].label

    model = nbcli.train(made_up(4))
    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(work, range(12))) <= set(model.labels)
    assert sum(entry.documents for entry in model.info().classes.values()) == 16


def test_jobs_must_be_a_number_of_processes():
    with pytest.raises(nbcli.InputError, match="jobs cannot be -1"):
        nbcli.train(made_up(4), jobs=-1)


@pytest.mark.parametrize(
    ("own", "files", "cores"),
    [
        ("0::/", {"cpu.max": "150000 100000"}, 2),
        ("0::/", {"cpu.max": "max 100000"}, 64),
        ("0::/a/b", {"a/cpu.max": "300000 100000", "a/b/cpu.max": "max 100000"}, 3),
        ("0::/a/b", {"a/c/cpu.max": "100000 100000"}, 64),
        (
            "5:memory:/docker/1\n4:cpu,cpuacct:/docker/1",
            {"cpu,cpuacct/cpu.cfs_quota_us": "50000", "cpu,cpuacct/cpu.cfs_period_us": "100000"},
            1,
        ),
        ("1:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 64),
    ],
)
def test_a_quota_limits_the_workers(nb, monkeypatch, own, files, cores):
    for name, text in files.items():
        nb.write(f"cgroup/{name}", f"{text}\n")
    monkeypatch.setattr(parallel, "_CGROUPS", nb.folder / "cgroup")
    monkeypatch.setattr(parallel, "_OWN_CGROUPS", nb.write("own", f"{own}\n"))
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    assert parallel.cores() == cores


def test_a_model_is_saved_where_folders_cannot_be_synced(tmp_path, monkeypatch):
    def fsync(descriptor):
        if stat.S_ISDIR(os.fstat(descriptor).st_mode):
            raise OSError(errno.EINVAL, "Invalid argument")

    monkeypatch.setattr(os, "fsync", fsync)
    nbcli.train(made_up(4)).save(tmp_path / "model.json")
    assert nbcli.load(tmp_path / "model.json").labels == ["ham", "spam"]


@pytest.mark.parametrize("is_supported", [True, False])
def test_the_drives_cache_is_flushed_where_fsync_does_not(tmp_path, monkeypatch, is_supported):
    calls = []

    def control(descriptor, command):
        if not is_supported:
            raise OSError(errno.ENOTSUP, "Operation not supported")
        calls.append(command)

    monkeypatch.setattr(fcntl, "F_FULLFSYNC", 51, raising=False)
    monkeypatch.setattr(fcntl, "fcntl", control)
    monkeypatch.setattr(os, "fsync", lambda _: calls.append("fsync"))
    nbcli.train(made_up(4)).save(tmp_path / "model.json")
    assert calls == [51 if is_supported else "fsync"] * 2  # the file, then its folder
