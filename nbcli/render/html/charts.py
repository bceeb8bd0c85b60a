"""Plots, as inline SVG."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from math import ceil, floor, sqrt
from typing import NamedTuple

from nbcli.render.html import text
from nbcli.render.screen import width_of

_LEFT, _TOP, _WIDTH, _HEIGHT = 72, 22, 380, 240  # of a plot's inside
_STEPS = (0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2)
_MOST_TICKS = 6
_MATRIX_WIDTH = 860
_LONGEST_NAME, _LONGEST_NUMBERED = 28, 56  # characters


class Point(NamedTuple):
    x: float
    y: float
    tip: str
    label: str = ""
    radius: float = 4.5


class Axis(NamedTuple):
    """From some share up to 100%."""

    title: str
    step: float
    steps: int

    @staticmethod
    def covering(title: str, shares: Iterable[float]) -> Axis:
        span = 1 - min(shares, default=0)
        step = next(step for step in _STEPS if span <= step * _MOST_TICKS)
        return Axis(title, step, max(ceil(span / step - 1e-9), 2))

    def ticks(self) -> list[tuple[float, str]]:
        shares = (1 - number * self.step for number in range(self.steps + 1))
        return [(share, f"{round(share * 100, 1) + 0:g}%") for share in shares]

    def fall(self, share: float) -> float:
        """How far along the axis a share is, from 100% down."""
        return (1 - share) / (self.step * self.steps)


def plot(points: Sequence[Point], across: Axis, up: Axis, with_diagonal: bool = False) -> str:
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


def heat_map(labels: Sequence[str], confusion: Mapping[str, Mapping[str, int]]) -> str:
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
