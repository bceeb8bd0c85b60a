"""A stream of bytes as lists of whole lines."""

from __future__ import annotations

import io
from collections.abc import Iterator
from typing import BinaryIO

import webencodings

from nbcli.documents import PARCEL_BYTES
from nbcli.readers.decoding import SAMPLE_BYTES, encoding_of, is_ascii
from nbcli.readers.limits import MAX_DOCUMENT_BYTES, too_large


def line_chunks(source: str, stream: BinaryIO) -> Iterator[list[str]]:
    """The lines, less their line ends, about a parcel's worth at a time."""
    newlines = io.IncrementalNewlineDecoder(None, translate=True)
    unfinished = ""
    for text in _decoded(stream):
        lines = newlines.decode(text).split("\n")
        lines[0] = unfinished + lines[0]
        if len(lines[0]) > MAX_DOCUMENT_BYTES:
            raise too_large(f"{source}: a row")
        unfinished = lines.pop()
        if lines:
            yield lines
    if unfinished:
        yield [unfinished]


def _decoded(stream: BinaryIO) -> Iterator[str]:
    # ASCII says nothing of what follows it, so the encoding is settled by the first other chunk.
    decoder = None
    while data := stream.read(PARCEL_BYTES):
        if decoder is None and is_ascii(data):
            yield data.decode("ascii")
            continue
        if decoder is None:
            more = stream.read(SAMPLE_BYTES)  # the telling bytes may be the last few
            data += more
            encoding = encoding_of(data, is_whole=len(more) < SAMPLE_BYTES)
            decoder = webencodings.IncrementalDecoder(encoding)
        yield decoder.decode(data)
    if decoder:
        yield decoder.decode(b"", final=True)
