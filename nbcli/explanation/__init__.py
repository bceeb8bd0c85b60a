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
from nbcli.scorer import LabelScorer, Scorer


def explain(
    scorer: Scorer | LabelScorer,
    batch: Batch,
    levels: Floats,
    against: str | None,
    label: str | None,
) -> Explanation:
    """Explain a batch of one document: by default, its best class against the runner-up.

    One of several labels is always compared with its own absence.
    """
    labels = scorer.labels
    if isinstance(scorer, Scorer) and len(labels) < 2:
        raise ModelError("the model knows only one class; teach it another with nb learn")
    document = ParsedBatch.of(batch)
    if len(document) != 1:
        raise InputError("explain takes one document at a time")
    results = Results(document.sources, scorer.score(document), levels)
    scores = results.log_scores[0]
    favoured = int(scores.argmax()) if label is None else find_class(label, labels)
    if isinstance(scorer, LabelScorer):
        if against is not None:
            raise InputError("each label is weighed against its own absence; name one with --for")
        scorer, sides = scorer.scorers[favoured], Sides(0, 1)
        scores = np.array([scores[favoured], 0])
    else:
        asked = [] if against is None else [find_class(against, labels)]
        rivals = *asked, *np.argsort(-scores, kind="stable")[:2].tolist()
        sides = Sides(favoured, next(rival for rival in rivals if rival != favoured))

    text, (core,) = document.contents()[0].text, scorer.as_read(document)
    evidence = Evidence(scorer, document.rewritten([core]), sides)
    contributions = evidence.contributions()
    columns = {part.feature: part.weight for part in contributions if part.kind == "column"}
    return Explanation(
        results[0],
        scorer.labels[sides.against],
        float(sides.odds(scores)),
        evidence.bias(),
        contributions,
        fewest_to_flip(scorer, document, sides.best, contributions)
        if scores.argmax() == sides.best
        else None,
        text,
        evidence.text_columns() | columns if columns or len(scorer.data.schema.text) > 1 else {},
        blanked(text, core.text),
        labels[favoured],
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
