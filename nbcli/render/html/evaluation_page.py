"""An evaluation as a page, with plots in inline SVG."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from math import ceil, floor, sqrt
from typing import NamedTuple

from nbcli.evaluation.metrics import Evaluation
from nbcli.render import evaluations as sections
from nbcli.render import percent, plural, shortened, width_of
from nbcli.render.html import card, page, paragraphs, styled, text
from nbcli.render.screen import Section

_MOST_IN_HEAT_MAP = 80
_FEW_CLASSES, _SHORT_NAME = 6, 14  # whose table and matrix fit side by side
_LEFT, _TOP, _WIDTH, _HEIGHT = 72, 22, 380, 240  # of a plot's inside
_STEPS = (0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2)
_MOST_TICKS = 6
_MATRIX_WIDTH = 860
_LONGEST_NAME, _LONGEST_NUMBERED = 28, 56  # characters


def evaluation_page(evaluation: Evaluation, sources: Sequence[str]) -> str:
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
        parts += [_line(x(share), _TOP, x(share), bottom), _label(x(share), bottom + 18, name)]
    for share, name in up.ticks():
        parts += [_line(_LEFT, y(share), right, y(share))]
        parts += [_label(_LEFT - 8, y(share) + 4, name, "end")]
    parts.append(_label(_LEFT + _WIDTH / 2, bottom + 38, across.title))
    parts.append(_label(12, _TOP + _HEIGHT / 2, up.title, turn=-90))
    if with_diagonal:
        parts.append(_line(_LEFT, bottom, right, _TOP, "guide"))
    parts.append(f'<polyline points="{" ".join(f"{x(p.x)},{y(p.y)}" for p in points)}"/>')
    labelled = (-100.0, -100.0)
    for point in points:
        at = x(point.x), y(point.y)
        place = f'cx="{at[0]}" cy="{at[1]}" r="{point.radius:.1f}"'
        parts.append(f'<circle class="for" {place}><title>{text(point.tip)}</title></circle>')
        if point.label and (abs(at[0] - labelled[0]) > 40 or abs(at[1] - labelled[1]) > 14):
            parts.append(_label(at[0] + 5, at[1] - 8, point.label, "start", kind="count"))
            labelled = at
    return _svg(right + 48, bottom + 46, f"{up.title} against {across.title}", parts)


def _heat_map(labels: Sequence[str], confusion: Mapping[str, Mapping[str, int]]) -> str:
    """Labels down and best classes across, each cell shaded by its share of the row."""
    side = max(min(floor(_MATRIX_WIDTH / len(labels)), 56 if len(labels) < 8 else 32), 10)
    names = heads = list(labels)
    if max(map(width_of, labels)) > _LONGEST_NAME:
        heads = [str(number) for number in range(1, len(labels) + 1)]
        names = [f"{_both_ends(label)} ({head})" for head, label in zip(heads, labels, strict=True)]
    is_roomy, size = side >= 24, side * len(labels)
    left, tall = (14 + max(_length(name, is_roomy) for name in part) for part in (names, heads))
    is_level = tall - 14 <= side
    top = 24 if is_level else tall
    places = {label: place * side for place, label in enumerate(labels)}
    parts = [f'<rect class="frame" x="{left}" y="{top}" width="{size}" height="{size}"/>']
    for label, name, head in zip(labels, names, heads, strict=True):
        middle, row = places[label] + side / 2, confusion.get(label, {})
        parts.append(_label(left - 6, top + middle + 4, name, "end"))
        if is_level:
            parts.append(_label(left + middle, top - 8, head))
        else:
            parts.append(
                _label(left + middle + 3, top - 6, head, "start", turn=-60 if is_roomy else -90)
            )
        documents = sum(row.values())
        for best in filter(places.__contains__, row):
            shade = 0.1 + (0.55 if is_roomy else 0.9) * sqrt(row[best] / documents)
            parts.append(
                f'<rect class="{"for" if best == label else "against"}" x="{left + places[best]}" '
                f'y="{top + places[label]}" width="{side - 1}" height="{side - 1}" '
                f'opacity="{shade:.2f}"><title>{text(label)} taken for {text(best)}: '
                f"{row[best]:,} of {documents:,}</title></rect>"
            )
            if is_roomy:
                centre = left + places[best] + side / 2, top + middle + 4
                parts.append(_label(*centre, str(row[best]), kind="count"))
    width = left + size + (tall // 2 if is_roomy and not is_level else 2)
    return _svg(width, top + size + 2, "confusion matrix", parts, "" if is_roomy else "crowded")


def _both_ends(label: str) -> str:
    """Long names tend to differ at their ends."""
    start, end = _LONGEST_NUMBERED // 3, 2 * _LONGEST_NUMBERED // 3
    return label if len(label) <= _LONGEST_NUMBERED else f"{label[:start]}…{label[-end:]}"


def _length(words: str, is_roomy: bool) -> int:
    """In pixels, erring on the long side, since the font is the reader's."""
    widths = (12 if c in "MWmwШЩЖЮ" else 9.5 if c.isupper() else 7 * width_of(c) for c in words)
    return ceil(sum(widths) * (1 if is_roomy else 10 / 12))


def _svg(width: int, height: int, name: str, parts: Sequence[str], kind: str = "") -> str:
    frame = f'width="{width}" height="{height}" viewBox="0 0 {width} {height}"'
    opening = f'<svg class="plot {kind}" role="img" aria-label="{name}" {frame}>'
    return "\n".join([opening, *parts, "</svg>"])


def _line(x1: float, y1: float, x2: float, y2: float, kind: str = "") -> str:
    return f'<line class="{kind}" x1="{x1}" y1="{y1}" x2="{x2}" y2="{y2}"/>'


def _label(
    x: float, y: float, words: str, anchor: str = "middle", turn: int = 0, kind: str = ""
) -> str:
    place = f'transform="translate({x:g} {y:g}) rotate({turn})" text-anchor="{anchor}"'
    return f'<text class="{kind}" {place}>{text(words)}</text>'
