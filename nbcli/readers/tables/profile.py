"""What kind of thing a column holds, judged from a sample of its cells."""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from enum import StrEnum
from functools import cached_property
from itertools import pairwise
from random import Random

from nbcli.documents import Schema, name_key
from nbcli.errors import InputError
from nbcli.readers.batches import picked
from nbcli.readers.tables.cells import (
    PROSE_WORDS,
    TEXT_NAMES,
    category_of,
    is_date,
    is_own_column,
    label_of,
    mean_words,
    shown,
)
from nbcli.readers.tables.grid import Block, Grid
from nbcli.readers.tables.numeric import (
    NumberStyle,
    credit_rule,
    is_doubtful,
    readings,
    shared_unit,
    spellings,
    unit_of,
)

PROFILED_ROWS = 1000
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
_PAYEE_NAME = re.compile(r"\b(?:payee|merchant|counter ?party|vendor)(?: name)?$")
_PERSON_NAME = re.compile(r"name$|customer|contact|author|user")
_PHONE_NAME = re.compile(r"phone|\b(?:tel|telefon|mobile|fax)\b")
_WORD = re.compile(r"\b[^\W\d_]{2,}\b")
_UNNAMED = re.compile(r"(?:unnamed: \d+)?")


class Kind(StrEnum):
    """The types of column, then the reasons to leave one out."""

    TEXT = "text"
    CATEGORY = "category"
    NUMBER = "number"
    ID = "an id"
    DATE = "a date or time"
    DISTINCT = "nearly every value differs"
    UNITS = "its units differ"
    EMPTY = "empty"
    UNNAMED = "no name"
    OWN = "nb's own output"
    LEAK = "it gives the label away"
    IGNORED = "--ignore"


class Profile:
    """A column's name, and a sample of its cells."""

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
        has_credits = "cr" in "".join(self._spellings).lower()
        return shared_unit(self._spellings) + (credit_rule(self.values) if has_credits else "")

    @cached_property
    def readings(self) -> dict[str, dict[str, float]]:
        if not any(self._spellings):
            return {value: {".": float(value)} for value in self.values}
        return {value: readings(value, self.unit) for value in self.values}

    @property
    def repeats(self) -> bool:
        return len(self.values) <= self.values.total() / 2

    @cached_property
    def marked(self) -> dict[str, dict[str, float]]:
        """The readings of the cells that were typed with a point or a comma."""
        return {c: readings(c, self.unit) for c in self._spellings if "." in c or "," in c}

    @cached_property
    def decimal_marks(self) -> set[str]:
        """The marks that some value has and that can only be decimal."""
        return {next(iter(marks)) for marks in self.marked.values() if len(marks) == 1}

    @property
    def is_open_ended(self) -> bool:
        """Whether new values keep coming, as they do not from a menu of choices."""
        singles = sum(count == 1 for count in self.values.values())
        return singles > self.values.total() / 10 or bool(_PAYEE_NAME.search(self.key))

    @cached_property
    def is_short_text(self) -> bool:
        """Whether a new value is likely to be made of known words, as a payee is."""
        values = self.values
        if self.kind not in (Kind.CATEGORY, Kind.DISTINCT) or len(values) <= FEW_VALUES:
            return False
        if _PAYEE_NAME.search(self.key) and not self._are_codes():
            return True
        if self.kind is Kind.DISTINCT and _PERSON_NAME.search(self.key):
            return False
        words = [_WORD.findall(value.casefold()) for value in values]
        uses = Counter(word for own in words for word in set(own))
        sharing = sum(any(uses[word] > 1 for word in own) for own in words)
        return (
            len({own[0] for own in words if own}) > 2  # "Room 12" and "Room 14" are categories.
            and sum(" " in value for value in values) > len(values) / 4
            and (sharing > len(values) / 2 or (self.repeats and self.is_open_ended))
        )

    @property
    def could_be_label(self) -> bool:
        """Whether it holds categories, or whole numbers that repeat."""
        if self.kind is Kind.NUMBER:
            return self.repeats and all(number.is_integer() for number in self._numbers)
        return self.kind is Kind.CATEGORY

    @cached_property
    def kind(self) -> Kind:
        """Its type, or the reason to leave it out."""
        rows = self.values.total()
        if is_own_column(self.name):
            return Kind.OWN
        if self._unnamed:
            return Kind.UNNAMED
        if not rows:
            return Kind.EMPTY
        if _ID_NAME.search(self.name):
            return Kind.CATEGORY if self.repeats else Kind.ID
        if any(self._spellings) and self._mostly(is_date):
            return Kind.DATE
        if self._are_codes():
            return Kind.CATEGORY if self.repeats else Kind.ID
        if self._is_numeric():
            if _TIME_NAME.search(self.key) and all(map(_is_time, self._numbers)):
                return Kind.DATE
            counts_up = all(after - before == 1 for before, after in pairwise(self._numbers))
            return Kind.ID if counts_up and len(self._numbers) == rows > 9 else Kind.NUMBER
        if not self.repeats and self._mostly(unit_of) and self.unit:
            return Kind.UNITS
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
    def _spellings(self) -> list[str]:
        return spellings(self.cells)

    def _mostly(self, test: Callable[[str], object]) -> bool:
        passed = sum(count for value, count in self.values.items() if test(value))
        return passed > 0.8 * self.values.total()

    def _are_codes(self) -> bool:
        """Phone and account numbers, whose groups of digits are neither words nor an amount."""
        is_named = _PHONE_NAME.search(self.key)

        def is_code(value: str) -> bool:
            digits = sum(map(str.isdecimal, value)) if len(value) < 40 else 0
            if digits < max(7, 2 * sum(map(str.isalpha, value))):
                return False
            is_dialled = re.fullmatch(r"\+\d{10,}", value) or (is_named and "." not in value)
            return bool(is_dialled) or unit_of(value) is None

        may_be = is_named or (any(self._spellings) and self.key not in TEXT_NAMES)
        return bool(may_be) and self._mostly(is_code)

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
        words = mean_words(list(self.values.elements()))
        if self.key == "text" or words >= 2 * PROSE_WORDS:
            return True
        if self.key in TEXT_NAMES:
            return words >= 2 or not self.repeats
        return words >= PROSE_WORDS and (not self.repeats or len(self.values) > MANY_VALUES)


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


