"""An evaluation as the sections of a report."""

from __future__ import annotations

from itertools import starmap
from math import sqrt
from shlex import quote

from nbcli.evaluation.false_positives import CONFIDENCE, Cut, FalsePositives
from nbcli.evaluation.metrics import Bin, Coverage, Evaluation
from nbcli.evaluation.outcomes import Mistake
from nbcli.evaluation.precision import Reach
from nbcli.render import exact_percent, percent, plural
from nbcli.render.screen import BAD, DOUBTFUL, GOOD, QUIET, STRONG, Cell, Line, Section, Styled

MATRIX_KEY = "Rows are the labels, and columns what they were taken for."
_MOST_CLASSES = 100  # listed in full; of more, only the weakest
_WEAKEST_CLASSES = 30
_MOST_IN_MATRIX = 30
_MOST_CONFUSIONS = 15
_MOST_NAMED = 8


def evaluation_sections(evaluation: Evaluation, width: int) -> list[Section]:
    """The text of `nb eval`, for a screen of this width."""
    sections = [
        summary(evaluation),
        classes(evaluation),
        _matrix(evaluation, width) or confusions(evaluation),
        reliability(evaluation),
        coverage(evaluation),
        mistakes(evaluation),
        false_positives(evaluation),
        precision(evaluation),
    ]
    return [section for section in sections if section and (section.rows or section.notes)]


def summary(evaluation: Evaluation) -> Section:
    """The headline figures, each with a gloss."""
    documents, verdicts = evaluation.documents, evaluation.verdicts
    level = "the thresholds" if verdicts.threshold is None else exact_percent(verdicts.threshold)
    sure = f"at {level}"
    if verdicts.accuracy is not None:
        those = "those given" if evaluation.multi_label else "those"
        sure += f"; {percent(verdicts.accuracy)} of {those} are right"
    shares = [
        ("macro F1", evaluation.macro_f1, "the mean over the classes"),
        ("calibration error", evaluation.calibration_error, "probability against outcome"),
        ("labels found" if evaluation.multi_label else "verdicts", verdicts.coverage, sure),
    ]
    if evaluation.multi_label:
        shares.insert(0, ("micro F1", evaluation.micro_f1, f"over all the labels, at {level}"))
        shares.append(("accuracy", evaluation.accuracy, "documents with every label right at 50%"))
    else:
        wrong = plural(round(documents * (1 - evaluation.accuracy)), "mistake")
        guessing = percent(max(f.documents for f in evaluation.classes.values()) / documents)
        shares.insert(0, ("accuracy", evaluation.accuracy, f"{wrong}; guessing gets {guessing}"))
    how = f"cross-validated in {evaluation.folds} folds" if evaluation.folds else ""
    facts = [("documents", f"{documents:,}", how), *((n, percent(s), g) for n, s, g in shares)]
    rows: list[Line] = [
        [name, Styled(figure, STRONG), Styled(gloss, QUIET)] for name, figure, gloss in facts
    ]
    return Section("", (), rows, "<><", _caveats(evaluation))


def classes(evaluation: Evaluation) -> Section:
    """Precision, recall and F1 by class."""
    listed, notes = list(evaluation.classes.items()), []
    if len(listed) > _WEAKEST_CLASSES:
        listed.sort(key=lambda item: (item[1].f1, -item[1].documents))
        notes = ["The weakest classes come first."]
    if len(listed) > _MOST_CLASSES:
        notes = [f"The {_WEAKEST_CLASSES} weakest of {len(listed):,} classes; -f json has all."]
        listed = listed[:_WEAKEST_CLASSES]
    rows = [
        [
            label,
            f"{figures.documents:,}",
            percent(figures.precision) if figures.predicted else "-",
            percent(figures.recall) if figures.documents else "-",
            percent(figures.f1),
        ]
        for label, figures in listed
    ]
    header = ["class", "documents", "precision", "recall", "F1"]
    return Section("Classes", header, rows, "<>>>>", notes, [figures.f1 for _, figures in listed])


