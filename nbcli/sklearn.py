"""nb as a scikit-learn classifier."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence, Set
from itertools import compress
from typing import Any, Self

import numpy as np

from nbcli.api import train
from nbcli.arrays import Array, Floats
from nbcli.decision import Results
from nbcli.documents import Schema
from nbcli.documents.labels import NO_LABEL, class_numbers, label_key, set_of
from nbcli.errors import ModelError, require_extra
from nbcli.methods import Settings
from nbcli.methods.data import ModelData
from nbcli.model import Model
from nbcli.readers.given import GivenDocuments, columns_of, is_a, is_missing, labelled_apart
from nbcli.readers.tables.cells import cell_of

require_extra("sklearn", "sklearn", "nbcli.sklearn")

from scipy.sparse import issparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_consistent_length, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data


class NaiveBayesClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """`X` is texts, mappings, a frame or a 2-D array. The parameters are those of `nbcli.train`.

    After `fit`, `model_` is the `nbcli.Model`, which can explain a prediction or be saved.

    >>> NaiveBayesClassifier().fit(["cheap pills", "lunch at noon"], [1, 0]).predict(["cheap"])
    array([1])
    """

    def __init__(
        self,
        method: str = "auto",
        *,
        alpha: float = 1.0,
        prior: str | None = None,
        unknown: str = "count",
        density: str = "auto",
        encoder: str | None = None,
        columns: Schema | None = None,
        jobs: int | None = None,
    ) -> None:
        self.method = method
        self.alpha = alpha
        self.prior = prior
        self.unknown = unknown
        self.density = density
        self.encoder = encoder
        self.columns = columns
        self.jobs = jobs

    def fit(self, X: Any, y: Any) -> Self:
        """Train afresh. Rows whose label is missing are skipped."""
        y = list(y) if isinstance(y, Iterator) else y
        targets = _Targets(y)
        labels = targets.labels_of(y)
        if len(set(labels) - {""}) < 2:
            raise ValueError("y has one class or none, and fit needs two or more")
        documents = self._labelled(X, labels, None)
        chosen = self.get_params() | {"columns": None, "multi_label": targets.are_sets}
        return self._fitted(train(documents, **chosen), targets)

    def partial_fit(self, X: Any, y: Any, classes: Any = None) -> Self:
        """Count these documents too. The first call gives `classes`, if its `y` lacks some."""
        if hasattr(self, "model_"):
            model, targets = self.model_, self._targets
            if classes is not None and not np.array_equal(np.unique(classes), targets.classes):
                raise ValueError(f"classes must stay {targets.classes}, as they were at first")
        else:
            targets = _Targets(y, classes)
            chosen = {k: v for k, v in self.get_params().items() if k in Settings._fields}
            chosen["encoder"] = self.encoder and os.fspath(self.encoder)
            model = Model(ModelData.empty(Settings(**chosen, multi_label=targets.are_sets)))
        if model.data.method.fit:
            raise ModelError(f"method {self.method} needs all the documents at once; use fit")
        documents = self._labelled(X, targets.labels_of(y), model.schema)
        model.update(
            documents, new_class=True, review=lambda s: s._replace(are_new=True), jobs=self.jobs
        )
        return self._fitted(model, targets)

    def predict(self, X: Any) -> Any:
        """The likeliest class, sure or not. Of several labels, those likelier than not."""
        probabilities = self.predict_proba(X)
        return self._targets.given_back(probabilities, X)

    def predict_proba(self, X: Any) -> Floats:
        """A column for each of `classes_`."""
        results = self._results(X)
        return self._by_class(results, results.probabilities, 0)

    def predict_log_proba(self, X: Any) -> Floats:
        """The logs of `predict_proba`, which stay finite where that rounds to zero."""
        results = self._results(X)
        scores, are_sets = results.log_scores, self._targets.are_sets
        totals = np.logaddexp(scores, 0) if are_sets else np.logaddexp.reduce(scores, 1)[:, None]
        # Where every class is ruled out, the scores say nothing.
        with np.errstate(invalid="ignore", divide="ignore"):
            logs = np.where(np.isfinite(totals), scores - totals, np.log(results.probabilities))
        return self._by_class(results, logs, -np.inf)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        inputs = tags.input_tags
        inputs.string = inputs.dict = inputs.categorical = True
        inputs.allow_nan = tags.classifier_tags.multi_label = True
        return tags

    def _fitted(self, model: Model, targets: _Targets) -> Self:
        self.model_, self._targets, self.classes_ = model, targets, targets.classes
        return self

    def _labelled(self, X: Any, labels: Sequence[str], schema: Schema | None) -> GivenDocuments:
        documents = self._documents(X, is_first=schema is None)
        check_consistent_length(documents, labels)
        return labelled_apart(documents, labels, schema, None if schema else self.columns)

    def _documents(self, X: Any, is_first: bool = False) -> Any:
        if issparse(X):
            raise TypeError(
                "X is a sparse matrix; nb takes the texts, with no vectorizer before it"
            )
        if isinstance(X, str | bytes):
            raise ValueError("X is one text; give a list of texts")
        if isinstance(X, list | tuple) and X and isinstance(X[0], list | tuple | np.ndarray):
            X = np.array(X, object)
        if hasattr(X, "__array__") and not (is_a("Series", X) or columns_of(X)):
            X = np.asarray(X)
            if X.ndim == 1 and X.dtype.kind in "biuf":
                raise ValueError("X is one list of numbers. Reshape your data with reshape(-1, 1)")
        if is_first:
            for name in "n_features_in_", "feature_names_in_":
                self.__dict__.pop(name, None)
        elif hasattr(self, "feature_names_in_") and isinstance(X, np.ndarray) and X.ndim == 2:
            raise ValueError("X has no column names, as it had in fit; give a frame")
        elif getattr(self, "n_features_in_", 1) > 1 and not columns_of(X):
            raise ValueError(f"X must have {self.n_features_in_} columns, as it had in fit")
        # A frame's columns are found by name later on, in any order.
        if columns_of(X) and (is_first or isinstance(X, np.ndarray)):
            validate_data(self, X, reset=is_first, skip_check_array=True)
        return X if hasattr(X, "__len__") else list(X)

    def _results(self, X: Any) -> Results:
        check_is_fitted(self, "model_")
        return self.model_.classify_many(self._documents(X), jobs=self.jobs)

    def _by_class(self, results: Results, values: Floats, absent: float) -> Floats:
        """With a column for each of `classes_`, of which the model may not have met some."""
        places = class_numbers(self._targets.names, results.labels)
        return np.where(places >= 0, values[:, places], absent)


class _Targets:
    """The caller's classes, the model's names for them, and the form in which `y` came."""

    def __init__(self, y: Any, classes: Any = None) -> None:
        rows = _rows_of(y)
        if isinstance(y, list) and _is_matrix(rows):
            y = np.array(y)
        columns = columns_of(y)
        self._frame = type(y) if is_a("DataFrame", y) else None
        self._collection = next((type(row) for row in rows if _is_collection(row)), None)
        self._matrix = None
        if columns and len(columns) > 1:
            self._matrix = np.asarray(y).dtype
            named = [name for name, _ in columns] if self._frame else range(len(columns))
            self.classes: Array = np.array(named)
        else:
            if classes is None:
                classes = [v for row in rows for v in (row if _is_collection(row) else [row])]
                classes = [value for value in classes if not _is_absent(value)]
            self.classes = np.unique(classes)
            check_classification_targets(self.classes.repeat(3))  # which warns if all differ
        self.names = [str(cell_of(value)) for value in self.classes.tolist()]
        keys = [*map(label_key, self.names), *[NO_LABEL] * self.are_sets]
        if clash := next((key for key in keys if keys.count(key) > 1), None):
            raise ValueError(f"nb takes '{clash}' for one thing, in any case; rename that class")

    @property
    def are_sets(self) -> bool:
        return self._collection is not None

    def labels_of(self, y: Any) -> list[str]:
        """Each document's class in the model, or "" where it has no label."""
        rows = _rows_of(y)
        if self._matrix is not None:
            ticks = np.array(rows, float)
            if ticks.shape[1:] != self.classes.shape or not np.isin(ticks, (0, 1)).all():
                raise ValueError(f"y must have {len(self.names)} columns, of 0 and 1 only")
            return [set_of(compress(self.names, row)) for row in ticks.tolist()]
        name = dict(zip(self.classes.tolist(), self.names, strict=True)).__getitem__
        try:
            if self.are_sets:
                each = (row if _is_collection(row) else [row] for row in rows)
                return ["" if any(map(_is_absent, row)) else set_of(map(name, row)) for row in each]
            return ["" if _is_absent(row) else name(row) for row in rows]
        except KeyError as error:
            raise ValueError(
                f"y has {error}, which is not among the classes {self.classes}"
            ) from None

    def given_back(self, probabilities: Floats, X: Any) -> Any:
        if self._collection is None:
            return self.classes[probabilities.argmax(axis=1)]
        chosen, classes = probabilities > 0.5, self.classes.tolist()
        if self._matrix is None:
            collect = np.array if self._collection is np.ndarray else self._collection
            return [collect(list(compress(classes, row))) for row in chosen.tolist()]
        ticks = chosen.astype(self._matrix)
        if self._frame is None:
            return ticks
        frame = self._frame(dict(zip(classes, ticks.T, strict=True)))
        if hasattr(frame, "index") and hasattr(X, "iloc"):  # pandas lines rows up by their index.
            frame.index = X.index
        return frame


def _rows_of(y: Any) -> list[Any]:
    if y is None:
        raise ValueError("NaiveBayesClassifier requires y to be passed, but the target y is None")
    if issparse(y):
        raise TypeError("y is a sparse matrix; give y.toarray()")
    if columns := columns_of(y):
        y = np.asarray(y) if len(columns) > 1 else column_or_1d(y, warn=True)
    rows: list[Any] = (
        y.to_list() if is_a("Series", y) else list(y.tolist() if isinstance(y, np.ndarray) else y)
    )
    return rows


def _is_matrix(rows: Sequence[Any]) -> bool:
    is_even = all(isinstance(row, list | np.ndarray) and len(row) == len(rows[0]) for row in rows)
    return is_even and all(value in (0, 1) for row in rows for value in row)


def _is_collection(row: object) -> bool:
    return isinstance(row, list | tuple | Set | np.ndarray)


def _is_absent(label: object) -> bool:
    return is_missing(label) or label == ""
