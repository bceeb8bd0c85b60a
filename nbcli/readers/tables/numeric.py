"""Numbers as people and locales write them."""

from __future__ import annotations

import math
import re
import unicodedata
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nbcli.readers.tables.cells import MISSING

_NO_NUMBER = {word.casefold() for word in MISSING} | {"-", "--", "—", ".", "none", "inf", "-inf"}
_NO_NUMBER |= {"infinity", "-infinity"}
_AS_NAN = dict.fromkeys(MISSING, "nan")
_PLAIN_SIGNS = str.maketrans("−–’", "--'", "$€£¥₴₽₹₩%")
_NEGATIVE = re.compile(r"\((.+)\)|(.+)-")
_UNIT = re.compile(r"[\d.,' +-]*\d ?((?:[^\W\d]|°)[\w°/.]{0,7})")
_GRAMMARS = {
    mark: re.compile(
        rf"[+-]? ?(?=[{mark}]?\d)(?:\d*|[1-9]\d{{0,2}}(?:[{group} ']\d{{2,3}})*[{group} ']\d{{3}})"
        rf"(?:[{mark}]\d*)?(?:e[+-]?\d+)?"
    )
    for mark, group in (".,", ",.")
}
_PLAIN = re.compile(r"-?(?!0[0-9])[0-9](?:[0-9.,\xa0\u202f]{0,13}[0-9])?")
_LONGEST_NUMBER = 400


class NumberStyle(NamedTuple):
    decimal: str = "."
    # The marks that nothing has settled: with "," here, 1,234 is refused.
    doubted: str = ","
    # What follows every number, such as "kg".
    unit: str = ""

    @property
    def is_plain(self) -> bool:
        """Whether `float` is right about every cell that it accepts."""
        return self.decimal == "." and "." not in self.doubted


def readings(cell: str, unit: str = "") -> dict[str, float]:
    """The cell's value under each decimal mark that it fits. NaN is a missing value."""
    if len(cell) > _LONGEST_NUMBER:
        return {}
    text = _plain(cell)
    if text in _NO_NUMBER:
        return dict.fromkeys(_GRAMMARS, math.nan)
    text = text.removesuffix(unit).rstrip()
    if negative := _NEGATIVE.fullmatch(text):
        text = "-" + (negative[1] or negative[2])
    return {
        mark: float(re.sub(rf"[^\de+\-{mark}]", "", text).replace(",", "."))
        for mark, grammar in _GRAMMARS.items()
        if grammar.fullmatch(text)
    }


def is_doubtful(values: dict[str, float]) -> bool:
    """Whether these readings, as of 1,234, depend on which mark is decimal."""
    return len(values) == 2 and abs(values["."] - values[","]) > 0


def is_number(cell: str) -> bool:
    return any(not math.isnan(value) for value in readings(cell).values())


def plain_number(cell: str, decimal: str) -> float | None:
    """The value, if a spreadsheet can hold it and show it as written. 007 and 1e5 may be codes."""
    return readings(cell).get(decimal) if _PLAIN.fullmatch(cell) else None


def shared_unit(cells: Iterable[str]) -> str:
    unit = ""
    for cell in cells:
        text = _plain(cell[:_LONGEST_NUMBER])
        if text not in _NO_NUMBER:
            match = _UNIT.fullmatch(text)
            if not match or unit not in ("", match[1]):
                return ""
            unit = match[1]
    return unit


class NotANumberError(ValueError):
    def __init__(self, cell: str, ambiguous: bool) -> None:
        self.cell = cell
        self.ambiguous = ambiguous


def parse_numbers(cells: Sequence[str], style: NumberStyle) -> NDArray[np.float64]:
    numbers = None
    if style.is_plain:
        numbers = _floats(cells, len(cells))
        if numbers is None:
            numbers = _floats(map(_AS_NAN.get, cells, cells), len(cells))
    elif style.decimal == "," and "." not in "".join(cells):
        pointed = (_AS_NAN.get(cell) or cell.replace(",", ".") for cell in cells)
        numbers = _floats(pointed, len(cells))
    if numbers is None:
        values = {cell: _value(cell, style) for cell in dict.fromkeys(cells)}
        numbers = np.array([values[cell] for cell in cells], np.float64)
    return without_infinities(numbers)


def without_infinities(numbers: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.where(np.isinf(numbers), np.nan, numbers)


def _floats(cells: Iterable[str], count: int) -> NDArray[np.float64] | None:
    try:
        return np.fromiter(map(float, cells), np.float64, count)
    except ValueError:
        return None


def _value(cell: str, style: NumberStyle) -> float:
    values = readings(cell, style.unit)
    if len(values) == 1:
        return values.popitem()[1]
    if not values or (is_doubtful(values) and any(mark in cell for mark in style.doubted)):
        raise NotANumberError(cell, ambiguous=bool(values))
    return values[style.decimal]


def _plain(cell: str) -> str:
    return unicodedata.normalize("NFKC", cell).translate(_PLAIN_SIGNS).strip().casefold()
