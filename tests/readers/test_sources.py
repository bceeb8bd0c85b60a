"""Folders, mailboxes, lines and standard input, through the Reader."""

import bz2
import gzip
import io
import lzma
import os
import pickle
import random
import subprocess
import sys
from collections import Counter
from pathlib import Path
from types import SimpleNamespace

import pytest

from nbcli.documents import MAX_DOCUMENT_BYTES, PARCEL_BYTES, PARCEL_DOCUMENTS
from nbcli.documents.labels import class_of
from nbcli.errors import InputError
from nbcli.readers import Reader, ReadOptions, maildir
from nbcli.readers.mail.mbox import split_messages
from nbcli.readers.text import text_digest

ENVELOPE = b"From ann@example.com Mon Jan  4 10:00:00 2021\n"
MESSAGE = ENVELOPE + b"Subject: hi\n\nbody\n\n"
RUSSIAN = "Завтра встречаемся в полдень у входа"


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(*paths, data=b"text"):
    for path in map(Path, paths):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)


def read(*sources, **options):
    reader = Reader(sources, ReadOptions(**options))
    batches = [pickle.loads(pickle.dumps(parcel)).open() for parcel in reader.parcels()]
    return SimpleNamespace(
        batches=batches,
        notes=reader.notes,
        sources=[source for batch in batches for source in batch.sources],
        labels=[label for batch in batches for label in batch.labels],
        texts=[content.text for batch in batches for content in batch.contents()],
        problems=[problem for batch in batches for problem in batch.problems],
        skipped=sum((batch.skipped for batch in batches), Counter()),
    )


def test_class_folders():
    write("c/spam/b", "c/spam/a", "c/ham/deep/er/a", "c/README")
    write("c/.git/a", "c/ham/.DS_Store", "c/ham/Thumbs.db", "c/ham/a~", "c/ham/#a#", "c/ham/._a")
    write("c/ham/photo", data=b"\x89PNG\r\n")
    result = read("c", labelled=True)
    assert result.sources == ["c/ham/deep/er/a", "c/spam/a", "c/spam/b"]
    assert result.labels == ["ham", "spam", "spam"]
    assert result.skipped == {"binary files": 1, "files outside the class folders": 1}
    assert read("c").labels == [None] * 4


def test_links_are_followed_and_nothing_hangs():
    write("c/ham/a", "c/spam/a", "elsewhere/b")
    for target, link in [("../../elsewhere", "out"), ("..", "up"), (".", "here"), ("me", "me")]:
        os.symlink(target, f"c/ham/{link}")
    os.mkfifo("c/ham/fifo")
    result = read("c", labelled=True)
    assert result.sources == ["c/ham/a", "c/ham/out/b", "c/spam/a"]
    assert result.skipped == {"broken links": 1, "special files": 1}


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such a name")
def test_a_file_name_that_is_not_utf8():
    write(os.fsdecode(b"c/caf\xe9"))
    assert read("c").texts == ["text"]


@pytest.mark.parametrize(
    ("source", "message"),
    [("c/ham", "no class folders"), ("c/ham/a", "no label"), ("c", "c/spam: an empty class")],
)
def test_a_wrong_layout_says_what_is_expected(source, message):
    write("c/ham/a", "c/spam/.keep")
    with pytest.raises(InputError, match=message):
        read(source, labelled=True)


def test_a_class_of_binary_files_is_empty():
    write("c/ham/b")
    write("c/ham/a", "c/spam/a", "c/spam/more/b", data=b"GIF89a")
    with pytest.raises(InputError, match="c/spam: an empty class"):
        read("c", labelled=True)


def test_notes():
    write("c/train/ham/a", "c/test/ham/a", "junk/.keep")
    assert "parts of a data set" in read("c", labelled=True).notes[0]
    assert read("spam=junk", labelled=True).notes == ["junk holds no documents."]


