"""The views of a document's text.

All but the words look only at how it starts or ends: that is where they help, and it bounds
their cost in time and in model size.
"""

from __future__ import annotations

from collections.abc import Iterator, Set

import numpy as np

from nbcli.arrays import Indexes, Keys, bounds_of, distinct, lengths_of, ranges, run_bounds
from nbcli.features.keys import View
from nbcli.features.windows import (
    Found,
    Window,
    closing,
    combine,
    couples,
    opening,
    sequences,
    window_of,
)
from nbcli.tokenizer import Tokens
from nbcli.tokenizer.characters import CAPITAL, CODE_SHIFT

PAIRED_TOKENS = 120
SHAPED_TOKENS = 60
TRIPLED_WORDS = 30
NEIGHBOURING_WORDS = 24
NEIGHBOUR_DISTANCES = (1, 2, 3, 4)
SPELLED_WORDS = 24
LETTER_RUN = 3
OPENING_WORDS = 6
CLOSING_WORDS = 12
CLOSING_PAIRED_TOKENS = 30
PLACED_WORDS = 3
LONGEST_LINE = 200
LINE_STEP = 8


def plain_words(tokens: Tokens, words: Indexes, bounds: Indexes) -> Found:
    """Every word of each text, repeats included."""
    window = window_of(words[: bounds[-1]], lengths_of(bounds))
    return Found(View.WORDS, window, tokens.hashes.exact.take(window.tokens))


def text_views(
    tokens: Tokens, words: Indexes, bounds: Indexes, views: Set[View]
) -> Iterator[Found]:
    """`words` are the tokens that are not punctuation, and `bounds` each document's share."""
    _, masked, stems = tokens.hashes
    token_bounds = tokens.bounds[: len(bounds)]
    if views & {View.STEMS, View.PAIRS}:
        window = opening(None, token_bounds, PAIRED_TOKENS)
        yield Found(View.STEMS, window, stems.take(window.tokens))
        yield sequences(View.PAIRS, window, masked.take(window.tokens), 2)
    if View.SHAPES in views:
        window = opening(None, token_bounds, SHAPED_TOKENS)
        yield sequences(View.SHAPES, window, _shapes(tokens, window.tokens), 2)
    if View.TRIPLES in views:
        window = opening(words, bounds, TRIPLED_WORDS)
        yield sequences(View.TRIPLES, window, masked.take(window.tokens), 3)
    if View.NEIGHBOURS in views:
        window = opening(words, bounds, NEIGHBOURING_WORDS)
        values = stems.take(window.tokens)
        yield from (couples(View.NEIGHBOURS, window, values, far) for far in NEIGHBOUR_DISTANCES)
    if View.LETTERS in views:
        yield _letter_runs(tokens, opening(words, bounds, SPELLED_WORDS))
    if View.OPENING in views:
        window = opening(words, bounds, OPENING_WORDS)
        yield Found(View.OPENING, window, masked.take(window.tokens))
    if View.CLOSING in views:
        window = closing(words, bounds, CLOSING_WORDS)
        yield Found(View.CLOSING, window, masked.take(window.tokens))
        window = closing(None, token_bounds, CLOSING_PAIRED_TOKENS)
        yield sequences(View.CLOSING, window, masked.take(window.tokens), 2)
    if View.POSITIONS in views:
        yield from _positions(tokens, words, bounds)
    if View.LAYOUT in views:
        yield _layout(tokens, token_bounds)


def _shapes(tokens: Tokens, chosen: Indexes) -> Keys:
    """Capitals, digits and rough length for a word; punctuation as itself."""
    starts, ends = tokens.starts.take(chosen), tokens.ends.take(chosen)
    first, last = tokens.traits.take(starts), tokens.traits.take(ends - 1)
    opens_with_digit = (first >> CODE_SHIFT == ord("0")).view(np.uint8)
    shapes = np.minimum((ends - starts).astype(np.uint8), 3 + 9 * opens_with_digit) << 4
    shapes = shapes + (first & CAPITAL) + ((last & CAPITAL) >> 1)
    shapes += 2 * opens_with_digit + (last >> CODE_SHIFT == ord("0"))
    return np.where(tokens.is_word.take(chosen), shapes, tokens.hashes.masked.take(chosen))


def _letter_runs(tokens: Tokens, words: Window) -> Found:
    traits, lengths = tokens.letters(words.tokens)
    runs = run_bounds(words.texts)
    texts = words.texts.take(runs[:-1]).repeat(lengths_of(bounds_of(lengths).take(runs)))
    values = np.right_shift(traits, CODE_SHIFT, dtype=np.uint64)
    found = sequences(View.LETTERS, Window(words.tokens, texts, texts, lengths), values, LETTER_RUN)
    # Credit the word that the run is mostly in: its first letter may end the word before.
    return found._replace(reach=(1,))


def _positions(tokens: Tokens, words: Indexes, bounds: Indexes) -> Iterator[Found]:
    """The first words by their place, the last token, and the length to within a factor of two."""
    lengths = lengths_of(bounds)
    masked = tokens.hashes.masked
    window = opening(words, bounds, PLACED_WORDS)
    places = ranges(np.ones_like(lengths), np.minimum(lengths, PLACED_WORDS)).view(np.uint64)
    yield Found(View.POSITIONS, window, combine(masked.take(window.tokens), places))

    window = closing(None, tokens.bounds[: len(bounds)], 1)
    yield Found(View.POSITIONS, window, masked.take(window.tokens))

    sizes = np.frexp(lengths)[1].astype(np.uint64)
    yield Found(
        View.POSITIONS, window_of(lengths, np.ones_like(lengths)), combine(sizes, sizes), ()
    )


def _layout(tokens: Tokens, bounds: Indexes) -> Found:
    """Each line's rough length, with the shapes of its first and last tokens."""
    edges = distinct(np.concatenate([bounds, tokens.after_line_breaks()]))
    edges = edges[edges <= bounds[-1]]
    firsts, lasts = edges[:-1], edges[1:] - 1
    # As if the tokens had one space each, since how many they really have means nothing.
    widths = bounds_of(tokens.ends[: bounds[-1]] - tokens.starts[: bounds[-1]]).take(edges) + edges
    lengths = np.minimum(lengths_of(widths), LONGEST_LINE) // LINE_STEP
    hashes = combine(_shapes(tokens, firsts), lengths.view(np.uint64))
    hashes = combine(hashes, _shapes(tokens, lasts))
    return Found(View.LAYOUT, window_of(firsts, lengths_of(firsts.searchsorted(bounds))), hashes)
