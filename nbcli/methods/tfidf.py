"""Rennie et al. 2003: complement naive Bayes on length-normalised tf-idf, weights normalised."""

from __future__ import annotations

import numpy as np

from nbcli.arrays import Array, Floats, lengths_of, run_bounds
from nbcli.corpus import Corpus
from nbcli.counts import Counts
from nbcli.counts.table import Table
from nbcli.features import WORD_VIEWS, Extraction
from nbcli.keys import KEY, View, moved_to, slots_of, view_slice, with_slots
from nbcli.labels import class_numbers
from nbcli.methods.base import Formula, Term
from nbcli.methods.complement import complement_bias
from nbcli.methods.rows import Block, Match, Rows, look_up
from nbcli.settings import Settings

_LEAST_ALPHA = 1e-10  # normalised weights cannot be infinite


class Weighting:
    """The steps that turn a document's words into its tf-idf vector."""

    def __init__(self, counts: Counts) -> None:
        self.counts = counts

    def amounts(self, rows: Rows) -> Floats:
        words = moved_to(View.WORDS, rows.keys)
        holders = look_up(self.counts.features.table, words, len(self.counts.labels)).sum(axis=0)
        idf = (np.log((1 + self.counts.size) / (1 + holders)) + 1) * rows.known
        amounts = (1 + np.log(rows.repeats)) * idf.repeat(lengths_of(rows.bounds))
        lengths = np.sqrt(np.bincount(rows.owners, amounts**2, rows.documents))
        unit: Floats = amounts / np.maximum(lengths, 1)[rows.owners]
        return unit


class NormalisedComplement(Weighting, Term):
    views = (View.OCCURRENCES,)

    def __init__(self, counts: Counts, sums: Table, alpha: float) -> None:
        super().__init__(counts)
        self.sums, self.alpha = sums, max(alpha, _LEAST_ALPHA)
        classes, values = slots_of(sums.cells), sums.values.astype(float)
        runs = run_bounds(sums.cells & KEY)
        everywhere = np.add.reduceat(values, runs[:-1]) + self.alpha
        own = np.bincount(classes, values, len(counts.labels))
        self.log_totals = np.log(everywhere.sum() - own)[:, None]
        # The sum of a class's logs over the vocabulary, as if it held no words, then corrected.
        with_own = everywhere.repeat(lengths_of(runs))
        lowered = np.log(np.maximum(with_own - values, self.alpha) / with_own)
        logs = np.log(everywhere).sum() + np.bincount(classes, lowered, len(own))
        self.norms = np.minimum(logs[:, None] - len(everywhere) * self.log_totals, -_LEAST_ALPHA)

    def weights(self, block: Block) -> Array:
        sums = block.values_in(self.sums)
        weights: Array = (
            np.log(sums.sum(axis=0) - sums + self.alpha) - self.log_totals
        ) / self.norms
        return weights


def class_sums(counts: Counts, corpus: Corpus) -> Table:
    """Each word's tf-idf, summed over the documents of each class."""
    table = counts.features.table
    cells = table.cells[view_slice(table.cells, View.OCCURRENCES)]
    sums = np.zeros(len(cells))
    for part in corpus.parcels():
        rows = Match(Extraction(part.contents(), WORD_VIEWS).features(), counts)[View.OCCURRENCES]
        classes = class_numbers(part.labels, counts.labels)[rows.owners]
        entries = with_slots(rows.keys.repeat(lengths_of(rows.bounds)), classes)
        np.add.at(sums, cells.searchsorted(entries), Weighting(counts).amounts(rows))
    return Table(cells, sums.astype(np.float32))


def formula(counts: Counts, settings: Settings, sums: Table) -> Formula:
    terms = [NormalisedComplement(counts, sums, settings.alpha)] if len(sums) else []
    return Formula(complement_bias(counts, settings), terms)
