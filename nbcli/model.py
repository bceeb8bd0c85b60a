"""The Python API: a model, and what can be asked of it.

Anything beyond classifying imports its modules when called, to keep one message quick.
"""

from __future__ import annotations

import os
import threading
import warnings
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from itertools import compress
from typing import TYPE_CHECKING, Any, TypeVar

from nbcli import store
from nbcli.decision import DEFAULT_THRESHOLD, Results, Threshold, thresholds
from nbcli.documents import Batch, Progress, Schema, Source, Watcher, silently, strictly
from nbcli.documents.labels import (
    Label,
    as_set,
    as_single,
    class_names,
    class_of,
    find_class,
    members_of,
)
from nbcli.errors import ModelError, SettingWarning
from nbcli.methods.data import ModelData
from nbcli.methods.remarks import idle_settings
from nbcli.parallel import map_batches
from nbcli.readers.given import (
    Document,
    Documents,
    GivenParcel,
    Labelled,
    batch_of_one,
    labelled_source,
    unlabelled_source,
)
from nbcli.results import Explanation, Result, Scores
from nbcli.scorer import LabelScorer, Scorer, scorer_for

if TYPE_CHECKING:
    from nbcli.evaluation.metrics import Evaluation
    from nbcli.explanation.overview import Overview
    from nbcli.training.survey import Survey
    from nbcli.training.updating import Changes, Review

T = TypeVar("T")
_NEW_CLASS = "To add the class, give --new-class."


