"""Find few words whose removal makes another class the best, by really removing them."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from nbcli.arrays import Mask
from nbcli.corpus import Corpus
from nbcli.documents import Content
from nbcli.results import Contribution, Doubt
from nbcli.scorer import Scorer

_MOST_WORDS = 60
_MOST_CHARACTERS = 4_000_000  # rescored in one round


def fewest_to_flip(
    scorer: Scorer, document: Corpus, best: int, contributions: Sequence[Contribution]
) -> list[str] | None:
    """The search is greedy: no word of the answer can be spared, but a shorter one may exist."""
    text, fields = document.contents()[0]
    most = min(_MOST_WORDS, _MOST_CHARACTERS // (2 * len(text) + 1))
    words = [word for word in contributions if word.kind == "word" and word.weight > 0][:most]

    def flips(trials: Sequence[Sequence[Contribution]]) -> Mask:
        contents = [Content(_without(text, trial), fields) for trial in trials]
        scores = scorer.score(document.take([0] * len(trials)).rewritten(contents))
        flipped: Mask = scores.log_scores.argmax(axis=1) != best
        return flipped & (scores.doubts < Doubt.RULED_OUT)

    trials = [[word] for word in words] + [words[:count] for count in range(2, len(words) + 1)]
    found = None
    while any(trials) and (flipped := flips(trials)).any():
        found = trials[int(flipped.argmax())]
        trials = [found[:spared] + found[spared + 1 :] for spared in reversed(range(len(found)))]
    return [word.feature for word in found] if found else None


def _without(text: str, words: Sequence[Contribution]) -> str:
    spans = np.concatenate([word.spans for word in words])
    edges = [0, *spans[spans[:, 0].argsort()].ravel().tolist(), len(text)]
    return " ".join(text[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True))
