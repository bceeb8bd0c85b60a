"""Results to text, JSON, CSV and HTML. Users' text stays text, wherever it is shown."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterable
from types import SimpleNamespace

_UNSAFE_CATEGORIES = ("Cc", "Cs", "Zl", "Zp")
_REORDERING = "\u202a\u202b\u202c\u202d\u202e\u2066\u2067\u2068\u2069"
_FORMULA_STARTS = ("=", "+", "-", "@")
_NUMBER = r"[-+]?(?:\d[\d., ]*|[.,]\d+)?(?:[eE][-+]?\d+)?%?"


def visible(text: str) -> str:
    """On one line, with whatever a terminal would obey spelled out."""
    return text if text.isprintable() else "".join(map(_visible, text))


def percent(share: float) -> str:
    """To one decimal, but never rounded up to certainty."""
    return f"{min(share, 0.999):.1%}" if share < 1 else "100.0%"


def exact_percent(share: float) -> str:
    """For a level that the user chose."""
    return f"{share * 100:.10g}%"


def plural(count: int, noun: str, many: str = "") -> str:
    """Such as "1 row" or "2,000 rows". `many` is an irregular plural."""
    return f"{count:,} {noun if count == 1 else many or noun + 's'}"


def shortened(text: str, width: int) -> str:
    """Cut to so many characters, with dots at the end."""
    return text if len(text) <= width else text[: max(width - 3, 1)] + "..."


def fitted(text: str, room: int) -> str:
    """Cut to so many columns of a terminal."""
    text = visible(text)
    if width_of(text) <= room:
        return text
    text = text[: max(room - 3, 0)]
    while text and width_of(text) > room - 3:
        text = text[:-1]
    return text + "..."


def width_of(text: str) -> int:
    """The columns of a terminal that the text takes."""
    if text.isascii():
        return len(text)
    spacing = (c for c in text if unicodedata.category(c) not in ("Mn", "Me", "Cf"))
    return sum(1 + (unicodedata.east_asian_width(c) in "WF") for c in spacing)


def inert(cell: str) -> str:
    """A CSV cell that no spreadsheet takes for a formula."""
    bare = cell.strip()
    is_formula = bare.startswith(_FORMULA_STARTS) and not re.fullmatch(_NUMBER, bare)
    return "'" + cell if is_formula else cell


def csv_text(rows: Iterable[Iterable[str]], delimiter: str = ",") -> str:
    """Rows as CSV, with LF for line ends and no cell that is a formula."""
    import csv

    lines: list[str] = []
    # With LF as its line end, older Pythons would leave a cell that has a CR unquoted.
    writer = csv.writer(SimpleNamespace(write=lines.append), delimiter=delimiter)
    writer.writerows(map(inert, row) for row in rows)
    return "".join([line.removesuffix("\r\n") + "\n" for line in lines])


def encoded(text: str) -> bytes:
    """UTF-8 whatever the locale, and a file name's own bytes where it was not that."""
    try:
        return text.encode(errors="surrogateescape")
    except UnicodeEncodeError:
        return text.encode(errors="backslashreplace")


def _visible(character: str) -> str:
    if "\udc80" <= character <= "\udcff":
        return f"\\x{ord(character) - 0xDC00:02x}"
    if unicodedata.category(character) in _UNSAFE_CATEGORIES or character in _REORDERING:
        return character.encode("unicode_escape").decode()
    return character
