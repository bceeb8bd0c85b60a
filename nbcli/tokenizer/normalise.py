"""Make text that reads the same be the same. ASCII text needs none of this."""

from __future__ import annotations

import re
import unicodedata
from array import array
from functools import lru_cache

import numpy as np

from nbcli.arrays import Array

# Unicode's default ignorable code points, spelled out since `regex` is slow to import.
_INVISIBLE = re.compile(
    "[\xad\u034f\u061c\u115f\u1160\u17b4\u17b5\u180b-\u180f\u200b-\u200f\u202a-\u202e\u2060-\u206f"
    "\u3164\ufe00-\ufe0f\ufeff\uffa0\ufff0-\ufff8\U0001bca0-\U0001bca3\U0001d173-\U0001d17a"
    "\U000e0000-\U000e0fff]+"
)
_SIGNS = {"\xa0": " "} | dict.fromkeys("’‘ʼʹ′´", "'")
# Turkish has two forms of i, which capitals mix up. Arabic stretches words with a tatweel, and
# Persian and Urdu keyboards have their own forms of yeh, kaf and heh.
_LETTERS = {"İ": "I", "ı": "i", "\u0640": "", "ی": "ي", "ى": "ي", "ک": "ك", "ہ": "ه"}
_LETTERS |= {
    unicodedata.lookup(f"LATIN LETTER SMALL CAPITAL {letter}"): letter
    for letter in "abcdefghijklmnopqrstuvwyz"
}
_MARK = "[\u0300-\u036f\u0488\u0489\u1ab0-\u1aff\u1dc0-\u1dff\u20d0-\u20e0\ufe20-\ufe2f]"
# Once composed, no language has marks left on a plain letter, or more than two accents on another.
_ACCENTS = "[\u0300-\u030c\u0323-\u0328]{1,2}+"
_STRAY_MARKS = f"(?s)([!-~]|(?!{_MARK}).(?!{_ACCENTS}(?!{_MARK}))){_MARK}+"
_UNUSUAL = re.compile(f"[{''.join(_LETTERS)}]|{_MARK}")
# What follows a right-to-left override is shown backwards, unless its script runs that way.
_OVERRIDDEN = r"\u202e([^\n\u202c\u202e\u0590-\u08ff]*+)(?![\u0590-\u08ff])"
_ASCII = bytes(range(128))
# Greek, Cyrillic, Armenian and Cherokee, and a few phonetic signs.
_LOOKALIKE = "[\u0370-\u058f\u13a0-\u13ffɑɡɩ]"
_MIXED_WORD = rf"(?<!\p{{L}})(?=\p{{L}}*?[A-Za-z])(?=\p{{L}}*?{_LOOKALIKE})\p{{L}}++"
_SCRIPTS_MEET = rf"[A-Za-z](?:{_LOOKALIKE}|(?<={_LOOKALIKE}.))"

_CYRILLIC = "аеорсухіјѕкԁһԛԝАВЕКМНОРСТУХІЈЅ"
_LATIN = "aeopcyxijskdhqwABEKMHOPCTYXIJS"
_TO_CYRILLIC = str.maketrans(_LATIN, _CYRILLIC)
_TO_LATIN = str.maketrans(
    _CYRILLIC + "ҽғӏαικνορυΑΒΕΖΗΙΚΜΝΟΡΤΥΧ" + "հոօսցզՕՏՍ" + "ᎪᏴᏟᎠᎬᏀᎻᎫᏦᏞᎷᏢᎡᏚᎢᏙᎳᏃ" + "ɑɡɩ",
    _LATIN + "eflaikvopuABEZHIKMNOPTYX" + "hnougqOSU" + "ABCDEGHJKLMPRSTVWZ" + "agi",
)


def normalise(text: str) -> str:
    """Compose, drop invisible characters, and put disguised words into one script.

    Case stays, for the word shapes, except where folding it would change the length.
    """
    if "\u202e" in text:
        text = re.sub(_OVERRIDDEN, lambda run: "\u202e" + run[1][::-1], text)
    text = _respell(text)
    if re.search(_LOOKALIKE, _beyond_ascii(text)) and re.search(_SCRIPTS_MEET, text):
        import regex

        text = regex.sub(_MIXED_WORD, lambda word: _in_one_script(word[0]), text)
    return text


def restore_offsets(text: str, spans: Array) -> None:
    """Move spans of `normalise(text)` to where they are in `text`."""
    characters = set(text)
    joining = "\u0301" + "".join(filter(_joins, characters))
    odd = joining + "".join(c for c in characters if len(_respell(c)) != 1)
    # Each stretch that changes its length: its end when normalised, and its end in the text.
    new_ends, ends = array("q", [0]), array("q", [0])
    length_of = lru_cache(maxsize=4096)(lambda stretch: len(_respell(stretch)))
    for run in re.finditer(f"[{odd}][{joining}]*", text):
        stretch = text[max(run.start() - (run[0][0] in joining), 0) : run.end()]
        if growth := length_of(stretch) - len(stretch):
            new_ends.append(new_ends[-1] + run.end() - ends[-1] + growth)
            ends.append(run.end())
    for offsets in spans.T:
        before = np.searchsorted(new_ends[1:], offsets, "right")
        offsets += np.subtract(ends, new_ends).take(before)
        offsets[:] = np.minimum(offsets, np.append(ends, len(text)).take(before + 1))


def _joins(character: str) -> bool:
    """Whether it may merge with the one before, as marks and the parts of Hangul syllables do."""
    first = unicodedata.normalize("NFKD", character)[0]
    is_mark = unicodedata.category(first).startswith("M") or "\u1160" <= first <= "\u11ff"
    return is_mark or not _respell(character)


def _respell(text: str) -> str:
    for sign, plain in _SIGNS.items():
        text = text.replace(sign, plain)
    if text.isascii():
        return text
    if _INVISIBLE.search(_beyond_ascii(text)):
        text = _INVISIBLE.sub("", text)
    text = unicodedata.normalize("NFKC", text)
    rare = _beyond_ascii(text)
    unusual = set(_UNUSUAL.findall(rare))
    for letter in unusual.intersection(_LETTERS):
        text = text.replace(letter, _LETTERS[letter])
    if unusual.difference(_LETTERS):
        text = re.sub(_STRAY_MARKS, _unmarked, text)
    if len(rare.casefold()) == len(rare):
        return text
    return text.translate({ord(c): c.casefold() for c in set(rare) if len(c.casefold()) > 1})


def _unmarked(marked: re.Match[str]) -> str:
    """In a heap of marks on a Latin letter, the one that has merged with it is stray too."""
    letter = unicodedata.normalize("NFD", marked[1])[0]
    return letter if letter.isascii() else marked[1]


def _beyond_ascii(text: str) -> str:
    """The characters that need a look. In most mail they are few, and this is quick."""
    data = text.encode("utf-8", "surrogatepass")
    return data.translate(None, _ASCII).decode("utf-8", "surrogatepass")


def _in_one_script(word: str) -> str:
    import regex

    latin, cyrillic = word.translate(_TO_LATIN), word.translate(_TO_CYRILLIC)
    can_be_latin = not re.search(_LOOKALIKE, latin)
    can_be_cyrillic = regex.fullmatch(r"\p{Cyrillic}+", cyrillic)
    if can_be_latin and can_be_cyrillic:
        return cyrillic if 2 * len(re.findall(_LOOKALIKE, word)) > len(word) else latin
    return latin if can_be_latin else cyrillic if can_be_cyrillic else word
