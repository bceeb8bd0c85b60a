"""How sources are to be read."""

from __future__ import annotations

from typing import NamedTuple

from nbcli.documents import Schema


class ReadOptions(NamedTuple):
    # Labels are wanted: from class folders, LABEL=PATH, `__label__x` or a table's label column.
    labelled: bool = False
    # Each line is a document.
    lines: bool = False
    # Standard input is one message, never an mbox.
    one_message: bool = False
    # One label for every document.
    label: str | None = None
    # The table columns that a model remembers.
    schema: Schema | None = None
    # The table columns that the user named.
    columns: Schema = Schema()
    # The table columns that the user left out.
    ignore: tuple[str, ...] = ()
