"""The evidence behind a verdict, from the scorer's own weights."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from nbcli.arrays import Floats, Mask
from nbcli.decision import Results
from nbcli.documents import Batch, Content
from nbcli.documents.labels import find_class
from nbcli.documents.parsed import ParsedBatch
from nbcli.errors import InputError, ModelError
from nbcli.explanation.evidence import Evidence, Sides
from nbcli.methods.blend.passages import blanked
from nbcli.results import Contribution, Doubt, Explanation, Scores
from nbcli.scorer import LabelScorer, Scorer, Trace

_MOST_WORDS = 60
_MOST_CHARACTERS = 4_000_000  # rescored in one round
_AT_A_TIME = 500_000


def explanations(
    scorer: Scorer | LabelScorer,
    batch: Batch,
    levels: Floats,
    against: str | None,
    label: str | None,
    with_steps: bool,
    with_flip: bool = True,
) -> Iterator[Explanation]:
    """Explain a batch of one document: by default, its best class against the runner-up.

    One of several labels is always compared with its own absence. Unless one is named, the
    likeliest is followed by the others that the document is given.
    """
    labels = scorer.labels
    if isinstance(scorer, Scorer) and len(labels) < 2:
        raise ModelError("the model knows only one class; teach it another with nb learn")
    document = ParsedBatch.of(batch)
    if len(document) != 1:
        raise InputError("explain takes one document at a time")
    document = scorer.data.encoded(document)
    trace = Trace()
    scored = scorer.score(document, trace).with_faults(batch.faults())
    results = Results(document.sources, scored, levels)
    result, log_scores = results[0], results.log_scores[0]
    favoured = int(log_scores.argmax()) if label is None else find_class(label, labels)

    def explained(scorer: Scorer, scores: Floats, sides: Sides) -> Explanation:
        text, evidence = document.contents()[0].text, Evidence(scorer, document, trace, sides)
        working = evidence.working() if with_steps else None
        contributions = evidence.contributions()
        columns = {c.feature: c.weight for c in contributions if c.kind == "column"}
        if columns or len(scorer.data.schema.text) > 1:
            of_encoder = {c.feature: c.weight for c in contributions if c.kind == "encoder"}
            columns = evidence.text_columns() | of_encoder | columns
        leads = with_flip and scores.argmax() == sides.best
        return Explanation(
            result,
            scorer.labels[sides.against],
            float(sides.odds(scores)),
            evidence.bias(),
            contributions,
            _fewest_to_flip(scorer, document, sides.best, contributions) if leads else None,
            text,
            columns,
            blanked(text, trace.content.text),
            scorer.labels[sides.best],
            working,
        )

    if isinstance(scorer, Scorer):
        asked = [] if against is None else [find_class(against, labels)]
        rivals = *asked, *np.argsort(-log_scores, kind="stable")[:2].tolist()
        rival = next(rival for rival in rivals if rival != favoured)
        yield explained(scorer, log_scores, Sides(favoured, rival))
        return
    if against is not None:
        raise InputError("each label is weighed against its own absence; name one with --for")
    given = [] if label else list(map(labels.index, result.given))
    for own in dict.fromkeys([favoured, *given]):
        yield explained(scorer.scorers[own], np.array([log_scores[own], 0]), Sides(0, 1))


def _fewest_to_flip(
    scorer: Scorer, document: ParsedBatch, best: int, contributions: Sequence[Contribution]
) -> list[str] | None:
    """The search is greedy: no word of the answer can be spared, but a shorter one may exist."""
    text, fields = document.contents()[0]
    most = min(_MOST_WORDS, _MOST_CHARACTERS // (2 * len(text) + 1))
    words = [word for word in contributions if word.kind == "word" and word.weight > 0][:most]

    def flips(trials: Sequence[Sequence[Contribution]]) -> Mask:
        contents = [Content(_without(text, trial), fields) for trial in trials]
        rewritten = document.take([0] * len(trials)).rewritten(contents)
        # A few at a time, so that they take no more memory than a long document does alone.
        rounds = min(len(trials), rewritten.size // _AT_A_TIME + 1)
        parts = np.array_split(range(len(trials)), rounds)
        scores = Scores.joined([scorer.score(rewritten.take(part)) for part in parts])
        flipped: Mask = scores.log_scores.argmax(axis=1) != best
        return flipped & (scores.doubts < Doubt.RULED_OUT)

    trials = [[word] for word in words] + [words[:count] for count in range(2, len(words) + 1)]
    found = None
    while any(trials) and (flipped := flips(trials)).any():
        found = trials[int(flipped.argmax())]
        trials = [found[:spared] + found[spared + 1 :] for spared in reversed(range(len(found)))]
    if found and document.vectors is not None:
        # The search kept the whole text's vector, so let the encoder confirm the answer.
        document = document.take([0])
        document.vectors = None
        found = found if flips([found]).any() else None
    return [word.feature for word in found] if found else None


def _without(text: str, words: Sequence[Contribution]) -> str:
    spans = np.concatenate([word.spans for word in words])
    edges = [0, *spans[spans[:, 0].argsort()].ravel().tolist(), len(text)]
    return " ".join(text[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True))
