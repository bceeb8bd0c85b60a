"""What kind of thing a column holds, judged from a sample of its cells."""

from __future__ import annotations

import math
import random
import re
from collections import Counter
from collections.abc import Sequence
from enum import StrEnum
from functools import cached_property
from itertools import pairwise

from nbcli.readers.tables.cells import (
    PROSE_WORDS,
    TEXT_NAMES,
    category_of,
    is_date,
    is_own_column,
    label_of,
    mean_words,
    name_key,
    shown,
)
from nbcli.readers.tables.grid import Grid, RowBlock
from nbcli.readers.tables.numeric import NumberStyle, is_doubtful, readings, shared_unit

# Under this many rows, values that all differ are no sign of an identifier.
FEW_ROWS = 20
FEW_VALUES = 12
# More phrases than this are texts, however often each is repeated.
MANY_VALUES = 100
# Up to this share of words among numbers are mistakes, and do not change the column's type.
STRAY_SHARE = 0.05
# A column gives the label away when it predicts this share of it, over at least this many rows.
LEAK_SHARE = 0.98
LEAK_ROWS = 15
# Who handles a ticket is decided after its label, and people cover for other teams.
HANDLER_LEAK_SHARE = 0.75
_HANDLER_NAME = re.compile(r"assigne[de]|(?:solved|closed|handled) ?by|^agent(?: ?name| ?id)?$")
# In a column named as a date, these numbers are a spreadsheet's days or Unix times.
SERIAL_DAYS = range(20_000, 80_000)
EARLIEST_UNIX_TIME = 500_000_000
_ID_NAME = re.compile(r"(?i:(?:^|[\W_])(?:id|uuid|guid)$|^id[\W_]|^index$)|[a-z]I[Dd]$")
_TIME_NAME = re.compile(
    r"\b(?:date|datetime|timestamp|time|day|when|created|updated|epoch|at)$|^date\b"
)
_UNNAMED = re.compile(r"(?:unnamed: \d+)?")


class Kind(StrEnum):
    """The types of column, then the reasons to leave one out."""

    TEXT = "text"
    CATEGORY = "category"
    NUMBER = "number"
    ID = "an id"
    DATE = "a date or time"
    DISTINCT = "nearly every value differs"
    EMPTY = "empty"
    UNNAMED = "no name"
    OWN = "nb's own output"
    LEAK = "it gives the label away"
    IGNORED = "--ignore"


class Profile:
    def __init__(self, position: int, name: str, cells: Sequence[str]) -> None:
        self.position = position
        self.name = name or f"column {position + 1}"
        self.key = name_key(self.name)
        self.cells = cells
        self._unnamed = _UNNAMED.fullmatch(name_key(name)) is not None

    @cached_property
    def values(self) -> Counter[str]:
        """The values that are not missing."""
        return Counter(filter(None, map(label_of, self.cells)))

    @cached_property
    def unit(self) -> str:
        return shared_unit(self.values)

    @cached_property
    def readings(self) -> dict[str, dict[str, float]]:
        return {value: readings(value, self.unit) for value in self.values}

    @cached_property
    def words(self) -> float:
        return mean_words(list(self.values.elements()))

    @property
    def repeats(self) -> bool:
        return len(self.values) <= self.values.total() / 2

    @cached_property
    def decimal_marks(self) -> set[str]:
        """The marks that some value has and that can only be decimal."""
        return {next(iter(marks)) for marks in self.readings.values() if len(marks) == 1}

    @property
    def doubtful_numbers(self) -> list[str]:
        return [value for value, marks in self.readings.items() if is_doubtful(marks)]

    @property
    def could_be_label(self) -> bool:
        if self.kind is Kind.NUMBER:
            return self.repeats and all(number.is_integer() for number in self._numbers)
        return self.kind is Kind.CATEGORY

    @cached_property
    def kind(self) -> Kind:
        rows = self.values.total()
        if is_own_column(self.name):
            return Kind.OWN
        if self._unnamed:
            return Kind.UNNAMED
        if not rows:
            return Kind.EMPTY
        if _ID_NAME.search(self.name):
            return Kind.CATEGORY if self.repeats else Kind.ID
        if sum(count for value, count in self.values.items() if is_date(value)) > 0.8 * rows:
            return Kind.DATE
        if self._is_numeric():
            if _TIME_NAME.search(self.key) and all(map(_is_time, self._numbers)):
                return Kind.DATE
            counts_up = all(after - before == 1 for before, after in pairwise(self._numbers))
            return Kind.ID if counts_up and len(self._numbers) == rows > 9 else Kind.NUMBER
        if self._is_text():
            return Kind.TEXT
        return Kind.CATEGORY if self.repeats or rows < FEW_ROWS else Kind.DISTINCT

    def gives_away(self, label: Profile) -> bool:
        """Whether it tells the label, with its empty cells as a value or wherever it is filled."""
        cells = zip(map(category_of, self.cells), map(category_of, label.cells), strict=True)
        pairs = [(value, answer) for value, answer in cells if answer]
        share = HANDLER_LEAK_SHARE if _HANDLER_NAME.search(self.key) else LEAK_SHARE
        return _predicts(pairs, share) or _predicts([pair for pair in pairs if pair[0]], share)

    @cached_property
    def _numbers(self) -> list[float]:
        numbers = (next(iter(marks.values())) for marks in self.readings.values() if marks)
        return [number for number in numbers if not math.isnan(number)]

    def _is_numeric(self) -> bool:
        rows = self.values.total()
        strays = sum(self.values[value] for value, marks in self.readings.items() if not marks)
        codes = sum(self.values[value] for value in self.values if re.fullmatch(r"0\d+", value))
        # A word that recurs among a few numbers is a grade like them: 0, 1, 2, "3+".
        allowed = 1 if len(self.values) <= FEW_VALUES else max(1, STRAY_SHARE * rows)
        numeric = strays <= allowed and strays < rows / 2
        return numeric and bool(self._numbers) and codes <= STRAY_SHARE * rows

    def _is_text(self) -> bool:
        if self.key == "text" or self.words >= 2 * PROSE_WORDS:
            return True
        if self.key in TEXT_NAMES:
            return self.words >= 2 or not self.repeats
        return self.words >= PROSE_WORDS and (not self.repeats or len(self.values) > MANY_VALUES)


