"""The evidence behind a verdict, from the scorer's own weights."""

from __future__ import annotations

import numpy as np

from nbcli.arrays import Floats
from nbcli.corpus import Corpus
from nbcli.decision import Results
from nbcli.documents import Batch
from nbcli.errors import InputError, ModelError
from nbcli.explanation.evidence import Evidence, Sides
from nbcli.explanation.flip import fewest_to_flip
from nbcli.labels import find_class
from nbcli.results import Explanation
from nbcli.scorer import Scorer


def explain(scorer: Scorer, batch: Batch, levels: Floats, against: str | None) -> Explanation:
    """Explain a batch of one document. If `against` is its best class, the runner-up stands in."""
    labels = scorer.state.counts.labels
    if len(labels) < 2:
        raise ModelError("the model knows only one class; teach it another with nb learn")
    document = Corpus.of(batch)
    if len(document) != 1:
        raise InputError("explain takes one document at a time")
    results = Results(document.sources, scorer.score(document), levels)
    best, rival = np.argsort(-results.log_scores[0], kind="stable")[:2].tolist()
    asked = best if against is None else find_class(against, labels)
    sides = Sides(best, rival if asked == best else asked)

    evidence = Evidence(scorer, document, sides)
    contributions = evidence.contributions()
    columns = {part.feature: part.weight for part in contributions if part.kind == "column"}
    return Explanation(
        results[0],
        labels[sides.against],
        float(sides.odds(results.log_scores[0])),
        evidence.bias(),
        contributions,
        fewest_to_flip(scorer, document, best, contributions),
        evidence.content.text,
        evidence.text_columns() | columns if columns or len(scorer.state.schema.text) > 1 else {},
    )
