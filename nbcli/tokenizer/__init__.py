"""Text to tokens, for any script.

`regex` normalises the text and says what kind each character is. The cutting is then done on
arrays, a whole batch at a time, so a token never has to become a Python string.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from nbcli.arrays import Array, Indexes, Keys, Mask, bounds_of, ranges
from nbcli.tokenizer import characters as chars
from nbcli.tokenizer.hashing import LONGEST_TOKEN, Hashes, hash_spans

_APOSTROPHE = ord("'") << chars.CODE_SHIFT | chars.PUNCTUATION
_COLOUR_CODE = r"\x1b\[[0-9;]*m"  # as logs have them
_LONGEST_PUNCTUATION = 2  # "!!" stands for any longer run


class Tokens(NamedTuple):
    """The tokens of several texts, as spans of those texts joined together."""

    traits: Array
    offsets: Indexes  # of each text, in characters
    bounds: Indexes  # of each text, in tokens
    starts: Indexes
    ends: Indexes
    is_word: Mask
    hashes: Hashes

    def letters(self, chosen: Indexes) -> tuple[Array, Indexes]:
        """The traits of the chosen tokens, each after a space, and how many each token takes."""
        starts = self.starts[chosen] - 1
        lengths = self.ends[chosen] - starts
        traits = self.traits.take(ranges(starts, lengths))
        traits[bounds_of(lengths)[:-1]] = chars.BLANK
        return traits, lengths

    def have_digits(self, chosen: Indexes) -> Mask:
        """Told by their hashes, which miss a word such as "x0" whose only digits are later 0s."""
        first = self.traits.take(self.starts.take(chosen)) >> chars.CODE_SHIFT
        found: Mask = self.hashes.exact.take(chosen) != self.hashes.masked.take(chosen)
        found |= first == ord("0")
        return found

    def after_line_breaks(self) -> Indexes:
        """The number of the token that follows each line break."""
        breaks: Indexes = (self.traits == chars.LINE_BREAK).nonzero()[0]
        return self.starts.searchsorted(breaks)

    def spell(self, chosen: Indexes) -> list[str]:
        """The chosen tokens as text, in folded case."""
        return chars.folded_text(self.letters(chosen)[0]).split(" ")[1:]

    def spans_in(self, text: str, chosen: Indexes) -> Array:
        """Where some tokens of the first text start and end in its original form, in rows."""
        spans = np.empty((len(chosen), 2), np.int32)
        for column, edges in enumerate((self.starts, self.ends)):
            spans[:, column] = edges.take(chosen)
        spans -= self.offsets[0]
        if not text.isascii():
            from nbcli.tokenizer.normalise import restore_offsets

            restore_offsets(text, spans)
        return spans


def tokenize(texts: Sequence[str]) -> Tokens:
    """Cut texts into words and punctuation: "Don't wait!!!" gives `don't`, `wait` and `!!`."""
    if not all(map(str.isascii, texts)):
        from nbcli.tokenizer.normalise import normalise

        texts = [text if text.isascii() else normalise(text) for text in texts]
    traits, offsets = _join(texts)
    kinds = traits.astype(np.uint8) & chars.KIND
    starts, ends = _cut(traits, kinds)
    token_kinds = kinds.take(starts)
    starts, ends, token_kinds = _pair_syllables(starts, ends, token_kinds)
    is_word = token_kinds != chars.PUNCTUATION
    longest = is_word * np.uint8(LONGEST_TOKEN - _LONGEST_PUNCTUATION) + _LONGEST_PUNCTUATION
    np.minimum(ends, starts + longest, out=ends)
    hashes = hash_spans(traits, starts, ends)
    return Tokens(traits, offsets, starts.searchsorted(offsets), starts, ends, is_word, hashes)


def words(text: str) -> list[str]:
    """The plain words of a text, as the textbook methods count them."""
    tokens = tokenize([text])
    return tokens.spell(tokens.is_word.nonzero()[0])


def hash_words(spellings: Sequence[str]) -> Keys:
    """The exact hashes of words that `Tokens.spell` gave."""
    bounds = bounds_of(np.fromiter(map(len, spellings), np.intp, len(spellings)))
    codes = np.frombuffer("".join(spellings).encode("utf-32-le", "surrogatepass"), "<u4")
    ends = np.minimum(bounds[1:], bounds[:-1] + LONGEST_TOKEN)
    # They are folded already, and a digit adds its value to the code of 0 anyway.
    return hash_spans(codes << chars.CODE_SHIFT, bounds[:-1], ends).exact


def _join(texts: Sequence[str]) -> tuple[Array, Indexes]:
    """Put a space between the texts and at both ends, so that no token needs an edge case."""
    lengths = np.fromiter(map(len, texts), np.intp, len(texts))
    joined = " ".join(["", *texts, ""])
    if "\x1b" in joined:
        joined = re.sub(_COLOUR_CODE, lambda code: " " * len(code[0]), joined)
    return chars.traits_of(joined), bounds_of(lengths + 1) + 1


def _cut(traits: Array, kinds: Array) -> tuple[Indexes, Indexes]:
    apostrophes = (traits == _APOSTROPHE).nonzero()[0]
    inner = (kinds[apostrophes - 1] == chars.LETTER) & (kinds[apostrophes + 1] == chars.LETTER)
    kinds[apostrophes[inner]] = chars.LETTER

    before, after = kinds[:-1], kinds[1:]
    joined = (before == after) & ((after == chars.LETTER) | (after == chars.KATAKANA))
    joined |= (traits[:-1] == traits[1:]) & (after == chars.PUNCTUATION)
    joined |= (after == chars.TAIL) & (before != chars.SPACE)
    starts = ((after != chars.SPACE) > joined).nonzero()[0]
    ends = ((before != chars.SPACE) > joined).nonzero()[0]
    starts += 1
    ends += 1
    return starts, ends


def _pair_syllables(starts: Indexes, ends: Indexes, kinds: Array) -> tuple[Indexes, Indexes, Array]:
    """Turn each run of syllables into its overlapping pairs: ABCD gives AB, BC and CD."""
    syllable = kinds == chars.SYLLABLE
    if not syllable.any():
        return starts, ends, kinds
    leads = np.append(syllable[:-1] & syllable[1:] & (ends[:-1] == starts[1:]), False)
    kept = leads | ~np.roll(leads, 1)
    return starts[kept], np.where(leads, np.roll(ends, -1), ends)[kept], kinds[kept]
