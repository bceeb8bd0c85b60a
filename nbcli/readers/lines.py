"""A document a line, read a block at a time."""

from __future__ import annotations

import codecs
import re
import select
import time
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import repeat
from typing import NamedTuple, Self

from nbcli.documents import (
    MAX_DOCUMENT_BYTES,
    PARCEL_BYTES,
    PARCEL_DOCUMENTS,
    Batch,
    Content,
    too_large,
)
from nbcli.documents.labels import set_of
from nbcli.readers.batches import NumberedSources
from nbcli.readers.sniffing import BinaryError, is_binary
from nbcli.readers.streams import Input
from nbcli.readers.text import (
    SAMPLE_BYTES,
    decode,
    encoding_of,
    is_utf8,
    text_digest,
    tidy,
    wide_codec,
)

LABEL_PREFIX = "__label__"
_LABELS = re.compile(rf"\s*{LABEL_PREFIX}\S+\s*(?:,?\s*{LABEL_PREFIX}\S+\s*)*")
# A pipe has run dry when its writer pauses this long, or fails to fill a parcel in this long.
_PAUSE_SECONDS = 0.02
_FILL_SECONDS = 0.25
_PIPE_BYTES = 1 << 16  # all that a pipe holds; asking for more only allocates more


class LineFormat(NamedTuple):
    """How a file's lines are written."""

    newline: bytes = b"\n"
    # The encoding of the lines that are not UTF-8.
    legacy: str = "utf-8"
    # Set if the file was recoded from this to UTF-8, so that it could be cut at line ends.
    wide: str | None = None


class LinesParcel(NamedTuple):
    """Whole lines, from number `first` on. Those that are `urgent` must not wait for more."""

    data: bytes
    layout: LineFormat
    path: str
    first: int
    label: str | None
    needs_labels: bool
    size: int
    urgent: bool

    def open(self) -> Batch:
        texts, has_prefixes = self._texts(), self.has_prefixes()
        labels = [self.label] * len(texts)
        if has_prefixes:
            for position, text in enumerate(texts):
                if prefix := _LABELS.match(text):
                    texts[position] = text[prefix.end() :]
                    labels[position] = self.label or _label_of(prefix[0])
        batch = LinesBatch(self, range(len(texts)), texts, labels)
        if self.needs_labels and None in labels:
            batch = batch.take([position for position, label in enumerate(labels) if label])
            batch.skipped["lines without a label"] = len(texts) - len(batch)
        return batch

    def has_prefixes(self) -> bool:
        """Whether any line may start with a label, as fastText writes it."""
        return LABEL_PREFIX.encode() in self.data

    def raw_lines(self) -> list[bytes]:
        newline, _, wide = self.layout
        *ended, last = self.data.split(newline)
        lines = [line + newline for line in ended] + ([last] if last else [])
        return [line.decode().encode(wide) for line in lines] if wide else lines

    def _texts(self) -> list[str]:
        newline, legacy, _ = self.layout
        data = self.data.removesuffix(newline)
        if not is_utf8(data):
            # Line by line, so that one bad line in a log does not garble its neighbours.
            return [
                tidy(line.decode() if is_utf8(line) else decode(line, legacy))
                for line in data.split(newline)
            ]
        text = data.decode()
        # All that `tidy` does to most lines is to strip them.
        needs_more = "\ufeff" in text or ("\r" in text and re.search(r"\r[^\n]", text))
        return list(map(tidy if needs_more else str.rstrip, text.split(newline.decode())))


