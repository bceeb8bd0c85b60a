"""A document that crashes or hangs its library costs one file."""

import fcntl
import multiprocessing
import os
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest
from test_paperwork import drawn_pdf, pdf, stream, words

from nbcli.errors import InputError
from nbcli.readers import Reader, ReadOptions, converters
from nbcli.readers.converters import convert


def nested_forms():
    """Each draws the next ten times."""
    forms = (
        stream("/X Do " * 10, f"/Subtype/Form/BBox[0 0 9 9]/Resources<</XObject<</X {n} 0 R>>>>")
        for n in range(6, 16)
    )
    last = stream("0 0 m 9 9 l S", "/Subtype/Form/BBox[0 0 9 9]")
    return drawn_pdf("ET /X Do BT", more=[*forms, last], resources="/XObject<</X 5 0 R>>")


def test_a_costly_file_is_named_and_the_others_are_sorted(nb):
    nb.write("documents/bills/a.pdf", pdf("invoice amount due"))
    nb.write("documents/letters/a.pdf", pdf("dear aunt thank you"))
    nb("train", "documents", "--method", "multinomial")
    nb.write("scans/a.pdf", nested_forms())
    nb.write("scans/b.pdf", pdf("the invoice amount is due"))
    said = nb("sort", "scans", "--to", "bills=bills", "-t", 50, status=2).err
    assert "scans/a.pdf: reading it crashed, or took too much memory or time" in said
    assert os.listdir(nb.folder / "bills") == ["b.pdf"]


@pytest.mark.parametrize(
    "trouble",
    ["os.abort()", "bytearray(1 << 29)", "any(iter(int, 1))", "time.sleep(99)"],
    ids=["crash", "memory", "busy", "asleep"],
)
@pytest.mark.parametrize("forks", [True, False])
def test_any_trouble_costs_one_file(trouble, forks, tmp_path, monkeypatch):
    monkeypatch.setattr(converters, "may_fork", lambda: forks)
    program = f"import os, time\ndef parts_of(source, data):\n    yield 'one'\n    {trouble}\n"
    (tmp_path / "troubled.py").write_text(program)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(converters, "_idle", [])  # Those have the old path.
    with pytest.raises(InputError, match=r"a\.x: reading it crashed"):
        list(convert("troubled", "a.x", b"", scale=0.05))
    assert words(pdf("next")) == ["next"]
    converters._stop(converters._idle.pop())


def test_pages_earn_a_small_file_little_time(tmp_path, monkeypatch):
    program = "def parts_of(source, data):\n    while True:\n        yield sum(range(99_999))\n"
    (tmp_path / "endless.py").write_text(program)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(converters, "_idle", [])
    with pytest.raises(InputError, match="too much memory or time"):
        list(convert("endless", "a.x", b"small", scale=0.05))


def test_a_worker_holds_none_of_its_callers_locks(tmp_path, monkeypatch):
    monkeypatch.setattr(converters, "_idle", [])
    with open(tmp_path / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        assert words(pdf("one")) == ["one"]
    with open(tmp_path / "lock") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    converters._stop(converters._idle.pop())


def test_a_worker_that_died_while_idle_costs_no_file():
    words(pdf("one"))
    for worker in converters._idle:
        os.kill(worker.pid, signal.SIGKILL)
        os.waitid(os.P_PID, worker.pid, os.WEXITED | os.WNOWAIT)
    assert words(pdf("two")) == ["two"]


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_threads_and_forks_read_side_by_side():
    names = [f"word{number}" for number in range(200)]
    files = list(map(pdf, names))
    words(files[0])
    with ThreadPoolExecutor(3) as threads:
        by_threads = threads.map(words, files)
        with multiprocessing.get_context("fork").Pool(2) as forks:
            by_forks = forks.map_async(words, files).get(60)
        assert list(by_threads) == by_forks == [[name] for name in names]


def test_each_file_of_a_folder_is_converted_once(tmp_path, monkeypatch):
    for name, text in ("a", ""), ("b", "one"), ("c", "two"):
        (tmp_path / name).write_bytes(pdf(text))
    seen = []
    monkeypatch.setattr(converters, "convert", lambda *a: seen.append(a[1]) or convert(*a))
    batches = [parcel.open() for parcel in Reader([str(tmp_path)], ReadOptions()).parcels()]
    assert [content.text for batch in batches for content in batch.contents()] == ["one", "two"]
    assert list(map(os.path.basename, seen)) == ["a", "b", "c"]
