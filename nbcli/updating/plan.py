"""What the ledger should say of the surveyed documents, and so what must be added and removed."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from nbcli.arrays import Array, distinct
from nbcli.counts import Counts
from nbcli.counts.table import Table
from nbcli.keys import KEY, with_slots
from nbcli.labels import class_names, class_numbers
from nbcli.updating.survey import Survey


class Plan(NamedTuple):
    """Copies by identity and by class among `labels`."""

    labels: Sequence[str]
    additions: Table
    removals: Table


def plan_for(counts: Counts, survey: Survey, every_copy: bool) -> Plan:
    """A document takes the labels that it has in the survey, and keeps the copies that it had."""
    labels = class_names(survey.labels, settled=counts.labels)
    held = counts.ledger.rows(distinct(survey.keys))
    held = held.relabelled(class_numbers(counts.labels, labels))
    classes = class_numbers(survey.labels, labels)
    found = Table.tally(with_slots(survey.keys, classes)[classes >= 0])
    if not every_copy:
        found = Table(found.cells, np.ones_like(found.values))

    # Copies under a label that the document no longer has move to the first that it does have.
    starts, lengths = found.find(held.cells & KEY)
    kept = held[lengths > 0]
    homes = np.where(found.at(kept.cells) > 0, kept.cells, found.cells[starts[lengths > 0]])
    moved: Array = Table.total([Table(homes, kept.values)]).at(found.cells)
    wanted = Table(found.cells, np.maximum(found.values, moved))
    return Plan(labels, wanted.minus(held), held.minus(wanted))
