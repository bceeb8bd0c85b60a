"""The sources of a command line, as a stream of parcels."""

from __future__ import annotations

import io
import os
import re
from collections.abc import Generator, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain, groupby, islice
from typing import NamedTuple, Self, cast

from nbcli.documents import MAX_DOCUMENT_BYTES, PARCEL_BYTES, Parcel, Schema
from nbcli.errors import InputError
from nbcli.readers import folders, maildir
from nbcli.readers.batches import (
    BINARY_FILES,
    IN_FOLDER,
    IN_MAILDIR,
    NAMED,
    DocumentBatch,
    File,
    MessagesParcel,
    file_parcels,
    in_groups,
    numbered,
)
from nbcli.readers.imap import Login, folder_parcels, is_url
from nbcli.readers.mail.mbox import SEPARATOR_BYTES, envelope_length, split_messages
from nbcli.readers.sniffing import BinaryError, converter_for, is_binary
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
    """What a command or a call says about how to read its sources."""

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
        self._drained: dict[str, io.BufferedReader] = {}

    def using(
        self,
        schema: Schema | None,
        needs_labels: bool = False,
        label_fallbacks: tuple[str, ...] | None = None,
    ) -> Self:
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
        paths = [path for _, path in self._sources]
        sizes = [folders.estimate_size(p) if _is_folder(p) else regular_size(p) for p in paths]
        return None if None in sizes else sum(filter(None, sizes))

    def parcels(self) -> Iterator[Parcel]:
        """Raises InputError for a table that is unfit, and for labels that are wanted in vain."""
        entries = chain.from_iterable(self._entries(*source) for source in self._sources)
        for is_small, group in groupby(entries, self._is_small):
            if is_small:
                yield from file_parcels(cast("Iterator[File]", group))
            else:
                for entry in group:
                    yield from self._streamed(entry) if isinstance(entry, File) else [entry]

    def _entries(self, label: str | None, path: str) -> Iterator[File | DocumentBatch]:
        """The files of a source, and batches for what listing them has shown."""
        lacks_label = label is None and self._options.labelled
        if is_url(path):
            if lacks_label:
                raise InputError("give each folder's class, as in spam=imaps://USER@HOST/Junk")
            yield File(path, label, NAMED, None)
        elif not _is_folder(path):
            is_there = path == STDIN or os.path.exists(path)
            if lacks_label and is_there and not self._has_labels(path):
                way_out = f"{_LAYOUT}, or if it is a table, --label"
                raise InputError(f"{path}: no label for it; {way_out}")
            yield File.at(path, label, NAMED)
        elif lacks_label:
            yield from self._corpus(path)
        elif (yield from self._folder(path, label)):
            self.notes.append(f"{path} holds no documents.")

    def _corpus(self, path: str) -> Iterator[File | DocumentBatch]:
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
        names_a_table = any(table_suffix(source) for _, source in self._sources)
        if classes and self._options.columns.label and not names_a_table:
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
        if listing.problems or listing.skipped or loose:
            yield DocumentBatch(listing.problems, [*listing.skipped, *loose])
        yield from (File.at(entry.path, None, IN_FOLDER) for entry in own)
        for entry in classes:
            if (yield from self._folder(entry.path, entry.name, parent=path)):
                raise InputError(
                    f"{entry.path}: an empty class; each subfolder of {path} is a class, "
                    "so put text or mail in it, or remove it"
                )

    def _folder(
        self, path: str, label: str | None, parent: str | None = None
    ) -> Generator[File | DocumentBatch, None, bool]:
        """Everything below a folder. Returns whether it is empty, but for files without text."""
        is_empty = True
        for listing in folders.walk(path, parent):
            if listing.problems or listing.skipped:
                yield DocumentBatch(listing.problems, listing.skipped)
                is_empty = is_empty and not listing.problems
            for entry in listing.files:
                file = File.at(entry.path, label, IN_MAILDIR if listing.is_maildir else IN_FOLDER)
                is_empty = is_empty and _may_lack_text(file.path)
                if is_empty and not self._has_labels(file.path):
                    # Only reading it tells, so it is read here and not again.
                    yield (batch := next(file_parcels([file])).open())
                    is_empty = not (len(batch) or batch.problems)
                else:
                    yield file
        return is_empty

    def _is_small(self, file: File | DocumentBatch) -> bool:
        """Whether it can share a parcel. Lines, a table, a pipe or a large mbox may fill many."""
        if not isinstance(file, File) or file.size is None or file.path == STDIN:
            return False
        if self._options.lines or self._has_only_tables:
            return False
        suffixes = (*TABLE_FORMATS, *COMPRESSED_SUFFIXES)
        if file.size <= PARCEL_BYTES and not file.path.lower().endswith(suffixes):
            return True
        is_long = table_suffix(file.path) or envelope_length(_start_of(file.path))
        return file.origin == IN_MAILDIR or not is_long

    def _streamed(self, file: File) -> Iterator[Parcel]:
        path, label, origin, _ = file
        if is_url(path):
            yield from folder_parcels(path, label, self._options.login)
            return
        try:
            with Input(path, self._drained.pop(path, None)) as source:
                if path == STDIN and self._options.needs_input and not source.stream.peek().strip():
                    raise InputError("standard input is empty; pipe in a message, or name a file")
                if self._options.lines:
                    from nbcli.readers.lines import line_parcels

                    yield from line_parcels(source, label, self._options.labelled)
                elif self._has_labels(path) or self._is_piped_rows(source):
                    yield from self._table(source, label)
                else:
                    yield from _message_parcels(source, label)
        except (OSError, InputError) as error:
            # One file that does not fit must not keep the others from their verdicts.
            is_needed = origin == NAMED and (self._options.labelled or len(self._sources) == 1)
            if is_needed and isinstance(error, InputError):
                raise
            if isinstance(error, BinaryError) and origin != NAMED:
                yield DocumentBatch(skipped=[BINARY_FILES])
            else:
                yield DocumentBatch([problem(path, error)])

    def _table(self, source: Input, label: str | None) -> Iterator[Parcel]:
        from nbcli.readers.tables import open_table

        table = open_table(source, self._options, self.schema or self._options.schema, label)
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


def _start_of(path: str) -> bytes:
    """The first bytes of a file, decompressed; none if it cannot be read."""
    with suppress(OSError), Input(path) as source:
        return source.stream.peek()
    return b""


def _may_lack_text(path: str) -> bool:
    """Whether a file is binary, or is paperwork, which may be a scan."""
    start = _start_of(path)
    return not table_suffix(path) and (is_binary(start) or bool(converter_for(start, path)))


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
        sources = numbered(source.path, first, len(group)) if head[1:] else [source.path]
        yield MessagesParcel(group, sources, label, source.progress(size))
        first += len(group)
