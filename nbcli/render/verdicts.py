"""Classifications, in each output format."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from nbcli.decision import Results
from nbcli.documents import UNSURE, Batch, Sheet
from nbcli.render import csv_text, encoded, exact_percent, fitted, percent, visible, width_of
from nbcli.render.screen import DOUBTFUL, GOOD, QUIET, STRONG, Cell, Line, Screen, Section, Styled
from nbcli.results import Result

_CLASSES_SHOWN = 10
_WIDEST_VERDICT = 30  # columns; a longer one pushes its line out of step


def headline(result: Result) -> Line:
    """The verdict and its reason, as in "spam: 97.0% meets the 80% threshold"."""
    if not result.confident:
        return [Styled(result.verdict, f"{STRONG} {DOUBTFUL}"), f": {result.reason}"]
    why = f"{percent(result.probability)} meets the {exact_percent(result.threshold)} threshold"
    if result.labels == []:
        why = f"the likeliest is {result.label}, at {percent(result.probability)}"
    elif result.labels not in (None, [result.label]):
        why = _chances(result, result.given)
    return [Styled(result.verdict, f"{STRONG} {GOOD}"), f": {why}"]


class Printer(NamedTuple):
    """Turns results into what `nb classify` prints or saves."""

    screen: Screen
    # One of the command's; "lines" for the lines themselves, or "sheet" for a file to lay out.
    format: str
    top: int | None = None
    separator: str = "\n"  # after each source
    with_text: bool = False  # in the formats that otherwise only name a line or a row

    def several(self, batch: Batch, results: Results) -> bytes | Sheet:
        """A line for each document."""
        match self.format:
            case "sheet":
                return self._sheet(batch, results)
            case "csv":
                return self._csv(self._sheet(batch, results).rows)
            case "json":
                from nbcli.render.jsonl import json_lines, result_objects

                return json_lines(result_objects(batch, results, self.top))
            case "lines":
                return self._lines(batch.lines() or ())
            case "text":
                return self.screen.render(self._briefs(batch, results))
        columns = self._columns(batch, results)
        lines = columns[0] if len(columns) == 1 else map("\t".join, zip(*columns, strict=True))
        return encoded(self.separator.join([*lines, ""]))

    def header(self, batch: Batch, results: Results) -> bytes | Sheet:
        """The names of the columns, in the formats that have them."""
        if self.format not in ("sheet", "csv"):
            return b""
        sheet = self._sheet(batch.take([]), results[:0])
        return sheet if self.format == "sheet" else self._csv([sheet.header])

    def alone(self, result: Result) -> bytes:
        """The text for a document that is the only one."""
        ranked = result.ranked()
        shown = ranked[: self.top or _CLASSES_SHOWN]
        rows = [
            [label, f"{result.log_scores[label]:z.4f}", percent(result.probabilities[label])]
            for label in shown
        ]
        header = ["class", "log score"] if result.labels is None else ["label", "log odds"]
        hidden = 0 if self.top else len(ranked) - len(shown)
        notes = [f"and {hidden:,} more; --top {len(ranked)} shows all"] if hidden else []
        styles = {result.label: DOUBTFUL} | dict.fromkeys(result.given, GOOD)
        bars = [result.probabilities[label] for label in shown]
        tints = [styles.get(label, QUIET) for label in shown]
        grid = Section("", [*header, "probability"], rows, "<>>", notes, bars, tints=tints)
        return self.screen.render([headline(result), [], *self.screen.laid_out([grid])])

    def _briefs(self, batch: Batch, results: Results) -> Iterator[Line]:
        widths = sorted(map(width_of, results.labels))
        longest = widths[-1] if results.given is None else sum(widths[-2:]) + 1
        width = min(max(longest, len(UNSURE)), _WIDEST_VERDICT)
        texts = _texts(batch) if self.with_text else [""] * len(batch)
        sure, chances = results.confident.tolist(), results.probability.tolist()
        has_details = self.top or results.given is not None
        for at, (verdict, place) in enumerate(zip(results.verdicts, batch.places(), strict=True)):
            gap = " " * (width - width_of(verdict))
            line: list[Cell] = [Styled(verdict, GOOD if sure[at] else DOUBTFUL)]
            line.append(f"{gap}  {percent(chances[at]):>6}  {place}")
            if has_details or not sure[at]:
                line += self._details(results[at])
            if text := texts[at]:
                line += ["  ", fitted(text, self.screen.width) if self.screen.is_terminal else text]
            yield line

    def _details(self, result: Result) -> Line:
        """The likeliest classes, and why it is unsure or how likely each of its labels is."""
        top, remark = _chances(result, result.ranked()[: self.top or 0]), result.reason
        if result.labels is not None and not (remark or top):
            shown = list(result.labels) or [result.label]
            if self.with_text:  # The label in most doubt is why the document is listed.
                shown.append(min(result.log_scores, key=lambda c: abs(result.log_scores[c])))
            remark = None if shown == [result.verdict] else _chances(result, dict.fromkeys(shown))
        return [f"  {top}" if top else "", Styled(f"  ({remark})" if remark else "", QUIET)]

    def _columns(self, batch: Batch, results: Results) -> list[Sequence[str]]:
        """The columns of the formats that are parted by tabs."""
        columns: list[Sequence[str]] = []
        if self.format != "label":
            columns.append(list(map(self._name, results.sources)))
        if self.format == "tsv":
            columns += [_shown(results.verdicts), *map(_shown, _likeliest(results, self.top))]
        elif self.top:
            columns += map(_shown, _likeliest(results, self.top)[::2])
        elif self.format == "label":
            columns.append(_shown(results.verdicts))
        if self.with_text and self.format == "tsv" and batch.lines() is not None:
            columns.append(_shown(_texts(batch)))
        return columns

    def _sheet(self, batch: Batch, results: Results) -> Sheet:
        own = batch.table() or Sheet(["source"], [[source] for source in batch.sources])
        columns = [results.verdicts, *_likeliest(results, self.top)]
        ranks = ["", *(f"_{rank}" for rank in range(2, len(columns) // 2 + 1))]
        names = ["nb_verdict", *(f"nb_{n}{r}" for r in ranks for n in ("label", "probability"))]
        chances = frozenset(len(own.header) + at for at in range(2, len(columns), 2))
        if batch.lines() is not None:
            names, columns = [*names, "line"], [*columns, _texts(batch)]
        names, columns = [*names, "nb_reason"], [*columns, results.reasons]
        rows = [(*row, *more) for row, *more in zip(own.rows, *columns, strict=True)]
        return own._replace(header=[*own.header, *names], rows=rows, figures=chances)

    def _name(self, source: str) -> str:
        """A script gets the name as it is, unless that would break its line."""
        is_whole = self.separator == "\0" or not any(c in source for c in "\t\n\r\x1b")
        return source if is_whole and not self.screen.is_terminal else visible(source)

    def _csv(self, rows: Iterable[Sequence[str]]) -> bytes:
        cells = (map(visible, row) for row in rows) if self.screen.is_terminal else rows
        return encoded(csv_text(cells))

    def _lines(self, lines: Sequence[bytes]) -> bytes:
        if not self.screen.is_terminal:
            return b"".join(lines)
        texts = (line.rstrip(b"\r\n").decode(errors="surrogateescape") for line in lines)
        return self.screen.render([text.expandtabs()] for text in texts)


def _chances(result: Result, labels: Iterable[str]) -> str:
    return ", ".join(f"{label} {percent(result.probabilities[label])}" for label in labels)


def _likeliest(results: Results, top: int | None) -> list[Sequence[str]]:
    """Two columns for each rank: the class, and its probability."""
    order = (
        np.argsort(-results.log_scores, kind="stable")[:, :top] if top else results.best[:, None]
    )
    labels = np.array(results.labels, object)
    columns: list[Sequence[str]] = []
    for classes in order.T:
        chances = results.probabilities[np.arange(len(results)), classes].tolist()
        columns += [labels[classes].tolist(), [f"{chance:.6f}" for chance in chances]]
    return columns


def _shown(cells: Sequence[str]) -> Sequence[str]:
    return cells if "".join(cells).isprintable() else list(map(visible, cells))


def _texts(batch: Batch) -> list[str]:
    """Each line's text, or each row's cells. Other documents have a name to be opened by."""
    if sheet := batch.table():
        return [" | ".join(" ".join(cell.split()) for cell in row if cell) for row in sheet.rows]
    if batch.lines() is None:
        return [""] * len(batch)
    return [content.text for content in batch.contents()]
