"""A textbook method's scores worked out by hand, from the counts that the scorer uses."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from math import exp, inf, log

import numpy as np

from nbcli.arrays import Floats
from nbcli.documents import Batch
from nbcli.errors import ModelError
from nbcli.features import Extraction
from nbcli.features.keys import View, keys_for
from nbcli.methods.bernoulli import Presence
from nbcli.methods.complement import Complement
from nbcli.methods.densities import Bins, CategoryTable, Gaussian
from nbcli.methods.matrix import Match, look_up
from nbcli.methods.multinomial import WordLikelihood
from nbcli.methods.tfidf import NormalisedComplement
from nbcli.results import Step, Working
from nbcli.scorer import Scorer

_RULES = {
    WordLikelihood: "A word's fraction is (its count in the class + α) / "
    "(all words of the class + α·V), where V is the number of distinct words in training.",
    Presence: "A word's fraction is (the class's documents with it + α) / (the class's documents "
    "+ α·2). Each word of the vocabulary that is absent counts the documents without it instead.",
    Complement: "A word's fraction is (its count in the other classes + α) / (all their words + "
    "α·V), where V is the number of distinct words in training. It counts against the class.",
    NormalisedComplement: "A word's fraction is (its tf-idf in the other classes + α) / (all their "
    "tf-idf + α·V), where V is the number of distinct words in training. Its logarithm is taken "
    "times the word's tf-idf here, over the sum of such logarithms for all V words.",
}
_CATEGORY_RULE = (
    "A category's fraction is (the class's rows with this value + α) / "
    "(its rows with any value + α·the number of values)."
)
_NORMAL_RULE = (
    "A number has the normal density exp(-(x - mean)² / (2·variance)) / √(2π·variance), "
    "with the mean and the sample variance of the class."
)


def worked(
    scorer: Scorer, batch: Batch, extraction: Extraction, match: Match, sums: Floats
) -> Working:
    """For a batch of one document, whose scores came to `sums`."""
    data = scorer.data
    if data.is_blended or any(type(t) not in _RULES for t in scorer.terms):
        raise ModelError(
            "--steps works out a textbook method, and this model weighs its evidence by fitted "
            "factors; train one with --method multinomial, or leave --steps out"
        )
    steps = {label: [_prior(scorer, number)] for number, label in enumerate(scorer.labels)}
    rules = []
    for term in scorer.terms if data.counts.vocabulary_size else ():
        assert isinstance(term, WordLikelihood | Presence | NormalisedComplement)
        rules.append(_RULES[type(term)])
        for own, words in zip(steps.values(), _words(scorer, term, extraction, match), strict=True):
            own += words
    for rule, by_class in _columns(scorer, batch):
        rules.append(rule)
        for own, step in zip(steps.values(), by_class, strict=True):
            own.append(step)
    if not np.allclose([sum(step.log for step in own) for own in steps.values()], sums):
        raise ModelError("these scores cannot be worked out as fractions; try an --alpha above 0")
    factor = scorer.temperatures(sums[None]).item()
    return Working(list(filter(None, dict.fromkeys(rules))), steps, factor)


def _prior(scorer: Scorer, number: int) -> Step:
    settings, documents = scorer.data.settings, scorer.data.counts.documents
    if not settings.has_uniform_prior:
        return _fraction("prior", documents.item(number), documents.sum().item())
    if isinstance(next(iter(scorer.terms), None), Complement | NormalisedComplement):
        return Step("prior", "none")
    return _fraction("prior", 1, scorer.classes)


def _words(
    scorer: Scorer,
    term: WordLikelihood | Presence | NormalisedComplement,
    extraction: Extraction,
    match: Match,
) -> Iterator[list[Step]]:
    """For each class, the document's distinct words in their order."""
    counts, matrix, alpha = scorer.data.counts, match[term.views[0]], term.alpha
    firsts = np.sort(np.unique(extraction.words.hashes, return_index=True)[1])
    places = matrix.keys.searchsorted(keys_for(term.views[0], extraction.words.hashes[firsts]))
    words = extraction.tokens.spell(extraction.words.window.tokens[firsts])
    is_counted = matrix.known[places] | (not term.known_only)
    amounts = term.amounts(matrix)
    times = np.tile(1.0 if amounts is None else amounts[places], (scorer.classes, 1))
    table = term.sums if isinstance(term, NormalisedComplement) else match.table
    seen = look_up(table, matrix.keys[places], scorer.classes)
    totals, outcomes = counts.words.astype(float), counts.vocabulary_size
    if isinstance(term, Presence):
        totals, outcomes, times = counts.documents.astype(float), 2, np.ones(seen.shape)
    elif isinstance(term, Complement):
        seen, totals, times = seen.sum(axis=0) - seen, totals.sum() - totals, -times
    elif isinstance(term, NormalisedComplement):
        seen, times = seen.sum(axis=0) - seen, times / term.norms
        totals = np.exp(term.log_totals[:, 0]) - alpha * outcomes

    for number, total in enumerate(totals.tolist()):
        each = zip(words, is_counted, seen[number].tolist(), times[number].tolist(), strict=True)
        steps = [
            _fraction(word, count, total, (alpha, outcomes), repeats)
            if counted
            else Step(word, "unknown, so skipped")
            for word, counted, count, repeats in each
        ]
        if isinstance(term, Presence):
            vocabulary = counts.features.table.in_view(View.WORDS)
            absent = Counter(vocabulary.values[vocabulary.cell_classes() == number].tolist())
            absent[0] += int(counts.features.sizes[View.WORDS]) - absent.total()
            absent -= Counter(seen[number][is_counted].tolist())
            for count, repeats in sorted(absent.items()):
                name = f"(absent words that {count:g} of its documents have)"
                steps.append(_fraction(name, max(total - count, 0), total, (alpha, 2), repeats))
        yield steps


