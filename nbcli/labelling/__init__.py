"""Active learning: ask for the labels that teach most, one document at a time."""

from __future__ import annotations

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from itertools import chain

from nbcli.api import editing
from nbcli.documents.labels import as_set, class_names, find_class, label_key, members_of
from nbcli.errors import InputError
from nbcli.labelling.answers import Answer, AnswersFile, labelled_batch, possible_digests
from nbcli.labelling.learner import Learner, tested
from nbcli.labelling.pool import Pool
from nbcli.methods.data import BLEND_DOCUMENTS, ModelData
from nbcli.readers.tables.cells import labels_of
from nbcli.render import inert
from nbcli.render.questions import Question

_FIRST_RANDOM = 20  # answers; a model of fewer has doubts that mean little
_TEST_EVERY = 5
_WAIT = 0.1  # seconds to wait for a round, before going by the last one


def holds_other_work(data: ModelData, answers: AnswersFile) -> bool:
    """Whether the model has anything that training on the answers would lose."""
    data.require_counts("take more labels", "name a new model with -m")
    answered = possible_digests(answers.labelled(), answers.schema).ravel()
    return data.updated or int(data.counts.ledger.entries(answered).values.sum()) < data.counts.size


def with_fair_estimate(data: ModelData, paths: Sequence[str]) -> ModelData:
    """A model that `nb train` has made of answers, with its accuracy as `nb label` shows it."""
    tests: list[Answer] = []
    for path in paths:
        with suppress(InputError):  # Its columns are not those of the model.
            tests += [a for a in AnswersFile(path, data.schema).labelled() if a.is_test]
    return tested(data, labelled_batch(tests, data.schema)) if data.fitted is None else data


class Labelling:
    """One run of `nb label`. The model is retrained in a thread, so no question waits for it."""

    def __init__(
        self, pool: Pool, answers: AnswersFile, start: ModelData, classes: Sequence[str]
    ) -> None:
        self._pool, self._answers, self._start = pool, answers, start
        self._named = [*map(_storable, classes), *start.labels]
        self._learner = Learner(pool, answers.schema, start)
        self._thread = ThreadPoolExecutor(1)
        self._learned = answers.labelled()
        self._latest = self._learner.round(self._learned, set(answers.keys))
        self._next = self._thread.submit(lambda: self._latest)
        self._history: list[Question] = []

    @property
    def classes(self) -> list[str]:
        """Those that were named, and then those of the answers, in an order that stays."""
        used = dict.fromkeys(answer.label or "" for answer in self._answers.labelled())
        names: dict[str, str] = {}
        for label in chain(self._named, *map(self._members, used)):
            names.setdefault(label_key(label), label)
        return list(names.values())

    def is_new(self, label: str) -> bool:
        """Whether this answer would add a class."""
        return not set(map(label_key, self._members(label))) <= set(map(label_key, self.classes))

    def question(self) -> Question | None:
        """The next document to ask about, or None if none is left."""
        self._catch_up()
        pool, asked, count = self._pool, set(self._answers.keys), len(self._answers.labelled())
        is_test = (count + 1) % _TEST_EVERY == 0
        is_random = is_test or count + self._start.counts.size < _FIRST_RANDOM
        ranking = () if is_random else self._latest.ranking
        for at in chain(ranking, range(len(pool.keys))):  # The pool is in a random order.
            if pool.keys[at] not in asked:
                break
        else:
            return None
        cells = dict(zip(pool.schema.feature_columns, pool.cells[at], strict=True))
        document = pool.documents.take([at])
        facts = pool.places[at], cells, pool.schema.text, at not in ranking, is_test, count
        question = Question(pool.keys[at], document, *facts)
        if (model := self._latest.model) is None:
            return question
        return question._replace(
            explanation=model.explain(self._learner.encoded(document, model.data), flip=False),
            estimate=self._latest.estimate,
            is_rough=model.data.counts.size < BLEND_DOCUMENTS,
        )

    def answer(self, question: Question, label: str, new_class: bool) -> None:
        """Write the label to the file. An empty one skips the document."""
        classes, label, named = self.classes, label.strip(), []
        for member in self._members(label) if label else ():
            if new_class and self.is_new(member):
                named.append(_storable(member))
            else:
                named.append(classes[find_class(member, classes, "To add it, give --new-class.")])
        label, cells = ", ".join(named) or label, list(question.cells.values())
        self._answers.add(Answer(label, cells, question.is_test), question.document.sources[0])
        self._history.append(question)

    def undo(self) -> Question | None:
        """Take back the last answer of this run, and return its question."""
        if not self._history:
            return None
        self._answers.remove(self._history[-1].key)
        return self._history.pop()

    def save(self, path: str) -> ModelData | None:
        """Teach the answers to the model as it is by now. None if it is too soon for a model."""
        self._thread.shutdown(wait=False)
        with editing(path, create=self._start.settings) as model:
            start, answers = model.data, self._answers.labelled()
            if not holds_other_work(start, self._answers):
                start = ModelData.empty(self._start.settings).with_encoder()
            if (data := self._learner.learned(start, answers)) and answers:
                model.data = data
        return data

    def _catch_up(self) -> None:
        """Start a round on the latest answers, unless one is under way, and wait a moment."""
        if self._next.done() and self._learned != (answers := self._answers.labelled()):
            self._latest, self._learned = self._next.result(), answers
            self._next = self._thread.submit(self._learner.round, answers, set(self._answers.keys))
        if wait([self._next], _WAIT).done:
            self._latest = self._next.result()

    def _members(self, label: str) -> list[str]:
        has_several = self._start.settings.multi_label
        return members_of(as_set(label, self._named)) if has_several else [label]


def _storable(label: str) -> str:
    (name,) = class_names([label])
    if labels_of(inert(name), True) != name:
        raise InputError(f"'{name}' cannot be a class, since a table would not keep it as it is")
    return name
