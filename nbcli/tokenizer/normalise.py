"""Make text that reads the same be the same. ASCII text needs none of this."""

from __future__ import annotations

import unicodedata
from itertools import accumulate

import regex

_INVISIBLE = regex.compile(r"\p{Default_Ignorable_Code_Point}+")
_APOSTROPHES = "’‘ʼʹ′´"
_LOOKALIKE_SCRIPT = regex.compile(r"[\u0370-\u052f]")
_MIXED_WORD = r"(?<!\p{L})(?=\p{L}*?[A-Za-z])(?=\p{L}*?[\u0370-\u052f])\p{L}++"
_SCRIPTS_MEET = r"[A-Za-z](?:[\u0370-\u052f]|(?<=[\u0370-\u052f].))"

_CYRILLIC = "аеорсухіјѕкԁһԛԝАВЕКМНОРСТУХІЈЅ"
_LATIN = "aeopcyxijskdhqwABEKMHOPCTYXIJS"
_TO_LATIN = str.maketrans(_CYRILLIC + "αικνορυΑΒΕΖΗΙΚΜΝΟΡΤΥΧ", _LATIN + "aikvopuABEZHIKMNOPTYX")
_TO_CYRILLIC = str.maketrans(_LATIN, _CYRILLIC)


def normalise(text: str) -> str:
    """Compose, drop invisible characters, and put disguised words into one script.

    Case stays, for the word shapes, except where folding it would change the length.
    """
    text = _respell(text)
    if _LOOKALIKE_SCRIPT.search(text) and regex.search(_SCRIPTS_MEET, text):
        text = regex.sub(_MIXED_WORD, _in_one_script, text)
    return text


def original_offsets(text: str) -> list[int]:
    """For each offset in `normalise(text)`, and its end, the offset in `text`."""
    clusters = regex.findall(r"\X", text)
    lengths = {cluster: len(_respell(cluster)) for cluster in set(clusters)}
    starts = accumulate(map(len, clusters), initial=0)
    pairs = zip(clusters, starts, strict=False)
    return [start for cluster, start in pairs for _ in range(lengths[cluster])] + [len(text)]


def _respell(text: str) -> str:
    for apostrophe in _APOSTROPHES:
        text = text.replace(apostrophe, "'")
    text = unicodedata.normalize("NFKC", _INVISIBLE.sub("", text)).replace("İ", "I")
    if len(text.casefold()) == len(text):
        return text
    return text.translate({ord(c): c.casefold() for c in set(text) if len(c.casefold()) > 1})


def _in_one_script(match: regex.Match[str]) -> str:
    word = match[0]
    latin, cyrillic = word.translate(_TO_LATIN), word.translate(_TO_CYRILLIC)
    can_be_latin = not _LOOKALIKE_SCRIPT.search(latin)
    can_be_cyrillic = regex.fullmatch(r"\p{Cyrillic}+", cyrillic)
    if can_be_latin and can_be_cyrillic:
        return cyrillic if 2 * len(_LOOKALIKE_SCRIPT.findall(word)) > len(word) else latin
    return latin if can_be_latin else cyrillic if can_be_cyrillic else word
