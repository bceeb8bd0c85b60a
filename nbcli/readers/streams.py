"""Opening files and standard input, decompressed, and wording what goes wrong there."""

from __future__ import annotations

import io
import os
import stat
import sys
from contextlib import nullcontext
from importlib import import_module
from typing import TYPE_CHECKING

from nbcli.documents import MAX_DOCUMENT_BYTES, PARCEL_BYTES
from nbcli.errors import InputError, MinorProblem
from nbcli.readers.mail.mbox import envelope_length

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

STDIN = "-"
COMPRESSED_SUFFIXES = (".gz", ".bz2", ".xz", ".zst", ".lz4")
# A table format is a module whose `read(source, wanted)` returns a `Grid`.
TABLE_FORMATS = {
    ".csv": "nbcli.readers.tables.delimited",
    ".tsv": "nbcli.readers.tables.delimited",
    ".jsonl": "nbcli.readers.tables.records",
    ".parquet": "nbcli.readers.tables.parquet",
} | dict.fromkeys((".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"), "nbcli.readers.tables.spreadsheet")
# How compressed data starts, and the module whose `open` decompresses it.
_DECOMPRESSORS = {
    b"\x1f\x8b\x08": "gzip",
    b"\xfd7zXZ\x00": "lzma",
    b"\x28\xb5\x2f\xfd": "compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd",
    b"\x04\x22\x4d\x18": "lz4.frame",
    b"Dovecot-LZ4\x0d\x2a\x9b\xc5": "nbcli.readers.dovecot_lz4",
}
# "BZh" and a digit could start a text, so the mark of the first block, or of the end, counts too.
_DECOMPRESSORS |= {
    b"BZh%d%s" % (n, mark): "bz2" for n in range(1, 10) for mark in (b"1AY&SY", b"\x17rE8P\x90")
}
_MAGIC = tuple(_DECOMPRESSORS)
ENCRYPTED = "it is encrypted; save a copy without a password"
DAMAGED = "it is damaged; restore it, or leave it out"


class ConversionError(InputError):
    """A file such as a PDF cannot be turned into text."""

    def __init__(self, source: str, why: str) -> None:
        super().__init__(f"{source}: {why}")
        self.why = why


class Input:
    """An open file or standard input. `stream` gives its decompressed bytes."""

    def __init__(self, path: str, opened: io.BufferedReader | None = None) -> None:
        self.path = path
        self._raw = opened or _opened(path)
        self._counted = 0
        self.stream = _decompressed(self._raw)
        # Whether reading may have to wait for a writer.
        self.is_live = self.stream is self._raw and not self._raw.seekable()

    def __enter__(self) -> Input:
        return self

    def __exit__(self, *exception: object) -> None:
        if self.path != STDIN:
            self._raw.close()

    def progress(self, taken: int) -> int:
        """The bytes of the file itself that were read since the last call; of a pipe, `taken`."""
        before = self._counted
        self._counted = self._raw.tell() if self._raw.seekable() else before + taken
        return self._counted - before


def _opened(path: str) -> io.BufferedReader:
    if path != STDIN:
        return open(path, "rb")
    if sys.stdin is None:
        raise InputError("-: standard input is closed; name a file instead")
    stream = sys.stdin.buffer
    return stream if isinstance(stream, io.BufferedReader) else _held(stream.read())


def _held(data: bytes) -> io.BufferedReader:
    return io.BufferedReader(io.BytesIO(data))


def regular_size(path: str) -> int | None:
    """A file's size: None for a pipe or a device, and 0 if reading it will fail."""
    try:
        status = os.stat(0 if path == STDIN else path)
    except OSError:
        return 0
    return status.st_size if stat.S_ISREG(status.st_mode) else None


def expanded(data: bytes) -> bytes:
    """The data, decompressed if need be, but no further than just past the limit."""
    if data.startswith(_MAGIC):
        return _decompressed(_held(data)).read(MAX_DOCUMENT_BYTES + 1)
    return data


def table_suffix(path: str) -> str | None:
    """The suffix that makes a file a table, compressed or not."""
    stem, suffix = os.path.splitext(path.lower())
    if suffix in COMPRESSED_SUFFIXES:
        suffix = os.path.splitext(stem)[1]
    return suffix if suffix in TABLE_FORMATS else None


def problem(source: str, error: OSError | InputError) -> str:
    """The message for a file that could not be read."""
    if isinstance(error, InputError):
        return MinorProblem(error) if isinstance(error, ConversionError) else str(error)
    way_out = "check its permissions" if isinstance(error, PermissionError) else "check the path"
    if error.errno is None:
        way_out = "restore it, or leave it out"
    return f"{source}: {error.strerror or error}; {way_out}"


def _decompressed(raw: io.BufferedReader) -> io.BufferedReader:
    start = raw.peek()
    for magic, module in _DECOMPRESSORS.items():
        if start.startswith(magic):
            return io.BufferedReader(_Decompressing(import_module(module).open(raw)))
    return raw


class _Decompressing(io.RawIOBase):
    """Reports damage as OSError, for which each format has exceptions of its own."""

    def __init__(self, stream: io.BufferedIOBase) -> None:
        self._stream = stream

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: WriteableBuffer) -> int:
        try:
            return self._stream.readinto(buffer)
        except Exception as error:
            raise OSError(f"damaged compressed data ({error})") from error


def may_stall(path: str) -> bool:
    """Whether it is a pipe. One that cannot be read is not, and is reported in its turn."""
    if regular_size(path) is not None:
        return False
    return path == STDIN or (stat.S_ISFIFO(os.stat(path).st_mode) and os.access(path, os.R_OK))


def drained(path: str, has_parts: bool) -> io.BufferedReader:
    """All that a pipe gives. Lines, a table or an mbox may be any size, and go to disk."""
    pipe = _opened(path)
    with nullcontext() if path == STDIN else pipe:
        start = pipe.read(PARCEL_BYTES)
        if len(start) < PARCEL_BYTES:
            return _held(start)
        if not (has_parts or envelope_length(start) or start.startswith(_MAGIC)):
            # One document, which is refused if it goes on past the limit.
            return _held(start + pipe.read(MAX_DOCUMENT_BYTES))
        from shutil import copyfileobj
        from tempfile import TemporaryFile

        with TemporaryFile() as file:
            file.write(start)
            copyfileobj(pipe, file)
            file.seek(0)
            return open(os.dup(file.fileno()), "rb")
