"""Numbers as people and locales write them."""

from __future__ import annotations

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nbcli.readers.tables.cells import MISSING, Numeral

_NO_NUMBER = {word.casefold() for word in MISSING} | {"-", "--", "—", ".", "none", "inf", "-inf"}
_NO_NUMBER |= {"infinity", "-infinity"}
_AS_NAN = dict.fromkeys(MISSING, "nan")
_PLAIN_SIGNS = str.maketrans("−–’", "--'")
_CURRENCIES = frozenset("$€£¥₴₽₹₩")
_SYMBOLS = _CURRENCIES | {"%"}
_WITHOUT_SYMBOLS = dict.fromkeys(map(ord, _SYMBOLS))
_NEGATIVE = re.compile(r"\((.+)\)|(.+)-")
_UNIT = re.compile(r"[\d.,' +-]*\d ?(?!e\d+$)((?:[^\W\d]|°)[\w°/.]{0,7})")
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
    # Until something settles it, 1.234 is a decimal and 1,234 is refused.
    decimal: str | None = None
    # What a number may have beside it, such as "kg" or "$".
    unit: str = ""

    @property
    def is_plain(self) -> bool:
        """Whether `float` is right about every cell that it accepts."""
        return self.decimal != ","


def readings(cell: str, unit: str = "") -> dict[str, float]:
    """The cell's value under each decimal mark that it fits. NaN is a missing value."""
    if len(cell) > _LONGEST_NUMBER:
        return {}
    text, own = _split(cell)
    if text in _NO_NUMBER:
        return dict.fromkeys(_GRAMMARS, math.nan)
    if own not in ("", unit) and (unit or own not in _CURRENCIES):
        return {}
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
    return any(not math.isnan(value) for value in readings(cell, "%" * ("%" in cell)).values())


def plain_number(cell: str, decimal: str) -> float | None:
    """The value, if a spreadsheet can hold it and show it as written. 007 and 1e5 may be codes."""
    return readings(cell).get(decimal) if _PLAIN.fullmatch(cell) else None


def unit_of(cell: str) -> str | None:
    """What a quantity has beside its number, which may be nothing. None if it is no quantity."""
    unit = _split(cell[:_LONGEST_NUMBER])[1]
    return unit if any(not math.isnan(value) for value in readings(cell, unit).values()) else None


def shared_unit(cells: Iterable[str]) -> str:
    """The commonest. A word must follow most of the numbers, since 12a among them is a code."""
    units = Counter(unit for unit in map(unit_of, cells) if unit is not None)
    unit = max(filter(None, units), key=units.__getitem__, default="")
    return unit if unit in _SYMBOLS or units[unit] > units[""] else ""


class NotANumberError(ValueError):
    def __init__(self, cell: str, style: NumberStyle) -> None:
        self.cell = cell
        if readings(cell, style.unit):
            self.cause = "is ambiguous; write the column with decimal points and no thousands marks"
        elif unit := unit_of(cell):
            expected = f"is in {style.unit}" if style.unit else "has no unit"
            self.cause = f"is in {unit}, but the column {expected}; convert it"
        else:
            self.cause = (
                "is not a number; correct or empty it, or train with --ignore or --category"
            )


def parse_numbers(cells: Sequence[str], style: NumberStyle) -> NDArray[np.float64]:
    numbers = None
    if style.is_plain:
        numbers = _floats(cells, len(cells))
        if numbers is None:
            numbers = _floats(map(_AS_NAN.get, cells, cells), len(cells))
    elif "." not in "".join(cells):
        pointed = (_AS_NAN.get(cell) or cell.replace(",", ".") for cell in cells)
        numbers = _floats(pointed, len(cells))
    if numbers is None:
        values = {cell: _value(cell, style) for cell in spellings(cells)}
        numbers = np.array([float(c) if type(c) is Numeral else values[c] for c in cells], float)
    return without_infinities(numbers)


def spellings(cells: Iterable[str]) -> list[str]:
    """The different cells that were typed, and not stored as numbers."""
    return list(dict.fromkeys(cell for cell in cells if type(cell) is not Numeral))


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
    if not values or (is_doubtful(values) and "," in cell and not style.decimal):
        raise NotANumberError(cell, style)
    return values[style.decimal or "."]


def _split(cell: str) -> tuple[str, str]:
    """What may be a number, and the symbols and the word beside it."""
    whole = unicodedata.normalize("NFKC", cell).translate(_PLAIN_SIGNS).casefold()
    text = whole.translate(_WITHOUT_SYMBOLS).strip()
    word = match[1] if (match := _UNIT.fullmatch(text)) else ""
    return text.removesuffix(word).rstrip(), "".join(sorted(_SYMBOLS.intersection(whole))) + word
