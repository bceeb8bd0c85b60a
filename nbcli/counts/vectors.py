"""Sums of an encoder's vectors, and the Gaussian for each class that they amount to."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from nbcli.arrays import Array, Floats, Indexes, by_group

# The covariance starts as that of so many documents which vary alike in all directions.
_RIDGE_DOCUMENTS = 700
# What to expect until the classes have more than one document each, and as how many more.
_USUAL_SPREAD, _USUAL_RELIABILITY, _USUAL_DOCUMENTS = 0.7, 0.3, 3
_LEAST_RELIABILITY = 0.45  # times the support: where the encoder finds little, words find less
_LEAST_SUPPORT = 0.2


class VectorSums(NamedTuple):
    """All are whole numbers. A document without text has no vector, and is not among them."""

    documents: Array  # by class
    sums: Array  # classes by dimensions
    products: Array  # dimensions by dimensions, over all the classes

    @staticmethod
    def of(vectors: Array, classes: Indexes, class_count: int) -> VectorSums:
        """The sums of documents' vectors, by their classes."""
        exact = vectors.astype(float)  # Floats multiply far faster, and hold these sums exactly.
        products = (exact.T @ exact).astype(np.int64)
        return VectorSums(_have_text(vectors), vectors, products).regrouped(class_count, classes)

    @property
    def support(self) -> float:
        """How far the words can be trusted beside the encoder: little, while classes are tiny.

        A class with only a description loses every common word to those that have a document.
        """
        return max(1 - float((1 / np.maximum(self.documents, 1)).mean()), _LEAST_SUPPORT)

    def regrouped(self, class_count: int, places: Indexes) -> VectorSums:
        """With class `c` as `places[c]`, or dropped where that is negative."""
        documents, sums = (by_group(part, places, class_count) for part in self[:2])
        return VectorSums(documents, sums, self.products)

    def changed(self, change: VectorSums, sign: int) -> VectorSums:
        """With `change` added, or for a sign of -1 subtracted."""
        documents, *rest = (mine + sign * its for mine, its in zip(self, change, strict=True))
        return VectorSums(documents.clip(0), *rest)


class Gaussians:
    """One for each class, with a covariance that all share. docs/methods.md has the reasons."""

    def __init__(self, counted: VectorSums) -> None:
        present, dimensions = counted.documents > 0, len(counted.products)
        sizes = np.maximum(counted.documents, 1)
        means = counted.sums * present[:, None] / sizes[:, None]
        scatter = counted.products - (means.T * sizes) @ means
        # Each class's first document says nothing of how its documents vary.
        further = sizes - 1
        degrees = further.sum() + _USUAL_DOCUMENTS
        squared_length = max(np.trace(counted.products), 1) / max(counted.documents.sum(), 1)
        usual = np.eye(dimensions) * _USUAL_SPREAD * squared_length / dimensions
        observed = (scatter + _USUAL_DOCUMENTS * usual) / degrees
        spread = max(np.trace(observed), np.trace(usual) / 100)  # Forgetting may be inexact.
        ridged = scatter + np.eye(dimensions) * _RIDGE_DOCUMENTS * spread / dimensions
        precision = np.linalg.inv(ridged / (further.sum() + _RIDGE_DOCUMENTS))
        weights = means @ precision

        # A mean of few documents is too long by its noise, which would count against its class.
        lengths = (weights * means).sum(axis=1) - (precision * observed).sum() / sizes
        typical = np.average(lengths, weights=further + 1e-6 * present + 1e-12)
        lengths = (further * lengths + typical) / sizes

        # How much of the difference between the means is more than noise.
        reliability = 0.0
        if present.sum() > 1:
            between = max(means[present].var(axis=0, ddof=1).sum(), 1e-9)
            measured = 1 - spread * (1 / sizes[present]).mean() / between
            measured = max(measured, _LEAST_RELIABILITY * counted.support)
            reliability = measured + (_USUAL_RELIABILITY - measured) * _USUAL_DOCUMENTS / degrees
        # While the classes are tiny, this raises the encoder's weight against the words'.
        weight = reliability / counted.support
        self._weights, self._offsets = weight * weights.T, weight * lengths / 2

    def log_likelihoods(self, vectors: Array) -> Floats:
        """As documents by classes, up to a constant for each document."""
        scores: Floats = vectors @ self._weights - self._offsets * _have_text(vectors)[:, None]
        return scores


def _have_text(vectors: Array) -> Array:
    return np.asarray(vectors.any(axis=1))
