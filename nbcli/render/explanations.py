"""An explanation as tables of weights that add up to the log odds, for a terminal or a page."""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import zip_longest
from math import exp, inf, isfinite

from nbcli.render import plural, shortened
from nbcli.render.screen import BAD, GOOD, QUIET, STRONG, Line, Screen, Section, Styled
from nbcli.render.verdicts import headline
from nbcli.results import Explanation, Step, Working

WEIGHTS_KEY = "Weights above zero favour {}, and below zero {}."
_WIDEST_SIDE = 16  # characters of a class's name, at the head of a column
_SMALLEST_POWER = 300  # of e, past which a score is too small to show
_MOST_TO_FLIP = 5  # words that are named


def explanation_lines(screen: Screen, explanations: Sequence[Explanation], top: int) -> list[Line]:
    """The text of `nb explain` for one document, which has an explanation for each label."""
    lines: list[Line] = [headline(explanations[0].result)]
    for explanation in explanations:
        if explanation.working:
            lines += [[], *screen.laid_out(step_tables(explanation.working))]
            continue
        lines += [[]] if explanation.result.labels is None else [[], _strong(explanation.label)]
        for weights in weight_tables(explanation, top, max(screen.width - 60, 20)):
            lines += [*screen.laid_out([weights]), []]
        lines += [[Styled(WEIGHTS_KEY.format(*explanation.sides), QUIET)], *remarks(explanation)]
    return lines


def remarks(explanation: Explanation) -> list[Line]:
    """The passages that were set aside, and the words that decided."""
    lines: list[Line] = [
        [Styled(f"Set aside as beside the point: {shortened(passage, 60)}", QUIET)]
        for passage in explanation.set_aside
    ]
    if flip := explanation.flip:
        named = flip if len(flip) <= _MOST_TO_FLIP else flip[: _MOST_TO_FLIP - 1]
        more = f" and {len(flip) - len(named)} more words" if len(named) < len(flip) else ""
        words = Styled(", ".join(shortened(word, 24) for word in named), STRONG)
        lines.append(["Without ", words, more, f" it would not be {explanation.label}."])
    return lines


def weight_tables(explanation: Explanation, top: int, widest: int) -> list[Section]:
    """All of a row's columns, and then the `top` strongest words on each side."""
    parts, sides = explanation.contributions, explanation.sides
    columns = [part for part in parts if part.kind == "column"]
    found = []
    if explanation.columns:
        values = {part.feature: part.value for part in columns if part.value}
        shares = sorted(explanation.columns.items(), key=lambda share: -share[1])
        rows = [([name, shortened(values.get(name, "(text)"), 24)], w) for name, w in shares]
        found.append(_with_total(explanation, ["column", "value"], rows, "<<"))
    if found and len(columns) == len(parts):
        return found
    in_favour = [part for part in parts if part.kind != "column" and part.weight > 0]
    opposed = [part for part in parts if part.kind != "column" and part.weight <= 0]
    rows = []
    for part in in_favour[:top] + opposed[:top][::-1]:
        seen = (f"{part.counts[side]:,}" if part.counts else "" for side in sides)
        rows.append(([shortened(part.feature, widest), *seen], part.weight))
    rest = in_favour[top:] + opposed[top:]
    for name, group in (plural(len(rest), "other"), rest), ("other columns", columns):
        rows += [([f"({name})", "", ""], sum(part.weight for part in group))] if group else []
    header = ["evidence", *(f"in {name}" for name in _told_apart(sides))]
    return [*found, _with_total(explanation, header, rows, "<>>")]


def step_tables(working: Working) -> list[Section]:
    """The rules, a table for each class, and the softmax."""
    rules = [*working.rules, "The logarithms are natural, and add up to a class's log score."]
    sections = [Section("", notes=rules)]
    scores = {label: sum(step.log for step in steps) for label, steps in working.steps.items()}
    repeats = any(step.times != 1 for steps in working.steps.values() for step in steps)

    def row(step: Step) -> Line:
        if step.value is None:
            return [step.name, Styled(step.formula, QUIET), "", "", ""]
        times = f"{step.times:.6g}" * repeats
        return [step.name, step.formula, f"{step.value:.6g}", times, f"{step.log:z.5f}"]

    for label, steps in working.steps.items():
        total = _strong("log score", "", "", "", f"{scores[label]:z.5f}")
        header = ["", "", "value", "times" * repeats, "log"]
        sections.append(Section(label, header, [*map(row, steps), total], "<<>>>"))

    if (top := max(scores.values())) == -inf:
        return sections
    shift, power = (top, "log score - highest") if abs(top) > _SMALLEST_POWER else (0, "log score")
    notes = ["A class's probability is its share of the sum."]
    if (factor := working.factor) != 1:
        shift, power = top, f"{factor:.6g}·(log score - highest)"
        notes.append("The factor was fitted in training, so that 80% means 80%.")
    powers = {label: exp(factor * (score - shift)) for label, score in scores.items()}
    whole = sum(powers.values())
    rows: list[Line] = [
        [label, f"{scores[label]:z.5f}", f"{own:.6g}", f"{own / whole:.5f}"]
        for label, own in powers.items()
    ]
    rows.append(_strong("sum", "", f"{whole:.6g}", f"{1:.5f}"))
    header = ["class", "log score", f"exp({power})", "probability"]
    return [*sections, Section("Softmax", header, rows, "<>>>", notes)]


def strongest(weights: Sequence[float]) -> float:
    """The size of the largest finite weight, to which bars and shades are scaled."""
    return max((abs(weight) for weight in weights if isfinite(weight)), default=0) or 1


def _strong(*cells: str) -> Line:
    return [cell and Styled(cell, STRONG) for cell in cells]


def _told_apart(sides: Sequence[str]) -> list[str]:
    """Short names, less their common start if they would otherwise be alike."""
    short = [shortened(side, _WIDEST_SIDE) for side in sides]
    common = next((at for at, pair in enumerate(zip_longest(*sides)) if pair[0] != pair[1]), 0)
    for start in len(re.sub(r"[^\W_]*$", "", sides[0][:common])), max(common - 3, 0):
        if short[0] == short[1]:
            short = [shortened("..." + side[start:], _WIDEST_SIDE + 3) for side in sides]
    return short


def _with_total(
    explanation: Explanation, header: list[str], rows: list[tuple[list[str], float]], align: str
) -> Section:
    """Weights, the bias and their total. All but the total have a bar, from -1 to 1."""
    blank = [""] * (len(header) - 1)
    rows = [*rows, (["(before any evidence)", *blank], explanation.bias)]
    grid: list[Line] = [[*cells, f"{weight:+z.4f}"] for cells, weight in rows]
    grid.append(_strong("log odds", *blank, f"{explanation.log_odds:+z.4f}"))
    longest = strongest([weight for _, weight in rows])
    shares = [max(-1, min(1, weight / longest)) for _, weight in rows]
    tints = [BAD if share < 0 else GOOD for share in shares]
    return Section(
        "", [*header, "weight"], grid, align + ">", bars=shares, tints=tints, is_signed=True
    )
