"""Explanations as a page: each document with its evidence highlighted, beside the weights."""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import pairwise
from math import ceil, isfinite, sqrt

import numpy as np

from nbcli.arrays import run_bounds
from nbcli.documents import TEXT_COLUMN_BREAK
from nbcli.render.html import bar, page, paragraphs, styled, table, text
from nbcli.render.saving import PageFile
from nbcli.render.screen import STRONG, Line, Styled, percent, plural, shortened
from nbcli.render.verdicts import headline
from nbcli.results import Contribution, Explanation

_MOST_DOCUMENTS = 500
_MOST_CHARACTERS = 50_000  # of each
_DEPTHS = 4  # of colour, as in the style sheet
_FAINTEST = 0.03  # of the strongest weight, below which a word is left plain


class ExplanationPage:
    def __init__(self, file: PageFile, top: int) -> None:
        self._file, self._top = file, top
        self._cards: list[str] = []
        self._index: list[tuple[Line, str]] = []
        self._documents = 0

    def add(self, explanations: Sequence[Explanation]) -> None:
        self._documents += len(explanations)
        for explanation in explanations[: _MOST_DOCUMENTS - len(self._cards)]:
            result, anchor = explanation.result, f"d{len(self._cards) + 1}"
            self._cards.append(f'<section id="{anchor}">{_card(explanation, self._top)}</section>')
            link = f'<td><a href="#{anchor}">{text(result.source)}</a></td>'
            self._index.append(([headline(result)[0], percent(result.probability)], link))

    def save(self) -> Line:
        """Returns a line that says so."""
        shown, index = len(self._cards), ""
        notes = [f"It has the first {shown} of {self._documents:,} documents."]
        notes = notes if shown < self._documents else []
        if shown > 1:
            rows, links = zip(*self._index, strict=True)
            index = table(["verdict", "probability"], rows, "<>", links)
            index = f'<section class="index">{index}{paragraphs(notes)}</section>'
        title = "The evidence" + (f" in {plural(shown, 'document')}" if shown != 1 else "")
        return [*self._file.save(page(title, [index, *self._cards])), *(" " + n for n in notes)]


def _card(explanation: Explanation, top: int) -> str:
    result = explanation.result
    parts = [f"<h2>{text(result.source)}</h2>"] * (result.source != "-")
    parts.append(f"<p>{styled(headline(result))}</p>")
    if explanation.flip:
        words = Styled(", ".join(explanation.flip), STRONG)
        parts.append(f"<p>{styled(['Without ', words, f' it would not be {result.label}.'])}</p>")
    legend = (
        f'<p class="dim">Evidence for <mark class="for d3">{text(result.label)}</mark> is above '
        f'zero, and for <mark class="against d3">{text(explanation.against)}</mark> below.</p>'
    )
    tables = _weights(explanation, top)
    panes = [_document(explanation)] * bool(explanation.text.strip()) + [tables + legend]
    return "".join([*parts, '<div class="beside">', *(f"<div>{p}</div>" for p in panes), "</div>"])


def _document(explanation: Explanation) -> str:
    shown = explanation.text[:_MOST_CHARACTERS]
    words = [part for part in explanation.contributions if len(part.spans)]
    strongest = _strongest([word.weight for word in words])
    words = [word for word in words if abs(word.weight) >= _FAINTEST * strongest]
    # Where spans overlap, the stronger word is painted over the weaker.
    owners = np.full(len(shown), -1)
    for number, word in reversed(list(enumerate(words))):
        for start, end in word.spans[word.spans[:, 0] < len(shown)].tolist():
            owners[start:end] = number
    pieces = []
    for start, end in pairwise(run_bounds(owners).tolist()):
        piece = _running(shown[start:end])
        if owners[start] >= 0:
            word = words[owners[start]]
            depth = ceil(_DEPTHS * sqrt(min(abs(word.weight) / strongest, 1)))
            tip = f"{text(word.feature)}: {word.weight:+z.4f}"
            piece = f'<mark class="{_tint(word.weight)} d{depth}" title="{tip}">{piece}</mark>'
        pieces.append(piece)
    hidden = len(explanation.text) - len(shown)
    notes = [f"And {plural(hidden, 'more character')}, which the weights include."] * bool(hidden)
    return f'<div class="document" dir="auto">{"".join(pieces)}</div>{paragraphs(notes)}'


def _running(words: str) -> str:
    """Escaped, but for its line ends and tabs."""
    parts = re.split(r"([\n\t]+)", words.replace(TEXT_COLUMN_BREAK, "\n\n").replace("\r", ""))
    return "".join(part if number % 2 else text(part) for number, part in enumerate(parts))


def _weights(explanation: Explanation, top: int) -> str:
    """A row's columns, and then a text's words. Each table adds up to the log odds."""
    parts, sides = explanation.contributions, (explanation.result.label, explanation.against)
    tables = []
    if explanation.columns:
        values = {part.feature: part.value for part in parts if part.value}
        shares = sorted(explanation.columns.items(), key=lambda share: -share[1])
        rows = [([name, values.get(name, "(text)")], share) for name, share in shares]
        tables.append(_balance(explanation, ["column", "value"], rows, "<<"))
    words = [part for part in parts if part.kind != "column"]
    if words or not tables:
        shown = [word for word in words if word.weight > 0][:top]
        shown += [word for word in words if word.weight <= 0][:top][::-1]
        rows = [([word.feature, *_seen(word, sides)], word.weight) for word in shown]
        listed = set(map(id, shown))
        if rest := [part.weight for part in parts if id(part) not in listed]:
            rows.append(([f"({plural(len(rest), 'other')})", "", ""], sum(rest)))
        header = ["evidence", *(f"in {shortened(side, 16)}" for side in sides)]
        tables.append(_balance(explanation, header, rows, "<>>"))
    return "<br>".join(tables)


def _seen(word: Contribution, sides: Sequence[str]) -> list[str]:
    return [f"{word.counts[side]:,}" if word.counts else "" for side in sides]


def _balance(
    explanation: Explanation,
    header: Sequence[str],
    rows: Sequence[tuple[list[str], float]],
    align: str,
) -> str:
    """With bars either side of zero."""
    blank = [""] * (len(header) - 1)
    rows = [*rows, (["(before any evidence)", *blank], explanation.bias)]
    longest = _strongest([weight for _, weight in rows])
    bars = [bar(0.5, 0.5 + max(-1, min(1, w / longest)) / 2, _tint(w)) for _, w in rows]
    grid: list[Line] = [[*cells, f"{weight:+z.4f}"] for cells, weight in rows]
    grid.append([Styled(c, STRONG) for c in ("log odds", *blank, f"{explanation.log_odds:+z.4f}")])
    return table([*header, "weight"], grid, align + ">", [*bars, "<td></td>"])


def _strongest(weights: Sequence[float]) -> float:
    return max((abs(weight) for weight in weights if isfinite(weight)), default=0) or 1


def _tint(weight: float) -> str:
    return "for" if weight > 0 else "against"
