"""The text of a PDF file, by PDFium."""

from __future__ import annotations

import threading
from contextlib import closing

import pypdfium2

from nbcli.documents import MAX_DOCUMENT_BYTES
from nbcli.readers.streams import DAMAGED, ENCRYPTED, ConversionError

MAX_PAGES = 5000
_LOCKED = (pypdfium2.raw.FPDF_ERR_PASSWORD, pypdfium2.raw.FPDF_ERR_SECURITY)
# PDFium may be used by only one thread at a time.
_LOCK = threading.Lock()
# It marks the hyphens at which it joined a word across two lines.
_JOINS = dict.fromkeys(map(ord, "\x02\ufffe"))


def text_of(data: bytes, source: str) -> str:
    texts, room = [], MAX_DOCUMENT_BYTES
    try:
        with _LOCK, closing(pypdfium2.PdfDocument(data)) as document:
            if len(document) > MAX_PAGES:
                raise ConversionError(source, f"more than {MAX_PAGES:,} pages; split it")
            for page in document:
                with closing(page), closing(page.get_textpage()) as text_page:
                    texts.append(text_page.get_text_bounded())
                if (room := room - len(texts[-1])) < 0:
                    break  # to be refused
    except pypdfium2.PdfiumError as error:
        raise ConversionError(
            source, ENCRYPTED if error.err_code in _LOCKED else DAMAGED
        ) from error
    return "\n".join(texts).translate(_JOINS)
