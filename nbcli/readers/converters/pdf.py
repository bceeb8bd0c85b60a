"""The words that a reader sees in a PDF file, by PDFium."""

from __future__ import annotations

import ctypes
import math
import re
import unicodedata
from collections.abc import Iterator
from contextlib import closing
from functools import cache, partial
from statistics import median, mode

from pypdfium2 import PdfDocument, PdfiumError, PdfPage, PdfTextPage, raw

from nbcli.readers.streams import DAMAGED, ENCRYPTED, ConversionError

MAX_PAGES = 5000
_LOCKED = (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY)
_ACCENTS = dict(
    zip(
        "`´ˆ˜¯˘˙¨˚˝ˇ¸˛",
        "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327\u0328",
        strict=True,
    )
)
_ACCENT = re.compile(rf" ?([{''.join(_ACCENTS)}]) ?")
_LONE_LETTERS = re.compile(r" \w \S{1,2} \w(?!\S)")
# Gaps are shares of a letter's height. One that is much wider than is usual parts two words.
_WIDER, _WIDEST_GAP, _TOUCHING, _OVERLAPPING = 1.3, 0.4, 0.1, -0.2
_EVERYWHERE = (-1e9, 1e9, 1e9, -1e9)


def parts_of(source: str, data: bytes) -> Iterator[str]:
    """The text of each page."""
    try:
        document = PdfDocument(data[data.index(b"%PDF-") :])
    except PdfiumError as error:
        raise ConversionError(source, ENCRYPTED if error.err_code in _LOCKED else DAMAGED) from None
    with closing(document):
        if len(document) > MAX_PAGES:
            raise ConversionError(source, f"more than {MAX_PAGES:,} pages; split it")
        document.init_forms()
        for number in range(len(document)):
            page = document[number]
            typed = _flatten(page)
            if typed is not None:
                page.close()
                page = document[number]
            with closing(page):
                text = "\n".join([_text(_upright(page), page.get_bbox()), *(typed or ())])
            # PDFium marks the hyphens at which it joined a word across two lines.
            yield text.replace("\ufffe", "").replace("\x02", "")


def _flatten(page: PdfPage) -> list[str] | None:
    """Make forms' values and typed-on text part of the page, if it has any.

    Returns the texts that the file leaves for a viewer to draw.
    """
    kinds, typed = set(), []
    for at in range(raw.FPDFPage_GetAnnotCount(page)):
        note = raw.FPDFPage_GetAnnot(page, at)
        kinds.add(kind := raw.FPDFAnnot_GetSubtype(note))
        if kind == raw.FPDF_ANNOT_FREETEXT and not raw.FPDFAnnot_HasKey(note, b"AP"):
            size = raw.FPDFAnnot_GetStringValue(note, b"Contents", None, 0)
            units = (ctypes.c_ushort * (size // 2))()
            raw.FPDFAnnot_GetStringValue(note, b"Contents", units, size)
            typed.append(bytes(units)[:-2].decode("utf-16-le", "replace"))
        raw.FPDFPage_CloseAnnot(note)
    if kinds <= {raw.FPDF_ANNOT_LINK}:
        return None
    page.set_mediabox(*page.get_bbox())  # or a page that inherits its size is cut to US Letter
    raw.FPDFPage_Flatten(page, raw.FLAT_NORMALDISPLAY)
    return typed


def _upright(page: PdfPage) -> PdfTextPage:
    """PDFium muddles the order of text that is shown sideways or upside down."""
    text = page.get_textpage()
    sample = range(0, count := text.count_chars(), count // 15 + 1)
    turns = mode(
        [round(raw.FPDFText_GetCharAngle(text, at) / math.tau * 4) for at in sample] or [0]
    )
    if (rotation := -90 * turns % 360) == page.get_rotation():
        return text
    page.set_rotation(rotation)
    return page.get_textpage()


def _text(page: PdfTextPage, edges: tuple[float, float, float, float]) -> str:
    text = page.get_text_range()
    left, bottom, right, top = edges
    count = partial(raw.FPDFText_GetBoundedText, page)
    overflows = count(left, top, right, bottom, None, 0) < count(*_EVERYWHERE, None, 0)
    is_spaced = _LONE_LETTERS.search(f" {text}".replace("\n", " "))
    if not (overflows or is_spaced or any(map(text.__contains__, _ACCENTS))):
        return str(text)
    # Asking where each character stands is slow, so it is done only for such pages.
    if len(text) != page.count_chars():
        text = "".join([chr(raw.FPDFText_GetUnicode(page, at)) for at in range(page.count_chars())])
    letters, box = list(text), cache(partial(page.get_charbox, loose=True))

    def gap(one: int, other: int) -> float:
        """For the height of the first. It is below 0 if they overlap, however the text runs."""
        a, b = box(one), box(other)
        height = max(a[2] - a[0], a[3] - a[1]) or 1
        return float(max(b[0] - a[2], a[0] - b[2], b[1] - a[3], a[1] - b[3]) / height)

    for line in re.finditer(r"[^\r\n]+", text) if is_spaced else ():
        sizes = [len(word) for word in line[0].split() if any(map(str.isalnum, word))]
        if sizes.count(1) > max(2, len(sizes) / 2):  # Its letters are spaced out.
            spaces = [at for at in range(line.start() + 1, line.end() - 1) if text[at] == " "]
            gaps = {at: gap(at - 1, at + 1) for at in spaces}
            widest = min(_WIDER * median(gaps.values() or [0]), _WIDEST_GAP)
            for at in spaces:
                if gaps[at] < widest and raw.FPDFText_IsGenerated(page, at):
                    letters[at] = ""
    # TeX draws an accent over its letter, and PDFium may give it anywhere in the line.
    for found in _ACCENT.finditer(text):
        accent, (start, end) = found.start(1), found.span()
        near = (accent + side * step for step in range(1, 100) for side in (1, -1))
        bases = (at for at in near if 0 <= at < len(text) and text[at].isalpha())
        if (base := next((at for at in bases if gap(at, accent) < _OVERLAPPING), None)) is not None:
            letter = letters[base].replace("ı", "i") + _ACCENTS[found[1]]
            letters[base], letters[accent] = unicodedata.normalize("NFC", letter), ""
            if start and end < len(text) and gap(start - 1, end) < _TOUCHING:
                letters[start:end] = [""] * (end - start)
    for at in range(len(text)) if overflows else ():
        if box(at)[2] < left or box(at)[0] > right or box(at)[3] < bottom or box(at)[1] > top:
            letters[at] = text[at] if text[at].isspace() else ""
    return "".join(letters).encode("utf-16", "surrogatepass").decode("utf-16", "replace")