def _columns(scorer: Scorer, batch: Batch) -> Iterator[tuple[str, list[Step]]]:
    """For each column that the row has, a rule and a step for each class."""
    if scorer.columns is None:
        return
    (logs,), (is_evident,) = scorer.column_scores(batch)
    alpha, names = scorer.data.settings.alpha, scorer.columns.names
    for name, own_logs, evident in zip(names, logs.tolist(), is_evident, strict=False):
        if not evident:
            yield "", [Step(name, "no evidence, so skipped")] * scorer.classes
            continue
        part = scorer.columns.part(name)
        if isinstance(part, CategoryTable):
            values, (code,) = batch.categories()[name]
            title, rule, row = f"{name} = {values[code]}", _CATEGORY_RULE, part.rows[values[code]]
        else:
            value = batch.numbers()[name].item()
            title = f"{name} = {value:.10g}"
        if isinstance(part, Bins):
            row, edges = int(part.edges.searchsorted(value, "right")), [-inf, *part.edges, inf]
            title += f", from {edges[row]:.6g} to {edges[row + 1]:.6g}"
            rule = f"A number is put in a range, which is a category. {_CATEGORY_RULE}"
        if isinstance(part, CategoryTable | Bins):
            outcomes, seen, totals = len(part.counts), part.counts[row], part.counts.sum(axis=0)
            steps = [
                _fraction(title, count, total, (alpha, outcomes))
                if total or alpha
                else _fraction(title, 1, outcomes)
                for count, total in zip(seen.tolist(), totals.tolist(), strict=True)
            ]
            yield rule, steps
            continue
        rule, formulas = "", ["kernel density"] * scorer.classes
        if isinstance(part, Gaussian):
            shapes = zip(part.means, part.deviations**2, strict=True)
            rule, formulas = _NORMAL_RULE, [f"mean {m:.7g}, variance {v:.7g}" for m, v in shapes]
        pairs = zip(formulas, own_logs, strict=True)
        yield rule, [Step(title, formula, exp(own), 1, own) for formula, own in pairs]


def _fraction(
    name: str, count: float, total: float, smoothing: tuple[float, int] = (0, 0), times: float = 1
) -> Step:
    alpha, outcomes = smoothing
    above, below = count + alpha, total + alpha * outcomes
    formula = f"{_number(above)}/{_number(below)}"
    if alpha:
        parts = f"{_number(count)} + {alpha:g}", f"{_number(total)} + {alpha:g}·{outcomes}"
        formula = f"({parts[0]}) / ({parts[1]}) = {formula}"
    share = above / below if above else 0.0
    return Step(name, formula, share, times, times * (log(share) if share else -inf))


def _number(value: float) -> str:
    return f"{value:.0f}" if value == round(value) else f"{value:.7g}"
