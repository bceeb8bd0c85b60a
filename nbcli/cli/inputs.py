"""A command's documents, and the report on reading them."""

from __future__ import annotations

import sys
from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING, Self

import click

from nbcli.cli import ERROR, complain
from nbcli.documents import UNSEEN_NAMED, Receipt, Schema, strictly
from nbcli.errors import InputError, MinorProblem
from nbcli.render import plural
from nbcli.render.screen import QUIET, Bar, Line, Styled, stderr

if TYPE_CHECKING:
    from nbcli.cli.options import Inputs
    from nbcli.readers import Reader
    from nbcli.readers.given import GivenDocuments


def is_typed(sources: Sequence[str]) -> bool:
    """Whether the document would come from the keyboard."""
    return not sources and sys.stdin is not None and sys.stdin.isatty()


def or_stdin(sources: Sequence[str]) -> Sequence[str]:
    """The sources, or else standard input."""
    if is_typed(sources):
        stderr().show([[Styled("Type the text, then Ctrl-D on a new line.", QUIET)]])
    return sources or ["-"]


def asked_about(inputs: Inputs, cells: Sequence[str], schema: Schema) -> Reader | GivenDocuments:
    """The row of `--set`, or else the sources."""
    from nbcli.readers import Reader
    from nbcli.readers.given import GivenDocuments

    if not cells:
        return Reader(or_stdin(inputs.sources), inputs.reading).using(schema)
    if inputs.sources or inputs.reading.lines:
        raise click.UsageError("Give either --set or sources, not both.")
    names, row = {name.casefold(): name for name in schema.feature_columns}, {}
    for setting in cells:
        name, is_set, value = setting.partition("=")
        if not is_set or name.strip().casefold() not in names:
            listed = ", ".join(names.values()) or "none, since it was not trained on a table"
            raise InputError(
                f"--set {setting}: give COLUMN=VALUE; the model's columns are {listed}"
            )
        row[names[name.strip().casefold()]] = value
    return GivenDocuments([(None, row)], schema)


class Report:
    """Watches a command read: shows progress and problems as they come, and notes at the end."""

    def __init__(
        self,
        source: Reader | GivenDocuments,
        quiet: bool,
        strict: bool = False,
        with_bar: bool = True,
    ) -> None:
        self.status = self.documents = self._bytes = 0
        self._source, self._quiet, self._strict = source, quiet, strict
        self._skipped: Counter[str] = Counter()
        self._unseen: list[str] = []
        self.bar = Bar(stderr(), with_bar and not quiet, source.size)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _kind: object, error: object, _traceback: object) -> None:
        self.bar.close()
        if isinstance(error, BrokenPipeError) and self.status:
            raise click.exceptions.Exit(self.status)

    def __call__(self, receipt: Receipt) -> None:
        if self._strict:
            grave = [p for p in receipt.problems if not isinstance(p, MinorProblem)]
            strictly(receipt._replace(problems=grave))
        for problem in receipt.problems:
            self.fail(problem)
        self._skipped += receipt.skipped
        self._unseen = list(dict.fromkeys([*self._unseen, *receipt.unseen]))[: UNSEEN_NAMED + 1]
        self._bytes += receipt.size
        self.documents += receipt.documents
        self.bar.update(plural(self.documents, "document"), self._bytes)

    def fail(self, problem: str) -> None:
        """Go on, but end with an error status."""
        self.bar.close()
        complain(problem)
        self.status = ERROR

    def conclude(self, summary: Sequence[Line] = ()) -> int:
        """Show the notes and the summary, and return the exit status."""
        self.bar.close()
        # A reason that names its file is a whole sentence.
        skipped = [
            f"Skipped {reason}" if reason.endswith(".") else f"Skipped {reason}: {count:,}."
            for reason, count in self._skipped.items()
        ]
        if self._unseen:
            named = ", ".join(self._unseen[:UNSEEN_NAMED])
            more = " and others" * (len(self._unseen) > UNSEEN_NAMED)
            skipped.append(f"Not seen in training, and so no evidence: {named}{more}.")
        lines = [*([note] for note in [*self._source.notes, *skipped]), *summary]
        if lines and not self._quiet:
            stderr().show(lines)
        return self.status
