"""Learn from the answers so far, measure the result, and rank the documents still to ask about."""

from __future__ import annotations

from collections.abc import Sequence, Set
from itertools import cycle
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from nbcli.arrays import Array, Floats, lengths_of
from nbcli.documents import Batch, Schema, strictly
from nbcli.documents.labels import class_names
from nbcli.documents.parsed import ParsedBatch
from nbcli.evaluation import held_out_outcomes
from nbcli.labelling.answers import Answer, labelled_batch, possible_digests
from nbcli.labelling.pool import Pool
from nbcli.methods.data import Estimate, ModelData
from nbcli.model import Model
from nbcli.tokenizer import tokenize
from nbcli.training import train
from nbcli.training.updating import update

_LEAST_TESTS = 5  # answers, to estimate the accuracy from
# Each round scores this many characters of the pool, and as many of the last round's closest
# calls, so its time does not depend on the size of the pool. An encoder gets fewer new ones.
_CHARACTERS, _ENCODED_CHARACTERS, _LEAST_SIZE = 50_000, 3_000, 100
_PICKS = 12  # more than are answered during a round
_DOUBT_POWER = 4  # how much more a document's own doubt counts than that of its neighbours


class Round(NamedTuple):
    """What the answers so far come to."""

    model: Model | None = None  # None until there are two classes
    ranking: Sequence[int] = ()  # positions in the pool, the most instructive first
    estimate: Estimate | None = None  # for a model of all the answers, as it would be saved


class Learner:
    """Trains and ranks. `start` is the model that the answers are added to, which may be empty."""

    def __init__(self, pool: Pool, schema: Schema, start: ModelData) -> None:
        self._pool, self._schema, self._start = pool, schema, start
        self._sizes = pool.documents.lengths().clip(_LEAST_SIZE)
        # From the back, so that the random questions, which come from the front, stay a fair mix.
        self._coming = cycle(range(len(pool.keys))[::-1])
        self._closest: list[int] = []
        self._vectors: dict[int, Array] = {}
        self._tests: Sequence[Answer] = []
        self._estimate: Estimate | None = None

    def round(self, answers: Sequence[Answer], asked: Set[int]) -> Round:
        """Learn all but the test answers. If those shaped the questions, they would test badly."""
        lessons = [answer for answer in answers if not answer.is_test]
        if (data := self.learned(self._start, lessons)) is None:
            return Round()
        if self._tests != (tests := [answer for answer in answers if answer.is_test]):
            whole = self.learned(self._start, answers)
            self._tests, self._estimate = tests, whole and whole.estimate
        room = _ENCODED_CHARACTERS if data.encoder else _CHARACTERS
        chosen = set(self._closest)
        while room > 0 and self._pool.keys:
            chosen.add(position := next(self._coming))
            room -= self._sizes.item(position)
        places = np.array([at for at in sorted(chosen) if self._pool.keys[at] not in asked], int)
        model, candidates = Model(data), self.encoded(self._pool.documents.take(places), data)
        results = model.classify_batch(candidates)
        # Margin sampling: the gap between the two likeliest classes, or the sides of a label.
        gaps = results.probability - np.partition(results.probabilities, -2)[:, -2]
        gaps = gaps if results.given is None else 2 * results.certainty - 1
        ranking = places[gaps.argsort(kind="stable")]
        self._closest = ranking[self._sizes[ranking].cumsum() <= _CHARACTERS].tolist()
        typical = _typical(candidates, labelled_batch(lessons, self._schema), 1 - gaps)
        return Round(model, [*places[typical].tolist(), *ranking.tolist()], self._estimate)

    def learned(self, start: ModelData, answers: Sequence[Answer]) -> ModelData | None:
        """`start` with these answers, and tested on them; None while it would have one class."""
        batch = self.encoded(labelled_batch(answers, self._schema), start)
        if len(class_names([*start.counts.labels, *batch.labels])) < 2:
            return None
        if start.counts.labels:
            # What the model knows already may have been corrected since.
            one, other = map(start.counts.ledger.knows, possible_digests(answers, self._schema))
            new = batch.take(np.flatnonzero(~(one | other)))
            data, _ = update(start, new, lambda survey: survey, True, 1, strictly)
        else:
            data = train(batch, start.settings, jobs=1)
        return tested(data, batch.take([at for at, answer in enumerate(answers) if answer.is_test]))

    def encoded(self, batch: ParsedBatch, data: ModelData) -> ParsedBatch:
        """With the vectors of the model's encoder, each of which is worked out once."""
        if (encoder := data.encoder) and encoder == self._start.encoder and len(batch):
            keys = batch.digests().tolist()
            new = batch.take([at for at, key in enumerate(keys) if key not in self._vectors])
            self._vectors.update(zip(new.digests().tolist(), encoder.vectors(new), strict=True))
            batch.vectors = np.array([self._vectors[key] for key in keys])
        return batch


def tested(data: ModelData, tests: ParsedBatch) -> ModelData:
    """With its accuracy estimated on these alone: the other answers were chosen for being hard."""
    if len(tests) < _LEAST_TESTS:
        return data._replace(estimate=None)
    right = held_out_outcomes(data, data.encoded(tests), 1, lambda done, steps: None).right
    return data._replace(estimate=Estimate(len(right), round(float(right.mean()), 5)))


def _typical(candidates: Batch, labelled: Batch, doubts: Floats) -> list[int]:
    """The doubtful candidates that are most like other doubtful ones, and unlike the labelled.

    This is greedy facility location. With many classes, doubt alone picks oddities.
    """
    vectors = _tf_idf([content.text for b in (candidates, labelled) for content in b.contents()])
    likeness = (vectors @ vectors[: len(candidates)].T).toarray()
    covered = likeness[len(candidates) :].max(axis=0, initial=0)
    likeness, picks = likeness[: len(candidates)], []
    for _ in range(_PICKS * bool(likeness.any())):
        gains = (likeness - covered).clip(0) @ doubts.astype(np.float32) * doubts**_DOUBT_POWER
        picks.append(int(gains.argmax()))
        covered = np.maximum(covered, likeness[picks[-1]])
    return picks


def _tf_idf(texts: Sequence[str]) -> csr_array:
    """A row of length 1 for each text, of the stems that it has."""
    tokens = tokenize(texts)
    rows = np.arange(len(texts)).repeat(lengths_of(tokens.bounds))[tokens.is_word]
    stems, columns = np.unique(tokens.hashes.stem[tokens.is_word], return_inverse=True)
    has = csr_array((np.ones(len(rows), bool), (rows, columns)), (len(texts), len(stems)))
    weights = has * (1 + np.log((1 + len(texts)) / has.sum(axis=0)))
    lengths = np.sqrt((weights * weights).sum(axis=1)).clip(1e-9)
    return (weights / lengths[:, None]).tocsr().astype(np.float32)
