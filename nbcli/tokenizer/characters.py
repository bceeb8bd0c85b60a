"""What each character is to the tokenizer, packed into one integer: its traits.

From the lowest bit: the kind (3 bits), whether it is a capital (1), a digit's value (4), and the
case-folded code point, with every digit as 0.
"""

from __future__ import annotations

import sys
import unicodedata

import numpy as np

from nbcli.arrays import Array, distinct

SPACE = 0
PUNCTUATION = 1  # a token, but not a word
LETTER = 2  # digits and the marks of spaced scripts too; a run is a word
KATAKANA = 3  # a run is a word
SYMBOL = 4  # a word by itself: a Han character, an emoji, a currency sign
SYLLABLE = 5  # of a script without spaces, where two neighbours make a word
TAIL = 6  # stays with the character before it

KIND = 0b111
CAPITAL = 0b1000
DIGIT_SHIFT = 4
DIGIT = 0b1111 << DIGIT_SHIFT
CODE_SHIFT = 8
BLANK, LINE_BREAK = ord(" ") << CODE_SHIFT, ord("\n") << CODE_SHIFT

_UNSPACED = r"[\p{Hiragana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]"
# The first pattern that matches gives the kind; any other character is a space.
_KINDS = (
    (TAIL, rf"\p{{Emoji_Modifier}}|(?=\p{{M}}){_UNSPACED}"),
    (SYLLABLE, rf"(?=\p{{L}}){_UNSPACED}"),
    (KATAKANA, r"[\p{Katakana}ー]"),
    (SYMBOL, r"[\p{Han}\p{Extended_Pictographic}\p{Regional_Indicator}\p{Sc}]"),
    (LETTER, r"[\p{L}\p{N}\p{Mn}\p{Mc}]"),
    (PUNCTUATION, r"[\p{P}\p{S}]"),
)
_CATEGORIES = dict.fromkeys(["L", "N", "Mn", "Mc"], LETTER)
_CATEGORIES |= {"Sc": SYMBOL, "P": PUNCTUATION, "S": PUNCTUATION}
_BLOCK = 1 << 16

# Filled as characters turn up; zero is one that has not.
_table = np.zeros(sys.maxunicode + 1, np.uint32)


def traits_of(text: str) -> Array:
    """One integer for each character of the text."""
    traits = np.empty(len(text), np.uint32)
    for start in range(0, len(text), _BLOCK):
        encoded = text[start : start + _BLOCK].encode("utf-32-le", "surrogatepass")
        codes, block = np.frombuffer(encoded, "<u4"), traits[start : start + _BLOCK]
        _table.take(codes, out=block, mode="clip")
        if not block.min():
            unseen = distinct(codes[block == 0])
            _table[unseen] = _describe(list(map(chr, unseen.tolist())))
            _table.take(codes, out=block, mode="clip")
    return traits


def folded_text(traits: Array) -> str:
    """The case-folded text that has these traits."""
    codes = (traits >> CODE_SHIFT) + ((traits & DIGIT) >> DIGIT_SHIFT)
    return str(codes.astype("<u4").tobytes(), "utf-32-le")


def _describe(characters: list[str]) -> list[int]:
    kinds = {character: _plain_kind(character) for character in characters}
    if others := "".join(character for character, kind in kinds.items() if kind is None):
        import regex  # Slow to import, and most messages never get here.

        for kind, pattern in reversed(_KINDS):
            kinds |= dict.fromkeys(regex.findall(pattern, others), kind)
    return [_traits(character, kinds[character] or SPACE) for character in characters]


def _plain_kind(character: str) -> int | None:
    """What `_KINDS` says of a character whose category settles it, as in most alphabets."""
    if character in "©®":
        return SYMBOL
    if not (character < "\u0600" or "\u1e00" <= character < "\u203c" or character == "€"):
        return None
    category = unicodedata.category(character)
    return (
        None if category == "Cn" else _CATEGORIES.get(category, _CATEGORIES.get(category[0], SPACE))
    )


def _traits(character: str, kind: int) -> int:
    if kind == SPACE:
        return LINE_BREAK if character == "\n" else BLANK
    if character.isdecimal():
        return ord("0") << CODE_SHIFT | int(character) << DIGIT_SHIFT | LETTER
    return ord(character.casefold()[0]) << CODE_SHIFT | CAPITAL * character.isupper() | kind