def test_labels_in_sources(monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    write("a", "x=a")
    assert read("spam=~/a", "x=a", "ham=x=a").labels == ["spam", None, "ham"]
    assert read("a", labelled=True, label="ham").labels == ["ham"]


def test_reading_goes_on_past_bad_files():
    write("a")
    write("b.pdf", data=b"%PDF-1.4")
    write("c.gz", data=gzip.compress(b"text")[:-4])
    result = read("missing", "b.pdf", "c.gz", "a")
    assert result.sources == ["a"]
    assert [problem.split(":")[0] for problem in result.problems] == ["missing", "b.pdf", "c.gz"]


@pytest.mark.parametrize("compress", [gzip.compress, bz2.compress, lzma.compress])
@pytest.mark.parametrize("name", ["box", "box.gz"])
def test_compression_is_known_by_content(compress, name):
    write(name, data=compress(MESSAGE * 2))
    assert read(name).sources == [f"{name}:1", f"{name}:2"]
    assert len(read(name, lines=True).texts) == 10


@pytest.mark.parametrize("lines", [False, True])
def test_a_decompression_bomb_is_refused(lines):
    megabyte = gzip.compress(b"a" * (1 << 20))
    write("bomb", data=megabyte * (MAX_DOCUMENT_BYTES >> 20) * 20)
    write("empty", data=b"")
    result = read("bomb", "empty", lines=lines)
    assert "bomb" not in str(result.sources)
    assert "64 MiB" in result.problems[0]


def test_maildir():
    write("m/new/2", "m/cur/1:2,S", data=MESSAGE * 2)
    write("m/cur/3:2,ST", "m/tmp/4", "m/dovecot.index", "m/.Junk/cur/5", "m/.Junk/new/6")
    assert read("m").sources == ["m/cur/1:2,S", "m/new/2"]
    assert read("m/cur").sources == ["m/cur/1:2,S"]
    assert len(read("m/.Junk").sources) == 2
    assert maildir.flags("1.M2.host,S=12,U=5:2,FSa") == "FSa"
    assert maildir.flags("1.M2.host,W=12,S=9") == ""


def test_a_message_that_moves_away_is_no_error():
    write("m/new/1", "m/cur/2")
    (parcel,) = Reader(["m"], ReadOptions()).parcels()
    os.remove("m/new/1")
    assert (parcel.open().sources, parcel.open().problems) == (["m/cur/2"], [])


def test_a_file_of_one_message_is_named_by_its_path():
    write("one", data=MESSAGE)
    write("one.gz", data=gzip.compress(MESSAGE))
    assert read("one", "one.gz").sources == ["one", "one.gz"]


@pytest.mark.parametrize("padding", [b"\n", b"\xef\xbb\xbf"])
def test_an_mbox_may_start_with_padding(padding):
    write("box", data=padding + MESSAGE * 2)
    assert read("box").texts == ["hi\nbody"] * 2


def test_a_large_mbox_in_a_folder_streams():
    write("c/a", "c/z")
    write("c/box", data=(MESSAGE + b"word " * 2000 + b"\n\n") * 500)
    result = read("c")
    assert result.sources == ["c/a", *(f"c/box:{n}" for n in range(1, 501)), "c/z"]
    assert max(map(len, result.batches)) <= PARCEL_BYTES // 10_000 < 500
    reader = Reader(["c"], ReadOptions())
    assert reader.size() == sum(parcel.size for parcel in reader.parcels())


@pytest.mark.parametrize("seed", range(20))
def test_mbox_splitting_is_exact_wherever_blocks_end(seed):
    chance = random.Random(seed)
    lines = [b"\n", b"text\n", b"From here at 10:30\n", b"Note: x\n", b">" + ENVELOPE]
    envelopes = [ENVELOPE, b"From - Tue Feb 02 01:02:03 2021\n", b"From bob@example.com\n"]
    line_end = chance.choice([b"\n", b"\r\n"])
    messages = [
        b"".join(
            [chance.choice(envelopes), b"Subject: hi\n\n", *chance.choices(lines, k=length)]
        ).replace(b"\n", line_end)
        for length in chance.choices(range(30), k=20)
    ]
    data, step = b"".join(messages), chance.randrange(1, 900)
    assert list(split_messages(data[n : n + step] for n in range(0, len(data), step))) == messages


def test_standard_input(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(MESSAGE * 2)))
    assert read("-").sources == ["-:1", "-:2"]


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1251"])
def test_lines(encoding, line_end):
    texts = [RUSSIAN, "", "a\x0cb", "да"]
    data = line_end.join(texts).encode(encoding)
    write("f", data=data)
    result = read("f", lines=True)
    assert (result.texts, result.sources) == (texts, ["f:1", "f:2", "f:3", "f:4"])
    (batch,) = result.batches
    assert b"".join(batch.lines()) == data
    assert batch.digests() == [text_digest(text) for text in texts]
    assert list(batch.take([3]).lines()) == list(batch.lines())[3:]


