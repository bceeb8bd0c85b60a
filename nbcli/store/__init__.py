"""The model file: load it, lock it, and save it without losing anything."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from nbcli.errors import ModelError
from nbcli.methods.data import ModelData
from nbcli.store.layout import ModelFile
from nbcli.store.members import deserialise, serialise

_WAYS_OUT = "add to it with --update, save elsewhere with -m, or replace it with --force"


def load(path: str) -> ModelData:
    """Open a model. Its large parts are read when they are first needed."""
    try:
        return deserialise(ModelFile(path))
    except FileNotFoundError as error:
        raise ModelError(
            f"{path}: no such model; make one with nb train, or name another with -m"
        ) from error
    except OSError as error:
        raise ModelError(f"{path}: cannot read the model: {error.strerror}") from error


def to_bytes(data: ModelData) -> bytes:
    """The content of the model's file."""
    return b"".join(serialise(data))


def from_bytes(content: bytes) -> ModelData:
    """The reverse of `to_bytes`."""
    return deserialise(ModelFile("the pickled model", content))


def stamp(path: str) -> tuple[int, ...] | None:
    """Something that changes whenever the file does; None if there is none."""
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_dev, status.st_ino, status.st_mtime_ns, status.st_size


def is_vacant(path: str) -> bool:
    """Nothing is there, or an empty file such as mktemp makes."""
    return not os.path.exists(path) or (os.path.isfile(path) and not os.path.getsize(path))


@contextmanager
def locked(path: str) -> Iterator[None]:
    """Hold the model's lock. Only writers wait for it."""
    from nbcli.store import files

    with ExitStack() as stack:
        with _reporting(path):
            stack.enter_context(files.locked(path))
        yield


def save(path: str, data: ModelData) -> None:
    """Replace the file, inside `locked(path)`."""
    from nbcli.store.files import replace

    if os.path.exists(path) and not os.path.isfile(path):
        raise ModelError(f"{path}: not a regular file; name a file for the model with -m")
    pieces = serialise(data)
    with _reporting(path):
        replace(path, pieces)


def check_replaceable(path: str, new: ModelData | None) -> None:
    """Refuse unless saving would lose nothing of worth. Without `new`, check what can be."""
    if is_vacant(path):
        return
    try:
        old = load(path)
        known = old.counts.ledger.table.keys()
    except ModelError as error:
        cause = str(error).partition(";")[0]
        raise ModelError(
            f"{cause}, so it stays as it is and --update cannot add to it; "
            "save elsewhere with -m, or replace it with --force"
        ) from error
    kept = len(known) if new is None else int(new.counts.ledger.knows(known).sum())
    if new and new.updated and kept == len(known):
        return
    if old.updated:
        raise ModelError(f"{path}: holds documents from learn, --update or merge; {_WAYS_OUT}")
    if 2 * kept < len(known):
        raise ModelError(
            f"{path}: {len(known) - kept:,} of its {len(known):,} documents are not among "
            f"the new ones; {_WAYS_OUT}"
        )


@contextmanager
def _reporting(path: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise ModelError(
            f"{path}: cannot save the model: {error.strerror}; "
            "nothing was changed, so mend that or name another place with -m"
        ) from error