class LinesBatch(Batch):
    def __init__(
        self,
        parcel: LinesParcel,
        offsets: Sequence[int],
        texts: Sequence[str],
        labels: Sequence[str | None],
    ) -> None:
        super().__init__(NumberedSources(parcel.path, parcel.first, offsets), labels)
        self._parcel = parcel
        self._offsets = offsets
        self._texts = texts

    def contents(self) -> list[Content]:
        # Content(text) runs Python code for each line, and takes twice as long.
        return list(map(tuple.__new__, repeat(Content), zip(self._texts, repeat(()))))

    def digests(self) -> list[int]:
        return list(map(text_digest, self._texts))

    def take(self, positions: Sequence[int]) -> Self:
        return type(self)(
            self._parcel,
            [self._offsets[position] for position in positions],
            [self._texts[position] for position in positions],
            [self.labels[position] for position in positions],
        )

    def lines(self) -> list[bytes]:
        lines = self._parcel.raw_lines()
        return [lines[offset] for offset in self._offsets]


@lru_cache(maxsize=4096)
def _label_of(prefixes: str) -> str:
    labels = [label.strip() for label in prefixes.split(LABEL_PREFIX)[1:]]
    return set_of(label.rstrip(", \t") for label in labels) if len(labels) > 1 else labels[0]


def line_parcels(source: Input, label: str | None, needs_labels: bool) -> Iterator[LinesParcel]:
    """The lines of a file or a pipe. `label` overrules any label that a line starts with."""
    number = 1
    # Lines that are not UTF-8 share one guess, which is final once the sample is full.
    sample, legacy = b"", "utf-8"
    for layout, data, is_dry in _whole_lines(source):
        if len(sample) < SAMPLE_BYTES and not is_utf8(data):
            lines = data.split(layout.newline)
            sample += b"".join(line + b"\n" for line in lines if not is_utf8(line))
            legacy = encoding_of(sample[:SAMPLE_BYTES], is_whole=False)
        layout = layout._replace(legacy=legacy)
        if len(data) > MAX_DOCUMENT_BYTES and data.find(layout.newline, 0, MAX_DOCUMENT_BYTES) < 0:
            raise too_large(f"{source.path}:{number}")
        size = source.progress(len(data))
        start = 0
        while start < len(data):
            end, count = _parcel_end(data, start, layout.newline)
            share = size * end // len(data) - size * start // len(data)
            urgent = is_dry and end == len(data)
            yield LinesParcel(
                data[start:end], layout, source.path, number, label, needs_labels, share, urgent
            )
            start, number = end, number + count


def _parcel_end(data: bytes, start: int, newline: bytes) -> tuple[int, int]:
    """Where the parcel that begins at `start` ends, and how many line ends it has."""
    end = len(data)
    while (count := data.count(newline, start, end)) >= PARCEL_DOCUMENTS:
        guess = start + (end - start) // (count // PARCEL_DOCUMENTS + 1)
        end = (data.rfind(newline, start, guess) + 1) or data.index(newline, start) + 1
    return end, count


def _whole_lines(source: Input) -> Iterator[tuple[LineFormat, bytes, bool]]:
    """Blocks that end at a line end, at the end of input, or in a line that is past the limit."""
    block, is_dry = _read_block(source)
    wide = wide_codec(block)
    # A log that was truncated under its writer, as logrotate can do, starts with NULs.
    if is_binary(block.lstrip(b"\0") or block):
        raise BinaryError(source.path)
    decoder = codecs.getincrementaldecoder(wide)("replace") if wide else None
    is_old_mac = not source.is_live and b"\n" not in block and b"\r" in block
    layout = LineFormat(b"\r" if is_old_mac else b"\n", wide=wide)
    pending = bytearray()
    while block and len(pending) <= MAX_DOCUMENT_BYTES:
        searched = len(pending)
        pending += decoder.decode(block).encode() if decoder else block
        is_last = not source.is_live and len(block) < PARCEL_BYTES
        if not is_last and (end := pending.rfind(layout.newline, searched) + 1):
            yield layout, bytes(pending[:end]), is_dry
            del pending[:end]
        block, is_dry = _read_block(source)
    if pending:
        yield layout, bytes(pending), False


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
        if len(block) >= PARCEL_BYTES:
            return bytes(block), False
        if not (more := stream.read1(_PIPE_BYTES)):
            return bytes(block), False
        block += more
    # Even a full block is urgent here, or its lines would wait for the next write.
    return bytes(block), True
