"""Words, headers and columns that alone give a class away.

An honest word can be peculiar to a class, and even be in nearly all of its documents, as "refund"
is in requests for one. But people put it in different places, where a program stamps it in one.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from nbcli.arrays import KEY, Array, Indexes, Keys, distinct
from nbcli.counts import Counts
from nbcli.documents.labels import class_numbers
from nbcli.documents.parsed import ParsedBatch
from nbcli.features import ORDINARY_VIEWS, Extraction
from nbcli.features.keys import View
from nbcli.features.windows import combine
from nbcli.readers.tables.choice import LeftOutNote
from nbcli.readers.tables.profile import LEAK_ROWS, LEAK_SHARE
from nbcli.tokenizer import hash_words, tokenize, words
from nbcli.tokenizer.hashing import STEM_LENGTH

_COVER = 0.85  # of the class's documents, which have the feature
# A filter that stamps its verdict on mail misses some, so a header need not cover as many.
_HEADER_COVER = 0.7
_PURITY = 0.95  # of the documents with the feature, which are of the class
_STRAY = 0.02  # of the other documents, which may have it
_HEADER_VIEWS = (View.ROUTE, View.HEADERS)
_MOST_WARNINGS = 3
_TRACED = 24  # documents of a class, in which to see what is behind its features
_FEW_TEXTS = 5  # A class of fewer that recur, such as the rent, has nothing but its own words.
_STAMPED = 0.8  # of the documents with a word, which have it first, last or between the same two


class Leak(NamedTuple):
    where: str  # "word", "header" or "column"
    feature: str
    label: str | None = None  # None for a column that gives every class away
    inside: int | None = None  # documents of the class that have it, or rows that it gets right
    documents: int | None = None  # out of so many
    outside: int | None = None  # documents of other classes that have it


def find_leaks(counts: Counts, corpus: ParsedBatch) -> list[Leak]:
    """`counts` are those of `corpus`."""
    classes = class_numbers(corpus.labels, counts.labels)
    telltales = _telltales(counts, [View.WORDS])
    spellings = counts.vocabulary().spell(np.array(list(telltales), np.uint64))
    of_words = (
        leak._replace(where="word", feature=word)
        for leak, word in zip(telltales.values(), spellings, strict=True)
        if not _is_topic(word, leak, _some_of(corpus, classes, counts, leak.label))
    )
    return [
        *_columns(corpus, classes, counts),
        *sorted(_headers(corpus, classes, counts), key=_strongest_first),
        *sorted(of_words, key=_strongest_first),
    ]


def header_warnings(counts: Counts, sample: ParsedBatch) -> list[str]:
    """`sample` is some of the counted documents."""
    leaks = _headers(sample, class_numbers(sample.labels, counts.labels), counts)
    # Tags, links and attachments are the sender's own, and no header.
    leaks = (leak for leak in leaks if not leak.feature.startswith("<"))
    return [
        f"The header '{leak.feature}' gives {leak.label} away: {leak.inside:,} of its "
        f"{leak.documents:,} messages have it, and {leak.outside:,} of the others. If a filter "
        "added it, remove it and train again, or the accuracy below is too high."
        for leak in sorted(leaks, key=_strongest_first)[:_MOST_WARNINGS]
    ]


def left_out_columns(notes: Sequence[str]) -> list[Leak]:
    """The leaking columns that a reader, by its notes, has kept out of the documents."""
    left_out = (note for note in notes if isinstance(note, LeftOutNote))
    names = dict.fromkeys(name for note in left_out for name in note.leaking_columns)
    return [Leak("column", name) for name in names]


def _strongest_first(leak: Leak) -> tuple[float, int, str]:
    return -(leak.inside or 0) / (leak.documents or 1), leak.outside or 0, leak.feature


def _telling(
    counts: Counts, classes: Indexes, inside: Array, anywhere: Array, cover: float = _COVER
) -> dict[int, Leak]:
    """Of some counts of features by class, the places of those that mark the class."""
    sizes, outside = counts.documents[classes], anywhere - inside
    figures = inside, sizes, outside
    is_telling = (inside >= LEAK_ROWS) & (inside >= cover * sizes) & (inside >= _PURITY * anywhere)
    others = counts.size - sizes  # A handful of them may well all lack a common feature.
    is_telling &= (others >= LEAK_ROWS) & (outside <= _STRAY * others)
    return {
        at: Leak("", "", counts.labels[classes[at]], *(n.item(at) for n in figures))
        for at in is_telling.nonzero()[0].tolist()
    }


def _telltales(counts: Counts, views: Sequence[View], cover: float = _COVER) -> dict[int, Leak]:
    """By their keys, and as yet without names."""
    found: dict[int, Leak] = {}
    for view in views:
        table = counts.features.table.in_view(view)
        keys, anywhere = table.cell_keys(), np.repeat(*table.by_key())
        telling = _telling(counts, table.cell_classes(), table.values, anywhere, cover)
        found |= {keys.item(place): leak for place, leak in telling.items()}
    return found


def _some_of(
    corpus: ParsedBatch, classes: Indexes, counts: Counts, label: str | None
) -> ParsedBatch:
    members = (classes == counts.labels.index(label or "")).nonzero()[0]
    return corpus.take(members[:: max(len(members) // _TRACED, 1)])


def _is_topic(word: str, leak: Leak, sample: ParsedBatch) -> bool:
    different = list(dict.fromkeys(content.text for content in sample.contents()))
    if len(different) < _FEW_TEXTS:
        return True
    is_name = word[:STEM_LENGTH] in {part[:STEM_LENGTH] for part in words(leak.label or "")}
    tokens = tokenize(different)
    places = (tokens.hashes.exact == hash_words([word])).nonzero()[0]
    texts = tokens.bounds.searchsorted(places, "right") - 1
    before, after = places - 1, (places + 1) % len(tokens.starts)
    neighbours = combine(tokens.hashes.masked[before], tokens.hashes.masked[after])
    kinds = np.unique(neighbours, return_inverse=True)[1]
    is_framed = kinds == np.bincount(kinds, minlength=1).argmax()
    if is_name:  # It may well be in a set phrase, but not in brackets.
        is_framed &= ~(tokens.is_word[before] | tokens.is_word[after])
    stamps = places == tokens.bounds[texts], places + 1 == tokens.bounds[texts + 1], is_framed
    return all(len(distinct(texts[stamp])) < _STAMPED * len(distinct(texts)) for stamp in stamps)


def _headers(corpus: ParsedBatch, classes: Indexes, counts: Counts) -> Iterator[Leak]:
    """One for each header and class, named by its most telling word."""
    telltales = _telltales(counts, _HEADER_VIEWS, _HEADER_COVER)
    for label in dict.fromkeys(leak.label for leak in telltales.values()):
        sample = _some_of(corpus, classes, counts, label)
        wanted = [key for key, leak in telltales.items() if leak.label == label]
        by_header: dict[str, list[Leak]] = {}
        for key, name, word in _traced(sample, np.array(wanted, np.uint64)):
            feature = f"{name}: {word}" if word else name
            leak = telltales[key]._replace(where="header", feature=feature)
            by_header.setdefault(name, []).append(leak)
        yield from (min(leaks, key=_strongest_first) for leaks in by_header.values())


def _traced(sample: ParsedBatch, wanted: Keys) -> Iterator[tuple[int, str, str]]:
    """The header and the word behind each of these keys; no word for its mere presence."""
    extraction = Extraction(sample.contents(), ORDINARY_VIEWS)
    tokens = extraction.tokens
    for found in extraction.further_views():
        if found.view not in _HEADER_VIEWS:
            continue
        keys, firsts = np.unique(found.entries() & KEY, return_index=True)
        chosen = np.isin(keys, wanted)
        makers = found.makers()[0][firsts[chosen]]
        texts = tokens.bounds.searchsorted(makers, "right") - 1
        words = np.where(tokens.bounds[texts] == makers, "", tokens.spell(makers))
        names = [extraction.fields.names[text - len(sample)] for text in texts.tolist()]
        yield from zip(keys[chosen].tolist(), names, words.tolist(), strict=True)


def _columns(corpus: ParsedBatch, classes: Indexes, counts: Counts) -> Iterator[Leak]:
    for name, (values, codes) in corpus.categories().items():
        codes, labels = codes[codes >= 0], classes[codes >= 0]
        cells, inside = np.unique(codes * len(counts.labels) + labels, return_counts=True)
        codes, labels = np.divmod(cells, len(counts.labels))
        if whole := _whole_column(name, codes.repeat(inside), labels.repeat(inside), counts):
            yield whole
            continue
        anywhere = np.bincount(codes, inside).astype(np.intp)[codes]
        for place, leak in _telling(counts, labels, inside, anywhere).items():
            yield leak._replace(where="column", feature=f"{name}={values[codes[place]]}")
    for name, numbers in corpus.numbers().items():
        present = ~np.isnan(numbers)
        if whole := _whole_column(name, numbers[present], classes[present], counts, ordered=True):
            yield whole


def _whole_column(
    name: str, values: Array, classes: Indexes, counts: Counts, ordered: bool = False
) -> Leak | None:
    """Guess each row's class from a row with the same value or, if `ordered`, the next lower."""
    shuffled = np.random.default_rng(0).permutation(len(values))  # Files often come sorted.
    order = shuffled[values[shuffled].argsort(kind="stable")]
    values, classes = values[order], classes[order]
    is_tested = (values[1:] == values[:-1]) | ordered
    tested, wrong = int(is_tested.sum()), int((is_tested & (classes[1:] != classes[:-1])).sum())
    # Going from one class's range to the next is no error.
    wrong = max(wrong - ordered * (len(np.unique(classes)) - 1), 0)
    if tested < max(LEAK_ROWS, counts.size / 2) or wrong > 2 * (1 - LEAK_SHARE) * tested:
        return None
    by_guessing = tested - int(np.bincount(classes[1:][is_tested]).max())
    return Leak("column", name, None, tested - wrong, tested) if wrong < by_guessing / 10 else None
