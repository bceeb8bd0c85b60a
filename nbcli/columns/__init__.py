"""Number and category columns: their counts, and the likelihoods that follow from them."""

from nbcli.columns.accumulator import Columns, ColumnSummary
from nbcli.columns.scorer import DENSITIES, ColumnScorer

__all__ = ["DENSITIES", "ColumnScorer", "ColumnSummary", "Columns"]
