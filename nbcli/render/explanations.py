"""An explanation as text: the evidence for and against, and a sum that closes."""

from __future__ import annotations

from collections.abc import Sequence
from math import isfinite

from nbcli.render.screen import (
    BAD,
    GOOD,
    QUIET,
    STRONG,
    Line,
    Screen,
    Styled,
    beside,
    plural,
    shortened,
    table,
)
from nbcli.render.verdicts import headline
from nbcli.results import Contribution, Explanation

_HALF_BAR, _LEAST_HALF_BAR = 12, 3


def explanation_lines(screen: Screen, explanation: Explanation, top: int) -> list[Line]:
    """The `top` strongest pieces of evidence on each side. A table's columns are all shown."""
    best, against = explanation.result.label, explanation.against
    lines: list[Line] = [headline(explanation.result), []]
    if explanation.columns:
        lines += [*_columns(screen, explanation), []]
    text = [part for part in explanation.contributions if part.kind != "column"]
    if text or not explanation.columns:
        lines += [*_words(screen, explanation, text, top), []]
    lines.append([Styled(f"Weights above zero favour {best}, and below zero {against}.", QUIET)])
    for passage in explanation.set_aside:
        lines.append([Styled(f"Set aside as beside the point: {shortened(passage, 60)}", QUIET)])
    if explanation.flip:
        words = Styled(", ".join(explanation.flip), STRONG)
        lines.append(["Without ", words, f" it would not be {best}."])
    return lines


def _words(
    screen: Screen, explanation: Explanation, parts: Sequence[Contribution], top: int
) -> list[Line]:
    sides = explanation.result.label, explanation.against
    in_favour = [part for part in parts if part.weight > 0]
    opposed = [part for part in parts if part.weight <= 0]
    shown = in_favour[:top] + opposed[:top][::-1]
    rest = in_favour[top:] + opposed[top:]
    rows = [
        (
            shortened(part.feature, max(screen.width - 60, 20)),
            [f"{part.counts[side]:,}" if part.counts else "" for side in sides],
            part.weight,
        )
        for part in shown
    ]
    blank = ["", ""]
    if rest:
        rows.append((f"({plural(len(rest), 'other')})", blank, sum(part.weight for part in rest)))
    if columns := [part.weight for part in explanation.contributions if part.kind == "column"]:
        rows.append(("(other columns)", blank, sum(columns)))
    header = ["evidence", *(f"in {shortened(side, 16)}" for side in sides)]
    return _closed(screen, explanation, header, rows, "<>>")


def _columns(screen: Screen, explanation: Explanation) -> list[Line]:
    values = {part.feature: part.value for part in explanation.contributions if part.value}
    shares = sorted(explanation.columns.items(), key=lambda share: -share[1])
    rows = [(name, [shortened(values.get(name, "(text)"), 24)], share) for name, share in shares]
    return _closed(screen, explanation, ["column", "value"], rows, "<<")


def _closed(
    screen: Screen,
    explanation: Explanation,
    header: Sequence[str],
    rows: Sequence[tuple[str, list[str], float]],
    align: str,
) -> list[Line]:
    """The rows with bars either side of zero, then the bias and the total."""
    blank = [""] * (len(header) - 1)
    rows = [*rows, ("(before any evidence)", blank, explanation.bias)]
    grid: list[Line] = [[name, *cells, f"{weight:+z.4f}"] for name, cells, weight in rows]
    total = Styled(f"{explanation.log_odds:+z.4f}", STRONG)
    grid.append([Styled("log odds", STRONG), *blank, total])
    lines = table([*header, "weight"], grid, align + ">")
    side = min((screen.room_beside(lines) - 1) // 2, _HALF_BAR)
    if not screen.is_terminal or side < _LEAST_HALF_BAR:
        return lines
    longest = max([abs(weight) for *_, weight in rows if isfinite(weight)], default=0) or 1
    return beside(lines, ["", *(_bar(screen, weight / longest, side) for *_, weight in rows), ""])


def _bar(screen: Screen, share: float, side: int) -> Styled:
    if share >= 0:
        return Styled(" " * side + "│" + screen.bar(share, GOOD, side).text, GOOD)
    whole, half = divmod(round(2 * side * min(1, -share)), 2)
    return Styled(("▐" * half + "█" * whole).rjust(side) + "│", BAD)