def _matrix(evaluation: Evaluation, width: int) -> Section | None:
    """None if it does not fit. Where the classes' names are too wide, numbers head the columns."""
    labels, confusion = list(evaluation.classes), evaluation.confusion
    if len(labels) > _MOST_IN_MATRIX or not confusion:
        return None
    grid = [[_count(confusion.get(a, {}).get(b, 0), a == b) for b in labels] for a in labels]
    numbers = [str(n + 1) for n in range(len(labels))]
    numbered = [f"{number:>2} {label}" for number, label in zip(numbers, labels, strict=True)]
    for header, sides in (labels, labels), (numbers, numbered):
        columns = zip(header, *([cell.text for cell in row] for row in grid), strict=True)
        if max(map(len, sides)) + sum(2 + max(map(len, column)) for column in columns) <= width:
            rows: list[Line] = [[side, *row] for side, row in zip(sides, grid, strict=True)]
            return Section("Confusion", ["", *header], rows, "<" + ">" * len(labels), [MATRIX_KEY])
    return None


def confusions(evaluation: Evaluation) -> Section | None:
    """The commonest pairs of a label and what it was taken for."""
    pairs = [
        (count, label, best)
        for label, row in evaluation.confusion.items()
        for best, count in row.items()
        if best != label
    ]
    pairs.sort(key=lambda pair: -pair[0])
    rows = [
        [label, best, f"{count:,} of {evaluation.classes[label].documents:,}"]
        for count, label, best in pairs[:_MOST_CONFUSIONS]
    ]
    notes = [f"The commonest of {len(pairs):,} pairs; -f json has all."] * (len(pairs) > len(rows))
    header = ["label", "taken for", "documents"]
    return Section("Confusion", header, rows, "<<>", notes) if rows else None


def reliability(evaluation: Evaluation) -> Section:
    """How often each band of probability was right."""
    rows: list[Line] = [
        [
            f"{bin.low:.0%} to {bin.high:.0%}",
            f"{bin.documents:,}",
            percent(bin.probability),
            percent(bin.accuracy),
            _remark(bin),
        ]
        for bin in evaluation.reliability
    ]
    counted = "labels" if evaluation.multi_label else "documents"
    header = ["probability", counted, "claimed", "right", ""]
    return Section("Reliability", header, rows, "<>>><")


def coverage(evaluation: Evaluation) -> Section:
    """How many verdicts each threshold gives, and how many of them are right."""

    def row(at: Coverage) -> Line:
        right = "-" if at.accuracy is None else percent(at.accuracy)
        cells = exact_percent(at.threshold or 0), f"{at.verdicts:,}", right, f"{at.wrong:,}"
        style = STRONG if at.threshold == evaluation.verdicts.threshold else ""
        return [Styled(cell, style) for cell in (*cells, percent(at.coverage))]

    given, found = ("labels", "found") if evaluation.multi_label else ("verdicts", "coverage")
    header = ["threshold", given, "right", "wrong", found]
    shares = [at.coverage for at in evaluation.coverage]
    return Section("Thresholds", header, list(map(row, evaluation.coverage)), ">>>>>", bars=shares)


def mistakes(evaluation: Evaluation) -> Section | None:
    """The wrong answers that the model was surest of."""
    if not (worst := evaluation.mistakes):
        return None
    rows = [mistake_row(mistake, percent(mistake.probability)) for mistake in worst]
    header = ["source", "label", "taken for", "at"]
    return Section("Worst mistakes", header, rows, "<<<>", prose=[m.excerpt for m in worst])


def mistake_row(mistake: Mistake, how_sure: str) -> Line:
    """Source, label, suggested class and how sure the model is."""
    return [mistake.source, mistake.label, Styled(mistake.suggested, DOUBTFUL), how_sure]


