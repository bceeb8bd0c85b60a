"""An audit's findings, as text, as JSON and as rows for a spreadsheet."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from math import exp, log

from nbcli.documents import Sheet
from nbcli.evaluation.auditing import Audit, Duplicates
from nbcli.evaluation.leaks import Leak
from nbcli.evaluation.outcomes import Mistake
from nbcli.readers.tables import RecallingReader
from nbcli.render import percent, plural, shortened
from nbcli.render.evaluations import mistake_row
from nbcli.render.jsonl import Json, row_objects
from nbcli.render.screen import DOUBTFUL, GOOD, QUIET, STRONG, Line, Section, Styled

_LABELS_SHOWN = 4  # of a group of duplicates
_LONGEST_ODDS = 1_000_000


def audit_sections(audit: Audit, top: int, reader: RecallingReader) -> list[Section]:
    """With a `top` of 0, only how many findings there are."""
    conflicts, copies = _by_kind(audit.duplicates)
    spare = plural(sum(len(group.sources) - 1 for group in copies), "spare copy", "spare copies")
    across = _duplicates("Duplicates across classes", conflicts[:top], reader)
    within = _duplicates("Duplicates within a class", copies[:top], reader)
    right = f"a model agrees with {percent(audit.accuracy)} of the labels"
    rows: list[Line] = [["documents", Styled(f"{audit.documents:,}", STRONG), Styled(right, QUIET)]]
    sections = []
    for section, count, unit in (
        (_suspects(audit.suspects[:top], reader), len(audit.suspects), ""),
        (across, len(conflicts), "group" if len(conflicts) == 1 else "groups"),
        (within, len(copies), f"{'group' if len(copies) == 1 else 'groups'}; {spare}"),
        (_leaks(audit.leaks[:top]), len(audit.leaks), ""),
    ):
        figure = Styled(f"{count:,}", DOUBTFUL if count else GOOD)
        rows.append([section.title.lower(), figure, Styled(unit if count else "", QUIET)])
        more = [f"And {count - top:,} more; --top {count} shows all."] if count > top else []
        sections += [section._replace(notes=[*more, *section.notes])] if section.rows else []
    return [Section("", (), rows, "<><"), *sections]


def audit_objects(audit: Audit, top: int | None, reader: RecallingReader) -> Iterator[Json]:
    """What `nb audit -f json` prints, with the cells of each row that it names."""
    found = list(_findings(audit, top))
    rows = reader.rows({str(finding["source"]) for finding in found})
    for finding in found:
        if sheet := rows.get(source := str(finding["source"])):
            finding |= next(row_objects(sheet, [reader.row_number(source)]))
        yield finding


def audit_sheet(audit: Audit, top: int | None, reader: RecallingReader) -> Sheet:
    """A row for each document to look at, and for each leak."""
    # Source, label and excerpt; finding, suggested class, its probability, and a detail.
    found = [
        (s.source, s.label, s.excerpt, "suspect label", s.suggested, f"{s.probability:.6f}", "")
        for s in audit.suspects[:top]
    ]
    conflicts, copies = _by_kind(audit.duplicates)
    for number, group in enumerate([*conflicts[:top], *copies[:top]], 1):
        kind = "conflict" if len(group.counts) > 1 else "duplicate"
        detail = f"group {number}: {group.likeness}"
        cells = group.excerpt, kind, _suggested(group) or "", "", detail
        found += [(*pair, *cells) for pair in zip(group.sources, group.labels, strict=True)]
    sources = {source for source, *_ in found}
    for leak in audit.leaks[:top]:
        detail = f"{leak.where} {leak.feature} gives away {leak.label or 'every class'}"
        found.append(("", "", "", "leak", "", "", detail))

    sheets = reader.rows(sources)
    if len(sheets) == len(sources) and len({tuple(s.header) for s in sheets.values()}) == 1:
        own = next(iter(sheets.values()))
        header = [*own.header, "nb_file", "nb_row"]
        numeric = own.numeric | {len(header) - 1}
        starts = {
            source: (*sheet.rows[0], path, str(reader.row_number(source) or number))
            for source, sheet in sheets.items()
            for path, _, number in [source.rpartition(":")]
        }
        rows = [(*starts.get(row[0], [""] * len(header)), *row[3:]) for row in found]
        own = Sheet(header, rows, own.dialect, numeric)
    else:
        rows = [(reader.place(source), *cells) for source, *cells in found]
        own = Sheet(["source", "label", "excerpt"], rows)
    header = [*own.header, "nb_finding", "nb_suggested", "nb_probability", "nb_detail"]
    return own._replace(header=header, figures=frozenset({len(header) - 2}))


def _findings(audit: Audit, top: int | None) -> Iterator[Json]:
    """Every object has `kind`, `source`, `label` and `suggested`, if only as null."""
    for suspect in audit.suspects[:top]:
        yield {"kind": "label", **suspect._asdict()}
    for kind, groups in zip(("conflict", "duplicate"), _by_kind(audit.duplicates), strict=True):
        for group in groups[:top]:
            odd = group.labels.index(list(group.counts)[-1])  # a copy with the rarest label
            first = {"source": group.sources[odd], "label": group.labels[odd]}
            yield {"kind": kind, **first, "suggested": _suggested(group), **group._asdict()}
    for leak in audit.leaks[:top]:
        yield {"kind": "leak", "source": None, "suggested": None, **leak._asdict()}


def _suggested(group: Duplicates) -> str | None:
    """The commonest of several labels, unless it has a rival."""
    (commonest, most), *others = group.counts.items()
    return commonest if others and most > others[0][1] else None


def _by_kind(groups: Sequence[Duplicates]) -> tuple[list[Duplicates], list[Duplicates]]:
    return [g for g in groups if len(g.counts) > 1], [g for g in groups if len(g.counts) == 1]


def _suspects(suspects: Sequence[Mistake], reader: RecallingReader) -> Section:
    placed = (suspect._replace(source=reader.place(suspect.source)) for suspect in suspects)
    rows = [mistake_row(suspect, _odds(suspect.log_odds)) for suspect in placed]
    header, prose = ["source", "label", "suggested", "odds"], [s.excerpt for s in suspects]
    return Section("Suspect labels", header, rows, "<<<>", prose=prose)


def _odds(log_odds: float) -> str:
    if log_odds > log(_LONGEST_ODDS):
        return f">{_LONGEST_ODDS:,}:1"
    return f"{float(f'{exp(log_odds):.2g}'):,.0f}:1"


def _duplicates(title: str, groups: Sequence[Duplicates], reader: RecallingReader) -> Section:
    """A row for each label of a group."""
    rows: list[Line] = []
    prose: list[str] = []
    for group in groups:
        for place, (label, count) in enumerate(list(group.counts.items())[:_LABELS_SHOWN]):
            source = reader.place(group.sources[group.labels.index(label)])
            rows.append(["" if place else group.likeness, label, f"{count:,}", source])
        if (hidden := len(group.counts) - _LABELS_SHOWN) > 0:
            rows.append(["", Styled(f"({plural(hidden, 'other')})", QUIET), "", ""])
        prose += [group.excerpt, *[""] * (len(rows) - len(prose) - 1)]
    return Section(title, ["likeness", "label", "copies", "first"], rows, "<<><", prose=prose)


def _leaks(leaks: Sequence[Leak]) -> Section:
    rows: list[Line] = [
        [
            leak.where,
            Styled(shortened(leak.feature, 40), DOUBTFUL),
            leak.label or "every class",
            f"{leak.inside:,} of {leak.documents:,}" if leak.documents else "(left out)",
            "" if leak.outside is None else f"{leak.outside:,}",
        ]
        for leak in leaks
    ]
    note = (
        "If new documents will lack these, remove them, or --ignore the column: "
        "they inflate a model's accuracy and hide wrong labels."
    )
    return Section("Leaks", ["", "feature", "gives away", "in", "elsewhere"], rows, "<<<>>", [note])
