"""What one cell or column name says, however it is spelt."""

from __future__ import annotations

import html
import re
from collections.abc import Sequence
from datetime import date, time, timedelta
from decimal import Decimal

import numpy as np

from nbcli.documents import folded
from nbcli.documents.labels import set_of
from nbcli.readers.markup import render

# Case matters: "na" and "none" are ordinary words.
MISSING = frozenset(
    {"", "?", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "<NA>", "NaT", "\\N"}
    | {"#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!"}
)
# Names that settle a column's role, and names that only hint at it.
LABEL_NAMES = frozenset({"label", "labels", "class", "target"})
LABEL_HINTS = frozenset(
    {"category", "sentiment", "intent", "topic", "emotion", "spam", "is spam", "outcome", "y"}
)
TEXT_NAMES = frozenset(
    {"text", "message", "content", "body", "comment", "review", "sentence", "tweet", "sms"}
    | {"subject", "title", "description", "summary", "question", "headline", "document"}
)
PROSE_WORDS = 3

_NUMBERS = (float, int, Decimal, np.floating, np.integer)
_WHOLE_NUMBER = re.compile(r"(-?\d+)[.,]0{1,2}|(-?\d+)\.0+")
# Thai, Lao, Burmese, Khmer, kana and Han, which are written without spaces.
_UNSPACED = re.compile("[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff]")
_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DAY = (
    r"(?:\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.](?:\d\d){1,2}"
    rf"|(?:[a-z]{{3,9}},? )?(?:\d\d?[ -]{_MONTH}[ ,-]+\d{{2,4}}|{_MONTH}\.? \d\d?,?(?: \d{{4}})?))"
)
_HALF_DAY = r"(?:\s?(?:[ap]\.?\s?m\.?|vorm\.|nachm\.|午[前後]|[上下]午|오[전후]))?"
_ZONE = r"(?: ?[a-z]{1,5})?(?: ?[+−-]?[\d:]{1,5})?(?: \([a-z ]+\))?"
_CLOCK = rf"{_HALF_DAY} ?\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?{_HALF_DAY}{_ZONE}"
_DATE = re.compile(rf"{_DAY}(?:[t ,]+{_CLOCK})?|{_CLOCK}", re.IGNORECASE)
# An end tag, or a tag that has none. `<ann@example.org>` and `List<Item>` are not HTML.
_MARKUP = re.compile(
    r"(?i)</(?:[abipu]|div|span|font|strong|em|li|[ou]l|t[dr]|table|h\d|pre|code|body|html)>"
    r"|<[bh]r\s*/?>|^<(?:p|div)[ >]|<img [^<>]*src="
)
_ENTITY = re.compile(r"&(?:[a-zA-Z]{2,8}|#\d{1,7}|#[xX][\da-fA-F]{1,6});")


class Numeral(str):
    """A cell that was a number in its file."""

    __slots__ = ()


class TypedCell(str):
    """A cell that was a date, a time or a truth value in its file."""

    value: object


class ListCell(str):
    """A list, which in the label column is several labels."""

    items: Sequence[str]


def cell_of(value: object) -> str:
    """A value from JSON, a workbook or Python, as a CSV file would have it, but with its type."""
    if isinstance(value, str):
        # JSON can spell half of a surrogate pair, which no output could encode.
        return value if value.isascii() else value.encode("utf-8", "replace").decode()
    if isinstance(value, dict) and ("name" in value or "node" in value):  # a tracker's label
        return cell_of(value.get("name", value.get("node")))
    if isinstance(value, set | frozenset):
        value = sorted(value, key=str)
    if isinstance(value, list | tuple | np.ndarray):
        listed = ListCell(", ".join(items := list(map(cell_of, value))))
        listed.items = items
        return listed
    if value is None or (text := str(value)) in MISSING:  # as are NaN, and pandas' NA and NaT
        return ""
    if isinstance(value, _NUMBERS) and not isinstance(value, bool | np.timedelta64):
        return Numeral(text.removesuffix(".0") if isinstance(value, float) else text)
    if isinstance(value, np.datetime64 | np.bool_):
        value = value.astype("M8[us]" if isinstance(value, np.datetime64) else bool).item()
    if not isinstance(value, bool | date | time | timedelta):
        return text
    cell = TypedCell(text)
    cell.value = value
    return cell


def is_own_column(name: str) -> bool:
    """Whether nb itself added a column of this name to its results."""
    return folded(name).startswith("nb_")


def label_of(cell: str) -> str | None:
    """The cell's value, or None if it is missing. `1.0` is `1`."""
    cell = cell.strip()
    if cell.startswith(("'=", "'+", "'-", "'@")):  # as nb writes it, so that it is no formula
        cell = cell[1:]
    if cell in MISSING:
        return None
    whole = _WHOLE_NUMBER.fullmatch(cell)
    return (whole[1] or whole[2]) if whole else cell


def labels_of(cell: str, na_is_class: bool) -> str | None:
    """The class that a cell of the label column names."""
    if isinstance(cell, ListCell):
        return set_of(filter(None, (labels_of(item, na_is_class) for item in cell.items)))
    return "NA" if na_is_class and cell.strip() == "NA" else label_of(cell)


def category_of(cell: str) -> str | None:
    """As `label_of`, but in any case."""
    label = label_of(cell)
    return label and folded(label)


def visible_text(cell: str) -> str:
    """What is shown for a cell that holds HTML, as help desks export it; else the cell."""
    cell = cell.strip()
    if "<" in cell and _MARKUP.search(cell):
        return render(cell).text
    return _ENTITY.sub(lambda entity: html.unescape(entity[0]), cell) if "&" in cell else cell


def is_date(cell: str) -> bool:
    """Whether it is a date, a time of day or both."""
    return len(cell) < 80 and _DATE.fullmatch(cell) is not None


def mean_words(cells: Sequence[str]) -> float:
    """Roughly how many words start each of the cells that are filled."""
    starts = [start for cell in cells if (start := cell[:100].strip())]
    joined = " ".join(starts)
    return (len(joined.split()) + len(_UNSPACED.findall(joined)) / 2) / max(1, len(starts))


def shown(cell: str) -> str:
    """A cell or a name, fit for a one-line message."""
    return repr(cell if len(cell) <= 40 else cell[:39] + "…")
