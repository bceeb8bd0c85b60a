"""Wait for standard input before taking the model's lock, so that a stall holds up no writer."""

from __future__ import annotations

import io
import sys
from collections.abc import Sequence
from typing import IO

from nbcli.cli.inputs import invite_typing
from nbcli.readers.limits import MAX_DOCUMENT_BYTES
from nbcli.readers.reader import split_source
from nbcli.readers.streams import STDIN


def take_in_stdin(sources: Sequence[str], one_document: bool) -> None:
    """If the sources have a pipe or a terminal as standard input, put all of it in its place."""
    is_wanted = not sources or any(split_source(source)[1] == STDIN for source in sources)
    if is_wanted and sys.stdin and not sys.stdin.seekable():
        invite_typing(sources)
        pipe = sys.stdin.buffer
        whole = io.BytesIO(pipe.read(MAX_DOCUMENT_BYTES + 1)) if one_document else _spooled(pipe)
        sys.stdin = io.TextIOWrapper(io.BufferedReader(whole))


def _spooled(pipe: IO[bytes]) -> IO[bytes]:
    """Lines or an mbox may be any size, so they go to disk."""
    from shutil import copyfileobj
    from tempfile import TemporaryFile

    file = TemporaryFile()  # noqa: SIM115
    copyfileobj(pipe, file)
    file.seek(0)
    return file