def profiles(header: Sequence[str], blocks: Sequence[Block]) -> list[Profile]:
    """A profile of each column, from a sample of the blocks' rows."""
    rows = max(sum(block.rows for block in blocks), PROFILED_ROWS)
    columns: list[list[str]] = [[] for _ in header]
    for block in blocks:
        # Scattered, since tables are often sorted by their label.
        count, every = block.rows * PROFILED_ROWS // rows, range(block.rows)
        own = every if count == block.rows else sorted(Random(0).sample(every, count))
        for column, cells in zip(columns, block.columns(), strict=True):
            column += picked(cells, own)
    return list(map(Profile, range(len(header)), header, columns))


def number_styles(
    columns: Mapping[str, Profile], grid: Grid, model: Schema
) -> dict[str, NumberStyle]:
    """How to read each of the number columns, by the model's name for it."""
    styles = {}
    for name, column in columns.items():
        stated = grid.units.get(column.position, "")
        unit = model.units.get(name, column.unit or stated)
        if stated and unit not in ("", stated):
            raise InputError(
                f"{grid.source}: column {shown(column.name)} is in {stated}, but the model has it "
                f"in {unit}; convert it"
            )
        styles[name] = NumberStyle(_decimal_mark(name, columns, grid, model), unit)
    return styles


def _decimal_mark(
    name: str, columns: Mapping[str, Profile], grid: Grid, model: Schema
) -> str | None:
    """The column's own, else that of training, else the other columns', else the format's."""
    column = columns[name]
    doubtful = [cell for cell, marks in column.marked.items() if is_doubtful(marks)]
    learned = model.decimals if name in model.decimals else {}
    # Another column that is not written as in training shows that the whole table is not.
    others = (other.decimal_marks - {learned.get(key, "")} for key, other in columns.items())
    marks = column.decimal_marks or set().union(*others)
    if not marks and learned:
        marks = {learned[name]}
    # The format alone settles 1,234, but never makes a thousand of 1.234.
    is_telling = grid.dialect.delimiter in (",", ";")
    if not marks and is_telling and doubtful and all("," in value for value in doubtful):
        marks = {grid.dialect.decimal}
    if len(marks) != 1:
        return None
    (decimal,) = marks
    if doubtful and not column.decimal_marks and (decimal == "," or "," in doubtful[0]):
        value = column.marked[doubtful[0]][decimal]
        grid.notes.append(f"In {column.name}, {shown(doubtful[0])} is read as {value:g}.")
    return decimal
