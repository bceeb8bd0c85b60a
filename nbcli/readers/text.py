"""Bytes to text, and the digest by which a model recognises a text that it has learned."""

from __future__ import annotations

import codecs

from xxhash import xxh3_64_intdigest

# How much of a stream the detector needs to have made up its mind.
SAMPLE_BYTES = 1 << 16
UTF16_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
# ISO-2022-JP is valid ASCII, but for what this escape means.
_JAPANESE_ESCAPE = b"\x1b$"


def decode(data: bytes, declared: str | None = None) -> str:
    """Decode by the byte order mark, else the declared charset if known, else the detected one."""
    if declared is None and is_ascii(data):
        return data.decode("ascii")
    import webencodings

    encoding = webencodings.lookup(declared) if declared and declared.isascii() else None
    # The "replacement" encoding is how browsers refuse a charset: it discards the text.
    is_known = encoding is not None and encoding.name != "replacement"
    text: str = webencodings.decode(data, encoding if is_known else encoding_of(data))[0]
    return text


def encoding_of(data: bytes, is_whole: bool = True) -> str:
    """The detected encoding, by a name that webencodings knows. A byte order mark overrules it."""
    # The detector would say the same, at a hundredth of the speed.
    if is_utf8(data, is_whole):
        return "utf-8"
    import chardetng_py

    detector = chardetng_py.EncodingDetector()
    detector.feed(data, last=is_whole)
    name: str = detector.guess(tld=None, allow_utf8=True)
    return "windows-874" if name == "cp874" else name


def is_ascii(data: bytes) -> bool:
    return data.isascii() and (b"\x1b" not in data or _JAPANESE_ESCAPE not in data)


def is_utf8(data: bytes, is_whole: bool = True) -> bool:
    """Data that is not whole may end within a character."""
    if data.isascii():
        return is_ascii(data)
    try:
        codecs.utf_8_decode(data, "strict", is_whole)
    except UnicodeDecodeError:
        return False
    return True


def tidy(text: str) -> str:
    """The text without what editors change unasked: BOM, line-end style, trailing white space."""
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    return text.lstrip("\ufeff").rstrip()


def text_digest(text: str) -> int:
    """The identity of a plain text, whether it is a file, a line, a row or a string."""
    return xxh3_64_intdigest(tidy(text).encode("utf-8", "surrogatepass"))
