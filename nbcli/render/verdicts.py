"""Classifications, in each output format."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from types import SimpleNamespace
from typing import NamedTuple

from nbcli.decision import Results
from nbcli.documents import UNSURE, Batch
from nbcli.render import encoded, inert, visible
from nbcli.render.screen import (
    BAR_WIDTH,
    DOUBTFUL,
    GOOD,
    QUIET,
    STRONG,
    Cell,
    Line,
    Screen,
    Styled,
    beside,
    percent,
    plural,
    table,
    width_of,
)
from nbcli.results import Result

_CLASSES_SHOWN = 10
_WIDEST_VERDICT = 30  # columns; a longer one pushes its line out of step
_VERDICT_COLUMNS = ("nb_verdict", "nb_label", "nb_probability")


def headline(result: Result) -> Line:
    if result.confident:
        sure = f"{percent(result.probability)} meets the {result.threshold * 100:.10g}% threshold"
        return [Styled(result.label, f"{STRONG} {GOOD}"), f": {sure}"]
    return [Styled(result.verdict, f"{STRONG} {DOUBTFUL}"), f": {result.reason}"]


class Printer(NamedTuple):
    screen: Screen
    format: str  # one of the command's, or "lines" for the lines themselves
    top: int | None = None
    separator: str = "\n"  # after each source

    def several(self, batch: Batch, results: Results) -> bytes:
        """A line for each document."""
        match self.format:
            case "label":
                shown = {label: visible(label) for label in results.labels}
                verdicts = results.verdicts
                if any(label != text for label, text in shown.items()):
                    verdicts = [shown.get(verdict, verdict) for verdict in verdicts]
                return encoded("\n".join([*verdicts, ""]))
            case "source":
                return encoded(self.separator.join([*map(self._name, results.sources), ""]))
            case "tsv":
                rows = zip(map(self._name, results.sources), _cells(results), strict=True)
                return encoded("".join(["\t".join([s, *cells]) + "\n" for s, cells in rows]))
            case "csv":
                pairs = zip(_own_columns(batch)[1], _cells(results), strict=True)
                return self._csv([*row, *cells] for row, cells in pairs)
            case "json":
                from nbcli.render.jsonl import json_lines, result_object

                return json_lines(map(result_object, results))
            case "lines":
                return self._lines(batch.lines() or ())
        width = min(max(map(width_of, [UNSURE, *results.labels])), _WIDEST_VERDICT)
        return self.screen.render(self._brief(result, width) for result in results)

    def header(self, batch: Batch) -> bytes:
        if self.format != "csv":
            return b""
        return self._csv([[*_own_columns(batch)[0], *_VERDICT_COLUMNS]])

    def alone(self, result: Result) -> bytes:
        """The text for a document that is the only one."""
        ranked = _ranked(result)
        shown = ranked[: self.top or _CLASSES_SHOWN]
        rows: list[Line] = [
            [label, f"{result.log_scores[label]:z.4f}", percent(result.probabilities[label])]
            for label in shown
        ]
        grid = table(["class", "log score", "probability"], rows, "<>>")
        room = min(max(self.screen.room_beside(grid), 0), BAR_WIDTH)
        styles = {result.label: GOOD if result.confident else DOUBTFUL}
        bars = [self.screen.bar(result.probabilities[c], styles.get(c, QUIET), room) for c in shown]
        lines = [headline(result), [], *beside(grid, ["", *bars])]
        if (hidden := len(ranked) - len(shown)) and not self.top:
            more = plural(hidden, "more class", "more classes")
            lines.append([Styled(f"and {more}; --top {len(ranked)} shows all", QUIET)])
        return self.screen.render(lines)

    def _brief(self, result: Result, width: int) -> Line:
        style = GOOD if result.confident else DOUBTFUL
        line: list[Cell] = [Styled(result.verdict, style), " " * (width - width_of(result.verdict))]
        line.append(f"  {percent(result.probability):>6}  {result.source}")
        if self.top:
            top = _ranked(result)[: self.top]
            line.append("  " + ", ".join(f"{c} {percent(result.probabilities[c])}" for c in top))
        return [*line, Styled(f"  ({result.reason})", QUIET)] if result.reason else line

    def _name(self, source: str) -> str:
        """A script gets the name as it is, unless that would break its line."""
        is_whole = self.separator == "\0" or not any(c in source for c in "\t\n\r\x1b")
        return source if is_whole and not self.screen.is_terminal else visible(source)

    def _csv(self, rows: Iterable[Sequence[str]]) -> bytes:
        import csv

        lines: list[str] = []
        cells = (map(visible, row) for row in rows) if self.screen.is_terminal else rows
        # With LF as its line end, older Pythons would leave a cell that has a CR unquoted.
        csv.writer(SimpleNamespace(write=lines.append)).writerows(map(inert, row) for row in cells)
        return encoded("".join([line.removesuffix("\r\n") + "\n" for line in lines]))

    def _lines(self, lines: Sequence[bytes]) -> bytes:
        if not self.screen.is_terminal:
            return b"".join(lines)
        texts = (line.rstrip(b"\r\n").decode(errors="surrogateescape") for line in lines)
        return self.screen.render([text.expandtabs()] for text in texts)


def _ranked(result: Result) -> list[str]:
    return sorted(result.log_scores, key=result.log_scores.__getitem__, reverse=True)


def _cells(results: Results) -> Iterable[tuple[str, str, str]]:
    labels = [visible(results.labels[best]) for best in results.best.tolist()]
    chances = [f"{chance:.6f}" for chance in results.probability.tolist()]
    return zip(map(visible, results.verdicts), labels, chances, strict=True)


def _own_columns(batch: Batch) -> tuple[Sequence[str], Sequence[Sequence[str]]]:
    return batch.table() or (["source"], [[source] for source in batch.sources])
