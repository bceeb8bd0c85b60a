"""The one scorer behind classify, explain, eval, filter and serve."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence, Set
from itertools import chain, islice
from math import log
from typing import TYPE_CHECKING

import numpy as np

from nbcli.arrays import SLOTS, Array, Floats, Mask
from nbcli.counts.vectors import Gaussians
from nbcli.documents import Batch, Content
from nbcli.documents.labels import membership
from nbcli.documents.parsed import ParsedBatch
from nbcli.features import Extraction, Features
from nbcli.features.keys import OPENING_VIEWS, View
from nbcli.methods.blend import Members, leads
from nbcli.methods.blend.calibration import ENCODER, Calibration, by_class, column_group
from nbcli.methods.blend.limits import SURE
from nbcli.methods.blend.passages import core, passages_of, weighed
from nbcli.methods.data import BLEND_DOCUMENTS, ModelData
from nbcli.methods.formula import resolved
from nbcli.methods.matrix import Match, label_matches
from nbcli.results import Doubt, Scores

if TYPE_CHECKING:
    from nbcli.methods.densities import ColumnScorer

_MOST_SCORES = 1 << 21  # documents times classes, worked on at a time
_STRONGEST_COLUMN = 10.0  # in nats: under the blend, one outlier cannot decide alone
_IN_OPENING = np.array([view in OPENING_VIEWS for view in View])
_PAST_OPENING = 70  # distinct words, which take about as many tokens as the opening has
_BORNE_OUT = log(2)  # odds by which the rest of a text agrees with its opening
_FEW_WORDS = 3
_UNUSUAL = 1.2  # times the usual number of words
_SELECTED = 0.75  # on the scores of a text's strongest passages, which choosing them inflates
_CERTAIN = log(0.95)
_LOWEST = float(np.finfo(float).min) / 2


def documents_at_a_time(classes: int) -> int:
    """The most that are scored in one step."""
    return min(SLOTS, _MOST_SCORES // max(classes, 1))


def clipped(likelihoods: Floats) -> Floats:
    """Column log likelihoods as the blend takes them: against the best class, and bounded."""
    finite = np.maximum(likelihoods, _LOWEST)
    bounded: Floats = np.maximum(finite - finite.max(axis=-1, keepdims=True), -_STRONGEST_COLUMN)
    return bounded


def column_scorer(data: ModelData, densities: Mapping[str, str]) -> ColumnScorer | None:
    """For the model's number and category columns, if it has any."""
    counts = data.counts
    if counts.columns is None:
        return None
    from nbcli.methods.densities import ColumnScorer

    return ColumnScorer(counts.columns, len(counts.labels), data.settings.alpha, densities)


class Trace:
    """What one document's scores were made of, for an explanation to go by."""

    content: Content  # as it was last read, which may be without its boilerplate
    extraction: Extraction
    features: Features
    factor = 1.0  # on the temperature

    def __init__(self) -> None:
        self.sums: dict[Scorer, Floats] = {}
        self.by_encoder: dict[Scorer, Floats] = {}  # its part of them


def _features(contents: Sequence[Content], views: Set[View], trace: Trace | None) -> Features:
    extraction = Extraction(contents, views)
    features = extraction.features()
    if trace:
        (trace.content,), trace.extraction, trace.features = contents, extraction, features
    return features


