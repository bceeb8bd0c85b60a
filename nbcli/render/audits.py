"""An audit's findings, as text and as JSON."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from math import exp, log

from nbcli.evaluation.auditing import Audit
from nbcli.evaluation.duplicates import Duplicates
from nbcli.evaluation.leaks import Leak
from nbcli.evaluation.marks import Mistake
from nbcli.render.evaluations import mistake_row, name
from nbcli.render.screen import DOUBTFUL, GOOD, QUIET, STRONG, Line, Screen, Styled, percent, plural
from nbcli.render.sections import Section, section_lines

_LABELS_SHOWN = 4  # of a group of duplicates
_LONGEST_ODDS = 1_000_000


def audit_lines(screen: Screen, audit: Audit, top: int) -> list[Line]:
    conflicts, copies = _by_kind(audit.duplicates)
    spare = sum(len(group.sources) - 1 for group in copies)
    findings = [
        ("suspect labels", audit.suspects, ""),
        ("duplicates across classes", conflicts, "groups"),
        (
            "duplicates within a class",
            copies,
            f"groups; {plural(spare, 'spare copy', 'spare copies')}",
        ),
        ("leaks", audit.leaks, ""),
    ]
    right = f"a model agrees with {percent(audit.accuracy)} of the labels"
    rows: list[Line] = [["documents", Styled(f"{audit.documents:,}", STRONG), Styled(right, QUIET)]]
    rows += [
        [
            kind,
            Styled(f"{len(found):,}", DOUBTFUL if found else GOOD),
            Styled(unit * bool(found), QUIET),
        ]
        for kind, found, unit in findings
    ]
    tables = [
        _suspects(audit.suspects[:top]),
        _duplicates("Duplicates across classes", conflicts[:top]),
        _duplicates("Duplicates within a class", copies[:top]),
        _leaks(audit.leaks[:top]),
    ]
    sections = [Section("", (), rows, "<><")]
    for section, (_, found, _) in zip(tables, findings, strict=True):
        more = [f"And {len(found) - top:,} more; --top {len(found)} shows all."] * (
            len(found) > top
        )
        sections += [section._replace(notes=[*more, *section.notes])] if found else []
    return section_lines(screen, sections)


def audit_objects(audit: Audit, top: int | None) -> Iterator[dict[str, object]]:
    """Every object has `kind`, `source`, `label` and `suggested`, if only as null."""
    for suspect in audit.suspects[:top]:
        yield {"kind": "label", **suspect._asdict()}
    for kind, groups in zip(("conflict", "duplicate"), _by_kind(audit.duplicates), strict=True):
        for group in groups[:top]:
            # Name a copy with the rarest label, and suggest the commonest unless it has a rival.
            (commonest, most), *others = group.counts.items()
            odd = group.labels.index(others[-1][0]) if others else 0
            suggested = commonest if others and most > others[0][1] else None
            first = {"source": group.sources[odd], "label": group.labels[odd]}
            yield {"kind": kind, **first, "suggested": suggested, **group._asdict()}
    for leak in audit.leaks[:top]:
        yield {"kind": "leak", "source": None, "suggested": None, **leak._asdict()}


def _by_kind(groups: Sequence[Duplicates]) -> tuple[list[Duplicates], list[Duplicates]]:
    return [g for g in groups if len(g.counts) > 1], [g for g in groups if len(g.counts) == 1]


def _suspects(suspects: Sequence[Mistake]) -> Section:
    rows = [mistake_row(suspect, _odds(suspect.log_odds)) for suspect in suspects]
    header, prose = ["source", "label", "suggested", "odds"], [s.excerpt for s in suspects]
    return Section("Suspect labels", header, rows, "<<<>", prose=prose)


def _odds(log_odds: float) -> str:
    if log_odds > log(_LONGEST_ODDS):
        return f">{_LONGEST_ODDS:,}:1"
    return f"{float(f'{exp(log_odds):.2g}'):,.0f}:1"


def _duplicates(title: str, groups: Sequence[Duplicates]) -> Section:
    """A row for each label of a group."""
    rows: list[Line] = []
    prose: list[str] = []
    for group in groups:
        for place, (label, count) in enumerate(list(group.counts.items())[:_LABELS_SHOWN]):
            source = group.sources[group.labels.index(label)]
            rows.append(["" if place else group.likeness, name(label), f"{count:,}", source])
        if (hidden := len(group.counts) - _LABELS_SHOWN) > 0:
            rows.append(["", Styled(f"({plural(hidden, 'other')})", QUIET), "", ""])
        prose += [group.excerpt, *[""] * (len(rows) - len(prose) - 1)]
    return Section(title, ["likeness", "label", "copies", "first"], rows, "<<><", prose=prose)


def _leaks(leaks: Sequence[Leak]) -> Section:
    rows: list[Line] = [
        [
            leak.where,
            Styled(name(leak.feature), DOUBTFUL),
            name(leak.label or "every class"),
            f"{leak.inside:,} of {leak.documents:,}" if leak.documents else "(left out)",
            "" if leak.outside is None else f"{leak.outside:,}",
        ]
        for leak in leaks
    ]
    note = (
        "If new documents will lack these, remove them, or --ignore the column: "
        "they flatter a model's accuracy and hide wrong labels."
    )
    return Section("Leaks", ["", "feature", "gives away", "in", "elsewhere"], rows, "<<<>>", [note])
