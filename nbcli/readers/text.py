"""Bytes to text, and the digest by which a model recognises a text that it has learned."""

from __future__ import annotations

import codecs
import re
from encodings.aliases import aliases
from functools import lru_cache

from xxhash import xxh3_64_intdigest

# How much of a stream the detector needs to have made up its mind.
SAMPLE_BYTES = 1 << 16
# The longer come first, since the mark of UTF-32 starts like that of UTF-16.
WIDE_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
}
MARKS = (codecs.BOM_UTF8, *WIDE_MARKS)
# ISO-2022-JP is valid ASCII, but for what this escape means.
_JAPANESE_ESCAPE = b"\x1b$"
# What browsers detect. With more to choose from, the detector misreads more short texts.
_DETECTED = (
    *(f"cp{page}" for page in (866, 874, 932, 949, *range(1250, 1259))),
    *(f"iso8859-{part}" for part in (2, 5, 7)),
    *("koi8-r", "koi8-u", "gb18030", "big5hkscs", "euc_jis_2004", "iso2022_jp_2", "utf-8"),
)
# Curly quotes, dashes, £ and the like in cp1252. With only these, a text is in no other encoding,
# unless it uses one of the last three as a letter.
_SIGNS = bytes(range(128)) + "€…‘’“”•–—™\xa0°·£©®".encode("cp1252")
_SIGN_AS_LETTER = rb"[\xa3\xa9\xae][A-Za-z]{2}"
# A tag that can be read as ASCII is not in UTF-16, whatever it says.
_META_CHARSET = rb"""(?i)<meta\s[^<>]*?charset\s*+=[\s"']*+(?!utf|unicode|ucs)([\w.:-]++)"""
# Mailers put a charset's extensions under its old name.
_WIDER = {"gbk": "gb18030", "euc_jp": "euc_jis_2004", "iso2022_jp": "iso2022_jp_2"}
# The escapes of ISO-2022-JP for which Python has a codec of their own.
_EXTENSIONS = {b"(I": "ext", b"$(O": "3", b"$(P": "2004", b"$(Q": "2004"}


def decode(data: bytes, declared: str = "") -> str:
    """Decode by the byte order mark, else the declared charset if known, else the detected one."""
    if data.startswith(MARKS):
        return data.decode(wide_codec(data) or "utf-8", "replace")[1:]
    codec = codec_named(declared) or encoding_of(data)
    if codec.startswith("iso2022_jp"):
        # JIS X 0213 has the signs, such as ①, that Windows adds to JIS X 0208.
        data = data.replace(b"\x1b$B", b"\x1b$(Q")
        return "".join(map(_japanese, re.split(rb"(?=\x1b[$(])", data)))
    text = data.decode(codec, "replace")
    # UTF-7 can spell half of a character.
    return text.encode(errors="replace").decode() if codec == "utf-7" else text


def wide_codec(data: bytes) -> str | None:
    """The form of UTF-16 or UTF-32 whose byte order mark the data starts with."""
    return next((codec for mark, codec in WIDE_MARKS.items() if data.startswith(mark)), None)


def encoding_of(data: bytes, is_whole: bool = True) -> str:
    """The detected encoding. Data that is not whole may end within a character."""
    # The detector takes 100 ms to load and 200 times as long a call, so clear cases go without it.
    if is_utf8(data, is_whole) or data.startswith(codecs.BOM_UTF8):
        return "utf-8"
    if not (data.isascii() or data.translate(None, _SIGNS) or re.search(_SIGN_AS_LETTER, data)):
        return "cp1252"
    import chardet

    # After 200 lines of ASCII, it would misread any one line of Cyrillic or Chinese.
    data = b"\n".join(line for line in data.splitlines() if not is_ascii(line))
    found = chardet.detect(data, include_encodings=_DETECTED, compat_names=False)
    return found["encoding"] or "cp1252"


def charset_of_page(html: bytes) -> str:
    """What a <meta> tag names, if anything. A page saved again in UTF-8 often keeps its old tag."""
    start = b"" if is_utf8(html) else re.sub(rb"(?s)<!--.*?(?:-->|$)", b"", html[:SAMPLE_BYTES])
    found = re.search(_META_CHARSET, start)
    return found[1].decode().lower() if found else ""


@lru_cache(maxsize=256)
def codec_named(charset: str) -> str | None:
    """What browsers mean by the name, or else Python, which knows UTF-7 and the DOS code pages."""
    if charset == "utf-8":
        return charset
    # ASCII is what mailers claim by default; it says nothing about bytes beyond it.
    if charset in ("", "us-ascii", "ascii"):
        return None
    import webencodings

    encoding = webencodings.lookup(charset) if charset.isascii() else None
    # The "replacement" encoding is how browsers refuse a charset: it discards the text.
    if encoding and encoding.name not in ("replacement", "x-user-defined"):
        codec: str = encoding.codec_info.name
        return _WIDER.get(codec, codec)
    name = re.sub(r"^(?:x_)?(?:ibm|dos|windows|cp)_?", "cp", re.sub(r"\W", "_", charset.lower()))
    name = aliases.get(name, name)
    try:
        # Python has codecs that are no charsets, and charsets that no mail reader would obey.
        is_charset = name in aliases.values() or re.fullmatch(r"cp[0-9]{3}", name)
        codec = codecs.lookup(name).name if is_charset and b"az".decode(name) == "az" else ""
        return _WIDER.get(codec, codec) or None
    except (LookupError, UnicodeError):
        return None


def _japanese(stretch: bytes) -> str:
    """A stretch of ISO-2022-JP in one character set."""
    extension = _EXTENSIONS.get(stretch[1:3]) or _EXTENSIONS.get(stretch[1:4], "2")
    return stretch.decode(f"iso2022_jp_{extension}", "replace")


def is_ascii(data: bytes) -> bool:
    """Whether the data is ASCII and means it, as ISO-2022-JP does not."""
    return data.isascii() and (b"\x1b" not in data or _JAPANESE_ESCAPE not in data)


def is_utf8(data: bytes, is_whole: bool = True) -> bool:
    """Whether it is valid UTF-8. Data that is not whole may end within a character."""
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


def digests_as_text(data: bytes) -> list[int]:
    """The identities that a file has as a plain text, whichever encoding is detected."""
    names = ["utf-8"] if is_utf8(data) else _DETECTED
    return [text_digest(data.decode(codec, "replace")) for codec in names]


def text_digest(text: str) -> int:
    """The identity of a plain text, whether it is a file, a line, a row or a string."""
    return xxh3_64_intdigest(tidy(text).encode("utf-8", "surrogatepass"))
