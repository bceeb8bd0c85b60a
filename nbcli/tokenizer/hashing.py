"""64-bit hashes of many stretches of text at once. Stored models depend on every constant here.

A stretch's hash is a polynomial in its characters, so it is the difference of two running sums.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from nbcli.arrays import Array, Indexes, Keys
from nbcli.tokenizer.characters import CODE_SHIFT, DIGIT, DIGIT_SHIFT

STEM_LENGTH = 5
LONGEST_TOKEN = 48
SCRAMBLE = np.uint64(0xD1342543DE82EF95)

_BASE = 0x9E3779B97F4A7C15
_BLOCK = 1 << 15  # characters at a time, to stay in the processor's cache
_POWERS = np.full(_BLOCK + LONGEST_TOKEN, _BASE, np.uint64).cumprod()
_INVERSES = np.full(_BLOCK, pow(_BASE, -1, 1 << 64), np.uint64).cumprod() * SCRAMBLE


class Hashes(NamedTuple):
    exact: Keys
    masked: Keys  # with digits as 0
    stem: Keys  # of the first few characters, with digits as 0


def hash_spans(traits: Array, starts: Indexes, ends: Indexes) -> Hashes:
    """Hash ordered spans, none longer than `LONGEST_TOKEN`."""
    hashes = np.empty((3, len(starts)), np.uint64)
    offsets = range(0, len(traits), _BLOCK)
    cuts = starts.searchsorted([*offsets, len(traits)]).tolist()
    for offset, first, last in zip(offsets, cuts, cuts[1:], strict=False):
        block = traits[offset : offset + _BLOCK + LONGEST_TOKEN]
        spans = slice(first, last)
        _hash_block(block, starts[spans] - offset, ends[spans] - offset, hashes[:, spans])
    return Hashes(*hashes)


def _hash_block(traits: Array, starts: Indexes, ends: Indexes, out: Keys) -> None:
    exact, masked, stem = out
    sums = np.zeros(len(traits) + 1, np.uint64)
    np.multiply(traits >> CODE_SHIFT, _POWERS[: len(traits)], out=sums[1:])
    sums.cumsum(out=sums)
    before = sums.take(starts)
    np.subtract(sums.take(ends), before, out=masked)
    np.subtract(sums.take(np.minimum(ends, starts + STEM_LENGTH)), before, out=stem)

    exact[:] = masked
    digits = ((traits & DIGIT) != 0).nonzero()[0]
    if len(digits) and len(starts):
        owners = starts.searchsorted(digits, "right") - 1
        inside = (owners >= 0) & (digits < ends[owners])
        digits = digits[inside]
        values = (traits[digits] & DIGIT) >> DIGIT_SHIFT
        np.add.at(exact, owners[inside], values * _POWERS[digits])

    out *= _INVERSES.take(starts)
    out ^= out >> 32
