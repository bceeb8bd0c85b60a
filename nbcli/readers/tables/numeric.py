"""Numbers as people and locales write them."""

from __future__ import annotations

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import lru_cache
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
# A statement marks each amount as a debit or a credit. A card's marks only the credits.
_SIDE = re.compile(r"\(?(?<![a-z])(cr|dr)(?![a-z])\.?\)?")
_CURRENCY_CODE = re.compile(r"([a-z]{3}|rs\.?) ?\d")  # `ABC 12` is no amount unless it is so marked
_LESS_CREDITS = " less credits"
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
    """How a column writes its numbers."""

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
    minus = "cr" if unit.endswith(_LESS_CREDITS) else "dr"
    unit = unit.removesuffix(_LESS_CREDITS)
    text, own, side = _split(cell)
    if unit.endswith(side):  # A stored model may have it as the unit.
        own, side = own + side, ""
    if text in _NO_NUMBER:
        return dict.fromkeys(_GRAMMARS, math.nan)
    if own not in ("", unit) and (unit or own not in _CURRENCIES):
        return {}
    if negative := _NEGATIVE.fullmatch(text):
        text = "-" + (negative[1] or negative[2])
    if side == minus:
        text = "-" + text.lstrip("+-")
    return {
        mark: float(re.sub(rf"[^\de+\-{mark}]", "", text).replace(",", "."))
        for mark, grammar in _GRAMMARS.items()
        if grammar.fullmatch(text)
    }


def is_doubtful(values: dict[str, float]) -> bool:
    """Whether these readings, as of 1,234, depend on which mark is decimal."""
    return len(values) == 2 and abs(values["."] - values[","]) > 0


def is_number(cell: str) -> bool:
    """Whether it is a number, bare or with a currency or per cent sign."""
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


def credit_rule(cells: Iterable[str]) -> str:
    """What a column's unit ends with if only `CR` tells its credits from its debits."""
    parts = [_split(cell[:_LONGEST_NUMBER]) for cell in cells]
    is_signed = any("-" in text or "(" in text for text, _, _ in parts)
    return _LESS_CREDITS * (not is_signed and {side for _, _, side in parts} == {"", "cr"})


def parse_numbers(
    cells: Sequence[str], style: NumberStyle
) -> tuple[NDArray[np.float64], dict[str, str]]:
    """The numbers, and what is wrong with each cell that is none and so gives NaN."""
    # Most columns need no more than `float`.
    tries: list[Iterable[str]] = [cells, map(_AS_NAN.get, cells, cells)] if style.is_plain else []
    if not style.is_plain and "." not in "".join(cells):
        tries = [(_AS_NAN.get(cell) or cell.replace(",", ".") for cell in cells)]
    for plain in tries:
        with suppress(ValueError):
            return np.fromiter(map(float, plain), np.float64, len(cells)), {}
    values = {cell: _value(cell, style) for cell in spellings(cells)}
    causes = {cell: _cause(cell, style) for cell, value in values.items() if value is None}
    return np.array([float(c) if type(c) is Numeral else values[c] for c in cells], float), causes


def spellings(cells: Iterable[str]) -> list[str]:
    """The different cells that were typed, and not stored as numbers."""
    return list(dict.fromkeys(cell for cell in cells if type(cell) is not Numeral))


def _value(cell: str, style: NumberStyle) -> float | None:
    values = readings(cell, style.unit)
    if len(values) == 1:
        return values.popitem()[1]
    if not values or (is_doubtful(values) and "," in cell and not style.decimal):
        return None
    return values[style.decimal or "."]


def _cause(cell: str, style: NumberStyle) -> str:
    if readings(cell, style.unit):
        return "is ambiguous; write the column with decimal points and no thousands marks"
    if unit := unit_of(cell):
        expected = f"is in {style.unit}" if style.unit else "has no unit"
        return f"is in {unit}, but the column {expected}; convert it"
    return "is not a number; correct or empty it, or train with --ignore or --category"


@lru_cache(maxsize=2048)
def _split(cell: str) -> tuple[str, str, str]:
    """What may be a number, the symbols and the word beside it, and any `cr` or `dr`."""
    whole = unicodedata.normalize("NFKC", cell).translate(_PLAIN_SIGNS).casefold()
    side = "r" in whole and _SIDE.search(whole)
    text = (whole.replace(side[0], "", 1) if side else whole).translate(_WITHOUT_SYMBOLS).strip()
    match = _UNIT.fullmatch(text) or (side and _CURRENCY_CODE.match(text))
    word = match[1] if match else ""
    unit = "".join(sorted(_SYMBOLS.intersection(whole))) + word
    return text.removesuffix(word).removeprefix(word).strip(), unit, side[1] if side else ""