def false_positives(evaluation: Evaluation) -> Section | None:
    """The thresholds that keep to `--max-false-positives`, if that was asked for."""
    if (found := evaluation.false_positives) is None:
        return None

    def row(cut: Cut) -> Line:
        caught = f"{cut.caught:,} of {found.positives:,}"
        return [
            Styled(f"--threshold {quote(cut.option)}", f"{STRONG} {GOOD}"),
            f"{caught} ({percent(cut.caught / found.positives)})" if found.positives else "-",
            f"{cut.false_positives:,} of {found.negatives:,}",
            f"{cut.upper_bound * 100:.3g}%",
        ]

    rows = [row(cut) for cut in dict.fromkeys([found.observed, found.assured]) if cut]
    header = ["", f"{found.label} caught", "false positives", "upper bound"]
    title = f"At most {exact_percent(found.limit)} false positives"
    return Section(title, header, rows, "<>>>", _advice(found))


def precision(evaluation: Evaluation) -> Section | None:
    """The thresholds that reach `--precision`, if that was asked for."""
    if (found := evaluation.precision) is None:
        return None

    def row(name: str, reach: Reach | None) -> Line:
        if reach is None:
            return [name, Styled("no threshold reaches it", DOUBTFUL), "", "", "", ""]
        option = Styled(f"--threshold {quote(reach.option)}", GOOD)
        shares = reach.coverage, reach.precision, reach.lower_bound
        return [name, option, f"{reach.verdicts:,}", *map(percent, shares)]

    rows = [row("(overall)", found.overall), *starmap(row, found.classes.items())]
    header = ["class", "", "verdicts", "of documents", "right", "at least"]
    note = "They were chosen on these documents; on new ones, count on about the last column."
    return Section(f"Precision of {exact_percent(found.target)}", header, rows, "<<>>>>", [note])


def _advice(found: FalsePositives) -> list[Cell]:
    limit, others = exact_percent(found.limit), f"documents that are not {found.label}"
    notes: list[Cell] = []
    if found.negatives and not found.observed:
        text = f"No threshold does it: too many {others} are taken for it at 100%."
        notes.append(Styled(text, BAD))
    if found.negatives_needed is None:
        notes.append(Styled("No number of documents can show a rate of zero to hold.", DOUBTFUL))
    elif not found.enough_data:
        text = (
            f"Too little data to tell: showing a rate of {limit} takes at least "
            f"{found.negatives_needed:,} {others}, and there are {found.negatives:,}."
        )
        notes.append(Styled(text, DOUBTFUL))
    elif found.observed and not found.assured:
        notes.append(Styled(f"No threshold brings the upper bound down to {limit}.", DOUBTFUL))
    elif found.assured != found.observed:
        notes.append(
            "The first meets the limit on these documents; the second leaves room for chance."
        )
    if found.observed:
        surely = f"with {CONFIDENCE:.0%} confidence"
        notes.append(f"On new documents like these the rate is under the upper bound, {surely}.")
    return notes


def _caveats(evaluation: Evaluation) -> list[Cell]:
    notes: list[Cell] = []
    if learned := evaluation.held_out or evaluation.skipped:
        how = "left out" if evaluation.skipped else "scored with its counts taken out"
        notes.append(f"The model has learned {plural(learned, 'document')} here; each is {how}.")
    if unknown := evaluation.unknown_labels:
        documents = sum(evaluation.classes[label].documents for label in unknown)
        names = [f"'{label}'" if "," in label else label for label in unknown[:_MOST_NAMED]]
        named = ", ".join(names) + (", ..." if len(unknown) > _MOST_NAMED else "")
        text = f"The model has no class {named}: {plural(documents, 'document')} counted as wrong."
        notes.append(Styled(text, DOUBTFUL))
    return notes


def _count(documents: int, is_right: bool) -> Styled:
    if not documents:
        return Styled("0" if is_right else ".", QUIET)
    return Styled(f"{documents:,}", GOOD if is_right else BAD)


def _remark(bin: Bin) -> Styled:
    """Only on a gap that matters, and that chance would hardly make."""
    gap = bin.probability - bin.accuracy
    by_chance = sqrt(bin.probability * (1 - bin.probability) / bin.documents)
    if abs(gap) < max(0.05, 2.5 * by_chance):
        return Styled("")
    return Styled("too sure", BAD) if gap > 0 else Styled("too modest", DOUBTFUL)
