"""The digests by which a model recognises a document that it has learned."""

from __future__ import annotations

from xxhash import xxh3_64_intdigest


def tidy(text: str) -> str:
    """The text without what editors change unasked: BOM, line-end style, trailing white space."""
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    return text.lstrip("\ufeff").rstrip()


def text_digest(text: str) -> int:
    """The identity of a plain text, whether it is a file, a line, a row or a string."""
    return xxh3_64_intdigest(tidy(text).encode("utf-8", "surrogatepass"))