def test_one_bad_line_does_not_garble_the_others():
    write("f", data=RUSSIAN.encode() + b"\ncut \xd0\n")
    assert read("f", lines=True).texts[0] == RUSSIAN


def test_many_lines_keep_their_numbers_and_encoding():
    texts = [RUSSIAN, *(f"line {n:030}" for n in range(70_000)), "да"]
    write("f", data="\n".join(texts).encode("cp1251"))
    result = read("f", lines=True)
    assert result.texts == texts
    assert result.sources == [f"f:{n}" for n in range(1, len(texts) + 1)]
    assert max(map(len, result.batches)) <= PARCEL_DOCUMENTS


def test_fasttext_labels():
    write("f", data=b"__label__spam buy now\nno label\n__label__ham __label__x\thi\n")
    assert read("f", lines=True).texts == ["buy now", "no label", "hi"]
    result = read("f", lines=True, labelled=True)
    assert (result.labels, result.sources) == (["spam", class_of(["ham", "x"])], ["f:1", "f:3"])
    assert result.skipped == {"lines without a label": 1}
    write("g")
    with pytest.raises(InputError, match="no line has a label"):
        read("g", lines=True, labelled=True)


def test_lines_come_as_soon_as_a_pipe_runs_dry(monkeypatch):
    reading, writing = os.pipe()
    with open(reading) as stdin, open(writing, "wb", buffering=0) as writer:
        monkeypatch.setattr(sys, "stdin", stdin)
        parcels = Reader(["-"], ReadOptions(lines=True)).parcels()
        for written, line in [(b"one\ntw", b"one\n"), (b"o\n", b"two\n")]:
            writer.write(written)
            parcel = next(parcels)
            assert (parcel.urgent, list(parcel.open().lines())) == (True, [line])


def test_plain_mail_needs_no_heavy_import():
    script = (
        "import sys; from nbcli.readers.batches import batch_of;"
        f"batch_of([{MESSAGE!r}, b'Content-Type: text/plain; charset=utf-8']).contents();"
        "print(*{'selectolax', 'numpy', 'email', 'gzip', 'chardet'} & set(sys.modules))"
    )
    assert not subprocess.check_output([sys.executable, "-c", script]).strip()


@pytest.mark.parametrize(
    "data",
    [
        b"team,body\na,cheap pills\nb,lunch today\n",
        "team\tbody\r\na\tcheap pills\r\nb\tlunch today\r\n".encode("utf-16"),
        b'[{"team": "a", "body": "cheap pills"}, {"team": "b", "body": "lunch today"}]',
    ],
)
def test_naming_a_column_makes_any_file_a_table(nb, data):
    nb.write("export.txt", data)
    assert "--label" in nb.refuses("train", "export.txt")
    nb("train", "export.txt", "--label", "team")
    assert nb("classify", "--text", "body", "-f", "label", "-t", "0", stdin=data).out == "a\nb\n"
    assert "2 already known" in nb("train", "--update", "-", "--label", "team", stdin=data).err


def test_a_log_that_starts_with_nuls_is_read(nb):
    nb("train", nb.corpus([("alert", "disk failed"), ("routine", "all well")]))
    nb.write("app.log", bytes(3000) + b"disk failed\nall well\n")
    assert nb("classify", "--lines", "app.log", "-f", "label", "-t", "0").out == "alert\nroutine\n"
