"""The Python API: the ways to come by a model."""

from __future__ import annotations

import os
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from nbcli import store
from nbcli.counts import Counts
from nbcli.documents import Progress, Schema, Watcher, silently, strictly
from nbcli.documents.parsed import ParsedBatch
from nbcli.errors import InputError, SettingWarning
from nbcli.features.keys import View
from nbcli.methods import Settings
from nbcli.methods.data import ModelData
from nbcli.methods.remarks import changed_settings
from nbcli.model import Model
from nbcli.readers import Reader, ReadOptions
from nbcli.readers.given import Documents, Labelled, labelled_source, named_columns


def read(
    *sources: str | os.PathLike[str],
    labelled: bool = False,
    lines: bool = False,
    columns: Schema | None = None,
) -> Reader:
    """Files, folders, mailboxes and tables, named as on the command line.

    For a table, `columns` names whatever should not be inferred.

    >>> nbcli.train(nbcli.read("sample_data/tickets.csv", columns=nbcli.Schema(label="team")))
    <nbcli.Model: 4 classes, 100 documents>
    """
    options = ReadOptions(labelled, lines, columns=named_columns(columns))
    return Reader([os.fspath(source) for source in sources], options)


def train(
    documents: Labelled,
    method: str = "auto",
    *,
    alpha: float = 1.0,
    prior: str | None = None,
    unknown: str = "count",
    density: str = "auto",
    multi_label: bool | None = None,
    encoder: str | os.PathLike[str] | None = None,
    columns: Schema | None = None,
    unlabeled: Documents | None = None,
    jobs: int | None = None,
    watch: Watcher = strictly,
    progress: Progress = silently,
) -> Model:
    """A model of (label, document) pairs, a frame, or what `read` gives.

    >>> rows = [("yes", {"weather": "sunny", "wind": 3}), ("no", {"weather": "rain", "wind": 20})]
    >>> nbcli.train(rows).classify({"weather": "sunny"}).label
    'yes'
    """
    from nbcli import training

    if not isinstance(method, str):
        raise InputError("train takes labels with their documents; give zip(labels, texts)")
    source = labelled_source(documents, None, columns)
    named = None if encoder is None else os.fspath(encoder)
    settings = Settings(method, alpha, prior, unknown, density, multi_label, named)

    def note_leaks(counts: Counts, sample: ParsedBatch) -> None:
        if counts.features.sizes[View.HEADERS]:
            from nbcli.evaluation.leaks import header_warnings

            source.notes += header_warnings(counts, sample)

    model = Model(training.train(source, settings, jobs, watch, progress, unlabeled, note_leaks))
    for remark in model.idle_settings(changed_settings(settings)):
        warnings.warn(remark, SettingWarning, stacklevel=2)
    return model


def load(path: str | os.PathLike[str]) -> Model:
    """Open a saved model. It is quick at any size, since counts are read as they are needed."""
    origin = store.stamp(os.fspath(path))
    return Model(store.load(os.fspath(path)), origin)


@contextmanager
def editing(path: str | os.PathLike[str], create: Settings | None = None) -> Iterator[Model]:
    """Lock a model, load it, and at the end save it if it has changed.

    With `create`, a missing model starts empty, with those settings.

    >>> with nbcli.editing("notes.json", create=nbcli.Settings()) as model:
    ...     changes = model.learn("spam", "cheap watches")
    >>> nbcli.load("notes.json").labels
    ['spam']
    """
    path = os.fspath(path)
    with store.locked(path):
        before = ModelData.empty(create) if create and store.is_vacant(path) else store.load(path)
        model = Model(before)
        yield model
        if model.data is not before:
            store.save(path, model.data)


class Merged(NamedTuple):
    model: Model
    shared: int  # documents that more than one of the models had; each copy counts


def merge(models: Sequence[Model]) -> Merged:
    """One model with the counts of all of these."""
    from nbcli.training import merging

    if not models:
        raise InputError("nothing to merge; give two or more models")
    parts = [model.data for model in models]
    return Merged(Model(merging.merge(parts)), merging.shared_documents(parts))
