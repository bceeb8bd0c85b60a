"""The threshold that keeps a class's false positives under a limit, and how far to trust it."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Sequence
from decimal import ROUND_FLOOR, Decimal
from math import ceil, log, log1p
from typing import NamedTuple

import numpy as np

from nbcli.arrays import Floats, Mask
from nbcli.decision import parse_share
from nbcli.documents.labels import find_class
from nbcli.errors import InputError

CONFIDENCE = 0.95
_DEFAULT_CLASS = "spam"
_MOST_DECIMALS = 14  # of a percentage: as many as a float tells apart


class Cut(NamedTuple):
    """A threshold for one class, and what it does on the documents at hand."""

    threshold: float
    option: str  # the same, exactly, as --threshold takes it
    caught: int
    false_positives: int
    upper_bound: float  # on the true rate of false positives, at `CONFIDENCE`


class FalsePositives(NamedTuple):
    label: str
    limit: float
    positives: int  # documents of the class
    negatives: int
    # The fewest negatives that could show the limit to hold; None for a limit of zero.
    negatives_needed: int | None
    enough_data: bool
    # The lowest threshold that keeps these documents within the limit, if any does.
    observed: Cut | None
    # The lowest one whose upper bound is within the limit too.
    assured: Cut | None


def parse_limit(given: float | str, labels: Sequence[str]) -> tuple[str, float]:
    """The class and the rate in `0.1%` or `urgent=1%`."""
    label, _, rate = str(given).rpartition("=")
    limit = parse_share(rate, "false positive rate")
    if limit == 1:
        raise InputError(f"a false positive rate of '{rate}' is 100%; give less, such as 1%")
    way_out = "" if label else f"Name one, as in --max-false-positives LABEL={rate}."
    return labels[find_class(label or _DEFAULT_CLASS, labels, way_out)], limit


def false_positives(
    label: str, limit: float, hits: Floats, alarms: Floats, has_label: Mask, sides: int
) -> FalsePositives:
    """`hits` and `alarms` are the probabilities of the label's right and wrong verdicts.

    `sides` is the number of classes that it is chosen among.
    """
    alarms, positives = np.sort(alarms)[::-1], int(has_label.sum())
    negatives = len(has_label) - positives

    def cut(allowed: int) -> Cut | None:
        if allowed < 0 or not negatives:
            return None
        if allowed < len(alarms) and alarms[allowed] >= 0:
            percentage = just_above(alarms.item(allowed), hits)
        else:
            percentage = f"{100 // sides}%"  # the best class never has less
        if percentage is None:
            return None
        level = parse_share(percentage)
        caught, wrong = (int((side >= level).sum()) for side in (hits, alarms))
        return Cut(level, f"{label}={percentage}", caught, wrong, upper_bound(wrong, negatives))

    counts = range(negatives)
    needed = ceil(log(1 - CONFIDENCE) / log1p(-limit)) if limit else None
    return FalsePositives(
        label,
        limit,
        positives,
        negatives,
        needed,
        needed is not None and negatives >= needed,
        cut(int(limit * negatives + 1e-9)),
        cut(bisect_right(counts, limit, key=lambda count: upper_bound(count, negatives)) - 1),
    )


def upper_bound(events: int, trials: int) -> float:
    """Clopper and Pearson's one-sided bound on a rate."""
    from scipy.special import betaincinv

    return float(betaincinv(events + 1, trials - events, CONFIDENCE)) if events < trials else 1.0


def just_above(alarm: float, hits: Floats) -> str | None:
    """The shortest percentage that shuts out `alarm` and none of the hits above it."""
    ceiling = hits[hits > alarm].min(initial=1)
    percentage = None
    for decimals in range(_MOST_DECIMALS + 1):
        step = Decimal(10) ** -decimals
        text = f"{(Decimal(alarm) * 100).quantize(step, ROUND_FLOOR) + step:f}%"
        if float(text[:-1]) <= 100 and (level := parse_share(text)) > alarm:
            percentage = text
            if level <= ceiling:
                break
    return percentage