def _predicts(pairs: Sequence[tuple[str | None, str]], share: float) -> bool:
    """Whether rows that have one value have one label too, this often and not by chance."""
    commonest: dict[str | None, int] = {}
    for (value, _), count in Counter(pairs).items():
        commonest[value] = max(commonest.get(value, 0), count)
    rows = len(pairs)
    # The first row with each value is right for free.
    tested = rows - len(commonest)
    if tested < max(LEAK_ROWS, rows / 2):
        return False
    errors = rows - sum(commonest.values())
    guessing_errors = rows - max(Counter(answer for _, answer in pairs).values())
    return errors <= (1 - share) * tested and errors < guessing_errors * max(0.1, 2 * (1 - share))


def _is_time(number: float) -> bool:
    return number >= EARLIEST_UNIX_TIME or SERIAL_DAYS.start <= number < SERIAL_DAYS.stop


PROFILED_ROWS = 1000


def profiles(header: Sequence[str], blocks: Sequence[RowBlock]) -> list[Profile]:
    columns: list[list[str]] = [[] for _ in header]
    for block in blocks:
        for column, cells in zip(columns, block.columns(), strict=True):
            column += cells
    rows = sum(block.rows for block in blocks)
    # Scattered, since tables are often sorted by their label.
    chosen = sorted(random.Random(0).sample(range(rows), min(rows, PROFILED_ROWS)))
    return [
        Profile(position, name, [column[row] for row in chosen])
        for position, (name, column) in enumerate(zip(header, columns, strict=True))
    ]


def number_style(column: Profile, numbers: Sequence[Profile], grid: Grid) -> NumberStyle:
    """The decimal mark is the column's own, else the other columns', else the format's."""
    doubtful = column.doubtful_numbers
    marks = column.decimal_marks or set().union(*(other.decimal_marks for other in numbers))
    # The format alone settles 1,234, but never makes a thousand of 1.234.
    if not marks and grid.decimal and doubtful and all("," in value for value in doubtful):
        marks = {grid.decimal}
    if len(marks) != 1:
        return NumberStyle(unit=column.unit)
    (decimal,) = marks
    if decimal == "," and grid.has_numbers and any("." in value for value in doubtful):
        # Typed as text, 1.234 is a thousand here; stored as a number it is not.
        return NumberStyle(doubted="." if column.decimal_marks else ",", unit=column.unit)
    if doubtful and not column.decimal_marks and (decimal == "," or "," in doubtful[0]):
        value = column.readings[doubtful[0]][decimal]
        grid.notes.append(f"In {column.name}, {shown(doubtful[0])} is read as {value:g}.")
    return NumberStyle(decimal, "", column.unit)
