"""The sources of a command line, as a stream of parcels."""

from __future__ import annotations

import io
import os
import re
from collections.abc import Generator, Iterator, Sequence
from functools import partial
from itertools import chain, islice
from typing import NamedTuple

from nbcli.documents import MAX_DOCUMENT_BYTES, PARCEL_BYTES, Parcel, Schema
from nbcli.errors import InputError
from nbcli.readers import folders, maildir
from nbcli.readers.batches import (
    BINARY_FILES,
    IN_FOLDER,
    IN_MAILDIR,
    NAMED,
    DocumentBatch,
    FilesParcel,
    MessagesParcel,
    NumberedSources,
    in_groups,
)
from nbcli.readers.imap import Login, folder_parcels, is_url
from nbcli.readers.mail.mbox import SEPARATOR_BYTES, envelope_length, split_messages
from nbcli.readers.sniffing import BinaryError, converter_for, is_binary, table_suffix_of
from nbcli.readers.streams import (
    COMPRESSED_SUFFIXES,
    STDIN,
    TABLE_FORMATS,
    Input,
    drained,
    may_stall,
    problem,
    regular_size,
    table_suffix,
)


class ReadOptions(NamedTuple):
    # Labels are wanted: from class folders, LABEL=PATH, `__label__x` or a table's label column.
    labelled: bool = False
    # Each line is a document.
    lines: bool = False
    # Standard input may not be empty.
    needs_input: bool = False
    # One label for every document.
    label: str | None = None
    # The table columns that a model remembers.
    schema: Schema | None = None
    # The table columns that the user named.
    columns: Schema = Schema()
    # The table columns that the user left out.
    ignore: tuple[str, ...] = ()
    login: Login = Login()
    # Where labels may be, in a table without the model's label column. None leaves it open.
    label_fallbacks: tuple[str, ...] | None = None


_PARCEL_FILES = 1500
_SPLIT_NAMES = frozenset(("train", "test", "dev", "val", "valid", "validation"))
_LAYOUT = "give a folder with a subfolder for each class (corpus/spam/, corpus/ham/), or LABEL=PATH"