class Scorer:
    """Scores documents for a model that gives each of them one class."""

    def __init__(self, data: ModelData) -> None:
        self.data, self.labels = data, data.counts.labels
        self.classes = len(data.counts.labels)
        self.bias, self.terms = data.formula()
        self.views = {View.WORDS, *(view for term in self.terms for view in term.views)}
        self.columns = column_scorer(data, data.densities)
        self._gaussians = data.counts.vectors and Gaussians(data.counts.vectors)
        self._temperature, self._is_calibrated = data.temperature, data.is_calibrated
        self._is_too_small = data.method.blends and not data.is_blended and data.counts.words.any()
        self._limits = data.blend if data.is_blended else Calibration()
        self._floors = by_class(self._limits.floors, data.counts.labels)

    def score(self, batch: Batch, trace: Trace | None = None) -> Scores:
        """Each document's log scores, and any doubt about it."""
        parts = _in_steps(self.data.encoded(batch), self.classes)
        return Scores.joined([self._score(p, trace) for p in parts]).with_faults(batch.faults())

    def _score(self, batch: Batch, trace: Trace | None) -> Scores:
        contents = batch.contents()
        match = self._match(contents, trace)
        scores = self.score_match(batch, match, trace)
        if cores := self._cores(contents, match, scores):
            chosen, contents = list(cores), list(cores.values())
            cut = self._clearer(batch.take(chosen), contents)
            again = self.score_match(cut, self._match(contents, trace), trace)
            scores.log_scores[chosen] = _log_softmax(again.log_scores * _SELECTED)
            scores.doubts[chosen] = again.doubts
            if trace:
                trace.factor = _SELECTED
        return scores

    def score_features(self, batch: Batch, features: Features) -> Scores:
        """Without setting boilerplate aside, which would need other features than these."""
        return self.score_match(batch, Match(features, self.data.counts))

    def score_match(self, batch: Batch, match: Match, trace: Trace | None = None) -> Scores:
        """The same, for features that are looked up already."""
        sums, opening = self._text_scores(match)
        by_column, evident = self.column_scores(batch)
        by_encoder = self._encoder_scores(batch)
        log_scores = sums = sums + by_column.sum(axis=1) + by_encoder
        if trace:
            trace.sums[self], trace.by_encoder[self] = sums, by_encoder
        if self._is_calibrated:
            # Such scores mean something only against each other; show them as log probabilities.
            log_scores = _log_softmax(self._temperature.applied(sums))

        doubts = np.zeros(len(batch), np.uint8)
        words, known = match[View.WORDS].features, match[View.WORDS].known_features
        # The text has to carry the verdict, unless there are columns, or little else but headers.
        is_text = ~evident.any(axis=1)
        if (is_short := words <= _FEW_WORDS).any():
            is_text &= ~is_short | (match[View.HEADERS].known_features == 0)
        if self._limits.opening_share and (is_long := words > _PAST_OPENING).any():
            lead, by_opening = leads(sums, opening)
            is_padded = by_opening > self._limits.opening_share * lead
            is_padded &= (lead - by_opening) * self.temperatures(sums)[:, 0] < _BORNE_OUT
            # One that is unsure anyway has a plainer reason.
            doubts[is_padded & is_long & (log_scores.max(axis=1) > log(SURE))] = Doubt.OPENING_ONLY
        doubts[(match.familiarity < self._floors[sums.argmax(axis=1)]) & is_text] = Doubt.UNFAMILIAR
        if self._is_too_small:
            # The textbook gives every unknown word to the class that has the fewest words.
            allowed = np.sqrt(known) if self.data.counts.size < BLEND_DOCUMENTS else known
            doubts[words - known > allowed + ~is_text] = Doubt.TOO_FEW
        doubts[sums.max(axis=1) == -np.inf] = Doubt.RULED_OUT
        is_encoded = by_encoder.any(axis=1) & (words > 0)  # It knows words that the counts do not.
        doubts[(known == 0) & is_text & ~is_encoded] = Doubt.NOTHING_KNOWN
        if self.classes < 2:
            doubts[:] = Doubt.ONE_CLASS
        return Scores(self.labels, log_scores, doubts, match.familiarity)

    def temperatures(self, sums: Floats) -> Floats:
        """The factor on each document's sums, as a column."""
        return self._temperature.factors(sums)

    def column_scores(self, batch: Batch) -> tuple[Floats, Mask]:
        """As documents by columns by classes, and which values gave any evidence."""
        if self.columns is None or not (batch.numbers() or batch.categories()):
            return np.zeros((len(batch), 0, self.classes)), np.zeros((len(batch), 0), bool)
        likelihoods, evident = self.columns.log_likelihoods(batch.numbers(), batch.categories())
        if not self.data.is_blended:
            return likelihoods, evident
        factors = np.array([self.data.blend.of(column_group(name)) for name in self.columns.names])
        return np.where(np.isneginf(likelihoods), -np.inf, clipped(likelihoods) * factors), evident

    def _match(self, contents: Sequence[Content], trace: Trace | None = None) -> Match:
        return Match(_features(contents, self.views, trace), self.data.counts)

    def _text_scores(self, match: Match) -> tuple[Floats, Floats]:
        """The bias and the text's evidence, as documents by classes; and its opening's part."""
        opening = np.zeros((match.features.documents, self.classes))
        scores: Array = opening + self.bias
        for term in self.terms:
            for matrix in match.together(term.views):
                by_view = term.scores(matrix, self.classes)
                scores = scores + by_view.sum(axis=1)
                if self._limits.opening_share and isinstance(term, Members):
                    opening += by_view.compress(_IN_OPENING[matrix.views], axis=1).sum(axis=1)
        return resolved(scores), opening

    def _encoder_scores(self, batch: Batch) -> Floats:
        """As documents by classes, and 0 without an encoder or a text."""
        if not (self._gaussians and self.data.encoder):
            return np.zeros((len(batch), 1))
        likelihoods = self._gaussians.log_likelihoods(self.data.encoder.vectors(batch))
        return likelihoods * self.data.blend.of(ENCODER)[0]

    def _cores(
        self, contents: Sequence[Content], match: Match, scores: Scores
    ) -> dict[int, Content]:
        """By position, what is left without boilerplate of the texts that may be muddled by it."""
        if not (usual := self._limits.usual_words):
            return {}
        is_long = match[View.WORDS].features > _UNUSUAL * usual
        is_open = (scores.log_scores.max(axis=1) < _CERTAIN) | (scores.doubts == Doubt.UNFAMILIAR)
        muddled = (is_long & is_open).nonzero()[0].tolist()
        cut = {at: passages for at in muddled if (passages := passages_of(contents[at].text))}
        every = [Content(passage) for passages in cut.values() for passage in passages]
        step = documents_at_a_time(self.classes)
        matches = (self._match(every[at : at + step]) for at in range(0, len(every), step))
        rows = chain.from_iterable(weighed(m, self._text_scores(m)[0], usual) for m in matches)
        return {
            at: contents[at]._replace(text=text)
            for at, passages in cut.items()
            if (text := core(passages, np.array(list(islice(rows, len(passages))))))
        }

    def _clearer(self, batch: Batch, cores: Sequence[Content]) -> Batch:
        """With the vector of each one's core, where that points to a class more clearly."""
        if not self.data.encoder:
            return batch
        cut = ParsedBatch.of(batch).rewritten(cores)
        whole, cut.vectors = self.data.encoder.vectors(batch), None
        cut.vectors = self.data.encoder.vectors(cut)
        gains = [s.max(axis=1) - s.mean(axis=1) for s in map(self._encoder_scores, (cut, batch))]
        cut.vectors = np.where((gains[0] > gains[1])[:, None], cut.vectors, whole)
        return cut


