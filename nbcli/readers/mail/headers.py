"""Mail headers: where they end, and what they say (RFC 5322, 2047 and 2231). Lines end in LF."""

from __future__ import annotations

import re
from binascii import a2b_base64, a2b_qp

from nbcli.readers.text import codec_named, decode, encoding_of

_FIELD_LINE = re.compile(rb"[!-9;-~]++:(?!//)|[ \t]")
_BEFORE_OTHER_LINE = re.compile(rb"\n(?!%s)" % _FIELD_LINE.pattern)
_FOLD = re.compile(r"\n[ \t]")
# The patterns that few messages need are left for `re` to compile on first use.
_STRUCTURAL_FIELD = rb"(?i)\n(?:content-type|content-transfer-encoding|message-id|received):"
# RFC 2231 lets a language follow the charset.
_ENCODED_WORD = r"=\?([^?*]{0,40})(?:\*[\w-]*)?\?([bBqQ])\?((?:[\t ->@-~]*+\?){1,9}?)="
# A closing quote may be missing.
_PARAMETER = r'[;\s]([\w-]++)(?:\*(\d+))?(\*?)\s*+=\s*+(?:"((?:[^"\\]|\\.)*)"|"?([^;]*))'


def header_end(data: bytes, start: int) -> int:
    """Where the header that begins at `start` ends. A blank line need not follow it."""
    if not _FIELD_LINE.match(data, start):
        return start
    last_line_end = _BEFORE_OTHER_LINE.search(data, start)
    position = last_line_end.end() if last_line_end else len(data)
    if not data.startswith(b"\n", position):
        # Either the body starts right here, or this line is damage within the header.
        blank_line = data.find(b"\n\n", position)
        if blank_line > 0 and re.search(_STRUCTURAL_FIELD, data[position:blank_line]):
            return blank_line + 1
    return position


def closed_up(data: bytes) -> bytes:
    """The data without the white space that old mailers put before its header's colons."""
    # Without a blank line after them, such lines are more likely the start of a text.
    header = re.match(rb"(?:From .*\n)?(?:(?:[!-9;-~]++[ \t]*+:|[ \t]).*\n)+\r?\n", data)
    if header and re.search(rb"\n[!-9;-~]++[ \t]++:", b"\n" + header[0]):
        return re.sub(rb"(?m)^([!-9;-~]++)[ \t]++:", rb"\1:", header[0]) + data[header.end() :]
    return data


def split_fields(header: str) -> list[tuple[str, str]]:
    """Each field as (lower-case name, unfolded value). A line that is no field has no name."""
    fields = []
    for line in _FOLD.sub(" ", header.lstrip()).split("\n"):
        name, colon, value = line.partition(":")
        if colon and " " not in name:
            fields.append((name.lower(), value.strip()))
        elif line:
            fields.append(("", line))
    return fields


def parameters(value: str) -> dict[str, str]:
    """Those of a field such as Content-Type: `text/html; Charset="big5"` has a charset of big5."""
    found: dict[str, str] = {}
    written = re.findall(_PARAMETER, value)
    # RFC 2231 cuts a long value into numbered sections, which may come in any order.
    for name, number, star, quoted, bare in sorted(written, key=lambda one: int(one[1] or 0)):
        name, text = name.lower(), quoted or bare.strip()
        if star:  # Only its ASCII is wanted, so its charset does not matter.
            text = re.sub(r"%([2-7][0-9a-fA-F])", lambda byte: chr(int(byte[1], 16)), text)
            text = text.split("'", 2)[-1]
        if name not in found or star or number:
            found[name] = found.get(name, "") + text if int(number or 0) else text
    return found


def decode_words(value: str) -> str:
    """A header value with its encoded words decoded."""
    if "=?" not in value or "?=" not in value:
        return value
    # A character may be split between two words, so neighbours are decoded together.
    runs: list[tuple[str, str, bytearray]] = []
    position = 0
    for word in re.finditer(_ENCODED_WORD, value):
        try:
            text = word[3].removesuffix("?")
            data = a2b_base64(text + "==") if word[2] in "bB" else a2b_qp(text, header=True)
        except ValueError:
            continue
        gap = value[position : word.start()]
        gap = "" if position and gap.isspace() else gap
        if gap or not runs or word[1].lower() != runs[-1][1]:
            runs.append((gap, word[1].lower(), bytearray()))
        runs[-1][2].extend(data)
        position = word.end()
    # Words in an unknown charset share one detected encoding, since detection is slow.
    guess = encoding_of(b" ".join([run for _, charset, run in runs if not codec_named(charset)]))
    texts = [
        gap + decode(bytes(run), name if codec_named(name) else guess) for gap, name, run in runs
    ]
    return "".join(texts) + value[position:]
