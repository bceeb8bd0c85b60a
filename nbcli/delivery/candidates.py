"""The files of a folder that hold one document each, in parcels."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from os import DirEntry

from nbcli.documents import PARCEL_BYTES, Batch
from nbcli.readers.batches import IN_FOLDER, IN_MAILDIR, FilesParcel
from nbcli.readers.folders import file_size

SEVERAL = "files of several documents"


def parcels_of(entries: Sequence[DirEntry[str]], is_maildir: bool) -> Iterator[FilesParcel]:
    files: list[tuple[str, str | None, int]] = []
    size = 0
    for entry in entries:
        files.append((entry.path, None, IN_MAILDIR if is_maildir else IN_FOLDER))
        size += file_size(entry)
        if size >= PARCEL_BYTES or entry is entries[-1]:
            yield FilesParcel(files, size)
            files, size = [], 0


def whole_files(parcel: FilesParcel, batch: Batch) -> list[int]:
    """The positions of the documents that are a file each. The batch notes the others."""
    paths, uses = {path for path, *_ in parcel.files}, Counter(batch.sources)
    mboxes = {source.rpartition(":")[0] for source in uses if source not in paths}
    batch.skipped.update([SEVERAL] * len(mboxes))
    return [at for at, source in enumerate(batch.sources) if source in paths and uses[source] == 1]
