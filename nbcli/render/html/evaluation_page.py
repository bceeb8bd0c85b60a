"""An evaluation as a page with plots."""

from __future__ import annotations

from collections.abc import Sequence
from math import sqrt

from nbcli.evaluation.metrics import Evaluation
from nbcli.render import evaluations as sections
from nbcli.render.html import card, page, paragraphs, styled
from nbcli.render.html.charts import Axis, Point, heat_map, plot
from nbcli.render.screen import percent, plural, shortened, width_of
from nbcli.render.sections import Section

_MOST_IN_HEAT_MAP = 80
_FEW_CLASSES, _SHORT_NAME = 6, 14  # whose table and matrix fit side by side


def evaluation_page(evaluation: Evaluation, sources: Sequence[str]) -> str:
    by_class = card(sections.classes(evaluation)), _confusion(evaluation)
    are_few = len(evaluation.classes) <= _FEW_CLASSES
    fit_beside = are_few and max(map(width_of, evaluation.classes)) <= _SHORT_NAME
    return page(
        f"Evaluation on {shortened(', '.join(sources), 120)}",
        [
            _figures(sections.summary(evaluation)),
            card(sections.false_positives(evaluation)),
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
    points = [
        Point(
            bin.probability,
            bin.accuracy,
            f"{plural(bin.documents, 'document')}, {percent(bin.accuracy)} right",
            radius=3.5 + 6 * sqrt(bin.documents / evaluation.documents),
        )
        for bin in evaluation.reliability
    ]
    axis = Axis.covering("claimed probability", [0.5, *(min(p.x, p.y) for p in points)])
    figure = plot(points, axis, axis._replace(title="right"), with_diagonal=True)
    note = "On the dashed line a probability means what it says; below it the model is too sure."
    return card(sections.reliability(evaluation)._replace(notes=[note]), figure)


def _coverage(evaluation: Evaluation) -> str:
    points = [
        Point(at.coverage, at.accuracy, plural(at.verdicts, "verdict"), f"{100 * at.threshold:g}%")
        for at in evaluation.coverage
        if at.accuracy is not None and at.threshold is not None
    ]
    across = Axis.covering("documents that get a verdict", (point.x for point in points))
    up = Axis.covering("verdicts that are right", (point.y for point in points))
    return card(sections.coverage(evaluation)._replace(bars=()), plot(points[::-1], across, up))


def _confusion(evaluation: Evaluation) -> str:
    classes = evaluation.classes
    by_mistakes = sorted(classes, key=lambda c: (classes[c].recall - 1) * classes[c].documents)
    chosen = set(by_mistakes[:_MOST_IN_HEAT_MAP])
    note = sections.MATRIX_KEY
    if len(chosen) < len(classes):
        note += f" These are the {len(chosen)} of {len(classes):,} classes with the most mistakes."
    figure = heat_map([label for label in classes if label in chosen], evaluation.confusion)
    listed = sections.confusions(evaluation) if len(classes) > _FEW_CLASSES else None
    return card(listed or Section("Confusion"), figure + paragraphs([note]))
