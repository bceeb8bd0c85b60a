"""Where the blend starts, before a model has documents to fit it on.

Written by bench/starting_factors.py.
"""

from __future__ import annotations

# likelihood, telling, decisive, centroid, length, average
FACTORS = {
    "repeated": (0.0, 0.062, 0.017, 0.24, 0.0, 0.2),
    "words": (0.025, 0.089, 0.027, 0.38, 0.0, 0.18),
    "stems": (0.051, 0.1, 0.023, 0.95, 0.0, 0.2),
    "pairs": (0.042, 0.037, 0.0045, 0.0, 0.0, 0.16),
    "shapes": (0.09, 0.025, 0.016, 0.25, 0.0, 0.089),
    "triples": (0.04, 0.018, 0.0, 0.0, 0.0, 0.11),
    "neighbours": (0.029, 0.018, 0.0022, 0.0, 0.0, 0.07),
    "letters": (0.051, 0.041, 0.017, 0.63, 0.0, 0.18),
    "opening": (0.065, 0.04, 0.016, 0.0, 0.0, 0.056),
    "closing": (0.026, 0.022, 0.0032, 0.0, 0.0, 0.1),
    "positions": (0.13, 0.07, 0.034, 0.0, 0.0, 0.069),
    "layout": (0.034, 0.01, 0.0076, 0.036, 0.0, 0.074),
    "route": (0.0, 0.0, 0.0, 2.0, 0.0, 0.16),
    "headers": (0.0, 0.026, 0.0026, 0.72, 0.0, 0.066),
    "header_pairs": (0.0, 0.0042, 0.0006, 0.19, 0.0, 0.052),
    "hard_words": (0.0, 0.0, 0.0, 0.0, 0.0, 0.0),
    "hard_pairs": (0.0, 0.0, 0.0, 0.0, 0.0, 0.0),
    "hard_layout": (0.0, 0.0, 0.0, 0.0, 0.0, 0.0),
    "hard_route": (0.0, 0.0, 0.0, 0.0, 0.0, 0.0),
    "hard_header_pairs": (0.0, 0.0, 0.0, 0.0, 0.0, 0.0),
    "prior": (0.26,),
}