class Model:
    """A classifier, from `nbcli.train` or `nbcli.load`. Threads may share one.

    >>> model = nbcli.train([("spam", "cheap pills"), ("ham", "lunch at noon")])
    >>> model.classify("cheap pills today").verdict
    'spam'
    >>> model.classify_many(["lunch at noon?", "cheap lunch"]).verdicts
    ['ham', 'unsure']
    >>> model.learn("spam", ["cheap watches", "cheap pills"])
    Changes(added=1, moved=0, forgotten=0, unchanged=1)
    >>> model.explain("cheap lunch").contributions[0].feature
    'cheap'
    """

    def __init__(self, data: ModelData, origin: tuple[int, ...] | None = None) -> None:
        self.data = data
        self._origin = origin  # the file that it came from, as that was then
        self._scorer: Scorer | LabelScorer | None = None
        # A change replaces `data` whole, so only changes need to take turns.
        self._changing = threading.RLock()

    def __reduce__(self) -> tuple[Any, ...]:
        """As its file would be, which later releases can read too."""
        return _unpickled, (store.to_bytes(self.data), self._origin)

    def __copy__(self) -> Model:
        return Model(self.data, self._origin)

    def __deepcopy__(self, _: object) -> Model:
        return self.__copy__()

    def __repr__(self) -> str:
        counts = self.data.counts
        return f"<nbcli.Model: {len(counts.labels)} classes, {counts.size:,} documents>"

    @property
    def labels(self) -> Sequence[str]:
        """The names of the classes."""
        return self.data.labels

    @property
    def schema(self) -> Schema | None:
        """The table columns that the model uses; None until it has learned anything."""
        return self.data.schema if self.data.counts.labels else None

    @property
    def scorer(self) -> Scorer | LabelScorer:
        """What turns documents into log scores. It is made again after each change."""
        if not self.labels:
            raise ModelError("the model has learned nothing yet; run nb train or nb learn")
        scorer, data = self._scorer, self.data
        if scorer is None or scorer.data is not data:
            scorer = self._scorer = scorer_for(data)
        return scorer

    def has_seen(self, column: str, value: str) -> bool:
        """Whether any training row had this value in a category column."""
        columns = self.data.counts.columns
        counts = columns.categories[column].by_class.values() if columns else ()
        return any(value in seen for seen in counts)

    def with_settings(self, **changes: Any) -> Model:
        """The same counts, scored with another `alpha`, `prior` or `unknown`."""
        if others := changes.keys() - {"alpha", "prior", "unknown"}:
            raise ModelError(f"{', '.join(others)} cannot change after training; run nb train")
        for remark in self.idle_settings(changes):
            warnings.warn(remark, SettingWarning, stacklevel=2)
        return Model(self.data._replace(settings=self.data.settings._replace(**changes).checked()))

    def idle_settings(self, named: Collection[str]) -> list[str]:
        """A sentence for each of these settings that does nothing for this model."""
        data = self.data
        return idle_settings(named, data.settings.method, data.schema, data.is_blended)

    def classify(self, document: Document, threshold: Threshold = DEFAULT_THRESHOLD) -> Result:
        """The verdict on a text, the bytes of a file or a message, or a row as a mapping."""
        return self.classify_batch(batch_of_one(document, self.data.schema), threshold)[0]

    def classify_batch(self, batch: Batch, threshold: Threshold = DEFAULT_THRESHOLD) -> Results:
        """The verdicts on documents that have been read already."""
        scores = self.scorer.score(batch)
        return Results(batch.sources, scores, thresholds(threshold, scores.labels))

    def classify_many(
        self,
        documents: Documents,
        threshold: Threshold = DEFAULT_THRESHOLD,
        *,
        jobs: int | None = None,
        watch: Watcher = strictly,
    ) -> Results:
        """The verdicts on a list, a frame or what `nbcli.read` gives; far quicker than a loop."""
        sources: list[str] = []
        parts: list[Scores] = []
        for names, scores in self.stream(
            documents, lambda _, results: (results.sources, results.scores), threshold, jobs, watch
        ):
            sources += names
            parts.append(scores)
        parts = parts or [self.scorer.score(GivenParcel([], [], self.data.schema).open())]
        return Results(sources, Scores.joined(parts), thresholds(threshold, parts[0].labels))

    def stream(
        self,
        documents: Documents,
        use: Callable[[Batch, Results], T],
        threshold: Threshold,
        jobs: int | None,
        watch: Watcher,
    ) -> Iterator[T]:
        """Classify a batch at a time, and give what `use` makes of each, which a worker calls."""
        scorer = self.scorer
        levels = thresholds(threshold, scorer.labels)

        def classify(batch: Batch) -> T:
            batch.note_unseen(self.has_seen)
            scores = scorer.score(scorer.data.encoded(batch, jobs))
            return use(batch, Results(batch.sources, scores, levels))

        parcels = unlabelled_source(documents, self.schema).parcels()
        return map_batches(classify, parcels, scorer.data.processes(jobs), watch)

    def explain(
        self,
        document: Document | Batch,
        against: str | None = None,
        threshold: Threshold = DEFAULT_THRESHOLD,
        label: str | None = None,
        steps: bool = False,
        flip: bool = True,
    ) -> Explanation:
        """The evidence for `label`, by default the best class.

        `steps` adds the `working`, and `flip` seeks the words without which another class wins.
        """
        from nbcli.explanation import explanations

        batch = (
            document if isinstance(document, Batch) else batch_of_one(document, self.data.schema)
        )
        scorer = self.scorer
        levels = thresholds(threshold, scorer.labels)
        return next(explanations(scorer, batch, levels, against, label, steps, flip))

    def info(self, top: int = 10) -> Overview:
        """What the model holds, with the `top` most telling words of each class."""
        from nbcli.explanation.overview import overview

        return overview(self.data, top)

    def evaluate(
        self,
        documents: Labelled,
        threshold: Threshold = DEFAULT_THRESHOLD,
        *,
        max_false_positives: float | str | None = None,
        precision: float | str | None = None,
        top: int = 10,
        skip_learned: bool = False,
        jobs: int | None = None,
        watch: Watcher = strictly,
        progress: Progress = silently,
    ) -> Evaluation:
        """Measure it on labelled documents. One that it has learned is scored as if it had not."""
        from nbcli.evaluation import evaluate
        from nbcli.evaluation.metrics import Examiner

        scorer = self.scorer
        examiner = Examiner(scorer.labels, threshold, max_false_positives, precision, top)
        return evaluate(scorer, documents, examiner, skip_learned, jobs, watch, progress)

    def learn(
        self,
        label: Label,
        documents: Documents,
        *,
        new_class: bool = False,
        jobs: int | None = None,
        watch: Watcher = strictly,
    ) -> Changes:
        """Skip the documents known under `label`, move those under another, and add the rest."""
        name = class_of(label)
        name = as_set(name, self.labels) if self.data.settings.multi_label else name
        (name,) = class_names([name])
        self.require_classes([] if new_class else [name])
        return self._relabel(documents, name, jobs, watch)

    def forget(
        self, documents: Documents, *, jobs: int | None = None, watch: Watcher = strictly
    ) -> Changes:
        """Take out every copy of these documents."""
        return self._relabel(documents, None, jobs, watch)

    def update(
        self,
        documents: Labelled,
        *,
        new_class: bool = False,
        review: Review = lambda survey: survey,
        jobs: int | None = None,
        watch: Watcher = strictly,
    ) -> Changes:
        """Add the documents that are new, and move those whose label has changed.

        Without `new_class`, a table's row must have one of the model's labels.
        """

        def checked(survey: Survey) -> Survey:
            survey = review(survey)
            doubtful = set(compress(survey.labels, survey.is_row))
            # The float 1.0 gives the class 1, which must not grow beside a stored class 1.0.
            doubtful |= {name.removesuffix(".0") for name in self.labels} & set(survey.labels)
            self.require_classes([] if new_class else class_names(doubtful))
            return survey

        source = labelled_source(documents, self.schema, label_fallbacks=self._label_fallbacks())
        return self._update(source, checked, True, jobs, watch)

    def rename(self, old: str, new: str) -> None:
        """Rename a class, or join it to the class that is called `new` already."""
        from nbcli.training.renaming import rename

        with self._changing:
            self.data = rename(self.data, old, new)

    def prune(self, features: int | None = None, size: int | None = None) -> None:
        """Drop the rarest features, down to a number of them or a file size in bytes."""
        from nbcli.training.pruning import prune

        with self._changing:
            self.data = prune(self.data, features, size)

    def save(self, path: str | os.PathLike[str], force: bool = False) -> None:
        """Write the model's file. Without `force`, refuse to replace one that holds other work."""
        path = os.fspath(path)
        with store.locked(path):
            if not (force or (self._origin and store.stamp(path) == self._origin)):
                store.check_replaceable(path, self.data)
            store.save(path, self.data)
            self._origin = store.stamp(path)

    def _label_fallbacks(self) -> tuple[str, ...] | None:
        """Where corrections may be, in a table without the model's own label column."""
        if self.schema is None:
            return None
        usual = () if self.schema.label else ("label",)
        # Of several labels, nb_label has only the likeliest.
        return usual if self.data.settings.multi_label else (*usual, "nb_label")

    def require_classes(self, classes: Iterable[str], way_out: str = _NEW_CLASS) -> None:
        """Refuse a class that it lacks. A second is expected, unless named nearly as the first."""
        from difflib import get_close_matches

        known, several = self.labels, self.data.settings.multi_label
        for name in classes:
            for label in members_of(as_set(name, known)) if several else [as_single(name)]:
                if len(known) > 1 or get_close_matches(label.casefold(), known, cutoff=0.7):
                    find_class(label, known, way_out)

    def _relabel(
        self, documents: Documents, label: str | None, jobs: int | None, watch: Watcher
    ) -> Changes:
        def review(survey: Survey) -> Survey:
            return survey._replace(labels=[label] * len(survey.keys))

        return self._update(unlabelled_source(documents, self.schema), review, False, jobs, watch)

    def _update(
        self, source: Source, review: Review, every_copy: bool, jobs: int | None, watch: Watcher
    ) -> Changes:
        from nbcli.training.updating import update

        with self._changing:
            self.data, changes = update(self.data, source, review, every_copy, jobs, watch)
        return changes


def _unpickled(content: bytes, origin: tuple[int, ...] | None) -> Model:
    """Pickles name this function, so it stays where it is."""
    return Model(store.from_bytes(content), origin)
