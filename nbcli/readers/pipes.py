"""Reading a pipe to its end ahead of time, so that a stall comes before any lock is taken."""

from __future__ import annotations

import io
import os
import stat
from contextlib import nullcontext

from nbcli.readers.limits import MAX_DOCUMENT_BYTES
from nbcli.readers.streams import STDIN, open_raw


def may_stall(path: str) -> bool:
    """False for a source that cannot be read, which is reported when its turn comes."""
    try:
        if path == STDIN:
            return not stat.S_ISREG(os.stat(0).st_mode)
        return stat.S_ISFIFO(os.stat(path).st_mode) and os.access(path, os.R_OK)
    except OSError:
        return False


def drained(path: str, is_one_document: bool) -> io.BufferedReader:
    """Lines, a table or an mbox may be any size, so they go to disk."""
    pipe = open_raw(path)
    with nullcontext() if path == STDIN else pipe:
        if is_one_document:
            return io.BufferedReader(io.BytesIO(pipe.read(MAX_DOCUMENT_BYTES + 1)))
        from shutil import copyfileobj
        from tempfile import TemporaryFile

        with TemporaryFile() as file:
            copyfileobj(pipe, file)
            file.seek(0)
            return open(os.dup(file.fileno()), "rb")
