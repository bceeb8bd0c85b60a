"""Explanations as a page: each document with its evidence highlighted, beside the weights."""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import chain, pairwise

import numpy as np

from nbcli.arrays import run_bounds
from nbcli.documents import TEXT_COLUMN_BREAK
from nbcli.render import percent, plural
from nbcli.render.explanations import WEIGHTS_KEY, remarks, step_tables, strongest, weight_tables
from nbcli.render.html import card, depth, page, paragraphs, styled, table, text, wrapping
from nbcli.render.saving import PageFile
from nbcli.render.screen import STRONG, Line, Styled
from nbcli.render.verdicts import headline
from nbcli.results import Explanation, Result

_MOST_DOCUMENTS = 500
_MOST_CHARACTERS = 50_000  # of each
_FAINTEST = 0.03  # of the strongest weight, below which a word is left plain
_WIDEST_EVIDENCE = 40  # characters
# Blue and orange come first, since most people can tell them apart.
_COLOURS = ("#2f7be0", "#e0710f", "#14a07a", "#c454b0", "#b59a00", "#7a5ce0", "#d8434f", "#19a3c4")


class ExplanationPage:
    """The page of `nb explain --html`, with the `top` strongest words on each side."""

    def __init__(self, file: PageFile, top: int, labels: Sequence[str]) -> None:
        self._file, self._top = file, top
        # Where there are colours enough, a class has the same one on every page of its model.
        is_few = len(labels) <= len(_COLOURS)
        self._colours = {label: number for number, label in enumerate(labels) if is_few}
        self._cards: list[str] = []
        self._index: list[str] = []
        self._documents = 0

    def add(self, explanations: Sequence[Explanation]) -> None:
        """Those of one document: one for each of its labels."""
        self._documents += 1
        if len(self._cards) < _MOST_DOCUMENTS:
            result, anchor = explanations[0].result, f"d{len(self._cards) + 1}"
            parts = [f"<h2>{wrapping(result.source)}</h2>"] * (result.source != "-")
            parts += [f"<p>{styled(self._verdict(result))}{styled(headline(result)[1:])}</p>"]
            parts += map(self._evidence, explanations)
            self._cards.append(f'<section id="{anchor}">{"".join(parts)}</section>')
            link = f'<a href="#{anchor}">{wrapping(result.source)}</a>'
            cells = link, styled(self._verdict(result)), percent(result.probability)
            self._index.append("<tr>{}</tr>".format("".join(f"<td>{c}</td>" for c in cells)))

    def save(self) -> Line:
        """Write the page, and return a line that says so."""
        shown, index = len(self._cards), ""
        notes = [f"It has the first {shown} of {self._documents:,} documents."]
        notes = notes if shown < self._documents else []
        if shown > 1:
            head = "<tr><th>document</th><th>verdict</th><th>probability</th></tr>"
            index = f"<table>{head}{''.join(self._index)}</table>"
            index = f'<section class="index">{index}{paragraphs(notes)}</section>'
        title = "The evidence" + (f" in {plural(shown, 'document')}" if shown != 1 else "")
        # Steps of the golden angle keep any run of further hues far apart.
        more = (f"oklch(62% .16 {n * 137.5 % 360:g})" for n in range(len(self._colours)))
        colours = zip(self._colours.values(), chain(_COLOURS, more), strict=False)
        rules = "".join(f".c{number} {{ --tint: {colour}; }}\n" for number, colour in colours)
        saved = self._file.save(page(title, [index, *self._cards], rules))
        return [*saved, *(" " + note for note in notes)]

    def _evidence(self, explanation: Explanation) -> str:
        sides = explanation.sides
        # The absence of a label is no class, and has no colour.
        rival = self._colour(sides[1]) if explanation.result.labels is None else "absent"
        tints = f"for {self._colour(sides[0])}", f"against {rival}"
        best, against = (
            f'<mark class="{tint} d3">{wrapping(side)}</mark>'
            for tint, side in zip(tints, sides, strict=True)
        )
        parts = [f"<h3>{wrapping(sides[0])}</h3>"] * (explanation.result.labels is not None)
        parts += [f"<p>{styled(line)}</p>" for line in remarks(explanation)]
        parts += [f'<p class="dim">{WEIGHTS_KEY.format(best, against)}</p>']
        tables = (table(t, tints) for t in weight_tables(explanation, self._top, _WIDEST_EVIDENCE))
        panes = [_document(explanation, tints)] if explanation.text.strip() else []
        panes = [f"<div>{pane}</div>" for pane in (*panes, "<br>".join(tables))]
        steps = step_tables(explanation.working) if explanation.working else []
        return "".join([*parts, '<div class="beside">', *panes, "</div>", *map(card, steps)])

    def _verdict(self, result: Result) -> Line:
        named = [Styled(label, f"{STRONG} swatch {self._colour(label)}") for label in result.given]
        return named or headline(result)[:1]

    def _colour(self, label: str) -> str:
        """The class of the style sheet that has this label's colour, all through the page."""
        return f"c{self._colours.setdefault(label, len(self._colours))}"


def _document(explanation: Explanation, tints: Sequence[str]) -> str:
    shown = explanation.text[:_MOST_CHARACTERS]
    words = [part for part in explanation.contributions if len(part.spans)]
    longest = strongest([word.weight for word in words])
    words = [word for word in words if abs(word.weight) >= _FAINTEST * longest]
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
            shade = f"{tints[word.weight <= 0]} {depth(abs(word.weight) / longest)}"
            tip = f"{text(word.feature)}: {word.weight:+z.4f}"
            piece = f'<mark class="{shade}" title="{tip}">{piece}</mark>'
        pieces.append(piece)
    hidden = len(explanation.text) - len(shown)
    notes = [f"And {plural(hidden, 'more character')}, which the weights include."] * bool(hidden)
    return f'<div class="document" dir="auto">{"".join(pieces)}</div>{paragraphs(notes)}'


def _running(words: str) -> str:
    """Escaped, but for its line ends and tabs."""
    parts = re.split(r"([\n\t]+)", words.replace(TEXT_COLUMN_BREAK, "\n\n").replace("\r", ""))
    return "".join(part if number % 2 else text(part) for number, part in enumerate(parts))
