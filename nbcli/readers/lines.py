"""Cutting a file or a pipe at its line ends, and reading each line as a document."""

from __future__ import annotations

import codecs
import re
import select
import time
from collections.abc import Iterator
from functools import cache, lru_cache
from itertools import filterfalse, pairwise
from math import ceil
from typing import NamedTuple

import numpy as np

from nbcli.documents import MAX_DOCUMENT_BYTES, PARCEL_BYTES, PARCEL_DOCUMENTS, Batch, too_large
from nbcli.documents.labels import set_of
from nbcli.errors import InputError
from nbcli.readers.batches import DocumentBatch, Mapped, numbered
from nbcli.readers.sniffing import BinaryError, is_binary
from nbcli.readers.streams import Input
from nbcli.readers.text import SAMPLE_BYTES, decode, encoding_of, is_utf8, tidy, wide_codec

LABEL_PREFIX = "__label__"
_LABELS = re.compile(rf"\s*{LABEL_PREFIX}\S+\s*(?:,?\s*{LABEL_PREFIX}\S+\s*)*")
# A pipe has run dry when its writer pauses this long, or fails to fill a parcel in this long.
_PAUSE_SECONDS = 0.02
_FILL_SECONDS = 0.25
_PIPE_BYTES = 1 << 16  # all that a pipe holds; asking for more only allocates more


class Lines(NamedTuple):
    """A parcel of whole lines, from number `first` on."""

    path: str
    data: bytes
    first: int
    size: int  # in the file itself, which may be compressed
    urgent: bool  # The next may be long in coming, as from a pipe that has run dry.
    newline: bytes
    wide: str | None  # The file was recoded from this to UTF-8, to be cut at line ends.
    legacy: str = "utf-8"  # the encoding of the lines that are not UTF-8
    label: str | None = None
    needs_labels: bool = False

    def open(self) -> Batch:
        texts = self._texts()
        labels = [self.label] * len(texts)
        for position, text in enumerate(texts if LABEL_PREFIX.encode() in self.data else ()):
            if prefix := _LABELS.match(text):
                texts[position] = text[prefix.end() :]
                labels[position] = self.label or _label_of(prefix[0])
        originals = cache(self._originals)
        lines = Mapped(lambda position: originals()[position], range(len(texts)))
        batch = DocumentBatch.of(texts, numbered(self.path, self.first, len(texts)), labels, lines)
        if self.needs_labels and None in labels:
            batch = batch.take([position for position, label in enumerate(labels) if label])
            batch.skipped["lines without a label"] = len(texts) - len(batch)
        return batch

    def _originals(self) -> list[bytes]:
        *ended, last = self.data.split(self.newline)
        lines = [line + self.newline for line in ended] + ([last] if last else [])
        return [line.decode().encode(self.wide) for line in lines] if self.wide else lines

    def _texts(self) -> list[str]:
        data = self.data.removesuffix(self.newline)
        if not is_utf8(data):
            # Line by line, so that one bad line in a log does not garble its neighbours.
            lines = data.split(self.newline)
            return [tidy(s.decode() if is_utf8(s) else decode(s, self.legacy)) for s in lines]
        text = data.decode()
        # All that `tidy` does to most lines is to strip them.
        needs_more = "\ufeff" in text or ("\r" in text and re.search(r"\r[^\n]", text))
        return list(map(tidy if needs_more else str.rstrip, text.split(self.newline.decode())))


@lru_cache(maxsize=4096)
def _label_of(prefixes: str) -> str:
    labels = [label.strip() for label in prefixes.split(LABEL_PREFIX)[1:]]
    return set_of(label.rstrip(", \t") for label in labels) if len(labels) > 1 else labels[0]


def line_parcels(source: Input, label: str | None, needs_labels: bool) -> Iterator[Lines]:
    """The lines of a file or a pipe. `label` overrules any label that a line starts with."""
    lacks_labels = needs_labels and label is None
    # Lines that are not UTF-8 share one guess, which is final once the sample is full.
    sample, legacy = b"", "utf-8"
    for block in line_blocks(source):
        lacks_labels = lacks_labels and LABEL_PREFIX.encode() not in block.data
        if len(sample) < SAMPLE_BYTES and not is_utf8(block.data):
            others = filterfalse(is_utf8, block.data.split(block.newline))
            sample += b"".join(line + b"\n" for line in others)
            legacy = encoding_of(sample[:SAMPLE_BYTES], is_whole=False)
        yield from _parts(block._replace(legacy=legacy, label=label, needs_labels=needs_labels))
    if lacks_labels:
        raise InputError(
            f"{source.path}: no line has a label; start each line with one, as in "
            f"{LABEL_PREFIX}spam, or give LABEL=PATH"
        )


def _parts(block: Lines) -> Iterator[Lines]:
    """The block, cut evenly into parts that have no more lines than a parcel may."""
    data, size = block.data, block.size
    is_end = np.frombuffer(data, np.uint8)[:-1] == ord(block.newline)
    starts = np.append(0, np.flatnonzero(is_end) + 1)
    step = ceil(len(starts) / ceil(len(starts) / PARCEL_DOCUMENTS))
    for count, (start, end) in enumerate(pairwise([*starts[::step].tolist(), len(data)])):
        yield block._replace(
            data=data[start:end],
            first=block.first + count * step,
            size=size * end // len(data) - size * start // len(data),
            urgent=block.urgent and end == len(data),
        )


def line_blocks(source: Input) -> Iterator[Lines]:
    """About a parcel's bytes at a time, cut at line ends. Raises InputError for a huge line."""
    block, is_dry = _read_block(source)
    # A log that was truncated under its writer, as logrotate can do, starts with NULs.
    if is_binary(block.lstrip(b"\0") or block):
        raise BinaryError(source.path)
    wide = wide_codec(block)
    decoder = codecs.getincrementaldecoder(wide)("replace") if wide else None
    newline = b"\r" if not source.is_live and b"\n" not in block and b"\r" in block else b"\n"
    first, pending = 1, bytearray()
    while block or pending:
        searched = len(pending)
        pending += decoder.decode(block).encode() if decoder else block
        if len(pending) > MAX_DOCUMENT_BYTES and pending.find(newline, 0, MAX_DOCUMENT_BYTES) < 0:
            raise too_large(f"{source.path}:{first}")
        is_last = len(block) < (1 if source.is_live else PARCEL_BYTES)
        if end := len(pending) if is_last else pending.rfind(newline, searched) + 1:
            data = bytes(pending[:end])
            yield Lines(source.path, data, first, source.progress(end), is_dry, newline, wide)
            first += data.count(newline)
            del pending[:end]
        block, is_dry = (b"", False) if is_last else _read_block(source)


def _read_block(source: Input) -> tuple[bytes, bool]:
    """About a parcel of bytes, or what a pipe has for now, and whether more may be long coming."""
    stream = source.stream
    if not source.is_live:
        return stream.read(PARCEL_BYTES), False
    block = bytearray(stream.read1(_PIPE_BYTES))
    deadline = time.monotonic() + _FILL_SECONDS
    while block and select.select([stream], [], [], _PAUSE_SECONDS)[0]:
        if time.monotonic() > deadline:
            break
        if len(block) >= PARCEL_BYTES or not (more := stream.read1(_PIPE_BYTES)):
            return bytes(block), False
        block += more
    # Even a full block is urgent here, or its lines would wait for the next write.
    return bytes(block), True
