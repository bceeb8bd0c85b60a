"""Bytes to text: chardetng guesses an encoding, and webencodings knows what its name means."""

from __future__ import annotations

import codecs

# The detector is slow, and has long made up its mind by then.
SAMPLE_BYTES = 1 << 16
UTF16_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
# ISO-2022-JP is valid ASCII, but for what this escape means.
_JAPANESE_ESCAPE = b"\x1b$"
_ASCII = bytes(range(128))


def decode(data: bytes, declared: str | None = None) -> str:
    """Decode by the byte order mark, else the declared charset if known, else the detected one."""
    if declared is None and data.isascii() and b"\x1b" not in data:
        return data.decode("ascii")
    import webencodings

    encoding = webencodings.lookup(declared) if declared and declared.isascii() else None
    # The "replacement" encoding is how browsers refuse a charset: it discards the text.
    if encoding is None or encoding.name == "replacement":
        return data.decode(encoding_of(data), "replace")
    text: str = webencodings.decode(data, encoding)[0]
    return text


def encoding_of(sample: bytes) -> str:
    """The Python codec for some data, given all of it or at least its first SAMPLE_BYTES.

    The codec drops a byte order mark.
    """
    if sample.startswith(UTF16_MARKS):
        return "utf-16"
    if sample.startswith(codecs.BOM_UTF8):
        return "utf-8-sig"
    # The detector would say the same, at a hundredth of the speed.
    if _JAPANESE_ESCAPE not in sample and _starts_as_utf8(sample):
        return "utf-8"
    import chardetng_py
    import webencodings

    first_high_byte = len(sample) - len(sample.lstrip(_ASCII))
    detector = chardetng_py.EncodingDetector()
    start = 0 if sample.isascii() else sample.rfind(b"\n", 0, first_high_byte) + 1
    detector.feed(sample[start : first_high_byte + SAMPLE_BYTES], last=len(sample) < SAMPLE_BYTES)
    name = detector.guess(tld=None, allow_utf8=sample.isascii())
    # webencodings widens some encodings, as browsers do, but lacks the detector's name for Thai.
    encoding = webencodings.lookup(name)
    return str(encoding.codec_info.name) if encoding else name


def _starts_as_utf8(sample: bytes) -> bool:
    try:
        text, used = codecs.utf_8_decode(sample, "strict", False)
    except UnicodeDecodeError:
        return False
    # A character may be cut short, but that alone is no sign of UTF-8.
    return used == len(sample) or not text.isascii()


def is_utf8(data: bytes) -> bool:
    if data.isascii():
        return _JAPANESE_ESCAPE not in data
    try:
        data.decode()
    except UnicodeDecodeError:
        return False
    return True
