"""An evaluation as a page, with plots in inline SVG."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from math import ceil, sqrt
from typing import NamedTuple

from nbcli.evaluation.metrics import Evaluation
from nbcli.render import evaluations as sections
from nbcli.render import percent, plural, shortened, width_of
from nbcli.render.html import card, depth, page, paragraphs, styled, text, wrapping
from nbcli.render.screen import Section

_MOST_IN_HEAT_MAP, _MOST_UNCROWDED = 80, 24  # classes
_FEW_CLASSES, _SHORT_NAME = 6, 14  # whose table and matrix fit side by side
_LEFT, _TOP, _WIDTH, _HEIGHT = 72, 22, 380, 240  # of a plot's inside
_STEPS = (0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2)
_MOST_TICKS = 6


def evaluation_page(evaluation: Evaluation, sources: Sequence[str]) -> str:
    """The report of `nb eval --html`, titled by the sources that were evaluated."""
    by_class = card(sections.classes(evaluation)), _confusion(evaluation)
    are_few = len(evaluation.classes) <= _FEW_CLASSES
    fit_beside = are_few and max(map(width_of, evaluation.classes), default=0) <= _SHORT_NAME
    return page(
        f"Evaluation on {shortened(', '.join(sources), 120)}",
        [
            _figures(sections.summary(evaluation)),
            card(sections.false_positives(evaluation)),
            card(sections.precision(evaluation)),
            _beside(_reliability(evaluation), _coverage(evaluation)),
            _beside(*by_class) if fit_beside else "".join(by_class),
            card(sections.mistakes(evaluation)),
        ],
    )


def _beside(*cards: str) -> str:
    return f'<div class="beside">{"".join(cards)}</div>'


def _figures(summary: Section) -> str:
    figures = "".join(
        f'<div><dt>{styled([name])}</dt><dd class="figure">{styled([figure])}</dd>'
        f"<dd>{styled([gloss])}</dd></div>"
        for name, figure, gloss in summary.rows
    )
    return f'<section><dl class="figures">{figures}</dl>{paragraphs(summary.notes)}</section>'


def _reliability(evaluation: Evaluation) -> str:
    noun = "label" if evaluation.multi_label else "document"
    points = [
        _Point(
            bin.probability,
            bin.accuracy,
            f"{plural(bin.documents, noun)}, {percent(bin.accuracy)} right",
            radius=3.5 + 6 * sqrt(min(bin.documents / evaluation.documents, 1)),
        )
        for bin in evaluation.reliability
    ]
    axis = _Axis.covering("claimed probability", [0.5, *(min(p.x, p.y) for p in points)])
    figure = _plot(points, axis, axis._replace(title="right"), with_diagonal=True)
    note = "On the dashed line a probability means what it says; below it the model is too sure."
    return card(sections.reliability(evaluation)._replace(notes=[note]), figure)


def _coverage(evaluation: Evaluation) -> str:
    points = [
        _Point(at.coverage, at.accuracy, plural(at.verdicts, "verdict"), f"{100 * at.threshold:g}%")
        for at in evaluation.coverage
        if at.accuracy is not None and at.threshold is not None
    ]
    titles = "documents that get a verdict", "verdicts that are right"
    if evaluation.multi_label:
        titles = "true labels that are found", "labels given that are right"
    across = _Axis.covering(titles[0], (point.x for point in points))
    up = _Axis.covering(titles[1], (point.y for point in points))
    return card(sections.coverage(evaluation)._replace(bars=()), _plot(points[::-1], across, up))


def _confusion(evaluation: Evaluation) -> str:
    if not evaluation.confusion:  # Of several labels, none is taken for another.
        return ""
    classes = evaluation.classes
    by_mistakes = sorted(classes, key=lambda c: (classes[c].recall - 1) * classes[c].documents)
    chosen = set(by_mistakes[:_MOST_IN_HEAT_MAP])
    note = sections.MATRIX_KEY
    if len(chosen) < len(classes):
        note += f" These are the {len(chosen)} of {len(classes):,} classes with the most mistakes."
    figure = _heat_map([label for label in classes if label in chosen], evaluation.confusion)
    listed = sections.confusions(evaluation) if len(classes) > _FEW_CLASSES else None
    return card(listed or Section("Confusion"), figure + paragraphs([note]))


class _Point(NamedTuple):
    x: float
    y: float
    tip: str
    label: str = ""
    radius: float = 4.5


class _Axis(NamedTuple):
    """From some share up to 100%."""

    title: str
    step: float
    steps: int

    @staticmethod
    def covering(title: str, shares: Iterable[float]) -> _Axis:
        span = 1 - min(shares, default=0)
        step = next(step for step in _STEPS if span <= step * _MOST_TICKS)
        return _Axis(title, step, max(ceil(span / step - 1e-9), 2))

    def ticks(self) -> list[tuple[float, str]]:
        shares = (1 - number * self.step for number in range(self.steps + 1))
        return [(share, f"{round(share * 100, 1) + 0:g}%") for share in shares]

    def fall(self, share: float) -> float:
        """How far along the axis a share is, from 100% down."""
        return (1 - share) / (self.step * self.steps)


def _plot(points: Sequence[_Point], across: _Axis, up: _Axis, with_diagonal: bool = False) -> str:
    def x(share: float) -> float:
        return round(_LEFT + _WIDTH * (1 - across.fall(share)), 1)

    def y(share: float) -> float:
        return round(_TOP + _HEIGHT * up.fall(share), 1)

    right, bottom = _LEFT + _WIDTH, _TOP + _HEIGHT
    parts = []
    for share, name in across.ticks():
        parts += [_line(x(share), _TOP, x(share), bottom), _label(x(share), bottom + 14, name)]
    for share, name in up.ticks():
        parts += [_line(_LEFT, y(share), right, y(share)), _label(_LEFT - 8, y(share), name, "y")]
    parts.append(_label(_LEFT + _WIDTH / 2, bottom + 34, across.title))
    parts.append(_label(12, _TOP + _HEIGHT / 2, up.title, "turned"))
    if with_diagonal:
        parts.append(_line(_LEFT, bottom, right, _TOP, "guide"))
    parts.append(f'<polyline points="{" ".join(f"{x(p.x)},{y(p.y)}" for p in points)}"/>')
    labelled = (-100.0, -100.0)
    for point in points:
        at = x(point.x), y(point.y)
        place = f'cx="{at[0]}" cy="{at[1]}" r="{point.radius:.1f}"'
        parts.append(f'<circle class="for" {place}><title>{text(point.tip)}</title></circle>')
        if point.label and (abs(at[0] - labelled[0]) > 40 or abs(at[1] - labelled[1]) > 14):
            parts.append(_label(at[0] + 5, at[1] - 12, point.label, "point"))
            labelled = at
    box, name = f"0 0 {right + 48} {bottom + 46}", f"{up.title} against {across.title}"
    return (
        f'<svg class="plot" role="img" aria-label="{name}" viewBox="{box}">{"".join(parts)}</svg>'
    )


def _heat_map(labels: Sequence[str], confusion: Mapping[str, Mapping[str, int]]) -> str:
    """Labels down and best classes across, each cell shaded by its share of the row."""

    def cell(label: str, best: str) -> str:
        row = confusion.get(label, {})
        if not (count := row.get(best)):
            return "<td></td>"
        shade = f"{'for' if best == label else 'against'} {depth(count / sum(row.values()))}"
        tip = f"{text(label)} taken for {text(best)}: {count:,} of {sum(row.values()):,}"
        return f'<td class="{shade}" title="{tip}">{count}</td>'

    heads = "".join(f'<th scope="col">{wrapping(label)}</th>' for label in labels)
    rows = "\n".join(
        f'<tr><th scope="row">{wrapping(label)}</th>{"".join(cell(label, b) for b in labels)}</tr>'
        for label in labels
    )
    kind = "matrix" + " crowded" * (len(labels) > _MOST_UNCROWDED)
    return f'<table class="{kind}"><tr><th></th>{heads}</tr>{rows}</table>'


def _line(x1: float, y1: float, x2: float, y2: float, kind: str = "") -> str:
    return f'<line class="{kind}" x1="{x1}" y1="{y1}" x2="{x2}" y2="{y2}"/>'


def _label(x: float, y: float, words: str, kind: str = "") -> str:
    return f'<text class="{kind}" x="{x:g}" y="{y:g}">{text(words)}</text>'