class Reader:
    """Reads sources in order. A file that cannot be read becomes a problem of some batch."""

    def __init__(self, sources: Sequence[str], options: ReadOptions) -> None:
        self.notes: list[str] = []
        self.schema: Schema | None = None
        self._options = options
        self._sources = [
            (options.label or label, path) for label, path in map(split_source, sources)
        ]
        # Columns were named, so if no source can be a table by its suffix, they all are tables.
        self._has_only_tables = any(options.columns) and not any(
            table_suffix(path) or _is_folder(path) for _, path in self._sources
        )
        self._names_a_table = any(table_suffix(path) for _, path in self._sources)
        self._drained: dict[str, io.BufferedReader] = {}
        # Files that wait to fill a parcel.
        self._files: list[tuple[str, str | None, int]] = []
        self._files_size = 0

    def using(
        self,
        schema: Schema | None,
        needs_labels: bool = False,
        label_fallbacks: tuple[str, ...] | None = None,
    ) -> Reader:
        """Read tables by the columns of the model that will take them."""
        lacks_labels = needs_labels and not all(label for label, _ in self._sources)
        labelled = self._options.labelled or lacks_labels
        self._options = self._options._replace(
            schema=schema, labelled=labelled, label_fallbacks=label_fallbacks
        )
        return self

    def drain_pipes(self) -> None:
        """Wait now for all that standard input and named pipes have to give."""
        for path in dict.fromkeys(path for _, path in self._sources):
            if may_stall(path):
                self._drained[path] = drained(path, self._has_labels(path))

    def size(self) -> int | None:
        """About how many bytes there are to read, or None if a pipe is among the sources."""
        total = 0
        for _, path in self._sources:
            size = folders.estimate_size(path) if _is_folder(path) else regular_size(path)
            if size is None:
                return None
            total += size
        return total

    def parcels(self) -> Iterator[Parcel]:
        """Raises InputError for a table that is unfit, and for labels that are wanted in vain."""
        self._files, self._files_size = [], 0
        for label, path in self._sources:
            if is_url(path):
                if label is None and self._options.labelled:
                    raise InputError("give each folder's class, as in spam=imaps://USER@HOST/Junk")
                yield from self._flush()
                yield from folder_parcels(path, label, self._options.login)
            elif not _is_folder(path):
                yield from self._named_file(path, label)
            elif label is None and self._options.labelled:
                yield from self._corpus(path)
            else:
                is_empty = yield from self._folder(path, label)
                if is_empty:
                    self.notes.append(f"{path} holds no documents.")
        yield from self._flush()

    def _named_file(self, path: str, label: str | None) -> Iterator[Parcel]:
        is_there = path == STDIN or os.path.exists(path)
        if label is None and self._options.labelled and is_there and not self._has_labels(path):
            raise InputError(f"{path}: no label for it; {_LAYOUT}, or if it is a table, --label")
        yield from self._file(path, label, NAMED, regular_size(path))

    def _corpus(self, path: str) -> Iterator[Parcel]:
        """A Maildir, a folder whose subfolders are classes, or one whose files have labels."""
        if maildir.is_maildir(inbox := os.path.realpath(path)):
            for box, name in maildir.folders_of(inbox).items():
                if label := maildir.HAM if box == inbox else maildir.role_of(name).label:
                    yield from self._folder(box, label)
            return
        listing = folders.list_folder(path)
        classes = listing.folders
        own = [] if classes else [entry for entry in listing.files if self._has_labels(entry.name)]
        if not (classes or own or listing.problems):
            raise InputError(f"{path}: no class folders in it; {_LAYOUT}")
        if classes and self._options.columns.label and not self._names_a_table:
            raise InputError(
                f"{path}: its subfolders are the classes, and --label names a table's column; "
                "leave it out, or give LABEL=PATH for one class"
            )
        if len(_SPLIT_NAMES.intersection(entry.name.lower() for entry in classes)) > 1:
            self.notes.append(
                f"The classes of {path} are {', '.join(entry.name for entry in classes)}, which "
                "look like parts of a data set; give the folder with a subfolder for each class."
            )
        loose = ["files outside the class folders"] * (len(listing.files) - len(own))
        yield from self._listed(
            listing._replace(files=own, skipped=[*listing.skipped, *loose]), None
        )
        for entry in classes:
            is_empty = yield from self._folder(entry.path, entry.name, parent=path)
            if is_empty:
                raise InputError(
                    f"{entry.path}: an empty class; each subfolder of {path} is a class, "
                    "so put text or mail in it, or remove it"
                )

    def _folder(
        self, path: str, label: str | None, parent: str | None = None
    ) -> Generator[Parcel, None, bool]:
        """Everything below a folder. Returns whether that is nothing but binary files."""
        is_empty = True
        for listing in folders.walk(path, parent):
            is_empty = yield from self._listed(listing, label, is_empty and not listing.problems)
        return is_empty

    def _listed(
        self, listing: folders.FolderListing, label: str | None, is_empty: bool = False
    ) -> Generator[Parcel, None, bool]:
        """Returns whether a folder that was empty so far still is."""
        if listing.problems or listing.skipped:
            yield DocumentBatch(listing.problems, listing.skipped)
        origin = IN_MAILDIR if listing.is_maildir else IN_FOLDER
        for entry in listing.files:
            path, size = entry.path, regular_size(entry.path)
            is_empty = is_empty and _may_lack_text(path)
            if is_empty and not self._has_labels(path):
                # Only reading it tells, so it is read here and not again.
                yield from self._flush()
                yield (batch := FilesParcel([(path, label, origin)], size or 0).read())
                is_empty = not (len(batch) or batch.problems)
            else:
                yield from self._file(path, label, origin, size)
        return is_empty

    def _file(
        self, path: str, label: str | None, origin: int, size: int | None
    ) -> Iterator[Parcel]:
        """Leave a file to a worker, unless it may fill parcels of its own. A pipe has no size."""
        has_parts = self._options.lines or self._has_only_tables
        if size is None or path == STDIN or has_parts or _is_long(path, origin, size):
            yield from self._streamed(path, label, origin)
        else:
            self._files.append((path, label, origin))
            self._files_size += size
            if self._files_size >= PARCEL_BYTES or len(self._files) >= _PARCEL_FILES:
                yield from self._flush()

    def _flush(self) -> Iterator[Parcel]:
        if self._files:
            parcel = FilesParcel(self._files, self._files_size)
            self._files, self._files_size = [], 0
            yield parcel

    def _streamed(self, path: str, label: str | None, origin: int) -> Iterator[Parcel]:
        yield from self._flush()
        try:
            with Input(path, self._drained.pop(path, None)) as source:
                if path == STDIN and self._options.needs_input and not source.stream.peek().strip():
                    raise InputError("standard input is empty; pipe in a message, or name a file")
                if self._options.lines:
                    yield from self._lines(source, label, origin)
                elif table_suffix(path) or self._has_only_tables or self._is_piped_rows(source):
                    yield from self._table(source, label)
                else:
                    yield from _message_parcels(source, label)
        except OSError as error:
            yield DocumentBatch([problem(path, error)])
        except InputError as error:
            # One file that does not fit must not keep the others from their verdicts.
            if origin == NAMED and (self._options.labelled or len(self._sources) == 1):
                raise
            yield DocumentBatch([str(error)])

    def _lines(self, source: Input, label: str | None, origin: int) -> Iterator[Parcel]:
        from nbcli.readers.lines import LABEL_PREFIX, line_parcels

        is_unlabelled = self._options.labelled and label is None
        try:
            for parcel in line_parcels(source, label, self._options.labelled):
                is_unlabelled = is_unlabelled and not parcel.has_prefixes()
                yield parcel
        except InputError as error:
            is_skipped = isinstance(error, BinaryError) and origin != NAMED
            yield (
                DocumentBatch(skipped=[BINARY_FILES]) if is_skipped else DocumentBatch([str(error)])
            )
        else:
            if is_unlabelled:
                raise InputError(
                    f"{source.path}: no line has a label; start each line with one, as in "
                    f"{LABEL_PREFIX}spam, or give LABEL=PATH"
                )

    def _table(self, source: Input, label: str | None) -> Iterator[Parcel]:
        from nbcli.readers.tables import open_table

        suffix = table_suffix(source.path)
        if suffix is None or suffix == ".xls":  # Many programs call their tab-delimited text so.
            suffix = table_suffix_of(source.stream.peek(), source.path)
        schema = self.schema or self._options.schema
        table = open_table(source.path, source.stream, suffix, self._options, schema, label)
        self.schema = self.schema or table.schema
        yield from table.parcels()
        self.notes.extend(note for note in table.notes if note not in self.notes)

    def _is_piped_rows(self, source: Input) -> bool:
        """Whether a pipe starts with a JSON object that has the model's first column."""
        columns = (self._options.schema or Schema()).feature_columns
        if not columns or not (source.is_live or source.path == STDIN):
            return False
        key = re.escape(columns[0].partition(".")[0].encode())
        return bool(re.match(rb'(?i)\s*\{[^\n]*"%s"\s*:' % key, source.stream.peek()))

    def _has_labels(self, path: str) -> bool:
        return self._options.lines or self._has_only_tables or bool(table_suffix(path))


