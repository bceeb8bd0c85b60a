"""The evidence behind a verdict, from the scorer's own weights."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from nbcli.arrays import Floats, Mask
from nbcli.decision import Results
from nbcli.documents import Batch, Content
from nbcli.documents.labels import find_class
from nbcli.documents.parsed import ParsedBatch
from nbcli.errors import InputError, ModelError
from nbcli.explanation.evidence import Evidence, Sides
from nbcli.methods.blend.passages import blanked
from nbcli.results import Contribution, Doubt, Explanation
from nbcli.scorer import Scorer


def explain(scorer: Scorer, batch: Batch, levels: Floats, against: str | None) -> Explanation:
    """Explain a batch of one document. If `against` is its best class, the runner-up stands in."""
    labels = scorer.data.counts.labels
    if len(labels) < 2:
        raise ModelError("the model knows only one class; teach it another with nb learn")
    document = ParsedBatch.of(batch)
    if len(document) != 1:
        raise InputError("explain takes one document at a time")
    results = Results(document.sources, scorer.score(document), levels)
    best, rival = np.argsort(-results.log_scores[0], kind="stable")[:2].tolist()
    asked = best if against is None else find_class(against, labels)
    sides = Sides(best, rival if asked == best else asked)

    text, (core,) = document.contents()[0].text, scorer.as_read(document)
    evidence = Evidence(scorer, document.rewritten([core]), sides)
    contributions = evidence.contributions()
    columns = {part.feature: part.weight for part in contributions if part.kind == "column"}
    return Explanation(
        results[0],
        labels[sides.against],
        float(sides.odds(results.log_scores[0])),
        evidence.bias(),
        contributions,
        fewest_to_flip(scorer, document, best, contributions),
        text,
        evidence.text_columns() | columns if columns or len(scorer.data.schema.text) > 1 else {},
        blanked(text, core.text),
    )


_MOST_WORDS = 60
_MOST_CHARACTERS = 4_000_000  # rescored in one round


def fewest_to_flip(
    scorer: Scorer, document: ParsedBatch, best: int, contributions: Sequence[Contribution]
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