class LabelScorer:
    """Scores each of several labels against its absence, from one reading of the documents."""

    def __init__(self, data: ModelData) -> None:
        self.data, self.labels = data, data.labels
        self.scorers = [Scorer(_lenient(model)) for model in data.by_label()]
        self._has = membership(data.counts.labels, self.labels)

    def score(self, batch: Batch, trace: Trace | None = None) -> Scores:
        """Each document's log odds for each label, and any doubt about it."""
        views = {view for scorer in self.scorers for view in scorer.views}
        parts = _in_steps(self.data.encoded(batch), len(self.labels))
        return Scores.joined(
            [self.score_features(p, _features(p.contents(), views, trace), trace) for p in parts]
        ).with_faults(batch.faults())

    def score_features(
        self, batch: Batch, features: Features, trace: Trace | None = None
    ) -> Scores:
        """The same, for features that are extracted already."""
        matches = label_matches(features, self.data.counts, self._has)
        each = [s.score_match(batch, m, trace) for s, m in zip(self.scorers, matches, strict=True)]
        with np.errstate(invalid="ignore"):
            odds = np.array([part.log_scores[:, 0] - part.log_scores[:, 1] for part in each]).T
        odds[np.isnan(odds)] = 0  # Both sides are ruled out.
        doubts = np.min([part.doubts for part in each], axis=0)
        return Scores(self.labels, odds, doubts, each[0].familiarity, is_multi_label=True)


def _lenient(model: ModelData) -> ModelData:
    """A word or two may be all the reason for a label, so only plainly foreign text is doubted."""
    floors = {side: floor / 2 for side, floor in model.blend.floors.items()}
    blend = model.blend._replace(floors=floors, opening_share=0.0, usual_words=0.0)
    return model._replace(blend=blend)


def scorer_for(data: ModelData) -> Scorer | LabelScorer:
    """The kind of scorer that the model needs."""
    return LabelScorer(data) if data.settings.multi_label else Scorer(data)


def _in_steps(batch: Batch, classes: int) -> Iterator[Batch]:
    step, positions = documents_at_a_time(classes), range(len(batch))
    if len(batch) <= step:
        return iter([batch])
    return (batch.take(positions[at : at + step]) for at in positions[::step])


def _log_softmax(scores: Floats) -> Floats:
    """Scores that are all minus infinity stay so."""
    scores = np.asfortranarray(scores) if scores.shape[1] == 2 else scores  # reduces far faster
    shifted = scores - np.maximum(scores.max(axis=1, keepdims=True), _LOWEST)
    logs: Floats = shifted - np.log(np.maximum(np.exp(shifted).sum(axis=1, keepdims=True), 1))
    return logs