def split_source(source: str) -> tuple[str | None, str]:
    """The label, if any, and the path of a source. An existing path wins over LABEL=PATH."""
    whole = source if os.path.lexists(source) else os.path.expanduser(source)
    label, _, path = source.partition("=")
    if not (label and path) or os.path.lexists(whole):
        return None, whole
    path = os.path.expanduser(path)
    # A missing file such as out/a=b.txt is better reported under its whole name.
    return (None, whole) if os.sep in label and not os.path.lexists(path) else (label, path)


def _is_folder(path: str) -> bool:
    return path != STDIN and os.path.isdir(path)


def _may_lack_text(path: str) -> bool:
    """Whether a file is binary, or is paperwork, which may be a scan."""
    try:
        with Input(path) as source:
            start = source.stream.peek()
    except OSError:
        return False
    return not table_suffix(path) and (is_binary(start) or bool(converter_for(start, path)))


def _is_long(path: str, origin: int, size: int) -> bool:
    """Whether a file is a table, or an mbox that may be too large for one parcel."""
    if origin == IN_MAILDIR or not (
        size > PARCEL_BYTES or path.lower().endswith((*TABLE_FORMATS, *COMPRESSED_SUFFIXES))
    ):
        return False
    if table_suffix(path):
        return True
    try:
        with Input(path) as source:
            return envelope_length(source.stream.read(SEPARATOR_BYTES)) > 0
    except OSError:
        return False


def _message_parcels(source: Input, label: str | None) -> Iterator[MessagesParcel]:
    """The messages of an mbox, or else the one document that the source is."""
    start = source.stream.read(SEPARATOR_BYTES)
    if envelope_length(start):
        blocks = iter(partial(source.stream.read, PARCEL_BYTES), b"")
        messages = split_messages(chain([start], blocks))
    else:
        messages = iter([start + source.stream.read(MAX_DOCUMENT_BYTES)])
    first, head = 1, list(islice(messages, 2))
    for group, size in in_groups(chain(head, messages), len):
        numbered = NumberedSources(source.path, first, range(len(group)))
        sources = numbered if len(head) > 1 else [source.path]
        yield MessagesParcel(group, sources, label, source.progress(size))
        first += len(group)
